"""Gaussian processes on stacks of points, and conditioning them on values.

Points have the shape (..., n, d). Leading axes are batches, and broadcast.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import Array, Backend
from bayesnet.kernels import Kernel

JITTER = 1e-10  # of the prior variance
FREQUENCIES = 64


@dataclass(frozen=True)
class Points:
    """A process at some inputs. Its covariance there is the prior's, less `removed` and plus `added` squared."""

    inputs: Array
    mean: Array
    removed: tuple[Array, ...] = ()
    added: tuple[Array, ...] = ()


type Features = Callable[[Points], np.ndarray]


class Process:
    xp: Backend
    prior_variance: float = 1.0

    def at(self, inputs: Array) -> Points:
        raise NotImplementedError

    def mean(self, inputs: Array) -> Array:
        return self.at(inputs).mean

    def prior_covariance(self, a: Array, b: Array) -> Array:
        raise NotImplementedError

    def features(self, rng: np.random.Generator) -> Features:
        """Random basis functions, whose inner products are on average this process's covariance."""
        raise NotImplementedError

    def covariance(self, a: Points, b: Points) -> Array:
        total = self.prior_covariance(a.inputs, b.inputs)
        for left, right in zip(a.removed, b.removed, strict=False):
            total = total - left @ right.mT
        for left, right in zip(a.added, b.added, strict=False):
            total = total + left @ right.mT
        return total

    def joint_covariance(self, points: Points) -> Array:
        """With enough on the diagonal to be factorised."""
        size = self.xp.static_shape(points.inputs)[-2]
        return self.covariance(points, points) + self.xp.number(JITTER * self.prior_variance) * self.xp.eye(size)

    def variance(self, points: Points) -> np.ndarray:
        total = np.full(points.mean.shape, self.prior_variance)
        for sign, parts in ((-1, points.removed), (1, points.added)):
            total = total + sign * sum(np.vecdot(part, part) for part in parts)
        return np.maximum(total, 0)


def fourier_features(
    kernel: Kernel, dimensions: int, rng: np.random.Generator, count: int = FREQUENCIES
) -> Callable[[np.ndarray], np.ndarray]:
    """Features of points that are already divided by their length scales.

    Conditioning on accurate data removes all but the far tail of the spectrum, which plain random
    features seldom reach. These take one frequency from each of a set of ever rarer bands.
    """
    edges = np.exp(np.log(JITTER) * np.linspace(0, 1, count + 1) ** 2)
    edges[-1] = 0
    radius = kernel.radius_beyond(edges[:-1] + np.diff(edges) * rng.random(count), dimensions)
    direction = rng.standard_normal((dimensions, count))
    turns_per_unit = direction * radius / (2 * np.pi * np.linalg.norm(direction, axis=0))
    amplitude = np.sqrt(-np.diff(edges)).astype(np.float32)

    def features(scaled: np.ndarray) -> np.ndarray:
        turns = scaled.reshape(-1, dimensions) @ turns_per_unit
        turns -= np.rint(turns)
        # Single precision is ample once whole turns are gone, and its sines are thirty times faster.
        angle = turns.astype(np.float32) * np.float32(2 * np.pi)
        waves = np.concatenate([np.cos(angle) * amplitude, np.sin(angle) * amplitude], axis=-1, dtype=float)
        return waves.reshape(*scaled.shape[:-1], -1)

    return features


@dataclass
class Stationary(Process):
    """Mean 0 and variance 1."""

    xp: Backend
    kernel: Kernel
    lengthscales: Array  # (..., 1, d)
    frequencies: int = FREQUENCIES

    def at(self, inputs: Array) -> Points:
        return Points(inputs, self.xp.zeros_like(inputs[..., 0]))

    def prior_covariance(self, a: Array, b: Array) -> Array:
        return self.kernel.correlation(self.xp, a / self.lengthscales, b / self.lengthscales)

    def features(self, rng: np.random.Generator) -> Features:
        waves = fourier_features(self.kernel, self.lengthscales.shape[-1], rng, self.frequencies)
        return lambda points: waves(points.inputs / self.lengthscales)


class Conditioned(Process):
    """A process whose values at some sites are known, or are set by standard normal noise."""

    def __init__(self, base: Process, inputs: Array, *, values: Array = None, noise: Array = None) -> None:
        self.xp, self.base, self.prior_variance = base.xp, base, base.prior_variance
        self.sites = base.at(inputs)
        self.factor = self.xp.cholesky(base.joint_covariance(self.sites))
        if values is None:
            self.whitened = noise[..., None]
            self.values = self.sites.mean + (self.factor @ self.whitened)[..., 0]
        else:
            self.whitened = self.xp.solve_lower(self.factor, (values - self.sites.mean)[..., None])
            self.values = values

    def prior_covariance(self, a: Array, b: Array) -> Array:
        return self.base.prior_covariance(a, b)

    def at(self, inputs: Array) -> Points:
        before = self.base.at(inputs)
        link = self.xp.solve_lower(self.factor, self.base.covariance(self.sites, before)).mT
        return Points(inputs, before.mean + (link @ self.whitened)[..., 0], (*before.removed, link), before.added)

    def features(self, rng: np.random.Generator) -> Features:
        before = self.base.features(rng)
        at_sites = self.xp.solve_lower(self.factor, before(self.sites))
        return lambda points: before(points) - points.removed[len(self.sites.removed)] @ at_sites
