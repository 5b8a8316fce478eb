"""Where an observation's rows lie along dimensions, and the part of the graph that they need at every label."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.arrays import ROW, Backend, Named, Values, apply, picked
from bayesnet.compiler.replay import Unknowns, replay
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Node, Role
from bayesnet.spec.system import BETWEEN, TIME, series_of


def distinct_rows(columns: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, in their own order, and the set of each row."""
    table = np.column_stack([np.zeros(rows), *(np.broadcast_to(each, rows) for each in columns)])
    _, first, inverse = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


@dataclass(frozen=True)
class Placing:
    """The whole part is replayed once for each distinct case of what is given to it. Each row then picks its own
    element of everything, so the rest of the graph sees no dimensions at all."""

    spec: Spec
    order: Sequence[Node]
    given: Mapping[str, np.ndarray]  # by row
    at: Mapping[str, np.ndarray]
    rows: int

    @cached_property
    def whole(self) -> list[Node]:
        return self.spec.whole_part(self.order)

    @cached_property
    def _given_to_whole(self) -> list[str]:
        return [name for name in self.given if any(name in node.inputs for node in self.whole)]

    @cached_property
    def cases(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each case, and the case of each row."""
        if any(node.role is Role.CHANCE for node in self.whole):
            return np.arange(self.rows), np.arange(self.rows)
        return distinct_rows([self.given[name] for name in self._given_to_whole], self.rows)

    def axes_of(self, node: Node) -> dict[str, int]:
        """Of a chance node's noise."""
        return {ROW: self.rows} | (self.spec.axes(node.dims) if node in self.whole else {})

    @property
    def cells(self) -> int:
        return len(self.cases[0]) * max((self.spec.size(node.name) for node in self.whole), default=0)

    def _picked(self, xp: Backend, name: str, value: Named, positions: Mapping[str, np.ndarray]) -> Named:
        """Between two labels of time, a dynamic model's series lie on a straight line, and all else is held."""
        here, series = picked(value, positions), series_of(self.spec.nodes.get(name))
        if BETWEEN not in self.given or not (series or name == TIME) or TIME not in value.dims:
            return here
        if series and getattr(series.system.members[series.member], "is_held", False):
            return here
        times, before = self.spec.coords[TIME].values, self.at[TIME]
        places = [before, np.minimum(before + 1, len(times) - 1)]
        share = self.given[BETWEEN]
        weights = [1 - share, share]
        if series and series.system.splits > 1 and len(times) > 2:  # a parabola, to check the line by
            places = [np.minimum(before, len(times) - 3) + each for each in range(3)]
            time = times[before] + share * np.append(np.diff(times), 0)[before]
            weights = [
                math.prod((time - times[other]) / (times[own] - times[other]) for other in places if other is not own)
                for own in places
            ]
        terms = [
            apply(xp.multiply, picked(value, {**positions, TIME: place}), Named(xp.number(weight), (ROW,)))
            for place, weight in zip(places, weights, strict=True)
        ]
        return apply(lambda *each: sum(each), *terms)

    def start(self, xp: Backend, shared: Values, unknowns: Unknowns, also: Mapping[str, Named] | None = None) -> Values:
        """The values from which the rest of the rows' nodes are replayed."""
        values = {node.name: shared[node.name] for node in self.order if node.role is Role.PARAMETER} | dict(also or {})
        if self.whole or self.at:
            values |= {name: Named(xp.number(self.given[name][self.cases[0]]), (ROW,)) for name in self._given_to_whole}
            replay(xp, self.whole, values, unknowns)
            positions = {**self.at} | (
                {ROW: self.cases[1]} if len(self.cases[0]) < self.rows or any(map(np.ndim, self.at.values())) else {}
            )
            values = {name: self._picked(xp, name, value, positions) for name, value in values.items()}
        return values | {name: Named(xp.number(each), (ROW,)) for name, each in self.given.items()}
