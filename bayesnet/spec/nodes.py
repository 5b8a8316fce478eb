"""The checked nodes of a diagram. A node's class says how it is computed, and its role what it means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.errors import Location
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.sources import Source
from bayesnet.spec.states import State, States
from bayesnet.spec.system import System


class Role(StrEnum):
    CONSTANT = "constant"
    PARAMETER = "parameter"
    CHANCE = "chance"
    SUBMODEL = "submodel"
    DYNAMICS = "dynamic model"
    EMULATOR = "emulator"
    DISCREPANCY = "discrepancy"
    OBSERVATION = "observation"
    STUDY = "study"
    DECISION = "decision"
    CONSTRAINT = "constraint"
    UTILITY = "utility"
    LOSS = "loss"

    @property
    def plural(self) -> str:
        return f"{self[:-1]}ies" if self.endswith("y") else f"{self}es" if self.endswith("s") else f"{self}s"


def _names_in(expressions: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for expression in expressions for name in expression.names))


@dataclass(frozen=True, kw_only=True, eq=False)
class Node:
    name: str
    role: Role
    location: Location
    description: str | None = None
    unit: str | None = None
    source: str | None = None
    owner: str | None = None  # the node of the spec that this one is a part of, as `gauge` is of `gauge.noise`
    states: States | None = None
    dims: tuple[str, ...] = ()  # as declared; it also has those of its inputs
    built_in: tuple[str, ...] = ()  # constants that shaped it when it was read, and that it no longer follows

    @property
    def expressions(self) -> list[Expression]:
        return []

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The nodes that its value is computed from."""
        return _names_in(self.expressions)

    @property
    def parents(self) -> tuple[str, ...]:
        """The nodes with an arc into it."""
        return (*self.inputs, *self.shared_parents)

    @property
    def shared_parents(self) -> tuple[str, ...]:
        """Parents that shape a whole function, and so are the same wherever it is evaluated."""
        return ()

    @property
    def definition(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class Computed(Node):
    expression: Expression
    sweep: tuple[float, ...] = ()  # other values of a constant, for the report

    @property
    def expressions(self) -> list[Expression]:
        return [self.expression]

    @property
    def definition(self) -> str:
        return self.expression.text


@dataclass(frozen=True, kw_only=True, eq=False)
class Coordinate(Computed):
    """The labels of a dimension, as values."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Block(Node):
    """A dynamic model. It has no value itself, and owns a node for each stock and flow."""

    system: System
    members: tuple[str, ...]  # those that the spec names

    @property
    def definition(self) -> str:
        times = self.system.times
        return f"from {times[0]:g} to {times[-1]:g} in steps of {self.system.step:g} ({self.system.method})"


@dataclass(frozen=True, kw_only=True, eq=False)
class Unread(Node):
    """A variable of a PyMC module whose code has not been run."""

    wired: tuple[str, ...]  # the nodes that the module is given

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return self.wired

    @property
    def definition(self) -> str:
        return "from a PyMC model"


@dataclass(frozen=True, kw_only=True, eq=False)
class Distributed(Node):
    """Has a distribution. With `states`, the distribution is of their positions."""

    distribution: Distribution

    @property
    def expressions(self) -> list[Expression]:
        return self.distribution.expressions

    @property
    def definition(self) -> str:
        return self.distribution.text


@dataclass(frozen=True, kw_only=True, eq=False)
class Random(Distributed):
    """A parameter or a chance node."""

    is_range: bool = False
    is_raw: bool = False  # only the randomness of other parameters or chance nodes, which are computed from it
    is_process_noise: bool = False

    @property
    def outcomes(self) -> int | None:
        """How many values the whole node has, if they can be listed."""
        return None if self.dims else self.distribution.outcomes

    def outcome_of(self, value: np.ndarray) -> np.ndarray:
        """What its distribution gave, for this to be its value."""
        return self.states.positions(NUMPY, value) if self.states else value


@dataclass(frozen=True, kw_only=True, eq=False)
class Function(Node):
    """The value of one unknown function at some inputs."""

    arguments: Mapping[str, Formula]

    @property
    def expressions(self) -> list[Expression]:
        return list(self.arguments.values())


@dataclass(frozen=True, kw_only=True, eq=False)
class Emulator(Function):
    """One output of a simulator, as it is declared. Fitting puts surfaces and formulas in its place."""

    simulator: Source
    output: str
    aspect: str | None = None  # where the output has several, such as its mean and its sd

    @property
    def cheaper(self) -> str | None:
        return self.simulator.cheaper.get(self.output) if self.name == self.simulator.core(self.output) else None

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return (*_names_in(self.expressions), *filter(None, [self.cheaper]))

    @property
    def definition(self) -> str:
        source = self.simulator
        what = f"an output for each {source.field} " if source.field else self.output
        text = f"{what}({', '.join(each.text for each in self.arguments.values())})"
        if source.program:
            text += f", from runs of {':'.join(source.program.python or ()) or ' '.join(source.program.command)}"
        elif source.table:
            text += f", from {np.isfinite(source.table.outputs[:, list(source.outputs).index(self.output)]).sum()} runs"
        return text + f" and {self.cheaper}" * bool(self.cheaper)


GUIDE = "@guide"  # the argument of a surface that takes a cheaper simulator's output


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface(Function):
    """A Gaussian process that was fitted to a simulator's runs."""

    simulator: Source
    text: str

    @property
    def definition(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True, eq=False)
class Process(Function):
    """A Gaussian process with mean 0 and variance 1, from which a discrepancy is made."""

    kernel: str
    lengthscales: tuple[str, ...]  # a node for each argument

    @property
    def shared_parents(self) -> tuple[str, ...]:
        return self.lengthscales

    @property
    def definition(self) -> str:
        return f"Gaussian process ({self.kernel}) over {', '.join(self.arguments)}" if self.inputs else "one offset"


@dataclass(frozen=True, kw_only=True, eq=False)
class Decision(Node):
    """Has `states`, its options, or else `bounds`."""

    bounds: tuple[float, float] = (0, 1)
    observes: tuple[str, ...] | None = None  # None where it joins the stage before it
    current: float | None = None  # the value in force for the data
    baseline: float | None = None
    place: tuple[State, ...] = ()  # its labels, where its owner is a choice for each of several

    def levels(self, count: int = 11) -> np.ndarray:
        """Its options, or so many values across its range."""
        return self.states.values if self.states else np.linspace(*self.bounds, count)

    def offers(self, value: float) -> bool:
        return value in self.states.values if self.states else self.bounds[0] <= value <= self.bounds[1]

    @property
    def in_force(self) -> float:
        """For what has to be computed with no option named."""
        return next(each for each in (self.current, self.baseline, self.levels()[0]) if each is not None)

    def label_of(self, value: float) -> State:
        if self.states and len(matches := np.flatnonzero(self.states.values == value)):
            return self.states.labels[matches[0]]
        return float(value)

    @property
    def definition(self) -> str:
        choices = (
            f"one of {', '.join(map(str, self.states.labels))}"
            if self.states
            else "from {:g} to {:g}".format(*self.bounds)
        )
        return choices + (f", knowing {', '.join(self.observes)}" if self.observes else "")


@dataclass(frozen=True)
class Stage:
    """Decisions that are made together, and what is newly known to them."""

    decisions: tuple[Decision, ...]
    observes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Risk:
    attitude: str
    settings: Mapping[str, Formula]


@dataclass(frozen=True, kw_only=True, eq=False)
class Criterion(Computed):
    """A utility or a loss."""

    risk: Risk | None = None

    @property
    def sign(self) -> int:
        """Its gain, which is to be maximised, is its value times this."""
        return 1 if self.role is Role.UTILITY else -1

    @property
    def definition(self) -> str:
        settings = "".join(f", {key} {each.text}" for key, each in self.risk.settings.items()) if self.risk else ""
        return self.expression.text + (f" ({self.risk.attitude} attitude to risk{settings})" if self.risk else "")


@dataclass(frozen=True, kw_only=True, eq=False)
class Constraint(Computed):
    probability: float

    @property
    def definition(self) -> str:
        return self.expression.text + (f", with probability {self.probability:g}" if self.probability < 1 else "")


@dataclass(frozen=True, kw_only=True, eq=False)
class Rowed(Node):
    """Has rows, each of which replays the graph with the `given` nodes set, at its own position along dimensions."""

    given: Mapping[str, np.ndarray] = field(default_factory=dict)
    at: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence(Rowed):
    """Rows of data."""

    values: np.ndarray
    cut: bool = False
    table: int | None = None  # tells which observations read the same table


@dataclass(frozen=True)
class ErrorCorrelation:
    positions: np.ndarray  # rows × columns
    kernel: str
    lengthscale: Formula
    share: Formula  # of the error's variance

    @property
    def expressions(self) -> list[Formula]:
        return [self.lengthscale, self.share]


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation(Evidence, Distributed):
    of_chance: str | None = None  # a chance node that is seen without error, whose distribution this is
    correlation: ErrorCorrelation | None = None

    @property
    def expressions(self) -> list[Expression]:
        return [*self.distribution.expressions, *(self.correlation.expressions if self.correlation else ())]

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.of_chance, *self.inputs) if self.of_chance else self.inputs

    @property
    def definition(self) -> str:
        return f"{len(self.values)} rows of {self.of_chance or self.distribution.text}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Acceptance(Evidence):
    """Approximate Bayesian computation: only worlds whose statistic is within a threshold are kept."""

    simulated: Formula
    statistic: str | None  # None where `simulated` is the statistic itself
    threshold: Formula
    weights: np.ndarray

    @property
    def expressions(self) -> list[Expression]:
        return [self.simulated, self.threshold]

    @property
    def definition(self) -> str:
        measured = f"{self.statistic} of {self.simulated.text}" if self.statistic else self.simulated.text
        return f"accept where {measured} ≤ {self.threshold.text}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Factor(Evidence):
    """A term of the log density that a PyMC module adds."""

    log_density: Formula
    is_prior: bool  # then it is part of every fit

    @property
    def expressions(self) -> list[Expression]:
        return [self.log_density]

    @property
    def definition(self) -> str:
        return f"the {'priors' if self.is_prior else 'data'} of a PyMC model"


STUDY_SIZE = "@size"


@dataclass(frozen=True, kw_only=True, eq=False)
class Study(Rowed, Distributed):
    """Data that could be collected: `size` rows in each arm, or one row where the likelihood uses the size.

    `given` and `at` have a value for each arm.
    """

    size: int
    sizes: tuple[int, ...] = ()  # to be compared in the report
    fixed_cost: float = 0
    cost_each: float = 0
    of_chance: str | None = None

    @property
    def arms(self) -> int:
        return max(map(len, (*self.given.values(), *self.at.values())), default=1)

    @property
    def cost(self) -> float:
        return self.fixed_cost + self.cost_each * self.size * self.arms

    def placed_at(self, positions: Mapping[str, int]) -> "Study":
        """Its arms at these labels. With none there, its arms are moved, less those that repeat another place's."""
        places = list(zip(*(self.at[dim] for dim in positions), strict=True))
        others = [*self.given.values(), *(each for dim, each in self.at.items() if dim not in positions)]
        designs = [tuple(each[arm] for each in others) for arm in range(self.arms)]
        kept = [arm for arm, place in enumerate(places) if place == tuple(positions.values())] or [
            arm for arm, design in enumerate(designs) if places[arm] == places[designs.index(design)]
        ]
        at = {**self.at, **{dim: np.full(self.arms, each) for dim, each in positions.items()}}
        return replace(
            self, given={k: each[kept] for k, each in self.given.items()}, at={k: each[kept] for k, each in at.items()}
        )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.distribution.names if name != STUDY_SIZE)

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.of_chance, *self.inputs) if self.of_chance else self.inputs

    @property
    def definition(self) -> str:
        return f"{self.of_chance or self.distribution.text}, size {self.size}"
