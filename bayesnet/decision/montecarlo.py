"""Monte Carlo error, from batches of samples that are independent of each other.

A batch is a stretch of a chain with its own scramble of the noise, so the spread of the batches'
results allows for autocorrelation, for the reuse of posterior draws and for quasi-random points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bayesnet.samples import BATCHES
from bayesnet.threads import mapped

_FEW_SAMPLES, _MOST_SHARE_OF_FEW = 10, 0.1
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Batches:
    labels: np.ndarray

    @classmethod
    def consecutive(cls, samples: int) -> "Batches":
        return cls(np.arange(samples) * BATCHES // samples)

    @cached_property
    def members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.labels == label) for label in np.unique(self.labels)]

    def error_of_mean(self, values: np.ndarray) -> np.ndarray:
        return error_from(np.stack([(values[each] - values[0]).mean(axis=0) for each in self.members]))


def error_from(by_batch: np.ndarray) -> np.ndarray:
    """The standard error of a result, from the same result in each batch."""
    return (by_batch - by_batch[0]).std(axis=0, ddof=1) / np.sqrt(len(by_batch))


def errors_in(coverage: float) -> float:
    """The half width of an interval, in standard errors. The errors are estimates too, so it is Student's."""
    return float(stdtrit(BATCHES - 1, (1 + coverage) / 2))


def by_option(work: Callable[..., np.ndarray], *tables: np.ndarray) -> np.ndarray:
    """Summarise tables of samples × options a few options at a time, so that no step copies them whole.

    `work` takes options × samples, and gives options along its last axis. A table of one column serves for all.
    """
    count, step = tables[0].shape[1], max(_CELLS_AT_ONCE // len(tables[0]), 8)

    def part(start: int) -> np.ndarray:
        return work(*(np.ascontiguousarray((t[:, start : start + step] if t.shape[1] > 1 else t).T) for t in tables))

    return np.concatenate(list(mapped(part, range(0, max(count, 1), step))), axis=-1)


def share_of_few(values: np.ndarray, stakes: np.ndarray | float = 0.0) -> np.ndarray:
    """How much of the total distance from the median the farthest few samples make up.

    A rare event that is a trifle beside the `stakes`, the size of change that would matter, dominates nothing.
    """

    def sums(rows: np.ndarray) -> np.ndarray:
        away = abs(rows - np.median(rows[:, :: max(len(values) // 4096, 1)], axis=1, keepdims=True))
        return np.array([np.partition(away, -_FEW_SAMPLES)[:, -_FEW_SAMPLES:].sum(axis=1), away.sum(axis=1)])

    farthest, total = by_option(sums, values.reshape(len(values), -1)).reshape(2, *values.shape[1:])
    return farthest / np.maximum(total, 0.2 * stakes * len(values) + np.finfo(float).tiny)


def is_dominated(values: np.ndarray, stakes: np.ndarray | float = 0.0) -> np.ndarray:
    return share_of_few(values, stakes) > _MOST_SHARE_OF_FEW


def domination_warning(what: str, values: np.ndarray) -> str:
    return (
        f"A few draws dominate {what}: {_FEW_SAMPLES} of {len(values):,} samples make up {share_of_few(values):.0%} of "
        "it. The true expectation may be far larger, or infinite, and its standard error cannot be trusted. "
        "Bound the loss, or look at the tails of its inputs."
    )
