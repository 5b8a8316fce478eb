"""The restricted likelihood of a Gaussian process on some runs, and the length scales and nugget that maximise it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesnet.arrays import NUMPY
from bayesnet.emulation.runs import Runs, trend_basis
from bayesnet.emulation.solutions import Exact
from bayesnet.kernels import KERNELS, distance

LEAST_NUGGET = 1e-12
LEAST_VARIANCE = 1e-20
# The sd of a log length scale's prior, on each side. Short scales can explain anything, so they must earn their place.
_PRIOR_SD_SHORTER, _PRIOR_SD_LONGER = 0.9, 2.0
_NUGGET_PENALTY = 0.04  # for each unit of its logarithm: the runs must earn an explanation by noise
_MOST_STEPS, _LONGEST_STEP, _LONGEST_NUGGET_STEP = 40, 1.2, 3.0


@dataclass(frozen=True)
class Form:
    kernel: str
    trend: str  # constant or linear
    guided: bool = False  # the last input is a cheaper simulator's output


def typical_log_lengthscale(runs: Runs) -> float:
    return float(np.log(0.7 * max(runs.axes.varying.sum(), 1) ** 0.5))


class Kriging(Exact):
    """With the trend's coefficients and the variance profiled out."""

    def __init__(self, runs: Runs, form: Form, logs: np.ndarray) -> None:
        """`logs` are those of the length scales, and last that of the nugget."""
        self.runs, self.form, self.logs = runs, form, logs
        self.scaled, self.nugget = runs.inputs / np.exp(logs[:-1]), float(np.exp(logs[-1]))
        self.distance = distance(NUMPY, self.scaled, self.scaled)
        self.correlation = KERNELS[form.kernel].of_distance(NUMPY, self.distance)
        basis = trend_basis(NUMPY, runs.inputs, runs.trend_directions(form.trend, form.guided))
        super().__init__(self.correlation, basis, runs.outputs, self.nugget * runs.noise + LEAST_NUGGET)
        self.freedom = len(runs) - basis.shape[1]
        self.variance = self.residual @ self.residual / self.freedom + LEAST_VARIANCE
        half_log_determinant = np.log(np.diag(self.factor)).sum() + np.log(abs(np.diag(self.triangle))).sum()

        away = logs[:-1] - typical_log_lengthscale(runs)
        self._prior_curvature = np.append(np.where(away < 0, _PRIOR_SD_SHORTER, _PRIOR_SD_LONGER) ** -2.0, 0.01)
        self._prior_slope = np.append(away * self._prior_curvature[:-1], _NUGGET_PENALTY)
        penalty = away @ self._prior_slope[:-1] / 2 + _NUGGET_PENALTY * logs[-1]
        self.misfit = self.freedom / 2 * np.log(self.variance) + half_log_determinant + penalty

    def slope_and_curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the misfit in `logs`. The curvature is the average information, which needs no second derivatives."""
        x, weights, (lower, along_trend) = self.scaled, self.weights, self.inverse
        decay = self.correlation * KERNELS[self.form.kernel].decay(self.distance)
        np.fill_diagonal(decay, 0)
        low_rank = np.column_stack([along_trend, weights / self.variance**0.5])
        # Only its symmetric part counts below, so twice one triangle stands for the whole inverse.
        pull = (lower.T - low_rank @ (low_rank.T / 2)) * decay
        by_lengthscale = (pull.sum(axis=0) + pull.sum(axis=1)) @ x**2 - 2 * np.sum(x * (pull @ x), axis=0)
        nuggets = self.nugget * self.runs.noise
        slope = np.append(by_lengthscale, nuggets @ (np.diag(lower) - np.sum(low_rank**2, axis=1)) / 2)

        weighted = x * weights[:, None]
        changes = x**2 * (decay @ weights)[:, None] - 2 * x * (decay @ weighted) + decay @ (x * weighted)
        changes = self.detrended(np.column_stack([changes, nuggets * weights]))
        changes -= np.outer(self.residual, self.residual @ changes) / (self.freedom * self.variance)
        return slope + self._prior_slope, changes.T @ changes / (2 * self.variance) + np.diag(self._prior_curvature)


def optimise(runs: Runs, form: Form, start: np.ndarray, tolerance: float = 0.02) -> Kriging:
    """Damped Newton steps within bounds, until one gains less than `tolerance` in the log likelihood."""
    count = len(start) - 1
    lower, upper = np.log([0.005] * count + [LEAST_NUGGET]), np.log([1000] * count + [100])
    longest = np.array([_LONGEST_STEP] * count + [_LONGEST_NUGGET_STEP])
    best, damping = Kriging(runs, form, start), 0.0
    for _ in range(_MOST_STEPS):
        slope, curvature = best.slope_and_curvature()
        free = ~(((best.logs <= lower) & (slope > 0)) | ((best.logs >= upper) & (slope < 0)))
        for _ in range(6):
            step = np.zeros(len(start))
            damped = curvature + np.diag(damping + abs(slope) / (4 * longest))
            step[free] = -np.linalg.solve(damped[np.ix_(free, free)], slope[free])
            logs = np.clip(best.logs + np.clip(step, -longest, longest), lower, upper)
            if slope @ (best.logs - logs) < tolerance and -slope @ step < 2 * tolerance:
                return best
            try:
                if (trial := Kriging(runs, form, logs)).misfit < best.misfit:
                    break
            except linalg.LinAlgError:  # too smooth for so small a nugget
                lower[-1] = min(logs[-1] + 1, best.logs[-1])
            damping = 5 * damping + 1
        else:
            break
        gain, best, damping = best.misfit - trial.misfit, trial, damping / 5
        if gain < tolerance:
            break
    return best
