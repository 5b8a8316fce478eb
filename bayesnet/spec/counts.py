"""The laws of the commonest counts, which SciPy is slow at in batches."""

from collections.abc import Callable

import numpy as np

from bayesnet.arrays import NUMPY, Array
from bayesnet.spec.laws import Scipy


def _times_log(count: Array, log: Array) -> Array:
    """With 0 × log 0 as 0."""
    return count * log if np.isfinite(log).all() else count * np.where((count == 0) & (log == -np.inf), 0, log)


def _log_ways(a: Array, b: Array) -> Array:
    """Of choosing a things out of a + b."""
    return NUMPY.gammaln(a + b + 1) - NUMPY.gammaln(a + 1) - NUMPY.gammaln(b + 1)


@np.errstate(all="ignore")
def _binomial(x: Array, n: Array, p: Array) -> Array:
    ways = np.where(
        (n >= 0) & (n == np.floor(n)),
        np.where(x <= n, _log_ways(np.maximum(x, 0), np.maximum(n - x, 0)), -np.inf),
        np.nan,
    )
    return ways + _times_log(np.maximum(x, 0), np.log(p)) + _times_log(np.maximum(n - x, 0), np.log1p(-p))


@np.errstate(all="ignore")
def _poisson(x: Array, mu: Array) -> Array:
    return _times_log(np.maximum(x, 0), np.log(mu)) - mu - NUMPY.gammaln(np.maximum(x, 0) + 1)


@np.errstate(all="ignore")
def _negative_binomial(x: Array, n: Array, p: Array) -> Array:
    x, n = np.maximum(x, 0), np.where((n > 0) & (p > 0), n, np.nan)
    return _log_ways(x, n - 1) + n * np.log(p) + _times_log(x, np.log1p(-p))


# SciPy broadcasts before it takes factorials, and so takes those of the data again for every draw.
_LOG_MASSES: dict[str, Callable[..., Array]] = {"binom": _binomial, "poisson": _poisson, "nbinom": _negative_binomial}


class Count(Scipy):
    """Its quantiles are guessed from the moments, which is nearly always right, and searched for only where not."""

    def logpdf(self, x: Array) -> Array:
        x = np.asarray(x, dtype=float)
        return _LOG_MASSES[self._family.name](x, *self._shapes) + np.where((x >= 0) & (x == np.floor(x)), 0, -np.inf)

    def ppf(self, p: Array) -> Array:
        z = NUMPY.ndtri(p)
        mean, variance, skew = self._family.stats(*self._shapes, moments="mvs")
        guess = np.array(np.maximum(np.round(mean + np.sqrt(variance) * (z + skew * (z * z - 1) / 6)), 0))
        up_to = self.call("cdf", guess)
        wrong = ~((up_to >= p) & (up_to - self.call("pmf", guess) < p))
        guess[wrong] = self._family.ppf(*(np.broadcast_to(each, guess.shape)[wrong] for each in (p, *self._shapes)))
        return guess
