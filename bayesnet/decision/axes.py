"""From the unit cube, in which searches and designs work, to the values of decisions and factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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

    def unit_of(self, value: float) -> float:
        """Where `at` gives this value, or the nearest to it."""
        if self.levels is not None:
            return float(abs(self.levels - value).argmin() + 0.5) / len(self.levels)
        return float(np.interp(value, (self.lower, self.upper), INSIDE))


def points_at(axes: Sequence[Axis], units: np.ndarray) -> np.ndarray:
    """Both are points × axes."""
    return np.column_stack([units[:, :0], *map(Axis.at, axes, units.T)])


def evolved(cost: Callable[[np.ndarray], np.ndarray], start: np.ndarray, generations: int, **settings: Any) -> Any:
    """SciPy's differential evolution in the unit cube. `cost` takes a whole generation, as points × axes."""
    from scipy.optimize import differential_evolution

    fixed = {"tol": 0, "polish": False, "vectorized": True, "updating": "deferred"}
    cube = [(0, 1)] * start.shape[1]
    return differential_evolution(lambda x: cost(x.T), cube, init=start, maxiter=generations, **fixed, **settings)
