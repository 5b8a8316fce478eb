"""Find the unknowns that set a spread, such as a learned noise. No mean depends on them, so no linear update can."""

from collections.abc import Collection

import networkx as nx

from bayesnet.spec.formula import Call, Expression, Formula, Leaf, Name
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Distributed, Evidence, Node, Random, Role
from bayesnet.spec.system import TIME, Stock, series_of


def _is_noise(spec: Spec, node: Random) -> bool:
    """Whether it is drawn again and again, around zero."""
    mean = node.distribution.arguments.get("mu")
    is_centred = node.distribution.name != "LogNormal" and isinstance(mean, Formula) and spec.settle(mean) == 0
    return is_centred and (TIME in node.dims or node.role is Role.CHANCE)


def _scales(expression: Expression, noises: Collection[str]) -> set[str]:
    """The names that it multiplies a noise by."""
    found = set[str]()

    def on_leaf(leaf: Leaf) -> tuple[set[str], bool]:
        return ({leaf.name}, leaf.name in noises) if isinstance(leaf, Name) else (set(), False)

    def on_call(call: Call, arguments: list[tuple[set[str], bool]]) -> tuple[set[str], bool]:
        names = {name for own, _ in arguments for name in own}
        if is_noise := call.function in ("*", "/") and any(each for _, each in arguments):
            found.update(names.difference(noises))
        return names, is_noise

    if isinstance(expression, Formula):
        expression.fold(on_leaf, on_call)
    return found


def _reads(node: Node, noises: Collection[str]) -> tuple[set[str], set[str]]:
    """The names that its mean depends on, and those that its spread does."""
    means: list[Expression] = []
    spreads = set[str]()
    if series := series_of(node):
        member = series.system.members[series.member]
        means = [member.expression]
        if isinstance(member, Stock):
            means, spreads = [*means, member.change], set(member.noise.names if member.noise else ())
    elif isinstance(node, Computed):
        means = [node.expression]
    elif isinstance(node, Distributed):
        mean = node.distribution.arguments.get("mu")
        means = [mean] if isinstance(mean, Formula) else node.distribution.expressions
        spreads = set(node.inputs).difference(*(each.names for each in means))
    return {name for each in means for name in each.names}, spreads.union(*(_scales(each, noises) for each in means))


def setting_spreads(spec: Spec) -> set[str]:
    """The nodes that a spread above the data depends on, as far back as the stocks that a linear update does see."""
    noises, data = {each.name for each in spec.of_type(Random) if _is_noise(spec, each)}, spec.of_type(Evidence)
    reads = {name: _reads(node, noises) for name, node in spec.nodes.items()}

    def reached(links: dict[str, set[str]], names: Collection[str]) -> set[str]:
        graph = nx.DiGraph(links)
        return {name for layer in nx.bfs_layers(graph, [each for each in names if each in graph]) for name in layer}

    links, rows = {name: means | spreads for name, (means, spreads) in reads.items()}, [each.name for each in data]
    seen = reached({name: means for name, (means, _) in reads.items()}, rows)
    stocks = {
        name for name in seen if (s := series_of(spec.nodes.get(name))) and isinstance(s.system.members[name], Stock)
    }
    first = {each for name in reached(links, rows) & reads.keys() for each in reads[name][1]}
    return reached({name: each for name, each in links.items() if name not in stocks}, first) - stocks
