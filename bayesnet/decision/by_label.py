"""Choose for each label apart, where the criterion adds up over them; under limits, by integer programming."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import eye_array, kron

from bayesnet.decision.constraints import allowed
from bayesnet.decision.montecarlo import Batches, error_from
from bayesnet.decision.options import Options, describe
from bayesnet.decision.problem import UNSETTLED
from bayesnet.decision.separation import Separation
from bayesnet.samples import BATCHES, SAMPLES_PER_ROUND, Sampling, thinning
from bayesnet.silence import OUTPUT, silenced

_CELLS_AT_ONCE, _MOST_ROUNDS = 30_000_000, 4
_FEWEST_ZOOMS, _MOST_ZOOMS, _PRECISION = 5, 20, 3e-4
_RIVALS = 20
_SECONDS_FOR_THE_PROGRAM = 60


@dataclass
class Shortlist:
    options: Options  # the best for each shared option, and then the nearest rivals of the best of all
    optima: int
    table: pd.DataFrame  # a row for each label


def _batch_means(separation: Separation, levels: Mapping[str, np.ndarray], stressed: bool, rounds: int) -> np.ndarray:
    """batches × shared options × options × cells: each label's part in the expected score."""
    size = SAMPLES_PER_ROUND * separation.cells * separation.shared.count * math.prod(map(len, levels.values()))
    thin = thinning(size, _CELLS_AT_ONCE, SAMPLES_PER_ROUND // (4 * BATCHES))
    found = []
    for round_ in range(min(rounds, max(4 * _CELLS_AT_ONCE * thin // size, 1))):
        sampling = Sampling(range(round_, round_ + 1), thin, stressed=stressed)
        terms, simulation = separation.terms(separation.problem.score.name, levels, sampling)
        weights = simulation.weights
        members = Batches(simulation.batch).members
        found.append([np.average(terms[each], 0, None if weights is None else weights[each]) for each in members])
    return np.mean(found, axis=0) / separation.cells


def _within_limits(
    separation: Separation, levels: Mapping[str, np.ndarray], means: np.ndarray
) -> list[np.ndarray | None]:
    """For each shared option, the option at each label, if the limits can be met."""
    excesses = [separation.terms(name, levels, Sampling(thin=1_024))[0][0] for name, _ in separation.limits]
    picks: list[np.ndarray | None] = []
    for index, own in enumerate(means):
        constraints = [LinearConstraint(kron(np.ones((1, len(own))), eye_array(separation.cells)), 1, 1)]
        for excess, (_, sense) in zip(excesses, separation.limits, strict=True):
            scaled = excess[index].ravel() / (abs(excess[index]).max() or 1) * 1e4
            constraints.append(
                LinearConstraint(scaled, -np.inf if sense == "<=" else 0, np.inf if sense == ">=" else 0)
            )
        regret = (own.max(axis=0) - own).ravel()
        options = {
            "time_limit": _SECONDS_FOR_THE_PROGRAM / len(means),
            "mip_rel_gap": 1e-4 if separation.ranges else 1e-7,
        }
        with silenced(OUTPUT):  # HiGHS prints remarks of its own, which would spoil a command's JSON
            result = milp(
                regret / (regret.max() or 1),
                integrality=1,
                bounds=Bounds(0, 1),
                constraints=constraints,
                options=options,
            )
        if result.status == 1:
            separation.problem.warn(UNSETTLED)
        picks.append(None if result.x is None else result.x.reshape(own.shape).argmax(axis=0))
    return picks


def _picks(
    separation: Separation, levels: Mapping[str, np.ndarray], means: np.ndarray
) -> tuple[list[np.ndarray], list[bool]]:
    """For each shared option, the best option at each label, and whether those meet the limits."""
    limited = _within_limits(separation, levels, means) if separation.limits else list(means.argmax(axis=1))
    picks = [own.argmax(axis=0) if pick is None else pick for own, pick in zip(means, limited, strict=True)]
    return picks, [pick is not None for pick in limited]


def _values(levels: Mapping[str, np.ndarray], picks: np.ndarray) -> dict[str, np.ndarray]:
    """For each node of choices, its value in each cell."""
    indices = np.unravel_index(picks, [len(each) for each in levels.values()])
    return {name: each[at, np.arange(len(picks))] for (name, each), at in zip(levels.items(), indices, strict=True)}


def _zoomed(separation: Separation, stressed: bool) -> dict[str, np.ndarray]:
    """Levels that close in on each label's best value in a range, for each shared option."""
    ranges = separation.ranges
    levels = whole = separation.levels(21 if len(ranges) == 1 else 7)
    steps = {name: whole[name][1] - whole[name][0] for name in ranges}
    for zoom in range(1, _MOST_ZOOMS * bool(ranges)):
        means = _batch_means(separation, levels, stressed, 1).mean(axis=0)
        centres = [_values(levels, each) for each in _picks(separation, levels, means)[0]]
        around = np.linspace(-1, 1, 7)[:, None]
        levels = levels | {
            name: np.clip(np.vstack([each[name] + steps[name] * around for each in centres]), *whole[name][[0, -1]])
            for name in ranges
        }
        steps = {name: each / 3 for name, each in steps.items()}
        # A range may be far wider than its best values, as where a budget is shared.
        sizes = {name: max(abs(each[name]).max() for each in centres) for name in ranges}
        if zoom >= _FEWEST_ZOOMS and all(steps[name].max() <= _PRECISION * sizes[name] for name in ranges):
            break
    return levels


def _open_shared(separation: Separation) -> np.ndarray:
    """Which shared options meet the constraints that are on them alone."""
    problem = separation.problem
    others = [each for each in problem.constraints if any(d.owner for d in problem.spec.decisions_above(each))]
    return allowed(replace(problem, waived=(*problem.waived, *others)), separation.shared).mask


def shortlist(separation: Separation, stressed: bool) -> Shortlist:
    levels, cells = _zoomed(separation, stressed), np.arange(separation.cells)
    by_batch = _batch_means(separation, levels, stressed, _MOST_ROUNDS)
    means = by_batch.mean(axis=0)
    picks, is_within = _picks(separation, levels, means)
    is_open = _open_shared(separation) & is_within
    order = np.lexsort(([-own[pick, cells].sum() for own, pick in zip(means, picks, strict=True)], ~is_open))[:_RIVALS]
    top, best = order[0], picks[order[0]]
    gaps = by_batch[:, top, best, cells][:, None] - by_batch[:, top]
    others = np.where(np.arange(means.shape[1])[:, None] == best, np.inf, gaps.mean(axis=0))
    second = others.argmin(axis=0)
    is_listed = not separation.ranges and means.shape[1] > 1
    close = np.argsort(abs(others[second, cells]), kind="stable")[: _RIVALS * is_listed]
    candidates = [(each, picks[each]) for each in order] + [(top, np.where(cells == at, second, best)) for at in close]

    decisions = [*separation.shared.decisions, *(each for name in levels for each in separation.by_cell(name))]
    rows = [np.hstack([separation.shared.rows[shared], *_values(levels, pick).values()]) for shared, pick in candidates]

    def labelled(pick: np.ndarray) -> dict[str, list]:
        return {
            name: list(map(separation.choices[name][0].label_of, each)) for name, each in _values(levels, pick).items()
        }

    columns: dict[str, object] = dict(labelled(best))
    if is_listed and not separation.limits:
        columns["next_best"] = [describe(each) for each in pd.DataFrame(labelled(second)).to_dict("records")]
        columns |= {"gap": others[second, cells], "gap_se": error_from(gaps[:, second, cells])}
    labels = [separation.problem.spec.coords[dim].labels for dim in separation.dims]
    index = (
        pd.MultiIndex.from_product(labels, names=separation.dims)
        if len(labels) > 1
        else pd.Index(labels[0], name=separation.dims[0])
    )
    return Shortlist(Options.listed(decisions, np.array(rows)), len(order), pd.DataFrame(columns, index))
