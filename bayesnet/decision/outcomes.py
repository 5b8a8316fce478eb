"""What each option leads to, as samples or as exact probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.decision.montecarlo import Batches, by_option, error_from, errors_in, is_dominated
from bayesnet.samples import BATCHES, Sampling

_TIE_COVERAGE, _CELLS_AT_ONCE = 0.99, 2**16


@dataclass(frozen=True)
class Outcomes:
    """Arrays are outcomes × options. Sampled options all meet the same worlds."""

    gains: np.ndarray
    scores: np.ndarray  # what is maximised: the gains, or their utility under an attitude to risk
    weights: np.ndarray | None = None
    batches: Batches | None = None  # None where the weights are exact
    sampling: Sampling | None = None

    @property
    def has_only_means(self) -> bool:
        """An exact solution may have too many outcomes to list."""
        return self.batches is None and self.weights is None

    def extended(self, more: "Outcomes") -> "Outcomes":
        if not (self.batches and more.batches and self.sampling and more.sampling):
            raise TypeError("only samples can be added to")
        gains = np.concatenate([self.gains, more.gains])
        return Outcomes(
            gains,
            gains if self.scores is self.gains else np.concatenate([self.scores, more.scores]),
            None if self.weights is None else np.concatenate([self.weights, more.weights]),  # type: ignore[list-item]
            Batches(np.concatenate([self.batches.labels, more.batches.labels])),
            Sampling(range(self.sampling.rounds.start, more.sampling.rounds.stop), stressed=self.sampling.stressed),
        )

    def mean_of(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        own = values[among]
        if self.weights is not None:
            weights = self.weights[among]
            return np.einsum("so,so->o", own, np.broadcast_to(weights, own.shape)) / weights.sum(axis=0)
        # About the first sample, so that a constant comes out exact; and in pieces, so that nothing large is copied.
        pieces = np.array_split(own, 1 + own.size // _CELLS_AT_ONCE)
        return values[0] + sum((each - values[0]).sum(axis=0) for each in pieces) / len(own)

    def by_batch(self, values: np.ndarray) -> np.ndarray:
        """batches × options. Exact outcomes give the same in each."""
        if self.batches is None:
            return np.tile(self.mean_of(values), (BATCHES, 1))
        return np.stack([self.mean_of(values, each) for each in self.batches.members])

    @cached_property
    def means(self) -> np.ndarray:
        """Of the scores."""
        return self.mean_of(self.scores)

    @cached_property
    def batch_means(self) -> np.ndarray:
        return self.by_batch(self.scores)

    @property
    def errors(self) -> np.ndarray:
        return error_from(self.batch_means)

    def best_among(self, allowed: np.ndarray) -> int:
        return int(np.where(allowed, self.means, -np.inf).argmax())

    def gaps_to(self, best: int) -> tuple[np.ndarray, np.ndarray]:
        """How far each option's score falls short of one's, and the standard error of that."""
        return self.means[best] - self.means, error_from(self.batch_means[:, [best]] - self.batch_means)

    def tied_with(self, best: int) -> np.ndarray:
        gaps, errors = self.gaps_to(best)
        rounding = 1e-12 * abs(self.means[best])
        return (abs(gaps) <= errors_in(_TIE_COVERAGE) * errors + rounding) & (np.arange(len(gaps)) != best)

    @cached_property
    def stakes(self) -> np.ndarray:
        """The size of a change in each option's mean that would matter."""
        gaps = self.means.max() - self.means
        gaps[gaps.argmin()] = np.sort(np.append(gaps, np.inf))[1]
        return np.minimum(gaps, np.maximum(abs(self.means), abs(self.means.max())))

    @cached_property
    def contributions(self) -> np.ndarray:
        """Each sample's part in the mean."""
        return self.scores if self.weights is None else self.means + (self.scores - self.means) * self.weights

    @cached_property
    def dominated(self) -> np.ndarray:
        """Which expected values rest on a few draws."""
        return is_dominated(self.contributions, self.stakes) if self.batches else np.zeros(len(self.means), bool)

    def quantiles(self, levels: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """levels × options, of the gains."""
        gains = self.gains[among]
        if self.weights is None:
            places = np.minimum((levels * len(gains)).astype(int), len(gains) - 1)
            return by_option(lambda rows: np.sort(rows)[:, places].T, gains)

        def weighted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return np.quantile(
                rows, levels, axis=1, weights=np.broadcast_to(weights, rows.shape), method="inverted_cdf"
            )

        return by_option(weighted, gains, self.weights[among])
