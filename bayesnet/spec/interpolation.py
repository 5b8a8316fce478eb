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
    distortion: Formula | None = None  # a factor, which varies with the argument

    @property
    def names(self) -> tuple[str, ...]:
        return (self.distortion or self.argument).names

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        x, xs, ys = self.argument.evaluate(xp, values), self.xs, self.ys
        inside = x if self.outside == "extend" else xp.minimum(xp.maximum(x, xp.number(xs[0])), xp.number(xs[-1]))
        piece = xp.rank(xs[1:-1], inside)
        found = xp.pick(ys, piece) + (inside - xp.pick(xs, piece)) * xp.pick(np.diff(ys) / np.diff(xs), piece)
        return found * self.distortion.evaluate(xp, values) if self.distortion else found

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)
