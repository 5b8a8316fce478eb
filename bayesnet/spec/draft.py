"""A spec while it is being read: what the builders of its sections share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from bayesnet.errors import Fault, suggestion
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Module, Spec
from bayesnet.spec.nodes import Block, Node, Random, Role
from bayesnet.spec.states import States

type Finisher = Callable[[Spec], None]


def prefixes(name: str) -> list[str]:
    return list(accumulate(name.split("[")[0].split("."), lambda a, b: f"{a}.{b}"))


@dataclass
class Draft:
    declared: dict[str, Entry] = field(default_factory=dict)  # also those that could not be built
    states: dict[str, States] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    headers: dict[str, list[str]] = field(default_factory=dict)  # of each observation's table
    abandoned: set[str] = field(default_factory=set)
    warnings: list[Fault] = field(default_factory=list)
    # Steps that need the whole graph, by the node that they finish. The last ones need the others done.
    finishers: list[tuple[str, Finisher]] = field(default_factory=list)
    last_finishers: list[tuple[str, Finisher]] = field(default_factory=list)

    coords: dict[str, States] = field(default_factory=dict)
    others: dict[str, Entry] = field(default_factory=dict)  # coordinates and modules, which take names too
    roots: list[Entry] = field(default_factory=list)  # of the spec and of each module
    modules: dict[str, Module] = field(default_factory=dict)
    module_sizes: dict[Path, int] = field(default_factory=dict)
    pymc_modules: list[Entry] = field(default_factory=list)
    overridden: dict[str, Entry] = field(default_factory=dict)  # with what each had been
    wired: set[str] = field(default_factory=set)
    flexible: set[str] = field(default_factory=set)  # nodes that may have more dimensions than they declare
    given_draws: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # by their source, and by node
    elicited: list[dict] = field(default_factory=list)
    priors: dict[str, tuple[str | None, Finisher]] = field(default_factory=dict)  # to be fitted; some through a node
    whole_checks: list[Finisher] = field(default_factory=list)  # for a spec with no other fault

    def is_abandoned(self, name: str) -> bool:
        """Also if it is a part of a node, or lies in a module, that was."""
        return any(each in self.abandoned for each in prefixes(name))

    @property
    def unread_modules(self) -> dict[str, Entry]:
        return {str(each.node): each for each in self.pymc_modules if each.node not in each.document.interfaces}

    @property
    def of_dynamics(self) -> list[Block]:
        return [each for each in self.nodes.values() if isinstance(each, Block)]

    def siblings(self, entry: Entry) -> dict[str, Entry]:
        """The other nodes of its section, by the names that it knows them by."""
        prefix = entry.scope.prefix
        others = {
            name: each for name, each in self.declared.items() if each.section == entry.section and name != entry.node
        }
        return {name.removeprefix(prefix): each for name, each in others.items() if name.startswith(prefix)}

    def later_for_all(self, check: Finisher) -> None:
        self.whole_checks.append(check)

    def later(self, entry: Entry, finish: Finisher, *, last: bool = False) -> None:
        (self.last_finishers if last else self.finishers).append((str(entry.node), finish))

    def add[T: Node](self, kind: type[T], entry: Entry, role: Role, **fields: Any) -> T:
        """Add the node that `entry` declares."""
        words = {key: str(entry[key].value) for key in ("description", "unit", "source") if entry[key]}
        dims = tuple(each.value for each in entry["dims"].one_or_more())
        fields = {"name": entry.node, "dims": dims, "location": entry.key_location, **words, **fields}
        node = self.nodes[fields["name"]] = kind(role=role, **fields)
        return node

    def add_part[T: Node](self, kind: type[T], entry: Entry, part: str, role: Role, **fields: Any) -> Formula:
        """Add a node of the product's own, such as `gauge.noise`, and return a formula for its value."""
        name = f"{entry.node}.{part}"
        self.nodes[name] = kind(name=name, role=role, location=entry.location, owner=entry.node, **fields)
        return Formula.of_name(name)

    def fixed_or_learned(self, entry: Entry, part: str, within: tuple[float, float] = (0, float("inf"))) -> Formula:
        """A formula as it stands, or for a distribution a new parameter."""
        words = "above 0" if within[1] == float("inf") else f"between {within[0]:g} and {within[1]:g}"
        if not entry.holds_distribution():
            formula = entry.formula()

            def check_value(spec: Spec) -> None:
                value = spec.settle(formula)
                if value is not None and not within[0] <= value <= within[1]:
                    entry.fault(f"{part} must be {words}, but is {value:g}")

            self.later(entry, check_value)
            return formula
        prior = entry.distribution()

        def check_prior(spec: Spec) -> None:
            lower, upper = prior.support(spec.fixed_values)
            if np.any(lower < within[0]) or np.any(upper > within[1]):
                example = "HalfNormal or LogNormal" if within[1] == float("inf") else "Uniform"
                entry.fault(f"{part} must be {words}, but {prior.text} is not; use one such as {example}")

        self.later(entry, check_prior)
        return self.add_part(Random, entry, part, Role.PARAMETER, distribution=prior)

    def states_of(self, entry: Entry) -> States:
        """The states or options of the node that `entry` names."""
        name = entry.refer(entry.value)
        if name in self.states:
            return self.states[name]
        if name in self.declared and name not in self.abandoned:
            raise entry.fault(f"'{entry.value}' has no states or options to branch on; use a formula with if and else")
        raise Abandoned

    def value_for(self, node: str, entry: Entry) -> float:
        """The number that stands for a value of `node` that is written in the spec."""
        states = self.states.get(node)
        if states and (position := states.find(entry.value)) is not None:
            return states.values[position]
        if states and states.are_text:
            raise entry.fault(f"'{entry.value}' is not a value of {node}; {suggestion(entry.value, states.labels)}")
        if isinstance(entry.value, str) or entry.value != entry.value:
            raise entry.fault(f"expected a number for {node}, found {describe(entry.value)}")
        return float(entry.value)

    def warn(self, entry: Entry, message: str) -> None:
        self.warnings.append(Fault(entry.location, entry.node, message))
