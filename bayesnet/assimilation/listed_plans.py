"""Search for the best plan of listed options, for many ensembles at once. Plans are labels × rows × ensembles."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bayesnet.assimilation.planning import Outlook

_SWEEPS, _MOST_PATHS = 3, 32

type Levels = Sequence[np.ndarray]  # the options of one row, at each label


def best(outlook: "Outlook", plans: np.ndarray, levels: Mapping[int, Levels]) -> np.ndarray:
    """Each of these rows in turn is planned afresh and then adjusted, with the others held."""
    plans = plans.copy()
    for row, own in levels.items():
        plans[:, row] = [_nearest(plan, each) for plan, each in zip(plans[:, row], own, strict=True)]
    for sweep in range(_SWEEPS):
        before = plans
        for row, own in levels.items():
            if not sweep or len(levels) > 1:
                plans = outlook.best_of(np.stack([plans, _programmed(outlook, plans, row, own)], axis=-1))
                before = plans if len(levels) == 1 else before
            for ahead in range(len(plans)):
                plans = outlook.best_of(_neighbours(plans, ahead, row, own))
        if (plans == before).all():
            break
    return plans


def _nearest(values: np.ndarray, options: np.ndarray) -> np.ndarray:
    return options[abs(values[..., None] - options).argmin(axis=-1)]


def _neighbours(plans: np.ndarray, ahead: int, row: int, levels: Levels) -> np.ndarray:
    """With each option at one label, and with that label's action and the next one's swapped."""
    found = np.repeat(plans[..., None], len(levels[ahead]) + 1, axis=-1)
    found[ahead, row, :, 1:] = levels[ahead]
    if ahead + 1 < len(plans):
        found[ahead, row, :, 0] = _nearest(plans[ahead + 1, row], levels[ahead])
        found[ahead + 1, row, :, 0] = _nearest(plans[ahead, row], levels[ahead + 1])
    return np.concatenate([plans[..., None], found], axis=-1)  # so that a tie changes nothing


def _programmed(outlook: "Outlook", plans: np.ndarray, row: int, levels: Levels) -> np.ndarray:
    """Dynamic programming, forward: of the paths that reach about the same state, only the cheapest goes on."""
    ensembles = np.arange(plans.shape[-1])[:, None]
    states, costs, paths = outlook.states[:, :, None], np.zeros(ensembles.shape), plans[..., None]
    for ahead, options in enumerate(levels):
        parents = np.repeat(np.arange(costs.shape[1]), len(options))
        paths = paths[..., parents]
        paths[ahead, row] = np.resize(options, len(parents))
        loss, states = outlook.step(states[:, :, parents], ahead, paths[ahead])
        costs = np.nan_to_num(costs[:, parents] + loss, nan=np.inf)
        if ahead + 1 < len(plans) and len(parents) > (count := min(2 * len(plans), _MOST_PATHS)):
            # With what the state would cost at the end, which is all that a final cost has to go by.
            worth = costs + outlook.step(states, len(plans) - 1, plans[-1, ..., None])[0]
            kept = _cheapest_of_each_kind(np.nan_to_num(states.mean(axis=-1)), np.nan_to_num(worth, nan=np.inf), count)
            states, costs, paths = states[:, ensembles, kept], costs[ensembles, kept], paths[:, :, ensembles, kept]
    return paths[:, :, ensembles[:, 0], costs.argmin(axis=1)]


def _cheapest_of_each_kind(places: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """ensembles × count, of paths. Kinds gather around places that lie far apart, though closer where it is cheap."""
    places = places / (np.ptp(places, axis=-1, keepdims=True) + 1e-9 * abs(places[..., :1]) + 1e-300)
    ensembles, ranks = np.arange(len(costs)), costs.argsort(axis=1).argsort(axis=1) + 1
    nearest, kinds = np.full(costs.shape, 1e100), np.zeros(costs.shape, dtype=int)
    for kind in range(count):
        centres = places[:, ensembles, (nearest / ranks).argmax(axis=1), None]
        apart = abs(places - centres).sum(axis=0)
        nearest, kinds = np.minimum(apart, nearest), np.where(apart < nearest, kind, kinds)
    return np.column_stack([np.where(kinds == kind, costs, np.inf).argmin(axis=1) for kind in range(count)])
