"""Figures of sensitivity and exploration. Each title states what the figure shows to be so."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bayesnet.errors import BayesnetError
from bayesnet.exploration.behaviour import Clusters, Envelope
from bayesnet.exploration.discovery import Scenario
from bayesnet.exploration.indices import tail_of, weights_in
from bayesnet.exploration.robust import Front, Robustness
from bayesnet.numbers import percent, rounded
from bayesnet.report.figures import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    PALETTE,
    WIDTH,
    draw_bands,
    panels_of,
    styled,
    titled,
)

_MOST_BARS, _MOST_POINTS, _MOST_LINES, _MOST_PANELS = 15, 1_500, 60, 6
# For each method: the columns that are drawn, with their words, and what the axis means.
_BARS = {
    "sobol": ({"total": "total, with interactions", "first": "alone"}, "share of the variance"),
    "budget": ({"share": ""}, "share of the variance"),
    "morris": ({"mu_star": "mean size of the effect", "sigma": "its sd"}, "change over the factor's whole range"),
    "delta": ({"delta": ""}, "delta: 0 if the factor tells nothing, and 1 if it tells all"),
    "forest": ({"importance": ""}, "importance, as a share of the variance"),
}


@styled()
def indices(table: pd.DataFrame) -> Figure:
    method = table.attrs.get("method")
    if method == "risk":
        return _risk_envelope(table)
    if method not in _BARS:
        raise BayesnetError("this table has no figure of its own")
    columns, meaning = _BARS[method]
    weight = weights_in(table)
    shown = table if method == "budget" else table.loc[weight.nlargest(_MOST_BARS).index]
    figure = Figure((WIDTH, 1.2 + (0.14 + 0.1 * len(columns)) * len(shown)))
    axes, rows, height = figure.subplots(), np.arange(len(shown)), 0.75 / len(columns)
    for index, (column, words) in enumerate(columns.items()):
        errors = 2 * shown.get(f"{column}_se", shown.get("se", 0))
        axes.barh(
            rows + (index - (len(columns) - 1) / 2) * height,
            shown[column],
            height,
            xerr=errors,
            label=words,
            ecolor=GREY,
        )
    axes.set_yticks(rows, shown.index)
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlim=(0, None), xlabel=f"{meaning} (lines: 95% of the simulation's error)")
    if "variance" in meaning:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if len(columns) > 1:
        figure.legend(loc="outside lower center", ncols=2)
    return titled(figure, table.attrs["headline"])


def _risk_envelope(table: pd.DataFrame) -> Figure:
    figure, tail = Figure((WIDTH, 3.2)), tail_of(table)
    axes, names = figure.subplots(), tail.index[:: -(-len(tail) // len(PALETTE))]
    lines = [axes.plot(table[name], table.index)[0] for name in names]
    axes.set(xlabel=table.attrs["of"], ylabel="share of runs above this", yscale="log")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if len(names) > 1:
        figure.legend(lines, names, loc="outside lower center", ncols=2)
    return titled(figure, table.attrs["headline"])


@styled()
def envelope(result: Envelope) -> Figure:
    bands = result.bands
    if bands.ndim < 3:
        raise BayesnetError(f"{result.of} is one number; draw its risk_envelope")
    along = "time" if "time" in bands.dims else bands.dims[-1]
    others = [dim for dim in bands.dims[1:] if dim != along]
    cases = bands.stack(case=others).isel(case=slice(_MOST_PANELS))
    figure, panels = panels_of(cases.sizes["case"], 2.3, sharey=True)
    is_condition = bool(np.isin(bands.sel(statistic=["min", "max"]), (0, 1)).all())
    for index, axes in enumerate(panels):
        own = cases.isel(case=index).transpose(along, "statistic").to_pandas()
        if is_condition:
            axes.plot(own.index, own["mean"])
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            draw_bands(axes, own)
        axes.set_xlabel(str(along))
        titled(
            axes,
            ", ".join(str(each) for each in cases["case"].values[index] if each != "any"),
            100 // min(len(panels), 3),
        )
    unit = bands.attrs.get("units")
    panels[0].set_ylabel("share of runs" if is_condition else result.of + f" ({unit})" * bool(unit))
    if is_condition:
        return titled(
            figure, f"{result.of} in at most {percent(float(bands.sel(statistic='mean').max()))} of the runs at once"
        )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    peak = float(bands.sel(statistic="95%").max())
    return titled(
        figure, f"At any one {along}, {result.of} is at most {rounded(peak, abs(peak) / 50)} in 95% of the runs"
    )


@styled()
def clusters(result: Clusters) -> Figure:
    if result.series is None:
        raise BayesnetError("representative runs have no figure; see their table")
    series = result.series.isel(dict.fromkeys(result.series.dims[2:], 0))
    figure, panels = panels_of(min(len(result.table), 9), 2.0, sharey=True)
    along = series[series.dims[1]]
    for axes, row in zip(panels, result.table.itertuples(), strict=False):
        members = result.labels.index[result.labels == row.Index][:_MOST_LINES]
        axes.plot(along, series.sel(run=members).T, color=LIGHT_GREY, linewidth=0.6)
        axes.plot(along, series.sel(run=row.run), color=BLUE)
        axes.set(title=f"{row.Index}: {percent(row.share)}, such as run {row.run}", xlabel=str(along.name))
    panels[0].set_ylabel(str(series.name))
    return titled(figure, result.headline)


@styled()
def scenario(result: Scenario) -> Figure:
    """The runs against the two factors that matter most, beside the peeling trajectory."""
    figure, panels = panels_of(1 + bool(result.steps), 3.1)
    cases, axes = result.cases, panels[0]
    names = [*dict.fromkeys([*result.table.index.get_level_values("factor"), *cases.factors])]
    names = [name for name in names if name not in cases.labels][:2]
    shown = np.arange(0, len(cases.outcome), -(-len(cases.outcome) // _MOST_POINTS) | 1)
    places = [cases.factors[name][shown] for name in names] + [np.random.default_rng(0).random(len(shown))] * 2
    holds, inside = cases.outcome[shown] == 1, result.inside[shown]
    for which, colour, words in (
        (~holds, LIGHT_GREY, "does not hold"),
        (holds & ~inside, BLUE, "holds, outside the box"),
        (holds & inside, ORANGE, "holds, inside"),
    ):
        axes.plot(places[0][which], places[1][which], ".", color=colour, markersize=3, label=words)
    for name, line in zip(names, (axes.axvline, axes.axhline), strict=False):
        for end in (end for box in result.found for end in box.get(name, ()) if np.isfinite(end)):
            line(end, color="black", linewidth=0.8)
    axes.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
    figure.legend(loc="outside lower center", ncols=3, markerscale=3)
    if result.steps:
        panels[1].plot(result.trajectory["coverage"], result.trajectory["density"], ".-", color=GREY)
        panels[1].errorbar(
            result.coverage, result.density, 2 * result.density_se, 2 * result.coverage_se, "o", color=ORANGE
        )
        panels[1].set(
            xlabel="coverage", ylabel="density", xlim=(0, 1.02), ylim=(0, 1.02), title="Peeling, on held-out runs"
        )
    return titled(figure, f"{result.condition} in {percent(result.density)} of the runs where {result.in_words}")


@styled()
def robustness(result: Robustness) -> Figure:
    table = result.table.nsmallest(_MOST_BARS, "regret_90%")
    measures = [name for name in ("mean", "worst_case", "greatest_regret", "satisficing") if name in table]
    figure = Figure((WIDTH, 1.3 + 0.25 * len(table)))
    panels, rows = figure.subplots(1, len(measures), sharey=True), np.arange(len(table))
    for axes, name in zip(panels, measures, strict=True):
        axes.errorbar(table[name], rows, xerr=2 * table.get(f"{name}_se", 0), fmt="o")
        axes.set_xlabel(name.replace("_", " "))
        axes.locator_params(axis="x", nbins=3)
    labels = [
        ", ".join(f"{k} = {v if isinstance(v, str) else rounded(v)}" for k, v in row.items())[:50]
        for row in table.index.to_frame().to_dict("records")
    ]
    panels[0].set_yticks(rows, labels)
    panels[0].invert_yaxis()
    return titled(figure, result.headline)


@styled()
def front(result: Front) -> Figure:
    if not (pairs := list(combinations(result.goals, 2))[:_MOST_PANELS]):
        raise BayesnetError("a search for one objective has no trade-offs to draw")
    figure, panels = panels_of(len(pairs), 3.0 if len(pairs) == 1 else 2.3)
    for axes, pair in zip(panels, pairs, strict=True):
        for table, colour, words in (
            (result.explored, GREY, "explored"),
            (result.table, ORANGE, "found by the search"),
        ):
            if len(table):
                axes.plot(*(table[name] for name in pair), ".", color=colour, label=words)
        across, up = (f"{name} ({'less' if result.goals[name] > 0 else 'more'} is better)" for name in pair)
        axes.set(xlabel=across, ylabel=up)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return titled(figure, result.headline)
