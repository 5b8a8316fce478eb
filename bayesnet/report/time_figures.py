"""Figures of what happens over time: states, forecasts, their scores, and policies."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bayesnet.assimilation.control import Control
from bayesnet.assimilation.scoring import Contest, Scores
from bayesnet.assimilation.surveying import Survey
from bayesnet.assimilation.tracking import Assimilation
from bayesnet.errors import BayesnetError
from bayesnet.numbers import rounded
from bayesnet.report.figures import BLUE, GREY, ORANGE, PALETTE, WIDTH, draw_bands, panels_of, styled, titled
from bayesnet.results import bands_of
from bayesnet.spec.states import element_name

_MOST_PANELS, _MOST_ROWS_SHOWN = 6, 300


def _bands(values: xr.DataArray) -> pd.DataFrame:
    """Over time, at the first label of any other dimension."""
    flat = values.transpose("sample", "time", ...).to_numpy().reshape(values.sizes["sample"], values.sizes["time"], -1)
    return bands_of(flat[:4_000, :, 0], values.get_index("time"))


def _named(values: xr.DataArray) -> str:
    labels = [str(values[dim].item(0)) for dim in values.dims if dim not in ("sample", "time")]
    return element_name(str(values.name), labels) + f" ({values.attrs.get('units')})" * ("units" in values.attrs)


def _ending(values: xr.DataArray) -> str:
    last = _bands(values).iloc[-1]
    low, middle, high = (rounded(last[key], (last["95%"] - last["5%"]) / 20) for key in ("5%", "50%", "95%"))
    return f"At time {float(values['time'][-1]):g}, {_named(values)} is about {middle} (90%: {low} to {high})"


def _over_time(series: list[xr.DataArray]) -> Figure:
    figure, panels = panels_of(len(series), 2.7 if len(series) == 1 else 2.1)
    for axes, values in zip(panels, series, strict=True):
        draw_bands(axes, _bands(values))
        axes.set(xlabel="time", ylabel=_named(values))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return titled(figure, _ending(series[0]))


@styled()
def forecast(values: xr.DataArray) -> Figure:
    if not {"sample", "time"} <= {*values.dims} or values.dtype.kind != "f":
        raise BayesnetError("only samples of a number over time have a figure")
    return _over_time([values])


@styled()
def states(result: Assimilation) -> Figure:
    return _over_time([each for each in result.states.values() if each.dtype.kind == "f"][:_MOST_PANELS])


@styled()
def scores(result: Scores) -> Figure:
    names = list(result.table.index[:3])
    figure = Figure((WIDTH, 0.7 + 2.2 * len(names)))
    for name, (left, right) in zip(
        names, figure.subplots(len(names), 2, squeeze=False, width_ratios=(2.3, 1)), strict=True
    ):
        rows = result.rows.loc[name].iloc[-_MOST_ROWS_SHOWN:]
        left.vlines(rows.index, rows["lower"], rows["upper"], color=BLUE, alpha=0.3, linewidth=2)
        is_inside = rows["value"].between(rows["lower"], rows["upper"])
        left.scatter(rows.index, rows["value"], 7, np.where(is_inside, "black", ORANGE), zorder=3)
        left.set(xlabel="time", ylabel=name, title="Data (dots) and their 90% forecasts")
        right.bar(result.histogram.index, result.histogram[name])
        right.axhline(0.1, color=GREY, linestyle=":")
        right.set(xlabel="tenth of the forecast", ylabel="share of the data", title="Flat if honest")
    return titled(figure, result.headline)


@styled()
def contest(result: Contest) -> Figure:
    names = list(result.table.index[:_MOST_PANELS])
    figure, panels = panels_of(len(names), 2.6)
    for name, axes in zip(names, panels, strict=True):
        score = "log_score" if "log_score" in result.table else "crps"
        axes.plot(result.running.loc[name, score])
        axes.axhline(0, color=GREY, linewidth=0.7)
        axes.set(
            xlabel="time",
            ylabel=f"running gap in {score.replace('_', ' ')}",
            title=f"{name}: below zero favours the first",
        )
    return titled(figure, result.headline)


@styled()
def policies(result: Control | Survey) -> Figure:
    figure, panels = panels_of(1 + isinstance(result, Control), 2.8)
    table, rows = result.table, np.arange(len(result.table))
    panels[0].barh(rows, table["gap"], 0.6, xerr=2 * table["gap_se"], color=PALETTE[: len(table)], ecolor=GREY)
    panels[0].set_yticks(rows, table.index)
    panels[0].set(xlabel=f"gap to the best, in {result.criterion}", ylim=(len(table) - 0.5, -0.5))
    if isinstance(result, Control):
        for own in result.actions.isel(decision=0):
            panels[1].plot(own["time"], own.median("truth"), label=own["policy"].item())
            panels[1].fill_between(own["time"], *own.quantile([0.05, 0.95], "truth"), alpha=0.15, linewidth=0)
        figure.legend(loc="outside lower center", ncols=3)
        panels[1].set(xlabel="time", ylabel=f"{result.actions['decision'].item(0)}: median and 90%")
    return titled(figure, result.headline)
