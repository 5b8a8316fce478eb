"""Decide under uncertainty with several linked models, from one influence diagram."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesnet.errors import BayesnetError, BayesnetWarning, EmulatorError, SpecError
from bayesnet.progress import waiting

if TYPE_CHECKING:
    from bayesnet.assimilation.tracking import open_filter
    from bayesnet.decision.from_draws import Draws
    from bayesnet.diagram import Diagram, load
    from bayesnet.differences import diff
    from bayesnet.exploration.table import RunTable
    from bayesnet.exporting import as_json
    from bayesnet.fit import Fit, open_fit
    from bayesnet.report.plotting import plot

__all__ = [
    "BayesnetError",
    "BayesnetWarning",
    "Diagram",
    "Draws",
    "EmulatorError",
    "Fit",
    "RunTable",
    "SpecError",
    "as_json",
    "diff",
    "load",
    "open_filter",
    "open_fit",
    "plot",
]

# Each is imported when it is first used, so that checking a spec need not wait for the samplers.
_HOME_OF = {
    "Diagram": "diagram",
    "load": "diagram",
    "Draws": "decision.from_draws",
    "Fit": "fit",
    "RunTable": "exploration.table",
    "as_json": "exporting",
    "diff": "differences",
    "open_filter": "assimilation.tracking",
    "open_fit": "fit",
    "plot": "report.plotting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'bayesnet' has no attribute '{name}'")
    with waiting("Loading"):
        globals()[name] = getattr(import_module(f"bayesnet.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
