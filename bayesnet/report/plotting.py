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
from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.sweep import Sweep
from bayesnet.decision.worth import Ranking
from bayesnet.errors import BayesnetError
from bayesnet.exploration.behaviour import Clusters, Envelope
from bayesnet.exploration.discovery import Scenario
from bayesnet.exploration.robust import Front, Robustness
from bayesnet.files import PathLike
from bayesnet.progress import waiting
from bayesnet.report import choice_figures, exploration_figures, figures, time_figures
from bayesnet.results import ResultFrame

_FIGURES: dict[type, Callable[[Any], Figure]] = {
    Choice: choice_figures.options,
    Comparison: choice_figures.trade_offs,
    Ranking: choice_figures.ranking,
    Sweep: choice_figures.acceptability,
    ResultFrame: exploration_figures.indices,
    pd.DataFrame: exploration_figures.indices,  # some of its rows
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


@waiting("Plotting")
def plot(result: Any, path: PathLike | None = None) -> Figure:
    """A Matplotlib figure. With a path, it is also saved there as a PNG."""
    draw = _FIGURES.get(type(result)) or getattr(type(result), "figure", None)  # of the layers above this one
    if not draw:
        raise BayesnetError(f"this result ({type(result).__name__}) has no figure")
    figure = draw(result)
    if path is not None:
        figures.save(figure, path)
    return figure
