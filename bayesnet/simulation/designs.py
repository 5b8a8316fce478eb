"""Where to run a simulator: space-filling designs, and the extremes that are tried before them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.stats import qmc

_MOST_RUNS_OPTIMISED = 2_000
_LEEWAY = 0.03  # of a range: about what a design leaves at its edges anyway


@dataclass(frozen=True)
class Range:
    """The values that one input is to be run at."""

    lower: float
    upper: float
    scale: str = "linear"  # or log, or whole for whole numbers
    levels: Sequence[float] = ()  # where it takes only these
    stated: bool = False  # by the user, and not found from the diagram

    def at(self, unit: np.ndarray) -> np.ndarray:
        if self.levels:
            return np.array(self.levels)[np.minimum(unit * len(self.levels), len(self.levels) - 1).astype(int)]
        if self.scale == "log":
            return self.tidy(self.lower * (self.upper / self.lower) ** unit)
        return self.tidy(self.lower + (self.upper - self.lower) * unit)

    def unit(self, values: np.ndarray) -> np.ndarray:
        if self.scale == "log":
            return np.log(values / self.lower) / np.log(self.upper / self.lower)
        return (values - self.lower) / (self.upper - self.lower or 1)

    def tidy(self, values: np.ndarray) -> np.ndarray:
        """Inside the range, and with few enough digits to pass through a text file or a spreadsheet unchanged."""
        values = np.clip(values, self.lower, self.upper)
        if self.levels:
            return np.array(self.levels)[abs(values[:, None] - self.levels).argmin(axis=1)]
        if self.scale == "whole" or self.lower == self.upper:
            return np.round(values) if self.scale == "whole" else values
        sizes = values if self.scale == "log" else np.full(len(values), self.upper - self.lower)
        rounded = [round(float(v), 5 - math.floor(math.log10(size))) for v, size in zip(values, sizes, strict=True)]
        return np.clip(rounded, self.lower, self.upper)

    def covers(self, other: "Range") -> bool:
        """Whether runs over this range serve for the other: they all but hold it, and are not too thinly spread."""
        if other.stated:
            return (self.lower, self.upper) == (other.lower, other.upper) and not self.levels
        if self.levels:
            return bool(other.levels) and set(other.levels) <= set(self.levels)
        if self.lower == self.upper or (self.scale == "log" and other.lower <= 0):
            return (self.lower, self.upper) == (other.lower, other.upper)
        low, high = self.unit(np.array([other.lower, other.upper]))
        return bool(low >= -_LEEWAY and high <= 1 + _LEEWAY and high - low >= 0.5)

    def __str__(self) -> str:
        return ", ".join(f"{each:g}" for each in self.levels) if self.levels else f"{self.lower:g} to {self.upper:g}"


@np.errstate(all="ignore")
def suits_logs(lower: Any, upper: Any, middle: Any, middle_of_logs: Any) -> Any:
    """Whether values are wide, and lie much more evenly between their ends on the log scale."""
    off_plain = abs((middle - lower) / (upper - lower) - 0.5)
    off_logged = abs((middle_of_logs - np.log(lower)) / np.log(upper / lower) - 0.5)
    return (lower > 0) & (upper > 20 * lower) & (off_logged + 0.1 < off_plain)


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """In their order."""
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def scaled(unit: np.ndarray, ranges: Sequence[Range]) -> np.ndarray:
    return np.column_stack([each.at(column) for each, column in zip(ranges, unit.T, strict=True)])


def sobol(count: int, dimensions: int, rng: np.random.Generator | int) -> np.ndarray:
    return qmc.Sobol(dimensions, rng=rng).random_base2(math.ceil(math.log2(count)))[:count]


def latin_hypercube(count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Optimised for its centred discrepancy."""
    optimised = dimensions > 1 and 2 < count <= _MOST_RUNS_OPTIMISED
    return qmc.LatinHypercube(dimensions, optimization="random-cd" if optimised else None, rng=rng).random(count)


METHODS = {"latin_hypercube": latin_hypercube, "sobol": sobol}


def extremes(count: int, dimensions: int) -> np.ndarray:
    """The centre, and corners in opposite pairs that differ from each other in half of the inputs."""
    signs = linalg.hadamard(2 ** math.ceil(math.log2(max(dimensions, count))))[:, :dimensions]
    corners = np.stack([1 - signs, 1 + signs], axis=1).reshape(-1, dimensions) / 2
    return np.vstack([np.full(dimensions, 0.5), distinct_rows(corners)])[:count]
