"""An emulator of 20,000 runs or more, from its table to a prediction: time, memory, error and coverage."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from simulators import TUNED_ON, UNSEEN

import bayesnet as bn

name, runs = (sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else ("borehole", 20_000)
simulator, inputs = next(each for each in (TUNED_ON | UNSEEN).items() if each[0].__name__ == name)
names, rng = [f"x{i}" for i in range(inputs)], np.random.default_rng(1)
x, new = rng.random((runs, inputs)), rng.random((300, inputs))
with tempfile.TemporaryDirectory() as folder:
    pd.DataFrame(x, columns=names).assign(y=simulator(x)).to_csv(Path(folder, "runs.csv"), index=False)
    started = time.perf_counter()
    spec = {
        "parameters": dict.fromkeys(names, "Uniform(0, 1)"),
        "emulators": {"y": {"runs": "runs.csv", "inputs": names, "output": "y"}},
    }
    fit = bn.Diagram.from_dict(spec, folder).fit(seed=1)
fitted = time.perf_counter()
fit.predict("y")
print(fit.notes[-1], f"Fit {fitted - started:.0f} s, predict {time.perf_counter() - fitted:.0f} s.")
samples, truth = fit.predict("y", pd.DataFrame(new, columns=names)).to_numpy(), simulator(new)
lower, upper = np.quantile(samples, [0.025, 0.975], axis=0)
print(
    f"error {np.sqrt(np.mean((samples.mean(axis=0) - truth) ** 2)) / truth.std():.2g} sd, "
    f"coverage {np.mean((lower < truth) & (truth < upper)):.0%}, "
    f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
)
