"""Alternatives, each of which sets several decisions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesnet.arrays import Named
from bayesnet.samples import SAMPLE
from bayesnet.spec.nodes import Decision
from bayesnet.spec.states import State, spelling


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

    def __getitem__(self, index: int) -> dict[str, State]:
        return {each.name: each.label_of(value) for each, value in self.values_at(index).items()}

    @property
    def index(self) -> pd.Index:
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


def describe(option: Mapping[str, State]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in option.items()) or "no decision"
