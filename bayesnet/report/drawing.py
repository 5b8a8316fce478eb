"""The diagram in the usual shapes: boxes decide, ovals are uncertain, hexagons are valued."""

import html
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import graphviz
import pygraphviz

from bayesnet.errors import BayesnetError
from bayesnet.files import PathLike, write_whole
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
_MOST_ARCS_LAID_OUT_WELL = 400


def _as_text(text: str) -> str:
    """Graphviz reads backslashes, entities and angle brackets in a label as its own."""
    return graphviz.escape(html.escape(re.sub(r"[\x00-\x1f]", " ", text), quote=False))


@contextmanager
def _without_font_remarks() -> Iterator[None]:
    """The Fontconfig inside pygraphviz's wheel remarks on newer systems' settings, straight to descriptor 2."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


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
    def dot(self) -> str:
        spec = self._spec
        arcs = dict.fromkeys(
            (source, node.owner or node.name)
            for node in spec.nodes.values()
            if (node.owner or node.name) in spec.nodes and " until " not in node.name
            for source in self._arcs(node)
        )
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
        for source, target in (arc for arc in arcs if arc[0] != arc[1]):
            graph.edge(
                self._ids[source], self._ids[target], style="dashed" if spec[target].role is Role.DECISION else "solid"
            )
        return graph.source

    def _rendered(self, kind: str) -> bytes:
        if kind == "dot":
            return self.dot.encode()
        with _without_font_remarks():
            return pygraphviz.AGraph(string=self.dot).draw(format=kind, prog="dot")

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
