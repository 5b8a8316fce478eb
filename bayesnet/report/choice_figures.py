"""Figures of the options: their outcomes, their risks, their trade-offs, and where the choice switches."""

from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.options import describe
from bayesnet.decision.sweep import Sweep
from bayesnet.decision.worth import Ranking
from bayesnet.errors import BayesnetError
from bayesnet.numbers import rounded
from bayesnet.report.figures import BLUE, GREY, ORANGE, PALETTE, WIDTH, panels_of, styled, titled

_MOST_BARS, _LONGEST_NAME = 15, 45


def _axis(choice: Choice) -> str:
    return f"{choice.criterion}{f' ({choice.unit})' if choice.unit else ''}"


def _name(choice: Choice, position: int) -> str:
    name = choice.options.name(int(position))
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


@styled()
def options(choice: Choice) -> Figure:
    positions = choice.leading()
    table, rows = choice.table.iloc[positions], np.arange(len(positions))
    figure = Figure((WIDTH, 1.1 + 0.24 * len(table)))
    axes, colours = figure.subplots(), np.where(table["best"] | table["tied"], ORANGE, GREY)
    axes.hlines(rows, table["lower"], table["upper"], colours.tolist(), linewidth=2, alpha=0.6)
    axes.scatter(table["expected"], rows, c=colours, zorder=3)
    axes.set_yticks(rows, [_name(choice, each) for each in positions])
    axes.set(
        ylim=(len(table) - 0.5, -0.5),
        xlabel=f"{_axis(choice)}: dots are expected values, and lines hold 90% of outcomes",
    )
    return titled(figure, f"Under {choice.criterion}, {_name(choice, choice.solution.position)} is best")


@styled()
def risk_profile(choice: Choice) -> Figure:
    chances = np.geomspace(0.002, 0.998, 250)
    levels = chances if choice.maximise else 1 - chances
    profile, figure = choice.risk_profile(levels.tolist()), Figure((WIDTH, 3.2))
    axes, best, leading = figure.subplots(), choice.solution.position, choice.leading(5)
    colours = iter(each for each in PALETTE if each != ORANGE)
    lines = [
        axes.plot(profile.iloc[each], chances, color=ORANGE if each == best else next(colours))[0] for each in leading
    ]
    columns = 3 if len(choice.options.decisions) < 2 else 2
    figure.legend(lines, [_name(choice, each) for each in leading], loc="outside lower center", ncols=columns)
    axes.set(xlabel=_axis(choice), ylabel="chance of this or worse", yscale="log")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    low, high = choice.risk_profile([0.05, 0.95]).iloc[best]
    edge = rounded(low if choice.maximise else high, (high - low) / 50 or None)
    return titled(
        figure,
        (
            f"With the best option, there is a 5% chance or less that {choice.criterion} is "
            f"{'below' if choice.maximise else 'above'} {edge} {choice.unit or ''}"
        ),
    )


@styled()
def acceptability(sweep: Sweep) -> Figure:
    if not (curves := sweep.acceptability).size:
        raise BayesnetError("this sweep has too many options to draw")
    figure = Figure((WIDTH, 3.2))
    axes, names = figure.subplots(), curves.max().nlargest(len(PALETTE)).index
    lines = [axes.plot(curves.index, curves[name])[0] for name in names]
    for switch in sweep.switches["at"]:
        axes.axvline(switch, color=GREY, linestyle=":")
    figure.legend(lines, names, loc="outside lower center", ncols=2)
    axes.set(xlabel=sweep.constant, ylabel="chance of being best", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    return titled(figure, sweep.headline)


@styled()
def trade_offs(comparison: Comparison) -> Figure:
    front, choices = comparison.pareto, comparison.choices
    if len(front) < 2 or len(choices) < 2:
        raise BayesnetError("these criteria have no trade-off to draw")
    pairs = list(combinations(choices, 2))[:3]
    figure, panels = panels_of(len(pairs), 2.7)
    for axes, pair in zip(panels, pairs, strict=True):
        axes.plot(*(front[name] for name in pair), "o", color=BLUE, markersize=4)
        for label, row in zip(front.index.to_frame().to_dict("records"), front.to_dict("records"), strict=True):
            if len(front) <= 6:
                text = describe(label).partition(" = ")[2] if len(label) == 1 else describe(label)
                axes.annotate(
                    text[:_LONGEST_NAME], (row[pair[0]], row[pair[1]]), (3, 3), textcoords="offset points", fontsize=8
                )
        across, up = (
            f"{_axis(choices[name])}\n{'more' if choices[name].maximise else 'less'} is better" for name in pair
        )
        axes.set(xlabel=across, ylabel=up)
        axes.margins(0.12)
    return titled(figure, f"No option is best under every criterion: {len(front)} trade one against another")


@styled()
def ranking(result: Ranking) -> Figure:
    table = result.table[:_MOST_BARS]
    figure = Figure((WIDTH, 1.2 + 0.25 * len(table)))
    axes, rows = figure.subplots(), np.arange(len(table))
    axes.barh(rows, table["net"], 0.7, xerr=2 * table["net_se"], ecolor=GREY)
    axes.set_yticks(rows, list(map(str, table.index)))
    axes.set(
        ylim=(len(table) - 0.5, -0.5),
        xlabel=f"value, net of cost{f' ({result.unit})' * bool(result.unit)} (lines: 95% of the simulation's error)",
    )
    return titled(figure, result.headline)
