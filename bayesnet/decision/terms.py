"""Grow the terms of a regression: only those that the samples support.

Few features start from a full quadratic. Further terms are hinges, steps and products, chosen one
at a time, and each only if it explains more than chance would.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from operator import itemgetter

import numpy as np

type Term = Callable[[np.ndarray], np.ndarray]  # from features × samples to one value for each sample

MOST_STATES = 12  # of a feature that is treated as unordered
_KNOTS = (0.004, 0.02, 0.07, 0.18, 0.33, 0.5, 0.67, 0.82, 0.93, 0.98, 0.996)
_MOST_TERMS, _PASSES, _PRODUCTS_PER_PASS = 80, 4, 16
_SCREENING_SAMPLES = 32_768


def _is_state(index: int, state: float, features: np.ndarray) -> np.ndarray:
    return (features[index] == state).astype(float)


def _hinge(variable: Term, cut: float, side: int, features: np.ndarray) -> np.ndarray:
    return np.maximum(side * (variable(features) - cut), 0)


def _curves(variable: Term, values: np.ndarray, knots: Sequence[float]) -> list[Term]:
    """A line first, then a bounded line, a parabola and hinges that point outward."""
    centre, scale = values.mean(), values.std()
    low, middle, high, *cuts = np.quantile(values[:_SCREENING_SAMPLES], [0.1, 0.5, 0.9, *knots])
    width = (high - low) or scale
    terms: list[Term] = [
        lambda x: (variable(x) - centre) / scale,
        lambda x: np.tanh((variable(x) - middle) / width * 2),
        lambda x: np.square((variable(x) - centre) / scale),
    ]
    for cut in np.unique(cuts):
        terms.append(partial(_hinge, variable, cut, 1 if cut >= middle else -1))
    return terms


class _Growth:
    """A pool of candidate terms, with their inner products."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, independent: float) -> None:
        self.features, self.independent = features, independent
        self.targets = targets - targets.mean(axis=1, keepdims=True)
        self.terms: list[Term] = []
        self.blocks: list[np.ndarray] = []
        self.columns: list[np.ndarray] = []  # centred, and of length one
        self.lengths: list[float] = []  # before that
        self.gram, self.cross = np.empty((0, 0)), np.empty((0, len(targets)))

    def add(self, terms: Sequence[Term]) -> list[int]:
        block = np.empty((len(terms), self.features.shape[1]))
        for row, term in zip(block, terms, strict=True):
            row[:] = term(self.features)
            row -= row.mean()
            self.lengths.append(math.sqrt(row @ row) or 1)
            row /= self.lengths[-1]
        self.blocks.append(block)
        new = np.vstack([each @ block.T for each in self.blocks])
        self.gram = np.block([[self.gram, new[: len(self.terms)]], [new.T]])
        self.cross = np.vstack([self.cross, block @ self.targets.T])
        self.terms += terms
        self.columns += list(block)
        return list(range(len(self.terms) - len(terms), len(self.terms)))

    def select(self, forced: Sequence[int]) -> list[int]:
        gram, cross, chosen = self.gram.copy(), self.cross.copy(), list[int]()
        total = np.vecdot(self.targets, self.targets)
        left, waiting = total.copy(), list(forced)
        hurdle = math.log(self.independent) + 2 * math.log(len(total))
        while len(chosen) < min(_MOST_TERMS, self.independent / 10):
            novelty = np.diag(gram)
            merit = (cross**2 / (left + 1e-12 * total + 1e-300)).max(axis=1) / np.where(novelty > 1e-7, novelty, np.inf)
            waiting = [each for each in waiting if novelty[each] > 1e-7]
            best = waiting[0] if waiting else int(merit.argmax())
            if not waiting and not merit[best] * self.independent > hurdle:
                break
            left = np.maximum(left - cross[best] ** 2 / novelty[best], 0)
            share = gram[:, best] / novelty[best]
            cross, gram = cross - np.outer(share, cross[best]), gram - np.outer(share, gram[best])
            chosen.append(best)
            if (left <= 1e-12 * total).all():
                break
        return chosen

    def coefficients(self, chosen: Sequence[int]) -> np.ndarray:
        return np.linalg.solve(self.gram[np.ix_(chosen, chosen)], self.cross[chosen]) if chosen else self.cross[:0]

    def index(self, among: Sequence[int]) -> Term:
        """The fit of the first target by some terms, as a variable of its own."""
        terms = [self.terms[each] for each in among]
        weights = np.linalg.lstsq(self.gram[np.ix_(among, among)], self.cross[among, 0])[0] / np.take(
            self.lengths, among
        )
        features, values = self.features, weights @ np.array([term(self.features) for term in terms])
        return lambda x: values if x is features else weights @ np.array([term(x) for term in terms])

    def residuals(self, chosen: Sequence[int], count: int) -> np.ndarray:
        residuals = self.targets[:count].copy()
        for index, weights in zip(chosen, self.coefficients(chosen), strict=True):
            residuals -= weights[:count, None] * self.columns[index]
        return residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-300)

    def promising_products(self, among: Sequence[int], residuals: np.ndarray, tried: set) -> list[Term]:
        block = (
            np.array([self.columns[each][:_SCREENING_SAMPLES] for each in among], np.float32) * len(residuals[0]) ** 0.5
        )
        squares = np.square(block)
        some = residuals[:, :_SCREENING_SAMPLES].astype(np.float32)
        merit = np.max([np.square((block * each) @ block.T) for each in some], axis=0) / (squares @ squares.T + 1e-20)
        first, second = np.triu_indices(len(among))
        pairs = [tuple(sorted((among[first[i]], among[second[i]]))) for i in np.argsort(-merit[first, second])]
        fresh = [pair for pair in pairs if pair not in tried][:_PRODUCTS_PER_PASS]
        tried.update(fresh)
        return [self.product(*pair) for pair in fresh]

    def product(self, first: int, second: int) -> Term:
        a, b, some = self.terms[first], self.terms[second], self.features[:, :4_096]
        centre_a, centre_b = a(some).mean(), b(some).mean()
        return lambda x: (a(x) - centre_a) * (b(x) - centre_b)


def _best_step(variable: Term, ordered: np.ndarray, order: np.ndarray, residuals: np.ndarray) -> Term:
    """At the value where the residuals jump most."""
    below = np.arange(1, len(order))
    merit = np.square(np.cumsum(residuals[:, order], axis=1)[:, :-1]).max(axis=0) / (
        (below + 20.0) * (len(order) - below + 20)
    )
    at = int(np.where(np.diff(ordered) > 0, merit, -1).argmax())
    cut = (ordered[at] + ordered[at + 1]) / 2
    return lambda x: (variable(x) > cut).astype(float)


def choose_terms(
    features: np.ndarray, targets: np.ndarray, independent: float, unordered: Sequence[bool]
) -> list[Term]:
    growth = _Growth(features, targets, independent)
    knots = _KNOTS if len(features) <= 3 else _KNOTS[1::2] if len(features) <= 12 else _KNOTS[2::3]
    basic: list[int] = []  # the terms that products are made from, whether or not they are chosen
    lines: list[int] = []
    parabolas: dict[int, int] = {}  # by line
    sortings: list[tuple[Term, np.ndarray, np.ndarray]] = []

    def add_variable(variable: Term, values: np.ndarray) -> list[int]:
        order = np.argsort(values)
        sortings.append((variable, values[order], order))
        return growth.add(_curves(variable, values, knots))

    for index, values in enumerate(features):
        if not np.ptp(values):
            continue
        if unordered[index] or (len(np.unique(values[:500])) <= MOST_STATES and len(np.unique(values)) <= MOST_STATES):
            states = growth.add([partial(_is_state, index, state) for state in np.unique(values)])
            basic += states
            lines += states[1:]
        else:
            line, bounded, parabola, *_ = add_variable(itemgetter(index), values)
            basic += [line, bounded] if len(features) <= 12 else [line]
            lines.append(line)
            parabolas[line] = parabola
    if not basic:
        return []
    forced, tried = lines if len(lines) <= 8 else [], set[tuple]()
    if forced and len(parabolas) <= 4:
        # A term that is only sometimes chosen adds more error than one that is always there.
        tried.update(pairs := list(combinations(parabolas, 2)))
        forced = [*forced, *parabolas.values(), *growth.add([growth.product(*pair) for pair in pairs])]
    chosen = growth.select(forced)
    for count in range(_PASSES):
        known, residuals = len(growth.terms), growth.residuals(chosen, 2)
        if count < 2 and len(sortings) > 1 and chosen:
            # A kink that is oblique to the features lies across their best line, or across the fit so far.
            along = growth.index(chosen if count else lines)
            if np.ptp(values := along(features)):
                add_variable(along, values)
        steps = [_best_step(*each, residuals) for each in sortings[-13:]]
        products = (
            growth.promising_products(list(dict.fromkeys([*basic, *chosen[:24]])), residuals, tried)
            if len(features) > 1
            else []
        )
        if steps or products:
            growth.add([*steps, *products])
        chosen = growth.select(forced)
        if all(each < known for each in chosen):
            break
    return [growth.terms[each] for each in chosen]
