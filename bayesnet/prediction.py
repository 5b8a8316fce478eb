"""Predictions as labelled arrays, from values that a caller gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.arrays import ROW, Named
from bayesnet.decision.estimation import cell_labels
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.problem import range_warnings
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.samples import SAMPLE, SAMPLES_PER_ROUND, Sampling, Simulator
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Decision, Evidence, Study


def value_node(spec: Spec, name: str) -> Any:
    node = spec[name]
    if isinstance(node, Evidence | Study):
        raise BayesnetError(f"the {node.role} '{name}' is data, not a value; use the node that it measures")
    return node


def read_given(spec: Spec, given: Any) -> dict[str, np.ndarray]:
    """Columns of one length, as the numbers that stand for them. A single value holds for every row."""
    if not hasattr(given, "items"):
        raise BayesnetError("given maps names of nodes to their values, as in {'flow': [60, 80]}")
    columns = {}
    for name, values in given.items():
        value_node(spec, name)
        cells = np.atleast_1d(np.asarray(values, dtype=object))
        if cells.ndim > 1 or any(map(np.ndim, cells)):
            raise BayesnetError(f"give '{name}' one value, or a flat list of them")
        if labels := spec.labels.get(name):
            if unknown := [cell for cell in cells if labels.find(cell) is None]:
                raise BayesnetError(
                    f"'{unknown[0]}' is not a value of '{name}'; {suggestion(unknown[0], labels.labels)}"
                )
            columns[name] = labels.values[np.array([labels.find(cell) for cell in cells], dtype=int)]
            continue
        try:
            columns[name] = cells.astype(float)
        except (TypeError, ValueError):
            raise BayesnetError(f"'{name}' takes numbers, but was given {values!r}") from None
        if np.isnan(columns[name]).any():
            raise BayesnetError(f"'{name}' is missing in row {np.isnan(columns[name]).argmax()} of what was given")
    lengths = {len(each) for each in columns.values()}
    if len(lengths - {1}) > 1 or 0 in lengths:
        shown = ", ".join(f"{name} has {len(each)}" for name, each in columns.items())
        raise BayesnetError(f"the given lists must have the same length, and not be empty, but {shown}")
    return {name: np.broadcast_to(each, max(lengths)) for name, each in columns.items()}


def predict(simulator: Simulator, name: str, given: Mapping[str, Any] | None, samples: int | None) -> xr.DataArray:
    spec, node = simulator.spec, value_node(simulator.spec, name)
    columns = read_given(spec, given) if given is not None else {}
    rounds = range(max(-(-int(samples or 1) // SAMPLES_PER_ROUND), 1))
    simulation = simulator.run([name], {key: Named(each, (ROW,)) for key, each in columns.items()}, Sampling(rounds))
    value = simulation.values[name]
    decisions = [each for each in spec.of_type(Decision) if each.name in value.dims]
    data = value.over((SAMPLE, *[ROW] * bool(columns), *(each.name for each in decisions)))
    coords: dict[str, Any] = {"batch": ("sample", simulation.batch)}
    if columns:
        rows = len(next(iter(columns.values())))
        data = np.repeat(data, rows, axis=1) if data.shape[1] < rows else data
        coords |= {"row": np.arange(rows)}
        coords |= {
            key: ("row", spec.readable(key, each))
            for key, each in columns.items()
            if key not in (name, "sample", *coords)
        }
    coords |= {each.name: list(map(each.label_of, each.levels())) for each in decisions}
    warnings = [*simulation.warnings, *range_warnings(spec.upstream([name], columns))]
    if cause := simulation.not_finite.get(name):
        warnings.append(
            f"'{name}' is not a finite number in {1 - np.isfinite(data).mean():.2%} of the samples: {cause}."
        )
    dims = ("sample", *["row"] * bool(columns), *(each.name for each in decisions))
    attrs = {"warnings": warnings} | ({"units": node.unit} if node.unit else {})
    return xr.DataArray(spec.readable(name, data), coords, dims, name, attrs)


def summarise(samples: xr.DataArray) -> pd.DataFrame:
    """A row for each row and option: the mean and spread, or for labels the chance of each."""
    values, batches = samples.to_numpy().reshape(samples.sizes["sample"], -1), Batches(samples["batch"].to_numpy())
    if values.dtype.kind == "U":
        columns = {f"P({label})": np.mean(values == label, axis=0) for label in np.unique(values)}
    else:
        columns = {"mean": values.mean(axis=0), "se": batches.error_of_mean(values), "sd": values.std(axis=0)}
        columns |= dict(zip(("5%", "50%", "95%"), np.quantile(values, [0.05, 0.5, 0.95], axis=0), strict=True))
    return pd.DataFrame(columns, cell_labels(samples.isel(sample=0, drop=True)))
