"""Calibrate 11 inputs to the 12 velocities of the Al-5083 flyer-plate shots, through a basis of the outputs.

Run with the folder that holds al5083_sim.csv and al5083_field.csv (Walters et al. 2018, from LANL's SEPIA).
"""

import re
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from tables import row, table

import bayesnet as bn

warnings.simplefilter("ignore")
folder = Path(sys.argv[1])
runs, field = pd.read_csv(folder / "al5083_sim.csv"), pd.read_csv(folder / "al5083_field.csv")
inputs = [name for name in runs if name not in set(field.feature)]
diagram = bn.Diagram.from_dict(
    {
        "parameters": {name: f"Uniform({runs[name].min()}, {runs[name].max()})" for name in inputs},
        "coords": {"feature": {"data": "al5083_field.csv"}},
        "constants": {"measured": {"data": "al5083_field.csv", "column": "velocity", "dims": "feature"}},
        "emulators": {"velocity": {"runs": "al5083_sim.csv", "inputs": inputs, "output": "feature"}},
        "observations": {
            "shots": {
                "of": "velocity",
                "noise": "sqrt(0.01 * measured)",
                "data": "al5083_field.csv",
                "at": {"feature": "feature"},
            }
        },
    },
    folder,
)
started, emulation = time.perf_counter(), diagram.emulate()
emulated, fit = time.perf_counter(), diagram.fit(seed=1)
errors = emulation.table["relative_rmse"]
table("Components", "Emulating", "Errors, of an output's sd", "Calibrating", "Greatest R-hat")
row(
    re.search(r"(\d+) components", emulation.headline)[1],
    f"{emulated - started:.0f} s",
    f"{errors.min():.0%} to {errors.max():.0%}",
    f"{time.perf_counter() - emulated:.0f} s",
    f"{fit.summary()['r_hat'].max():.3f}",
)
