"""The figure of any result."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bayesnet.assimilation.control import Control
from bayesnet.assimilation.scoring import Contest, Scores
from bayesnet.assimilation.surveying import Survey
from bayesnet.assimilation.tracking import Assimilation
from bayesnet.errors import BayesnetError
from bayesnet.exploration.behaviour import Clusters, Envelope
from bayesnet.exploration.discovery import Scenario
from bayesnet.exploration.robust import Front, Robustness
from bayesnet.files import PathLike
from bayesnet.report import exploration_figures, figures, time_figures

_FIGURES: dict[type, Callable[[Any], Figure]] = {
    pd.DataFrame: exploration_figures.indices,
    xr.DataArray: time_figures.forecast,
    Assimilation: time_figures.states,
    Scores: time_figures.scores,
    Contest: time_figures.contest,
    Control: time_figures.policies,
    Survey: time_figures.policies,
    Envelope: exploration_figures.envelope,
    Clusters: exploration_figures.clusters,
    Scenario: exploration_figures.scenario,
    Robustness: exploration_figures.robustness,
    Front: exploration_figures.front,
}


def plot(result: Any, path: PathLike | None = None) -> Figure:
    """A Matplotlib figure. With a path, it is also saved there as a PNG."""
    if type(result) not in _FIGURES:
        raise BayesnetError(f"this result ({type(result).__name__}) has no figure")
    figure = _FIGURES[type(result)](result)
    if path is not None:
        figures.save(figure, path)
    return figure
