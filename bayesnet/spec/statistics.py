"""Distances between simulated rows and the data, for approximate Bayesian computation.

Each takes simulated rows along the last axis, the data, and weights that add up to one.
"""

from collections.abc import Callable

from bayesnet.arrays import Array, Backend


def _sd(xp: Backend, rows: Array, weights: Array) -> Array:
    return xp.sqrt(xp.square(rows - (rows * weights).sum(axis=-1, keepdims=True)) @ weights)


STATISTICS: dict[str, Callable[[Backend, Array, Array, Array], Array]] = {
    "rmse": lambda xp, simulated, data, weights: xp.sqrt(xp.square(simulated - data) @ weights),
    "mae": lambda xp, simulated, data, weights: xp.abs(simulated - data) @ weights,
    "max_error": lambda xp, simulated, data, weights: (xp.abs(simulated - data) * weights / weights.max()).max(axis=-1),
    "mean": lambda xp, simulated, data, weights: xp.abs((simulated - data) @ weights),
    "sd": lambda xp, simulated, data, weights: xp.abs(_sd(xp, simulated, weights) - _sd(xp, data, weights)),
}
