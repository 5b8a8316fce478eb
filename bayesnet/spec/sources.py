"""A simulator as a spec knows it: its inputs and outputs, and its runs or the means to make them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bayesnet.simulation.program import Program
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.formula import Formula


@dataclass(frozen=True)
class RunTable:
    inputs: np.ndarray  # runs × arguments
    outputs: np.ndarray  # runs × outputs, with NaN where a run failed


@dataclass(frozen=True)
class Design:
    size: int
    method: str = "latin_hypercube"
    ranges: Mapping[str, tuple[Formula, Formula]] = field(default_factory=dict)  # the others follow from the diagram
    log: tuple[str, ...] | None = None  # inputs that are spread on the log scale; by default, the skewed ones
    stress: int | None = None
    repeats: int = 1


@dataclass(frozen=True)
class Variation:
    """The experiment that measures an internal discrepancy."""

    vary: Mapping[str, Distribution]
    points: int
    repeats: int
    table: RunTable | None = None  # where the user made the runs


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    arguments: Mapping[str, Formula]
    outputs: Mapping[str, str]  # each output's node
    table: RunTable | None  # None until the runs are made
    path: Path | None
    program: Program | None
    design: Design | None
    stochastic: bool
    seed: str | None  # the argument that takes a stochastic simulator's seed
    basis: bool
    field: str | None  # the dimension that the outputs lie along, as one node
    kernel: str | None
    trend: str | None
    transform: str | None
    cheaper: Mapping[str, str]  # for each output, the node of a cheaper simulator's
    variation: Variation | None
    accuracy: Mapping[str, Formula]  # the largest rmse or relative_rmse that will do
    gate: bool

    def core(self, output: str) -> str:
        """The node for the simulator itself, without its scatter or its internal discrepancy."""
        if self.field:
            return self.name
        return self.outputs[output] + (".mean" if self.stochastic else ".standard" if self.variation else "")
