"""The value of information from a table of draws that was made elsewhere, with no spec."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.decision.montecarlo import Batches, domination_warning, is_dominated
from bayesnet.decision.regression import Regression
from bayesnet.decision.rules import Rule
from bayesnet.decision.worth import Information, Ranking, checked_population
from bayesnet.errors import BayesnetError, as_list, suggestion
from bayesnet.progress import track, waiting
from bayesnet.spec.draws_table import read_draws
from bayesnet.threads import single_threaded

_FEWEST_DRAWS = 100


def _outcomes(table: Any, role: str, parameters: pd.DataFrame) -> pd.DataFrame:
    frame = read_draws(table, role)
    if len(frame) != len(parameters) or len(frame) < _FEWEST_DRAWS:
        counts = f"{len(parameters):,} and {len(frame):,}"
        raise BayesnetError(
            f"the parameters and the {role} need the same rows, at least {_FEWEST_DRAWS}, but have {counts}"
        )
    if not frame.index.equals(parameters.index) and frame.index.is_unique and parameters.index.isin(frame.index).all():
        frame = frame.loc[parameters.index]
    for name in (name for name in frame if (frame[name].diff()[1:] == 1).all()):
        raise BayesnetError(
            f"{role}: the column '{name}' only numbers the rows; remove it, as each column is an option"
        )
    return frame


class Draws:
    """Rows of parameters with, in the same order, each option's net benefit, or its cost and its effect."""

    @waiting("Reading the draws")
    def __init__(
        self,
        parameters: Any,
        benefits: Any = None,
        *,
        costs: Any = None,
        effects: Any = None,
        willingness_to_pay: float | None = None,
    ) -> None:
        if any((each is None) != (benefits is not None) for each in (costs, effects, willingness_to_pay)):
            raise BayesnetError("give either the benefits, or the costs, the effects and the willingness to pay")
        self.parameters = read_draws(parameters, "parameters")
        if benefits is not None:
            self.benefits = _outcomes(benefits, "benefits", self.parameters).to_numpy()
        elif not isinstance(willingness_to_pay, Real):
            raise BayesnetError(f"the willingness to pay is one number, not {willingness_to_pay!r}")
        else:
            spent, gained = _outcomes(costs, "costs", self.parameters), _outcomes(effects, "effects", self.parameters)
            if spent.shape != gained.shape:
                raise BayesnetError(
                    f"the costs have {spent.shape[1]} columns and the effects {gained.shape[1]}; they must match"
                )
            gained = gained[spent.columns] if set(gained) == set(spent) else gained
            self.benefits = willingness_to_pay * gained.to_numpy() - spent.to_numpy()
        if self.benefits.shape[1] < 2:
            raise BayesnetError("give a column for each option; for an incremental benefit, add a column of zeros")
        # Stretches of rows allow for a chain's autocorrelation, unless someone has sorted the rows.
        gaps = pd.DataFrame(np.column_stack([self.benefits, np.diff(self.benefits), self.benefits.max(axis=1)]))
        changes = [
            np.sign(each.diff()[1:]) for _, each in (*gaps.items(), *self.parameters.items()) if each.nunique() > 50
        ]
        labels = Batches.consecutive(len(self.benefits)).labels
        is_sorted = any(each.abs().sum() == abs(each.sum()) for each in changes)
        self._batches = Batches(np.random.default_rng(0).permutation(labels) if is_sorted else labels)

    @waiting("Valuing information")
    @single_threaded()
    def value_of_information(self, known: str | Sequence[str] | None = None, *, population: float = 1.0) -> Information:
        """Of some columns of the parameters, or with none named, of the outcome itself."""
        names = None if known is None else as_list(known)
        if unknown := [name for name in names or () if name not in self.parameters]:
            raise BayesnetError(
                f"the parameters have no column '{unknown[0]}'; {suggestion(unknown[0], self.parameters)}"
            )
        count, options = self.benefits.shape
        advantage = self.benefits.max(axis=1) - self.benefits[:, self.benefits.mean(axis=0).argmax()]
        warnings = (
            [domination_warning("the value of information", advantage)]
            if is_dominated(advantage) and count > 2_000
            else []
        )
        if names is not None:
            features = np.reshape([self.parameters[name] for name in names], (len(names), count))
            rule = Rule.fit(features, self.benefits, np.ones(options, bool), self._batches, count)
            # The other batches choose. This one scores, if it is large enough by its own fit, which has less noise.
            scores = self.benefits[:, rule.candidates[1:]] - self.benefits[:, rule.candidates[:1]]
            if isinstance(rule.model, Regression) and count > 160 * (len(rule.model.terms) + 1):
                scores = rule.model.within_batch()
            advantage = np.column_stack([np.zeros(count), scores])[
                np.arange(count), np.argsort(rule.candidates)[rule.held_out]
            ]
        return Information(
            criterion="net benefit",
            known=names,
            value=max(float(advantage.mean()), 0.0),
            se=float(self._batches.error_of_mean(advantage)),
            population=checked_population(population),
            warnings=warnings,
        )

    def rank_information(
        self, groups: Sequence[str | Sequence[str]] | None = None, *, population: float = 1.0
    ) -> Ranking:
        """Each column of the parameters, or each of some groups, by its value."""
        lists = [as_list(each) for each in groups or list(self.parameters)]
        results = {
            ", ".join(each): self.value_of_information(each, population=population)
            for each in track(lists, "Valuing information")
        }
        return Ranking.of("known", results)
