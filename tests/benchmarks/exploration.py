"""Ensembles, delta indices and PRIM, beside a hand-written loop, SALib and EMA Workbench.

Run with the flu spec of 19 ranges and the script that runs it by hand in NumPy. It needs SALib and ema_workbench.
"""

import json
import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd

import bayesnet as bn


def timed(work, repeats=3):
    times = []
    for _ in range(repeats):
        started, result = time.perf_counter(), work()
        times.append(time.perf_counter() - started)
    return min(times), result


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
    print(f"20,000 runs: {ours:.2f} s, by hand {theirs:.2f} s, ratio {theirs / ours:.1f}; first call {first:.2f} s")
    seconds, _ = timed(lambda: diagram.explore(1_000_000, seed=1), 1)
    print(f"a million runs: {seconds:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    return runs


def boxes(runs):
    from ema_workbench.analysis import prim

    table, cases = pd.DataFrame({k: v[:, 0] for k, v in runs.factor_values.items()}), runs.table["deaths"] > 1.5e6
    ours, box = timed(lambda: runs.discover("deaths > 1.5e6", 0.97))
    theirs, _ = timed(lambda: prim.Prim(table, cases.to_numpy()).find_box())
    print(f"PRIM: {ours:.3f} s, EMA {theirs:.2f} s, ratio {theirs / ours:.0f}; {box.density:.3f}, {box.coverage:.3f}")


def deltas():
    from SALib.analyze import delta

    x = np.random.default_rng(1).uniform(-np.pi, np.pi, (65_000, 872))
    table = pd.DataFrame(x).add_prefix("x").assign(y=ishigami(x))
    ours, found = timed(lambda: bn.RunTable.read(table, "y").sensitivity("y"), 1)
    problem = {"num_vars": 3, "names": ["x0", "x1", "x2"], "bounds": [[-np.pi, np.pi]] * 3}
    theirs, peer = timed(lambda: delta.analyze(problem, x[:, :3], table["y"].to_numpy(), 16, seed=1, method="delta"), 1)
    print(
        f"delta, for each factor: {ours / 872:.4f} s, SALib {theirs / 3:.2f} s, ratio {theirs / 3 / (ours / 872):.0f}"
    )
    print(
        "truth",
        np.round([true_delta(each) for each in range(3)], 3),
        "ours",
        found["delta"][problem["names"]].round(3).tolist(),
    )
    print(
        "SALib", {key: np.round(each, 3) for key, each in peer.items() if key.startswith("delta") and "conf" not in key}
    )
    print("the largest of the idle factors", found["delta"].iloc[3].round(4))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    boxes(ensembles(bn.load(sys.argv[1]), sys.argv[2]))
    deltas()
