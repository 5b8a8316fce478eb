"""A checked spec: its nodes, and the questions that the other layers ask of their graph."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import networkx as nx
import numpy as np

from bayesnet.arrays import NUMPY, ROW, Array, Named, Shaping, Values, evaluate, picked
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.dimensions import Along, Dims, size_of
from bayesnet.spec.document import Document
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.nodes import (
    Block,
    Computed,
    Criterion,
    Decision,
    Emulator,
    Evidence,
    Function,
    Node,
    Random,
    Role,
    Rowed,
    Stage,
    Study,
)
from bayesnet.spec.sources import Source
from bayesnet.spec.states import States, element_name
from bayesnet.spec.system import series_of


@dataclass
class Module:
    name: str
    description: str | None
    cut: bool
    pymc: Any = None  # a `PymcModel`, if it is one


def dims_of(node: Node, known: Mapping[str, Dims]) -> Dims:
    """From the dimensions of the nodes above it."""
    if isinstance(node, Rowed):
        return ()
    inherited = tuple(dict.fromkeys(dim for name in node.inputs for dim in known[name]))
    if isinstance(node, Computed) and isinstance(node.expression, Shaping):
        inherited = node.expression.dims_from(inherited)
    return tuple(dict.fromkeys([*node.dims, *inherited]))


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
    coords: dict[str, States] = field(default_factory=dict)
    modules: dict[str, Module] = field(default_factory=dict)
    assumptions: list[dict] = field(default_factory=list)
    elicited: list[dict] = field(default_factory=list)  # each figure that an expert stated, beside the fitted one

    @cached_property
    def dims(self) -> Mapping[str, Dims]:
        found: dict[str, Dims] = defaultdict(tuple)
        for node in self.upstream(self.nodes) if self.coords else ():
            found[node.name] = dims_of(node, found)
        return found

    def axes(self, dims: Iterable[str]) -> dict[str, int]:
        return {dim: len(self.coords[dim]) for dim in dims}

    def size(self, name: str) -> int:
        return size_of(self.axes(self.dims[name]))

    def element_names(self, name: str) -> list[str]:
        places = product(*(self.coords[dim].labels for dim in self.dims[name]))
        return [element_name(name, place) for place in places]

    def forget_structure(self) -> None:
        """After nodes have been replaced by others with other arcs."""
        for each in ("graph", "rank", "dims", "fixed", "fixed_values"):
            vars(self).pop(each, None)

    @cached_property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from((p, node.name) for node in self.nodes.values() for p in node.parents if p in self.nodes)
        return graph

    @cached_property
    def rank(self) -> dict[str, int]:
        """Parents before children. Ties go by name, so that reordering a spec changes no result."""
        # Series wait as long as they can, so that all those of one dynamic model are solved together.
        order = nx.lexicographical_topological_sort(self.graph, lambda name: (bool(series_of(self[name])), name))
        return {name: index for index, name in enumerate(order)}

    def __getitem__(self, name: str) -> Node:
        if not isinstance(name, str):
            raise BayesnetError(f"name one node, not {name!r}")
        if name not in self.nodes:
            raise BayesnetError(f"there is no node '{name}'; {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def element(self, name: str) -> Node:
        """A node, or one label of it as in `level[north]` or `level[site=north]`. A study is run at that label."""
        if not isinstance(name, str) or name in self.nodes or not name.endswith("]"):
            return self[name]
        whole, _, inside = name[:-1].partition("[")
        node, positions = self[whole], {}
        dims = list(node.at if isinstance(node, Study) else self.dims[whole])
        if not dims:
            raise BayesnetError(f"'{whole}' has no dimensions, so it has no labels")
        for text in (
            [inside]
            if len(dims) == 1 or (inside.partition("=")[0] in dims and inside.count("=") == 1)
            else inside.split(",")
        ):
            dim, _, label = text.partition("=") if text.partition("=")[0].strip() in self.coords else ("", "", text)
            having = [
                d
                for d in dims
                if dim.strip() in ("", d) and d not in positions and self.coords[d].find(label) is not None
            ]
            if not having:
                labels = [each for d in dims for each in self.coords[d].labels]
                raise BayesnetError(f"'{text.strip()}' is not a label of '{whole}'; {suggestion(label, labels)}")
            positions[having[0]] = self.coords[having[0]].find(label) or 0
        if isinstance(node, Study):
            return node.placed_at(positions)
        axes = {dim: self.coords[dim] for dim in positions}
        pick = Along(name, "at", Formula.of_name(whole), axes=axes, positions=tuple(positions.values()))
        return Computed(
            name=name, role=Role.SUBMODEL, location=node.location, owner=whole, unit=node.unit, expression=pick
        )

    def of_type[T](self, kind: type[T], among: Iterable[Node] | None = None) -> list[T]:
        return [node for node in (self.nodes.values() if among is None else among) if isinstance(node, kind)]

    def with_role(self, *roles: Role) -> list[Node]:
        return [node for node in self.nodes.values() if node.role in roles and not node.owner]

    @property
    def parameters(self) -> list[Node]:
        """As users know them: some are computed from raw randomness, which is left out."""
        every = [node for node in self.upstream(self.nodes) if node.role is Role.PARAMETER]
        return [node for node in every if not (isinstance(node, Random) and node.is_raw)]

    def build_in(self, name: str, formulas: Iterable[Expression]) -> None:
        """Note that a node was shaped by the values that these formulas have now."""
        names = [
            each for formula in formulas for each in formula.names if each in self.nodes and each not in self.coords
        ]
        self.nodes[name] = replace(self[name], built_in=(*self[name].built_in, *names))

    def shaped_by(self, name: str) -> list[Node]:
        """The nodes that would be other ones, had this constant had another value when they were read."""
        shaped = [each for each in self.nodes.values() if each.built_in and self[name] in self.upstream(each.built_in)]
        systems = [series.system for series in map(series_of, shaped) if series]
        together = [
            each for each in self.nodes.values() if any(getattr(series_of(each), "system", 0) is s for s in systems)
        ]
        return [*shaped, *together]

    def reason_not_to_set(self, name: str, among: Collection[Node] | None = None) -> str | None:
        """Why a value that was given to a node would not be seen: by any node, or by those `among` some."""
        if series_of(self[name]):
            return f"'{name}' is worked out inside a dynamic model, so it cannot be set; set a node that it reads"
        for node in self.shaped_by(name):
            if not isinstance(node, Decision) and (among is None or node in among):
                return (
                    f"'{name}' shapes '{node.owner or node.name}' when the spec is read, so it cannot be given later; "
                    "change it with set or a scenario"
                )
        return None

    def unknowns_in(self, module: str) -> set[str]:
        inside = [node for node in self.nodes.values() if node.name.startswith(f"{module}.")]
        return {
            n.name for n in inside if isinstance(n, Function) or (isinstance(n, Random) and n.role is Role.PARAMETER)
        }

    def whole_part(self, order: Sequence[Node]) -> list[Node]:
        """Of the nodes above some rows, those needed at every label: any that work along dimensions, and all above."""
        needed, whole = set[str](), []
        for node in (each for each in reversed(order) if each.role is not Role.PARAMETER):
            if node.name in needed or isinstance(getattr(node, "expression", None), Shaping):
                needed.update(node.inputs)
                whole.append(node)
        return whole[::-1]

    @property
    def series(self) -> list[str]:
        """The stocks and flows that the spec names."""
        return [name for block in self.of_type(Block) for name in block.members]

    @property
    def has_code(self) -> bool:
        """Of a user's own, which may not be safe to call from several threads."""
        return bool(self.document.code_digests)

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

    def known(self, names: Iterable[str], given: Mapping[str, Array]) -> Values:
        """What constants and the `given` rows settle among these nodes and their ancestors, with no code run."""
        known = {name: Named(values, (ROW,)) for name, values in given.items()}
        for node in self.of_type(Computed, self.replayed_in_rows(names, given)):
            if not getattr(node.expression, "runs_code", False) and all(name in known for name in node.inputs):
                with np.errstate(all="ignore"):
                    value = evaluate(NUMPY, node.expression, known)
                known[node.name] = Named(np.asarray(value.data), value.dims)
        return known

    def known_values(
        self, names: Iterable[str], given: Mapping[str, Array], at: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, Array]:
        """The same as arrays that broadcast together, with the rows last, each at its own position."""
        known = self.known(names, given)
        if at:
            known = {
                name: picked(each, {**at, ROW: np.arange(len(next(iter(at.values()))))}) for name, each in known.items()
            }
        return {
            name: each.data if set(each.dims) <= {ROW} else each.over((*self.coords, ROW))
            for name, each in known.items()
        }

    @cached_property
    def fixed(self) -> Values:
        return self.known([node.name for node in self.of_type(Computed)], {})

    @cached_property
    def fixed_values(self) -> dict[str, Array]:
        return {name: each.over((*self.coords, ROW)) if each.dims else each.data for name, each in self.fixed.items()}

    def readable(self, name: str, values: np.ndarray) -> np.ndarray:
        """A node's values as users know them: for one with labels, as text."""
        return self.labels[name].readable(values) if name in self.labels else values

    def settle(self, formula: Formula) -> float | None:
        """The value of a formula over constants, or None if it uses anything else or has dimensions."""
        return _one_number(formula, self.fixed)

    def settle_now(self, formula: Formula) -> float | None:
        """The same, while the nodes below it are still being read."""
        return _one_number(formula, self.known(formula.names, {}))


def _one_number(formula: Formula, known: Values) -> float | None:
    if not all(name in known and not known[name].dims for name in formula.names):
        return None
    with np.errstate(all="ignore"):
        return float(evaluate(NUMPY, formula, known).data)
