"""From the unit cube, in which searches and designs work, to the values of decisions and factors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesnet.spec.nodes import Decision

INSIDE = (0.02, 0.98)  # of the unit interval; the margins let a limit be hit exactly


@dataclass(frozen=True)
class Axis:
    lower: float
    upper: float
    levels: np.ndarray | None = None  # where it takes only these

    @classmethod
    def of(cls, decision: Decision) -> "Axis":
        return cls(*decision.bounds, decision.states.values if decision.states else None)

    def at(self, unit: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return self.levels[np.minimum(unit * len(self.levels), len(self.levels) - 1).astype(int)]
        return np.interp(unit, INSIDE, (self.lower, self.upper))


def points_at(axes: Sequence[Axis], units: np.ndarray) -> np.ndarray:
    """Both are points × axes."""
    return np.column_stack([units[:, :0], *map(Axis.at, axes, units.T)])
