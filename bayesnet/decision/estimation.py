"""The best point prediction under a loss, from samples made anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.decision.montecarlo import Batches, domination_warning, error_from, is_dominated
from bayesnet.decision.point_losses import POSITIVE_ONLY, PointLoss
from bayesnet.decision.regression import Regression
from bayesnet.decision.rules import Rule
from bayesnet.decision.unseen import unseen_warning
from bayesnet.errors import BayesnetError
from bayesnet.numbers import with_error
from bayesnet.results import Result
from bayesnet.threads import single_threaded

type Weight = Callable[[np.ndarray], np.ndarray] | None


def cell_labels(array: xr.DataArray) -> pd.Index:
    """What tells an array's cells apart, in their order: the given values and the options."""
    names = [
        name
        for name in array.coords
        if name != "row" or not any(array[c].dims == ("row",) for c in array.coords if c != "row")
    ]
    if not array.ndim:
        return pd.Index([array.name], name="node")
    labels = [array[name].broadcast_like(array).transpose(*array.dims).to_numpy().ravel() for name in names]
    return pd.MultiIndex.from_arrays(labels, names=names)


@dataclass(kw_only=True, repr=False, eq=False)
class Estimate(Result):
    """Arrays have the outcome's dimensions, less `sample`. In eigenspaces, `expected` is over `component`."""

    exported = ("loss", "action", "action_se", "expected", "se")

    loss: str
    action: xr.DataArray
    action_se: xr.DataArray
    expected: xr.DataArray
    se: xr.DataArray

    @property
    def table(self) -> pd.DataFrame:
        names = ("action", "action_se", *(("expected", "se") if self.expected.dims == self.action.dims else ()))
        return pd.DataFrame({name: np.ravel(getattr(self, name)) for name in names}, cell_labels(self.action))

    @property
    def headline(self) -> str:
        if self.action.ndim:
            return f"The best predictions of {self.action.name} under the {self.loss} loss."
        action, expected = (
            with_error(float(self.action), float(self.action_se)),
            with_error(float(self.expected), float(self.se)),
        )
        return f"Under the {self.loss} loss, predict {action} for {self.action.name}: expected loss {expected}."


def _weights(weight: Weight, y: np.ndarray) -> np.ndarray:
    weights = np.ones(len(y)) if weight is None else np.broadcast_to(np.asarray(weight(y), dtype=float), y.shape)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise BayesnetError("the weight must be finite and 0 or more in every sample, and above 0 in some")
    return weights


def require_numbers(samples: xr.DataArray) -> None:
    if samples.dtype.kind not in "fiub":
        raise BayesnetError(
            f"'{samples.name}' has labels, not numbers; to pick one, use a decision and a table of losses"
        )
    if not np.isfinite(samples).all():
        raise BayesnetError(" ".join(samples.attrs.get("warnings", [])) or "some samples are not finite numbers")


def _unseen(samples: xr.DataArray, constant: np.ndarray) -> list[str]:
    """Where all samples agree, an error of 0 says only that none met a rarer case."""
    trials = samples.attrs.get("trials", samples.sizes["sample"])
    where = "" if constant.all() else f"In {constant.sum()} of its {constant.size} cells, "
    return [unseen_warning(f"{where}'{samples.name}'", trials)] if trials and constant.any() else []


@single_threaded()
def estimate(
    samples: xr.DataArray, loss: str | Callable, weight: Weight, eigenspaces: bool, settings: dict[str, Any]
) -> Estimate:
    """`samples` has a dimension `sample`, and may have a coordinate `batch` along it and an attribute `trials`."""
    require_numbers(samples)
    batches = (
        Batches(samples["batch"].to_numpy())
        if "batch" in samples.coords
        else Batches.consecutive(samples.sizes["sample"])
    )
    template = samples.isel(sample=0, drop=True).astype(float).drop_attrs()
    columns = samples.transpose("sample", ...).to_numpy().astype(float).reshape(len(batches.labels), -1)
    unseen = _unseen(samples, np.ptp(columns, axis=0) == 0)
    if eigenspaces:
        axes = np.linalg.eigh(np.atleast_2d(np.cov(columns.T)))[1][:, ::-1]
        axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)  # so that "too high" means the same along each as overall
        columns = columns @ axes

    actions, by_batch = np.empty(columns.shape[1]), np.empty((len(batches.members), columns.shape[1]))
    expected, errors, warnings = np.empty_like(actions), np.empty_like(actions), list[str]()
    for index, y in enumerate(np.ascontiguousarray(columns.T)):
        point_loss, weights = PointLoss.of(loss, settings, y.std()), _weights(weight, y)
        actions[index] = point_loss.best_action(y, weights)
        by_batch[:, index] = [
            point_loss.best_action(y[b], weights[b]) if weights[b].any() else actions[index] for b in batches.members
        ]
        losses = weights * point_loss.function(actions[index], y)
        expected[index], errors[index] = losses.mean(), batches.error_of_mean(losses)
        if not warnings and is_dominated(losses, abs(losses.mean())):
            warnings.append(domination_warning(f"the expected {point_loss.name} loss of '{samples.name}'", losses))
    if eigenspaces:
        actions, by_batch = axes @ actions, by_batch @ axes.T

    def shaped(values: np.ndarray, in_components: bool = False) -> xr.DataArray:
        return (
            xr.DataArray(values, dims="component")
            if in_components
            else template.copy(data=values.reshape(template.shape))
        )

    return Estimate(
        loss=point_loss.name,
        action=shaped(actions),
        action_se=shaped(error_from(by_batch)),
        expected=shaped(expected, eigenspaces),
        se=shaped(errors, eigenspaces),
        warnings=[*samples.attrs.get("warnings", []), *unseen, *warnings],
    )


@single_threaded()
def fall_in_loss(
    y: np.ndarray, known: np.ndarray, batches: Batches, independent: float, loss: PointLoss, weight: Weight
) -> tuple[float, float]:
    """How much knowing some features lowers the expected loss of predicting `y`, and the standard error of that.

    The informed prediction is the regression of `y`, moved by an offset that is itself chosen by the features.
    """
    weights = _weights(weight, y)
    before = weights * loss.function(loss.best_action(y, weights), y)
    forward, back = (np.log, np.exp) if loss.name in POSITIVE_ONLY else (np.positive, np.positive)
    centre = Regression.fit(known, forward(y)[:, None], batches, independent).held_out()[:, 0]
    residuals = forward(y) - centre
    usual = forward(loss.best_action(back(residuals), weights))
    offsets = usual + residuals.std() * np.sinh(np.linspace(-2, 2, 33))
    with np.errstate(over="ignore"):
        losses = np.minimum(weights[:, None] * loss.function(back(centre[:, None] + offsets), y[:, None]), 1e100)
    chosen = Rule.fit(known, -losses, np.ones(len(offsets), bool), batches, independent).held_out
    # Both were chosen without the batch that they are scored on, so the better of the two may be taken.
    after = min(losses[np.arange(len(y)), chosen], losses[:, len(offsets) // 2], key=np.mean)
    return max(float(np.mean(before - after)), 0.0), float(batches.error_of_mean(before - after))
