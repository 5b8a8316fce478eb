"""Influence diagrams in BIFXML and in GeNIe's XDSL, read as specs."""

import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from bayesnet.errors import Fault, Location, SpecError
from bayesnet.spec.document import Document, document_of

SUFFIXES = (".xml", ".bifxml", ".xmlbif", ".xdsl")
_RESERVED = ("chain", "draw", "sample", "row", "batch", "pi", "inf")
_ROUNDING = 2e-3  # how far from 1 a row of probabilities may add up to, as other programs write few digits


class _Unreadable(Exception):
    pass


@dataclass
class _Variable:
    kind: str  # chance, decision, utility, or sum
    states: list[str]
    parents: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)


def _words(element: ElementTree.Element, tag: str) -> list[str]:
    return [(each.text or "").strip() for each in element.findall(tag)]


def _from_bifxml(root: ElementTree.Element) -> dict[str, _Variable]:
    for element in root.iter():
        element.tag = element.tag.upper()
    variables = {}
    for each in root.iter("VARIABLE"):
        kind = each.get("TYPE", "nature").lower().replace("nature", "chance")
        variables["".join(_words(each, "NAME"))] = _Variable(kind, _words(each, "OUTCOME") + _words(each, "VALUE"))
    for each in (*root.iter("DEFINITION"), *root.iter("PROBABILITY")):
        if (name := "".join(_words(each, "FOR"))) not in variables:
            raise _Unreadable(f"there is a table for '{name}', which is not a variable")
        variables[name].parents, variables[name].numbers = (
            _words(each, "GIVEN"),
            " ".join(_words(each, "TABLE")).split(),
        )
    return variables


def _from_xdsl(root: ElementTree.Element) -> dict[str, _Variable]:
    kinds = {"cpt": "chance", "deterministic": "chance", "decision": "decision", "utility": "utility", "mau": "sum"}
    variables = {}
    for each in root.findall("nodes/*"):
        name, states = each.get("id", ""), [state.get("id", "") for state in each.findall("state")]
        if each.tag not in kinds or each.find("expression") is not None:
            raise _Unreadable(f"'{name}' is a {each.tag} node, which is not read; in GeNIe, turn it into a plain table")
        numbers = " ".join(
            word for tag in ("probabilities", "utilities", "weights") for word in _words(each, tag)
        ).split()
        numbers += [
            str(int(one == state)) for one in " ".join(_words(each, "resultingstates")).split() for state in states
        ]
        variables[name] = _Variable(kinds[each.tag], states, " ".join(_words(each, "parents")).split(), numbers)
    return variables


def _identifiers(names: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in names:
        own = re.sub(r"\W+", "_", name).strip("_") if not name.isidentifier() else name
        own = own if own.isidentifier() else f"n{own}"
        while own in found.values() or own in _RESERVED or keyword.iskeyword(own):
            own += "_"
        found[name] = own
    return found


def _array(name: str, variable: _Variable, shape: list[int]) -> np.ndarray:
    try:
        return np.array(variable.numbers, dtype=float).reshape(shape)
    except ValueError:
        raise _Unreadable(
            f"the table of '{name}' needs {np.prod(shape, dtype=int)} numbers, and has {len(variable.numbers)} entries"
        ) from None


def _as_spec(variables: dict[str, _Variable]) -> dict[str, Any]:
    if unknown := [
        (name, parent) for name, each in variables.items() for parent in each.parents if parent not in variables
    ]:
        raise _Unreadable("'{}' has the parent '{}', which is not a variable".format(*unknown[0]))
    graph = nx.DiGraph({name: each.parents for name, each in variables.items()}).reverse()
    if not nx.is_directed_acyclic_graph(graph):
        raise _Unreadable("these nodes form a cycle: " + " -> ".join(source for source, _ in nx.find_cycle(graph)))
    *own_names, total = _identifiers([*variables, "@utility"]).items()
    names, decided = dict(own_names), set[str]()
    spec: dict[str, dict] = {key: {} for key in ("parameters", "chances", "decisions", "submodels", "utilities")}
    for name in nx.lexicographical_topological_sort(graph, key=list(variables).index):
        each = variables[name]
        parents, shape = [names[parent] for parent in each.parents], [len(variables[p].states) for p in each.parents]
        if each.kind == "decision" or decided.intersection(each.parents):
            decided.add(name)
        if each.kind == "decision":
            spec["decisions"][names[name]] = {"options": each.states, "observes": parents}
        elif each.kind == "chance":
            table = _array(name, each, [*shape, len(each.states)])
            sums = table.sum(axis=-1, keepdims=True)
            # A row of zeros marks a case that cannot arise.
            table = np.where(sums == 0, 1 / len(each.states), table / np.where(abs(sums - 1) < _ROUNDING, sums, 1))
            spec["chances" if name in decided else "parameters"][names[name]] = {
                "states": each.states,
                "by": parents,
                "probs": table,
            }
        elif each.kind == "sum":
            weights = _array(name, each, [len(parents)]).tolist()
            spec["submodels"][names[name]] = " + ".join(
                f"{w!r} * {parent}" for w, parent in zip(weights, parents, strict=True)
            )
        else:
            table = _array(name, each, shape)
            spec["submodels"][names[name]] = {"by": parents, "table": table} if parents else table.item()
    if valued := [names[name] for name in variables if names[name] in spec["submodels"] and not graph.out_degree(name)]:
        spec["utilities"][total[1]] = " + ".join(valued)
    return spec


def read_foreign(path: Path) -> Document:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag.lower() not in ("bif", "smile"):
            raise _Unreadable(f"this is neither BIFXML nor XDSL: it begins with <{root.tag}>")
        spec = _as_spec(_from_xdsl(root) if root.tag == "smile" else _from_bifxml(root))
    except ElementTree.ParseError as error:
        line, column = error.position
        raise SpecError(
            [Fault(Location(str(path), line, column + 1), None, f"this is not valid XML: {error}")]
        ) from None
    except (OSError, _Unreadable) as error:
        raise SpecError([Fault(Location(str(path)), None, getattr(error, "strerror", None) or str(error))]) from None
    return document_of({"name": path.stem, **spec}, path.resolve().parent, str(path))
