"""Stationary correlation functions, and their spectra."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend


@dataclass(frozen=True)
class Kernel:
    of_distance: Callable[[Backend, Array], Array]
    decay: Callable[[np.ndarray], np.ndarray]  # -k'(r) / (r k(r)), for gradients in the length scales
    smoothness: float  # Matérn's ν

    def correlation(self, xp: Backend, a: Array, b: Array) -> Array:
        """Between points (..., n, d) and (..., m, d) that are already divided by their length scales."""
        return self.of_distance(xp, distance(xp, a, b))

    def radius_beyond(self, tail: np.ndarray, dimensions: int) -> np.ndarray:
        """The frequency that has the share `tail` of the spectrum beyond it."""
        if np.isinf(self.smoothness):
            return np.sqrt(2 * NUMPY.gammainccinv(dimensions / 2, tail))
        return np.sqrt(2 * self.smoothness * (1 / NUMPY.betaincinv(self.smoothness, dimensions / 2, tail) - 1))


def distance(xp: Backend, a: Array, b: Array) -> Array:
    if xp is NUMPY and b.ndim == 2:
        from scipy.spatial.distance import cdist

        return cdist(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], len(b))
    # The small start keeps the gradient finite where two points meet.
    squared = 1e-30
    for axis in range(xp.static_shape(a)[-1]):
        squared = squared + xp.square(a[..., :, None, axis] - b[..., None, :, axis])
    return xp.sqrt(squared)


KERNELS = {
    "exponential": Kernel(lambda xp, r: xp.exp(-r), lambda r: 1 / np.maximum(r, 1e-6), 0.5),
    "matern32": Kernel(lambda xp, r: (1 + 3**0.5 * r) * xp.exp(-(3**0.5) * r), lambda r: 3 / (1 + 3**0.5 * r), 1.5),
    "matern52": Kernel(
        lambda xp, r: (1 + r * (5**0.5 + 5 / 3 * r)) * xp.exp(-(5**0.5) * r),
        lambda r: (1 + 5**0.5 * r) / (0.6 + r * (0.6 * 5**0.5 + r)),
        2.5,
    ),
    "squared_exponential": Kernel(lambda xp, r: xp.exp(-0.5 * r * r), lambda r: np.ones(()), np.inf),
}
