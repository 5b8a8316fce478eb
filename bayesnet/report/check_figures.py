"""Figures of a calibration's checks, through ArviZ, and of what a discrepancy has learned."""

from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bayesnet.numbers import percent
from bayesnet.report.figures import GREY, WIDTH, draw_bands, styled, titled
from bayesnet.results import Check

_MOST_PANELS = 12


@styled()
def _arviz(
    plot: Any, finding: str, caption: str, idata: xr.DataTree, names: list[str], **options: Any
) -> tuple[Figure, str]:
    if len(names) > _MOST_PANELS:
        caption, names = f"{caption} The first {_MOST_PANELS} of {len(names)} are shown.", names[:_MOST_PANELS]
    columns = min(len(names), 3)
    size = {"figsize": (WIDTH, 0.8 + 1.6 * -(-len(names) // columns))}
    collection = plot(idata, var_names=names, backend="matplotlib", col_wrap=columns, figure_kwargs=size, **options)
    plt.close(figure := collection.viz["figure"].item())
    return titled(figure, finding), caption


def _varies(variable: xr.DataArray) -> bool:
    return bool(np.isfinite(variable).all() and variable.min() < variable.max())


def calibration(idata: xr.DataTree, elements: xr.DataTree, checks: Mapping[str, Check]) -> Iterator[tuple[Figure, str]]:
    """Plots of convergence, of what was learned, and of the fit to the data, each with its caption."""
    posterior, learned = (
        elements["posterior"].to_dataset(),
        checks["learning"].table["learned"] if "learning" in checks else pd.Series(),
    )
    if "observed_data" not in idata.children and not len(learned):
        return
    import arviz_plots as azp

    if varying := [name for name in learned.index if _varies(posterior[name])]:
        finding = "The chains agree" if checks["convergence"].passed else "The chains have not converged"
        yield _arviz(azp.plot_trace, finding, "They should overlap, and show no trend.", elements, varying)
    for kind, names in _by_kind({name: posterior[name] for name in varying}):
        own = learned[names].fillna(0)
        finding = f"The data teach most about {own.idxmax()}: {percent(max(own.max(), 0))} is learned"
        near = _near_posterior(elements, names[:_MOST_PANELS])
        yield _arviz(
            azp.plot_prior_posterior, finding, "Each parameter before and after the data.", near, names, kind=kind
        )
    simulated = idata["posterior_predictive"].to_dataset() if "observed_data" in idata.children else xr.Dataset()
    if names := [str(name) for name in simulated if _varies(simulated[name])]:
        lower, upper = (simulated[names].quantile(each, ("chain", "draw")) for each in (0.05, 0.95))
        data = idata["observed_data"].to_dataset()
        inside = np.concatenate([(lower[name] <= data[name]) & (data[name] <= upper[name]) for name in names])
        finding = f"{percent(inside.mean())} of the data lie inside their 90% predictive intervals"
        caption = "The data (dark) among data simulated from the calibrated model, as cumulative distributions."
        yield _arviz(azp.plot_ppc_dist, finding, caption, idata, names, kind="ecdf", num_samples=20)


@styled()
def discrepancy(bands: pd.DataFrame) -> Figure:
    figure, name, unit = Figure((WIDTH, 2.8)), bands.attrs["of"], bands.attrs["unit"]
    axes = figure.subplots()
    draw_bands(axes, bands)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel=bands.index.name, ylabel=f"the world less the model{f' ({unit})' * bool(unit)}")
    figure.legend(loc="outside lower center", ncols=3)
    off = ((bands["5%"] > 0) | (bands["95%"] < 0)).mean()
    where = f"over {percent(off)} of the range of {bands.index.name}"
    return titled(
        figure,
        f"The discrepancy {name} is clearly not zero {where}"
        if off
        else f"The discrepancy {name} could be zero throughout, at 90%",
    )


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
