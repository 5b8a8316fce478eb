"""Decisions."""

from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.nodes import Decision, Role


def build(draft: Draft, entry: Entry, role: Role) -> None:
    name = str(entry.node)
    if name in ("sample", "row", "batch"):
        raise entry.fault(f"predictions use the name '{name}' themselves; rename this decision", entry.key_location)
    current = draft.value_for(name, entry["current"]) if entry["current"] else None
    draft.add(Decision, entry, role, states=draft.states[name], current=current)
