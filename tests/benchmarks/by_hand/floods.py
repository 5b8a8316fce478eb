"""floods.yaml as a skilled PyMC user writes it: nutpie samples, and one call predicts for all options."""

import json
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

floods = pd.read_csv(Path(__file__).parents[3] / "case_studies/levee/data/ocmulgee.csv")
capacities = np.array([40, 60, 80, 100, 120])

with pm.Model():
    location, spread = pm.Normal("location", 30, 20), pm.HalfNormal("spread", 25)
    pm.Gumbel("record", location, spread, observed=floods.macon.to_numpy())
    idata = pm.sample(1_000, chains=4, random_seed=1, progressbar=False)
    pm.Gumbel("flood", location, spread)
    future = pm.sample_posterior_predictive(idata, var_names=["flood"], random_seed=2, progressbar=False)

flood = future.posterior_predictive["flood"].to_numpy().reshape(-1, 1)
cost = (capacities + 20 * np.maximum(flood - capacities, 0)).mean(axis=0)
best = {"best": [int(capacities[cost.argmin()])], "expected": cost.min()}
print(json.dumps({"cost": best, "min_ess": float(az.summary(idata)["ess_bulk"].min())}))
