"""Time and memory of a discrepancy over 5,000 distinct rows of simulated data, in one to three dimensions."""

import time

import numpy as np
from tables import peak_memory, row, table

import bayesnet as bn


def truth(x):
    return 2 * x[:, 0] + 0.3 * np.sin(5 * x[:, 0]) * np.cos(2 * x[:, 1:].sum(axis=1))


table("Inputs", "Fit", "Memory", "Coverage")
for dimensions in (1, 2, 3):
    rng, names = np.random.default_rng(dimensions), [f"x{i}" for i in range(dimensions)]
    rows, new = rng.random((5_000, dimensions)), rng.random((40, dimensions))
    data = dict(zip(names, rows.T, strict=True), y=truth(rows) + 0.1 * rng.standard_normal(len(rows)))
    seen = {"of": "real", "noise": "HalfNormal(1)", "data": data, "column": "y", "given": {n: n for n in names}}
    spec = {
        "constants": dict.fromkeys(names, 0.5),
        "parameters": {"slope": "Normal(0, 5)"},
        "discrepancies": {"real": {"of": "slope * x0", "over": names, "sd": "HalfNormal(1)"}},
        "observations": {"seen": seen},
    }
    start = time.perf_counter()
    fit = bn.Diagram.from_dict(spec).fit(seed=1)
    seconds = time.perf_counter() - start
    real = fit.predict("real", given=dict(zip(names, new.T, strict=True)))
    coverage = float(np.mean(abs(real.mean("sample") - truth(new)) < 1.96 * real.std("sample")))
    row(dimensions, f"{seconds:.0f} s", peak_memory(), f"{coverage:.0%}")
