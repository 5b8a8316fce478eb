"""Read a whole spec, and list all of its faults at once."""

import keyword
from contextlib import suppress
from dataclasses import replace

import networkx as nx

from bayesnet.errors import Fault, SpecError, suggestion
from bayesnet.spec import checks
from bayesnet.spec.document import Document
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.graph import Spec
from bayesnet.spec.labels import check_labels
from bayesnet.spec.parser import NUMBERS
from bayesnet.spec.sections import SECTIONS
from bayesnet.spec.sections.branches import read_states

_HEADINGS = ("name", "description")
_RESERVED = {"chain": "ArviZ", "draw": "ArviZ", **dict.fromkeys(NUMBERS, "the formula language")}


def read_spec(document: Document) -> Spec:
    root = Entry(document, (), document.data)
    if not isinstance(root.value, dict):
        root.fault(f"a spec is a mapping of sections such as 'parameters:', but this is {describe(root.value)}")
        raise SpecError(document.faults)
    draft = Draft()
    _declare(draft, root)
    for section_name, section in SECTIONS.items():
        for name, entry in draft.declared.items():
            if entry.keys[0] == section_name and name not in draft.abandoned:
                try:
                    section.build(draft, entry, section.role)
                except Abandoned:
                    draft.abandoned.add(name)
    _check_references(draft, root)
    if not draft.declared and not document.faults:
        root.fault("the spec has no nodes; begin with a section such as 'parameters:'")

    title, description = (str(root[key].value) if root[key] else None for key in _HEADINGS)
    spec = Spec(
        title or "Untitled",
        description,
        draft.nodes,
        document,
        root["memory"].value == "limited",
        root["population"].value or 1.0,
    )
    document.faults += checks.cycles(spec)
    sound = _sound_part(spec, draft) if document.faults or draft.abandoned else spec
    for node_name, finish in [*draft.finishers, *draft.last_finishers]:
        if node_name in sound.nodes:
            with suppress(Abandoned):
                finish(sound)
    document.faults += [*check_labels(sound), *checks.faults(sound)]
    if not document.faults:
        document.faults += checks.idle_cuts(spec)
    if document.faults:
        raise SpecError(document.faults)
    spec.warnings += map(str, [*draft.warnings, *checks.doubts(spec)])
    return spec


def _declare(draft: Draft, root: Entry) -> None:
    """Learn every node's name and states, which the builders of other nodes need."""
    for key, section in root.children():
        if key in _HEADINGS:
            if isinstance(section.value, list | dict):
                section.fault(f"expected text, found {describe(section.value)}; put it in quotes")
        elif key == "population":
            if type(section.value) not in (int, float) or not 0 < section.value < float("inf"):
                section.fault(f"expected a number above 0, found {describe(section.value)}")
        elif key == "memory":
            if section.value not in ("full", "limited"):
                section.fault(f"expected 'full' or 'limited', found {describe(section.value)}")
        elif key not in SECTIONS:
            section.fault(
                f"unknown section '{key}'; {suggestion(key, [*_HEADINGS, 'memory', 'population', *SECTIONS])}",
                section.key_location,
            )
            draft.abandoned.update(map(str, section.value if isinstance(section.value, dict) else ()))
        elif section and not isinstance(section.value, dict):
            section.fault(f"'{key}' holds a 'name: definition' on each line, but this is {describe(section.value)}")
        else:
            for name, entry in section.children():
                _declare_node(draft, replace(entry, node=str(name)))


def _declare_node(draft: Draft, entry: Entry) -> None:
    name = str(entry.node)
    if name in draft.declared:
        entry.fault(f"this name is also used under {draft.declared[name].keys[0]}; rename one", entry.key_location)
        return
    draft.declared[name] = entry
    try:
        if name in _RESERVED or keyword.iskeyword(name):
            raise entry.fault(f"{_RESERVED.get(name, 'Python')} reserves this name; try {name}_", entry.key_location)
        if not name.isidentifier():
            raise entry.fault("a name is letters, digits and _, and cannot start with a digit", entry.key_location)
        entry = draft.declared[name] = entry.long_form(SECTIONS[entry.keys[0]].schema)
        if states := entry["states"] or entry["options"]:
            draft.states[name] = read_states(states)
    except Abandoned:
        draft.abandoned.add(name)


def _check_references(draft: Draft, root: Entry) -> None:
    labels = {label for states in draft.states.values() for label in states.labels}
    for name, location, user in root.references:
        if name in draft.nodes or name.split(".")[0] in draft.abandoned:
            continue
        if name in labels:
            advice = f'if you mean the label, quote it: "{name}"'
        elif name in draft.declared:
            advice = suggestion(name, [other for other in draft.nodes if other.startswith(f"{name}.")])
        elif name in draft.headers.get(str(user), ()):
            advice = f"to use that column, add a constant '{name}', and 'given: {{{name}: {name}}}' here"
        else:
            visible = [
                other for other, node in draft.nodes.items() if other != user and ("." in name or not node.owner)
            ]
            advice = suggestion(name, [*visible, *sorted(draft.abandoned)]) if visible else "define it in a section"
        root.document.faults.append(Fault(location, user, f"unknown node '{name}'; {advice}"))


def _sound_part(spec: Spec, draft: Draft) -> Spec:
    """The nodes that no fault so far touches, so that they can still be checked in full."""
    faulty = {fault.node for fault in spec.document.faults} | draft.abandoned
    broken = {
        name
        for name, node in spec.nodes.items()
        if name.split(".")[0] in faulty or not {*node.parents, *getattr(node, "given", ())} <= spec.nodes.keys()
    }
    links = spec.graph.copy()
    links.add_edges_from((source, name) for name, node in spec.nodes.items() for source in getattr(node, "given", ()))
    broken |= {name for layer in nx.bfs_layers(links, broken) for name in layer}
    draft.abandoned |= broken
    return replace(spec, nodes={name: node for name, node in spec.nodes.items() if name not in broken})
