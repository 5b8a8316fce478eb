"""Borgonovo's delta: how far knowing a factor moves the whole distribution of an outcome, from given draws.

It depends on ranks alone, so the draws are counted into a grid. Where a factor's class lifts the
density is learned from smoothed counts, and by how much from draws that were held out. So noise adds
nothing to the index, and a factor that does not matter scores zero.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from bayesnet.decision.montecarlo import error_from
from bayesnet.errors import BayesnetError
from bayesnet.samples import BATCHES
from bayesnet.threads import mapped, single_threaded

_FEWEST_DRAWS = 100
_SMOOTHINGS = (0.008, 0.03, 0.12)  # as shares of the ranks


def _classes(values: np.ndarray, count: int) -> np.ndarray:
    """Of equal size, but with equal values always together."""
    order = np.argsort(values)
    ordered = values[order]
    starts = np.searchsorted(ordered, ordered[np.arange(count) * len(values) // count])
    if (np.diff(starts) == 0).any():  # a common value gets a class to itself
        ends = np.searchsorted(ordered, ordered[starts[1:][np.diff(starts) == 0]], side="right")
        starts = np.union1d(starts, ends[ends < len(values)])
    classes = np.empty(len(values), dtype=np.int32)
    classes[order] = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(values)))
    return classes


@single_threaded()
def delta_indices(factors: Mapping[str, np.ndarray], outcome: np.ndarray, batch: np.ndarray) -> pd.DataFrame:
    """Draws in different batches are independent."""
    if len(outcome) < _FEWEST_DRAWS:
        raise BayesnetError(f"delta indices need {_FEWEST_DRAWS} draws or more, and there are {len(outcome)}")
    count = int(np.clip(0.6 * len(outcome) ** 0.4, 3, 64))
    level = _classes(outcome, int(np.clip(2 * count, 16, 96)))
    levels = int(level.max()) + 1
    cell = (batch * levels + level).astype(np.int32)
    smoothers = [
        gaussian_filter1d(np.eye(levels, dtype=np.float32), share * levels, mode="reflect") for share in _SMOOTHINGS
    ]

    def excess(counts: np.ndarray) -> np.ndarray:
        """Over what independence would give, as a share of the draws. Axes: class, batch, level."""
        by_level = counts.sum(axis=0, keepdims=True)
        total = np.maximum(by_level.sum(axis=2, keepdims=True), 1)
        return (counts - counts.sum(axis=2, keepdims=True) * (by_level / total)) / total

    def index_of(values: np.ndarray) -> tuple[float, float]:
        classes = _classes(values, count)
        size = (int(classes.max()) + 1) * BATCHES * levels
        counts = np.bincount(classes * (BATCHES * levels) + cell, minlength=size).astype(np.float32)
        own = excess(counts.reshape(-1, BATCHES, levels))
        others = (own.sum(axis=1, keepdims=True) - own).reshape(-1, levels)
        scores = [np.einsum("cbl,cbl->b", np.sign(others @ each).reshape(own.shape), own) / 2 for each in smoothers]
        best = max(scores, key=np.mean).astype(float)
        # Each batch also helps to judge the others, which doubles the variance where the index is small.
        return max(float(best.mean()), 0.0), float(2**0.5 * error_from(best))

    rows = list(mapped(lambda each: index_of(np.ascontiguousarray(each)), list(factors.values())))
    table = pd.DataFrame(rows, pd.Index(factors, name="factor"), ["delta", "se"])
    return table.sort_values("delta", ascending=False, kind="stable")
