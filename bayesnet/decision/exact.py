"""Solve a diagram whose unknowns are all discrete, with no sampling."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.arrays import Named, apply
from bayesnet.decision.constraints import Allowed
from bayesnet.decision.factors import MOST_CELLS, Network, NotExact, contract, sizes_of
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.policy import StagePolicy
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError, suggestion

_MOST_JOINT_POLICIES = 300_000
_MOST_ATOMS = 2_000_000


@dataclass
class _Step:
    """One stage: its options, the variables that it knows, and its choice in each of their combinations."""

    options: Options
    knows: tuple[str, ...]
    shape: tuple[int, ...]  # of what it knows
    choices: np.ndarray | None = None  # None while it picks at random

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.knows, *self.options.dims)

    def factor(self, choices: np.ndarray | None = None, leading: tuple[str, ...] = ()) -> Named:
        choices = self.choices if choices is None else choices
        if choices is None:
            return Named(np.full(self.options.shape, 1 / self.options.count), self.options.dims)
        picked = choices[..., None] == np.arange(self.options.count)
        return Named(picked.reshape(choices.shape + self.options.shape) * 1.0, (*leading, *self.dims))

    def spread(self, table: Named, leading: tuple[str, ...] = ()) -> np.ndarray:
        """As (leading..., known..., options)."""
        data = table.over((*leading, *self.dims))
        front = data.shape[: len(leading)] + self.shape
        return np.broadcast_to(data, front + self.options.shape).reshape(*front, self.options.count)


class Exact:
    """Raises NotExact if the diagram does not lend itself."""

    def __init__(self, problem: Problem, known: Sequence[str] = ()) -> None:
        self.problem, self.network = problem, Network(problem.simulator.with_nodes(problem.score))
        network = self.network
        network.include([problem.name, *(each.name for each in (*problem.constraints, *problem.decisions))])
        self.steps, knows = [], [network.variable(name) for name in known]
        for stage in problem.stages:
            if problem.limited_memory:
                knows = knows[: len(known)]
            knows = list(dict.fromkeys([*knows, *(network.variable(n) for n in stage.observes if self._matters(n))]))
            shape = tuple(len(network.levels[name]) for name in knows)
            self.steps.append(_Step(Options.grid(stage.decisions), tuple(knows), shape))
            if math.prod(shape) * self.steps[-1].options.count > MOST_CELLS or len(knows) > 30:
                raise NotExact
            knows += [each.name for each in stage.decisions]
        is_curved = problem.attitude or problem.ruin is not None
        self.terms = network.summands(problem.score.name) if is_curved else self._gain_terms
        self.probabilities = list(network.probabilities.values())
        if problem.limited_memory and len(self.steps) > 1:
            self._solve_forgetful()
        else:
            self._solve_backward()

    @cached_property
    def _gain_terms(self) -> list[Named]:
        sign = self.problem.criterion.sign
        return [apply(lambda values: sign * values, each) for each in self.network.summands(self.problem.name)]

    def _matters(self, name: str) -> bool:
        return self.problem.spec[name] in self.problem.decisions or self.problem.spec[name].role != "decision"

    def _expected(self, policies: Sequence[Named], keep: Sequence[str], terms: Sequence[Named] = ()) -> Named:
        """The score times the probability of what is kept."""
        parts = [contract([*self.probabilities, *policies, term], keep) for term in terms or self.terms]
        return reduce(lambda a, b: apply(np.add, a, b), parts)

    @cached_property
    def _chances(self) -> list[Named]:
        """That each constraint holds, by the decisions."""
        decisions = [each.name for each in self.problem.decisions]
        holds = [apply(lambda v: (v != 0) * 1.0, self.network.value(each.name)) for each in self.problem.constraints]
        # Only what is above a constraint, so that its table is over its own decisions alone.
        above = [{node.name for node in self.problem.spec.upstream([each.name])} for each in self.problem.constraints]
        relevant = [
            [p for name, p in self.network.probabilities.items() if own & {name, *self._jointly(name)}] for own in above
        ]
        return [contract([*tables, each], decisions) for tables, each in zip(relevant, holds, strict=True)]

    def _jointly(self, name: str) -> tuple[str, ...]:
        return self.network.probabilities[name].dims if name in self.problem.simulator.informed else ()

    def _permitted(self, step: _Step) -> np.ndarray:
        """The options after which the constraints can still be met."""
        pairs = zip(self.problem.constraints, self._chances, strict=True)
        met = [Named((chance.data >= each.probability - 1e-12) * 1.0, chance.dims) for each, chance in pairs]
        return step.spread(contract(met, step.dims)) > 0

    @property
    def allowed(self) -> Allowed:
        """Of the first options. With later stages, the chances are those of their most lenient choices."""
        first, constraints = self.steps[0].options, self.problem.constraints
        chances = np.empty((len(constraints), first.count))
        for row, chance in zip(chances, self._chances, strict=True):
            later = [dim for dim in chance.dims if dim not in first.dims]
            row[:] = np.broadcast_to(
                chance.over((*first.dims, *later)).max(axis=tuple(range(-len(later), 0))), first.shape
            ).ravel()
        open_ended = self._permitted(_Step(first, (), ()))
        chances[:, ~open_ended & Allowed(constraints, chances, 0 * chances).mask] = 0
        return Allowed(constraints, chances, 0 * chances)

    def _best(self, step: _Step, values: np.ndarray) -> np.ndarray:
        """The first of the options that are best but for rounding."""
        values = np.where(self._permitted(step), values, -np.inf)
        top = values.max(axis=-1, keepdims=True)
        return (values >= top - 1e-12 * abs(top)).argmax(axis=-1)

    def _solve_backward(self) -> None:
        for index in reversed(range(len(self.steps))):
            step = self.steps[index]
            values = step.spread(self._expected([each.factor() for each in self.steps[index + 1 :]], step.dims))
            step.choices = self._best(step, values)
        self._after = [[each.choices for each in self.steps[1:]]]  # whatever the first option

    def _solve_forgetful(self) -> None:
        """Later stages may not know the first option, so each first option has policies of its own."""
        first = self.steps[0]
        if any(dim not in first.options.dims for each in self._chances for dim in each.dims):
            raise BayesnetError("with limited memory, constraints may involve only the first decisions")
        if first.knows:
            self._improve(self.steps)
            return
        self._after, values = [], []
        for option in range(first.options.count):
            first.choices = np.array(option)
            values.append(self._improve(self.steps[1:]))
            self._after.append([each.choices for each in self.steps[1:]])
        self._follow(int(self._best(first, np.array(values))))

    def _follow(self, option: int) -> None:
        self.steps[0].choices = np.array(option)
        for step, choices in zip(self.steps[1:], self._after[min(option, len(self._after) - 1)], strict=True):
            step.choices = choices

    def _improve(self, steps: Sequence[_Step]) -> float:
        """Try all policies of as many stages together as fit, each as one more variable, until none gains."""
        log_counts = [math.prod(each.shape) * math.log(each.options.count) for each in steps]
        for each in steps:
            each.choices = None
        best, idle, turn = -np.inf, 0, 0
        order = sorted(range(len(steps)), key=lambda i: (-log_counts[i], -i))
        while idle < len(steps):
            pivot, *others = order[turn % len(steps) :] + order[: turn % len(steps)]
            room, tried = math.log(_MOST_JOINT_POLICIES / math.prod(steps[pivot].shape) * 2), {}
            for index in others:
                if log_counts[index] <= room:
                    room, step = room - log_counts[index], steps[index]
                    policies = np.array(list(product(range(step.options.count), repeat=math.prod(step.shape))))
                    tried[f"@policy {index}"] = step, policies.reshape(-1, *step.shape)
            held = [
                each.factor()
                for each in self.steps
                if each is not steps[pivot] and all(each is not s for s, _ in tried.values())
            ]
            varied = [step.factor(policies, (dim,)) for dim, (step, policies) in tried.items()]
            values = steps[pivot].spread(self._expected([*held, *varied], (*tried, *steps[pivot].dims)), tuple(tried))
            masked = np.where(self._permitted(steps[pivot]), values, -np.inf)
            totals = masked.max(axis=-1).reshape(*values.shape[: len(tried)], -1).sum(axis=-1)
            winner = np.unravel_index(totals.argmax(), totals.shape)
            steps[pivot].choices = self._best(steps[pivot], values[winner])
            for (step, policies), at in zip(tried.values(), winner, strict=True):
                step.choices = policies[at]
            if len(tried) == len(others):
                return float(totals.max())
            idle, best, turn = (
                0 if totals.max() > best + 1e-12 * abs(totals.max()) else idle + 1,
                totals.max(),
                turn + 1,
            )
        self.problem.warn(
            "With limited memory the policies are too many to try all: this one is the best that was found."
        )
        return float(best)

    @property
    def _policies(self) -> list[Named]:
        return [each.factor() for each in self.steps]

    @property
    def value(self) -> float:
        """The best expected score."""
        return float(self._expected(self._policies, ()).data)

    @property
    def first_shares(self) -> np.ndarray:
        first = self.steps[0].options
        return _Step(first, (), ()).spread(contract([*self.probabilities, *self._policies], first.dims))

    @property
    def position(self) -> int:
        return int(self.steps[0].choices)  # type: ignore[arg-type]

    def outcomes(self) -> Outcomes:
        """The distribution of each first option's gain. Where that is too large to list, only its mean."""
        first, best = _Step(self.steps[0].options, (), ()), self.position
        try:
            tables = [self.network.value(self.problem.name), self.network.value(self.problem.score.name)]
            scope = tuple(dim for dim in tables[0].dims if dim not in first.dims)
            if math.prod(sizes_of(tables).get(dim, 1) for dim in scope) * first.options.count > _MOST_ATOMS:
                raise NotExact
            gains, scores = (self._atoms(each, scope) for each in tables)
            weights = self._for_each_first(
                lambda later: self._atoms(contract([*self.probabilities, *later], (*scope, *first.dims)), scope)
            )
            return Outcomes(self.problem.criterion.sign * gains, scores, weights)
        except NotExact:

            def means_of(terms: list[Named]) -> np.ndarray:
                return self._for_each_first(lambda later: first.spread(self._expected(later, first.dims, terms))[None])

            scores = means_of(self.terms)
            return Outcomes(means_of(self._gain_terms) if self.problem.attitude else scores, scores)
        finally:
            self._follow(best)

    def given(self, parameters: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """For each combination of the parameters' states: the first options' relative scores, and its probability."""
        scope, first = tuple(parameters), self.steps[0].options
        scores = self._for_each_first(lambda later: self._atoms(self._expected(later, (*scope, *first.dims)), scope))
        return scores, self._atoms(contract([*self.probabilities, *self._policies], scope), scope)[:, 0]

    def _atoms(self, table: Named, scope: tuple[str, ...]) -> np.ndarray:
        step = _Step(self.steps[0].options, scope, tuple(len(self.network.levels[dim]) for dim in scope))
        if math.prod(step.shape) * step.options.count > MOST_CELLS:
            raise NotExact
        return step.spread(table).reshape(-1, step.options.count)

    def _for_each_first(self, compute: Callable[[list[Named]], np.ndarray]) -> np.ndarray:
        results = []
        for option in range(len(self._after)):
            self._follow(option)
            results.append(compute(self._policies[1:]))
        return results[0] if len(results) == 1 else np.column_stack([each[:, i] for i, each in enumerate(results)])

    def _choose(self, step: _Step, facts: Mapping[str, Any]) -> int:
        where = []
        for name in step.knows:
            if (position := self.network.states(name).find(facts[name])) is None:
                raise BayesnetError(
                    f"'{facts[name]}' is not a value of '{name}'; "
                    + suggestion(facts[name], self.network.states(name).labels)
                )
            where.append(position)
        anything = [_Step(each.options, (), ()).factor() for each in self.steps]
        chances = step.spread(contract([*self.probabilities, *anything], step.knows))
        if not chances[*where].any():
            raise BayesnetError(f"{', '.join(f'{name} = {facts[name]}' for name in step.knows)} cannot occur together")
        return int(step.choices[*where])  # type: ignore[index]

    def _situations(self, step: _Step) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        chances = step.spread(contract([*self.probabilities, *self._policies], step.knows))[..., 0].ravel()
        arising = np.flatnonzero(chances > 1e-15)
        where = np.unravel_index(arising, step.shape) if step.knows else ()
        known = {
            name: np.array(self.network.states(name).labels, object)[at]
            for name, at in zip(step.knows, where, strict=True)
        }
        return pd.DataFrame(known, index=range(len(arising))), np.ravel(step.choices)[arising], chances[arising]  # type: ignore[arg-type]

    def policies(self) -> list[StagePolicy]:
        return [
            StagePolicy(s.options, s.knows, partial(self._choose, s), partial(self._situations, s))
            for s in self.steps[1:]
        ]
