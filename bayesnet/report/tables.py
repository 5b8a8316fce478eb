"""Results as tables of text, rounded to their errors. The terminal and the page show the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.information import Information
from bayesnet.numbers import percent, rounded, with_error
from bayesnet.results import Check
from bayesnet.spec.states import spelling

_MOST_OPTIONS_SHOWN = 25
_SHARES = ("learned", "coverage", "coverage_50", "coverage_90")
_HEADINGS = {"r_hat": "R-hat", "rmse": "RMSE", "relative_rmse": "Relative RMSE", "se": "Standard error",
             "coverage_50": "Inside 50%", "coverage_90": "Inside 90%", "sd": "SD"}  # fmt: skip


@dataclass
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    text_columns: Sequence[int] = (0,)  # the others hold numbers
    marked: Sequence[int] = field(default_factory=list)


def _cell(value: Any, column: str = "") -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    if column == "r_hat" and not np.isnan(value):
        return f"{value:.3f}"
    return percent(float(value)) if column in _SHARES else rounded(float(value))


def _labels(label: Any) -> list[str]:
    each = label if isinstance(label, tuple) else (label,)
    return [f"{one:.6g}" if isinstance(one, float) else spelling(one) for one in each]


def of_frame(title: str, frame: pd.DataFrame, note: str = "") -> Table:
    names = [str(name).capitalize() for name in frame.index.names]
    headers = [_HEADINGS.get(column, column.replace("_", " ").capitalize()) for column in frame.columns]
    rows = [
        [*_labels(label), *(_cell(value, column) for column, value in row.items())]
        for label, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    texts = [len(names) + i for i, kind in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(kind)]
    return Table(title, [*names, *headers], rows, note, [*range(len(names)), *texts])


def of_check(check: Check) -> Table:
    return of_frame(check.title, check.table, check.reading)


def of_rivals(rivals: pd.DataFrame) -> Table:
    rows = [
        [*_labels(label), rounded(row.prior), with_error(row.posterior, row.se), f"{row.bayes_factor:.3g}"]
        for label, row in rivals.iterrows()
    ]
    headers = ["Parameter", "State", "Prior", "Posterior", "Bayes factor"]
    return Table("Rival models", headers, rows, "Each Bayes factor is against the parameter's first state.", (0, 1))


def shown_options(choice: Choice) -> np.ndarray:
    """The positions of all options, or of the leading ones where they are many."""
    order = np.argsort(choice.table["gap"].to_numpy(), kind="stable")
    return np.arange(len(order)) if len(order) <= _MOST_OPTIONS_SHOWN else order[:_MOST_OPTIONS_SHOWN]


def of_choice(choice: Choice) -> Table:
    table = choice.table.iloc[shown_options(choice)]
    rows = []
    for label, row in zip(table.index, table.itertuples(), strict=True):
        width = (row.upper - row.lower) / 100
        interval = f"{rounded(row.lower, width)} to {rounded(row.upper, width)}" if width else rounded(row.lower)
        gap = "best" if row.best else with_error(row.gap, row.gap_se) + " (tie)" * row.tied
        rows.append([*_labels(label), with_error(row.expected, row.se), interval, gap, percent(row.chance_best)])
    kind = "utility, higher is better" if choice.maximise else "loss, lower is better"
    left_out = f" The best {len(table)} of {len(choice.table):,} options are shown." * (len(table) < len(choice.table))
    return Table(
        f"{choice.criterion} ({kind}{f'; {choice.unit}' if choice.unit else ''})",
        [*map(str, table.index.names), "Expected", "90% of outcomes", "Gap to best", "Chance best"],
        rows,
        f"± is one standard error of the simulation. Chance best is the chance of being best if all but chance were known.{left_out}",
        range(table.index.nlevels),
        np.flatnonzero(table["best"]).tolist(),
    )


def of_comparison(comparison: Comparison) -> Table:
    rows = [[name, row.choice, with_error(row.expected, row.se)] for name, row in comparison.table.iterrows()]
    return Table("The criteria side by side", ["Criterion", "Choice", "Expected"], rows, "", (0, 1))


def of_information(information: list[Information]) -> Table:
    rows = [[each.criterion, f"{with_error(each.value, each.se)} {each.unit or ''}".strip()] for each in information]
    note = "The most that any research could be worth: knowing every parameter, emulator and discrepancy."
    return Table("Value of perfect information", ["Criterion", "Value"], rows, note)
