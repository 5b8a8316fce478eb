"""Search among options that are too many to list: ranges, or a huge grid."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayesnet.decision.axes import Axis, evolved, points_at
from bayesnet.decision.constraints import allowed
from bayesnet.decision.induction import induce
from bayesnet.decision.options import Options
from bayesnet.decision.problem import MOST_OPTIONS, UNSETTLED, Problem
from bayesnet.errors import BayesnetError
from bayesnet.progress import waiting
from bayesnet.samples import Sampling
from bayesnet.simulation.designs import sobol
from bayesnet.spec.nodes import Decision

_MOST_SEPARATE_SEARCHES = 12
_PRECISION = 3e-4  # of each range
_MOST_GENERATIONS = 300


def _values(decisions: Sequence[Decision], unit: np.ndarray) -> np.ndarray:
    return points_at(list(map(Axis.of, decisions)), unit)


def _small_values(decisions: Sequence[Decision], sweep: np.ndarray) -> np.ndarray:
    """Points ever nearer to zero, or to the end that is nearest to it, where a generous range hides its best."""
    zero = np.array([Axis.of(each).unit_of(0) for each in decisions])
    near = zero + (sweep[:48] - zero) * np.geomspace(0.3, 1e-6, 48)[:, None]
    return np.where([bool(each.states) for each in decisions], sweep[:48], near)


@waiting("Searching the options")
def _search(problem: Problem, free: Sequence[Decision], held: Options, sampling: Sampling) -> np.ndarray:
    """The best values of the `free` decisions, by differential evolution on fixed samples."""

    def cost(unit: np.ndarray) -> np.ndarray:
        options = Options.combined([held, Options.listed(free, _values(free, unit))])
        shortfall = allowed(problem, options).shortfall
        # arcsinh keeps the order and the digits of any score, and leaves room above for what is not allowed.
        return np.where(
            shortfall > 0,
            1e3 + shortfall,
            np.arcsinh((offset - problem.worth(problem.sample(options, sampling))) / scale),
        )

    sweep = sobol(2 ** int(np.ceil(np.log2(48 * len(free)))), len(free), 0)
    rough = problem.worth(
        problem.sample(Options.combined([held, Options.listed(free, _values(free, sweep[:16]))]), sampling)
    )
    offset, scale = rough.max(), np.ptp(rough) or 1.0
    sweep = np.vstack([sweep, _small_values(free, sweep)])
    # Doing nothing, or as now, may be all that the constraints allow.
    as_now = [Axis.of(each).unit_of(each.baseline or 0) for each in free]
    for corner in np.array([[as_now], [[0] * len(free)], [[1] * len(free)]]) if problem.constraints else ():
        with suppress(BayesnetError):  # such as a share of nothing
            cost(corner)
            sweep = np.vstack([sweep, corner])
    sweep = sweep[np.unique(_values(free, sweep), axis=0, return_index=True)[1]]
    start = np.resize(sweep[np.argsort(cost(sweep), kind="stable")], (max(8 * len(free), 10), len(free)))
    spans = np.array([np.ptp(each.levels()) or 1 for each in free])

    def has_settled(intermediate_result: Any) -> bool:
        population = _values(free, intermediate_result.population)
        size = np.clip(10 * abs(population).max(axis=0), 1e-4 * spans, spans)  # a range may be far too wide
        return bool((np.ptp(population, axis=0) <= _PRECISION * min(problem.dearness, 30) * size).all())

    result = evolved(cost, start, _MOST_GENERATIONS, atol=1e-14, recombination=0.9, callback=has_settled, rng=0)
    if result.nit >= _MOST_GENERATIONS:
        problem.warn(UNSETTLED)
    return _values(free, result.x[None])[0]


def shortlist(problem: Problem, stressed: bool) -> tuple[Options, int]:
    """The best that was found, with rivals that show its surroundings; and how many of the first are optima."""
    decisions = problem.decisions
    sampling = Sampling(thin=max(1 if len(decisions) <= 3 else 4, problem.rough_thinning), stressed=stressed)
    listed = Options.grid([each for each in decisions if each.states])
    if listed.count > _MOST_SEPARATE_SEARCHES:
        problem.warn(
            f"The {listed.count:,} combinations of options were searched, not all tried: a better one may exist."
        )
        listed = Options()
    free = [each for each in decisions if each not in listed.decisions]
    optima = []
    for row in listed.rows:
        found = _search(problem, free, Options.listed(listed.decisions, row[None]), sampling)
        values = dict(zip([*listed.decisions, *free], [*row, *found], strict=True))
        optima.append([values[each] for each in decisions])

    candidates = Options.listed(decisions, np.array(optima))
    means = problem.worth(problem.sample(candidates, sampling))
    order = np.argsort(
        np.where(allowed(problem, candidates).require_any(candidates).mask, -means, np.inf), kind="stable"
    )
    rows = [optima[each] for each in order]
    for each in free:
        at = decisions.index(each)
        rows += [
            [*rows[0][:at], level, *rows[0][at + 1 :]] for level in each.levels(9 if problem.dearness < 100 else 4)
        ]
    return Options.listed(decisions, np.array(list(dict.fromkeys(map(tuple, rows))))), len(optima)


def _by_stage(problem: Problem, levels: Mapping[Decision, np.ndarray]) -> list[Options]:
    return [Options(tuple({each: levels[each]} for each in stage.decisions)) for stage in problem.stages]


def _worth_taking(problem: Problem, stages: Sequence[Options]) -> list[np.ndarray]:
    """Rows of options that are best in hindsight; and those that a policy takes, since a hedge never is."""
    everything, sampling = Options.combined(stages), Sampling(thin=8)
    rows, mask = everything.rows, allowed(problem, everything).mask
    found = [rows[np.where(mask, problem.sample(everything, sampling).scores, -np.inf).argmax(axis=1)]]
    if problem.is_sequential and mask.any():
        plan, open_ = induce(problem, stages, mask, sampling), mask.reshape(stages[0].count, -1).any(axis=1)
        found.append(rows[plan.leads_to[:, np.where(open_, problem.worth(plan.outcomes), -np.inf).argmax()]])
    return found


def grids(problem: Problem, including: dict[Decision, float]) -> list[Options]:
    """Each stage's options, with each range as levels across the part of it that can be best."""
    ranges = [each for each in problem.decisions if not each.states]
    listed = Options.grid([each for each in problem.decisions if each.states]).count
    count = int(np.clip((200 / listed) ** (1 / len(ranges)), 5, 65)) if ranges else 0
    levels = {each: each.levels(count) for each in problem.decisions}
    everything = Options(tuple({each: values} for each, values in levels.items()))
    if everything.count > MOST_OPTIONS:
        raise BayesnetError(
            f"the decisions make {' × '.join(map(str, everything.shape))} = {everything.count:,} options; the limit "
            f"for later stages and for the value of information is {MOST_OPTIONS:,}; use fewer"
        )
    informing = {
        d
        for stage in problem.stages
        for name in stage.observes
        for d in problem.spec.decisions_above(problem.spec[name])
    }
    for _ in range(4 if set(ranges) - informing else 0):
        reached = _worth_taking(problem, _by_stage(problem, levels))
        for each in set(ranges) - informing:
            ends = [np.quantile(rows[:, problem.decisions.index(each)], [0.001, 0.999]) for rows in reached]
            best, step = np.append(ends, including.get(each, [])), levels[each][1] - levels[each][0]
            levels[each] = np.linspace(
                max(best.min() - step, each.bounds[0]), min(best.max() + step, each.bounds[1]), count
            )
    levels |= {each: np.union1d(levels[each], [value]) for each, value in including.items() if not each.states}
    return _by_stage(problem, levels)
