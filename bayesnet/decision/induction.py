"""Backward induction on samples. Information before the first decision is one more thing that it observes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.decision import features
from bayesnet.decision.derived import Derived
from bayesnet.decision.features import Feature
from bayesnet.decision.folds import Folds, folds_for
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.policy import StagePolicy, position_of
from bayesnet.decision.problem import Problem
from bayesnet.decision.rules import Rule
from bayesnet.errors import BayesnetError
from bayesnet.samples import SAMPLE, Sampling
from bayesnet.spec.nodes import Role
from bayesnet.threads import mapped, single_threaded

_MOST_HISTORIES = 600


@dataclass
class Plan:
    """The later stages' rules, and where they lead from each first option."""

    problem: Problem
    stages: Sequence[Options]
    knowledge: Sequence[Sequence[Feature]]  # at each stage
    rules: list[dict[int, Rule]]  # at each stage, by history
    outcomes: Outcomes  # of the first options, or with information at the start, of its rule
    leads_to: np.ndarray  # in each of those outcomes, which combination of all stages' options was taken

    def _apply(self, stage: int, history: int, seen: np.ndarray) -> np.ndarray:
        return self.rules[stage][history](seen, Derived.of(self.problem, self.knowledge[stage])(seen))

    def _before(self, stage: int) -> Options:
        return Options.combined(self.stages[:stage])

    def _choose(self, stage: int, facts: Mapping[str, Any]) -> int:
        before = self._before(stage)
        positions = [
            position_of(each, levels, facts[each.name]) for axis in before.axes for each, levels in axis.items()
        ]
        history = int(np.ravel_multi_index(positions, before.shape)) if positions else 0
        if history not in self.rules[stage]:
            raise BayesnetError("the constraints rule out these earlier decisions")
        nodes = dict.fromkeys(each.node for each in self.knowledge[stage])
        seen = [value for name in nodes for value in features.read_observed(self.problem.spec, name, facts[name])]
        return int(self._apply(stage, history, np.reshape(seen, (-1, 1)))[0])

    def _situations(self, first: int, stage: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        count = min(len(self.outcomes.scores), 32_768)
        histories, chosen, known = np.full(count, first), np.zeros(count, int), np.empty((0, count))
        for step in range(1, stage + 1):
            histories = histories * self.stages[step - 1].count + chosen if step > 1 else histories
            known = np.empty((len(self.knowledge[step]), count))
            for history in np.unique(histories):
                here = histories == history
                known[:, here] = _at(self.knowledge[step], self._before(step), history, count)[:, :count][:, here]
                chosen[here] = self._apply(step, history, known[:, here])
        before = self._before(stage)
        columns: dict[str, Any] = {
            each.name: [each.label_of(value) for value in column[histories]]
            for each, column in zip(before.decisions, before.rows.T, strict=True)
        }
        for feature, values in zip(self.knowledge[stage], known, strict=True):
            columns[feature.label] = np.array(feature.states.labels)[values.astype(int)] if feature.states else values
        return pd.DataFrame(columns, index=range(count)), chosen, np.ones(count)

    def policies(self, first: int) -> list[StagePolicy]:
        return [
            StagePolicy(
                self.stages[stage],
                [*self._before(stage).given, *dict.fromkeys(each.node for each in self.knowledge[stage])],
                partial(self._choose, stage),
                partial(self._situations, first, stage),
            )
            for stage in range(1, len(self.stages))
        ]


def _at(known: Sequence[Feature], before: Options, history: int, samples: int) -> np.ndarray:
    """features × samples, after one history of earlier options."""
    where = dict(zip(before.dims, np.unravel_index(history, before.shape) if before.axes else (), strict=True))
    rows = [reduce(lambda v, dim: v.take(dim, int(where[dim])), where, each.values).over((SAMPLE,)) for each in known]
    return np.array(rows) if rows else np.empty((0, samples))


def _rule(
    known: Sequence[Feature],
    derived: Derived,
    folds: Folds,
    before: Options,
    scores: np.ndarray,
    allowed: np.ndarray,
    history: int,
) -> Rule:
    """`allowed` is histories × options, and `scores` has a column for each of those."""
    seen, count = _at(known, before, history, len(scores)), allowed.shape[1]
    unordered = [each.states is not None for each in known]
    return Rule.fit(seen, scores[:, history * count :][:, :count], allowed[history], *folds, unordered, derived(seen))


@single_threaded()
def induce(
    problem: Problem, stages: Sequence[Options], allowed: np.ndarray, sampling: Sampling, known: Sequence[Feature] = ()
) -> Plan:
    """`allowed` masks the combinations of all stages' options."""
    if problem.limited_memory and len(stages) > 1:
        raise BayesnetError(
            "limited memory is solved only where all unknowns and decisions are discrete, and not too many"
        )
    everything = Options.combined(stages)
    if (histories := everything.count // stages[-1].count) > _MOST_HISTORIES:
        raise BayesnetError(
            f"the earlier decisions make {histories:,} histories, and the limit is {_MOST_HISTORIES}; use fewer options"
        )
    outcomes = problem.sample(everything, sampling)
    assert outcomes.batches
    samples = len(outcomes.scores)
    knowledge, names = [list(known)], [each.node for each in known]
    for later in problem.stages[1:]:
        fresh = [
            name
            for name in later.observes
            if problem.spec[name].role is not Role.DECISION and name not in names[len(known) :]
        ]
        knowledge.append(knowledge[-1] + features.observed(problem, fresh, everything, sampling))
        names += fresh

    scores, rules = outcomes.scores, [dict[int, Rule]() for _ in stages]
    leads_to = np.broadcast_to(np.arange(everything.count), scores.shape)
    is_ruled_out = ~allowed.reshape(1 if known else stages[0].count, -1).any(axis=1)
    for stage in reversed(range(0 if known else 1, len(stages))):
        before, count = Options.combined(stages[:stage]), stages[stage].count
        folds = folds_for(problem, [each.node for each in knowledge[stage]], sampling, outcomes.batches)
        allowed, derived = allowed.reshape(-1, count), Derived.of(problem, knowledge[stage])
        picks = np.tile(np.arange(before.count) * count, (samples, 1))
        # A first option that is ruled out is still valued, with the policy that it would have had.
        is_out = np.repeat(is_ruled_out, before.count // len(is_ruled_out))
        fit = partial(_rule, knowledge[stage], derived, folds, before, scores, allowed | is_out[:, None])
        valued = np.flatnonzero(allowed.any(axis=1) | is_out).tolist()
        for history, rule in zip(valued, mapped(fit, valued), strict=True):
            if folds.batches is not outcomes.batches:  # a given row that is held out tilts the others against itself
                rule = rule.or_constant(scores[:, history * count :][:, :count])
            picks[:, history] += rule.held_out
            rules[stage] |= {} if is_out[history] else {history: rule}
        scores, leads_to = np.take_along_axis(scores, picks, 1), np.take_along_axis(leads_to, picks, 1)
        allowed = allowed.any(axis=1)
    gains = np.take_along_axis(outcomes.gains, leads_to, 1) if problem.attitude else scores
    return Plan(problem, stages, knowledge, rules, replace(outcomes, gains=gains, scores=scores), leads_to)
