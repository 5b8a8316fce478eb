"""Figures of emulators: their validation, the space that history matching leaves, and the options still in play."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesnet.decision.options import describe
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.report.figures import BLUE, GREY, LIGHT_GREY, ORANGE, styled, titled

_MOST_OUTPUTS, _MOST_POINTS, _MOST_PARAMETERS, _MOST_OPTIONS = 4, 1_000, 4, 30


@styled()
def validation(results: Mapping[str, LeaveOneOut]) -> Figure:
    """Of many outputs, the worst few."""
    names = sorted(results, key=lambda name: (not results[name].is_overconfident, -results[name].relative_rmse))
    figure = Figure((7.5, 2.5 * min(len(names), _MOST_OUTPUTS)))
    for name, (left, right) in zip(
        names, figure.subplots(min(len(names), _MOST_OUTPUTS), 2, squeeze=False), strict=False
    ):
        result = results[name]
        shown = np.arange(0, len(result.actual), -(-len(result.actual) // _MOST_POINTS))
        right.axhspan(-1.96, 1.96, color=GREY, alpha=0.15, linewidth=0)
        for which, colour in ((shown, BLUE), (result.wild, ORANGE)):
            left.errorbar(
                result.actual[which],
                result.predicted[which],
                1.96 * result.sd[which],
                fmt=".",
                linewidth=0.7,
                color=colour,
            )
            right.plot(result.predicted[which], result.standardised[which], ".", color=colour)
        left.axline((result.actual.mean(),) * 2, slope=1, color=GREY, linewidth=0.7)
        left.set(
            xlabel="simulator",
            ylabel="emulator, with 95% interval",
            title=f"{name} is missed by {100 * result.relative_rmse:.2g}% of its sd",
        )
        right.set(
            xlabel="emulator",
            ylabel="error, in standard deviations",
            title=f"{result.coverage:.0%} of the runs lie in the 95% band",
        )
    verdict = "is too sure of itself" if results[names[0]].is_overconfident else "is honest about its errors"
    shown_of = f" (the worst {_MOST_OUTPUTS} of {len(names)} outputs are shown)" * (len(names) > _MOST_OUTPUTS)
    return titled(
        figure, f"{'Every emulator' if len(names) > 1 and 'honest' in verdict else names[0]} {verdict}{shown_of}"
    )


@styled()
def space(points: pd.DataFrame, prior: pd.DataFrame, waves: pd.DataFrame) -> Figure:
    """The parameters that the data narrow most, in pairs."""
    numbers = prior.select_dtypes("number")
    narrowed = set((points[numbers.columns].std() / numbers.std()).fillna(1).nsmallest(_MOST_PARAMETERS).index)
    names = [name for name in numbers if name in narrowed]
    pairs = list(combinations(names, 2))
    rows, columns = -(-max(len(pairs), 1) // 3), min(max(len(pairs), 1), 3)
    figure = Figure((7.5 if columns > 1 else 4.5, 0.5 + (2.3 if columns > 1 else 3.3) * rows))
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (across, up) in zip(panels, pairs, strict=False):
        for frame, colour in ((prior, LIGHT_GREY), (points[:_MOST_POINTS], BLUE)):
            axes.plot(frame[across], frame[up], ".", color=colour, markersize=3)
        axes.set(xlabel=across, ylabel=up)
    if len(names) == 1:
        for frame, colour, density in ((prior, LIGHT_GREY, 1), (points, BLUE, waves["share"].iloc[-1])):
            weights = np.full(len(frame), density / max(len(frame), 1))
            panels[0].hist(frame[names[0]], np.histogram_bin_edges(prior[names[0]], 60), weights=weights, color=colour)
        panels[0].set(xlabel=names[0], ylabel="share of the prior")
    figure.suptitle(f"{100 * waves['share'].iloc[-1]:.2g}% of the prior (grey) is not ruled out (blue)", fontsize=10)
    return figure


@styled()
def contest(table: pd.DataFrame, criterion: str) -> Figure:
    shown = table.iloc[np.sort(np.lexsort((-table["chance_best"], ~table["alive"]))[:_MOST_OPTIONS])]
    figure = Figure((7.5, 1.1 + 0.24 * len(shown)))
    axes, rows, colours = figure.subplots(), np.arange(len(shown)), np.where(shown["alive"], ORANGE, GREY).tolist()
    axes.hlines(rows, shown["worst_case"], shown["best_case"], colours, linewidth=2, alpha=0.6)
    axes.scatter(shown["expected"], rows, c=colours, zorder=3)
    axes.set_yticks(rows, [describe(each) for each in shown.index.to_frame().to_dict("records")])
    axes.set(
        ylim=(len(shown) - 0.5, -0.5), xlabel=f"expected {criterion}, with the 99% interval that the emulators leave"
    )
    axes.set_title(f"{table['alive'].sum()} of {len(table)} options could still be the best (orange)")
    return figure
