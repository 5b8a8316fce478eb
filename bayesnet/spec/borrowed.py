"""Unknowns that take their randomness from other nodes: through a quantile, or as a row of given draws."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import Array, Backend
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear

FEWEST_DRAWS = 100  # that can stand for a distribution


@dataclass(frozen=True, eq=False)
class Quantile:
    """A distribution's value at a standard normal score."""

    distribution: Distribution
    score: Formula
    text: str
    may_lack_gradient = True

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.distribution.names, *self.score.names]))

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        arguments = {name: values[name] for name in self.distribution.names}
        return xp.from_normal(self.distribution, arguments, self.score.evaluate(xp, values))

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        if self.distribution.name != "Normal":
            return any_use_is_nonlinear(self.names, of)
        mean, sd = self.distribution.expressions
        return max(mean.degree(of), self.score.degree(of), any_use_is_nonlinear(sd.names, of))


@dataclass(frozen=True, eq=False)
class GivenDraws:
    """The row that a uniform node points to."""

    text: str
    names: tuple[str, ...]  # that node, and with dimensions, the position among the columns
    values: np.ndarray  # rows × columns
    may_lack_gradient = True

    def row(self, share: np.ndarray) -> np.ndarray:
        return np.clip(np.nan_to_num(share) * len(self.values), 0, len(self.values) - 1).astype(int)

    def __call__(self, share: np.ndarray, column: np.ndarray | int = 0) -> np.ndarray:
        return self.values[self.row(share), np.asarray(column, dtype=int)]

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        return xp.black_box(self, [values[name] for name in self.names])

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)
