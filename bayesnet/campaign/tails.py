"""How far a quantity can stray from its mean, where it is not normal, from a few extreme values of its unknowns."""

from collections.abc import Sequence
from itertools import product

import numpy as np

_FARTHEST, _MOST_PAIRS = 6.0, 64


class Probes:
    """Standard normal noise: none, each unknown alone at the cutoff, and pairs together at the same distance."""

    def __init__(self, unknowns: int, scales: Sequence[int], cutoff: float) -> None:
        """`scales` are those that may multiply another, as a learned sd does. The last unknowns are paired first."""
        self._unknowns, self._distance, alone = unknowns, min(cutoff, _FARTHEST), np.eye(unknowns)
        pairs = dict.fromkeys((min(a, b), max(a, b)) for a in reversed(range(unknowns)) for b in scales if a != b)
        together = [
            (first * alone[a] + second * alone[b]) / 2**0.5
            for a, b in list(pairs)[:_MOST_PAIRS]
            for first, second in product((1, -1), repeat=2)
        ]
        self.noise = self._distance * np.vstack([np.zeros(unknowns), alone, -alone, *together])

    def variance(self, strays: np.ndarray) -> np.ndarray:
        """Of the normal that reaches as far, from how far each probe (the last axis) strays in one direction.

        The unknowns' own reaches add in squares. That is exact for a sum of normals, and for one unknown of any shape.
        """
        centre, count = strays[..., :1], self._unknowns
        own = np.fmax(np.fmax(strays[..., 1 : 1 + count], strays[..., 1 + count : 1 + 2 * count]) - centre, 0)
        reach = np.fmax(centre[..., 0] + np.linalg.norm(own, axis=-1), np.fmax.reduce(strays, axis=-1))
        return (np.fmax(reach, 0) / self._distance) ** 2
