"""Draws of a whole function, which can be evaluated anywhere and any number of times."""

from collections.abc import Callable

import numpy as np

from bayesnet.emulation.processes import Points, Process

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
        pieces.append(points.mean + _exact_scale(process, points, basis) * _weighted(basis, normals))
    return np.concatenate(pieces, axis=-1)[..., position]


def _weighted(basis: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Paths that share their features take one product, which is many times faster than one each."""
    if basis[..., 0, 0].size == 1:
        return np.tensordot(normals, basis.reshape(basis.shape[-2:]).T, axes=1)
    return normals @ basis[..., 0, :, :].mT if basis.shape[-3] == 1 else (basis @ normals[..., None])[..., 0]


def _exact_scale(process: Process, points: Points, basis: np.ndarray) -> np.ndarray:
    return np.sqrt(process.variance(points) / np.maximum(np.vecdot(basis, basis), np.finfo(float).tiny))


class HeldPaths:
    """A few paths, in opposite pairs, that are the same in every call."""

    def __init__(self, process: Process, rng: np.random.Generator, count: int) -> None:
        self._process, self._features, self._count, self._seed = (
            process,
            process.features(rng),
            count,
            rng.integers(2**62),
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Values (..., paths) at inputs (..., paths or 1, d)."""
        flat, pieces = inputs.reshape(-1, *inputs.shape[-2:]), []
        for some in np.array_split(flat, 1 + flat[..., 0].size // _POINTS_AT_ONCE):
            points = self._process.at(some)
            basis = self._features(points)
            half = np.random.default_rng(self._seed).standard_normal((self._count // 2, basis.shape[-1]))
            normals = np.vstack([half, -half])
            away = basis[:, 0] @ normals.T if inputs.shape[-2] == 1 else np.vecdot(basis, normals)
            pieces.append(points.mean + _exact_scale(self._process, points, basis) * away)
        return np.concatenate(pieces).reshape(*inputs.shape[:-2], self._count)


def _distinct(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | slice]:
    """Drop the points that repeat another in every batch."""
    if inputs.shape[-2] > 1:
        first_batch = inputs[(0,) * (inputs.ndim - 2)]
        if len(np.unique(first_batch.sum(axis=-1))) < len(first_batch):
            _, kept, position = np.unique(first_batch, axis=0, return_index=True, return_inverse=True)
            if np.array_equal(inputs[..., kept[position], :], inputs):
                return inputs[..., kept, :], position
    return inputs, slice(None)
