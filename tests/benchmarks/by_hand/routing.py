"""routing.yaml as a skilled PyMC user writes it: the discrepancy is marginalised, and nutpie samples."""

import json
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

floods = pd.read_csv(Path(__file__).parents[3] / "case_studies/levee/data/ocmulgee.csv")
upstream, downstream, rows = floods.macon.to_numpy(), floods.hawkinsville.to_numpy(), len(floods)
releases = np.array([30.0, 40, 50, 60, 70])

with pm.Model():
    share, scatter = pm.Normal("share", 1, 0.3), pm.HalfNormal("scatter", 10)
    lengthscale = pm.LogNormal("lengthscale", np.log(0.6 * np.ptp(upstream)), 0.5)
    kernel = pm.HalfNormal("sd", 5) ** 2 * pm.gp.cov.Matern52(1, ls=lengthscale)
    seen = kernel(upstream[:, None]) + scatter**2 * pt.eye(rows)
    pm.MvNormal("record", share * upstream, seen, observed=downstream)
    idata = pm.sample(1_000, chains=4, random_seed=1, progressbar=False)

    across = kernel(upstream[:, None], releases[:, None])
    gain = pt.linalg.solve(seen, across, assume_a="pos").T
    routed = pm.MvNormal(
        "routed",
        share * releases + gain @ (downstream - share * upstream),
        kernel(releases[:, None]) - gain @ across + 1e-8 * pt.eye(len(releases)),
    )
    pm.Deterministic("peak", routed + scatter * pm.Normal("noise"))
    future = pm.sample_posterior_predictive(idata, var_names=["peak"], random_seed=2, progressbar=False)

peak = future.posterior_predictive["peak"].to_numpy().reshape(-1, len(releases))
cost = (5 * np.maximum(peak - 50, 0) - releases).mean(axis=0)
best = {"best": [releases[cost.argmin()]], "expected": cost.min()}
print(json.dumps({"cost": best, "min_ess": float(az.summary(idata)["ess_bulk"].min())}))
