"""The answer to "what should we do?" under one criterion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesnet.decision.montecarlo import Batches, errors_in, is_dominated
from bayesnet.decision.options import Options, describe
from bayesnet.numbers import with_error
from bayesnet.results import Result
from bayesnet.spec.states import State

INTERVAL = 0.9
_TIE_COVERAGE = 0.99


@dataclass(frozen=True)
class Outcomes:
    """The gain of each option in each sample. All options meet the same worlds."""

    gains: np.ndarray  # samples × options
    batches: Batches

    @cached_property
    def means(self) -> np.ndarray:
        return self.gains.mean(axis=0)

    @cached_property
    def errors(self) -> np.ndarray:
        return self.batches.error_of_mean(self.gains)

    @cached_property
    def dominated(self) -> np.ndarray:
        """Which expected values rest on a few draws."""
        gaps = self.means.max() - self.means
        gaps[gaps.argmin()] = np.sort(np.append(gaps, np.inf))[1]
        return is_dominated(self.gains, np.minimum(gaps, abs(self.means)))

    def gaps_to(self, best: int) -> tuple[np.ndarray, np.ndarray]:
        """How far each option falls short of one, and the standard error of that."""
        shortfall = self.gains[:, [best]] - self.gains
        return shortfall.mean(axis=0), self.batches.error_of_mean(shortfall)

    def tied_with(self, best: int) -> np.ndarray:
        gaps, errors = self.gaps_to(best)
        rounding = 1e-12 * abs(self.means[best])
        return (gaps <= errors_in(_TIE_COVERAGE) * errors + rounding) & (np.arange(len(gaps)) != best)


@dataclass(kw_only=True, repr=False, eq=False)
class Choice(Result):
    exported = ("criterion", "maximise", "unit", "best", "expected", "se", "ties", "table")

    criterion: str
    maximise: bool
    unit: str | None
    options: Options
    outcomes: Outcomes
    position: int  # of the best option
    immaterial: dict[str, State]  # decisions that the criterion does not depend on
    chances_of_being_best: Callable[[], np.ndarray]

    @property
    def sign(self) -> int:
        return 1 if self.maximise else -1

    @property
    def best(self) -> dict[str, State]:
        return self.options[self.position] | self.immaterial

    @property
    def expected(self) -> float:
        return float(self.sign * self.outcomes.means[self.position]) + 0.0

    @property
    def se(self) -> float:
        return float(self.outcomes.errors[self.position])

    @property
    def ties(self) -> list[dict[str, State]]:
        """The options that cannot be told apart from the best."""
        return [self.options[int(each)] for each in np.flatnonzero(self.outcomes.tied_with(self.position))]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each option. `lower` and `upper` bound the central 90% of its outcomes."""
        outcomes = self.outcomes
        lower, upper = np.quantile(self.sign * outcomes.gains, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
        gaps, gap_errors = outcomes.gaps_to(self.position)
        columns = {
            "expected": self.sign * outcomes.means + 0.0,
            "se": outcomes.errors,
            "lower": lower,
            "upper": upper,
            "gap": gaps,
            "gap_se": gap_errors,
            "chance_best": self.chances_of_being_best(),
            "best": np.arange(len(gaps)) == self.position,
            "tied": outcomes.tied_with(self.position),
        }
        return pd.DataFrame(columns, self.options.index)

    @property
    def headline(self) -> str:
        value = (
            f"expected {'utility' if self.maximise else 'loss'} {with_error(self.expected, self.se)} {self.unit or ''}"
        )
        if not self.options.decisions:
            return f"No decision bears on {self.criterion}: {value.strip()}."
        text = f"Under {self.criterion}, choose {describe(self.options[self.position])}: {value.strip()}."
        if ties := self.ties:
            more = f"; and {len(ties) - 3} more" if len(ties) > 3 else ""
            text += f" It is a tie with {'; '.join(map(describe, ties[:3]))}{more}."
        return text
