"""The value of information where each label is chosen for apart: the sum of what it gains at each."""

import math
from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np
from scipy import special, stats

from bayesnet.decision import features
from bayesnet.decision.advantage import Informed, compare
from bayesnet.decision.folds import Folds, folds_for
from bayesnet.decision.informed import left_unknown
from bayesnet.decision.montecarlo import Batches, error_from
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.problem import Problem
from bayesnet.decision.regression import Regression
from bayesnet.decision.rules import Rule
from bayesnet.decision.separation import Separation
from bayesnet.samples import HALF, SAMPLES_PER_ROUND, Sampling, thinning
from bayesnet.spec.nodes import Decision
from bayesnet.threads import mapped, single_threaded

_MOST_CELLS, _INNER, _BINS, _ZOOMS, _MOST_GAPS = 30_000_000, 128, 8, 6, 3


def _against_fixed(chosen: np.ndarray, terms: np.ndarray, batch: np.ndarray, shortfall: float = 0.0) -> Informed:
    """`chosen` is samples × cells, and `terms` samples × options × cells."""
    fixed = terms[:, terms.mean(axis=0).argmax(axis=0), np.arange(terms.shape[-1])].mean(axis=1, keepdims=True)
    return compare(
        chosen.mean(axis=1), Outcomes(fixed, fixed, None, Batches(batch)), np.ones(1, bool), np.ones(1), shortfall
    )


def _bears_on(seen: np.ndarray, terms: np.ndarray, batches: Batches) -> np.ndarray:
    """For each cell, whether a gap between its options varies with any feature by more than the batches differ."""
    bears, degrees = np.zeros(terms.shape[-1], bool), (_BINS - 1, (_BINS - 1) * (len(batches.members) - 1))
    for feature in seen:
        bins = np.eye(_BINS)[((stats.rankdata(feature) - 1) * _BINS // len(feature)).astype(int)]
        totals = np.array([np.tensordot((bins[k] - bins[k].mean(axis=0)).T, terms[k], 1) for k in batches.members])
        gaps = totals[:, :, 1:] - totals[:, :, :1]
        found, noise = (np.square(each).sum(axis=0) for each in (gaps.mean(axis=0), error_from(gaps)))
        rounding = np.square(1e-10 * len(terms) * abs(terms[:64]).max(axis=(0, 1)))
        bears |= (found > special.fdtri(*degrees, 0.99) * noise + rounding).any(axis=0)
    return bears


def _from_other_labels(own: Sequence[np.ndarray], terms: np.ndarray, folds: Folds) -> list[np.ndarray]:
    """For each cell, the parts of its leading gaps that follow what is known at other labels, if any do."""
    samples, _, cells = terms.shape
    order = np.argsort(-terms.mean(axis=0), axis=0, kind="stable")[: _MOST_GAPS + 1]
    gaps = terms[:, order[1:], np.arange(cells)] - terms[:, order[:1], np.arange(cells)]
    left = np.empty(gaps.shape)
    for cell in range(cells):
        near = np.column_stack([np.ones(samples), *_near(own, cell)])
        left[..., cell] = gaps[..., cell] - near @ np.linalg.lstsq(near.T @ near, near.T @ gaps[..., cell])[0]
    elements = np.hstack(own).T
    lines = Regression(elements, left.reshape(samples, -1), folds.batches, [*map(itemgetter, range(len(elements)))])
    fitted = lines.held_out().reshape(left.shape)
    agreement = fitted * left
    is_real = agreement.mean(axis=0) > 3 * folds.batches.error_of_mean(agreement) + 1e-9 * gaps.var(axis=0)
    return [fitted[:, is_real[:, cell], cell].T for cell in range(cells)]


def _near(own: Sequence[np.ndarray], cell: int) -> list[np.ndarray]:
    """Of what is known at every label, its own element, and the mean of all."""
    return [x for each in own for x in (each[:, cell], each.mean(axis=1))]


def _respaced(levels: np.ndarray, best: np.ndarray, now: float) -> np.ndarray:
    """As many levels, closest together where the `best` of them are commonest."""
    counts = np.bincount(np.append(best, abs(levels - now).argmin()), minlength=len(levels))
    shares = np.sqrt((counts[1:] + counts[:-1]) * np.diff(levels))
    first, last = np.flatnonzero(counts[1:] + counts[:-1])[[0, -1]]
    totals = np.append(0, np.cumsum(shares[first : last + 1]))
    return np.interp(np.linspace(0, totals[-1], len(levels)), totals, levels[first : last + 2])


def _levels(separation: Separation, chosen: Mapping[Decision, float]) -> tuple[dict[str, np.ndarray], float]:
    """For each range, levels across the part that can be best at each label; and what may be lost between them."""
    ranges = separation.ranges
    levels = separation.levels(65 if len(ranges) == 1 else 9)
    now = {name: np.array([chosen[each] for each in separation.by_cell(name)]) for name in ranges}
    shape, coarseness = [len(each) for each in levels.values()], 0.0
    is_even = (np.indices(shape)[[name in ranges for name in levels]] % 2 == 0).all(axis=0).ravel()
    rough = Sampling(thin=thinning(SAMPLES_PER_ROUND * separation.cells * math.prod(shape), _MOST_CELLS / 8, 128))
    for turns_left in reversed(range(_ZOOMS if ranges else 0)):
        terms = separation.terms(separation.problem.score.name, levels, rough)[0][:, 0]
        # Twice the step loses at least twice as much.
        coarseness = float((terms.max(axis=1) - terms[:, is_even].max(axis=1)).mean())
        for name, best in zip(list(levels), np.unravel_index(terms.argmax(axis=1), shape), strict=True):
            if name in ranges and turns_left:
                levels[name] = np.column_stack(list(map(_respaced, levels[name].T, best.T, now[name])))
    return levels | {name: np.vstack([levels[name], now[name]]) for name in ranges}, coarseness


@single_threaded()
def by_label(
    problem: Problem, separation: Separation, known: Sequence[str], chosen: Mapping[Decision, float]
) -> Informed:
    """`chosen` is the choice without the information."""
    levels, coarseness = _levels(separation, chosen)
    found = _on_levels(problem, separation, known, levels)
    return found.with_doubt(min(coarseness, abs(found.gain)))


def _on_levels(
    problem: Problem, separation: Separation, known: Sequence[str], levels: Mapping[str, np.ndarray]
) -> Informed:
    spec, score = problem.spec, separation.problem.score.name
    size = SAMPLES_PER_ROUND * separation.cells * math.prod(map(len, levels.values()))
    left, can_average = left_unknown(problem, known)
    if left and can_average and any(spec.dims[name] for name in known):
        sampling = Sampling(thin=thinning(_INNER * size, _MOST_CELLS, 128), averaged=left, inner=_INNER)
        halves, simulation = separation.terms(score, levels, sampling, HALF)
        halves = halves[:, :, 0]
        scored = np.take_along_axis(halves[::-1], halves.argmax(axis=2)[:, :, None], axis=2)[:, :, 0].mean(axis=0)
        shortfall = float((halves.mean(axis=0).max(axis=1) - scored).mean() * 2 / 3)
        return _against_fixed(scored, halves.mean(axis=0), simulation.batch, shortfall)
    sampling = Sampling(range(int(np.clip(_MOST_CELLS // size, 1, 4))), thinning(size, _MOST_CELLS, 128))
    terms, simulation = separation.terms(score, levels, sampling)
    terms = terms[:, 0]
    if not left:
        return _against_fixed(terms.max(axis=1), terms, simulation.batch)

    everywhere = [
        n
        for n in known
        if {*spec.dims[n]} == {*separation.dims} and not spec.functions_of(spec[n]) and n not in spec.labels
    ]
    values = problem.simulate(everywhere, {}, sampling).values.values()
    shape = (len(terms), *separation.axes.values())
    own = [
        np.broadcast_to(each.over((each.dims[0], *separation.dims)), shape).reshape(len(terms), -1) for each in values
    ]
    found = features.revealed(problem, [name for name in known if name not in everywhere], Options(), sampling)
    folds, shared = folds_for(problem, known, sampling, Batches(simulation.batch)), [each.values.data for each in found]
    chosen = terms[:, terms.mean(axis=0).argmax(axis=0), np.arange(separation.cells)]
    unordered, is_open = [each.states is not None for each in found], np.ones(terms.shape[1], bool)
    # What several things bear on together, each alone may not.
    is_screened = len(known) == 1 and not spec.dims[known[0]]
    matters = _bears_on(np.array(shared), terms, folds.batches) if is_screened else np.ones(separation.cells, bool)
    afar = _from_other_labels(own, terms, folds) if own else [np.empty(0)] * separation.cells

    def picks(cell: int) -> np.ndarray:
        seen = np.array([*shared, *_near(own, cell), *afar[cell]])
        return Rule.fit(seen, terms[..., cell], is_open, *folds, unordered).held_out

    cells = np.flatnonzero(matters).tolist()
    for cell, picked in zip(cells, mapped(picks, cells), strict=True):
        chosen[:, cell] = terms[np.arange(len(terms)), picked, cell]
    return _against_fixed(chosen, terms, folds.batches.labels).of_a_fitted_rule()
