"""A spec while it is being read: what the builders of its sections share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bayesnet.errors import Fault, suggestion
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Node, Random, Role
from bayesnet.spec.states import States

type Finisher = Callable[[Spec], None]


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

    def later(self, entry: Entry, finish: Finisher, *, last: bool = False) -> None:
        (self.last_finishers if last else self.finishers).append((str(entry.node), finish))

    def add[T: Node](self, kind: type[T], entry: Entry, role: Role, **fields: Any) -> T:
        """Add the node that `entry` declares."""
        words = {key: str(entry[key].value) for key in ("description", "unit", "source") if entry[key]}
        fields = {"name": entry.node, "location": entry.key_location, **words, **fields}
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
            if lower < within[0] or upper > within[1]:
                example = "HalfNormal or LogNormal" if within[1] == float("inf") else "Uniform"
                entry.fault(f"{part} must be {words}, but {prior.text} is not; use one such as {example}")

        self.later(entry, check_prior)
        return self.add_part(Random, entry, part, Role.PARAMETER, distribution=prior)

    def states_of(self, entry: Entry) -> States:
        """The states or options of the node that `entry` names."""
        if entry.value in self.states:
            return self.states[entry.value]
        if entry.refer(entry.value) in self.declared and entry.value not in self.abandoned:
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
