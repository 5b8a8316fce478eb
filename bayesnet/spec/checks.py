"""Faults and doubts that show only in the whole graph."""

from collections.abc import Iterator
from itertools import combinations

import networkx as nx
import numpy as np

from bayesnet.errors import Fault, listing
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Distributed, Evidence, Function, Node, Observation, Random, Role, Study
from bayesnet.spec.system import series_of


def _fault(node: Node, message: str) -> Fault:
    return Fault(node.location, node.owner or node.name, message)


def cycles(spec: Spec) -> Iterator[Fault]:
    for component in nx.strongly_connected_components(spec.graph):
        first = min(component, key=lambda name: (spec[name].location.line, name))
        if len(component) > 1 or spec.graph.has_edge(first, first):
            ring = [source for source, _ in nx.find_cycle(spec.graph.subgraph(component), first)]
            path = " -> ".join([*ring, ring[0]])
            is_feedback = any(series_of(spec[name]) for name in ring)
            advice = "for feedback, move them all into one dynamic model" if is_feedback else "remove one of its links"
            yield _fault(spec[ring[0]], f"these nodes form a cycle: {path}; {advice}")


def faults(spec: Spec) -> Iterator[Fault]:
    varying: dict[str, str] = {}  # for each node, a chance node, decision or unknown function above it
    for node in spec.upstream(spec.nodes):
        above = next((varying[name] for name in node.parents if name in varying), None)
        if node.role is Role.PARAMETER and above:
            yield _fault(
                node,
                f"a parameter may depend only on constants and other parameters, not on the {spec[above].role} "
                f"'{above}'; make it a chance node or a discrepancy",
            )
        elif above or node.role in (Role.CHANCE, Role.DECISION) or isinstance(node, Function):
            varying[node.name] = above or node.owner or node.name
        for parent in (spec[name] for name in node.inputs):
            if isinstance(parent, Evidence | Study):
                yield _fault(
                    node, f"the {parent.role} '{parent.name}' is data, not a value; use the node that it measures"
                )
            elif node.role is Role.CONSTANT and parent.role is not Role.CONSTANT:
                yield _fault(node, f"a constant cannot depend on the {parent.role} '{parent.name}'; make it a submodel")
        yield from _bad_numbers(spec, node)


def _bad_numbers(spec: Spec, node: Node) -> Iterator[Fault]:
    if node.role is Role.CONSTANT and np.isnan(spec.fixed_values.get(node.name, 0)).any():
        yield _fault(node, f"{node.definition} is not a number; mend the formula")
    if isinstance(node, Distributed) and not node.states and not getattr(node, "of_chance", None):
        # What a row sets is checked against that row, and a constant may be only a default for it.
        set_in_rows = getattr(node, "given", {})
        known = {
            name: spec.fixed_values[name]
            for name in node.inputs
            if name in spec.fixed and not any(nx.has_path(spec.graph, each, name) for each in set_in_rows)
        }
        with np.errstate(all="ignore"):
            for message, _ in node.distribution.complaints(known):
                yield _fault(node, message)


def correlated_chances(spec: Spec) -> Iterator[Fault]:
    """Each row has its own chance values, so rows at different labels would pass for independent."""
    for node in spec.of_type(Evidence):
        above = [node.name for node in spec.replayed_in_rows(node.inputs, node.given) if node.role is Role.CHANCE]
        for name in filter(None, [*above, getattr(node, "of_chance", None)]):
            mixed = getattr(spec.nodes.get(f"{name}.mixed"), "expression", None)
            if mixed and (dims := [dim for dim in mixed.axes if len(np.unique(node.at.get(dim, 0))) > 1]):
                yield _fault(
                    node,
                    f"'{name}' is correlated along {dims[0]}, but a chance node is drawn afresh for each row; if these "
                    "rows saw one and the same series, make it a parameter",
                )


def idle_cuts(spec: Spec) -> Iterator[Fault]:
    evidence = spec.of_type(Evidence)
    frozen = {name for node in evidence if not node.cut for name in spec.informed_by(node)}
    for node in evidence:
        if node.cut and not frozen & spec.informed_by(node):
            yield _fault(
                node, "this cut freezes nothing, since no uncut observation shares an unknown with it; remove it"
            )


def doubts(spec: Spec) -> Iterator[Fault]:
    """Chance values are never shared between observations. Say so where a user probably meant them to be."""

    def chances(node: Evidence) -> set[str]:
        seen = {node.of_chance} if isinstance(node, Observation) and node.of_chance else set()
        return seen | {
            each.name
            for each in spec.replayed_in_rows(node.inputs, node.given)
            if each.role is Role.CHANCE and not each.owner
        }

    evidence = spec.of_type(Evidence)
    for first, second in (
        pair for pair in combinations(evidence, 2) if pair[0].table and pair[0].table == pair[1].table
    ):
        is_same = first.definition == second.definition and np.array_equal(first.values, second.values)
        if is_same and spec.informed_by(first) & spec.informed_by(second):
            yield _fault(second, f"this repeats '{first.name}', so the same data count twice; remove one")
        if shared := sorted(chances(first) & chances(second)):
            yield _fault(
                second,
                f"this and '{first.name}' read one table, but each draws its own {listing(shared)} in every row; "
                "if a row is one event, set that node with 'given'",
            )
    for drawn in spec.of_type(Random):
        if shared := [dim for dim in spec.dims[drawn.name] if dim not in drawn.dims]:
            advice = f"add 'dims: [{', '.join(spec.dims[drawn.name])}]' if each has its own"
            yield _fault(drawn, f"one draw of this serves every {listing(shared)}, so they all move together; {advice}")
    for node in evidence:
        if not spec.informed_by(node):
            yield _fault(
                node,
                "these data teach nothing, since no parameter is above them; if one unknown holds for all of "
                "their rows and for the future, list it under parameters",
            )
        in_rows = spec.replayed_in_rows(node.inputs, node.given)
        read = {each.name for each in spec.replayed_in_rows(each.name for each in in_rows if series_of(each))}
        if fresh := sorted(name for name in read & chances(node) if len(node.values) > 1):
            yield _fault(
                node,
                f"the chance node '{fresh[0]}' drives the dynamics, and is drawn afresh for each row, so each row "
                "is a history of its own; if the rows saw one history, make it a parameter",
            )
        cases = [name for name in read & node.given.keys() if len(np.unique(node.given[name])) > 1]
        if cases and any(getattr(each, "is_process_noise", False) for each in in_rows):
            yield _fault(
                node,
                f"rows with different {cases[0]} share one path of process noise; if they are separate histories, "
                "give the stocks a dimension for them",
            )
        for name in node.given:
            above = {
                each.name for each in spec.replayed_in_rows(spec[name].inputs) if spec[name].role is not Role.PARAMETER
            }
            if shared := sorted(above & chances(node)):
                yield _fault(
                    node,
                    f"'{name}' is given, which teaches nothing about {listing(shared)} above it, yet that also reaches "
                    "these rows by another path; give it too, if it was recorded",
                )
