"""Emulate how much a simulator scatters: a stochastic one about its mean, or any when what it holds fixed is varied."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.interpolate import make_interp_spline

from bayesnet.arrays import NUMPY
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.fitting import Wishes
from bayesnet.emulation.runs import Axes
from bayesnet.kernels import KERNELS

_LEAST_VARIANCE = 1e-6  # of the average
_EXPLAINED_SHARE = 0.99
_FEWEST_RUNS_FOR_A_SHAPE = 40


def fit_log_variance(inputs: np.ndarray, squares: np.ndarray, freedom: np.ndarray) -> Emulator:
    """From mean squares with some degrees of freedom, by the reweighted least squares of a gamma regression.

    Regressing their logarithms would be biased, and with one degree of freedom far less precise.
    """
    average = np.average(squares, weights=freedom) or np.finfo(float).tiny
    squares = np.maximum(squares, _LEAST_VARIANCE * average)
    wishes = Wishes(kernel="matern52", trend="constant", transform="none")
    working = np.log(squares + 0.2 * average / freedom**2)
    for _ in range(4):
        fitted = Emulator.fit(inputs, working, wishes, 1 / freedom)
        logs = fitted.mean(NUMPY, inputs)
        logs += (shift := np.log(np.average(squares * np.exp(-logs), weights=freedom)))
        working = logs + np.minimum(squares * np.exp(-logs) - 1, 8)
    return replace(fitted, outputs=fitted.outputs + shift)


def fit_stochastic(inputs: np.ndarray, outputs: np.ndarray, wishes: Wishes) -> tuple[Emulator, Emulator]:
    """Emulators of the mean and of the log variance. Each is fitted given the other, in turn."""
    sites, site_of_run, counts = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
    means = np.bincount(site_of_run, outputs) / counts
    within = np.bincount(site_of_run, (outputs - means[site_of_run]) ** 2)
    wishes = replace(wishes, transform="none")
    mean = Emulator.fit(sites, means, wishes, 1 / counts)
    # Replicates measure the scatter directly. Without enough of them, the misses of the mean must serve.
    replicated = counts > 1
    if replicated.mean() > 0.8:
        spread = fit_log_variance(
            sites[replicated], (within / np.maximum(counts - 1, 1))[replicated], counts[replicated] - 1
        )
    else:
        misses = mean.validation.standardised**2 * mean.noise_variance * counts
        misses /= np.mean(mean.validation.standardised**2) or 1
        spread = fit_log_variance(sites, (within + misses) / counts, counts)
    noise = np.exp(spread.mean(NUMPY, sites)) / counts
    return Emulator.fit(sites, means, wishes, noise / noise.mean()), spread


def scatter_shape(inputs: np.ndarray, outputs: np.ndarray, mean: Emulator, log_variance: Emulator) -> np.ndarray:
    """Normal scores, and the standardised scatter at each. It is empty unless the scatter is clearly not normal."""
    standard = (outputs - mean.mean(NUMPY, inputs)) * np.exp(-log_variance.mean(NUMPY, inputs) / 2)
    if (
        len(standard) < _FEWEST_RUNS_FOR_A_SHAPE
        or standard.std() < 1e-9
        or stats.shapiro(standard[:5_000]).pvalue > 0.002
    ):
        return np.empty((2, 0))
    reach = -NUMPY.ndtri(2 / len(standard))
    scores, grid = np.linspace(-reach, reach, 13), np.linspace(-6, 6, 241)
    quantiles, weights = np.quantile(standard, NUMPY.ndtr(scores)), np.exp(-(grid**2) / 2)
    values = make_interp_spline(scores, quantiles, k=1)(grid)
    centre = np.average(values, weights=weights)
    return np.array([scores, (quantiles - centre) / np.sqrt(np.average((values - centre) ** 2, weights=weights) or 1)])


@dataclass(frozen=True)
class Internal:
    """A discrepancy for each output: an sd that varies with the inputs, times a mix of unit processes."""

    log_variances: list[Emulator]
    mixing: np.ndarray  # outputs × processes, with rows of length one
    lengthscales: np.ndarray  # in the inputs' own units


def fit_internal(inputs: np.ndarray, changes: np.ndarray, repeat: np.ndarray) -> Internal:
    """`changes` (runs × outputs) are from the standard runs. Runs with the same `repeat` were varied alike."""
    sites, site_of_run, counts = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
    squares = np.array([np.bincount(site_of_run, each**2) / counts for each in changes.T]).T
    standard = changes / np.sqrt(np.maximum(squares[site_of_run], np.finfo(float).tiny))
    _, sizes, directions = np.linalg.svd(standard, full_matrices=False)
    kept = np.searchsorted(np.cumsum(sizes**2), _EXPLAINED_SHARE * np.sum(sizes**2)) + 1
    mixing = directions[:kept].T * sizes[:kept]
    mixing /= np.maximum(np.linalg.norm(mixing, axis=1, keepdims=True), np.finfo(float).tiny)

    paths = np.zeros((len(sites), repeat.max() + 1, changes.shape[1]))
    paths[site_of_run, repeat] = standard
    paths = paths.reshape(len(sites), -1)
    sizes = np.maximum(np.linalg.norm(paths, axis=1), np.finfo(float).tiny)
    seen = (paths / sizes[:, None]) @ (paths / sizes[:, None]).T
    axes = Axes.of(sites, [False] * sites.shape[1])
    unit = axes.to_unit(NUMPY, sites)
    scale = min(
        np.geomspace(0.05, 100, 60),
        key=lambda each: np.sum((KERNELS["matern52"].correlation(NUMPY, unit / each, unit / each) - seen) ** 2),
    )
    spans = np.where(axes.varying, axes.upper - axes.lower, 1)
    return Internal([fit_log_variance(sites, each, counts) for each in squares.T], mixing, scale * spans)
