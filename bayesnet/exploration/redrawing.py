"""Redraw some of a set of dependent unknowns, given the others, from their joint draws alone.

Each draw borrows from its nearest neighbour in what is kept (Broto, Bachoc and Depecker 2020), and a
linear fit in normal scores makes up for the distance between them. That is exact for a Gaussian copula
however many unknowns there are, and tends to the truth for any other shape as the draws grow.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import rankdata

_MOST_COMPONENTS, _MOST_AXES_OF_SEARCH, _MOST_LEVELS = 12, 8, 32


def _components(columns: np.ndarray, most: int) -> np.ndarray:
    left, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return (left * sizes)[:, : min(most, (sizes > 1e-3 * sizes[0]).sum())]


@dataclass
class JointDraws:
    values: Mapping[str, np.ndarray]  # of nodes: draws × elements
    functions: Mapping[str, np.ndarray]  # where the data saw them: draws × sites
    size: int

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        return {name: ndtri(rankdata(each, axis=0) / (self.size + 1)) for name, each in self.values.items()}

    @cached_property
    def _discrete(self) -> set[str]:
        return {name for name, each in self.values.items() if len(np.unique(each[:, 0])) <= _MOST_LEVELS}

    @cached_property
    def _features(self) -> dict[str, np.ndarray]:
        shapes = {name: _components(each, _MOST_COMPONENTS) for name, each in self.functions.items()}
        return self._scores | {name: each / each.std(axis=0) for name, each in shapes.items()}

    def _neighbours(self, kept: list[str], turn: int) -> np.ndarray:
        """From the other half of the draws, since a draw's nearest in its own chain is often its own copy."""
        half = self.size // 2
        if not kept:
            return (np.arange(self.size) + half + 97 * turn) % self.size
        places = np.hstack([self._features[name] * (100 if name in self._discrete else 1) for name in kept])
        if places.shape[1] > _MOST_AXES_OF_SEARCH:
            places = _components(places, _MOST_AXES_OF_SEARCH)
        places = places + 1e-6 * np.random.default_rng(turn).standard_normal(places.shape)  # to share out ties
        rank = [1 + turn % 4]
        across = (
            KDTree(places[half:]).query(places[:half], rank)[1],
            KDTree(places[:half]).query(places[half:], rank)[1],
        )
        return np.concatenate([across[0] + half, across[1]]).ravel()

    def redrawn(self, kept: Collection[str], turn: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The draw that each one borrows from, and new values of all that is not kept."""
        known = [name for name in self._features if name in kept]
        partner = self._neighbours(known, turn)
        features = np.hstack([np.ones((self.size, 1)), *(self._features[name] for name in known)])
        shift = features - features[partner]
        inverse = np.linalg.pinv(features, rtol=1e-6)

        def moved(columns: np.ndarray) -> np.ndarray:
            return columns[partner] + shift @ (inverse @ columns)

        found = {name: moved(each) for name, each in self.functions.items() if name not in kept}
        for name, values in ((name, each) for name, each in self.values.items() if name not in kept):
            if name in self._discrete or not known:
                found[name] = values[partner]
                continue
            scores, levels = np.sort(self._scores[name], axis=0).T, np.sort(values, axis=0).T
            found[name] = np.column_stack(list(map(np.interp, moved(self._scores[name]).T, scores, levels)))
        return partner, found
