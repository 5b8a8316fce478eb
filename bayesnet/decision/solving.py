"""Find the best option, and the best policy after it, by the surest method that the problem allows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from bayesnet.decision import by_label, precision, search
from bayesnet.decision.constraints import Allowed, Infeasible, allowed, refuse_uncertain_later_constraints
from bayesnet.decision.exact import Exact
from bayesnet.decision.factors import NotExact
from bayesnet.decision.induction import induce
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.policy import StagePolicy
from bayesnet.decision.problem import MOST_OPTIONS, Problem
from bayesnet.decision.rare_failures import unresolved_warning
from bayesnet.decision.separation import MOST_LISTED, Separation
from bayesnet.samples import Sampling
from bayesnet.spec.nodes import Decision

_MOST_CENTRINGS = 12


@dataclass
class Solution:
    options: Options  # of the first stage
    outcomes: Outcomes
    allowed: Allowed
    position: int  # of the best option
    policies: Sequence[StagePolicy] = ()
    later: Sequence[Options] = ()  # the options of the later stages
    by_label: pd.DataFrame | None = None
    is_partial: bool = False  # the options are a few of very many plans for all labels

    @property
    def all_options(self) -> Options:
        return Options.combined([self.options, *self.later])

    @property
    def is_exact(self) -> bool:
        return self.outcomes.batches is None

    @property
    def is_stressed(self) -> bool:
        """Whether plain samples miss rare events that matter."""
        return bool(self.outcomes.sampling and self.outcomes.sampling.stressed)

    @property
    def has_rare_events(self) -> bool:
        return self.is_stressed or bool(self.outcomes.dominated.any())


def solve(problem: Problem, *, exactly: bool = True) -> Solution:
    refuse_uncertain_later_constraints(problem)
    with suppress(NotExact):
        if exactly:
            exact = Exact(problem)
            first, *later = (each.options for each in exact.steps)
            return Solution(
                first, exact.outcomes(), exact.allowed.require_any(first), exact.position, exact.policies(), later
            )
    solution = solve_in_stages(problem) if problem.is_sequential else _at_once(problem)
    outcomes, options = solution.outcomes, solution.options
    problem.warn(*precision.domination_warnings(problem, options, outcomes, solution.position))
    problem.warn(*precision.rare_state_warnings(problem, solution.all_options))
    judged = (each[:, solution.position] for each in (solution.allowed.chances, solution.allowed.errors))
    problem.warn(*filter(None, map(partial(unresolved_warning, problem), solution.allowed.constraints, *judged)))
    if all(each.states for each in options.decisions):
        problem.warn(*solution.allowed.doubts(options, outcomes.means >= outcomes.means[solution.position]))
    return solution


def solve_centred(problem: Problem) -> tuple[Problem, Solution]:
    """With any attitude to risk scaled at the answer, which may lie far from where it was first guessed to."""
    solution = solve(problem)
    for _ in range(_MOST_CENTRINGS if problem.attitude else 0):
        best = float(problem.worth(solution.outcomes)[solution.allowed.mask].max())
        if not (problem.attitude and (attitude := problem.attitude.moved_to(best))):
            break
        solution = solve(problem := replace(problem, fixed_attitude=attitude, warnings=[]))
    return problem, solution


def solve_with_fixed(problem: Problem, values: Mapping[Decision, float]) -> tuple[Problem, Solution]:
    """With some decisions made, and only those constraints waived that they make impossible."""
    fixed = problem.restricted(values)
    with suppress(Infeasible):
        return solve_centred(fixed)
    suspects = tuple(each for each in fixed.constraints if values.keys() & problem.spec.decisions_above(each))
    found = solve_centred(replace(fixed, waived=suspects))
    for kept in suspects if len(suspects) > 1 else ():
        with suppress(Infeasible):
            found = solve_centred(replace(fixed, waived=tuple(each for each in found[0].waived if each is not kept)))
    return found


def solve_among(problem: Problem, options: Options, first_round: int = 0, stressed: bool | None = None) -> Solution:
    """One stage, with its options listed."""
    permitted = allowed(problem, options).require_any(options)
    if stressed is None:
        stressed = precision.rare_events_matter(problem, options)
    if stressed:
        problem.warn(precision.rare_event_warning(problem, reweighted=True))
    outcomes = precision.sample_enough(problem, options, first_round, stressed)
    return Solution(options, outcomes, permitted, outcomes.best_among(permitted.mask))


def _at_once(problem: Problem) -> Solution:
    options = Options.grid(problem.decisions)
    if options.count > 1 and (separation := Separation.of(problem)):
        try:
            return _by_label(problem, separation, options)
        except Infeasible:
            if not separation.ranges:  # whose levels may all have missed a narrow band between two limits
                raise
    if options.count <= MOST_OPTIONS and all(each.states for each in problem.decisions):
        return solve_among(problem, options)
    options, optima = search.shortlist(problem, stressed=False)
    if stressed := precision.rare_events_matter(problem, options):
        options, optima = search.shortlist(problem, stressed=True)
    # The search chose on the first round's noise, so it is scored on later ones.
    solution = solve_among(problem, options, 1, stressed)
    if solution.position >= optima and solution.outcomes.tied_with(solution.position)[0]:
        solution.position = 0
    return solution


def _by_label(problem: Problem, separation: Separation, everything: Options) -> Solution:
    found = by_label.shortlist(separation, stressed=False)
    if stressed := precision.rare_events_matter(problem, found.options):
        found = by_label.shortlist(separation, stressed=True)
    problem.warn(*separation.problem.warnings)
    if everything.count <= MOST_LISTED and all(each.states for each in problem.decisions):
        solution = solve_among(problem, everything, 0, stressed)
    else:
        options = Options(({each: found.options.axes[0][each] for each in problem.decisions},))
        solution = replace(solve_among(problem, options, 4, stressed), is_partial=True)
        if solution.allowed.mask[0] and solution.outcomes.tied_with(solution.position)[0]:
            solution.position = 0
    chosen = solution.options.values_at(solution.position)
    columns = {name: [each.label_of(chosen[each]) for each in separation.by_cell(name)] for name in separation.choices}
    agrees = (found.table[list(columns)] == pd.DataFrame(columns, found.table.index)).all(axis=1)
    return replace(solution, by_label=found.table.where(agrees).assign(**columns))


def solve_in_stages(problem: Problem, first_options: Options | None = None) -> Solution:
    stages = search.grids(problem, {})
    stages[0] = first_options or stages[0]
    everything = Options.combined(stages)
    permitted = allowed(problem, everything).require_any(everything)
    if precision.rare_events_matter(problem, everything):
        problem.warn(precision.rare_event_warning(problem, reweighted=False))
    for axis in everything.axes:
        for each, levels in axis.items():
            if not each.states and len(levels) > 1:
                problem.warn(
                    f"In a diagram with stages, '{each.name}' is chosen to the nearest {levels[1] - levels[0]:.2g}."
                )
    # A first option is allowed as far as its most lenient sequel is.
    by_first = permitted.shortfall.reshape(stages[0].count, -1)
    lenient = np.arange(len(by_first)) * by_first.shape[1] + by_first.argmin(axis=1)
    first = replace(permitted, chances=permitted.chances[:, lenient], errors=permitted.errors[:, lenient])
    for rounds in problem.affordable_rounds(everything, 4, 16):
        plan = induce(problem, stages, permitted.mask, Sampling(range(rounds)))
        outcomes, best = plan.outcomes, plan.outcomes.best_among(first.mask)
        if (
            outcomes.errors[best] <= precision.WANTED_PRECISION * abs(outcomes.means[best])
            and not outcomes.tied_with(best).any()
        ):
            break
    return Solution(stages[0], outcomes, first, best, plan.policies(best), stages[1:])
