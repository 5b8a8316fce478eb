"""Alternatives, each of which sets several decisions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.arrays import Named
from bayesnet.errors import listing
from bayesnet.samples import SAMPLE
from bayesnet.spec.nodes import Decision
from bayesnet.spec.states import State, element_name, spelling

type Option = dict[str, Any]  # for each decision its value, or a mapping of them by label

_MOST_LABELS_NAMED = 8


@dataclass(frozen=True)
class Options:
    """Every combination along some axes. An axis lists values of one decision, or of several side by side."""

    axes: tuple[Mapping[Decision, np.ndarray], ...] = ()

    @classmethod
    def grid(cls, decisions: Iterable[Decision], levels: int = 11) -> "Options":
        return cls(tuple({each: each.levels(levels)} for each in decisions))

    @classmethod
    def listed(cls, decisions: Sequence[Decision], rows: np.ndarray) -> "Options":
        return cls((dict(zip(decisions, np.transpose(rows), strict=True)),) if decisions else ())

    @classmethod
    def scattered(cls, decisions: Sequence[Decision], count: int) -> "Options":
        """At random among their levels, and the same each time."""
        rng = np.random.default_rng(0)
        return cls.listed(decisions, np.transpose([rng.choice(each.levels(), count) for each in decisions]))

    @classmethod
    def combined(cls, parts: Iterable["Options"]) -> "Options":
        return cls(tuple(axis for each in parts for axis in each.axes))

    @property
    def decisions(self) -> list[Decision]:
        return [each for axis in self.axes for each in axis]

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(next(iter(axis)).name for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(next(iter(axis.values()))) for axis in self.axes)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def ranges(self) -> int:
        """How many of the decisions have one."""
        return sum(not each.states for each in self.decisions)

    @property
    def given(self) -> dict[str, Named]:
        pairs = zip(self.dims, self.axes, strict=True)
        return {each.name: Named(values, (dim,)) for dim, axis in pairs for each, values in axis.items()}

    @property
    def rows(self) -> np.ndarray:
        """alternatives × decisions."""
        columns = [np.broadcast_to(value.over(self.dims), self.shape).ravel() for value in self.given.values()]
        return np.column_stack([np.empty((self.count, 0)), *columns])

    def columns(self, value: Named, *leading: str) -> np.ndarray:
        """samples × alternatives, with any `leading` dimensions in front."""
        data = value.over((*leading, SAMPLE, *self.dims))
        front = data.shape[: len(leading) + 1]
        return np.broadcast_to(data, front + self.shape).reshape(*front, self.count)

    def values_at(self, index: int) -> dict[Decision, float]:
        pairs = zip(self.axes, np.unravel_index(index, self.shape) if self.axes else (), strict=True)
        return {each: float(values[at]) for axis, at in pairs for each, values in axis.items()}

    def __getitem__(self, index: int) -> Option:
        return as_option(self.values_at(index))

    def name(self, index: int) -> str:
        """In words. With choices for many labels, only how it differs from the first."""
        if not self._has_many_labels:
            return describe(self[index])
        first = self.values_at(0)
        changed = {each: value for each, value in self.values_at(index).items() if value != first[each]}
        return f"instead, {describe(as_option(changed))}" if changed else "the leading plan"

    @property
    def _has_many_labels(self) -> bool:
        return len(self.axes) == 1 and sum(bool(each.owner) for each in self.decisions) > 1

    @property
    def index(self) -> pd.Index:
        if self._has_many_labels:
            return pd.Index([self.name(each) for each in range(self.count)], name="plan")
        labels = {
            each.name: list(map(each.label_of, column))
            for each, column in zip(self.decisions, self.rows.T, strict=True)
        }
        if len(labels) > 1:
            return pd.MultiIndex.from_arrays(list(labels.values()), names=list(labels))
        name, values = next(iter(labels.items()), ("option", ["as it is"]))
        return pd.Index(values, name=name)


def shown(value: State) -> str:
    return f"{value:.{max(5, len(str(int(abs(value)))))}g}" if isinstance(value, float) else spelling(value)


def as_option(values: Mapping[Decision, float]) -> Option:
    option: Option = {}
    for each, value in values.items():
        if each.owner:
            option.setdefault(each.owner, {})[each.place if len(each.place) > 1 else each.place[0]] = each.label_of(
                value
            )
        else:
            option[each.name] = each.label_of(value)
    return option


def by_element(option: Mapping[str, Any]) -> dict[str, Any]:
    """With a name such as `treat[north]` for each label of a decision that has dimensions."""
    found: dict[str, Any] = {}
    for name, value in option.items():
        for place, each in value.items() if isinstance(value, Mapping) else [((), value)]:
            found[element_name(name, place if isinstance(place, tuple) else (place,))] = each
    return found


def _by_label(values: Mapping[Any, State]) -> str:
    places: dict[str, list[str]] = {}
    for place, value in values.items():
        places.setdefault(shown(value), []).append(
            "/".join(map(spelling, place)) if isinstance(place, tuple) else spelling(place)
        )
    if len(places) == 1 and len(values) > _MOST_LABELS_NAMED:
        return f"{next(iter(places))} at all {len(values)}"
    parts = [
        f"{value} at {listing(each if len(each) <= _MOST_LABELS_NAMED else [*each[:3], f'{len(each) - 3} more'])}"
        for value, each in places.items()
    ]
    return "; ".join(parts[:_MOST_LABELS_NAMED]) + "; and so on" * (len(parts) > _MOST_LABELS_NAMED)


def describe(option: Mapping[str, Any]) -> str:
    texts = [
        f"{name} = {_by_label(each) if isinstance(each, Mapping) else shown(each)}" for name, each in option.items()
    ]
    return ", ".join(texts) or "no decision"
