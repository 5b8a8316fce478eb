"""Decisions, and what each of them may know."""

import math
from dataclasses import replace

from bayesnet.errors import suggestion
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Decision, Evidence, Role
from bayesnet.spec.sections.unknowns import read_range


def build(draft: Draft, entry: Entry, role: Role) -> None:
    name = str(entry.node)
    if name in ("sample", "row", "batch"):
        raise entry.fault(f"predictions use the name '{name}' themselves; rename this decision", entry.key_location)
    form, states = entry.exactly_one("options", "range"), draft.states.get(name)
    current, baseline = (draft.value_for(name, entry[key]) if entry[key] else None for key in ("current", "baseline"))
    if states and baseline is not None and baseline not in states.values:
        entry["baseline"].fault(f"the baseline must be an option; {suggestion(entry['baseline'].value, states.labels)}")
    observes = tuple(each.refer(each.value) for each in entry["observes"].one_or_more()) if entry["observes"] else None
    draft.add(Decision, entry, role, states=states, current=current, baseline=baseline, observes=observes)
    if form == "range":
        limits = read_range(entry["range"])

        def set_bounds(spec: Spec) -> None:
            lower, upper = map(spec.settle, limits)
            if lower is None or upper is None or not (lower < upper and math.isfinite(upper - lower)):
                raise entry["range"].fault(
                    "a range is [lower, upper]: two finite numbers or constants, the lower first"
                )
            spec.nodes[name] = replace(spec[name], bounds=(lower, upper))  # type: ignore[call-arg]

        draft.later(entry, set_bounds)
    draft.later(entry, lambda spec: _check_observes(spec, entry), last=True)


def _check_observes(spec: Spec, entry: Entry) -> None:
    """Nothing that a decision influences can be known before it."""
    order = [each.name for each in spec.of_type(Decision)]
    still_open = order[order.index(str(entry.node)) :]
    for each in (each for each in entry["observes"].one_or_more() if each.value in spec.nodes):
        node = spec[each.value]
        if isinstance(node, Evidence):
            each.fault(f"'{node.name}' is data that every decision knows already; to plan on new data, add a study")
        elif cause := next((d.name for d in spec.decisions_above(node) if d.name in still_open), None):
            when = "this decision itself" if cause == entry.node else f"'{cause}', which is decided later"
            each.fault(
                f"'{node.name}' cannot be known yet, since it depends on {when}; reorder the decisions, or remove it"
            )
