"""Constants: one number, a value for each label, or a column of a table."""

from dataclasses import replace
from functools import reduce

import numpy as np

from bayesnet.errors import listing
from bayesnet.spec.dimensions import Cells, Dims, Stack
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Expression
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Evidence, Role
from bayesnet.spec.sections.branches import read_branches
from bayesnet.spec.sections.coords import dimension, position_node, read_dims
from bayesnet.spec.sheet import read_sheet


def build(draft: Draft, entry: Entry, role: Role) -> None:
    if entry.exactly_one("value", "data") == "data":
        expression: Expression = _from_table(draft, entry)
    else:
        entry.forbid("column", "at", because="goes only with 'data'")
        expression = by_label(draft, entry, entry["value"])
    node = draft.add(Computed, entry, role, expression=expression, sweep=tuple(entry["sweep"].value or ()))

    def check_sweep(spec: Spec) -> None:
        if seen_by := next((each for each in spec.of_type(Evidence) if spec.bears_on(node, each)), None):
            entry["sweep"].fault(f"this constant bears on the calibration to '{seen_by.name}', so it cannot be swept")

    if node.sweep:
        draft.later(entry, check_sweep, last=True)


def by_label(draft: Draft, entry: Entry, value: Entry) -> Expression:
    """A formula, or lists or mappings of them that nest in the order of the node's dimensions."""
    if not isinstance(value.value, list | dict):
        return value.formula()
    if not (dims := read_dims(draft, entry)):
        raise value.fault("this holds several values, so add 'dims' to say what they run over")
    cells = read_branches(
        draft, entry["dims"], value, lambda each: not isinstance(each.value, list | dict), Entry.formula
    )[1]
    text = f"a value for each {listing(dims)}" if cells.size > 6 else ", ".join(each.text for each in cells.flat)
    if all(len(each.steps) == 1 and isinstance(each.steps[0], float) for each in cells.flat):
        return Cells(text, np.reshape([each.steps[0] for each in cells.flat], cells.shape), dims)
    return Stack(text, position_node(draft, dims), tuple(cells.flat))


def _from_table(draft: Draft, entry: Entry) -> Cells:
    places = {dimension(draft, each, dim): each for dim, each in entry["at"].children()}
    dims: Dims = tuple(dict.fromkeys([*read_dims(draft, entry), *places]))
    if not dims:
        raise entry.fault("add 'dims' or 'at', to say what the rows of this table run over", entry.key_location)
    header = entry["column"].value or entry.own_name
    places |= {dim: replace(entry["at"][dim], value=dim) for dim in dims if dim not in places}
    sheet = read_sheet(entry["data"], [header, *(each.value for each in places.values())])
    column, shape = sheet.column(header, entry["column"]), [len(draft.coords[dim]) for dim in dims]
    if np.prod(shape, dtype=float) > len(sheet.rows) + 1_000_000:
        raise entry["data"].fault(f"{' × '.join(dims)} make far more values than {sheet.name} has rows")
    numbers = sheet.numbers(column)
    if len(dims) == 1 and not entry["at"] and not isinstance(entry["data"].value, str) and not sheet.has(dims[0]):
        positions = [np.arange(len(numbers), dtype=float)]
        if len(numbers) != shape[0]:
            raise entry["data"].fault(f"{len(numbers)} values for the {shape[0]} labels of {dims[0]}")
    else:  # a table may hold more labels than are in use
        positions = [
            sheet.positions(sheet.column(each.value, each), draft.coords[dim], others=True)
            for dim, each in places.items()
        ]
        positions = [positions[list(places).index(dim)] for dim in dims]
    rows = np.flatnonzero(reduce(np.logical_and, (~np.isnan(each) for each in (numbers, *positions))))
    cell = np.ravel_multi_index([each[rows].astype(int) for each in positions], shape)
    values = np.full(shape, np.nan)
    values.flat[cell[::-1]] = numbers[rows][::-1]
    clashes = rows[values.flat[cell] != numbers[rows]].tolist()
    sheet.blame(
        column, dict.fromkeys(clashes, f"an earlier row gives another value for the same {listing(dims)}; keep one")
    )
    if np.isnan(values).any():
        labels = [
            f"{dim} = {draft.coords[dim].labels[at]}"
            for dim, at in zip(dims, np.argwhere(np.isnan(values))[0], strict=True)
        ]
        more = f" (and {np.isnan(values).sum() - 1} more)" * bool(np.isnan(values).sum() > 1)
        raise entry["data"].fault(f"{sheet.name} has no {header} for {', '.join(labels)}{more}; add it")
    entry.value.update(data=sheet.used, column=sheet.headers[column])
    return Cells(f"{header} for each {listing(dims)}, from a table", values, dims)
