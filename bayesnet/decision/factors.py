"""A diagram of discrete unknowns as tables of probabilities, and sums over them by variable elimination."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from heapq import heappop, heappush
from itertools import count

import numpy as np

from bayesnet.arrays import NUMPY, Named, Values, aligned, apply, evaluate
from bayesnet.samples import Simulator
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.nodes import Computed, Decision, Node, Random
from bayesnet.spec.states import States

MOST_CELLS = 8_000_000
_MOST_OUTCOMES = 1_000


class NotExact(Exception):
    """The diagram is not discrete, or its tables would be too large."""


def sizes_of(factors: Iterable[Named]) -> dict[str, int]:
    return {dim: size for each in factors for dim, size in zip(each.dims, each.data.shape, strict=True)}


def check_size(factors: Sequence[Named]) -> None:
    sizes = sizes_of(factors)
    if math.prod(sizes.values()) > MOST_CELLS or len(sizes) > 60:
        raise NotExact


def _product(factors: Sequence[Named]) -> Named:
    check_size(factors)
    return reduce(
        lambda a, b: apply(np.multiply, a, b), sorted(factors, key=lambda each: each.data.size), Named(np.ones(()))
    )


def contract(factors: Sequence[Named], keep: Collection[str]) -> Named:
    """The factors' product, summed over every dimension but those kept, the cheapest first."""
    sizes, left, holding = sizes_of(factors), dict(enumerate(factors)), defaultdict[str, set[int]](set)
    for index, each in left.items():
        for dim in each.dims:
            holding[dim].add(index)

    def cost(dim: str) -> tuple[int, str]:
        return math.prod(sizes[each] for each in {d for index in holding[dim] for d in left[index].dims}), dim

    queue, fresh = sorted(cost(dim) for dim in sizes if dim not in keep), count(len(factors))
    while queue:
        if not holding[dim := queue[0][1]] or queue[0] != cost(dim):  # summed already, or queued again
            heappop(queue)
            continue
        used, index = sorted(holding[dim]), next(fresh)
        joined = _product([left.pop(each) for each in used])
        left[index] = Named(joined.data.sum(axis=joined.dims.index(dim)), tuple(d for d in joined.dims if d != dim))
        holding[dim].clear()
        for other in left[index].dims:
            holding[other] = holding[other].difference(used) | {index}
        for other in (each for each in left[index].dims if each not in keep):
            heappush(queue, cost(other))
    return _product(list(left.values()))


@dataclass
class Network:
    """Each variable is a dimension. A computed node is a table over the variables above it, made when asked for."""

    simulator: Simulator
    levels: dict[str, np.ndarray] = field(default_factory=dict)  # the values of each variable
    probabilities: dict[str, Named] = field(default_factory=dict)
    _values: Values = field(default_factory=dict)

    def include(self, names: Iterable[str]) -> None:
        """Add the variables above these nodes."""
        order = self.simulator.spec.upstream(names)
        if not all(
            isinstance(node, Random | Decision | Computed) and not self.simulator.spec.dims[node.name] for node in order
        ):
            raise NotExact
        outcomes = {node.name: self._outcomes(node) for node in order if not isinstance(node, Computed)}
        for node in (each for each in order if each.name in outcomes and each.name not in self.levels):
            self.levels[node.name] = node.states.values if node.states else outcomes[node.name]
            self._values[node.name] = Named(self.levels[node.name], (node.name,))
            if isinstance(node, Random):
                self._add_probabilities(node, Named(outcomes[node.name], (node.name,)))

    def _outcomes(self, node: Node) -> np.ndarray:
        if node.states:
            return np.arange(len(node.states), dtype=float)
        if isinstance(node, Random) and node.distribution.discrete:
            lower, upper = node.distribution.support(self.simulator.spec.fixed_values)
            if upper - lower < _MOST_OUTCOMES:
                return np.arange(np.ceil(lower), upper + 1, dtype=float)
        raise NotExact

    def _add_probabilities(self, node: Random, outcomes: Named) -> None:
        if node.name in self.simulator.informed:
            joint = next((each for each in self.simulator.exact_posterior if node.name in each.dims), None)
            if joint is None:
                raise NotExact
            self.probabilities[joint.dims[0]] = joint
            return
        parents = {name: self.value(name) for name in node.inputs}
        check_size([*parents.values(), outcomes])
        arrays, dims = aligned(parents, parents, outcomes)
        with np.errstate(all="ignore"):
            self.probabilities[node.name] = _finite(
                Named(np.exp(node.distribution.law(arrays).logpdf(outcomes.over(dims))), dims)
            )

    def table(self, expression: Expression) -> Named:
        parents = {name: self.value(name) for name in expression.names}
        check_size(list(parents.values()))
        with np.errstate(all="ignore"):
            value = evaluate(NUMPY, expression, parents)
        return Named(np.broadcast_to(value.data, [len(self.levels[dim]) for dim in value.dims]), value.dims)

    def value(self, name: str) -> Named:
        spec = self.simulator.spec
        for node in spec.of_type(Computed, spec.upstream([name], self._values)):
            self._values[node.name] = self.table(node.expression)
        return self._values[name]

    def variable(self, name: str) -> str:
        """Make a node a variable, if it is computed, so that a decision can know it."""
        self.include([name])
        if name not in self.levels:
            value = _finite(self.value(name))
            self.levels[name] = np.unique(value.data)
            self.probabilities[name] = apply(lambda a, b: (a == b) * 1.0, value, Named(self.levels[name], (name,)))
        return name

    def states(self, name: str) -> States:
        spec, levels = self.simulator.spec, self.levels[name].tolist()
        if own := spec[name].states or spec.labels.get(name):
            return States(tuple(own.labels[list(own.values).index(each)] for each in levels))
        return States(tuple(int(each) if each.is_integer() else each for each in levels))

    def summands(self, name: str) -> list[Named]:
        """Small tables that add up to a node, where one table of it would be huge."""
        tables, pending = [], [(1, Formula.of_name(name))]
        while pending:
            sign, formula = pending.pop()
            inner = getattr(self.simulator.spec.nodes.get(formula.bare_name or ""), "expression", None)
            if isinstance(inner, Formula):
                pending += [(sign * own, each) for own, each in inner.summands()]
            else:
                tables.append(apply(lambda values, sign=sign: sign * values, _finite(self.table(formula))))  # type: ignore[misc]
        return tables


def _finite(table: Named) -> Named:
    # Sampling tells whether such a cell can occur, and where it comes from.
    if not np.isfinite(table.data).all():
        raise NotExact
    return table
