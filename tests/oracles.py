"""Exact answers, and tolerances from the Monte Carlo error."""

from pathlib import Path

import numpy as np
from scipy import special, stats

ROOT = Path(__file__).parents[1]
ERRORS_ALLOWED = 4.5


def assert_moments(draws, mean, sd, effective=2_000, kurtosis=4):
    draws = np.ravel(draws)
    assert abs(draws.mean() - mean) < ERRORS_ALLOWED * sd / effective**0.5, (draws.mean(), mean)
    assert abs(draws.std() / sd - 1) < ERRORS_ALLOWED * ((kurtosis - 1) / 4 / effective) ** 0.5, (draws.std(), sd)


def assert_matches_grid(draws, grid, log_density, effective=1_500):
    """The draws' distribution function against quadrature, at its deciles and in both tails."""
    order = np.argsort(np.ravel(grid))
    grid, cumulative = np.ravel(grid)[order], np.cumsum(special.softmax(np.ravel(log_density))[order])
    for level in (0.02, *np.arange(0.1, 0.95, 0.1), 0.98):
        at = grid[np.searchsorted(cumulative, level)]
        step = np.min(grid[grid > at], initial=np.inf) - at
        exact = cumulative[np.searchsorted(grid, at, side="right") - 1]
        found = np.mean(np.ravel(draws) <= at + step / 2)
        assert abs(found - exact) < ERRORS_ALLOWED * (exact * (1 - exact) / effective) ** 0.5, (level, found, exact)


def assert_within_error(value, se, exact):
    assert abs(value - exact) <= ERRORS_ALLOWED * se + 1e-9 * abs(exact), (value, se, exact)


def gain_from_knowing(mean, sd):
    """E max(X, 0) - max(E X, 0), for a normal X."""
    return sd * stats.norm.pdf(mean / sd) - abs(mean) * stats.norm.sf(abs(mean) / sd)


def condition(mean, covariance, seen, values):
    """The normal distribution of the elements after the first `seen`, given those."""
    gain = np.linalg.solve(covariance[:seen, :seen], covariance[:seen, seen:]).T
    return mean[seen:] + gain @ (values - mean[:seen]), covariance[seen:, seen:] - gain @ covariance[:seen, seen:]


def matern52(x, lengthscale):
    r = 5**0.5 * abs(np.subtract.outer(x, x)) / lengthscale
    return (1 + r + r * r / 3) * np.exp(-r)


def posterior(fit, name):
    return fit.idata["posterior"][name].to_numpy().ravel()


def samplers(fit):
    return [record.sampler for record in fit._workings.calibration.records]


def normal_delta(share):
    """Borgonovo's delta of a normal term that has this share of a normal sum's variance, by quadrature."""
    from scipy import stats

    terms, grid = stats.norm.ppf((np.arange(400) + 0.5) / 400)[:, None] * share**0.5, np.linspace(-8, 8, 4_001)
    gaps = abs(stats.norm.pdf(grid, terms, (1 - share) ** 0.5) - stats.norm.pdf(grid))
    return np.trapezoid(gaps, grid).mean() / 2


def kalman(move, noise, seen, error, mean, covariance, data):
    """Filtered and smoothed means and covariances, and each datum's log score. `data` has NaN for a gap."""
    filtered, predicted, scores = [], [], []
    for step, value in enumerate(data):
        if step:
            mean, covariance = move @ mean, move @ covariance @ move.T + noise
        predicted.append((mean, covariance))
        if not np.isnan(value):
            spread, miss = seen @ covariance @ seen + error, value - seen @ mean
            gain = covariance @ seen / spread
            mean, covariance = mean + gain * miss, covariance - np.outer(gain, gain) * spread
            scores.append((np.log(2 * np.pi * spread) + miss**2 / spread) / 2)
        filtered.append((mean, covariance))
    smoothed = [filtered[-1]]
    for (mean, covariance), (ahead, wide) in zip(filtered[-2::-1], predicted[:0:-1], strict=True):
        gain, (later, narrow) = covariance @ move.T @ np.linalg.pinv(wide), smoothed[0]
        smoothed.insert(0, (mean + gain @ (later - ahead), covariance + gain @ (narrow - wide) @ gain.T))
    return filtered, smoothed, np.array(scores)


def regulator(growth, effort, noise, error, start, steps):
    """The least expected sum of x² + effort u², where x becomes growth x + u + noise, seen from the second step on."""
    ahead, gains = [0.0], []
    for _ in range(steps):
        gains.insert(0, growth * ahead[0] / (effort + ahead[0]))
        ahead.insert(0, 1 + growth * ahead[0] * (growth - gains[0]))
    variance, total = start[1], ahead[0] * (start[0] ** 2 + start[1]) + noise * sum(ahead[1:])
    for gain, later in zip(gains, ahead[1:], strict=True):
        total += gain**2 * (effort + later) * variance
        variance = 1 / (1 / (growth**2 * variance + noise) + 1 / error)
    return total
