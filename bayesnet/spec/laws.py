"""Distributions with their arguments filled in, on NumPy. Arguments out of their domain give NaN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY, Array

_FAR_TAIL = 5.0  # beyond this many standard deviations, 1 - p has too few digits
_SCORES = np.linspace(-7.5, 7.5, 601)


class Law:
    """What subclasses leave out is derived from what they give."""

    discrete = False

    def logpdf(self, x: Array) -> Array:
        raise NotImplementedError

    def logcdf(self, x: Array) -> Array:
        raise NotImplementedError

    def logsf(self, x: Array) -> Array:
        return np.log(-np.expm1(self.logcdf(x)))

    def ppf(self, p: Array) -> Array:
        return _invert(lambda x: self.logcdf(x) - np.log(p), self.discrete)

    def isf(self, p: Array) -> Array:
        return self.ppf(np.minimum(1 - p, 1 - 1e-15))

    def from_normal(self, z: Array) -> Array:
        """The value at the quantile of a standard normal `z`. It is monotone, so options share their noise."""
        value = self.ppf(NUMPY.ndtr(np.minimum(z, _FAR_TAIL)))
        if np.any(z > _FAR_TAIL):
            value = np.where(z > _FAR_TAIL, self.isf(NUMPY.ndtr(np.where(z > _FAR_TAIL, -z, -np.inf))), value)
        return np.asarray(value, dtype=float)

    def to_normal(self, x: Array, tiebreak: Array = 0.5) -> Array:
        """The inverse of `from_normal`. A discrete value is a step of quantiles, and `tiebreak` picks one."""
        if self.discrete:
            return NUMPY.ndtri(np.exp(self.logcdf(x)) - tiebreak * np.exp(self.logpdf(x)))
        below = self.logcdf(x)
        return np.where(below < np.log(0.5), NUMPY.ndtri_exp(below), -NUMPY.ndtri_exp(self.logsf(x)))

    def moments(self) -> np.ndarray:
        """The mean and sd of one continuous law; NaN where its tails are too long to add up."""
        weights, values = np.exp(-(_SCORES**2) / 2), self.from_normal(_SCORES)
        mean = np.average(values, weights=weights)
        squares = weights * (values - mean) ** 2
        is_whole = squares[[0, -1]].sum() <= 1e-7 * squares.sum()
        return np.where(is_whole, [mean, np.sqrt(squares.sum() / weights.sum())], np.nan)


def _invert(excess: Callable[[Array], Array], discrete: bool) -> Array:
    """The least x at which an increasing `excess` reaches zero, by bisection."""
    at_zero = excess(0.0)
    low, high = np.full(np.shape(at_zero), -1.0), np.ones(np.shape(at_zero))
    for _ in range(250):
        too_high, too_low = excess(low) >= 0, excess(high) < 0
        if not (too_high | too_low).any():
            break
        low, high = np.where(too_high, low * 16, low), np.where(too_low, high * 16, high)
    for _ in range(1100):
        middle = np.floor((low + high) / 2) if discrete else (low + high) / 2
        if np.all(high - low <= 1e-13 * abs(high) + discrete):
            break
        reached = excess(middle) >= 0
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return np.where(np.isnan(at_zero), np.nan, high)


class Scipy(Law):
    """A distribution of `scipy.stats`, left unfrozen because freezing costs more than most batches."""

    def __init__(self, name: str, *shapes: Array, **placement: Array) -> None:
        from scipy import stats

        self._family = getattr(stats, name)
        self._shapes, self._placement = shapes, placement
        self.discrete = isinstance(self._family, stats.rv_discrete)

    def call(self, method: str, x: Array) -> Array:
        return getattr(self._family, method)(x, *self._shapes, **self._placement)

    def logpdf(self, x: Array) -> Array:
        return self.call("logpmf" if self.discrete else "logpdf", x)

    def logcdf(self, x: Array) -> Array:
        return self.call("logcdf", x)

    def logsf(self, x: Array) -> Array:
        return self.call("logsf", x)

    def ppf(self, p: Array) -> Array:
        return self.call("ppf", p)

    def isf(self, p: Array) -> Array:
        return self.call("isf", p)

    def moments(self) -> np.ndarray:
        # SciPy's closed forms know which moments exist, but lose their digits where a law is narrow.
        summed = super().moments()
        return summed if np.isfinite(summed).all() else self._closed_moments()

    def _closed_moments(self) -> np.ndarray:
        mean, variance = self._family.stats(*self._shapes, **self._placement)
        return np.array([mean, np.sqrt(variance)])


class Bisected(Scipy):
    """For families whose quantiles SciPy finds one at a time."""

    ppf = Law.ppf
    isf = Law.isf
    moments = Scipy._closed_moments

    # SciPy's logarithms of these first look for the median.
    def logcdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.call("cdf", x))

    def logsf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.call("sf", x))


class Summed(Bisected):
    """For counts from zero whose cumulative probabilities SciPy finds one at a time."""

    logsf = Law.logsf

    def logcdf(self, x: Array) -> Array:
        most = np.nanmax(self._family.support(*self._shapes)[1], initial=0)
        counts = range(int(np.clip(np.max(x), 0, most)) + 1)
        return np.log(np.minimum(sum(self.call("pmf", count) * (count <= x) for count in counts), 1))


class Normal(Law):
    def __init__(self, mu: Array, sigma: Array) -> None:
        self.mu, self.sigma = mu, np.where(sigma >= 0, sigma, np.nan)

    def logpdf(self, x: Array) -> Array:
        return -0.5 * self.to_normal(x) ** 2 - np.log(self.sigma * np.sqrt(2 * np.pi))

    def logcdf(self, x: Array) -> Array:
        return NUMPY.log_ndtr(self.to_normal(x))

    def logsf(self, x: Array) -> Array:
        return NUMPY.log_ndtr(-self.to_normal(x))

    def ppf(self, p: Array) -> Array:
        return self.from_normal(NUMPY.ndtri(p))

    def isf(self, p: Array) -> Array:
        return self.from_normal(-NUMPY.ndtri(p))

    def from_normal(self, z: Array) -> Array:
        return self.mu + self.sigma * z

    def to_normal(self, x: Array, tiebreak: Array = 0.5) -> Array:
        return (x - self.mu) / self.sigma


@dataclass
class Mapped(Law):
    """An increasing function of a continuous law."""

    base: Law
    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]  # of `backward`

    def logpdf(self, x: Array) -> Array:
        base = self.base.logpdf(self.backward(x))
        return np.where(base == -np.inf, -np.inf, base + self.log_slope(x))

    def logcdf(self, x: Array) -> Array:
        return self.base.logcdf(self.backward(x))

    def logsf(self, x: Array) -> Array:
        return self.base.logsf(self.backward(x))

    def ppf(self, p: Array) -> Array:
        return self.forward(self.base.ppf(p))

    def isf(self, p: Array) -> Array:
        return self.forward(self.base.isf(p))

    def from_normal(self, z: Array) -> Array:
        return self.forward(self.base.from_normal(z))


class Floor(Law):
    """A continuous law, rounded down."""

    discrete = True

    def __init__(self, base: Law) -> None:
        self.base = base

    def logpdf(self, x: Array) -> Array:
        return _log_difference(self.base.logsf(x), self.base.logsf(x + 1))

    def logcdf(self, x: Array) -> Array:
        return self.base.logcdf(np.floor(x) + 1)

    def ppf(self, p: Array) -> Array:
        return np.floor(self.base.ppf(p))


class Categorical(Law):
    """The numbers 0, 1, ... with the probabilities `p`."""

    discrete = True

    def __init__(self, p: Sequence[Array]) -> None:
        self.p = _probabilities(p)

    def logpdf(self, x: Array) -> Array:
        return np.log(sum(p * (x == state) for state, p in enumerate(self.p)))

    def logcdf(self, x: Array) -> Array:
        return np.log(np.minimum(sum(p * (x >= state) for state, p in enumerate(self.p)), 1))

    def ppf(self, p: Array) -> Array:
        totals = np.cumsum(self.p, axis=0)
        return sum(p > total for total in totals[:-1] / totals[-1]) + 0 * (totals[-1] + p)


class Mixture(Law):
    def __init__(self, weights: Sequence[Array], components: Sequence[Law]) -> None:
        self._pairs = list(zip(_probabilities(weights), components, strict=True))
        self.discrete = all(law.discrete for law in components)

    def _mix(self, method: str, x: Array) -> Array:
        terms = [np.log(weight) + getattr(law, method)(x) for weight, law in self._pairs]
        return np.logaddexp.reduce(np.broadcast_arrays(*terms), axis=0)

    def logpdf(self, x: Array) -> Array:
        return self._mix("logpdf", x)

    def logcdf(self, x: Array) -> Array:
        return self._mix("logcdf", x)

    def logsf(self, x: Array) -> Array:
        return self._mix("logsf", x)


class ExtraZeros(Law):
    """`base` with probability `psi`, and otherwise zero."""

    def __init__(self, psi: Array, base: Law) -> None:
        self.psi, self.base, self.discrete = _probabilities([psi, 1 - psi])[0], base, base.discrete

    def logpdf(self, x: Array) -> Array:
        from_base = np.log(self.psi) + self.base.logpdf(x)
        return np.where(x == 0, np.logaddexp(np.log1p(-self.psi), from_base if self.discrete else -np.inf), from_base)

    def logcdf(self, x: Array) -> Array:
        return np.where(x < 0, -np.inf, np.log1p(-self.psi * np.exp(self.base.logsf(x))))

    def ppf(self, p: Array) -> Array:
        rest = (p - 1 + self.psi) / self.psi
        return np.where(rest <= 0, 0.0, self.base.ppf(np.clip(rest, 1e-300, 1 - 1e-16)))

    def moments(self) -> np.ndarray:
        mean, sd = self.base.moments()
        return np.array([self.psi * mean, np.sqrt(self.psi * (sd**2 + (1 - self.psi) * mean**2))])


class Censored(Law):
    """Values beyond a limit are recorded as the limit."""

    def __init__(self, base: Law, lower: Array, upper: Array) -> None:
        self.base, self.lower, self.upper, self.discrete = base, lower, upper, base.discrete

    def logpdf(self, x: Array) -> Array:
        at_upper = self.base.logsf(x - self.discrete)
        inside = np.where(
            x == self.upper, at_upper, np.where(x == self.lower, self.base.logcdf(x), self.base.logpdf(x))
        )
        return np.where((x < self.lower) | (x > self.upper), -np.inf, inside)

    def logcdf(self, x: Array) -> Array:
        return np.where(x < self.lower, -np.inf, np.where(x >= self.upper, 0.0, self.base.logcdf(x)))

    def ppf(self, p: Array) -> Array:
        return np.clip(self.base.ppf(p), self.lower, self.upper)


class Truncated(Law):
    """Values beyond a limit never occur."""

    def __init__(self, base: Law, lower: Array, upper: Array) -> None:
        lower, upper = (np.ceil(lower), np.floor(upper)) if base.discrete else (lower, upper)
        self.base, self.lower, self.upper, self.discrete = base, lower, upper, base.discrete
        self._below, self._from = base.logcdf(lower - self.discrete), base.logsf(lower - self.discrete)
        self._log_mass = self._log_mass_up_to(upper)

    def _log_mass_up_to(self, x: Array) -> Array:
        # Work from the nearer tail, where small probabilities keep their digits.
        from_right = _log_difference(self._from, self.base.logsf(x))
        return np.where(self._from < self._below, from_right, _log_difference(self.base.logcdf(x), self._below))

    def logpdf(self, x: Array) -> Array:
        return np.where((x < self.lower) | (x > self.upper), -np.inf, self.base.logpdf(x) - self._log_mass)

    def logcdf(self, x: Array) -> Array:
        return np.where(x < self.lower, -np.inf, self._log_mass_up_to(np.minimum(x, self.upper)) - self._log_mass)

    def ppf(self, p: Array) -> Array:
        mass = p * np.exp(self._log_mass)
        from_right = self.base.isf(np.exp(self._from) - mass)
        value = np.where(self._from < self._below, from_right, self.base.ppf(np.exp(self._below) + mass))
        return np.clip(value, self.lower, self.upper)


def _log_difference(larger: Array, smaller: Array) -> Array:
    return larger + np.log(-np.expm1(np.where(smaller == -np.inf, -np.inf, smaller - larger)))


def _probabilities(p: Sequence[Array]) -> Any:
    stacked = np.stack(np.broadcast_arrays(*p))
    valid = (stacked >= -1e-12).all(axis=0) & (abs(stacked.sum(axis=0) - 1) < 1e-6)
    return np.where(valid, np.maximum(stacked, 0), np.nan)
