"""Which factors an outcome's uncertainty comes from, by the method that is asked for."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesnet.arrays import Named
from bayesnet.decision.montecarlo import Batches
from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.exploration import variance
from bayesnet.exploration.delta import delta_indices
from bayesnet.exploration.factors import Groups, grouped, value_nodes
from bayesnet.exploration.indices import indices
from bayesnet.exploration.target import Target
from bayesnet.progress import track
from bayesnet.results import ResultFrame
from bayesnet.samples import SAMPLE, SAMPLES_PER_ROUND, Sampling
from bayesnet.spec.nodes import Node

METHODS = ("sobol", "morris", "delta", "budget")
_MOST_ELEMENTS, _MORRIS_STARTS, _MOST_STATES = 50, 512, 12


def columns_of(target: Target, nodes: list[Node], values: Mapping[str, Named]) -> dict[str, np.ndarray]:
    spec = target.simulator.spec
    return {
        element: column
        for node in nodes
        if {*values[node.name].dims} == {SAMPLE, *spec.dims[node.name]}
        for element, column in zip(
            spec.element_names(node.name),
            values[node.name].over((*spec.dims[node.name], SAMPLE)).reshape(spec.size(node.name), -1),
            strict=True,
        )
    }


def _plain_factors(target: Target) -> list[Node]:
    spec = target.simulator.spec
    nodes = [each for each in value_nodes(spec, [target.name], target.given) if spec.size(each.name) <= _MOST_ELEMENTS]
    if spec.size(target.name) > 1:
        raise BayesnetError(
            f"this method takes one number, and '{target.name}' has dimensions; pick a label, or sum it"
        )
    if others := [
        name for name in target.factors if not any(each.name in re.split(", | and ", name) for each in nodes)
    ]:
        target.warnings.append(f"This method leaves out {listing(others)}, which are not single numbers; use sobol.")
    if not nodes:
        raise BayesnetError(f"no factor of {target.title} is a plain number; use sobol")
    return nodes


def _delta(target: Target, samples: int | None) -> pd.DataFrame:
    nodes = _plain_factors(target)
    sampling = Sampling(range(-(-(samples or 4 * SAMPLES_PER_ROUND) // SAMPLES_PER_ROUND)))
    simulation = target.simulator.run([*{target.name, *(each.name for each in nodes)}], target.given, sampling)
    outcome = target.read(simulation)[:, 0]
    target.require_spread(outcome)
    return delta_indices(columns_of(target, nodes, simulation.values), outcome, simulation.batch)


def _moved(places: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """By a quarter to three quarters of `count`, wrapping round. Any one step would miss what has that period."""
    least = -(-count // 4)
    return (places + rng.integers(least, count - least + 1, len(places))) % count


def _morris_step(
    values: np.ndarray, samples: np.ndarray, are_labels: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where each value moves to, and what scales the change to one over the whole range. `samples` are sorted."""
    if 1 < len(states := np.unique(samples)) <= _MOST_STATES:
        start = np.minimum(np.searchsorted(states, values), len(states) - 1)
        end = _moved(start, len(states), rng)
        return states[end], np.sign(end - start) if are_labels else (len(states) - 1) / (end - start)
    below = np.searchsorted(samples, values)
    start = rng.integers(below, np.maximum(np.searchsorted(samples, values, "right"), below + 1))
    end = _moved(start, len(samples), rng)
    return samples[end], len(samples) / (end - start)


def _morris(target: Target, samples: int | None) -> pd.DataFrame:
    """A radial design: from each start, one factor moves through about half of its probability."""
    nodes, simulator = _plain_factors(target), target.simulator
    if tied := [name for name, each in target.factors.items() if each.tied]:
        raise BayesnetError(
            f"Morris moves one factor at a time, but {listing(tied[:5])} were calibrated or are correlated; use sobol "
            "or delta"
        )
    sampling = replace(Sampling(), thin=max(SAMPLES_PER_ROUND // (samples or _MORRIS_STARTS), 1))
    first = simulator.run([*{target.name, *(each.name for each in nodes)}], target.given, sampling)
    start, batches, rows = target.read(first)[:, 0], Batches(first.batch), {}
    # The starts are among a whole round of samples, whose quantiles are far more exact than their own.
    every = columns_of(target, nodes, simulator.run([each.name for each in nodes], target.given).values)
    rng = np.random.default_rng(0)
    elements = [
        (node.name, *each) for node in nodes for each in enumerate(columns_of(target, [node], first.values).items())
    ]
    for whole, index, (name, values) in track(elements, "Screening"):
        levels, dims = np.sort(every[name]), (*simulator.spec.dims[whole], SAMPLE)
        changed = np.array(first.values[whole].over(dims), order="C")
        moved = changed.reshape(-1, len(values))[index]
        moved[:], to_whole_range = _morris_step(values, levels, whole in simulator.spec.labels, rng)
        given = {**target.given, whole: Named(changed, dims)}
        effects = to_whole_range * (target.read(simulator.run([target.name], given, sampling))[:, 0] - start)
        errors = batches.error_of_mean(np.column_stack([abs(effects), effects]))
        rows[name] = abs(effects).mean(), errors[0], effects.mean(), errors[1], effects.std()
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="factor"), ["mu_star", "mu_star_se", "mu", "mu_se", "sigma"]
    )
    if not table["mu_star"].any():
        target.require_spread(start)
    return table.sort_values("mu_star", ascending=False, kind="stable")


def sensitivity(target: Target, method: str, groups: Groups | None = None, samples: int | None = None) -> ResultFrame:
    if method not in METHODS:
        raise BayesnetError(f"unknown method '{method}'; {suggestion(method, METHODS)}")
    if groups is not None and method != "sobol":
        raise BayesnetError("only the method 'sobol' takes groups")
    if method == "sobol":
        table = variance.sobol(target, grouped(target.factors, groups), samples)
    else:
        table = {"morris": _morris, "delta": _delta, "budget": variance.budget}[method](target, samples)
    dependent = sum(bool(each.tied) for each in target.factors.values()) > 1
    return indices(table, method, target.title, target.warnings, dependent=dependent)
