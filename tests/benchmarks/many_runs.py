"""An emulator of 20,000 runs, from its table to a prediction: time, memory, error and coverage."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from simulators import TUNED_ON, UNSEEN
from tables import peak_memory, row, table

import bayesnet as bn

table("Function", "Fit", "Memory", "Error", "Coverage")
for simulator, inputs in (
    each for each in (TUNED_ON | UNSEEN).items() if each[0].__name__ in ("borehole", "robot_arm")
):
    names, rng = [f"x{i}" for i in range(inputs)], np.random.default_rng(1)
    x, new = rng.random((20_000, inputs)), rng.random((300, inputs))
    spec = {
        "parameters": dict.fromkeys(names, "Uniform(0, 1)"),
        "emulators": {"y": {"runs": "runs.csv", "inputs": names, "output": "y"}},
    }
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(x, columns=names).assign(y=simulator(x)).to_csv(Path(folder, "runs.csv"), index=False)
        started = time.perf_counter()
        fit = bn.Diagram.from_dict(spec, folder).fit(seed=1)
    seconds = time.perf_counter() - started
    samples, truth = fit.predict("y", pd.DataFrame(new, columns=names)).to_numpy(), simulator(new)
    lower, upper = np.quantile(samples, [0.025, 0.975], axis=0)
    error = np.sqrt(np.mean((samples.mean(axis=0) - truth) ** 2)) / truth.std()
    covered = np.mean((lower < truth) & (truth < upper))
    row(simulator.__name__, f"{seconds:.0f} s", peak_memory(), f"{error:.2g}", f"{covered:.0%}")
