"""Values with dimensions, as consecutive rows of one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from bayesnet.arrays import Array, Named
from bayesnet.spec.dimensions import size_of


@dataclass(frozen=True)
class Layout:
    axes: Mapping  # of each value

    @cached_property
    def rows(self) -> dict:
        ends = accumulate(map(size_of, self.axes.values()))
        return {key: slice(end - size_of(each), end) for (key, each), end in zip(self.axes.items(), ends, strict=True)}

    @cached_property
    def size(self) -> int:
        return sum(map(size_of, self.axes.values()))

    def unpacked(self, table: Array, rest: Mapping[str, int]) -> dict:
        """`rest` has the dimensions that the table's other axes stand for."""
        return {
            key: Named(table[rows].reshape([*self.axes[key].values(), *rest.values()]), (*self.axes[key], *rest))
            for key, rows in self.rows.items()
        }

    def packed(self, values: Mapping, rest: Mapping[str, int], *shape: int) -> np.ndarray:
        table = np.empty((self.size, *shape))
        for key, place in self.unpacked(table, rest).items():
            place.data[...] = values[key].over(place.dims)
        return table
