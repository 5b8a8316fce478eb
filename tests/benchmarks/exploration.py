"""Ensembles, delta indices and PRIM, beside a hand-written loop, SALib and EMA Workbench.

Run with the flu spec of 19 ranges and the script that runs it by hand in NumPy. It needs SALib and ema_workbench.
"""

import json
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from tables import missed, peak_memory, row, table

import bayesnet as bn


def timed(work, repeats=3):
    times = []
    for _ in range(repeats):
        started, result = time.perf_counter(), work()
        times.append(time.perf_counter() - started)
    return min(times), result


def compared(job, ours, theirs, peer, aim):
    ratio = theirs / ours
    shown = f"{ratio:.1f}" if ratio < 10 else f"{float(f'{ratio:.2g}'):,.0f}"
    row(job, f"{ours:.2g} s", f"{theirs:.2g} s, {peer}", shown, missed(speed=ratio >= aim))


def ishigami(x):
    return np.sin(x[..., 0]) + 7 * np.sin(x[..., 1]) ** 2 + 0.1 * x[..., 2] ** 4 * np.sin(x[..., 0])


def true_delta(column):
    """From fine histograms of two million even points, for each of 200 values of the factor."""
    from scipy.stats import qmc

    points = np.pi * (2 * qmc.Sobol(3, rng=0).random_base2(21) - 1)
    edges, gaps = np.quantile(ishigami(points), np.linspace(0, 1, 1_001))[1:-1], []
    some = points[: 2**18].copy()
    for some[:, column] in np.pi * ((np.arange(200) + 0.5) / 100 - 1):
        gaps.append(abs(np.bincount(np.searchsorted(edges, ishigami(some)), minlength=1_000) / len(some) - 1e-3).sum())
    return np.mean(gaps) / 2


def ensembles(diagram, by_hand):
    first, _ = timed(lambda: diagram.explore(64, seed=1), 1)
    ours, runs = timed(lambda: diagram.explore(20_000, seed=1))
    theirs = min(json.loads(subprocess.check_output([sys.executable, by_hand]))["seconds"] for _ in range(3))
    compared("20,000 runs, on both cores", ours, theirs, "by hand in NumPy", 2)
    row("The first ensemble in a process, to import and load", f"{first:.1f} s", "", "", "")
    seconds, _ = timed(lambda: diagram.explore(1_000_000, seed=1), 1)
    row("A million runs", f"{seconds:.0f} s, {peak_memory()}", "", "", "")
    return runs


def boxes(runs):
    from ema_workbench.analysis import prim

    factors, cases = pd.DataFrame({k: v[:, 0] for k, v in runs.factor_values.items()}), runs.table["deaths"] > 1.5e6
    ours, _ = timed(lambda: runs.discover("deaths > 1.5e6", 0.97))
    theirs, _ = timed(lambda: prim.Prim(factors, cases.to_numpy()).find_box())
    compared("PRIM on the 20,000 runs", ours, theirs, "EMA Workbench", 2)


def deltas():
    from SALib.analyze import delta

    x = np.random.default_rng(1).uniform(-np.pi, np.pi, (65_000, 872))
    draws = pd.DataFrame(x).add_prefix("x").assign(y=ishigami(x))
    ours, found = timed(lambda: bn.RunTable.read(draws, "y").sensitivity("y"), 1)
    problem = {"num_vars": 3, "names": ["x0", "x1", "x2"], "bounds": [[-np.pi, np.pi]] * 3}
    theirs, peer = timed(lambda: delta.analyze(problem, x[:, :3], draws["y"].to_numpy(), 16, seed=1, method="delta"), 1)
    compared("Delta from 65,000 runs, for each factor", ours / 872, theirs / 3, "SALib", 50)
    estimates = np.array([each for key, each in peer.items() if key.startswith("delta") and "conf" not in key])
    table("Ishigami's delta", "True", "bayesnet", "The nearest of SALib's", "Missed")
    for index, name in enumerate(problem["names"]):
        true, own = true_delta(index), found["delta"][name]
        nearest = min(estimates[:, index], key=lambda each: abs(each - true))
        row(
            name, *(f"{each:.3f}" for each in (true, own, nearest)), missed(error=abs(own - true) < abs(nearest - true))
        )
    row("The largest of 869 idle factors", 0, f"{found['delta'].iloc[3]:.3f}", "", "")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table("Job", "bayesnet", "Peer", "Ratio", "Missed")
    boxes(ensembles(bn.load(sys.argv[1]), sys.argv[2]))
    deltas()
