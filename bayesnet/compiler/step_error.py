"""Tell whether the steps of the dynamic models are short enough, by halving them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesnet.errors import listing
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Node
from bayesnet.spec.system import System, series_of

# An error matters if it is above both: this share of a result's sd, and this share of its size.
_OF_SPREAD, _OF_SIZE = 0.02, 0.001
MOST_SHIFT_OF_POSTERIOR = 0.2  # standard deviations


def continuous_systems(nodes: Iterable[Node]) -> list[System]:
    return list(dict.fromkeys(s.system for s in map(series_of, nodes) if s and s.system.method != "discrete"))


def with_halved_steps(spec: Spec) -> Spec:
    halved = {each: each.halved for each in continuous_systems(spec.nodes.values())}
    changed = {
        name: replace(node, expression=replace(series, system=halved[series.system]))  # type: ignore[call-arg]
        for name, node in spec.nodes.items()
        if (series := series_of(node)) and series.system in halved
    }
    blocks = {each.name: replace(each, system=halved.get(each.system, each.system)) for each in spec.of_type(Block)}
    return replace(spec, nodes=spec.nodes | changed | blocks)


def _advice(systems: list[System]) -> str:
    return "Shorten the step" + ", or use rk4" * any(each.method == "euler" for each in systems)


def warnings_for(name: str, systems: list[System], whole: np.ndarray, halved: np.ndarray) -> list[str]:
    """From a node's values in the same samples, with whole steps and with halved ones."""
    both, start = np.isfinite(whole) & np.isfinite(halved), f"The step of {listing(each.name for each in systems)}"
    if (np.isfinite(halved) & ~both).any():
        return [
            f"{start} is too long for '{name}': some runs blow up, which do not with half of it. {_advice(systems)}."
        ]
    if not both.any():
        return []
    change, size = abs(whole[both] - halved[both]).mean(), abs(halved[both]).mean()
    if change <= max(_OF_SPREAD * halved[both].std(), _OF_SIZE * size, 1e-12):
        return []
    share = f", or {100 * change / size:.2g}% of its size" if size else ""
    return [
        f"{start} is too long for '{name}': halving it moves the result by {change:.2g}{share}. {_advice(systems)}."
    ]


def calibration_warnings(label: str, systems: list[System], whole: np.ndarray, halved: np.ndarray) -> list[str]:
    """From the log likelihood of some draws. The sd of a change in it is about how far the posterior would move."""
    if (shift := float(np.std(whole - halved))) <= MOST_SHIFT_OF_POSTERIOR:
        return []
    return [shift_warning(label, systems, shift, by_labels=True)]


def shift_warning(label: str, systems: list[System], shift: float, by_labels: bool) -> str:
    """`by_labels` says that rows are read on lines between the labels of time, which no shorter step would mend."""
    start, advice = f"The step of {listing(each.name for each in systems)}", _advice(systems)
    if by_labels and any(len(each.times) > len(each.kept) for each in systems):
        start += ", or the gap between labels of time,"
        advice = f"If rows lie between labels, give 'time' closer ones under coords. Otherwise {advice.lower()}"
    return (
        f"{start} is too long for the calibration to {label}: halving it would move the posterior by about "
        f"{shift:.2g} standard deviations. {advice}."
    )
