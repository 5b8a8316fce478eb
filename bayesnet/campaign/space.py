"""The share of the prior in which a function stays below a limit, however small, by subset simulation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayesnet.progress import waiting
from bayesnet.simulation.designs import sobol

_FIRST, _PARTICLES, _MOVES = 4_096, 1_000, 8
_KEPT, _ENOUGH = 0.2, 100
_LEAST_PROGRESS, _LEAST_SHARE = 0.02, 1e-30


@dataclass(frozen=True)
class Space:
    share: float
    se: float
    points: np.ndarray  # standard normal noise inside it or, if it is empty, the nearest miss


def find_space(
    function: Callable[[np.ndarray], np.ndarray], limit: float, dimensions: int, rng: np.random.Generator
) -> Space:
    """Lower the level step by step, and refill each step's survivors by Metropolis moves within it."""
    points = ndtri(np.clip(sobol(_FIRST, dimensions, rng), 1e-9, 1 - 1e-9))
    heights, share, relative_variance, previous, stalls, step = function(points), 1.0, 0.0, np.inf, 0, 1.0
    with waiting("Finding the space that is left"):
        while True:
            level = max(np.quantile(heights, _KEPT, method="lower"), limit)
            level = limit if np.sum(heights <= limit) >= _ENOUGH else level
            stalls = stalls + 1 if level > limit and previous - level <= _LEAST_PROGRESS * (level - limit) else 0
            if stalls == 2 or share < _LEAST_SHARE:
                level = limit
            if not (inside := heights <= level).any():
                return Space(0.0, 0.0, points[[heights.argmin()]])
            # After the first step the points are related, which about triples the variance.
            relative_variance += (1 if share == 1 else 3) * (1 - inside.mean()) / inside.sum()
            share, previous = share * float(inside.mean()), level
            if level == limit:
                return Space(share, share * relative_variance**0.5, points[inside])
            kept = rng.choice(np.flatnonzero(inside), _PARTICLES)
            points, heights = points[kept], heights[kept]
            for _ in range(_MOVES):
                # Along the difference of two others, which takes the space's own shape and size.
                first, second = (points[rng.permutation(_PARTICLES)] for _ in range(2))
                stride = step * dimensions**-0.5 * rng.lognormal(0, 0.5, (_PARTICLES, 1))
                trial = points + stride * (
                    first - second + 0.1 * points.std(axis=0) * rng.standard_normal(points.shape)
                )
                likely = np.flatnonzero(2 * np.log(rng.random(_PARTICLES)) < np.sum(points**2 - trial**2, axis=1))
                reached = function(trial[likely]) if len(likely) else np.empty(0)
                moved = likely[reached <= level]
                points[moved], heights[moved] = trial[moved], reached[reached <= level]
                step *= np.exp(len(moved) / _PARTICLES - 0.3)
