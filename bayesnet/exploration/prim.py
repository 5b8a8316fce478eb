"""The patient rule induction method (Friedman and Fisher 1999): peel a box down to where the cases are."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

type Limit = tuple[float, float] | frozenset[float]  # inclusive ends, or the labels that are allowed
type Limits = dict[str, Limit]

_PEEL = 0.05


def within(values: np.ndarray, limit: Limit) -> np.ndarray:
    return np.isin(values, list(limit)) if isinstance(limit, frozenset) else (values >= limit[0]) & (values <= limit[1])


def inside(factors: Mapping[str, np.ndarray], limits: Limits) -> np.ndarray:
    mask = np.ones(len(next(iter(factors.values()))), dtype=bool)
    for name, limit in limits.items():
        mask &= within(factors[name], limit)
    return mask


def _peels(values: np.ndarray, order: np.ndarray, limit: Limit | None, kind: str) -> Iterator[tuple[np.ndarray, Limit]]:
    """The rows that each possible peel of one factor removes, and the limit that it leaves."""
    if kind == "label":
        present = np.unique(own := values[order])
        yield from ((order[own == each], frozenset(present) - {each}) for each in present)
        return
    low = high = max(int(_PEEL * len(order)), 1)
    if kind == "tied":
        own = values[order]
        low, high = int(np.searchsorted(own, own[low - 1], "right")), len(own) - int(np.searchsorted(own, own[-high]))
    lower, upper = limit if isinstance(limit, tuple) else (-np.inf, np.inf)
    if low < len(order):
        yield order[:low], (float(values[order[low]]), upper)
    if high < len(order):
        yield order[-high:], (lower, float(values[order[-high - 1]]))


def peel(factors: Mapping[str, np.ndarray], labelled: Collection[str], cases: np.ndarray) -> list[Limits]:
    """Ever smaller boxes, from the whole space on. Each factor is sorted once, so a peel reads only its ends."""
    orders = np.stack([np.argsort(each) for each in factors.values()]).astype(np.int32)
    kinds = [
        "label" if name in labelled else "tied" if (np.diff(values[order]) == 0).any() else "plain"
        for (name, values), order in zip(factors.items(), orders, strict=True)
    ]
    fewest = max(min(_PEEL * len(cases), cases.sum() / 4), 5)
    boxes, alive, hits = [dict[str, Limit]()], np.ones(len(cases), dtype=bool), int(cases.sum())
    while 0 < hits < (size := orders.shape[1]):
        options = [
            ((hits / size - np.count_nonzero(cases[rows]) / len(rows)) / (size - len(rows)), name, rows, limit)
            for (name, values), order, kind in zip(factors.items(), orders, kinds, strict=True)
            for rows, limit in _peels(values, order, boxes[-1].get(name), kind)
            if size - len(rows) >= fewest
        ]
        if not options or (best := max(options, key=lambda each: each[0]))[0] <= 0:
            break
        _, name, rows, limit = best
        boxes.append(boxes[-1] | {name: limit})
        alive[rows], hits = False, hits - int(cases[rows].sum())
        orders = np.compress(alive.take(orders.ravel()), orders).reshape(len(orders), -1)
    return boxes


def pasted(factors: Mapping[str, np.ndarray], cases: np.ndarray, limits: Limits, density: float) -> Limits:
    """Drop the limits that the box does as well without, and then widen the others as far as keeps its density."""
    limits = dict(limits)
    while limits:
        dense = min(density, cases[inside(factors, limits)].mean())
        without = {
            name: cases[inside(factors, {k: v for k, v in limits.items() if k != name})].mean() for name in limits
        }
        if without[weakest := max(without, key=without.__getitem__)] < dense:
            break
        del limits[weakest]
    for name in list(limits):
        for side, sign in ((0, -1), (1, 1)) if isinstance(limits[name], tuple) else ():
            ends, values, here = list(limits[name]), factors[name], inside(factors, limits)
            others = inside(factors, {key: each for key, each in limits.items() if key != name})
            beyond = np.flatnonzero(others & (sign * values > sign * ends[side]))
            beyond = beyond[np.argsort(sign * values[beyond])]
            gained = np.cumsum(cases[beyond] - max(density, 0.5))
            is_end = np.diff(values[beyond], append=np.inf) != 0
            if len(beyond) and gained[best := int(np.argmax(np.where(is_end, gained, -np.inf)))] > 0 and here.any():
                ends[side] = sign * np.inf if best == len(beyond) - 1 else float(values[beyond[best]])
                limits[name] = ends[0], ends[1]
    return {name: each for name, each in limits.items() if each != (-np.inf, np.inf)}
