"""Predictions as labelled arrays, from values that a caller gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.arrays import ROW, Named
from bayesnet.decision.estimation import cell_labels
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import describe
from bayesnet.decision.problem import range_warnings
from bayesnet.decision.unseen import trials
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.samples import SAMPLE, SAMPLES_PER_ROUND, Sampling, Simulator
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Decision, Evidence, Study


def value_node(spec: Spec, name: str) -> Any:
    node = spec[name]
    if isinstance(node, Evidence | Study):
        raise BayesnetError(f"the {node.role} '{name}' is data, not a value; use the node that it measures")
    if isinstance(node, Block):
        raise BayesnetError(f"'{name}' is a whole dynamic model; {suggestion('', node.members)}")
    return node


def _numbers(spec: Spec, name: str, cells: np.ndarray) -> np.ndarray:
    if labels := spec.labels.get(name):
        if unknown := [cell for cell in cells.flat if labels.find(cell) is None]:
            raise BayesnetError(f"'{unknown[0]}' is not a value of '{name}'; {suggestion(unknown[0], labels.labels)}")
        return labels.values[np.array([labels.find(cell) for cell in cells.flat], dtype=int)].reshape(cells.shape)
    try:
        numbers = cells.astype(float)
    except (TypeError, ValueError):
        raise BayesnetError(f"'{name}' takes numbers, but was given {cells.tolist()!r}") from None
    if np.isnan(numbers).any():
        raise BayesnetError(f"'{name}' is missing in row {np.isnan(numbers).argmax()} of what was given")
    return numbers


def _for_each_label(spec: Spec, name: str, values: Mapping) -> Named:
    dims = spec.dims[name]
    cells = np.full([*spec.axes(dims).values()], None)
    for key, value in values.items():
        place = key if isinstance(key, tuple) else (key,)
        at = [spec.coords[dim].find(label) for dim, label in zip(dims, place, strict=False)]
        if len(place) != len(dims) or None in at:
            raise BayesnetError(f"{key!r} is not a label of '{name}', whose dimensions are [{', '.join(dims)}]")
        cells[*at] = value
    if missing := [each for each, cell in zip(spec.element_names(name), cells.flat, strict=True) if cell is None]:
        raise BayesnetError(f"give a value for {missing[0]} too")
    return Named(_numbers(spec, name, cells), dims)


def read_given(spec: Spec, given: Any, target: str) -> dict[str, Named]:
    """Columns of one length, as the numbers that stand for them. A single value holds for every row.

    A mapping by label, such as a choice's `best`, gives a node with dimensions a value for each.
    """
    if not hasattr(given, "items"):
        raise BayesnetError("given maps names of nodes to their values, as in {'flow': [60, 80]}")
    columns, by_label = {}, {}
    for name, values in given.items():
        value_node(spec, name)
        if reason := spec.reason_not_to_set(name, spec.upstream([target], list(given.keys()))):
            raise BayesnetError(reason)
        if name in spec.coords:
            raise BayesnetError(
                f"'{name}' is a dimension; pick from the result with .sel({name}=...), or ask for new='{name}'"
            )
        if isinstance(values, Mapping) and spec.dims[name]:
            by_label[name] = _for_each_label(spec, name, values)
            continue
        cells = np.atleast_1d(np.asarray(values, dtype=object))
        if cells.ndim > 1 or any(map(np.ndim, cells)):
            raise BayesnetError(f"give '{name}' one value, or a flat list of them")
        columns[name] = _numbers(spec, name, cells)
    lengths = {len(each) for each in columns.values()}
    if len(lengths - {1}) > 1 or 0 in lengths:
        shown = ", ".join(f"{name} has {len(each)}" for name, each in columns.items())
        raise BayesnetError(f"the given lists must have the same length, and not be empty, but {shown}")
    return by_label | {name: Named(np.broadcast_to(each, max(lengths)), (ROW,)) for name, each in columns.items()}


def predict(simulator: Simulator, name: str, given: Mapping[str, Any] | None, samples: int | None) -> xr.DataArray:
    spec, node = simulator.spec, value_node(simulator.spec, name)
    settings = read_given(spec, given, name) if given is not None else {}
    columns = {key: each.data for key, each in settings.items() if ROW in each.dims}
    rounds = range(max(-(-int(samples or 1) // SAMPLES_PER_ROUND), 1))
    simulation = simulator.run([name], settings, Sampling(rounds))
    value = simulation.values[name]
    # A choice for each label takes each option at all of them alike.
    decisions = {
        each.owner or each.name: each for each in spec.of_type(Decision) if (each.owner or each.name) in value.dims
    }
    coords: dict[str, Any] = {"row": np.arange(len(next(iter(columns.values()))))} if columns else {}
    coords |= {dim: list(spec.coords[dim].labels) for dim in spec.dims[name]}
    coords |= {key: list(map(each.label_of, each.levels())) for key, each in decisions.items()}
    if uneven := [
        each.owner
        for each in spec.of_type(Decision)
        if each.owner in decisions and each.bounds != decisions[each.owner].bounds
    ]:
        coords[str(uneven[0])] = np.linspace(0, 1, len(coords[str(uneven[0])]))  # the share of each label's own range
    dims, shape = ("sample", *coords), (len(value.data), *map(len, coords.values()))
    data = value.over((SAMPLE, *(ROW if dim == "row" else dim for dim in coords)))
    data = data if data.shape == shape else np.broadcast_to(data, shape).copy()
    coords["batch"] = ("sample", simulation.batch)
    coords |= {
        key: ("row", spec.readable(key, each)) for key, each in columns.items() if key not in (name, "sample", *coords)
    }
    warnings = [*simulation.warnings, *range_warnings(spec.upstream([name], settings))]
    if cause := simulation.not_finite.get(name):
        warnings.append(
            f"'{name}' is not a finite number in {1 - np.isfinite(data).mean():.2%} of the samples: {cause}."
        )
    attrs = {"warnings": warnings, "trials": trials(simulator, name, settings, len(data))}
    attrs |= {"units": node.unit} if node.unit else {}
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


def summarise_several(samples: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    tables = {name: summarise(each) for name, each in samples.items()}
    for name, table in tables.items():
        cases = table.index.to_frame().to_dict("records")
        table.index = pd.Index([describe(each) if samples[name].ndim > 1 else "" for each in cases], name="case")
    return pd.concat(tables, names=["node"])
