"""Noise that is drawn toward its tails, with the weights that make it standard normal again."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

from bayesnet.arrays import DRAW, INNER, REPEAT, Named, apply
from bayesnet.compiler.noise import Selection
from bayesnet.samples import HALF, Sampling

_FARTHEST = 6.5  # standard deviations, or one chance in 25 billion


def _spread(noise: np.ndarray, share: float) -> np.ndarray:
    """With a share of it spread evenly far into the tails."""
    grid = np.linspace(-_FARTHEST, _FARTHEST, 2_601)
    return np.interp(ndtr(noise), (1 - share) * ndtr(grid) + share * np.linspace(0, 1, len(grid)), grid)


def _density_ratio(noise: np.ndarray, share: float) -> np.ndarray:
    """Of spread noise to plain noise."""
    evenly = (abs(noise) <= _FARTHEST) * math.sqrt(2 * math.pi) / (2 * _FARTHEST)
    return 1 - share + share * evenly * np.exp(noise**2 / 2)


def _stressed(
    plain: Mapping[str, Named], turn: np.ndarray, shifts: Mapping[str, np.ndarray] | None
) -> tuple[dict[str, Named], np.ndarray]:
    """Each source's last axes are the samples, and `turn` numbers those.

    A few elements of each sample go far out, which finds an event that one cause brings about. One that needs many
    at once is found by `shifts`, directions × elements for each source, which every other sample takes in turn.
    """
    flat = {name: each.data.reshape(-1, *turn.shape) for name, each in plain.items()}
    share = min(0.7, 3 / max(sum(map(len, flat.values())), 1))
    moved = {name: _spread(each, share) for name, each in flat.items()}
    along = {name: shifts[name] for name in flat} if shifts else {}
    for name, shift in along.items():
        moved[name] = np.where(turn % 2, flat[name] + shift.T[:, turn // 2 % len(shift)], moved[name])
    ratio = math.prod((_density_ratio(each, share).prod(axis=0) for each in moved.values()), start=np.ones(turn.shape))
    if along:
        logs = sum(np.tensordot(moved[name], shift.T, (0, 0)) - (shift**2).sum(1) / 2 for name, shift in along.items())
        ratio = (ratio + np.exp(logs).mean(axis=-1)) / 2
    return {name: Named(moved[name].reshape(each.data.shape), each.dims) for name, each in plain.items()}, 1 / ratio


def moved_noise(
    plain: Mapping[str, Callable[[], Named]], samples: Selection, sampling: Sampling
) -> tuple[dict[str, Callable[[], Named]], Callable[[], Named]]:
    """Each source's noise, and the weights. They are made only if asked for, since a search remembers what follows."""
    turn = samples.draws + np.arange(samples.repeats)[:, None]
    turn = np.broadcast_to(turn, (2, sampling.inner, *turn.shape)) if sampling.averaged else turn
    together = cache(lambda: _stressed({name: each() for name, each in plain.items()}, turn, sampling.shifts))

    def noise(name: str) -> Named:
        if sampling.stressed:
            return together()[0][name]
        return apply(lambda z: np.clip(z * sampling.widened, -_FARTHEST, _FARTHEST), plain[name]())

    def weights() -> Named:
        return Named(together()[1], (HALF, INNER, REPEAT, DRAW)[-turn.ndim :])

    return {name: partial(noise, name) for name in plain}, weights
