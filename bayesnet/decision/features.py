"""What is known, as numbers that a regression can use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY, ROW, Named, aligned
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.samples import SAMPLE, SUMMARY, Sampling
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Function, Node, Role, Study
from bayesnet.spec.states import States
from bayesnet.spec.summaries import rows_of, summarise, summary_names

_PROBES, _MOST_COMPONENTS = 32, 12
_MOST_ELEMENTS, _LATEST = 16, 4


@dataclass(frozen=True)
class Feature:
    node: str
    label: str
    values: Named  # over samples, and any earlier decisions
    states: States | None = None  # where the values are positions among labels


def _labels(spec: Spec, node: Node) -> States | None:
    if isinstance(node, Study):
        return node.states if rows_of(node) == 1 else None
    return spec.labels.get(node.name)


def observed(problem: Problem, names: Sequence[str], options: Options, sampling: Sampling) -> list[Feature]:
    """The values of nodes, and the summaries of studies."""
    spec, found = problem.spec, []
    simulation = problem.simulate(names, options.given, sampling)
    for name, value in simulation.values.items():
        node, states = spec[name], _labels(spec, spec[name])
        if isinstance(node, Study):
            arms = [f" in arm {arm + 1}" * (node.arms > 1) for arm in range(node.arms)]
            labels = [
                f"{name}{arm}" + f" ({each})" * (each != "value") for arm in arms for each in summary_names(spec, node)
            ]
            found += [Feature(name, label, value.take(SUMMARY, i), states) for i, label in enumerate(labels)]
            continue
        value, dims = Named(states.positions(NUMPY, value.data), value.dims) if states else value, spec.dims[name]
        others = tuple(dim for dim in value.dims if dim not in dims)
        data = value.over((*others, *dims))
        data = np.broadcast_to(data, (*data.shape[: len(others)], *spec.axes(dims).values()))
        labels, kept = _condensed(spec, name, data.reshape(*data.shape[: len(others)], -1))
        if not (is_whole := len(labels) == spec.size(name)):
            problem.warn(
                f"'{name}' has many values, so it is known through {len(labels)} summaries. In full it may be worth "
                "more."
            )
        found += [
            Feature(name, label, Named(kept[..., i], others), states if is_whole else None)
            for i, label in enumerate(labels)
        ]
    return found


def _condensed(spec: Spec, name: str, elements: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Each element along the last axis; or of very many, the last few and the means of blocks of the others."""
    labels = [each.replace(name, name.split(" until ")[0], 1) for each in spec.element_names(name)]
    if len(labels) <= _MOST_ELEMENTS:
        return labels, elements
    blocks = [*np.array_split(np.arange(len(labels) - _LATEST), _MOST_ELEMENTS // 2), *np.arange(-_LATEST, 0)[:, None]]
    names = [
        f"mean of {labels[each[0]]} to {labels[each[-1]]}" if len(each) > 1 else labels[each[0]] for each in blocks
    ]
    return names, np.stack([elements[..., each].mean(axis=-1) for each in blocks], axis=-1)


def read_observed(spec: Spec, name: str, value: Any) -> list[float]:
    """The features of what a caller has observed: a value, or for a study its rows or its one summary, by arm."""
    node, states = (
        spec[name],
        _labels(spec, spec[name]) or (spec[name].states if isinstance(spec[name], Study) else None),
    )

    def number(cell: Any) -> float:
        if states and (position := states.find(cell)) is not None:
            return position
        if states or isinstance(cell, str) or not np.isfinite(cell):
            advice = suggestion(cell, states.labels) if states else "give a number"
            raise BayesnetError(f"'{cell}' is not a value of '{name}'; {advice}")
        return float(cell)

    if not isinstance(node, Study):
        if isinstance(value, Mapping) and len(dims := spec.dims[name]) == 1:
            value = [value.get(label, np.nan) for label in spec.coords[dims[0]].labels]
        if " until " in name and np.ndim(value) == 1:  # an earlier stage knew only the start of it
            value = list(value)[: spec.size(name)]
        if np.size(value) != spec.size(name):
            raise BayesnetError(f"'{name}' has {spec.size(name)} values, but {np.size(value)} were given")
        return _condensed(spec, name, np.array([number(each) for each in np.ravel(np.array(value, dtype=object))]))[
            1
        ].tolist()
    names, cells = (
        summary_names(spec, node),
        np.array([number(each) for each in np.ravel(np.array(value, dtype=object))]),
    )
    if cells.size == node.arms * rows_of(node):
        return [float(summarise(each, rows)) for rows in cells.reshape(node.arms, -1) for each in names]
    if cells.size == node.arms and len(names) == 1:
        return cells.tolist()
    raise BayesnetError(f"give the {rows_of(node)} rows of '{name}' for each arm; its rule uses their {listing(names)}")


def function_shape(problem: Problem, function: Function, options: Options, sampling: Sampling) -> list[Feature]:
    """The main ways in which a function varies, at inputs such as the future will give it."""
    given, rng = {}, np.random.default_rng(0)
    if function.inputs:
        pilot = problem.simulate(function.inputs, options.given, Sampling(thin=64)).values
        inputs = np.column_stack(
            [each.ravel() for each in np.broadcast_arrays(*aligned(function.inputs, pilot)[0].values())]
        )
        inputs = np.unique(inputs[rng.integers(len(inputs), size=500)], axis=0)
        probes = inputs[np.unique(np.linspace(0, len(inputs) - 1, _PROBES).astype(int))]
        given = {name: Named(column, (ROW,)) for name, column in zip(function.inputs, probes.T, strict=True)}
    scale = [
        name for name in [f"{function.owner}.sd"] if name in problem.spec.nodes and function.role is Role.DISCREPANCY
    ]
    found = problem.simulator.run([function.name, *scale], given, sampling).values
    values = np.prod(np.broadcast_arrays(*(each.over((SAMPLE, ROW)) for each in found.values())), axis=0)
    values = values - values.mean(axis=0)
    variances, directions = np.linalg.eigh(values.T @ values)
    kept = [i for i in range(len(variances))[::-1][:_MOST_COMPONENTS] if variances[i] > 1e-3 * variances[-1]]
    return [Feature(function.name, function.name, Named(values @ directions[:, i], (SAMPLE,))) for i in kept]


def revealed(problem: Problem, names: Sequence[str], options: Options, sampling: Sampling) -> list[Feature]:
    """What is known before any decision. To know an emulator or a discrepancy is to know the whole function."""
    functions = {name: found for name in names if (found := problem.spec.functions_of(problem.spec[name]))}
    values = observed(problem, [name for name in names if name not in functions], Options(), sampling)
    distinct = dict.fromkeys(function for found in functions.values() for function in found)
    return values + [each for function in distinct for each in function_shape(problem, function, options, sampling)]
