"""Choose an emulator's settings from its runs alone, and check it by leaving each run out."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from bayesnet.arrays import NUMPY
from bayesnet.emulation.kernels import KERNELS, distance
from bayesnet.emulation.processes import JITTER
from bayesnet.emulation.runs import Runs, trend_basis
from bayesnet.threads import single_threaded

KERNEL = KERNELS["matern52"]
# The sd of a log length scale's prior, on each side. Short scales can explain anything, so they must earn their place.
_PRIOR_SD_SHORTER, _PRIOR_SD_LONGER = 0.9, 2.0
_NUGGET_PENALTY = 0.04  # for each unit of its logarithm: the runs must earn an explanation by noise
_RUNS_FOR_THE_SEARCH = 250
_FOLDS = 10
_MOST_WIDENING = 10  # of the variance; one wild run should not blur all predictions
_LEAST_VARIANCE = 1e-20


@dataclass(frozen=True)
class Settings:
    """All that was learned from the runs, on their standard scale."""

    lengthscales: list[float]
    variance: float
    nugget: float  # as a share of the variance
    linear_trend: bool
    nugget_is_noise: bool  # otherwise it is detail of the simulator that the runs are too sparse to show


@dataclass(frozen=True)
class LeaveOneOut:
    """Each run as the others predict it, in the output's units."""

    actual: np.ndarray
    predicted: np.ndarray
    sd: np.ndarray

    @property
    def standardised(self) -> np.ndarray:
        return (self.actual - self.predicted) / self.sd

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.actual - self.predicted) ** 2)))

    @property
    def relative_rmse(self) -> float:
        return self.rmse / float(self.actual.std()) if np.ptp(self.actual) else 0.0

    @property
    def coverage(self) -> float:
        """Of the 95% intervals."""
        return float(np.mean(abs(self.standardised) < 1.96))


class _Kriging:
    """Generalised least squares, with the trend's coefficients integrated out."""

    def __init__(self, runs: Runs, lengthscales: np.ndarray, nugget: float, linear_trend: bool) -> None:
        self.scaled, self.nugget = runs.inputs / lengthscales, nugget
        self.distance = distance(NUMPY, self.scaled, self.scaled)
        factor = linalg.cholesky(KERNEL.of_distance(NUMPY, self.distance) + nugget * np.eye(len(runs)), lower=True)
        basis = trend_basis(NUMPY, runs.inputs, runs.trend_directions(linear_trend))
        orthogonal, triangle = np.linalg.qr(linalg.solve_triangular(factor, basis, lower=True))
        lower_inverse = np.tril(linalg.lapack.dpotri(factor, lower=True)[0])
        along_trend = linalg.solve_triangular(factor, orthogonal, lower=True, trans="T")
        self.precision = lower_inverse + np.tril(lower_inverse, -1).T - along_trend @ along_trend.T
        whitened = linalg.solve_triangular(factor, runs.outputs, lower=True)
        residual = whitened - orthogonal @ (orthogonal.T @ whitened)
        self.weights = linalg.solve_triangular(factor, residual, lower=True, trans="T")
        self.freedom = len(runs) - basis.shape[1]
        self.variance = residual @ residual / self.freedom + _LEAST_VARIANCE
        self.half_log_determinant = np.log(np.diag(factor)).sum() + np.log(abs(np.diag(triangle))).sum()

    def misfit(self) -> tuple[float, np.ndarray]:
        """Minus the restricted log likelihood, and its gradient in the log length scales and log nugget."""
        sensitivity = (self.precision - np.outer(self.weights, self.weights) / self.variance) / 2
        root5 = 5**0.5 * self.distance
        pull = sensitivity * (5 / 3) * (1 + root5) * np.exp(-root5)
        np.fill_diagonal(pull, 0)
        by_lengthscale = 2 * (pull.sum(axis=0) @ self.scaled**2 - np.sum(self.scaled * (pull @ self.scaled), axis=0))
        value = self.freedom / 2 * np.log(self.variance) + self.half_log_determinant
        return value, np.append(by_lengthscale, self.nugget * np.trace(sensitivity))

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The error in predicting each run from the others, and its variance as a share of the process's."""
        variance = 1 / np.maximum(np.diag(self.precision), 1e-12)
        return self.weights * variance, variance


@single_threaded()
def fit_settings(runs: Runs, stochastic: bool) -> Settings:
    dimensions = int(runs.varying.sum())
    linear_trend = len(runs) >= 2 * dimensions + 6
    typical = np.log(0.7 * dimensions**0.5)

    def search(some: Runs, start: np.ndarray) -> optimize.OptimizeResult:
        def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = kriging_at(some, logs).misfit()
            prior_sd = np.where(logs[:-1] < typical, _PRIOR_SD_SHORTER, _PRIOR_SD_LONGER)
            away = (logs[:-1] - typical) / prior_sd
            prior_gradient = np.append(away / prior_sd, _NUGGET_PENALTY)
            return value + away @ away / 2 + _NUGGET_PENALTY * logs[-1], gradient + prior_gradient

        bounds = [(np.log(0.005), np.log(1000))] * (len(start) - 1) + [(np.log(JITTER), np.log(100))]
        return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})

    def kriging_at(some: Runs, logs: np.ndarray) -> _Kriging:
        return _Kriging(some, np.exp(logs[:-1]), np.exp(logs[-1]), linear_trend)

    order = np.random.default_rng(0).permutation(len(runs))
    some = runs.subset(order[:_RUNS_FOR_THE_SEARCH])
    starts = [
        np.append(np.full(len(runs.varying), typical + np.log(stretch)), np.log(nugget))
        for stretch, nugget in ((1, 1e-5), (0.2, 1e-3), (1, 0.1))
    ]
    best = min((search(some, start) for start in starts), key=lambda result: result.fun).x
    if len(some) < len(runs):
        best = search(runs, best).x

    kriging = kriging_at(runs, best)
    errors, variances = kriging.left_out()
    surprises = errors**2 / (variances * kriging.variance)
    if _FOLDS <= len(runs) <= _RUNS_FOR_THE_SEARCH:
        # Settings that were chosen on few runs flatter them, so each run is judged by settings chosen without it.
        for fold in np.array_split(order, _FOLDS):
            others = runs.subset(np.setdiff1d(order, fold))
            logs = search(others, best).x
            errors, variances = kriging_at(runs, logs).left_out()
            surprises[fold] = (errors**2 / variances)[fold] / kriging_at(others, logs).variance
    # The variance is an estimate too, which widens predictions as Student's t does.
    widening = np.clip(surprises.mean(), kriging.freedom / max(kriging.freedom - 2, 0.5), _MOST_WIDENING)
    lengthscales, nugget = np.exp(best[:-1]).tolist(), float(np.exp(best[-1]))
    return Settings(lengthscales, float(kriging.variance * widening), nugget, linear_trend, stochastic or runs.disagree)


def leave_one_out(runs: Runs, settings: Settings) -> LeaveOneOut:
    errors, variances = _Kriging(
        runs, np.array(settings.lengthscales), settings.nugget, settings.linear_trend
    ).left_out()
    actual = runs.output_centre + runs.output_scale * runs.outputs
    sd = runs.output_scale * np.sqrt(settings.variance * variances)
    return LeaveOneOut(actual, actual - runs.output_scale * errors, sd)
