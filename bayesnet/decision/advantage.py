"""The advantage of choosing with some information over the best choice without it, on the same samples."""

from dataclasses import dataclass, replace

import numpy as np

from bayesnet.decision.montecarlo import error_from
from bayesnet.decision.outcomes import Outcomes

_USUAL_MISFIT = 0.002  # of the value: about what a fitted rule loses on problems with known answers


@dataclass(frozen=True)
class Informed:
    score: float  # expected, with the information
    gain: float
    se: float
    shares: np.ndarray  # how often each first option is then chosen
    shortfall: float = 0.0  # how much too low the gain may be, from choosing imperfectly

    def with_doubt(self, more: float) -> "Informed":
        return replace(self, se=float(np.hypot(self.se, more)))

    def of_a_fitted_rule(self) -> "Informed":
        return self.with_doubt(_USUAL_MISFIT * self.gain)


def compare(
    informed: np.ndarray, fixed: Outcomes, mask: np.ndarray, shares: np.ndarray, shortfall: float = 0
) -> Informed:
    best = fixed.best_among(mask)
    advantage = (informed - fixed.scores[:, best])[:, None]
    error = float(np.hypot(error_from(fixed.by_batch(advantage))[0], shortfall))
    return Informed(float(informed.mean()), float(advantage.mean()), error, shares, shortfall)


def shares_of(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    winners = scores == scores.max(axis=-1, keepdims=True)
    shares = np.einsum("s,so->o", (1 if weights is None else weights) / winners.sum(axis=-1), winners)
    return shares / (len(scores) if weights is None else weights.sum())
