"""The value of information from a table of draws that was made elsewhere, with no spec."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayesnet.decision.information import Information, Ranking
from bayesnet.decision.montecarlo import Batches, domination_warning, is_dominated
from bayesnet.decision.regression import Rule
from bayesnet.errors import BayesnetError, SpecError, suggestion
from bayesnet.progress import track
from bayesnet.spec.document import document_of
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.sheet import read_sheet
from bayesnet.threads import single_threaded

_FEWEST_DRAWS = 100


def _read(table: Any, role: str) -> dict[str, np.ndarray]:
    """From a CSV file, a data frame, a mapping of columns or a two-dimensional array."""
    if isinstance(table, np.ndarray | list):
        table = {str(index + 1): column for index, column in enumerate(np.reshape(table, (len(table), -1)).T)}
    if not isinstance(table, str | os.PathLike):
        with suppress(TypeError, ValueError):
            columns = {str(name): np.asarray(column, dtype=float) for name, column in table.items()}
            if len({each.shape for each in columns.values()}) == 1 and all(
                np.isfinite(each).all() for each in columns.values()
            ):
                return columns
    # The reader of specs' tables says what is wrong, and where.
    document, columns = document_of(table, Path(), role), {}
    with suppress(Abandoned):
        sheet = read_sheet(Entry(document, (), document.data), ())
        for index, header in enumerate(sheet.headers):
            if header:  # R and pandas write their row names under an empty header
                columns[header] = sheet.numbers(sheet.column(header, sheet.entry))
                sheet.blame(index, dict.fromkeys(np.flatnonzero(np.isnan(columns[header])), "this draw is missing"))
    if document.faults:
        raise SpecError(document.faults)
    return columns


def _matrix(table: Any, role: str) -> np.ndarray:
    columns = _read(table, role)
    for name, values in columns.items():
        if len(values) > 2 and np.array_equal(np.diff(values), np.ones(len(values) - 1)):
            raise BayesnetError(
                f"{role}: the column '{name}' only numbers the rows; remove it, as each column is an option"
            )
    return np.column_stack(list(columns.values()))


class Draws:
    """Rows of parameters with, in the same order, each option's net benefit, or its cost and its effect."""

    def __init__(
        self,
        parameters: Any,
        benefits: Any = None,
        *,
        costs: Any = None,
        effects: Any = None,
        willingness_to_pay: float | None = None,
    ) -> None:
        parts = (costs, effects, willingness_to_pay)
        if any((each is None) != (benefits is not None) for each in parts):
            raise BayesnetError("give either the benefits, or the costs, the effects and the willingness to pay")
        self.parameters = _read(parameters, "parameters")
        if benefits is not None:
            self.benefits = _matrix(benefits, "benefits")
        else:
            spent, gained = _matrix(costs, "costs"), _matrix(effects, "effects")
            if spent.shape != gained.shape:
                raise BayesnetError(
                    f"the costs have the shape {spent.shape} and the effects {gained.shape}; they must match"
                )
            self.benefits = willingness_to_pay * gained - spent
        count, options = self.benefits.shape
        if options < 2:
            raise BayesnetError("give a column for each option; for an incremental benefit, add a column of zeros")
        if (rows := len(next(iter(self.parameters.values()), ()))) != count or count < _FEWEST_DRAWS:
            raise BayesnetError(
                f"the tables need the same rows, at least {_FEWEST_DRAWS}, but have {rows:,} and {count:,}"
            )
        self._batches = Batches.consecutive(count)

    @single_threaded()
    def value_of_information(self, known: str | Sequence[str] | None = None, *, population: float = 1.0) -> Information:
        """Of some columns of the parameters, or with none named, of the outcome itself."""
        names = [known] if isinstance(known, str) else None if known is None else list(known)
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
            # The other batches choose. This one scores, by a fit of its own where it is large enough, which has less noise.
            smooth = count > 16 * 10 * (len(rule.regression.terms) + 1)
            scores = np.column_stack(
                [np.zeros(count), rule.regression.within_batch() if smooth else rule.regression.targets]
            )
            advantage = scores[np.arange(count), np.argsort(rule.candidates)[rule.held_out()]]
        return Information(
            criterion="net benefit",
            known=names,
            value=max(float(advantage.mean()), 0.0),
            se=float(self._batches.error_of_mean(advantage)),
            population=population,
            warnings=warnings,
        )

    def rank_information(
        self, groups: Sequence[str | Sequence[str]] | None = None, *, population: float = 1.0
    ) -> Ranking:
        """Each column of the parameters, or each of some groups, by its value."""
        lists = [[each] if isinstance(each, str) else list(each) for each in groups or self.parameters]
        results = {
            ", ".join(each): self.value_of_information(each, population=population)
            for each in track(lists, "Valuing information")
        }
        return Ranking.of("known", results)
