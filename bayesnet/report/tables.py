"""Results as tables of text, rounded to their errors. The terminal and the page show the same ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.options import shown as shown_value
from bayesnet.decision.sweep import Sweep
from bayesnet.decision.worth import Information, Ranking
from bayesnet.numbers import percent, rounded, with_error
from bayesnet.report.spec_tables import Table
from bayesnet.results import Check
from bayesnet.spec.graph import Spec

_MOST_ROWS = 30
_SHARES = ("learned", "coverage", "coverage_50", "coverage_90", "chance_best", "emulator_share")
_HEADINGS = {"r_hat": "R-hat", "rmse": "RMSE", "relative_rmse": "Relative RMSE", "se": "Standard error",
             "coverage_50": "Inside 50%", "coverage_90": "Inside 90%", "sd": "SD"}  # fmt: skip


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
    return list(map(shown_value, each))


def of_frame(title: str, frame: pd.DataFrame, note: str = "", *, as_typed: bool = False) -> Table:
    """With `as_typed`, the headers are a user's own names."""
    names = [str(name) if as_typed else str(name).capitalize() for name in frame.index.names]
    headers = [
        column if as_typed else _HEADINGS.get(column, column.replace("_", " ").capitalize()) for column in frame.columns
    ]
    rows = [
        [*_labels(label), *(_cell(value, "" if as_typed else column) for column, value in row.items())]
        for label, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    texts = [len(names) + i for i, kind in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(kind)]
    return Table(title, [*names, *headers], rows, note, [*range(len(names)), *texts])


def of_estimates(title: str, frame: pd.DataFrame, errors: dict[str, str]) -> Table:
    """With each column that `errors` names shown beside its standard error."""
    shown = frame.drop(columns=list(errors.values()), errors="ignore")
    for name in errors.keys() & set(frame):
        shown[name] = list(map(with_error, frame[name], frame[errors[name]]))
    return replace(of_frame(title, shown, as_typed=True), text_columns=range(frame.index.nlevels))


def of_check(check: Check, spec: Spec) -> Table:
    """With each node's unit, and a posterior's figures rounded to their error."""
    table = of_frame(check.title, frame := check.table, check.reading)
    for row, (name, figures) in zip(table.rows, frame.iterrows(), strict=True):
        if (node := spec.nodes.get(str(name).partition("[")[0])) and node.unit:
            row[0] += f" ({node.unit})"
        for column in ("mean", "sd", "lower", "upper") if {"sd", "lower"} <= {*frame} else ():
            error = figures["sd"] / np.sqrt(np.nan_to_num(figures.get("effective_draws", np.nan), nan=4_096))
            row[frame.index.nlevels + list(frame).index(column)] = rounded(
                figures[column], 2 * error if error > 0 else None
            )
    return table


def of_rivals(rivals: pd.DataFrame) -> Table:
    rows = [
        [*_labels(label), rounded(row.prior), with_error(row.posterior, row.se), f"{row.bayes_factor:.3g}"]
        for label, row in rivals.iterrows()
    ]
    headers = ["Parameter", "State", "Prior", "Posterior", "Bayes factor"]
    return Table("Rival models", headers, rows, "Each Bayes factor is against the parameter's first state.", (0, 1))


def of_choice(choice: Choice) -> Table:
    shown = choice.leading()
    table, has_attitude = choice.table.iloc[shown], "certainty_equivalent" in choice.table
    worst = choice.cvar().iloc[shown] if choice.has_distributions else table.assign(cvar=np.nan)
    rows = []
    for label, row, tail in zip(table.index, table.itertuples(), worst.itertuples(), strict=True):
        width = (row.upper - row.lower) / 100
        interval = f"{rounded(row.lower, width)} to {rounded(row.upper, width)}" if width > 0 else rounded(row.lower)
        gap = "best" if row.best else with_error(row.gap, row.gap_se) + " (tie)" * row.tied
        sure = [with_error(row.certainty_equivalent, row.certainty_equivalent_se)] if has_attitude else []
        verdict = [gap, percent(row.chance_best)] if getattr(row, "allowed", True) else ["ruled out", "–"]
        rows.append(
            [
                *_labels(label),
                with_error(row.expected, row.se),
                *sure,
                interval,
                rounded(tail.cvar, tail.se or None),
                *verdict,
            ]
        )
    kind = "utility, higher is better" if choice.maximise else "loss, lower is better"
    note = "These figures are exact." if choice.exact else "± is one standard error of the simulation."
    note += (
        " Worst 5% is the mean of those outcomes. Chance best is the chance of being best if all but chance were known."
    )
    return Table(
        f"{choice.criterion} ({kind}{f'; {choice.unit}' if choice.unit else ''})",
        [
            *map(str, table.index.names),
            "Expected",
            *["As sure"] * has_attitude,
            "90% of outcomes",
            "Worst 5%",
            "Gap to best",
            "Chance best",
        ],
        rows,
        note + f" The best {len(table)} of {len(choice.table):,} options are shown." * (len(table) < len(choice.table)),
        range(table.index.nlevels),
        np.flatnonzero(table["best"]).tolist(),
    )


def of_policy(choice: Choice) -> Table:
    rules = choice.policy.table
    shown = rules.loc[rules["probability"].nlargest(_MOST_ROWS).index.sort_values()]
    rows = [[row.when, row.choose, percent(row.probability)] for row in shown.itertuples()]
    note = f"The likeliest {len(shown)} of {len(rules):,} rules. " * (len(shown) < len(rules))
    agreement = np.average(rules["agreement"], weights=rules["probability"])
    note += f"These rules simplify the policy, and agree with it {percent(agreement)} of the time." * bool(
        agreement < 0.995
    )
    return Table(f"The policy under {choice.criterion}", ["When", "Choose", "How often"], rows, note, (0, 1))


def of_dominance(choice: Choice) -> Table | None:
    pairs = choice.dominance() if choice.has_distributions else pd.DataFrame()
    if pairs.empty:
        return None
    rows = [
        [
            beaten,
            "anyone" if by["order"].min() == 1 else "anyone who shuns risk",
            "; ".join(by["option"][by["order"] == by["order"].min()][:3]),
        ]
        for beaten, by in pairs.groupby("dominates", sort=False)
    ]
    headers = ["Option", "Is worse for", "Than"]
    return Table(
        f"Options that are dominated under {choice.criterion}", headers, rows, "By stochastic dominance.", (0, 1, 2)
    )


def of_comparison(comparison: Comparison) -> Table:
    regret, errors = comparison.regret, comparison.regret_se
    rows = [
        [name, row.choice, with_error(row.expected, row.se), *map(with_error, regret.loc[name], errors.loc[name])]
        for name, row in comparison.table.iterrows()
    ]
    headers = ["Criterion", "Choice", "Expected", *(f"Regret: {name}" for name in regret)]
    note = "A regret is what that criterion loses, in its own units, if this row's choice is taken."
    return Table("The criteria side by side", headers, rows, note, (0, 1))


def of_pareto(comparison: Comparison) -> Table:
    step = -(-len(comparison.pareto) // _MOST_ROWS)
    note = "No other option is better than one of these under every criterion." + f" One in {step} is shown." * (
        step > 1
    )
    front = comparison.pareto.iloc[::step]
    shown = front.assign(
        **{name: [rounded(v, 2 * c.se or None) for v in front[name]] for name, c in comparison.choices.items()}
    )
    return replace(of_frame("The Pareto boundary", shown, note, as_typed=True), text_columns=range(front.index.nlevels))


def of_information(information: list[Information]) -> Table:
    rows = [[each.criterion, with_error(each.value, each.se), each.unit or ""] for each in information]
    note = "The worth of knowing every parameter, emulator and discrepancy: the most that research on them could bring."
    return Table("Value of perfect information", ["Criterion", "Value", ""], rows, note, (0, 2))


def of_ranking(ranking: Ranking) -> Table:
    table = ranking.table
    has_net = bool((table["net"] != table["value"]).any())
    rows = [
        [
            str(label),
            with_error(row.value, row.se),
            *[rounded(row.cost or np.nan), with_error(row.net, row.net_se)] * has_net,
        ]
        for label, row in table.iterrows()
    ]
    title = f"Value of information under {ranking.criterion}{f' ({ranking.unit})' if ranking.unit else ''}"
    marked = [list(table.index).index(ranking.best)] if ranking.best is not None else []
    note = f"The value is for one decision, and the net value for {rounded(ranking.population)}." * (
        ranking.population != 1
    )
    heading = str(table.index.name)
    return Table(
        title, [heading[0].upper() + heading[1:], "Value", *["Cost", "Net"] * has_net], rows, note, (0,), marked
    )


def of_sweep(sweep: Sweep) -> Table:
    rows = []
    for value, row in sweep.table.iterrows():
        chance = sweep.acceptability.loc[value].get(row.choice, np.nan)
        rows.append(
            [*_labels(value), row.choice + " (tie)" * row.tied, with_error(row.expected, row.se), percent(chance)]
        )
    return Table(
        f"{sweep.criterion}, by {sweep.constant}",
        [sweep.constant, "Choice", "Expected", "Chance best"],
        rows,
        "",
        (0, 1),
    )


def of_labels(choice: Choice) -> Table | None:
    if (labels := choice.by_label) is None:
        return None
    shown = (
        labels.loc[labels["gap"].fillna(0).nsmallest(2 * _MOST_ROWS).index]
        if "gap" in labels and len(labels) > 2 * _MOST_ROWS
        else labels[: 2 * _MOST_ROWS]
    )
    if "gap" in shown:
        shown = shown.assign(gap=shown["gap"].fillna(0), next_best=shown["next_best"].fillna("a tie"))
    table = of_estimates(
        f"The choice at each {' and '.join(map(str, labels.index.names))} under {choice.criterion}",
        shown.rename(columns={"next_best": "next best"}),
        {"gap": "gap_se"},
    )
    return replace(
        table, note=f"{len(shown)} of {len(labels):,} are shown, and results.json has all." * (len(shown) < len(labels))
    )


def of_scenarios(table: pd.DataFrame) -> Table:
    rows = [
        [
            *label,
            row.choice,
            with_error(row.expected, row.se),
            "ruled out" if np.isnan(row.regret) else with_error(row.regret, row.regret_se),
        ]
        for label, row in table.iterrows()
    ]
    note = "The regret is what keeping to the base choice would lose in that scenario, if its constraints allow it."
    return Table(
        "The scenarios side by side", ["Criterion", "Scenario", "Choice", "Expected", "Regret"], rows, note, (0, 1, 2)
    )


def of_decision_changes(decisions: pd.DataFrame) -> Table:
    rows = [
        [
            str(name),
            *(each if isinstance(each, str) else "–" for each in (row.before, row.after)),
            with_error(row.expected_before, row.se_before),
            with_error(row.expected_after, row.se_after),
        ]
        for name, row in decisions.iterrows()
    ]
    headers = ["Criterion", "Choice before", "Choice after", "Expected before", "Expected after"]
    return Table("Decisions", headers, rows, "", (0, 1, 2), np.flatnonzero(decisions["changed"]).tolist())
