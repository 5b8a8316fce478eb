"""The diagram in the usual shapes: boxes decide, ovals are uncertain, hexagons are valued."""

import html
import re
from collections.abc import Collection
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import graphviz
import networkx as nx
import pygraphviz

from bayesnet.errors import BayesnetError
from bayesnet.files import PathLike, write_whole
from bayesnet.silence import ERRORS, silenced
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Node, Role

STYLES: dict[Role, dict[str, str]] = {
    Role.DECISION: {"shape": "box", "fillcolor": "#cfe8d5"},
    Role.PARAMETER: {"shape": "ellipse", "fillcolor": "#d6e6f5"},
    Role.CHANCE: {"shape": "ellipse", "fillcolor": "#fdf0c8"},
    Role.SUBMODEL: {"shape": "ellipse", "peripheries": "2", "fillcolor": "#ffffff"},
    Role.DYNAMICS: {"shape": "box3d", "fillcolor": "#ffffff"},
    Role.EMULATOR: {"shape": "ellipse", "peripheries": "2", "fillcolor": "#e6dcf0"},
    Role.DISCREPANCY: {"shape": "ellipse", "fillcolor": "#e6dcf0"},
    Role.OBSERVATION: {"shape": "ellipse", "fillcolor": "#c9cdd2"},
    Role.STUDY: {"shape": "ellipse", "style": "filled,dashed", "fillcolor": "#f1f2f4"},
    Role.UTILITY: {"shape": "hexagon", "fillcolor": "#f8d9cf"},
    Role.LOSS: {"shape": "hexagon", "fillcolor": "#f8d9cf"},
    Role.CONSTRAINT: {"shape": "octagon", "fillcolor": "#ffffff"},
    Role.CONSTANT: {"shape": "plain", "style": ""},
}
_FORMATS = ("svg", "png", "pdf", "dot")
_MOST_ARCS_LAID_OUT_WELL, _MOST_LAYERS_CROSSED = 400, 1_000
_MOST_INCHES_OF_PIXELS = "80,80"

type Arc = tuple[str, str]


def _as_text(text: str) -> str:
    """Graphviz reads backslashes, entities and angle brackets in a label as its own."""
    return graphviz.escape(html.escape(re.sub(r"[\x00-\x1f]", " ", text), quote=False))


def _too_long(arcs: list[Arc]) -> dict[Arc, None]:
    """Those to be drawn straight, once the others have placed the nodes.

    Graphviz makes a hidden node for each layer that an arc crosses, and a few thousand of those take it minutes.
    """
    graph = nx.condensation(nx.DiGraph(arcs))  # a dynamic model is drawn as one node, so there can be rings
    layer = {node: depth for depth, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    for node in (each for each in graph if graph.out_degree(each) and not graph.in_degree(each)):
        layer[node] = min(layer[child] for child in graph[node]) - 1
    place = graph.graph["mapping"]
    crossed = {arc: max(layer[place[arc[1]]] - layer[place[arc[0]]] - 1, 0) for arc in arcs}
    ordered = sorted(arcs, key=crossed.__getitem__)
    totals = accumulate(map(crossed.__getitem__, ordered))
    return dict.fromkeys(arc for arc, total in zip(ordered, totals, strict=True) if total > _MOST_LAYERS_CROSSED)


class Drawing:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._ids = {name: _as_text(name.replace(":", " ")) for name in spec.nodes}  # a colon would name a port

    def _arcs(self, node: Node) -> list[str]:
        """A chance node that is seen without error stands for all that is above it."""
        of_chance = getattr(node, "of_chance", None)
        sources = [of_chance] if of_chance else getattr(node, "observes", None) or node.parents
        return [shown for name in sources if not name.endswith(".position") for shown in self._standing_for(name)]

    def _standing_for(self, name: str) -> list[str]:
        """The nodes that are drawn for one that may be only a part of them."""
        node = self._spec[name]
        if " until " in name:
            return list(node.inputs)
        if node.owner is None or node.owner in self._spec.nodes:
            return [node.owner or name]
        # What is wired to a PyMC model, or set by a simulator's shared formula, belongs to no one node.
        return [
            each for parent in node.inputs if not parent.endswith(".position") for each in self._standing_for(parent)
        ]

    def _add_nodes(self, graph: graphviz.Digraph, module: str, drawn: list[Node]) -> None:
        """Those of one module, and a cluster for each module inside it."""
        spec, prefix = self._spec, f"{module}." if module else ""
        inner = [name for name in spec.modules if name.rpartition(".")[0] == module]
        for node in (each for each in drawn if not each.name.startswith(tuple(f"{name}." for name in inner))):
            kind = (
                "dimension"
                if node.name in spec.coords
                else node.role + f" by {', '.join(spec.dims[node.name])}" * bool(spec.dims[node.name])
            )
            title, kind = html.escape(node.name.removeprefix(prefix)), html.escape(kind)
            label = f'<{title}<br/><font point-size="9" color="#4a5460">{kind}</font>>'
            words = " — ".join(filter(None, [node.description, node.definition]))
            graph.node(self._ids[node.name], label, tooltip=_as_text(words[:500]), **STYLES[node.role])
        for name in inner:
            with graph.subgraph(name=f"cluster_{name}") as cluster:
                cut = spec.modules[name].cut
                cluster.attr(
                    label=name.removeprefix(prefix) + " (cut)" * cut,
                    labeljust="l",
                    fontname="Helvetica",
                    color="#7a8491",
                )
                cluster.attr(
                    style="rounded" + ",dashed" * cut, tooltip=_as_text(str(spec.modules[name].description or name))
                )
                self._add_nodes(cluster, name, [each for each in drawn if each.name.startswith(f"{name}.")])

    @cached_property
    def _all_arcs(self) -> list[Arc]:
        nodes = self._spec.nodes
        drawn = (node for node in nodes.values() if (node.owner or node.name) in nodes and " until " not in node.name)
        return list(dict.fromkeys((source, node.owner or node.name) for node in drawn for source in self._arcs(node)))

    def _style_of(self, arc: Arc) -> str:
        return "dashed" if self._spec[arc[1]].role is Role.DECISION else "solid"

    @cached_property
    def dot(self) -> str:
        return self._source_without(())

    def _source_without(self, left_out: Collection[Arc]) -> str:
        spec, arcs = self._spec, self._all_arcs
        layout = {"bgcolor": "transparent", "nodesep": "0.25", "ranksep": "0.35", "tooltip": " "}
        if len(arcs) > _MOST_ARCS_LAID_OUT_WELL:
            layout |= {"nslimit": "1", "mclimit": "0.1", "splines": "line"}
        graph = graphviz.Digraph(
            "diagram",
            graph_attr=layout,
            node_attr={
                "style": "filled",
                "fontname": "Helvetica",
                "fontsize": "12",
                "color": "#39424e",
                "margin": "0.06,0.03",
            },
            edge_attr={"color": "#66707c", "arrowsize": "0.7"},
        )
        linked = {source for source, _ in arcs}
        self._add_nodes(
            graph,
            "",
            [n for n in spec.nodes.values() if not n.owner and (n.name in linked or n.name not in spec.coords)],
        )
        for arc in (arc for arc in arcs if arc[0] != arc[1] and arc not in left_out):
            graph.edge(self._ids[arc[0]], self._ids[arc[1]], style=self._style_of(arc))
        return graph.source

    def _rendered(self, kind: str) -> bytes:
        if kind == "dot":
            return self.dot.encode()
        long = _too_long(self._all_arcs)
        graph = pygraphviz.AGraph(string=self._source_without(long))
        graph.graph_attr.update({"size": _MOST_INCHES_OF_PIXELS} if kind == "png" else {})
        # The Fontconfig inside pygraphviz's wheel remarks on newer systems' settings.
        with silenced(ERRORS):
            if not long:
                return graph.draw(format=kind, prog="dot")
            graph.layout(prog="dot")
            for arc in long:
                graph.add_edge(self._ids[arc[0]], self._ids[arc[1]], style=self._style_of(arc), color="#66707c55")
            graph.graph_attr.update(splines="line", outputorder="edgesfirst")
            return graph.draw(format=kind, prog="nop2")

    @cached_property
    def svg(self) -> str:
        """The element alone, ready to stand inside a page."""
        text = self._rendered("svg").decode()
        return re.sub(r"<!--.*?-->\n?", "", text[text.index("<svg") :], flags=re.DOTALL)

    def save(self, path: PathLike) -> Path:
        kind = Path(path).suffix.lstrip(".").lower()
        if kind not in _FORMATS:
            raise BayesnetError(f"{path}: cannot draw to this kind of file; end its name in .{', .'.join(_FORMATS)}")
        return write_whole(path, self.svg if kind == "svg" else self._rendered(kind))

    def _repr_svg_(self) -> str:
        return self.svg
