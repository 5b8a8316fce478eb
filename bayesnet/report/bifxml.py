"""Write a discrete diagram as BIFXML, which pyAgrum and others read."""

from collections.abc import Iterable
from xml.etree import ElementTree

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.factors import Network, NotExact
from bayesnet.errors import BayesnetError
from bayesnet.samples import Simulator
from bayesnet.spec.nodes import Constraint, Criterion, Decision, Evidence, Random
from bayesnet.spec.states import spelling


def to_bifxml(simulator: Simulator, criterion: Criterion | None) -> bytes:
    """Submodels are folded into the tables. A loss becomes a negative utility, and memory becomes arcs."""
    spec, network = simulator.spec, Network(simulator)
    if any(isinstance(node, Evidence | Constraint) for node in spec.nodes.values()) or (criterion and criterion.risk):
        raise BayesnetError(
            "BIFXML has no place for observations, constraints or an attitude to risk; remove them first"
        )
    try:
        network.include(
            name for name, node in spec.nodes.items() if isinstance(node, Random | Decision) or node is criterion
        )
        knows, remembered = {}, list[str]()
        for stage in spec.stages:
            remembered = list(
                dict.fromkeys([*remembered * (not spec.limited_memory), *map(network.variable, stage.observes)])
            )
            for each in stage.decisions:
                knows[each.name], remembered = remembered, [*remembered, each.name]
        terms = network.summands(criterion.name) if criterion else []
    except NotExact:
        raise BayesnetError(
            "BIFXML holds only discrete unknowns and listed options, in tables of a moderate size"
        ) from None

    root = ElementTree.Element("BIF", VERSION="0.3")
    body = ElementTree.SubElement(root, "NETWORK")

    def add(tag: str, children: Iterable[tuple[str, str]], **attributes: str) -> None:
        element = ElementTree.SubElement(body, tag, attributes)
        for child, text in children:
            ElementTree.SubElement(element, child).text = text

    def define(name: str, parents: Iterable[str], table: np.ndarray | None) -> None:
        numbers = [] if table is None else [("TABLE", " ".join(map(repr, (table.ravel() + 0.0).tolist())))]
        add("DEFINITION", [("FOR", name), *(("GIVEN", each) for each in parents), *numbers])

    def whole(table: Named, dims: list[str]) -> np.ndarray:
        return np.broadcast_to(table.over(dims), [len(network.levels[each]) for each in dims])

    utilities = {
        f"{criterion.name}_{i + 1}": Named(criterion.sign * t.data, t.dims) for i, t in enumerate(terms) if criterion
    }
    for name in network.levels:
        outcomes = [("OUTCOME", spelling(each)) for each in network.states(name).labels]
        add("VARIABLE", [("NAME", name), *outcomes], TYPE="decision" if name in knows else "nature")
    for name in utilities:
        add("VARIABLE", [("NAME", name), ("OUTCOME", "0")], TYPE="utility")
    for name, parents in knows.items():
        define(name, parents, None)
    for name, table in network.probabilities.items():
        parents = [each for each in table.dims if each != name]
        define(name, parents, whole(table, [*parents, name]))
    for name, table in utilities.items():
        define(name, table.dims, whole(table, list(table.dims)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
