"""Read a whole spec, and list all of its faults at once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import networkx as nx

from bayesnet.errors import Fault, SpecError, suggestion
from bayesnet.spec import checks, shapes, units
from bayesnet.spec.declaring import declare
from bayesnet.spec.document import Document
from bayesnet.spec.draft import Draft, Finisher
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.graph import Spec
from bayesnet.spec.labels import check_labels
from bayesnet.spec.nodes import Block, Computed, Role, Unread
from bayesnet.spec.sections import SECTIONS, correlations, decisions, given_draws, judgements, modules, pymc_modules
from bayesnet.spec.sections.coords import read_dims


def read_spec(document: Document) -> Spec:
    root = Entry(document, (), document.data)
    if not isinstance(root.value, dict):
        root.fault(f"a spec is a mapping of sections such as 'parameters:', but this is {describe(root.value)}")
        raise SpecError(document.faults)
    draft = Draft()
    declare(draft, root)
    _build(draft, root)
    if not draft.nodes and not document.faults:
        root.fault("the spec has no nodes; begin with a section such as 'parameters:'")
    spec = Spec(
        str(root["name"].as_typed) if root["name"] else "Untitled",
        root["description"].as_typed if root["description"] else None,
        draft.nodes,
        document,
        root["memory"].value == "limited",
        root["population"].value or 1.0,
        coords=draft.coords,
        modules=draft.modules,
        assumptions=[
            {"module": each.scope.prefix[:-1] or None, "cautious": None}
            | entry.value
            | {"text": entry["text"].as_typed}
            for each in draft.roots
            for entry in each["assumptions"].one_or_more()
        ],
        elicited=draft.elicited,
    )
    document.faults += checks.cycles(spec)
    _finish(draft, spec)
    if document.faults:
        raise SpecError(document.faults)
    return spec


def _build(draft: Draft, root: Entry) -> None:
    for section_name, section in SECTIONS.items():
        if section.role is Role.OBSERVATION:
            pymc_modules.build(draft)
        for name, entry in draft.declared.items():
            if entry.section == section_name and name not in draft.abandoned:
                try:
                    read_dims(draft, entry)
                    section.build(draft, entry, section.role)
                except Abandoned:
                    draft.abandoned.add(name)
    given_draws.put_in_order(draft)
    decisions.in_stage_order(draft)
    for name, (along, location, entry) in root.scope.hoisted.items():
        role = Role.CONSTANT if entry.section == "constants" else Role.SUBMODEL
        draft.nodes[name] = Computed(name=name, role=role, location=location, owner=entry.node, expression=along)
    for entry in (each for owner in draft.roots for each in owner["correlations"].one_or_more()):
        for each in entry["between"].one_or_more():
            each.refer(each.value)
    pymc_modules.add_unread(draft, root)
    _check_references(draft, root)


def _run(finishers: Iterable[tuple[str, Finisher]], spec: Spec) -> None:
    for name, finish in finishers:
        if name in spec.nodes:
            with suppress(Abandoned):
                finish(spec)


def _finish(draft: Draft, spec: Spec) -> None:
    """Each step takes the part of the graph that the faults so far leave alone."""
    faults = spec.document.faults
    sound = _sound_part(spec, draft)
    _loosen_constants(draft, sound)
    faults += list(shapes.settle(sound, draft.wired | draft.flexible))
    sound.forget_structure()
    sound = _sound_part(sound, draft)
    _run(judgements.in_fitting_order(draft, sound), sound)
    sound.forget_structure()
    faults += [] if spec.document.is_stored else units.check(draft, sound)
    sound = _sound_part(sound, draft)
    _run([*draft.finishers, *draft.last_finishers], sound)
    faults += [*check_labels(sound), *checks.faults(sound)]
    correlations.correlate(draft, sound)
    faults += checks.correlated_chances(sound)
    if not faults and not draft.abandoned:
        faults += checks.idle_cuts(sound)
        for check in draft.whole_checks:
            check(sound)
        modules.warn_of_rewired_data(draft, sound)
    spec.warnings += [] if faults else map(str, [*draft.warnings, *checks.doubts(sound)])
    spec.nodes |= sound.nodes
    spec.forget_structure()


def _loosen_constants(draft: Draft, spec: Spec) -> None:
    """A constant is a submodel once something that it is computed from has been wired or set to vary."""
    loose = set(draft.overridden)
    for node in spec.upstream(spec.nodes) if loose else ():
        if node.role is Role.CONSTANT and any(
            name in loose and spec[name].role is not Role.CONSTANT for name in node.inputs
        ):
            spec.nodes[node.name] = replace(node, role=Role.SUBMODEL)
            loose.add(node.name)


def _check_references(draft: Draft, root: Entry) -> None:
    labels = {label for states in draft.states.values() for label in states.labels}
    for name, location, user in root.scope.references:
        if (name in draft.nodes and not isinstance(draft.nodes[name], Block)) or draft.is_abandoned(name):
            continue
        prefix = user.scope.prefix
        local = name.removeprefix(prefix)
        if isinstance(block := draft.nodes.get(name), Block):
            example = block.members[0].removeprefix(prefix)
            message = f"'{local}' is a whole dynamic model; name a stock or a flow, such as {example}"
            root.document.faults.append(Fault(location, user.node, message))
            continue
        if local in labels:
            advice = f'if you mean the label, quote it: "{local}"'
        elif name in draft.declared or name in draft.modules:
            advice = suggestion(
                local, [each.removeprefix(prefix) for each in draft.nodes if each.startswith(f"{name}.")]
            )
        elif local in draft.headers.get(str(user.node), ()):
            advice = f"to use that column, add a constant '{local}', and 'given: {{{local}: {local}}}' here"
        elif prefix and local in draft.declared:
            advice = "a module sees only its own nodes, so give it one for this, and wire that under its 'inputs'"
        else:
            shown = [
                each for each, node in draft.nodes.items() if each != user.node and ("." in local or not node.owner)
            ]
            visible = [
                each.removeprefix(prefix) for each in (*shown, *sorted(draft.abandoned)) if each.startswith(prefix)
            ]
            visible += user.scope.members
            advice = suggestion(local, visible) if visible else "define it in a section"
        root.document.faults.append(Fault(location, user.node, f"unknown node '{local}'; {advice}"))


def _sound_part(spec: Spec, draft: Draft) -> Spec:
    """The nodes that no fault so far touches, and no unread PyMC model, so that they can still be checked in full."""
    draft.abandoned |= {fault.node for fault in spec.document.faults if fault.node}
    if not (spec.document.faults or draft.abandoned or draft.unread_modules):
        return spec
    broken = {
        name
        for name, node in spec.nodes.items()
        if draft.is_abandoned(node.owner or name)
        or isinstance(node, Unread)
        or not {*node.parents, *getattr(node, "given", ())} <= spec.nodes.keys()
    }
    links = spec.graph.copy()
    links.add_edges_from((source, name) for name, node in spec.nodes.items() for source in getattr(node, "given", ()))
    links.add_edges_from(
        (name, node.owner)
        for name, node in spec.nodes.items()
        if node.owner in spec.nodes and node.owner not in spec.coords
    )
    broken |= {name for layer in nx.bfs_layers(links, broken) for name in layer}
    draft.abandoned |= broken
    return replace(spec, nodes={name: node for name, node in spec.nodes.items() if name not in broken})
