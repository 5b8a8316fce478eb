"""Search a box for the least of one objective, or for the front of several, by SciPy's differential evolution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from bayesnet.decision.axes import Axis, evolved, points_at
from bayesnet.progress import track

# From points × variables to points × objectives, and how far each point is from being allowed.
type Objectives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_DIRECTIONS, _MOST_ON_FRONT = 10, 40


def not_dominated(scores: np.ndarray) -> np.ndarray:
    """The positions of the rows that no other is at least as low as in every column. Of equals, the first."""
    left, front = np.lexsort(scores.T[::-1]), []
    rest = scores[left, 1:].T.copy()  # in this order, no row is lower than an earlier one in the first column
    if len(rest) == 1:
        return left[rest[0] < np.minimum.accumulate(np.append(np.inf, rest[0]))[:-1]]
    while len(left):
        front.append(left[0])
        beyond = (rest < rest[:, :1]).any(axis=0)
        left, rest = left[beyond], rest.compress(beyond, axis=1)
    return np.array(front, dtype=int)


@dataclass
class _Archive:
    axes: Sequence[Axis]
    objectives: Objectives
    tried: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)

    def add(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, shortfall = self.objectives(points_at(self.axes, units))
        self.tried.append((units.copy(), scores, np.where(np.isfinite(scores).all(axis=1), shortfall, np.inf)))
        return self.tried[-1][1:]

    def distance(self, measure: Callable, units: np.ndarray) -> np.ndarray:
        return measure(self.add(units))

    def all(self) -> list[np.ndarray]:
        return [np.concatenate(each) for each in zip(*self.tried, strict=True)]

    def front(self) -> np.ndarray:
        """Of the allowed points that none beats, some that are well spread."""
        units, scores, shortfall = self.all()
        units, scores = units[shortfall <= 0], scores[shortfall <= 0]
        front = not_dominated(scores)
        self.tried = [(units[front], scores[front], np.zeros(len(front)))]  # what is beaten stays beaten
        return units[front[_spread_out(scores[front])] if len(front) else front]


def _spread_out(scores: np.ndarray) -> np.ndarray:
    """The best in each objective, and then always the point that is farthest from those chosen."""
    scaled = (scores - scores.min(axis=0)) / (np.ptp(scores, axis=0) + 1e-300)
    chosen = list(dict.fromkeys(scores.argmin(axis=0)))
    nearest = cdist(scaled[chosen], scaled).min(axis=0)
    while len(chosen) < min(len(scores), _MOST_ON_FRONT):
        chosen.append(nearest.argmax())
        nearest = np.minimum(nearest, cdist(scaled[chosen[-1:]], scaled)[0])
    return np.sort(chosen)


def _distance(
    weights: np.ndarray, best: np.ndarray, scale: np.ndarray, found: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Chebyshev's, which reaches the hollow parts of a front too."""
    gaps, shortfall = np.nan_to_num((found[0] - best) / scale, nan=0, posinf=0, neginf=0), found[1]
    return np.where(
        shortfall > 0, 1e9 * (1 + np.minimum(shortfall, 1e9)), (weights * gaps).max(axis=1) + 1e-3 * gaps.sum(axis=1)
    )


def search(axes: Sequence[Axis], objectives: Objectives, generations: int, size: int, seed: int) -> np.ndarray:
    """The allowed points that none beats, of all that were tried in several directions."""
    rng, archive = np.random.default_rng(seed), _Archive(axes, objectives)
    count = archive.add(qmc.LatinHypercube(len(axes), rng=rng).random(2 * size))[0].shape[1]
    mixtures = -np.log(qmc.Halton(count, rng=rng).random(_DIRECTIONS))
    directions = [np.ones(1)] if count == 1 else [*np.eye(count), *(mixtures / mixtures.sum(axis=1, keepdims=True))]
    for weights in track(directions, "Searching"):
        units, scores, shortfall = archive.all()
        if not np.isfinite(shortfall.min()):
            break
        usable = shortfall == shortfall.min()
        front = scores[usable][not_dominated(scores[usable])]
        best, scale = front.min(axis=0), np.ptp(front if len(front) > 1 else scores[usable], axis=0) + 1e-300
        distance = partial(_distance, weights, best, scale)
        start, length = (
            units[np.argsort(distance((scores, shortfall)))[:size]],
            max(generations // (1 if count == 1 else 4), 1),
        )
        evolved(partial(archive.distance, distance), start, length, atol=1e-7, rng=rng)
    for _ in range(max(generations // 6, 3) if count > 1 and len(archive.front()) > 1 else 0):
        archive.add(_in_the_gaps(archive.front(), size, rng))
    return points_at(axes, archive.front())


def _in_the_gaps(front: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points between neighbours on the front, which the directions may have passed by."""
    nearest = np.linalg.norm(front[:, None] - front, axis=2).argsort(axis=1)[:, :7]
    ends = nearest[rng.integers(len(front), size=(count, 1)), rng.integers(nearest.shape[1], size=(count, 2))]
    return front[ends[:, 0]] + rng.random((count, 1)) * (front[ends[:, 1]] - front[ends[:, 0]])
