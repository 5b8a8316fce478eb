"""Figures for the page, as PNG images."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesnet.decision.choice import Choice
from bayesnet.decision.sweep import Sweep
from bayesnet.files import PathLike, output_path, write_whole

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7a8491"  # Okabe and Ito's, which colour-blind readers tell apart
LIGHT_GREY, WIDTH = "#d5d9de", 7.5
PALETTE = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_MOST_PANELS = 12
_STYLE: Any = {
    "text.parse_math": False,  # a user's $ is money
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
}


@dataclass
class Picture:
    caption: str
    png: str  # in base 64


@contextmanager
def styled() -> Iterator[None]:
    with plt.rc_context(_STYLE), plt.ioff(), warnings.catch_warnings(action="ignore"):
        yield


def titled[T: Figure | Axes](place: T, finding: str, letters: int = 100) -> T:
    text = textwrap.fill(finding.removesuffix("."), letters, max_lines=3, placeholder=" …")
    if isinstance(place, Figure):
        place.suptitle(text, fontsize=10)
    else:
        place.set_title(text)
    return place


def panels_of(count: int, height: float, **shared: bool) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = -(-count // columns)
    figure = Figure((WIDTH, 0.5 + height * rows))
    every = figure.subplots(rows, columns, squeeze=False, **shared).ravel()  # type: ignore[call-overload]
    for unused in every[count:]:
        unused.remove()
    return figure, list(every[:count])


def draw_bands(axes: Axes, bands: Any) -> None:
    """From a data frame with a column for each quantile."""
    for low, high, alpha, words in (
        ("min", "max", 0.1, "all runs"),
        ("5%", "95%", 0.22, "90%"),
        ("25%", "75%", 0.4, "50%"),
    ):
        if low in bands:
            axes.fill_between(bands.index, bands[low], bands[high], color=BLUE, alpha=alpha, linewidth=0, label=words)
    axes.plot(bands.index, bands["50%"], color=BLUE, label="median")


def picture(caption: str, figure: Figure) -> Picture:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    plt.close(figure)
    return Picture(caption, base64.b64encode(buffer.getvalue()).decode())


def save(figure: Figure, path: PathLike) -> Path:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return write_whole(output_path(path, "a plot", ".png"), buffer.getvalue())


def options(choice: Choice) -> Picture:
    positions = choice.leading()
    table, rows = choice.table.iloc[positions], np.arange(len(positions))
    figure = Figure((7.5, 0.8 + 0.24 * len(table)))
    axes = figure.subplots()
    colours = np.where(table["best"] | table["tied"], ORANGE, GREY)
    axes.hlines(rows, table["lower"], table["upper"], colours.tolist(), linewidth=2, alpha=0.6)
    axes.scatter(table["expected"], rows, c=colours, zorder=3)
    axes.set_yticks(rows, [choice.options.name(int(each)) for each in positions])
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.set_xlabel(f"{choice.criterion}{f' ({choice.unit})' if choice.unit else ''}")
    return picture("Dots are expected values, and lines hold 90% of the outcomes. The best is orange.", figure)


def risk_profile(choice: Choice) -> Picture:
    levels = np.linspace(0.002, 0.998, 250)
    profile, figure = choice.risk_profile(levels.tolist()), Figure((7.5, 2.7))
    axes = figure.subplots()
    lines = {
        choice.options.name(int(each)): axes.step(profile.iloc[each], levels, where="pre")[0]
        for each in choice.leading(5)
    }
    figure.legend(lines.values(), lines, loc="outside right upper")
    axes.set(xlabel=f"{choice.criterion}{f' ({choice.unit})' if choice.unit else ''}", ylabel="chance of this or less")
    return picture("Risk profiles of the leading options.", figure)


def acceptability(sweep: Sweep) -> Picture:
    figure = Figure((7.5, 2.7))
    axes, curves = figure.subplots(), sweep.acceptability
    lines = {name: axes.plot(curves.index, curves[name])[0] for name in curves.max().nlargest(len(PALETTE)).index}
    for switch in sweep.switches["at"]:
        axes.axvline(switch, color=GREY, linestyle=":")
    figure.legend(lines.values(), lines, loc="outside right upper")
    axes.set(xlabel=sweep.constant, ylabel="chance of being best", ylim=(-0.02, 1.02))
    return picture("Acceptability curves. Dotted lines mark where the choice switches.", figure)


def _arviz(plot: Any, caption: str, idata: xr.DataTree, names: list[str], **options: Any) -> Picture:
    if len(names) > _MOST_PANELS:
        caption, names = f"{caption} The first {_MOST_PANELS} of {len(names)} are shown.", names[:_MOST_PANELS]
    columns = min(len(names), 3)
    size = {"figsize": (7.5, 0.5 + 1.6 * -(-len(names) // columns))}
    collection = plot(idata, var_names=names, backend="matplotlib", col_wrap=columns, figure_kwargs=size, **options)
    return picture(caption, collection.viz["figure"].item())


def _varies(variable: xr.DataArray) -> bool:
    return bool(np.isfinite(variable).all() and variable.min() < variable.max())


def calibration(idata: xr.DataTree, elements: xr.DataTree, informed: list[str]) -> Iterator[Picture]:
    """ArviZ's plots of convergence, of what was learned, and of the fit to the data."""
    import arviz_plots as azp

    posterior = elements["posterior"].to_dataset()
    if varying := [name for name in informed if _varies(posterior[name])]:
        yield _arviz(azp.plot_trace, "Convergence: the chains should overlap, and show no trend.", elements, varying)
    for kind, names in _by_kind({name: posterior[name] for name in varying}):
        yield _arviz(
            azp.plot_prior_posterior,
            "Each parameter before and after the data.",
            _near_posterior(elements, names[:_MOST_PANELS]),
            names,
            kind=kind,
        )
    observed = idata["posterior_predictive"].to_dataset() if "observed_data" in idata.children else xr.Dataset()
    if names := [str(name) for name in observed if _varies(observed[name])]:
        caption = "The data (dark) among data simulated from the calibrated model, as cumulative distributions."
        yield _arviz(azp.plot_ppc_dist, caption, idata, names, kind="ecdf", num_samples=20)


def _by_kind(variables: dict[str, xr.DataArray]) -> Iterator[tuple[str, list[str]]]:
    for kind, is_continuous in (("kde", True), ("ecdf", False)):
        if names := [name for name, each in variables.items() if (each.dtype.kind == "f") == is_continuous]:
            yield kind, names


def _near_posterior(idata: xr.DataTree, names: list[str]) -> xr.DataTree:
    """Without the farthest draws of each prior, which would squeeze the posterior into a line."""
    prior = idata["prior"].to_dataset()[names]
    inside = (prior >= prior.quantile(0.005).drop_vars("quantile")) & (
        prior <= prior.quantile(0.995).drop_vars("quantile")
    )
    return xr.DataTree.from_dict({"prior": prior.where(inside), "posterior": idata["posterior"].to_dataset()[names]})
