"""A loss with its settings, and the action that minimises it over weighted samples."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from bayesnet.arrays import NUMPY
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.losses import LOSSES
from bayesnet.spec.callback import on_arrays
from bayesnet.spec.distribution import parse_distribution
from bayesnet.spec.parser import FormulaError, Source

POSITIVE_ONLY = ("ratio", "divergence")
_RULES: dict[str, tuple[Callable[[float], bool], str]] = {
    "q": (lambda x: 0 < x < 1, "between 0 and 1"),
    "quantile": (lambda x: 0 < x < 1 and x != 0.5, "between 0 and 1, and not 0.5"),
    "psi": (lambda x: x != 0, "other than 0"),
    "p": (lambda x: x > 0, "above 0"),
    "tolerance": (lambda x: x >= 0, "0 or more"),
    "power": (lambda x: True, "a number"),
}


def _quantile(y: np.ndarray, w: np.ndarray, q: float = 0.5) -> float:
    return float(np.quantile(y, q, weights=w, method="inverted_cdf"))


def _power_mean(y: np.ndarray, w: np.ndarray, order: float) -> float:
    return float(np.exp(special.logsumexp(order * np.log(y), b=w) / order if order else w @ np.log(y)))


def _densest(y: np.ndarray, w: np.ndarray, tolerance: float) -> float:
    order = np.argsort(y)
    y, mass = y[order], np.append(0, np.cumsum(w[order]))
    ends = np.searchsorted(y, y + 2 * tolerance, side="right")
    start = int((mass[ends] - mass[:-1]).argmax())
    return float((y[start] + y[ends[start] - 1]) / 2)


# Weights add up to one.
_BEST_ACTIONS: dict[str, Callable[..., float]] = {
    "squared": lambda y, w: float(w @ y),
    "absolute": _quantile,
    "quantile": _quantile,
    "zero_one": _densest,
    "linex": lambda y, w, psi: float(-special.logsumexp(-psi * y, b=w) / psi),
    "ratio": lambda y, w: _power_mean(y, w, -1),
    "divergence": lambda y, w, power: _power_mean(y, w, power + 1),
}


@dataclass(frozen=True)
class PointLoss:
    name: str
    function: Callable[[Any, Any], np.ndarray]
    closed_form: Callable[[np.ndarray, np.ndarray], float] | None

    @classmethod
    def of(cls, loss: str | Callable, settings: dict[str, Any], spread: float) -> "PointLoss":
        """`spread` is the outcome's standard deviation, from which LINEX's ψ is set where a `quantile` is given."""
        if callable(loss):
            return cls(getattr(loss, "__name__", "your loss"), partial(on_arrays, loss, **settings), None)
        name = str(loss).removesuffix("_loss")
        if name not in LOSSES:
            raise BayesnetError(f"unknown loss '{loss}'; {suggestion(loss, LOSSES)}")
        for key, value in settings.items():
            if key in _RULES and not (isinstance(value, int | float | np.number) and _RULES[key][0](float(value))):
                raise BayesnetError(f"{key} must be {_RULES[key][1]}, but is {value!r}")
        if name == "linex" and set(settings) == {"quantile"}:
            settings = {"psi": -2 * special.ndtri(settings["quantile"]) / (spread or 1)}
        needed = list(inspect.signature(LOSSES[name]).parameters)[3:]
        if set(settings) != set(needed):
            raise BayesnetError(
                f"the {name} loss takes {', '.join(needed) or 'no settings'}{' (or quantile)' * (name == 'linex')}"
            )
        if name == "potential":
            settings = {"density": _log_density(settings["density"])}
        closed_form = partial(_BEST_ACTIONS[name], **settings) if name in _BEST_ACTIONS else None
        return cls(name, partial(LOSSES[name], NUMPY, **settings), closed_form)

    def best_action(self, y: np.ndarray, weights: np.ndarray) -> float:
        if self.name in POSITIVE_ONLY and y.min() <= 0:
            raise BayesnetError(
                f"the {self.name} loss needs outcomes above 0, but {np.mean(y <= 0):.2%} of the samples are not"
            )
        w = weights / weights.sum()
        if self.closed_form:
            return self.closed_form(y, w)

        def expected(action: float) -> float:
            with np.errstate(all="ignore"):
                return float(np.nan_to_num(w @ self.function(action, y), nan=np.inf, posinf=np.inf))

        reach = np.ptp(y) or abs(y[0]) or 1.0
        beyond = reach * 4.0 ** np.arange(-2, 6)
        grid = np.unique([*(y.min() - beyond), *np.quantile(y, np.linspace(0, 1, 49)), *(y.max() + beyond)])
        at = int(np.argmin([expected(each) for each in grid]))
        if at in (0, len(grid) - 1):
            raise BayesnetError(f"{self.name} has no finite minimum; it takes the action first, and then the outcome")
        near = optimize.minimize_scalar(
            lambda t: expected(grid[at] + t * reach),
            bounds=(grid[[at - 1, at + 1]] - grid[at]) / reach,
            options={"xatol": 1e-7},
        )
        return float(grid[at] + near.x * reach * (near.fun < expected(grid[at])))


def _log_density(density: Any) -> Callable:
    """From the text of a distribution, a SciPy distribution, or a function that gives the log density."""
    if callable(log_density := getattr(density, "logpdf", density)):
        return log_density
    try:
        source = Source.parse(str(density))
        distribution = parse_distribution(source, source.tree)
    except FormulaError as error:
        raise BayesnetError(f"density: {error}") from None
    if distribution.names:
        raise BayesnetError(f"the arguments of density must be numbers, not '{distribution.names[0]}'")
    return distribution.law({}).logpdf
