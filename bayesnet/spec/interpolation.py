"""A look-up table, with straight lines between its points."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import Array, Backend
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear


@dataclass(frozen=True, eq=False)
class Lookup:
    text: str
    argument: Formula
    xs: np.ndarray  # rising
    ys: np.ndarray
    outside: str | None  # hold or extend; None holds too, and warns

    @property
    def names(self) -> tuple[str, ...]:
        return self.argument.names

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        x, xs, ys = self.argument.evaluate(xp, values), xp.number(self.xs), xp.number(self.ys)
        inside = x if self.outside == "extend" else xp.minimum(xp.maximum(x, xs[0]), xs[-1])
        piece = xp.searchsorted(xs[1:-1], inside.ravel()).reshape(inside.shape) if len(self.xs) > 2 else 0
        return ys[piece] + (inside - xs[piece]) * xp.number(np.diff(self.ys) / np.diff(self.xs))[piece]

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)
