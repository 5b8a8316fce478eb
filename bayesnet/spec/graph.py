"""A checked spec: its nodes, and the questions that the other layers ask of their graph."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx
import numpy as np

from bayesnet.arrays import NUMPY, Array
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.document import Document
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import (
    Computed,
    Criterion,
    Decision,
    Emulator,
    Evidence,
    Function,
    Node,
    Random,
    Role,
    Stage,
    Study,
)
from bayesnet.spec.python_call import PythonCall
from bayesnet.spec.sources import Source
from bayesnet.spec.states import States


@dataclass
class Spec:
    name: str
    description: str | None
    nodes: dict[str, Node]
    document: Document  # whose data now hold the columns that were used, in place of their files
    limited_memory: bool = False
    population: float = 1.0  # how many such decisions the information would serve
    labels: dict[str, States] = field(default_factory=dict)  # of each node whose values are text
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from((p, node.name) for node in self.nodes.values() for p in node.parents if p in self.nodes)
        return graph

    @cached_property
    def rank(self) -> dict[str, int]:
        """Parents before children. Ties go by name, so that reordering a spec changes no result."""
        return {name: index for index, name in enumerate(nx.lexicographical_topological_sort(self.graph))}

    def __getitem__(self, name: str) -> Node:
        if not isinstance(name, str):
            raise BayesnetError(f"name one node, not {name!r}")
        if name not in self.nodes:
            raise BayesnetError(f"there is no node '{name}'; {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def of_type[T](self, kind: type[T], among: Iterable[Node] | None = None) -> list[T]:
        return [node for node in (self.nodes.values() if among is None else among) if isinstance(node, kind)]

    def with_role(self, *roles: Role) -> list[Node]:
        return [node for node in self.nodes.values() if node.role in roles and not node.owner]

    @property
    def parameters(self) -> list[Random]:
        return [node for node in self.of_type(Random, self.upstream(self.nodes)) if node.role is Role.PARAMETER]

    @property
    def criteria(self) -> list[Criterion]:
        return self.of_type(Criterion)

    @property
    def sources(self) -> list[Source]:
        """The simulators that are yet to be fitted, each after those that feed it."""
        emulators = sorted(self.of_type(Emulator), key=lambda node: self.rank[node.name])
        return list(
            dict.fromkeys(node.simulator for node in emulators if node.name == node.simulator.core(node.output))
        )

    def functions_of(self, node: Node) -> list[Function]:
        """The unknown functions that an emulator or a discrepancy stands for."""
        if isinstance(node, Function):
            return [node]
        if node.role is Role.DISCREPANCY and not node.owner:
            return self.functions_of(self[f"{node.name}.process"])
        parts = node.inputs if node.role is Role.EMULATOR else ()
        return list(dict.fromkeys(each for name in parts for each in self.functions_of(self[name])))

    @property
    def stages(self) -> list[Stage]:
        """The first observes nothing, and may be empty. Each decision with `observes` starts another."""
        stages = [Stage(())]
        for each in self.of_type(Decision):
            if each.observes or (each.observes is not None and stages[-1].decisions):
                stages.append(Stage((), each.observes))
            stages[-1] = Stage((*stages[-1].decisions, each), stages[-1].observes)
        return stages

    def decisions_above(self, node: Node) -> list[Decision]:
        """Those that it depends on, less any that a study sets for itself."""
        above = (
            self.replayed_in_rows(node.inputs, node.given) if isinstance(node, Study) else self.upstream([node.name])
        )
        return self.of_type(Decision, above)

    def upstream(self, names: Iterable[str], given: Collection[str] = ()) -> list[Node]:
        """The named nodes and all that they depend on, parents first. The walk stops short of `given` nodes."""
        return self._walk(names, given, in_rows=False)

    def replayed_in_rows(self, names: Iterable[str], given: Collection[str] = ()) -> list[Node]:
        """As `upstream`, but only as far as the parameters, which are the same in every row of data."""
        return self._walk(names, given, in_rows=True)

    def _walk(self, names: Iterable[str], given: Collection[str], in_rows: bool) -> list[Node]:
        found: dict[str, Node] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in found and name not in given:
                node = found[name] = self.nodes[name]
                if not in_rows:
                    pending += node.inputs if isinstance(node, Evidence) else node.parents
                elif node.role is not Role.PARAMETER:
                    pending += node.inputs
        return sorted(found.values(), key=lambda node: self.rank[node.name])

    def informed_by(self, evidence: Evidence) -> set[str]:
        """The parameters and unknown functions that these data can teach about."""
        in_rows = self.replayed_in_rows(evidence.inputs, evidence.given)
        functions = self.of_type(Function, in_rows)
        shared = [node.name for node in in_rows if node.role is Role.PARAMETER]
        shared += [name for node in functions for name in node.shared_parents]
        above = [node for node in self.upstream(shared) if not isinstance(node, Computed)]
        return {node.name for node in (*functions, *above)}

    def bears_on(self, node: Node, evidence: Evidence) -> bool:
        """Whether a change in a node would change what these data teach: in their rows, or in a prior."""
        priors = [name for name in self.informed_by(evidence) if self[name].role is Role.PARAMETER]
        return node in self.upstream(evidence.inputs, evidence.given) or node in self.upstream(priors)

    def settled_by_parameters(self, order: Iterable[Node]) -> list[Node]:
        """Those of the nodes, given parents first, that depend on nothing but constants and parameters."""
        settled: dict[str, Node] = {}
        for node in order:
            if (isinstance(node, Computed) or node.role is Role.PARAMETER) and all(p in settled for p in node.parents):
                settled[node.name] = node
        return list(settled.values())

    def known_values(self, names: Iterable[str], given: Mapping[str, Array]) -> dict[str, Array]:
        """What constants and the `given` values settle among these nodes and their ancestors, with no code run."""
        known = dict(given)
        for node in self.of_type(Computed, self.replayed_in_rows(names, given)):
            if not isinstance(node.expression, PythonCall) and all(name in known for name in node.inputs):
                with np.errstate(all="ignore"):
                    known[node.name] = np.asarray(node.expression.evaluate(NUMPY, known))
        return known

    @cached_property
    def fixed_values(self) -> dict[str, Array]:
        return self.known_values([node.name for node in self.of_type(Computed)], {})

    def readable(self, name: str, values: np.ndarray) -> np.ndarray:
        """A node's values as users know them: for one with labels, as text."""
        if not (labels := self.labels.get(name)):
            return values
        return np.array([*labels.labels, "nan"])[
            np.nan_to_num(labels.positions(NUMPY, values), nan=len(labels)).astype(int)
        ]

    def settle(self, formula: Formula) -> float | None:
        """The value of a formula over constants, or None if it uses anything else."""
        if not all(name in self.fixed_values for name in formula.names):
            return None
        with np.errstate(all="ignore"):
            return float(formula.evaluate(NUMPY, self.fixed_values))
