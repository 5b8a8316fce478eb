"""Move an informed choice off its grid, where decisions have ranges. Each sample then has actions of its own."""

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.constraints import is_uncertain
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.samples import Sampling

_CLIMBS = 14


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


def climb(
    problem: Problem, options: Options, start: np.ndarray, dims: tuple[str, ...], sampling: Sampling
) -> tuple[np.ndarray, np.ndarray]:
    """A pattern search in every sample at once, from the best point of the grid: its actions, and their scores."""
    actions = options.rows[start]
    scores = scores_of(problem, options, actions, dims, sampling)
    ranges = [(index, each) for index, each in enumerate(options.decisions) if not each.states]
    steps = {index: np.full(start.shape, np.diff(np.unique(options.rows[:, index])).max() / 2) for index, _ in ranges}
    for _ in range(_CLIMBS):
        for index, each in ranges:
            moved = np.zeros(start.shape, bool)
            for side in (1, -1):
                trial = actions.copy()
                trial[..., index] = np.clip(actions[..., index] + side * steps[index], *each.bounds)
                found = scores_of(problem, options, trial, dims, sampling)
                better = found > scores
                actions, scores, moved = (
                    np.where(better[..., None], trial, actions),
                    np.maximum(found, scores),
                    moved | better,
                )
            # A sample at the edge of the grid may have far to go.
            beyond = (actions[..., index] > options.rows[:, index].max()) | (
                actions[..., index] < options.rows[:, index].min()
            )
            steps[index] = steps[index] * np.where(moved, np.where(beyond, 2, 0.7), 0.4)
    return actions, scores


def between_levels(options: Options, expected: np.ndarray) -> np.ndarray:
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
