"""A list of alternatives, each of which sets several decisions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesnet.arrays import ROW, Named
from bayesnet.samples import SAMPLE
from bayesnet.spec.nodes import Decision
from bayesnet.spec.states import State, spelling


@dataclass(frozen=True)
class Options:
    """Every combination of each decision's values, or with `listed` only those that stand side by side."""

    decisions: Sequence[Decision]
    values: Sequence[np.ndarray]
    listed: bool = False

    @classmethod
    def all_of(cls, decisions: Sequence[Decision]) -> "Options":
        return cls(decisions, [each.states.values for each in decisions])

    @property
    def dims(self) -> tuple[str, ...]:
        return (ROW,) if self.listed else tuple(each.name for each in self.decisions)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.values[0]),) if self.listed else tuple(map(len, self.values))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def given(self) -> dict[str, Named]:
        pairs = zip(self.decisions, self.values, strict=True)
        return {each.name: Named(values, (ROW if self.listed else each.name,)) for each, values in pairs}

    def columns(self, value: Named, *leading: str) -> np.ndarray:
        """samples × alternatives, with any `leading` dimensions in front."""
        data = value.over((*leading, SAMPLE, *self.dims))
        front = data.shape[: len(leading) + 1]
        return np.broadcast_to(data, front + self.shape).reshape(*front, self.count)

    def __getitem__(self, index: int) -> dict[str, State]:
        positions = [index] * len(self.values) if self.listed else np.unravel_index(index, self.shape)
        triples = zip(self.decisions, self.values, positions, strict=True)
        return {each.name: each.label_of(values[at]) for each, values, at in triples}

    @property
    def index(self) -> pd.Index:
        names = [each.name for each in self.decisions]
        labels = [[each.label_of(v) for v in values] for each, values in zip(self.decisions, self.values, strict=True)]
        if len(names) > 1:
            return (pd.MultiIndex.from_arrays if self.listed else pd.MultiIndex.from_product)(labels, names=names)
        return pd.Index(labels[0], name=names[0]) if names else pd.Index(["as it is"], name="option")


def describe(option: Mapping[str, State]) -> str:
    shown = {name: f"{value:.6g}" if isinstance(value, float) else spelling(value) for name, value in option.items()}
    return ", ".join(f"{name} = {value}" for name, value in shown.items()) or "no decision"
