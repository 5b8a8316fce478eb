"""Dynamic models: blocks of stocks and flows, and the dimension `time` that they share."""

from contextlib import suppress
from dataclasses import replace

import networkx as nx
import numpy as np

from bayesnet.errors import Fault
from bayesnet.spec import schema
from bayesnet.spec.dimensions import SUMS, Along
from bayesnet.spec.distribution import STANDARD_NORMAL
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Computed, Random, Role
from bayesnet.spec.parser import not_negative
from bayesnet.spec.sections import coords, flows
from bayesnet.spec.sections.constants import by_label
from bayesnet.spec.states import States
from bayesnet.spec.system import TIME, Flow, Member, Series, Stock, System, series_of


def _times(entry: Entry) -> list[int | float]:
    times = coords.steps_of(entry, *(entry[key].value for key in ("start", "stop", "step")))
    if len(times) < 2:
        raise entry.fault("time must stop later than it starts")
    return times


def declare_time(draft: Draft) -> None:
    """Unless the spec gives `time` its own labels, they are the steps of its coarsest dynamic model."""
    blocks = {}
    for name, entry in draft.declared.items():
        if entry.section == "dynamics" and name not in draft.abandoned:
            try:
                blocks[name] = _times(entry[TIME])
            except Abandoned:
                draft.abandoned.add(name)
    for entry in (each for each in draft.declared.values() if each.own_name == TIME and blocks):
        entry.fault("dynamics use the name 'time' themselves; rename this node", entry.key_location)
    if blocks and TIME not in draft.coords:
        coarsest = min(blocks, key=lambda name: len(blocks[name]))
        coords.add(draft, draft.declared[coarsest][TIME], TIME, States(tuple(blocks[coarsest])))
    elif not blocks and any(each.section == "dynamics" for each in draft.declared.values()):
        draft.abandoned |= {TIME} - draft.coords.keys()


def _grid(draft: Draft, entry: Entry) -> np.ndarray:
    times, labels = np.array(_times(entry), dtype=float), draft.coords[TIME]
    places = (labels.values - times[0]) / entry["step"].value
    is_on_grid = (abs(places - places.round()) < 1e-6).all() and (np.diff(places) > 0).all()
    if labels.are_text or not is_on_grid or [*places.round()[[0, -1]]] != [0, len(times) - 1]:
        raise entry.fault(
            f"a spec has one dimension 'time', with {draft.nodes[TIME].definition}; a dynamic model must start at the "
            "first, stop at the last, and step on every one of them"
        )
    return times


def _stock(draft: Draft, entry: Entry, name: str, method: str) -> Stock:
    key, other = ("next", "rate") if method == "discrete" else ("rate", "next")
    if entry[other]:
        raise entry[other].fault(f"with the method {method}, a stock has '{key}', not '{other}'")
    if not entry[key]:
        raise entry.fault(f"'{key}' is missing; add it", entry.key_location)
    dims = coords.read_dims(draft, entry)
    initial = by_label(draft, entry, entry["initial"])
    stock = Stock(initial, entry[key].formula(), dims, is_rate=key == "rate")
    if not entry["noise"]:
        return stock
    part = name.removeprefix(f"{entry.node}.")
    # A parameter, since all rows of data and the future lie on one path. Chance, to the value of information.
    fields = {"distribution": STANDARD_NORMAL, "dims": (f"{entry.node} step", *dims), "is_raw": True}
    shocks = draft.add_part(Random, entry["noise"], f"{part}.shocks", Role.PARAMETER, is_process_noise=True, **fields)
    return replace(
        stock, noise=not_negative(draft.fixed_or_learned(entry["noise"], f"{part}.noise")), shocks=shocks.text
    )


def _entries(entry: Entry) -> dict[str, Entry]:
    """Of the stocks and flows, by their whole names. Within them, a short name means the block's own member first."""
    own = {str(key): f"{entry.node}.{key}" for section in ("stocks", "flows") for key, _ in entry[section].children()}
    inside, found = replace(entry, scope=replace(entry.scope, members=own)), {}
    for section in ("stocks", "flows"):
        for key, each in inside[section].children():
            if not isinstance(key, str) or not key.isidentifier() or key in entry.scope.coords:
                raise each.fault("a name is letters, digits and _, and is not that of a dimension", each.key_location)
            if own[key] in found:
                raise each.fault("a stock has this name too; rename one", each.key_location)
            found[own[key]] = each
    return found


def _in_order(entry: Entry, members: dict[str, Member], entries: dict[str, Entry]) -> dict[str, Member]:
    graph = nx.DiGraph()
    graph.add_nodes_from(members)
    graph.add_edges_from(
        (used, name) for name, each in members.items() for used in each.expression.names if used in members
    )
    with suppress(nx.NetworkXNoCycle):
        ring = [name for name, _ in nx.find_cycle(graph)]
        shown = [name for name in ring if name in entries]
        path = " -> ".join(name.removeprefix(f"{entry.node}.") for name in [*shown, shown[0]])
        raise entries[shown[0]].fault(
            f"these flows form an algebraic loop: {path}; put a stock, a smooth or a delay in it"
            if all(isinstance(members[name], Flow) for name in ring)
            else f"these first values need each other: {path}; give one of them an 'initial' from outside the loop"
        )
    return {name: members[name] for name in nx.lexicographical_topological_sort(graph)}


def build(draft: Draft, entry: Entry, role: Role) -> None:
    entry.forbid("dims", because="belongs to each stock")
    times, method, block = _grid(draft, entry[TIME]), entry["method"].value, str(entry.node)
    members, hoisted_before, is_sound = dict[str, Member](), set(entry.scope.hoisted), True
    entries = _entries(entry)
    for name, each in entries.items():
        try:
            is_stock = each.keys[-2] == "stocks"
            each = entries[name] = each.long_form(schema.Stock if is_stock else schema.Flow)
            if TIME in coords.read_dims(draft, each):
                raise each["dims"].fault("every stock and flow runs over time; leave it out here")
            members |= {name: _stock(draft, each, name, method)} if is_stock else flows.read(draft, each, name, entry)
        except Abandoned:
            is_sound = False
    for name in [each for each in entry.scope.hoisted if each not in hoisted_before]:
        members[name] = Flow(entry.scope.hoisted.pop(name)[0])
    if not is_sound:
        draft.abandoned.add(block)
        raise Abandoned
    system = System(block, method, times, draft.coords, _in_order(entry, members, entries))
    if any(getattr(each, "noise", None) for each in members.values()):
        draft.coords[system.steps_dim] = States(tuple(times[:-1].tolist()))
    draft.add(Block, entry, role, system=system, members=tuple(entries))
    for name, member in members.items():
        own = entries.get(name)
        text = flows.definition(own, member) if own else member.expression.text
        fields = {"name": name, "owner": block, "dims": (), "expression": Series(text, system, name)}
        draft.add(Computed, own or replace(entry, value={}), role, **fields)
    draft.later(entry, lambda spec: _warn_of_held_inputs(draft, spec, entry, system))
    draft.later(entry, lambda spec: _warn_of_skipped_steps(draft, spec, system))


def _warn_of_skipped_steps(draft: Draft, spec: Spec, system: System) -> None:
    for node in spec.of_type(Computed) if len(system.times) > len(system.kept) else ():
        along = node.expression
        works_across = isinstance(along, Along) and TIME in along.axes and along.function in (*SUMS, "min", "max")
        if works_across and any(
            getattr(series_of(each), "system", None) is system for each in spec.upstream(node.inputs)
        ):
            message = (
                f"{along.text} sees only the labels of time, and not the steps between; for all of them, use a stock"
            )
            draft.warnings.append(Fault(node.location, node.owner, message))


def _warn_of_held_inputs(draft: Draft, spec: Spec, entry: Entry, system: System) -> None:
    """A series that could vary smoothly is read only at the labels of time, which no halving of the step would show."""
    if system.method == "discrete" or (system.method == "euler" and len(system.times) == len(system.kept)):
        return
    for name in (each for each in system.needed_for(system.members)[1] if each != TIME and each in spec.nodes):
        above = spec.upstream([name])
        if TIME in spec.dims[name] and any(each.name == TIME or series_of(each) for each in above):
            draft.warn(
                entry[TIME],
                f"'{name}' is read at each label of time and held until the next; if it varies smoothly, move it "
                "into these flows",
            )
