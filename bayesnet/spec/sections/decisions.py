"""Decisions, and what each of them may know."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from bayesnet.arrays import NUMPY, evaluate
from bayesnet.errors import listing, suggestion
from bayesnet.spec.dimensions import Along, Dims, Stack
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula, Label
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Decision, Evidence, Role
from bayesnet.spec.sections.coords import dimension, position_node, read_dims
from bayesnet.spec.sections.unknowns import read_range
from bayesnet.spec.states import element_name

_MOST_CHOICES = 10_000


def build(draft: Draft, entry: Entry, role: Role) -> None:
    name = str(entry.node)
    if name in ("sample", "row", "batch"):
        raise entry.fault(f"predictions use the name '{name}' themselves; rename this decision", entry.key_location)
    form, states = entry.exactly_one("options", "range"), draft.states.get(name)
    current, baseline = (draft.value_for(name, entry[key]) if entry[key] else None for key in ("current", "baseline"))
    if states and baseline is not None and baseline not in states.values:
        entry["baseline"].fault(f"the baseline must be an option; {suggestion(entry['baseline'].value, states.labels)}")
    observes = tuple(_seen(draft, each) for each in entry["observes"].one_or_more()) if entry["observes"] else None
    fields = {"states": states, "current": current, "baseline": baseline}
    if dims := read_dims(draft, entry):
        names = _add_choices(draft, entry, dims, observes, fields)
    else:
        names = [draft.add(Decision, entry, role, observes=observes, **fields).name]
    if form == "range":
        limits = read_range(entry["range"])

        def set_bounds(spec: Spec) -> None:
            ends = [
                np.broadcast_to(evaluate(NUMPY, each, spec.fixed).over(dims), [*spec.axes(dims).values()]).ravel()
                for each in limits
                if all(name in spec.fixed and {*spec.dims[name]} <= {*dims} for name in each.names)
            ]
            if len(ends) < 2 or not ((ends[0] < ends[1]) & np.isfinite(ends[1] - ends[0])).all():
                raise entry["range"].fault(
                    "a range is [lower, upper]: two finite numbers or constants, the lower first"
                )
            for each, lower, upper in zip(names, *ends, strict=True):
                spec.nodes[each] = replace(spec[each], bounds=(float(lower), float(upper)))  # type: ignore[call-arg]
            spec.build_in(names[0], limits)

        draft.later(entry, set_bounds)
    draft.later(entry, lambda spec: _check_observes(spec, entry, names[0], observes or ()), last=True)


def _add_choices(draft: Draft, entry: Entry, dims: Dims, observes: tuple[str, ...] | None, fields: dict) -> list[str]:
    """A decision for each label, and the node that holds them all."""
    if (count := math.prod(len(draft.coords[dim]) for dim in dims)) > _MOST_CHOICES:
        raise entry["dims"].fault(f"this makes {count:,} choices, and the limit is {_MOST_CHOICES:,}")
    names = []
    for place in product(*(draft.coords[dim].labels for dim in dims)):
        names.append(element_name(str(entry.node), place))
        first = {"observes": observes} if len(names) == 1 else {}
        draft.add(
            Decision, entry, Role.DECISION, name=names[-1], dims=(), owner=entry.node, place=place, **first, **fields
        )
    choices = (
        "from {} to {}".format(*entry["range"].value)
        if entry["range"] and len(entry["range"].value) == 2
        else draft.nodes[names[-1]].definition
    )
    text = f"for each {listing(dims)}, {choices}" + (f", knowing {', '.join(observes)}" if observes else "")
    stack = Stack(text, position_node(draft, dims), tuple(map(Formula.of_name, names)))
    draft.add(Computed, entry, Role.DECISION, expression=stack, states=fields["states"])
    return names


def _seen(draft: Draft, entry: Entry) -> str:
    """The node that is observed. For a part of a series, it is one that holds only that part."""
    if isinstance(entry.value, str):
        return entry.refer(entry.value)
    series = Formula.of_name(entry["of"].refer(entry["of"].value))
    ends = {
        dimension(draft, each, dim): Formula(each.as_typed, (Label(each.as_typed),))
        for dim, each in entry["until"].children()
    }
    text = f"{series.text} until {', '.join(f'{dim} {each.text}' for dim, each in ends.items())}"
    entry.scope.hoisted[text] = Along(text, "until", series, settings=ends), entry.location, entry
    return text


def _check_observes(spec: Spec, entry: Entry, first: str, observes: tuple[str, ...]) -> None:
    """Nothing that a decision influences can be known before it."""
    order = [each.name for each in spec.of_type(Decision)]
    still_open = order[order.index(first) :]
    for name, each in zip(observes, entry["observes"].one_or_more(), strict=True):
        if (node := spec.nodes.get(name)) is None:
            continue
        series = [dim for dim in spec.dims[name] if dim in spec.nodes and not spec.coords[dim].are_text]
        if isinstance(node, Evidence):
            each.fault(f"'{node.name}' is data that every decision knows already; to plan on new data, add a study")
        elif cause := next((d.owner or d.name for d in spec.decisions_above(node) if d.name in still_open), None):
            when = "this decision itself" if cause == entry.node else f"'{cause}', which is decided later"
            each.fault(
                f"'{node.name}' cannot be known yet, since it depends on {when}; reorder the decisions, or remove it"
            )
        elif series and isinstance(each.value, str) and node.role is not Role.DECISION:
            last = spec.coords[series[0]].labels[-1]
            each.fault(
                f"'{name}' is a series over {series[0]}, so say how much of it is known by then: "
                f"{{of: {each.value}, until: {{{series[0]}: LABEL}}}}, with {last} for all of it"
            )


def in_stage_order(draft: Draft) -> None:
    """What a spec or a module decides before it observes anything is decided before any other observes anything."""
    later, moved = set[str](), []
    for node in draft.nodes.values():
        if node.role is Role.DECISION and (entry := draft.declared.get(node.owner or node.name)):
            prefix = str(entry.node).rpartition(".")[0]
            later |= {prefix} if getattr(node, "observes", None) else set()
            moved += [node.name] * (prefix in later)
    for name in moved:
        draft.nodes[name] = draft.nodes.pop(name)
