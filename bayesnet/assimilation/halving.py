"""Tell whether a filter's steps are short enough, by taking a few members through a few labels with them halved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Named
from bayesnet.assimilation.filtering import stacked_moments
from bayesnet.assimilation.setting import Setting
from bayesnet.assimilation.space import StateSpace
from bayesnet.compiler import step_error
from bayesnet.spec.system import BETWEEN, System

_MEMBERS, _LABELS = 128, 4
_LABEL = "the data of this filter"


@dataclass(eq=False)
class Halving:
    whole: Setting

    @cached_property
    def systems(self) -> list[System]:
        return step_error.continuous_systems(self.whole.space.spec.nodes.values())

    @cached_property
    def finer(self) -> Setting:
        space = StateSpace(step_error.with_halved_steps(self.whole.space.spec))
        return Setting(space, replace(self.whole.method, members=3), self.whole.taken)

    def _state(self, state: np.ndarray) -> np.ndarray:
        """A fixed delay has twice as many cells, and the new ones lie between the old."""
        rows, own, found = self.whole.space.layout.rows, self.finer.space.layout.rows, []
        for key in own:
            if isinstance(key, tuple) and (key[0], 1) in own and any(key[0] in s.members for s in self.systems):
                before = rows[key[0], key[1] // 2]
                found.append((state[before] + state[rows.get((key[0], (key[1] + 1) // 2), before)]) / 2)
            else:
                found.append(state[rows[key]])
        return np.vstack(found)

    def _noise(self, noise: np.ndarray, label: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """The halves of a step share its shock. With `rng` they also differ, as those of a real path would."""
        whole, finer = self.whole.space, self.finer.space
        fresh, found = whole.unknown - whole.lasting, finer.shocks(label)
        shocks = whole.shocks(label).unpacked(noise[fresh:], {DRAW: noise.shape[1]})
        for name, each in shocks.items():
            if found.axes[name] != whole.shocks(label).axes[name]:
                apart = rng.standard_normal(each.data.shape) if rng else 0
                halves = np.stack([each.data + apart, each.data - apart], axis=1)
                shocks[name] = Named(halves.reshape(-1, *each.data.shape[1:]), each.dims)
        return np.vstack([noise[:fresh], found.packed(shocks, {DRAW: noise.shape[1]}, noise.shape[1])])

    def of_record(self, history: list[np.ndarray], has_data: np.ndarray) -> list[str]:
        if not self.systems or not has_data[1:].any():
            return []
        if (shift := self._shift_of_stocks(history, has_data)) > step_error.MOST_SHIFT_OF_POSTERIOR:
            return [step_error.shift_warning(_LABEL, self.systems, shift, by_labels=False)]
        if (shift := self._shift_of_rows(history)) > step_error.MOST_SHIFT_OF_POSTERIOR:
            return [step_error.shift_warning(_LABEL, self.systems, shift, by_labels=not self.whole.reads_steps)]
        return []

    def _shift_of_stocks(self, history: list[np.ndarray], has_data: np.ndarray) -> float:
        """In sds. One label's error adds up over as many as it takes the data to correct it."""
        whole, finer, last = self.whole, self.finer, len(history) - 1
        names = [name for each in self.systems for name, own in each.members.items() if getattr(own, "is_rate", False)]
        errors, corrected = {name: list[float]() for name in names}, {name: list[float]() for name in names}
        for label in {*_some(np.arange(1, last + 1)), *_some(np.flatnonzero(has_data[1:]) + 1)}:
            before, actions = history[label - 1], whole.actions(label - 1)
            noise = whole.noise(label - 1, before.shape[1], whole.rng(label))
            forecast = whole.space.moved(NUMPY, before, label - 1, actions, noise)
            few = self._state(before[:, :_MEMBERS]), label - 1, actions, self._noise(noise[:, :_MEMBERS], label - 1)
            halved = finer.space.moved(NUMPY, *few)
            for name in names:
                rows, own = whole.space.layout.rows[name, 0], finer.space.layout.rows[name, 0]
                change = np.ma.masked_invalid(halved[own] - forecast[rows, :_MEMBERS]).mean(axis=1).filled(0)
                sd, size = history[label][rows].std(axis=1), abs(history[label][rows]).mean(axis=1)
                scale = np.where(sd > 1e-9 * size, sd, size / 200) + 1e-150  # a known stock is held to its size
                errors[name].append(np.sqrt(np.mean((change / scale) ** 2)))
                if has_data[label]:
                    corrected[name].append(1 - np.mean(sd**2) / (np.nanvar(forecast[rows], axis=1).mean() + 1e-300))
        rates = {name: max(np.median(each) * has_data[1:].mean(), 1 / last) for name, each in corrected.items()}
        return max((float(np.mean(errors[name]) / rates[name]) for name in names), default=0)

    def _shift_of_rows(self, history: list[np.ndarray]) -> float:
        """Of what is predicted for rows between labels, in sds of their errors."""
        whole, finer, squares = self.whole, self.finer, []
        labels = [g.labels[g.given[BETWEEN] > 0] for g in whole.gauges if BETWEEN in g.given]
        finer = replace(finer, method=replace(finer.method, name="enkf"))
        for label in _some(np.unique(np.concatenate([np.zeros(0, dtype=int), *labels]))):
            before, found = history[label - 1][:, :_MEMBERS], []
            noise = whole.noise(label - 1, before.shape[1], rng := whole.rng("halving", label))
            for setting, start, own in (
                (whole, before, noise),
                (finer, self._state(before), self._noise(noise, label - 1, rng)),
            ):
                state = setting.space.moved(NUMPY, start, label - 1, setting.actions(label - 1), own)
                found.append(stacked_moments(setting.seen(label, state, start, own, whole.rng(label)), before.shape[1]))
            (predicted, _, sd), (halved, *_) = found
            squares.append(np.nanmean(((halved - predicted) / sd[:, None]) ** 2))
        return float(np.sqrt(np.mean(squares))) if squares else 0

    def of_forecast(self, name: str, shown: str, states: list[np.ndarray], first: int) -> list[str]:
        """`states` are those of a forecast of the node `name` from the label `first`."""
        whole, spec, pairs = self.whole, self.whole.space.spec, []
        if name in spec.labels or not (systems := step_error.continuous_systems(spec.upstream([name]))):
            return []
        halved, members = self._state(states[0][:, :_MEMBERS]), min(states[0].shape[1], _MEMBERS)
        for label, state in enumerate(states[1:], first):
            noise = whole.noise(label, state.shape[1], whole.rng("forecast", label))[:, :members]
            halved = self.finer.space.moved(NUMPY, halved, label, whole.actions(label), self._noise(noise, label))
            pairs.append(
                [
                    space.whole(
                        space.present(NUMPY, own, label + 1, whole.actions(label + 1), [name])[name], name, members
                    )
                    for space, own in ((whole.space, state[:, :members]), (self.finer.space, halved))
                ]
            )
        return step_error.warnings_for(shown, systems, *np.stack(pairs, axis=1)) if pairs else []


def _some(labels: np.ndarray) -> list[int]:
    return np.unique(labels[np.linspace(0, len(labels) - 1, min(_LABELS, len(labels))).astype(int)]).tolist()
