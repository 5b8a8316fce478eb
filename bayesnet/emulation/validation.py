"""How well an emulator predicts runs that it has not seen, and whether it knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

_FALSE_ALARMS = 1e-4
_TRIMMED_MEAN_SQUARE = 0.57  # of a standard normal, without its largest eighth
_MATERIAL_ERROR = 0.3  # of the output's sd; a smaller miss does not mislead, however sure the emulator was
_TOLERATED_SHARE_OF_WILD_RUNS, _WORST_TOLERATED_SURPRISE = 0.01, 30


@dataclass(frozen=True)
class LeaveOneOut:
    """Each run as the others predict it, in the output's units."""

    inputs: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    sd: np.ndarray
    standardised: np.ndarray
    noise: np.ndarray | float = 0.0  # the part of `sd` that is a stochastic simulator's own scatter
    held_out: np.ndarray | float = 0.0  # standardised errors under settings that were chosen without each run

    @classmethod
    def of(
        cls, inputs: np.ndarray, actual: np.ndarray, errors: np.ndarray, sd: np.ndarray, logged: bool
    ) -> "LeaveOneOut":
        """With `logged`, the errors and their sds are those of the logarithm."""
        predicted = actual * np.exp(-errors) if logged else actual - errors
        return cls(inputs, actual, predicted, sd * predicted if logged else sd, errors / sd)

    @property
    def rmse(self) -> float:
        """For a stochastic simulator, of its mean."""
        squared, noise = np.mean((self.actual - self.predicted) ** 2), np.mean(np.square(self.noise))
        return float(np.sqrt(squared * (1 - noise / np.mean(self.sd**2)) if noise else squared))

    @property
    def relative_rmse(self) -> float:
        return self.rmse / float(self.actual.std()) if np.ptp(self.actual) else 0.0

    @property
    def coverage(self) -> float:
        """Of the 95% intervals."""
        return float(np.mean(abs(self.standardised) < 1.96))

    @cached_property
    def surprises(self) -> np.ndarray:
        """Standardised errors, each against a variance and settings that it had no part in."""
        squares, held_out = self.standardised**2, np.atleast_1d(self.held_out) ** 2
        others = (squares.sum() - squares) / (len(squares) - 1)
        # A wild run also spoils those that were held out with it, so their scale comes from the rest.
        usual = np.sort(held_out)[: -(-7 * len(held_out) // 8)].mean() / _TRIMMED_MEAN_SQUARE
        return np.sqrt(np.maximum(squares / np.maximum(others, 0.25), held_out / max(usual, 1)))

    @property
    def wild(self) -> np.ndarray:
        """The runs that it misses by much, and by far more than it allows for; the worst first."""
        if np.any(self.noise):  # a simulator's own scatter may have any tail
            return np.zeros(0, int)
        count = len(self.actual)
        limit = max(-special.stdtrit(count - 2, _FALSE_ALARMS / (2 * count)), 6)
        is_material = abs(self.actual - self.predicted) > _MATERIAL_ERROR * (self.actual.std() or np.inf)
        found = np.flatnonzero((self.surprises > limit) & is_material)
        return found[np.argsort(-abs(self.actual - self.predicted)[found])]

    @property
    def is_overconfident(self) -> bool:
        count, wild = len(self.actual), self.wild
        too_few_inside = special.bdtr(round(self.coverage * count), count, 0.9) < 0.01 and self.relative_rmse > 1e-4
        many_wild = len(wild) > max(_TOLERATED_SHARE_OF_WILD_RUNS * count, 2)
        return bool(too_few_inside or many_wild or (self.surprises[wild] > _WORST_TOLERATED_SURPRISE).any())
