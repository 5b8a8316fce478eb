"""How often the choice is right after so many runs: aimed at the decision, or all in one design.

Each problem has 11 options and two uncertain inputs, and its simulator is a random smooth function.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm, qmc
from tables import row, table

import bayesnet as bn

warnings.simplefilter("ignore")
OPTIONS, FIRST_DESIGN, BUDGETS = np.arange(11) / 10, 12, (20, 30, 40, 60, 80)
SIMULATOR = """
import numpy as np
rng = np.random.default_rng({seed})
waves, phases = rng.standard_normal((30, 3)) * [5, 0.5, 0.5], rng.uniform(0, 7, 30)
def run(dose, a, b):
    return 2 * (dose - 0.5) ** 2 + np.cos(np.stack(np.broadcast_arrays(dose, a, b), -1) @ waves.T + phases).sum(-1) / 8
"""


def diagram(folder, size, runs):
    emulator = {"python": "sim.py:run", "inputs": ["dose", "a", "b"], "output": "harm", "runs": runs, "gate": False}
    spec = {
        "parameters": dict.fromkeys("ab", "Normal(0, 1)"),
        "decisions": {"dose": OPTIONS},
        "emulators": {"harm": emulator | {"design": {"size": size, "stress": 0}}},
        "losses": {"cost": "harm"},
    }
    return bn.Diagram.from_dict(spec, folder)


rows, worlds = [], norm.ppf(qmc.Sobol(2, rng=0).random(2**14))
for seed in range(int(sys.argv[1]) if sys.argv[1:] else 30):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sim.py").write_text(code := SIMULATOR.format(seed=seed))
        exec(code, simulator := {})
        regrets = np.array([simulator["run"](each, *worlds.T).mean() for each in OPTIONS])
        regrets = dict(zip(OPTIONS, regrets - regrets.min(), strict=True))
        for budget in BUDGETS:
            best = diagram(folder, budget, f"at_once_{budget}.csv").fit(seed=1).decide().best
            rows.append(("one design", budget, budget, regrets[best["dose"]]))
        stages = diagram(folder, FIRST_DESIGN, "aimed.csv").refine(stages=14, runs=2).stages
        for budget in BUDGETS[:3]:
            reached = stages[stages.runs <= budget].iloc[-1]
            rows.append(("aimed", budget, reached.runs, regrets[float(reached.best.split(" = ")[1])]))
found = pd.DataFrame(rows, columns=["method", "budget", "runs", "regret"]).assign(right=lambda x: x.regret == 0)
table("Runs", "Mean runs", "Best option found", "Mean regret")
for (method, _), each in found.groupby(["method", "budget"]).mean().iterrows():
    row(method, f"{each.runs:.0f}", f"{each.right:.0%}", f"{each.regret:.2g}")
