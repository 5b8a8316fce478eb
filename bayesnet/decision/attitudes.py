"""Attitudes to risk: utilities of a gain, each scaled to equal the gain, and rise like it, at a reference."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Risk

_FAR = 5  # tolerances
_RUIN = 1e-300  # stands for no wealth at all, so that such an option loses to any other


@dataclass(frozen=True)
class Attitude:
    """With a `tolerance`, constant absolute aversion. Otherwise constant relative `aversion`; 1 is the logarithm."""

    tolerance: float | None = None
    aversion: float = 1.0
    wealth: float = 0.0
    reference: float = 0.0

    @classmethod
    def of(cls, risk: Risk, spec: Spec, gains: np.ndarray) -> "Attitude":
        """With its reference at the best certainty equivalent among some `gains`, so that exponents stay small."""
        attitude = cls(**{key: spec.settle(formula) for key, formula in risk.settings.items()})  # type: ignore[arg-type]
        if attitude.tolerance is None:
            return replace(attitude, reference=max(float(np.median(gains, axis=0).max()), 1e-9 - attitude.wealth))
        return replace(attitude, reference=float(attitude.certainty_equivalent(gains, None).max()))

    def utility(self, gain: np.ndarray) -> np.ndarray:
        if self.tolerance is not None:
            return self.reference - self.tolerance * np.expm1(np.minimum((self.reference - gain) / self.tolerance, 200))
        scale, bend = self.wealth + self.reference, 1 - self.aversion
        growth = np.log(np.maximum((self.wealth + gain) / scale, _RUIN))
        return self.reference + scale * (np.expm1(np.minimum(bend * growth, 200)) / bend if bend else growth)

    def gain_with(self, utility: np.ndarray) -> np.ndarray:
        """The inverse of `utility`."""
        if self.tolerance is not None:
            return self.reference - self.tolerance * np.log1p(
                np.maximum((self.reference - utility) / self.tolerance, 1e-16 - 1)
            )
        scale, bend = self.wealth + self.reference, 1 - self.aversion
        growth = (utility - self.reference) / scale
        return scale * np.exp(np.log1p(np.maximum(bend * growth, 1e-16 - 1)) / bend if bend else growth) - self.wealth

    def moved_to(self, gain: float) -> "Attitude | None":
        """With its reference there, if it lies so far off that utilities near that gain are flat or huge."""
        is_far = self.tolerance is not None and abs(gain - self.reference) > _FAR * self.tolerance
        return replace(self, reference=gain) if is_far else None

    def slope(self, gain: np.ndarray) -> np.ndarray:
        if self.tolerance is not None:
            return np.exp(np.clip((self.reference - gain) / self.tolerance, -200, 200))
        return np.maximum((self.wealth + gain) / (self.wealth + self.reference), 1e-9) ** -self.aversion

    def ruins(self, gains: np.ndarray) -> np.ndarray:
        """Where a relative attitude is undefined, since nothing is left."""
        return (self.wealth + gains < (0 if self.aversion < 1 else 1e-300)) & (self.tolerance is None)

    def certainty_equivalent(self, gains: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The sure gain that is as good as each column."""
        shares = np.full((len(gains), 1), 1 / len(gains)) if weights is None else weights / weights.sum(axis=0)
        if self.tolerance is not None:
            return -self.tolerance * logsumexp(-gains / self.tolerance, b=shares, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs, bend = np.where(shares > 0, np.log(np.maximum(self.wealth + gains, _RUIN)), 0), 1 - self.aversion
        return (
            np.exp(logsumexp(bend * logs, b=shares, axis=0) / bend if bend else np.sum(shares * logs, axis=0))
            - self.wealth
        )
