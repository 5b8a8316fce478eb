"""Calibrate 11 inputs to the 12 velocities of the Al-5083 flyer-plate shots, through a basis of the outputs.

Run with the folder that holds al5083_sim.csv and al5083_field.csv (Walters et al. 2018, from LANL's SEPIA).
"""

import sys
import time
from pathlib import Path

import pandas as pd

import bayesnet as bn

folder = Path(sys.argv[1])
runs, field = pd.read_csv(folder / "al5083_sim.csv"), pd.read_csv(folder / "al5083_field.csv")
inputs = [name for name in runs if name not in set(field.feature)]
diagram = bn.Diagram.from_dict(
    {
        "parameters": {name: f"Uniform({runs[name].min()}, {runs[name].max()})" for name in inputs},
        "emulators": {"flyer": {"runs": "al5083_sim.csv", "inputs": inputs, "output": field.feature}},
        "observations": {
            row.feature: {"of": f"flyer.{row.feature}", "noise": (0.01 * row.velocity) ** 0.5, "data": [row.velocity]}
            for row in field.itertuples()
        },
    },
    folder,
)
for step in (diagram.emulate, diagram.history_match, lambda: diagram.fit(seed=1)):
    started = time.perf_counter()
    print(result := step(), f"\n{time.perf_counter() - started:.1f} s\n", flush=True)
print(result.summary())
samples = [result.predict(f"flyer.{name}") for name in field.feature]
print(field.assign(mean=[float(each.mean()) for each in samples], sd=[float(each.std()) for each in samples]))
