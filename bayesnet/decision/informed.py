"""Solve a problem again, with something more known before the first decision."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesnet.decision import features, nested, refining
from bayesnet.decision.advantage import Informed, compare, shares_of
from bayesnet.decision.constraints import allowed
from bayesnet.decision.exact import Exact
from bayesnet.decision.factors import NotExact
from bayesnet.decision.folds import folds_for
from bayesnet.decision.induction import induce
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError
from bayesnet.samples import Sampling
from bayesnet.spec.nodes import Function, Random, Role

_MOST_KNOWN_FOR_REGRESSION = 4
_WANTED_PRECISION = 0.003


def perfect(problem: Problem) -> list[str]:
    """Every parameter, emulator and discrepancy that bears on the criterion."""
    return [
        node.name
        for node in problem.unknowns
        if node.role is not Role.CHANCE and not getattr(node, "is_process_noise", False)
    ]


def exactly(problem: Problem, known: Sequence[str]) -> Informed | None:
    with suppress(NotExact):
        informed, without = Exact(problem, known), Exact(problem).value
        gain = informed.value - without
        return Informed(informed.value, gain if abs(gain) > 1e-12 * abs(without) else 0.0, 0.0, informed.first_shares)
    return None


def _regressing(
    problem: Problem, stages: Sequence[Options], mask: np.ndarray, known: Sequence[str], most_rounds: int, refine: bool
) -> Informed:
    everything, first_mask = Options.combined(stages), mask.reshape(stages[0].count, -1).any(axis=1)
    for rounds in problem.affordable_rounds(everything, min(4, most_rounds), min(12, most_rounds)):
        sampling = Sampling(range(rounds))
        without = induce(problem, stages, mask, sampling).outcomes
        revealed = features.revealed(problem, known, everything, sampling)
        if not revealed:
            means = np.where(first_mask, without.means, -np.inf)
            return Informed(float(means.max()), 0.0, 0.0, shares_of(means[None]))
        plan = induce(problem, stages, mask, sampling, revealed)
        rule, scores = plan.rules[0][0], plan.outcomes.scores[:, 0]
        assert without.batches
        folds = folds_for(problem, known, sampling, without.batches)
        if refine:
            seen, expected = np.array([each.values.data for each in revealed]), rule.expected(everything.count)
            refined = refining.from_a_rule(problem, everything, expected, folds, seen, sampling)
            scores = max([scores, *(np.where(np.isfinite(each), each, scores) for each in refined)], key=np.mean)
        shares = np.bincount(rule.held_out, minlength=stages[0].count) / len(scores)
        result = compare(scores, replace(without, batches=folds.batches), first_mask, shares)
        if result.se <= max(_WANTED_PRECISION * abs(result.gain), 0.002 * np.ptp(without.means[first_mask])):
            break
    return result.of_a_fitted_rule()


def left_unknown(problem: Problem, known: Sequence[str]) -> tuple[tuple[str, ...], bool]:
    """What stays unknown, and whether that is noise which can be averaged out with the rest held."""
    spec = problem.spec
    functions = {function.name for name in known for function in spec.functions_of(spec[name])}
    values = [name for name in known if not spec.functions_of(spec[name])]
    shaping = {name for each in functions for name in (*spec[each].shared_parents, f"{spec[each].owner}.sd")}
    unknowns = [node for node in spec.upstream([problem.name], values) if isinstance(node, Random | Function)]
    left = tuple(node.name for node in unknowns if node.name not in functions | shaping)
    tied_to_known = {node.name for node in spec.upstream(values)}.union(problem.simulator.informed)
    return left, bool(known) and not any(name in tied_to_known or isinstance(spec[name], Function) for name in left)


def by_sampling(
    problem: Problem,
    stages: Sequence[Options],
    known: Sequence[str],
    most_rounds: int = 16,
    refine: bool = False,
    stressed: bool = False,
) -> Informed:
    """By regression on what is known, or where the graph allows, by averaging out what stays unknown.

    With `refine`, a decision over a range may leave its grid. With `stressed`, rare events matter.
    """
    spec, options = problem.spec, Options.combined(stages)
    mask, refine = allowed(problem, options).require_any(options).mask, refine and refining.can_refine(problem)
    if problem.is_sequential:
        return _regressing(problem, stages, mask, known, most_rounds, refine)
    left, can_average = left_unknown(problem, known)
    if not left:
        return nested.with_nothing_left(problem, options, mask, refine)
    if not can_average:
        return _regressing(problem, stages, mask, known, most_rounds, refine)
    functions = any(spec.functions_of(spec[name]) for name in known)
    is_much = sum(map(spec.size, known)) > _MOST_KNOWN_FOR_REGRESSION or set(known) >= set(perfect(problem))
    if stressed:
        with suppress(BayesnetError):  # a formula or a user's function that fails far out in the tails
            return nested.averaging_out(problem, options, mask, left, refine, stressed=True)
    if functions or is_much:
        return nested.averaging_out(problem, options, mask, left, refine)
    # Regression is the more precise where its terms fit. Averaging takes any shape, so it shows where they do not.
    regressed = _regressing(problem, stages, mask, known, most_rounds, refine)
    if len(known) > 1:
        check = nested.averaging_out(problem, options, mask, left, refine=False, effort=0.1)
        if check.gain - regressed.gain > 3 * np.hypot(check.se, regressed.se):
            return nested.averaging_out(problem, options, mask, left, refine)
    return regressed
