"""Draws of a whole function, which can be evaluated anywhere and any number of times."""

from collections.abc import Callable

import numpy as np

from bayesnet.emulation.processes import Process

_POINTS_AT_ONCE = 2048  # so that their features stay in the processor's cache


def evaluate_paths(
    process: Process, inputs: np.ndarray, rng: np.random.Generator, weights: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Values (..., n) at `inputs` (..., n, d). `weights(count)` gives standard normals (..., count), a set per path.

    The features only shape the path. It is scaled to the exact variance, so its value at each
    point has exactly the process's distribution there.
    """
    distinct, position = _distinct(inputs)
    features = process.features(rng)
    step = max(64, _POINTS_AT_ONCE // distinct[..., 0, 0].size)
    pieces, normals = [], None
    for start in range(0, distinct.shape[-2], step):
        points = process.at(distinct[..., start : start + step, :])
        basis = features(points)
        normals = weights(basis.shape[-1]) if normals is None else normals
        scale = np.sqrt(process.variance(points) / np.maximum(np.vecdot(basis, basis), np.finfo(float).tiny))
        pieces.append(points.mean + scale * (basis @ normals[..., None])[..., 0])
    return np.concatenate(pieces, axis=-1)[..., position]


def _distinct(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | slice]:
    """Drop the points that repeat another in every batch."""
    if inputs.shape[-2] > 1:
        first_batch = inputs[(0,) * (inputs.ndim - 2)]
        if len(np.unique(first_batch.sum(axis=-1))) < len(first_batch):
            _, kept, position = np.unique(first_batch, axis=0, return_index=True, return_inverse=True)
            if np.array_equal(inputs[..., kept[position], :], inputs):
                return inputs[..., kept, :], position
    return inputs, slice(None)
