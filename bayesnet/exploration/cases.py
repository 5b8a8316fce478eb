"""Runs as rows, with the factors that might explain them and a third held out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesnet.spec.states import States


@dataclass(frozen=True)
class Cases:
    factors: Mapping[str, np.ndarray]
    labels: Mapping[str, States]  # of the factors whose values are text
    outcome: np.ndarray
    worlds: np.ndarray  # rows in one world are not independent

    @property
    def held_out(self) -> np.ndarray:
        return self.worlds % 3 == 2

    def where(self, rows: np.ndarray) -> "Cases":
        factors = {name: each[rows] for name, each in self.factors.items()}
        return Cases(factors, self.labels, self.outcome[rows], self.worlds[rows])

    def share(self, part: np.ndarray, whole: np.ndarray) -> tuple[float, float]:
        """Of the held-out rows in `whole`, the share in `part`, and its standard error over worlds."""
        whole = whole & self.held_out
        if not whole.any():
            return np.nan, np.nan
        share = float(part[whole].mean())
        by_world = np.bincount(self.worlds[whole], part[whole] - share)
        return share, max(float(np.linalg.norm(by_world)), 0.5) / whole.sum()

    def as_numbers(self) -> tuple[list[tuple[str, float | None]], np.ndarray]:
        """For scikit-learn: a column for each factor, or for each of its labels."""
        keys = [
            (name, each)
            for name in self.factors
            for each in (self.labels[name].values if name in self.labels else [None])
        ]
        columns = [self.factors[name] if label is None else self.factors[name] == label for name, label in keys]
        return keys, np.column_stack(columns).astype(float)
