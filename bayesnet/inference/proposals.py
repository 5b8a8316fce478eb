"""Mixtures of heavy-tailed distributions, fitted to weighted points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bayesnet.weights import log_sum, normalised

_FREEDOM = 12
# Wider copies of each component reach the tails and the neighbouring modes that its points missed.
_WIDTHS, _WIDTH_SHARES = np.array([1.0, 2.5, 12.0]), np.array([0.9, 0.08, 0.02])
_POINTS_IN_A_FIT = 1_500


def log_prior(noise: np.ndarray) -> np.ndarray:
    return -(np.square(noise).sum(axis=-1) + noise.shape[-1] * np.log(2 * np.pi)) / 2


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray  # components
    centres: np.ndarray  # components × dimension
    factors: np.ndarray  # components × dimension × dimension, lower triangular

    @classmethod
    def pool(cls, mixtures: list["Mixture"]) -> "Mixture":
        shares, centres, factors = (np.concatenate([vars(m)[key] for m in mixtures]) for key in cls.__annotations__)
        return cls(shares / len(mixtures), centres, factors)

    @cached_property
    def _inverses(self) -> np.ndarray:
        return np.linalg.inv(self.factors).mT

    def distances(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's squared distance from each component, and each component's log share per unit volume."""
        whitened = (points - self.centres[:, None]) @ self._inverses
        log_volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        return np.einsum("kni,kni->kn", whitened, whitened), (np.log(self.shares) - log_volumes)[:, None]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        dimension = points.shape[-1]
        power = (_FREEDOM + dimension) / 2
        constant = gammaln(power) - gammaln(_FREEDOM / 2) - dimension / 2 * np.log(_FREEDOM * np.pi)
        total = np.empty(len(points))
        for start in range(0, len(points), 4096):
            squared, log_heights = self.distances(points[start : start + 4096])
            terms = [
                log_heights
                + np.log(share)
                - dimension * np.log(width)
                - power * np.log1p(squared / (_FREEDOM * width**2))
                for width, share in zip(_WIDTHS, _WIDTH_SHARES, strict=True)
            ]
            total[start : start + 4096] = log_sum(np.concatenate(terms))
        return total + constant

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        component = rng.choice(len(self.shares), count, p=self.shares)
        width = rng.choice(_WIDTHS, count, p=_WIDTH_SHARES) * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, count))
        points = width[:, None] * rng.standard_normal((count, self.centres.shape[1]))
        for index, (centre, factor) in enumerate(zip(self.centres, self.factors, strict=True)):
            points[component == index] = centre + points[component == index] @ factor.T
        return points


def fit_mixture(points: np.ndarray, log_weights: np.ndarray, rng: np.random.Generator) -> Mixture:
    """With as many components as the points can pay for."""
    # Keep every heavy point and a sample of the light ones, reweighted to stand for the rest.
    weights = normalised(log_weights)
    chance = np.minimum(weights * _POINTS_IN_A_FIT, 1)
    kept = rng.random(len(points)) < chance
    points, weights = points[kept], normalised(np.log(weights[kept] / chance[kept]))
    size, dimension = 1 / np.square(weights).sum(), points.shape[1]
    cost = (dimension + 1) * (dimension + 2) / 2  # of a component, in parameters

    best, best_score, misses = None, -np.inf, 0
    for components in (1, 2, 3, 5, 8, 13, 21):
        if best and (misses > 2 or components * (2 * cost + 4) > size):
            break
        mixture, fit = _expectation_maximisation(points, weights, size, components, rng)
        score = fit - 2 * cost * len(mixture.shares) / size
        best, best_score, misses = (
            (mixture, score, 0) if best is None or score > best_score else (best, best_score, misses + 1)
        )
    assert best
    return best


def _expectation_maximisation(
    points: np.ndarray, weights: np.ndarray, size: float, components: int, rng: np.random.Generator
) -> tuple[Mixture, float]:
    dimension = points.shape[1]
    centred = points - weights @ points
    scaled = centred / np.sqrt(weights @ centred**2 + 1e-300)
    gaps = np.empty((components, len(points)))
    for index in range(components):  # seeds that lie far apart, as in k-means++
        odds = weights * (gaps[:index].min(axis=0) + 1e-300 if index else 1)
        gaps[index] = np.square(scaled - scaled[rng.choice(len(points), p=odds / odds.sum())]).sum(axis=1)
    claims = (gaps == gaps.min(axis=0)) * weights

    for _ in range(12 if components > 1 else 1):
        claims = claims[claims.sum(axis=1) * size > 0.5]
        shares = claims.sum(axis=1)
        centres = claims @ points / shares[:, None]
        away = points - centres[:, None]
        scatter = (away * claims[..., None]).mT @ away
        # A component with few points borrows its shape from the others, so that it cannot collapse onto them.
        typical = scatter.sum(axis=0)
        typical += np.diag(np.diag(typical) * max(1e-9, dimension / size - 0.25) + 1e-28)
        covariances = (scatter * size + 2 * typical) / (shares * size + 2)[:, None, None]
        mixture = Mixture(shares / shares.sum(), centres, np.linalg.cholesky(covariances))
        squared, log_heights = mixture.distances(points)
        terms = log_heights - squared / 2
        total = log_sum(terms)
        claims = np.exp(terms - total) * weights
    return mixture, float(weights @ total)
