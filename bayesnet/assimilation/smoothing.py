"""Fit whole paths to the data of a stretch of time: by an iterative ensemble smoother, or by gradients."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize

from bayesnet.arrays import NUMPY
from bayesnet.assimilation import updates
from bayesnet.assimilation.filtering import stacked_moments
from bayesnet.assimilation.setting import Seen, Setting
from bayesnet.progress import track, waiting

if TYPE_CHECKING:
    from bayesnet.assimilation.gradients import Gradients

_PASSES, _MOST_ITERATIONS = 12, 1_000
_TOLERATED_SLOPE = 0.02  # in standard deviations of the prior


@dataclass(eq=False)
class Stretch:
    """The labels from `first` to `last`. Its unknowns are standard normal: the start, and then each label's noise."""

    setting: Setting
    first: int
    last: int
    background: np.ndarray | None = None  # the state at `first`, with that label's data in; None for the prior

    @cached_property
    def _start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The background, a root of its covariance, and its members in that root's terms."""
        assert self.background is not None
        spread, members = updates.anomalies(self.background), self.background.shape[1]
        scale = spread.std(axis=1, keepdims=True) + 1e-300
        axes, sizes, own = np.linalg.svd(spread / scale * self.setting.space.adjustable[:, None], full_matrices=False)
        kept = sizes > 1e-8 * sizes[0]
        return self.background, scale * (axes * sizes)[:, kept] / np.sqrt(members - 1), own[kept] * np.sqrt(members - 1)

    @cached_property
    def edges(self) -> np.ndarray:
        space = self.setting.space
        own = space.unknown if self.background is None else len(self._start[2])
        return np.cumsum([0, own, *map(space.noise_size, range(self.first, self.last))])

    @property
    def labels_with_data(self) -> range:
        return range(self.first + (self.background is not None), self.last + 1)

    def prior(self, rng: np.random.Generator) -> np.ndarray:
        unknowns = rng.standard_normal((self.edges[-1], self.setting.method.members))
        if self.background is not None:
            unknowns[: self.edges[1]] = self._start[2]
        return unknowns

    def path(self, unknowns: np.ndarray) -> list[np.ndarray]:
        setting, (start, *noises) = self.setting, np.split(unknowns, self.edges[1:-1])
        if self.background is None:
            states = [setting.space.start(NUMPY, start, setting.actions(0))]
        else:
            members, root, own = self._start
            states = [members + root @ (start - own)]
        for label, noise in enumerate(noises, start=self.first):
            states.append(setting.space.moved(NUMPY, states[-1], label, setting.actions(label), noise))
        return states

    def seen(self, states: list[np.ndarray]) -> tuple[Seen, list[int]]:
        setting, found, labels = self.setting, [], []
        for label in self.labels_with_data:
            here, earlier = label - self.first, max(label - 1, self.first)
            before = states[earlier - self.first], setting.actions(earlier)
            for gauge, rows in setting.rows(label):
                found.append(
                    (gauge, rows, gauge.arguments(NUMPY, states[here], label, setting.actions(label), rows, before))
                )
                labels.append(label)
        return found, labels

    def moments(self, states: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return stacked_moments(self.seen(states)[0], self.setting.method.members)

    def slope_at_start(self, adjoint: np.ndarray, unknowns: np.ndarray, gradients: "Gradients") -> np.ndarray:
        if self.background is None:
            return gradients.of_start(unknowns[: self.edges[1]], adjoint)
        return self._start[1].T @ adjoint


def _sound(stretch: Stretch, unknowns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With any member whose path is not finite replaced by a copy of another."""
    is_sound = np.isfinite(stretch.moments(stretch.path(unknowns))[0]).all(axis=0)
    if is_sound.sum() < 3:
        raise stretch.setting.why_not_finite(stretch.last)
    return unknowns[
        :, np.where(is_sound, np.arange(len(is_sound)), rng.choice(np.flatnonzero(is_sound), len(is_sound)))
    ]


def by_ensemble(stretch: Stretch, rng: np.random.Generator) -> np.ndarray:
    """The data are taken in several times, with errors inflated to match (Emerick and Reynolds 2013)."""
    unknowns, shares = stretch.prior(rng), 2.0 ** np.minimum(np.arange(_PASSES), 8)  # gently at first
    for share in track(list(shares / shares.sum()), "Smoothing"):
        unknowns = _sound(stretch, unknowns, rng)
        predicted, data, sd = stretch.moments(stretch.path(unknowns))
        weights = np.sqrt(share) / sd
        unknowns = updates.square_root(unknowns, predicted * weights[:, None], data * weights)
    return _sound(stretch, unknowns, rng)


def by_gradients(stretch: Stretch, gradients: "Gradients", rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Randomised maximum likelihood: each member fits its own prior draw and its own perturbed data.

    Also the share of the members that did not reach a minimum.
    """
    anchors = _sound(stretch, stretch.prior(rng), rng)
    start = by_ensemble(stretch, rng) if stretch.background is None else anchors
    _, data, sd = stretch.moments(stretch.path(start))
    errors = updates.anomalies(rng.standard_normal((len(data), anchors.shape[1])))
    targets, sd = data[:, None] + sd[:, None] * errors, sd[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        unknowns = flat.reshape(anchors.shape)
        states = stretch.path(unknowns)
        seen, labels = stretch.seen(states)
        misses = (stacked_moments(seen, anchors.shape[1])[0] - targets) / sd
        if not np.isfinite(misses).all():
            return 1e100, np.zeros_like(flat)
        adjoints, slope = [np.zeros_like(each) for each in states], unknowns - anchors
        pulls = np.split(misses / sd, np.cumsum([len(rows) for _, rows, _ in seen]))
        for (gauge, rows, _), label, pull in zip(seen, labels, pulls, strict=False):
            here, earlier = label - stretch.first, max(label - 1 - stretch.first, 0)
            now, before = gradients.of_rows(gauge, states[here], states[earlier], label, rows, pull)
            adjoints[here] += now
            adjoints[earlier] += before
        for here in reversed(range(len(states) - 1)):
            own = slice(*stretch.edges[here + 1 : here + 3])
            by_state, by_noise = gradients.of_move(
                states[here], unknowns[own], stretch.first + here, adjoints[here + 1]
            )
            adjoints[here] += by_state
            slope[own] += by_noise
        slope[: stretch.edges[1]] += stretch.slope_at_start(adjoints[0], unknowns, gradients)
        return (((unknowns - anchors) ** 2).sum() + (misses**2).sum()) / 2, slope.ravel()

    with waiting("Fitting each member"):
        options = {"maxiter": _MOST_ITERATIONS, "gtol": _TOLERATED_SLOPE / 4, "ftol": 1e-14}
        found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    is_unsettled = abs(found.jac.reshape(anchors.shape)).max(axis=0) > 10 * _TOLERATED_SLOPE
    return found.x.reshape(anchors.shape), float(is_unsettled.mean())
