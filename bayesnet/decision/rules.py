"""Rules that choose among options by their expected scores, given some features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.regression import Regression

_SAMPLES_IN_A_CELL = (40, 400)


class Cells:
    """Means within the cells of a fine grid. They follow any shape, where features are few and samples many."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, batches: Batches, cells: float) -> None:
        levels = np.linspace(0, 1, int(cells ** (1 / len(features))) + 1)[1:-1]
        self._edges = [np.unique(np.quantile(each[:32_768], levels)) for each in features]
        self._cell, self._batch, self._targets = self._locate(features), batches.labels, targets

    def _locate(self, features: np.ndarray) -> np.ndarray:
        positions = [np.searchsorted(edges, each) for edges, each in zip(self._edges, features, strict=True)]
        return np.ravel_multi_index(positions, [len(each) + 1 for each in self._edges])

    @cached_property
    def _sums(self) -> np.ndarray:
        """cells × batches × (1 + targets), counts first."""
        shape = int(np.prod([len(each) + 1 for each in self._edges])), int(self._batch.max()) + 1
        keys, size = self._cell * shape[1] + self._batch, shape[0] * shape[1]
        return np.stack([np.bincount(keys, each, size) for each in (None, *self._targets.T)], axis=-1).reshape(
            *shape, -1
        )

    def held_out(self) -> np.ndarray:
        others = self._sums.sum(axis=1, keepdims=True) - self._sums
        return (others[..., 1:] / np.maximum(others[..., :1], 1))[self._cell, self._batch]

    def predict(self, features: np.ndarray) -> np.ndarray:
        totals = self._sums.sum(axis=1)[self._locate(features)]
        return totals[:, 1:] / np.maximum(totals[:, :1], 1)


def _best(advantages: np.ndarray) -> np.ndarray:
    """The position among the candidates, of which the first has the advantage zero."""
    if not advantages.shape[1]:
        return np.zeros(len(advantages), int)
    if advantages.shape[1] == 1:  # NumPy is slow along so short an axis
        return (advantages[:, 0] > 0).astype(int)
    return np.where(advantages.max(axis=1) > 0, advantages.argmax(axis=1) + 1, 0)


@dataclass(frozen=True)
class Rule:
    model: Regression | Cells  # of the candidates' scores, less the first's
    candidates: np.ndarray  # the options, best on average first
    advantages: np.ndarray  # in each sample, by a model that has not seen its batch

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        scores: np.ndarray,
        allowed: np.ndarray,
        batches: Batches,
        independent: float,
        unordered: Sequence[bool] = (),
        derived: np.ndarray | None = None,
    ) -> "Rule":
        """`derived` holds further features, which are functions of the others."""
        candidates = np.flatnonzero(allowed)
        candidates = candidates[np.argsort(-scores.mean(axis=0)[candidates], kind="stable")]
        own = scores[:, candidates]
        targets = own[:, 1:] - own[:, :1]
        model: Regression | Cells = Regression.fit(_joined(features, derived), targets, batches, independent, unordered)
        advantages = model.held_out()
        for size in _SAMPLES_IN_A_CELL if 0 < len(features) <= 2 and targets.size else ():
            if (count := independent / size) > 16:
                fitted = (cells := Cells(features, targets, batches, count)).held_out()
                gain = np.diff(np.take_along_axis(own, np.column_stack([_best(advantages), _best(fitted)]), 1))[:, 0]
                if gain.mean() > 3 * batches.error_of_mean(gain):
                    model, advantages = cells, fitted
        return cls(model, candidates, advantages)

    def or_constant(self, scores: np.ndarray) -> "Rule":
        """The option that is best on average, if this rule does worse than that."""
        if np.take_along_axis(scores, self.held_out[:, None], 1).mean() >= scores[:, self.candidates[0]].mean():
            return self
        only = np.arange(scores.shape[1]) == self.candidates[0]
        return Rule.fit(np.empty((0, len(scores))), scores, only, Batches.consecutive(len(scores)), 1)

    @cached_property
    def held_out(self) -> np.ndarray:
        """Each sample's choice."""
        return self.candidates[_best(self.advantages)]

    def expected(self, options: int) -> np.ndarray:
        """samples × options: the scores, up to a constant. An option that is not allowed has minus infinity."""
        expected = np.full((len(self.advantages), options), -np.inf)
        expected[:, self.candidates[0]], expected[:, self.candidates[1:]] = 0, self.advantages
        return expected

    def __call__(self, features: np.ndarray, derived: np.ndarray | None = None) -> np.ndarray:
        if len(self.candidates) == 1:
            return np.full(features.shape[1], self.candidates[0])
        seen = features if isinstance(self.model, Cells) else _joined(features, derived)
        return self.candidates[_best(self.model.predict(seen))]


def _joined(features: np.ndarray, derived: np.ndarray | None) -> np.ndarray:
    return features if derived is None or not len(derived) else np.vstack([features, derived])
