"""Coordinates: the labels along each dimension. Each is also a node, which holds its own labels."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesnet.errors import listing, suggestion
from bayesnet.spec import schema
from bayesnet.spec.dimensions import Cells, Dims
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.nodes import Computed, Coordinate, Role
from bayesnet.spec.sheet import read_sheet
from bayesnet.spec.states import States

MOST_LABELS = 100_000
_TAKEN = ("sample", "row", "batch")


def as_typed(texts: Sequence[str]) -> States:
    """Numbers if each is one as Python would write it, and otherwise text, so that 007 and 1.10 stay as they are."""

    def number(text: str) -> int | float | None:
        try:
            value = int(text) if text.lstrip("-").isdigit() else float(text)
        except ValueError:
            return None
        return value if str(value) == text and math.isfinite(value) and abs(value) < 2**53 else None

    numbers: list[Any] = list(map(number, texts))
    return States(tuple(texts if None in numbers else numbers))


def steps_of(entry: Entry, start: float, stop: float, step: float) -> list[int | float]:
    count = (stop - start) / step if step > 0 else -1
    if not 0 <= count < MOST_LABELS:
        raise entry.fault(f"from {start:g} to {stop:g} by {step:g} must make from 1 to {MOST_LABELS:,} points")
    if abs(count - round(count)) > 1e-6:
        raise entry.fault(f"steps of {step:g} from {start:g} do not end at {stop:g}; change one of them")
    values = [float(f"{each:.14g}") for each in np.linspace(start, stop, round(count) + 1)]
    return list(map(int, values)) if all(each.is_integer() for each in values) else list(values)


def _labels(entry: Entry) -> States:
    if isinstance(entry.value, list):
        for _, each in entry.children():
            if isinstance(each.value, list | dict | None):
                raise each.fault(f"a label is a word or a number, but this is {describe(each.value)}")
        labels = as_typed([each.as_typed for each in entry.one_or_more()])
    else:
        entry.validate(schema.Coordinate)
        if entry.exactly_one("data", "stop") == "stop":
            start, step = entry["start"].value or 0, 1 if entry["step"].value is None else entry["step"].value
            labels = States(tuple(steps_of(entry, start, entry["stop"].value, step)))
        else:
            header = entry["column"].value or entry.node
            sheet = read_sheet(entry["data"], [header])
            labels = as_typed(list(dict.fromkeys(filter(None, sheet.labels(sheet.column(header, entry["column"]))))))
    if not 0 < len(labels) <= MOST_LABELS:
        raise entry.fault(f"a dimension has from 1 to {MOST_LABELS:,} labels, and this has {len(labels):,}")
    spelt = Counter(str(each).casefold().strip() for each in labels.labels)
    if repeated := [each for each in labels.labels if spelt[str(each).casefold().strip()] > 1]:
        raise entry.fault(f"{listing(map(repr, repeated[:4]))} are one label; spell it one way, and list it once")
    entry.replace_with(list(labels.labels))
    return labels


def add(draft: Draft, entry: Entry, name: str, labels: States) -> None:
    draft.coords[name] = draft.states[name] = labels
    entry.scope.coords.add(name)
    text = f"{len(labels):,} labels, from {labels.labels[0]} to {labels.labels[-1]}"
    cells = Cells(text, labels.values, (name,), labels if labels.are_text else None)
    draft.nodes[name] = Coordinate(
        name=name, role=Role.CONSTANT, location=entry.key_location, expression=cells, states=labels
    )


def declare(draft: Draft, entry: Entry) -> None:
    if entry.node in _TAKEN:
        raise entry.fault(
            f"predictions use the name '{entry.node}' themselves; rename this dimension", entry.key_location
        )
    add(draft, entry, str(entry.node), _labels(entry))


def check_agrees(draft: Draft, entry: Entry) -> None:
    """A spec's labels hold in its modules. Two modules must agree."""
    name, labels = str(entry.node), _labels(entry)
    if not entry.scope.prefix.startswith(draft.others[name].scope.prefix) and labels != draft.coords[name]:
        entry.fault(f"another module gives '{name}' other labels; give it under 'coords' in the spec that uses both")


def dimension(draft: Draft, entry: Entry, name: Any = None) -> str:
    """The dimension that a value, or else a key, names."""
    place, name = (entry.location, entry.value) if name is None else (entry.key_location, name)
    if name not in draft.coords:
        if name in draft.abandoned:
            raise Abandoned
        advice = suggestion(name, draft.coords) if draft.coords else "give its labels under 'coords'"
        raise entry.fault(f"'{name}' is not a dimension; {advice}", place)
    return name


def read_dims(draft: Draft, entry: Entry) -> Dims:
    dims = tuple(dimension(draft, each) for each in entry["dims"].one_or_more())
    if len(set(dims)) < len(dims):
        raise entry["dims"].fault("a dimension is listed twice; keep one")
    if (cells := math.prod(len(draft.coords[dim]) for dim in dims)) > 1_000_000:
        raise entry["dims"].fault(f"{' × '.join(dims)} make {cells:,} values, and the limit for a node is 1,000,000")
    return dims


def position_node(draft: Draft, dims: Dims) -> str:
    """A constant that counts through the labels of some dimensions."""
    name, shape = f"{'.'.join(dims)}.position", [len(draft.coords[dim]) for dim in dims]
    cells = Cells(f"position along {listing(dims)}", np.arange(math.prod(shape), dtype=float).reshape(shape), dims)
    location = draft.nodes[dims[0]].location
    draft.nodes.setdefault(
        name, Computed(name=name, role=Role.CONSTANT, location=location, owner=dims[0], expression=cells)
    )
    return name
