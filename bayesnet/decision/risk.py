"""The spread of each option's outcomes: its worst cases, and which options beat others whatever one's attitude."""

from collections.abc import Callable

import numpy as np

from bayesnet.decision.montecarlo import error_from
from bayesnet.decision.outcomes import Outcomes

_LEVELS = np.concatenate([[0.001, 0.003], np.linspace(0.005, 0.995, 199), [0.997, 0.999]])


def with_errors(
    outcomes: Outcomes, statistic: Callable[[np.ndarray | slice], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A statistic of all samples, and its standard error from the same in each batch."""
    whole = statistic(slice(None))
    return whole, error_from(
        np.stack([statistic(each) for each in outcomes.batches.members])
    ) if outcomes.batches else 0 * whole


def worst_mean(outcomes: Outcomes, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean gain in the worst `share` of outcomes (Rockafellar and Uryasev's form, which splits an atom rightly)."""
    edge = outcomes.quantiles(np.array([share]))
    below = np.minimum(outcomes.gains, edge)
    below -= edge  # in place, since it is as large as all the samples
    below /= share
    below += edge
    return outcomes.mean_of(below), error_from(outcomes.by_batch(below))


def dominance(outcomes: Outcomes) -> np.ndarray:
    """options × options: 1 where the row dominates the column to the first order, 2 to the second, and otherwise 0."""
    levels, edges = _LEVELS, _LEVELS
    if outcomes.batches is None and outcomes.weights is not None:
        shares = np.take_along_axis(
            np.broadcast_to(outcomes.weights, outcomes.gains.shape), outcomes.gains.argsort(axis=0), 0
        )
        edges = np.unique(np.round(np.clip(shares.cumsum(axis=0), 0, 1), 13))
        edges = edges[edges > 0]
        levels = edges - np.diff(edges, prepend=0) / 2

    def differences(among: np.ndarray | slice) -> np.ndarray:
        quantiles = outcomes.quantiles(levels, among)
        both = np.stack([quantiles, np.cumsum(quantiles * np.diff(edges, prepend=0)[:, None], axis=0)])
        return both[..., :, None] - both[..., None, :]

    ahead, errors = with_errors(outcomes, differences)
    slack = 3 * errors + 1e-10 * abs(outcomes.gains).max()
    first, second = (ahead >= -slack).all(axis=1) & (ahead > slack).any(axis=1)
    means = outcomes.mean_of(outcomes.gains)
    gap_errors = error_from((by_batch := outcomes.by_batch(outcomes.gains))[:, :, None] - by_batch[:, None, :])
    no_worse_on_average = means[:, None] - means >= -3 * gap_errors - 1e-10 * abs(means)  # which the far tails decide
    return np.where(first, 1, np.where(second, 2, 0)) * no_worse_on_average
