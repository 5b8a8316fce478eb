"""Weighted points. SciPy has the first two of these, but its checks take longer than the sums in a sampler's loop."""

import numpy as np


def log_sum(terms: np.ndarray, axis: int = 0) -> np.ndarray:
    top = np.maximum(terms.max(axis=axis, keepdims=True), -1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def effective_size(log_weights: np.ndarray) -> np.ndarray:
    return 1 / np.square(normalised(log_weights)).sum(axis=-1)


def systematic(weights: np.ndarray, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
    """Positions in order, each about as often as its weight says. By default, as many as there are weights."""
    count = count or len(weights)
    places = (rng.random() + np.arange(count)) / count
    return np.minimum(np.searchsorted(np.cumsum(weights), places), len(weights) - 1)
