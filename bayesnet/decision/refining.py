"""Move an informed choice off its grid, where decisions have ranges. Each sample then has actions of its own."""

import warnings

import numpy as np
from scipy.sparse import coo_array

from bayesnet.arrays import Named
from bayesnet.decision.climbing import are_allowed, at_the_limit, climb
from bayesnet.decision.constraints import is_uncertain
from bayesnet.decision.folds import Folds
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.decision.regression import Regression
from bayesnet.samples import SAMPLE, Sampling

_MOST_GROUPS, _SAMPLES_IN_A_GROUP, _MOST_DIRECTIONS = 128, 60, 8


def can_refine(problem: Problem) -> bool:
    has_range = not all(each.states for each in problem.decisions)
    return has_range and not problem.is_sequential and not any(is_uncertain(problem, c) for c in problem.constraints)


def scores_of(
    problem: Problem, options: Options, actions: np.ndarray, dims: tuple[str, ...], sampling: Sampling
) -> np.ndarray:
    """`actions` lie over `dims`, and then over the decisions. What the constraints forbid scores minus infinity."""
    given = {each.name: Named(actions[..., index], dims) for index, each in enumerate(options.decisions)}
    values = problem.simulate(
        [problem.score.name, *(each.name for each in problem.constraints)], given, sampling
    ).values
    scores = np.broadcast_to(values[problem.score.name].over(dims), actions.shape[:-1])
    for each in problem.constraints:
        scores = np.where(values[each.name].over(dims) == 0, -np.inf, scores)
    return scores


def in_each_sample(
    problem: Problem, options: Options, start: np.ndarray, dims: tuple[str, ...], sampling: Sampling
) -> tuple[np.ndarray, np.ndarray]:
    """The best actions for each sample's own score, from its best option; and those scores."""
    return climb(problem, options, start, lambda actions: scores_of(problem, options, actions, dims, sampling))


def from_a_rule(
    problem: Problem, options: Options, expected: np.ndarray, folds: Folds, features: np.ndarray, sampling: Sampling
) -> list[np.ndarray]:
    """Scores of some ways to act off the grid, given what a rule `expected` of each option in each sample."""
    if options.ranges == 1:
        ways = [_between_levels(options, expected)]
    else:  # the grid is then too coarse to draw curves through
        ways = _by_group(problem, options, expected, folds, features, sampling)
    return [scores_of(problem, options, each, (SAMPLE,), sampling) for each in ways]


def _groups(expected: np.ndarray, count: int) -> np.ndarray:
    """Of the samples in which much the same is expected."""
    from scipy.cluster.vq import kmeans2, vq

    centred = expected[:, np.isfinite(expected[0])]
    centred = centred - centred.mean(axis=1, keepdims=True)
    some = centred[:: max(len(centred) // 8_192, 1)]
    main = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)[2][:_MOST_DIRECTIONS].T
    starts = np.random.default_rng(0).permutation(np.unique(some @ main, axis=0))[:count]
    with warnings.catch_warnings(action="ignore"):  # of a group that is left empty
        return np.unique(vq(centred @ main, kmeans2(some @ main, starts, minit="matrix")[0])[0], return_inverse=True)[1]


def _by_group(
    problem: Problem, options: Options, expected: np.ndarray, folds: Folds, features: np.ndarray, sampling: Sampling
) -> list[np.ndarray]:
    """Each half of a group finds its best actions, and the other half takes them: as they are, and smoothed."""
    half = folds.batches.labels % 2
    place = 2 * _groups(expected, int(np.clip(folds.independent // _SAMPLES_IN_A_GROUP, 2, _MOST_GROUPS))) + half
    members = coo_array((np.ones(len(place)), (place, np.arange(len(place)))), ((place.max() | 1) + 1, len(place)))
    is_open = np.isfinite(expected[0])
    start = np.flatnonzero(is_open)[(members @ expected[:, is_open]).argmax(axis=1)]
    found = climb(
        problem, options, start, lambda a: members @ scores_of(problem, options, a[place], (SAMPLE,), sampling)
    )[0]
    taken, smooth = (
        found[place ^ 1],
        Regression.fit(features, found[place], Batches(half), folds.independent).held_out(),
    )
    lower, upper = np.transpose([each.bounds for each in options.decisions])
    smooth = np.where([bool(each.states) for each in options.decisions], taken, np.clip(smooth, lower, upper))
    beyond = ~are_allowed(problem, options, smooth)
    # Back toward the middle of what is allowed, since the way to another point on the limit may lie outside it.
    middle = np.where([bool(each.states) for each in options.decisions], taken, options.rows[is_open].mean(axis=0))
    smooth[beyond] = at_the_limit(problem, options, middle[beyond], smooth[beyond])
    return [taken, smooth]


def _between_levels(options: Options, expected: np.ndarray) -> np.ndarray:
    """The top of the parabola through each sample's best level and its neighbours. `expected` is samples × options."""
    best, samples = expected.argmax(axis=1), np.arange(len(expected))
    actions, where = options.rows[best], np.unravel_index(best, options.shape)
    for index, axis in enumerate(options.axes):
        ((decision, levels),) = axis.items()
        if decision.states:
            continue
        middle, stride = np.clip(where[index], 1, len(levels) - 2), int(np.prod(options.shape[index + 1 :]))
        x0, x1, x2 = (levels[middle + side] for side in (-1, 0, 1))
        y0, y1, y2 = (expected[samples, best + (middle + side - where[index]) * stride] for side in (-1, 0, 1))
        with np.errstate(all="ignore"):
            slope, bend = (y1 - y0) / (x1 - x0), ((y2 - y1) / (x2 - x1) - (y1 - y0) / (x1 - x0)) / (x2 - x0)
            top = (x0 + x1) / 2 - slope / (2 * bend)
        actions[:, index] = np.where(np.isfinite(top) & (bend < 0), np.clip(top, x0, x2), actions[:, index])
    return actions
