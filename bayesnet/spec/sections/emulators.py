"""Emulators, from a table of runs."""

from contextlib import suppress

import numpy as np

from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.nodes import Emulator, Role
from bayesnet.spec.sections.computed import read_inputs
from bayesnet.spec.sheet import read_sheet

_FEWEST_RUNS, _MOST_RUNS = 3, 5_000


def build(draft: Draft, entry: Entry, role: Role) -> None:
    arguments = read_inputs(entry["inputs"])
    outputs = entry["output"].one_or_more()
    if not arguments or not outputs:
        raise entry.fault("an emulator needs at least one input and one output", entry.key_location)
    if both := [each for each in outputs if each.value in arguments]:
        raise both[0].fault(f"'{both[0].value}' is both an input and the output; name another column")
    sheet = read_sheet(entry["runs"], [*arguments, *(each.value for each in outputs)])

    headers = [*zip(arguments, (child for _, child in entry["inputs"].children()), strict=True)]
    headers += [(each.value, each) for each in outputs]
    columns = {}
    for header, asked_at in headers:
        with suppress(Abandoned):
            columns[header] = sheet.numbers(sheet.column(header, asked_at))
    if len(columns) < len(dict(headers)):
        raise Abandoned
    entry.value["runs"] = sheet.used

    inputs = np.column_stack([columns[header] for header in arguments])
    for output in outputs:
        finished = ~np.isnan(columns[output.value])
        for header, asked_at in headers[: len(arguments)]:
            gaps = np.flatnonzero(finished & np.isnan(columns[header]))
            sheet.blame(sheet.column(header, asked_at), dict.fromkeys(gaps, "this input is missing; fill it in"))
        if not finished.all():
            draft.warn(output, f"{(~finished).sum()} of {len(finished)} runs have no {output.value} and were left out")
        distinct = len(np.unique(inputs[finished], axis=0))
        if distinct < _FEWEST_RUNS or finished.sum() > _MOST_RUNS:
            raise entry["runs"].fault(
                f"an emulator takes from {_FEWEST_RUNS} to {_MOST_RUNS:,} runs at different inputs, "
                f"and this table has {distinct if distinct < _FEWEST_RUNS else finished.sum():,}"
            )
        is_listed = isinstance(entry["output"].value, list)
        draft.add(
            Emulator,
            entry,
            role,
            name=f"{entry.node}.{output.value}" if is_listed else entry.node,
            arguments=arguments,
            output=output.value,
            run_inputs=inputs[finished],
            run_outputs=columns[output.value][finished],
            stochastic=bool(entry["stochastic"].value),
        )
