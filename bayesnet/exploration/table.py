"""A table of runs, made here or elsewhere, and the questions that need nothing but the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from bayesnet.arrays import NUMPY
from bayesnet.decision.options import Options
from bayesnet.errors import BayesnetError, as_list, listing, suggestion, whole_number
from bayesnet.exploration import behaviour, forest
from bayesnet.exploration.behaviour import Clusters
from bayesnet.exploration.cases import Cases
from bayesnet.exploration.delta import delta_indices
from bayesnet.exploration.discovery import Scenario, discover
from bayesnet.exploration.indices import indices, risk_envelope
from bayesnet.exploration.policies import value_in
from bayesnet.exploration.stress import located
from bayesnet.progress import waiting
from bayesnet.results import Result, ResultFrame, distinct
from bayesnet.samples import BATCHES
from bayesnet.spec.draws_table import read_draws
from bayesnet.spec.labels import LabelError, labels_of
from bayesnet.spec.parser import FormulaError, parse_formula
from bayesnet.spec.states import States

type Policy = Mapping[str, Any] | int | None

_MOST_RUNS_GROUPED = 20_000


@dataclass(kw_only=True, repr=False, eq=False)
class RunTable(Result):
    exported = ("runs", "summary")

    factor_values: dict[str, np.ndarray]  # each as runs × policies, or with one for all policies
    outcome_values: dict[str, np.ndarray]
    labels: Mapping[str, States]
    worlds: np.ndarray
    options: Options = field(default_factory=Options)
    unlisted: list[str] = field(default_factory=list)  # unknowns that bear on the outcomes, and have no column

    @classmethod
    @waiting("Reading the runs")
    def read(cls, table: Any, outcomes: str | Sequence[str], factors: Sequence[str] | None = None) -> "RunTable":
        """From a file or a data frame with a row for each run. The factors are the other columns, unless named."""
        frame, outcomes = read_draws(table, "runs", as_runs=True), as_list(outcomes)
        for name in (name for name in [*outcomes, *(factors or ())] if name not in frame):
            raise BayesnetError(f"the table has no column '{name}'; {suggestion(name, frame)}")
        labels = {name: States(tuple(frame[name].unique())) for name in frame.select_dtypes(exclude="number")}
        columns = {
            name: labels[name].values[pd.factorize(frame[name])[0], None]
            if name in labels
            else frame[name].to_numpy()[:, None]
            for name in frame
        }
        identifying = [name for name, each in labels.items() if len(each) > max(len(frame) / 2, 10)]
        names = [name for name in frame if name not in (*outcomes, *identifying)] if factors is None else factors
        for name in (name for name in names if not np.isfinite(columns[name]).all()):
            raise BayesnetError(f"the factor '{name}' is missing in row {np.isfinite(columns[name]).argmin() + 1}")
        # Neighbouring rows may come from one chain, or from a table that was sorted.
        worlds = np.arange(len(frame)) // max(len(frame) // 1_000, 1)
        found = cls(
            factor_values={name: columns[name] for name in names},
            outcome_values={name: columns[name] for name in outcomes},
            labels=labels,
            worlds=worlds,
        )
        found.warnings += found._failure_warnings({})
        found.warnings += [
            f"The column '{name}' seems to name the runs, and is no factor."
            for name in identifying
            if name not in (*names, *outcomes)
        ]
        return found.announced()

    @property
    def runs(self) -> int:
        return len(self.worlds)

    def _readable(self, name: str, values: np.ndarray) -> np.ndarray:
        return self.labels[name].readable(values) if name in self.labels else values

    @property
    def _decisions(self) -> dict[str, np.ndarray]:
        return {
            each.name: column[None] for each, column in zip(self.options.decisions, self.options.rows.T, strict=True)
        }

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run under each policy."""
        shape = self.runs, self.options.count
        columns = self.factor_values | self._decisions | self.outcome_values
        index = pd.Index(np.repeat(np.arange(self.runs), self.options.count), name="run")
        return pd.DataFrame(
            {k: self._readable(k, np.broadcast_to(v, shape).ravel()) for k, v in columns.items()}, index
        )

    @property
    def failures(self) -> pd.DataFrame:
        """The rows in which some outcome is NaN or infinite."""
        return self.table[self._failed.ravel()]

    @property
    def _failed(self) -> np.ndarray:
        failed = np.zeros((self.runs, self.options.count), dtype=bool)
        for each in self.outcome_values.values():
            failed |= ~np.isfinite(each)
        return failed

    def _failure_warnings(self, causes: Mapping[str, str]) -> list[str]:
        if not (failed := self._failed).any():
            return []
        names = [name for name, each in self.outcome_values.items() if not np.isfinite(each).all()]
        where = located(self._cases(failed.astype(float), None))
        cause = next((f" In one, {causes[name]}." for name in names if name in causes), "")
        return [
            f"Some runs give no finite {listing(names)}: {failed.sum():,} of "
            f"{failed.size:,}{f', {where}' * bool(where)}.{cause} They are listed under failures, and left out of the "
            "figures that need those values."
        ]

    @property
    def summary(self) -> pd.DataFrame:
        """Each outcome under each policy, over the runs in which it is finite."""
        rows = {}
        for name, values in ((k, v) for k, v in self.outcome_values.items() if k not in self.labels):
            for index, column in enumerate(values.T):
                finite, policy = column[np.isfinite(column)], self.options.name(index) if values.shape[1] > 1 else "any"
                found = [finite.mean(), *np.quantile(finite, [0, 0.05, 0.5, 0.95, 1])] if len(finite) else [np.nan] * 6
                rows[name, policy] = *found, len(column) - len(finite)
        index = pd.MultiIndex.from_tuples(rows, names=["outcome", "policy"])
        table = pd.DataFrame(rows.values(), index, ["mean", "min", "5%", "50%", "95%", "max", "failed"])
        table = table if self.options.count > 1 else table.droplevel("policy")
        return table if table["failed"].any() else table.drop(columns="failed")

    def _frame(self) -> pd.DataFrame:
        return self.summary

    @property
    def headline(self) -> str:
        policies = f", under each of {self.options.count} policies" * (self.options.count > 1)
        return f"{self.runs:,} runs over {len(self.factor_values)} factors{policies}."

    def _position(self, option: Policy) -> int:
        if option is None and self.options.count == 1:
            return 0
        if isinstance(option, int | np.integer) and 0 <= option < self.options.count:
            return int(option)
        matches = [
            index
            for index in range(self.options.count)
            if isinstance(option, Mapping)
            and option.keys() <= self.options[0].keys()
            and all(value_in(option, each) in (None, value) for each, value in self.options.values_at(index).items())
        ]
        if len(matches) != 1:
            raise BayesnetError(f"name one of the {self.options.count} policies, as in option={self.options[0]}")
        return matches[0]

    def _values(self, outcome: str) -> np.ndarray:
        """Of a column, or of a formula over the columns."""
        columns = self.factor_values | self._decisions | self.outcome_values
        if outcome in columns and outcome not in self.labels:
            return columns[outcome]
        try:
            formula = parse_formula(str(outcome))
            if labels_of(formula, self.labels):
                raise LabelError(f"'{outcome}' is a label, not a number; compare it with one")
        except (FormulaError, LabelError) as error:
            raise BayesnetError(str(error)) from None
        for name in (name for name in formula.names if name not in columns):
            raise BayesnetError(f"the runs have no '{name}'; {suggestion(name, columns)}")
        with np.errstate(all="ignore"):
            return formula.evaluate(NUMPY, columns) + np.zeros((self.runs, 1))

    def _cases(self, values: np.ndarray, option: Policy) -> Cases:
        """With no policy named, all of them are rows, and the decisions are factors too."""
        factors, count = self.factor_values | self._decisions, self.options.count
        if option is not None or values.shape[1] == 1:
            at = self._position(option) if option is not None else 0
            factors = {name: each[:, [at % each.shape[1]]] for name, each in self.factor_values.items()}
            values, count = values[:, [at % values.shape[1]]], 1
        rows = {name: np.broadcast_to(each, (self.runs, count)).ravel() for name, each in factors.items()}
        rows = {name: each for name, each in rows.items() if np.isfinite(each).all() and np.ptp(each)}
        cases = Cases(rows, self.labels, values.ravel(), np.repeat(self.worlds, count))
        return cases if np.isfinite(values).all() else cases.where(np.isfinite(cases.outcome))

    def _asked(self, outcome: Any, option: Policy) -> tuple[str, Cases, list[str]]:
        if isinstance(outcome, pd.Series):  # by run, as a cluster's labels are
            title, values = str(outcome.name), outcome.astype(float).reindex(range(self.runs)).to_numpy()[:, None]
        else:
            title, values = str(outcome), self._values(outcome)
        if not (cases := self._cases(values, option)).factors:
            raise BayesnetError("no factor varies among these runs")
        lost = np.count_nonzero(~np.isfinite(values)) * (not isinstance(outcome, pd.Series))
        warnings = [*self.warnings, *[f"{lost:,} runs give no finite {title}, and were left out."] * bool(lost)]
        if self.unlisted:
            warnings.append(f"The runs have no column for {listing(self.unlisted)}, which may matter too; use sobol.")
        return title, cases, distinct(warnings)

    @waiting("Looking for a scenario")
    def discover(
        self, condition: str | pd.Series, density: float = 0.8, *, method: str = "prim", option: Policy = None
    ) -> Scenario:
        """The widest box of factors in which the condition holds in this share of the runs."""
        title, cases, warnings = self._asked(condition, option)
        found = discover(cases, title, density, method)
        found.warnings = [*found.warnings, *warnings]
        return found.announced()

    @waiting("Ranking the factors")
    def rank_factors(self, outcome: str | pd.Series, *, option: Policy = None) -> ResultFrame:
        """By a random forest."""
        title, cases, warnings = self._asked(outcome, option)
        table, explained = forest.importances(cases)
        if explained < 0.5:
            warnings.append(f"The forest explains only {max(explained, 0):.0%} of {title}, so the ranking is rough.")
        return indices(table, "forest", title, warnings, explained=explained).announced()

    @waiting("Finding what matters")
    def sensitivity(self, outcome: str, *, option: Policy = None) -> ResultFrame:
        """Delta indices, which need no more runs and hold for dependent factors."""
        title, cases, warnings = self._asked(outcome, option)
        table = delta_indices(cases.factors, cases.outcome, cases.worlds % BATCHES)
        return indices(table, "delta", title, warnings).announced()

    @waiting("Summarising")
    def risk_envelope(self, outcome: str) -> ResultFrame:
        """The value that is exceeded in each share of the runs, under each policy."""
        values, shares = self._values(outcome), np.geomspace(max(5 / self.runs, 1e-4), 1, 60)
        curves = np.nanquantile(np.where(np.isfinite(values), values, np.nan), 1 - shares, axis=0)
        names = [self.options.name(each) for each in range(self.options.count)] if values.shape[1] > 1 else [outcome]
        return risk_envelope(
            pd.DataFrame(curves, pd.Index(shares, name="share"), names), outcome, self.warnings
        ).announced()

    @waiting("Grouping the runs")
    def representatives(self, count: int = 6, outcomes: Sequence[str] | None = None) -> Clusters:
        """A few runs that stand for all in their outcomes under every policy, each with its share and its factors."""
        names = [name for name in self.outcome_values if name not in self.labels] if outcomes is None else outcomes
        values = np.hstack([self._values(name) for name in as_list(names)])
        finite = np.flatnonzero(np.isfinite(values).all(axis=1))
        runs = np.sort(np.random.default_rng(0).permutation(finite)[:_MOST_RUNS_GROUPED])
        # Ranks spread the runs over the bulk, and the values themselves keep the tails in view.
        values = values[runs]
        features = np.hstack([rankdata(values, axis=0) / len(runs) * 12**0.5, values / (values.std(axis=0) + 1e-300)])
        labels, table = behaviour.grouped(features, runs, whole_number("count", count, 1))
        shown = {
            f"{k}_value" if k in table else k: self._readable(k, v[table["run"], 0])
            for k, v in (self.outcome_values | self.factor_values).items()
            if v.shape[1] == 1
        }
        table = table.join(pd.DataFrame(shown))
        return Clusters(of="their outcomes", labels=labels, table=table, warnings=self.warnings).announced()
