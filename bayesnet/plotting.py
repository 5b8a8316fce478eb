"""The figure of any result."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bayesnet.errors import BayesnetError
from bayesnet.exploration.behaviour import Clusters, Envelope
from bayesnet.exploration.discovery import Scenario
from bayesnet.exploration.robust import Front, Robustness
from bayesnet.files import PathLike
from bayesnet.report import exploration_figures, figures

_FIGURES: dict[type, Callable[[Any], Figure]] = {
    pd.DataFrame: exploration_figures.indices,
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
