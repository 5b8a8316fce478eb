"""Emulators beside scikit-learn, dgpsi and SMT: error, coverage and the time to fit, on one thread.

uv run --with dgpsi --with smt python tests/benchmarks/emulators.py [RUNS ...]
"""

import contextlib
import io
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import qmc
from simulators import TUNED_ON, UNSEEN
from tables import missed, row, table
from threadpoolctl import threadpool_limits

from bayesnet.emulation.emulator import Emulator

MOST_RUNS_FOR_SMT = 100  # at 400 it takes a minute or more for each fit


def bayesnet(x, y):
    emulator = Emulator.fit(x, y)
    emulator.moments(x[:1])

    def predict(new):
        mean, sd = emulator.moments(new)
        found = mean + 1.96 * np.outer([0, -1, 1], sd)
        return np.exp(found) if emulator.settings.logged_output else found

    return predict


def _normal(mean, variance):
    return np.ravel(mean) + 1.96 * np.outer([0, -1, 1], np.sqrt(np.maximum(np.ravel(variance), 0)))


def _scikit_learn(x, y, nu):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

    shape = Matern(np.ones(x.shape[1]), nu=nu) if nu else RBF(np.ones(x.shape[1]))
    model = GaussianProcessRegressor(ConstantKernel() * shape + WhiteKernel(1e-4, (1e-10, 1)), normalize_y=True).fit(
        x, y
    )
    return lambda new: _normal((found := model.predict(new, return_std=True))[0], found[1] ** 2)


def sklearn_matern(x, y):
    return _scikit_learn(x, y, 2.5)


def sklearn_rbf(x, y):
    return _scikit_learn(x, y, None)


def dgpsi(x, y):
    from dgpsi import gp, kernel

    model = gp(x, y[:, None], kernel(length=np.ones(x.shape[1]), name="matern2.5", scale_est=True))
    model.train()
    return lambda new: _normal(*model.predict(new))


def smt(x, y):
    from smt.surrogate_models import KRG

    model = KRG(print_global=False)
    model.set_training_values(x, y)
    model.train()
    return lambda new: _normal(model.predict_values(new), model.predict_variances(new))


def trial(method, simulator, inputs, runs, seed):
    """The peers are given inputs on the unit cube and outputs of sd 1, which is the best case for them."""
    x, new = qmc.LatinHypercube(inputs, rng=seed).random(runs), np.random.default_rng(seed).random((2_000, inputs))
    y, truth = simulator(x), simulator(new)
    centre, scale = (0, 1) if method is bayesnet else (y.mean(), y.std())
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        started = time.perf_counter()
        predict = method(x, (y - centre) / scale)
        seconds = time.perf_counter() - started
        mean, lower, upper = centre + scale * predict(new)
    error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
    return {"error": error, "coverage": np.mean((lower <= truth) & (truth <= upper)), "seconds": seconds}


if __name__ == "__main__":
    every = (bayesnet, sklearn_matern, sklearn_rbf, dgpsi, smt)
    for method in every:  # imports and compilation are not timed
        trial(method, *next(iter(UNSEEN.items())), 20, 0)
    for runs in map(int, sys.argv[1:] or (400, 80)):
        methods = [each for each in every if each is not smt or runs <= MOST_RUNS_FOR_SMT]
        table(f"With {runs} runs", "bayesnet", "scikit-learn", "dgpsi", *["SMT"] * (smt in methods), "Missed")
        for simulator, inputs in (TUNED_ON | UNSEEN).items():
            ours, *peers = (
                pd.DataFrame(trial(each, simulator, inputs, runs, 100 + seed) for seed in range(3)).mean()
                for each in methods
            )
            shown = [min(peers[:2], key=lambda each: each.error), *peers[2:]]
            honest = [float(f"{each.error:.2g}") for each in peers if each.coverage >= 0.9]
            misses = missed(
                error=float(f"{ours.error:.2g}") <= min(honest, default=np.inf),
                coverage=0.9 <= round(ours.coverage, 2) <= 0.98,
                speed=runs < 400 or 2 * ours.seconds <= min(each.seconds for each in shown),
            )
            cells = (f"{each.error:.2g}, {each.coverage:.0%}, {each.seconds:.2f} s" for each in (ours, *shown))
            row(simulator.__name__, *cells, misses)
