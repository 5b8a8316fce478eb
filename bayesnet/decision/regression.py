"""Expected values given some features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.terms import Term, choose_terms

_MOST_SAMPLES_FOR_TERMS = 98_304


@dataclass
class Regression:
    features: np.ndarray  # features × samples
    targets: np.ndarray  # samples × targets
    batches: Batches
    terms: list[Term]

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        batches: Batches,
        independent: float,
        unordered: Sequence[bool] = (),
    ) -> "Regression":
        """`independent` is about how many of the samples are. The earlier targets have more say in the terms."""
        leading = [
            i
            for i in (*range(16), *range(16, targets.shape[1], 1 + targets.shape[1] // 16))
            if i < targets.shape[1] and np.ptp(targets[:, i])
        ]
        unordered = [*unordered, *[False] * len(features)]
        # The coefficients take all the samples. Choosing the terms, which is slower, gains little from more.
        some = (
            np.ascontiguousarray(features[:, :_MOST_SAMPLES_FOR_TERMS]),
            targets[:_MOST_SAMPLES_FOR_TERMS, leading].T.copy(),
        )
        terms = choose_terms(*some, min(independent, _MOST_SAMPLES_FOR_TERMS), unordered) if leading else []
        return cls(features, targets, batches, terms)

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, np.ndarray]:
        raw = np.array([term(self.features) for term in self.terms]).reshape(len(self.terms), self.features.shape[1])
        self._raw = raw
        return raw.mean(axis=1, keepdims=True), raw.std(axis=1, keepdims=True) + 1e-300

    def _design(self, features: np.ndarray) -> np.ndarray:
        centre, scale = self._scaling
        raw = (
            self._raw
            if features is self.features
            else np.reshape([term(features) for term in self.terms], (-1, features.shape[1]))
        )
        return np.vstack([np.ones(features.shape[1]), (raw - centre) / scale]).T

    @cached_property
    def _by_batch(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        whole = np.ascontiguousarray(self._design(self.features))
        designs = [whole[each] for each in self.batches.members]
        return [(x, x.T @ x, x.T @ self.targets[each]) for x, each in zip(designs, self.batches.members, strict=True)]

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        return sum(gram for _, gram, _ in self._by_batch), sum(cross for *_, cross in self._by_batch)  # type: ignore[return-value]

    def _fitted(
        self, normal_equations: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        fitted = np.empty(self.targets.shape)
        for members, (design, gram, cross) in zip(self.batches.members, self._by_batch, strict=True):
            fitted[members] = design @ np.linalg.lstsq(*normal_equations(gram, cross), rcond=1e-11)[0]
        return fitted

    def held_out(self) -> np.ndarray:
        """Each sample's fit from the other batches."""
        return self._fitted(lambda gram, cross: (self._totals[0] - gram, self._totals[1] - cross))

    def within_batch(self) -> np.ndarray:
        """Each sample's fit from its own batch alone, which is independent of `held_out`."""
        return self._fitted(lambda gram, cross: (gram, cross))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Beyond the samples, as at their edge."""
        inside = np.clip(features, self.features.min(axis=1, keepdims=True), self.features.max(axis=1, keepdims=True))
        return self._design(inside) @ np.linalg.lstsq(*self._totals, rcond=1e-11)[0]
