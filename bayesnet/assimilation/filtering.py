"""Run a filter from one label to the next: forecast, note the forecast, and then take in the data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.assimilation import updates
from bayesnet.assimilation.scoring import Scorer
from bayesnet.assimilation.setting import Seen, Setting
from bayesnet.errors import BayesnetError
from bayesnet.progress import track

# What is noted at each label, to tell afterwards whether the filter can be trusted.
HEALTH = ("rows", "misfit", "effective", "replaced", "skew")


def stacked_moments(seen: Seen, members: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over all the rows: each member's prediction, the data, and the sd of their errors."""
    means, data, variances = [], [], []
    for gauge, rows, arguments in seen:
        mean, variance = gauge.moments(arguments)
        means.append(mean + np.zeros((len(rows), members)))
        variances.append(np.broadcast_to(np.nanmean(variance, axis=-1) if np.ndim(variance) else variance, len(rows)))
        data.append(gauge.on_scale(gauge.node.values[rows]))  # type: ignore[union-attr]
    predicted = np.concatenate(means)
    # Data without error still leave a hair of spread, or there would be nothing to divide by.
    return (
        predicted,
        np.concatenate(data),
        np.maximum(np.sqrt(np.concatenate(variances)), 1e-9 * abs(predicted[:, 0]) + 1e-150),
    )


@dataclass(eq=False)
class Filter:
    setting: Setting
    history: list[np.ndarray]  # the state at each label so far, once its data are in
    health: list[np.ndarray]
    scorer: Scorer = field(default_factory=Scorer)
    # For a variational analysis: from the history so far and the forecast, to the new state.
    analyse: Callable[[list[np.ndarray], np.ndarray], np.ndarray] | None = None

    def run(self) -> None:
        setting = self.setting
        with np.errstate(all="ignore"):
            for label in track(range(len(self.history), setting.last + 1), "Assimilating"):
                rng, before = setting.rng(label), self.history[-1] if label else setting.first_state()
                noise = setting.noise(label - 1, before.shape[1], rng) if label else before[:0]
                state = (
                    setting.space.moved(NUMPY, before, label - 1, setting.actions(label - 1), noise)
                    if label
                    else before
                )
                state, health = self._taken_in(state, setting.seen(label, state, before, noise, rng), label, rng)
                self.history.append(state)
                self.health.append(health)

    def _taken_in(
        self, state: np.ndarray, seen: Seen, label: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        members = state.shape[1]
        predicted, data, sd = stacked_moments(seen, members) if seen else (state[:0], np.zeros(0), np.zeros(0))
        if not (is_sound := np.isfinite(state.sum(axis=0) + predicted.sum(axis=0))).all():
            if is_sound.sum() < 3:
                raise self.setting.why_not_finite(label)
            kept = np.where(is_sound, np.arange(members), rng.choice(np.flatnonzero(is_sound), members))
            state, seen = state[:, kept], [(g, rows, _of_members(each, kept)) for g, rows, each in seen]
            predicted, data, sd = stacked_moments(seen, members) if seen else (predicted, data, sd)
        health = np.array([len(data), 0, members, members - is_sound.sum(), 0], dtype=float)
        if not seen:
            return state, health
        for gauge, rows, arguments in seen:
            self.scorer.note(gauge, rows, arguments, members, self.setting.method.seed)
        centred = updates.anomalies(predicted)
        squares = centred * centred
        variances = squares.mean(axis=1) + sd**2
        health[1] = ((data - predicted.mean(axis=1)) ** 2 / variances).sum()
        health[4] = abs((squares * centred).mean(axis=1) / variances**1.5).max()
        if self.setting.method.name == "particle":
            state, health[2] = self._weighed(state, seen, label, rng)
            return state, health
        if self.setting.learns_spreads:
            errors = np.concatenate([g.moments(each)[1] + np.zeros((len(rows), members)) for g, rows, each in seen])
            spreads = np.r_[*self.setting.space.spreads.values()]
            moved, parents, health[2] = updates.with_spreads(state, predicted, data, errors, spreads, rng)
            return self._tidied(state[:, parents], moved), health
        moved = (
            self.analyse(self.history, state)
            if self.analyse
            else self._kalman(state, predicted / sd[:, None], data / sd, seen, rng)
        )
        return self._tidied(state, moved), health

    def _tidied(self, forecast: np.ndarray, moved: np.ndarray) -> np.ndarray:
        space, method = self.setting.space, self.setting.method
        if method.inflation != 1:
            moved = moved + (method.inflation - 1) * updates.anomalies(moved)
        for rows in (space.layout.rows[name, 0] for name in method.positive):
            moved[rows] = np.maximum(moved[rows], 0)
        return np.where(space.adjustable[:, None], moved, forecast)

    def _kalman(
        self, state: np.ndarray, predicted: np.ndarray, data: np.ndarray, seen: Seen, rng: np.random.Generator
    ) -> np.ndarray:
        method, moved = self.setting.method, state.copy()
        errors = updates.anomalies(rng.standard_normal(predicted.shape)) if method.name == "enkf" else None
        for rows, weights in self._neighbourhoods(seen) if method.localise else [(slice(None), np.ones(len(data)))]:
            if (near := weights > 1e-4).any():
                root = np.sqrt(weights[near])
                own = state[rows], predicted[near] * root[:, None], data[near] * root
                moved[rows] = updates.square_root(*own) if errors is None else updates.perturbed(*own, errors[near])
        can_turn = errors is None and self.setting.space.adjustable.all()
        return updates.rotated(moved, rng) if can_turn else moved

    @cached_property
    def _places(self) -> np.ndarray:
        """rows of the state × localised dimensions, and -1 where a row has no place along one."""
        space, found = self.setting.space, []
        for axes in space.layout.axes.values():
            for position in product(*map(range, axes.values())):
                at = dict(zip(axes, position, strict=True))
                found.append([at.get(dim, -1) for dim in self.setting.method.localise])
        return np.array(found)

    def _neighbourhoods(self, seen: Seen) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows of the state at each place, and how much each row of data counts there."""
        method, coords = self.setting.method, self.setting.space.spec.coords
        places, group = np.unique(self._places, axis=0, return_inverse=True)
        weights = np.ones((len(places), sum(len(rows) for _, rows, _ in seen)))
        for column, (dim, radius) in enumerate(method.localise.items()):
            at = np.concatenate(
                [g.node.at[dim][rows] if dim in g.node.at else np.full(len(rows), -1) for g, rows, _ in seen]
            )
            labels, own = coords[dim].values, places[:, column, None]
            apart, ring = abs(labels[own] - labels[at]), np.ptp(labels) * len(labels) / max(len(labels) - 1, 1)
            apart = np.minimum(apart, ring - apart) if method.wrap else apart
            weights *= np.where((own < 0) | (at < 0), 1, updates.taper(apart, radius))
        return [(np.flatnonzero(group == index), each) for index, each in enumerate(weights)]

    def _weighed(self, state: np.ndarray, seen: Seen, label: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        space, log_weights = self.setting.space, np.zeros(state.shape[1])
        for gauge, rows, arguments in seen:
            log_weights += gauge.node.distribution.law(arguments).logpdf(gauge.node.values[rows, None]).sum(axis=0)  # type: ignore[union-attr]
        if not np.isfinite(log_weights).any():
            raise BayesnetError(
                f"no particle can have given the data at time {space.times[label]:g}; check those rows, or use more"
            )
        chosen, effective = updates.resampled(np.nan_to_num(log_weights, nan=-np.inf, neginf=-np.inf), rng)
        state = state[:, chosen]
        # What no noise renews ends as copies of a few values. Whole numbers must stay whole.
        some = state[:, :2_000]
        is_copied = np.array([1 < len(np.unique(row)) < len(row) / 3 for row in some]) & (some % 1 != 0).any(axis=1)
        if is_copied.any():  # all move together, so that the stocks stay in step with the parameters
            moving = space.adjustable & (some % 1 != 0).any(axis=1)
            state[moving] = updates.jittered(state[moving], rng)
        return state, effective


def _of_members(arguments: dict[str, np.ndarray], kept: np.ndarray) -> dict[str, np.ndarray]:
    return {name: each[:, kept] if each.shape[1] > 1 else each for name, each in arguments.items()}
