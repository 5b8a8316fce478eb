"""Many small searches over the ranges at once, each with its own actions and its own score."""

from collections.abc import Callable

import numpy as np

from bayesnet.arrays import ROW, Named
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.samples import ONE_SAMPLE, SAMPLE

_FEWEST_SWEEPS, _MOST_SWEEPS, _SETTLED = 14, 60, 2e-4
_HALVINGS = 12


def are_allowed(problem: Problem, options: Options, actions: np.ndarray) -> np.ndarray:
    """For each row of actions, whether it meets the constraints, which must be certain."""
    given = {each.name: Named(column, (ROW,)) for each, column in zip(options.decisions, actions.T, strict=True)}
    values = problem.simulate([each.name for each in problem.constraints], given, ONE_SAMPLE).values
    holds = [np.broadcast_to(each.over((SAMPLE, ROW))[0] != 0, len(actions)) for each in values.values()]
    return np.all([np.ones(len(actions), bool), *holds], axis=0)


def at_the_limit(problem: Problem, options: Options, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The last allowed actions on the way from some that are allowed to some that are not."""
    for _ in range(_HALVINGS if len(inside) else 0):
        middle = (inside + outside) / 2
        holds = are_allowed(problem, options, middle)[:, None]
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return inside


def _traded(problem: Problem, options: Options, actions: np.ndarray, moved: int) -> np.ndarray:
    """With the other ranges shrunk or grown together until a limit binds, as when a budget is shared anew."""
    flat = actions.reshape(-1, actions.shape[-1])
    lower, upper = np.transpose([each.bounds for each in options.decisions])
    is_other = [not each.states and index != moved for index, each in enumerate(options.decisions)]
    holds, far = are_allowed(problem, options, flat), flat
    for end in (np.minimum(2 * flat - lower, upper), lower):
        end = np.where(is_other, end, flat)
        far = np.where((are_allowed(problem, options, end) != holds)[:, None], end, far)
    crosses, traded = (far != flat).any(axis=1), flat.copy()
    ends = np.where(holds[:, None], [flat, far], [far, flat])[:, crosses]
    traded[crosses] = at_the_limit(problem, options, *ends)
    return traded.reshape(actions.shape)


def climb(
    problem: Problem, options: Options, start: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A pattern search from each of the options at `start`: the actions that it reaches, and their scores."""
    rows = options.rows
    actions, scores = rows[start], score(rows[start])
    ranges = [(index, each) for index, each in enumerate(options.decisions) if not each.states]
    steps = {index: np.full(start.shape, np.diff(np.unique(rows[:, index])).max() / 2) for index, _ in ranges}
    is_joint, means = len(ranges) > 1, [scores.mean()]
    for sweep in range(1, _MOST_SWEEPS + 1):
        for index, each in ranges:
            before = scores
            for side in (1, -1):
                trial = actions.copy()
                trial[..., index] = np.clip(actions[..., index] + side * steps[index], *each.bounds)
                trades = is_joint and bool(problem.constraints)
                for tried in [trial, _traded(problem, options, trial, index)] if trades else [trial]:
                    better = (found := score(tried)) > scores
                    actions, scores = np.where(better[..., None], tried, actions), np.maximum(found, scores)
            # A search at the edge of the grid may have far to go, and so may one along a ridge.
            beyond = (actions[..., index] > rows[:, index].max()) | (actions[..., index] < rows[:, index].min())
            steps[index] *= np.where(scores > before, np.where(beyond, 2, 1.2 if is_joint else 0.7), 0.4)
        means.append(scores.mean())
        if sweep >= _FEWEST_SWEEPS and not (is_joint and means[-1] - means[-3] > _SETTLED * (means[-1] - means[0])):
            break
    return actions, scores
