"""A dynamic model as data: its stocks and flows, its steps, and the series that other nodes read."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx
import numpy as np

from bayesnet.arrays import Shaping
from bayesnet.errors import BayesnetError
from bayesnet.spec.dimensions import Dims
from bayesnet.spec.formula import Degree, Expression, Formula, any_use_is_nonlinear
from bayesnet.spec.states import States

TIME = "time"
STEP = "@step"  # its length, for the formulas that a trigger is made of
BETWEEN = "time.between"  # how far a row of data lies from its label of time to the next


@dataclass(frozen=True, eq=False)
class Flow:
    expression: Expression
    dims: Dims = ()
    is_held: bool = False  # worked out at the start of a step, and kept through it

    @property
    def names(self) -> tuple[str, ...]:
        return self.expression.names


@dataclass(frozen=True, eq=False)
class Stock:
    expression: Expression  # its initial value
    change: Formula
    dims: Dims = ()
    is_rate: bool = True  # or else the change is its value one step on, or one `lag` on
    noise: Formula | None = None  # sd per square root of time
    shocks: str | None = None  # the node of standard normals that the noise scales, one for each step
    lag: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        noise = (*self.noise.names, str(self.shocks)) if self.noise else ()
        return (*self.expression.names, *self.change.names, *noise)


type Member = Flow | Stock


@dataclass(frozen=True, eq=False)
class System:
    name: str
    method: str
    times: np.ndarray  # at which its steps start and end, among them every label of time
    coords: Mapping[str, States]
    members: dict[str, Member]  # each after those that its first value needs
    splits: int = 1  # solve each step in so many parts
    dims: dict[str, Dims] = field(default_factory=dict)  # of each member, less time, once they are settled

    @property
    def steps_dim(self) -> str:
        return f"{self.name} step"

    @cached_property
    def grid(self) -> np.ndarray:
        return np.interp(
            np.arange((len(self.times) - 1) * self.splits + 1) / self.splits, np.arange(len(self.times)), self.times
        )

    @property
    def step(self) -> float:
        return float(self.times[-1] - self.times[0]) / (len(self.grid) - 1)

    @cached_property
    def kept(self) -> np.ndarray:
        """The place on the grid of each label of time."""
        return np.round((self.coords[TIME].values - self.times[0]) / self.step).astype(int)

    @cached_property
    def programs(self) -> dict:
        """What has been worked out about running it, kept for the next batch."""
        return {}

    @cached_property
    def _graph(self) -> nx.DiGraph:
        return nx.DiGraph({name: each.names for name, each in self.members.items()})

    def needed_for(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The members that these depend on at any time, in order, and the nodes outside that they read."""
        reached = {name for layer in nx.bfs_layers(self._graph, list(names)) for name in layer} - {STEP}
        return [name for name in self.members if name in reached], sorted(reached - self.members.keys())

    @cached_property
    def halved(self) -> "System":
        return replace(self, splits=2 * self.splits)

    def holding(self, name: str, value: float | None, within: str | None) -> "System":
        """With a member kept at a value, or at its first one: everywhere, or only as another member sees it."""
        own, held = self.members[name], name if within is None else f"{name}.held"
        first = own.expression if value is None else Formula.of_number(value)
        members = {}
        for key, each in self.members.items():
            members[key] = each
            if key == name:
                members[held] = Stock(first, Formula.of_name(held), self.dims[name], is_rate=False)
        if within is not None:
            reader, part = members[within], "change" if isinstance(members[within], Stock) else "expression"
            formula = getattr(reader, part)
            if name not in formula.names or not isinstance(formula, Formula):
                raise BayesnetError(f"'{within}' has no formula that reads '{name}'")
            members[within] = replace(reader, **{part: formula.substitute({name: Formula.of_name(held)})})  # type: ignore[arg-type]
        return replace(self, members=members, dims=self.dims | {held: self.dims[name]})


@dataclass(frozen=True, eq=False)
class Series(Shaping):
    """A stock or a flow at every label of time. A replay solves all the series of one system together."""

    text: str
    system: System
    member: str
    runs_code = True

    @cached_property
    def _needs(self) -> tuple[list[str], list[str]]:
        return self.system.needed_for([self.member])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._needs[1])

    @property
    def members(self) -> list[str]:
        return self._needs[0]

    @property
    def may_lack_gradient(self) -> bool:
        return any(getattr(self.system.members[each].expression, "may_lack_gradient", False) for each in self.members)

    @property
    def work(self) -> int:
        """About how many operations one run takes."""
        system, total = self.system, 0
        for name in self.members:
            formulas = [getattr(system.members[name], part, None) for part in ("expression", "change")]
            cells = math.prod(len(system.coords[dim]) for dim in system.dims[name])
            total += cells * sum(len(getattr(each, "steps", ())) for each in formulas)
        return total * len(system.grid) * (4 if system.method == "rk4" else 1) // 2

    def dims_from(self, inputs: Dims) -> Dims:
        return (TIME, *self.system.dims.get(self.member, ()))

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)


def series_of(node: object) -> Series | None:
    expression = getattr(node, "expression", None)
    return expression if isinstance(expression, Series) else None
