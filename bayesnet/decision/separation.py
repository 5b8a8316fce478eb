"""Tell whether a criterion adds up over the labels of its choices, and if so give its term for each label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import Named, Shaping
from bayesnet.decision.constraints import is_uncertain
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.samples import SAMPLE, Sampling, Simulation
from bayesnet.spec.dimensions import SUMS, Along, Dims, size_of
from bayesnet.spec.formula import Call, Degree, Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Decision, Node, Role

MOST_LISTED = 64  # combinations, up to which all are simply tried
_MOST_SHARED_OPTIONS = 200


def _opened_sums(spec: Spec, name: str, holders: set[str], dims: Dims) -> list[Node] | None:
    """The sums to be left undone, so that the node has a term for each label. None if the labels' choices interact."""
    every, opened = frozenset(dims), list[Node]()
    unsummed = dict.fromkeys(holders, every)  # for each node below the choices
    for node in spec.upstream([name], holders):
        if not (states := {unsummed[each] for each in node.inputs if each in unsummed}):
            continue
        left, expression = states.pop(), getattr(node, "expression", None)
        along = expression if isinstance(expression, Along) else None
        if states or (isinstance(expression, Shaping) and not along):
            return None
        if left != every:
            is_linear = expression and expression.degree(dict.fromkeys(unsummed, Degree.LINEAR)) is Degree.LINEAR
            if not is_linear or any(dim in every - left for each in node.inputs for dim in spec.dims[each]):
                return None
        if along and every.intersection(along.axes):
            if along.function not in SUMS:
                return None
            opened.append(replace(node, expression=along.keeping(dims)))  # type: ignore[call-arg]
            left -= set(along.axes)
        unsummed[node.name] = left
    return opened


@dataclass
class Separation:
    """The criterion is the mean of its terms. Each depends on one label's choices, and on any shared decisions."""

    problem: Problem  # whose criterion has a term for each label
    dims: Dims
    choices: dict[str, list[Decision]]  # by the node that holds them
    shared: Options
    limits: list[tuple[str, str]]  # nodes whose terms must add up to at most 0, at least 0 or exactly 0

    @classmethod
    def of(cls, problem: Problem) -> "Separation | None":
        spec, choices = problem.spec, dict[str, list[Decision]]()
        for each in (each for each in problem.decisions if each.owner):
            choices.setdefault(str(each.owner), []).append(each)
        shared = Options.grid(each for each in problem.decisions if not each.owner)
        if (
            len({frozenset(spec.dims[name]) for name in choices}) != 1
            or problem.is_sequential
            or problem.criterion.risk
        ):
            return None
        if shared.count > _MOST_SHARED_OPTIONS or not all(each.states for each in shared.decisions):
            return None
        dims, limits = spec.dims[next(iter(choices))], dict[Node, str]()
        for limit in (limit for limit in problem.constraints if any(d.owner for d in spec.decisions_above(limit))):
            formula = limit.expression
            assert isinstance(formula, Formula)
            sense = getattr(formula.steps[-1], "function", "if").split()[0]
            # Levels of ranges would seldom add up to an amount exactly.
            senses = ("<=", ">=", "==") if all(each.states for each in problem.decisions) else ("<=", ">=")
            if sense not in senses or is_uncertain(problem, limit):
                return None
            excess = Formula(formula.text, (*formula.steps[:-1], Call("-", 2)))
            limits[
                Computed(name=f"{limit.name}'s excess", role=Role.SUBMODEL, location=limit.location, expression=excess)
            ] = sense
        problem = problem.changed(*limits)
        opened = [
            _opened_sums(problem.spec, name, set(choices), dims)
            for name in (problem.name, *(each.name for each in limits))
        ]
        if None in opened:
            return None
        terms = problem.changed(*(node for each in opened for node in each or ()))
        return cls(terms, dims, choices, shared, [(node.name, sense) for node, sense in limits.items()])

    @cached_property
    def axes(self) -> dict[str, int]:
        return self.problem.spec.axes(self.dims)

    @property
    def ranges(self) -> list[str]:
        return [name for name, each in self.choices.items() if not each[0].states]

    @property
    def cells(self) -> int:
        return size_of(self.axes)

    def by_cell(self, name: str) -> list[Decision]:
        """One node's choices, in the order of the terms."""
        own = self.problem.spec.dims[name]
        order = Named(np.arange(self.cells).reshape([self.axes[dim] for dim in own]), own).over(self.dims)
        return [self.choices[name][index] for index in order.ravel()]

    def levels(self, count: int = 11) -> dict[str, np.ndarray]:
        """options × cells, for each node of choices."""
        return {name: np.column_stack([each.levels(count) for each in self.by_cell(name)]) for name in self.choices}

    def terms(
        self, name: str, levels: Mapping[str, np.ndarray], sampling: Sampling, *leading: str
    ) -> tuple[np.ndarray, Simulation]:
        """samples × shared options × each label's options × cells, with any `leading` dimensions in front."""
        own = {key: Named(each.reshape(-1, *self.axes.values()), (key, *self.dims)) for key, each in levels.items()}
        simulation = self.problem.simulate([name], self.shared.given | own, sampling)
        data = simulation.values[name].over((*leading, SAMPLE, *self.shared.dims, *levels, *self.dims))
        front = data.shape[: len(leading) + 1]
        data = np.broadcast_to(data, (*front, *self.shared.shape, *map(len, levels.values()), *self.axes.values()))
        return data.reshape(*front, self.shared.count, -1, self.cells), simulation
