"""Ensemble Kalman filters on Lorenz-63 and Lorenz-96 beside DAPPER, and control beside the exact regulator."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from tables import missed, row, table

import bayesnet as bn

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles import regulator

CYCLES, SEEDS = 1_000, (1, 2, 3)
L63 = {
    "first": ([1.509, -1.531, 25.46], 2**0.5),
    "rate": "10 * (x[1] - x) if place == 0 else x[0] * (28 - x[2]) - x if place == 1 else x[0] * x[1] - 8 / 3 * x",
    "times": (0.01, 0.25, 16),
    "noise": 2**0.5,
}
L96 = {
    "first": ([1] + [0] * 39, 0.001**0.5),
    "rate": "(roll(x, -1) - roll(x, 2)) * roll(x, 1) - x + 8",
    "times": (0.05, 0.05, 20),
    "noise": 1,
}


def twin(system, seed):
    """A diagram with simulated data, and the truth that they came from."""
    (means, sd), (step, apart, _) = system["first"], system["times"]
    stop, stocks = round(apart * CYCLES, 6), {"x": {"initial": "first", "rate": system["rate"]}}
    spec = {
        "coords": {"place": {"stop": len(means) - 1}, "time": {"stop": stop, "step": apart}},
        "constants": {"centre": {"value": means, "dims": "place"}},
        "parameters": {"first": {"distribution": f"Normal(centre, {sd})", "dims": "place"}},
        "dynamics": {"m": {"time": {"start": 0, "stop": stop, "step": step}, "method": "rk4", "stocks": stocks}},
    }
    truth = bn.Diagram.from_dict(spec).assimilate(members=3, seed=100 + seed).forecast("m.x")[0]
    rows = (truth + np.random.default_rng(seed).normal(0, system["noise"], truth.shape))[1:].to_dataframe("y")
    at = {"time": "time", "place": "place"}
    seen = {"of": "m.x", "noise": system["noise"], "data": rows.reset_index(), "column": "y", "at": at}
    return bn.Diagram.from_dict(spec | {"observations": {"seen": seen}}), truth


def ours(system, method, members, inflation, seed):
    diagram, truth = twin(system, seed)
    started = time.perf_counter()
    misses = diagram.assimilate(method, members, seed=seed, inflation=inflation).filtered["m.x"].mean("sample") - truth
    seconds = time.perf_counter() - started
    return float(np.sqrt((misses**2).mean("place")).sel(time=slice(system["times"][2], None)).mean()), seconds


def dapper(system, method, members, inflation, seed):
    import dapper as dpr
    import dapper.tools.progressbar as bars
    from dapper.da_methods import EnKF
    from dapper.mods.Lorenz63.sakov2012 import HMM as small
    from dapper.mods.Lorenz96.sakov2008 import HMM as large

    bars.disable_progbar, model = True, small if system is L63 else large
    model.tseq.Ko = CYCLES - 1
    dpr.set_seed(seed)
    run = EnKF("PertObs" if method == "enkf" else "Sqrt", N=members, infl=inflation, rot=method != "enkf")
    truth, data = model.simulate()
    started = time.perf_counter()
    run.assimilate(model, truth, data)
    seconds = time.perf_counter() - started
    run.stats.average_in_time()
    return run.avrgs.err.rms.a.val, seconds


def control():
    stocks = {"x": {"initial": "first", "next": "0.9 * x + push", "noise": 1}}
    spec = {
        "parameters": {"first": "Normal(2, 1)"},
        "decisions": {"push": {"range": [-8, 8], "dims": "time", "current": 0}},
        "dynamics": {"m": {"time": {"start": 0, "stop": 15, "step": 1}, "method": "discrete", "stocks": stocks}},
        "studies": {"look": {"of": "m.x", "noise": 0.8, "at": {"time": 1}}},
        "losses": {"cost": "sum(m.x ** 2 + 0.5 * push ** 2)"},
    }
    state, exact = (
        bn.Diagram.from_dict(spec).assimilate(members=20_000, seed=1),
        regulator(0.9, 0.5, 1, 0.64, (2, 1), 16),
    )
    found = state.control(rule="-gain * m.x", tune={"gain": [0, 1.5]}, truths=10_000, horizon=4).table
    table("Policy", "Expected cost", "Least possible", "Missed")
    for name, each in found.iterrows():
        misses = missed(cost=each.expected <= 1.02 * exact) if name == "predictive control" else ""
        row(name, f"{each.expected:.2f} ± {each.se:.2f}", f"{exact:.2f}", misses)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table("System and filter", "Published RMSE", "RMSE, ours / DAPPER", "Time, ours / DAPPER", "Ratio", "Missed")
    for name, published, *case in (
        ("Lorenz-63, 100 members, perturbed", 0.56, L63, "enkf", 100, 1.01),
        ("Lorenz-96, 40 members, perturbed", 0.22, L96, "enkf", 40, 1.06),
        ("Lorenz-96, 24 members, square root", 0.18, L96, "square_root", 24, 1.013),
    ):
        (error, seconds), (their_error, theirs) = (
            np.median([run(*case, seed) for seed in SEEDS], axis=0) for run in (ours, dapper)
        )
        misses = missed(error=abs(error / published - 1) <= 0.1, speed=theirs >= 2 * seconds)
        figures = f"{error:.3f} / {their_error:.3f}", f"{seconds:.2f} / {theirs:.2f} s", f"{theirs / seconds:.1f}"
        row(name, published, *figures, misses)
    control()
