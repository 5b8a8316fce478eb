"""Emulators. Each output is a node, which is made into Gaussian processes once the runs are there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesnet.errors import listing, suggestion
from bayesnet.spec.distribution import STANDARD_NORMAL
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Emulator, Random, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.sections.computed import read_inputs
from bayesnet.spec.sections.coords import position_node, read_dims
from bayesnet.spec.sections.simulators import read_design, read_program
from bayesnet.spec.sheet import read_sheet
from bayesnet.spec.sources import RunTable, Source, Variation
from bayesnet.spec.states import element_name, spelling

FEWEST_RUNS = 3
_MOST_SEPARATE_OUTPUTS = 8


def build(draft: Draft, entry: Entry, role: Role) -> None:
    field = _field(draft, entry)
    arguments, outputs = read_inputs(entry["inputs"]), _output_nodes(entry)
    if not arguments or not outputs:
        raise entry.fault("an emulator needs at least one input and one output", entry.key_location)
    if both := [each for each in entry["output"].one_or_more() if each.value in arguments]:
        raise both[0].fault(f"'{both[0].value}' is both an input and the output; name another column")
    program = read_program(entry, arguments, outputs)
    design = read_design(draft, entry["design"], arguments) if program or entry["design"] else None
    if design and not isinstance(entry["runs"].value, str | None) and not entry.document.is_stored:
        raise entry["runs"].fault("with a design, 'runs' names the file that is to hold them")
    if not design and not entry["runs"]:
        raise entry.fault("give 'runs', or a simulator to make them: 'python' or 'command'", entry.key_location)
    file = entry["runs"].value or f"{entry.node}_runs.csv"
    path = entry.document.folder / file if isinstance(file, str) else None
    if program and path and path.suffix.lower() != ".csv":
        raise entry["runs"].fault("runs are written as CSV; end this name in .csv")
    is_awaited = program or (design and path and not path.exists())
    if is_awaited and not program and not entry.document.is_stored:
        draft.warn(entry["design"], f"{file} is not there yet; `bayesnet design` writes the runs that are to be made")
    entry.value["runs"] = file
    stochastic = bool(entry["stochastic"].value)
    if not stochastic:
        entry.forbid("seed", because="goes with 'stochastic: true'")
        entry["design"].forbid("repeats", because="goes with 'stochastic: true'")
    if field:
        entry.forbid("stochastic", "cheaper", "internal", "basis", because="cannot go with outputs along a dimension")
        outputs = dict(
            zip(outputs, (element_name(str(entry.node), [each]) for each in draft.coords[field].labels), strict=True)
        )
    special = next((key for key in ("stochastic", "cheaper") if entry[key].value), None)
    if special:
        clashes = ["basis", "transform", *(["cheaper", "internal"] if stochastic else [])]
        entry.forbid(
            *(key for key in clashes if entry[key].value not in (False, "none")), because=f"cannot go with '{special}'"
        )
    accuracy = entry["accuracy"]
    source = Source(
        name=str(entry.node),
        arguments=arguments,
        outputs=outputs,
        table=None if is_awaited else _read_runs(draft, entry, entry["runs"]),
        path=path,
        program=program,
        design=design,
        stochastic=stochastic,
        seed=entry["seed"].value,
        basis=entry["basis"].value
        if entry["basis"]
        else bool(field) or (len(outputs) > _MOST_SEPARATE_OUTPUTS and not special),
        field=field,
        kernel=entry["kernel"].value,
        trend=entry["trend"].value,
        transform="none" if special else entry["transform"].value,
        cheaper=_cheaper(draft, entry["cheaper"], outputs) if entry["cheaper"] else {},
        variation=_variation(draft, entry, len(arguments)) if entry["internal"] else None,
        accuracy={key: each.formula() for key, each in accuracy.children()}
        if isinstance(accuracy.value, dict)
        else {"rmse": accuracy.formula()}
        if accuracy
        else {},
        gate=entry["gate"].value is not False,
    )
    for output in list(outputs)[: 1 if field else None]:
        _add_output(draft, entry, source, output)
    draft.later(entry, lambda spec: _check(spec, entry, source))


def _field(draft: Draft, entry: Entry) -> str | None:
    """The dimension that its outputs lie along. Naming it as the output lists its labels."""
    output, dims = entry["output"].value, read_dims(draft, entry)
    if isinstance(output, str) and output in draft.coords:
        dims, output = (output,), [spelling(each) for each in draft.coords[output].labels]
        entry.value.update(output=output, dims=list(dims))
    if not dims or isinstance(output, str):
        return None
    if len(dims) > 1 or not len(set(output)) == len(output) == len(draft.coords[dims[0]]):
        raise entry["dims"].fault("a list of outputs lies along one dimension, with one output for each of its labels")
    position_node(draft, dims)
    draft.flexible.add(str(entry.node))
    return dims[0]


def _output_nodes(entry: Entry) -> dict[str, str]:
    if isinstance(entry["output"].value, list):
        return {each: f"{entry.node}.{each}" for each in entry["output"].value}
    return {entry["output"].value: str(entry.node)}


def _add_output(draft: Draft, entry: Entry, source: Source, output: str) -> None:
    name, fields = (
        source.name if source.field else source.outputs[output],
        {"arguments": source.arguments, "simulator": source, "output": output},
    )
    if source.core(output) == name:
        draft.add(Emulator, entry, Role.EMULATOR, name=name, **fields)
        return
    own = replace(entry, node=name)
    core, sd, unit = ("mean", "sd", "chance") if source.stochastic else ("standard", "internal_sd", "internal")
    parts = {part: draft.add_part(Emulator, own, part, Role.EMULATOR, aspect=part, **fields) for part in (core, sd)}
    if source.stochastic:
        score = draft.add_part(
            Random, own, unit, Role.CHANCE, distribution=STANDARD_NORMAL, dims=read_dims(draft, entry)
        )
        parts[unit] = draft.add_part(Computed, own, "scatter", Role.SUBMODEL, expression=score)
    else:
        parts[unit] = draft.add_part(Emulator, own, unit, Role.EMULATOR, aspect=unit, **fields)
    added = "the scatter of one run" if source.stochastic else "its internal discrepancy"
    formula = combine("core + sd * unit", core=parts[core], sd=parts[sd], unit=parts[unit])
    text = f"{draft.nodes[source.core(output)].definition}, with {added}"
    draft.add(Computed, entry, Role.EMULATOR, name=name, expression=replace(formula, text=text))


def _read_runs(draft: Draft, entry: Entry, runs: Entry) -> RunTable | None:
    """None for a design that is yet to be filled in."""
    inputs = [(str(each.value if isinstance(key, int) else key), each) for key, each in entry["inputs"].children()]
    headers = [*inputs, *((each.value, each) for each in entry["output"].one_or_more())]
    sheet, columns = read_sheet(runs, [header for header, _ in headers]), {}
    for header, asked_at in headers:
        with suppress(Abandoned):
            is_output = (header, asked_at) not in inputs
            columns[header] = sheet.numbers(sheet.column(header, asked_at), failures=is_output)
    if len(columns) < len(dict(headers)):
        raise Abandoned
    values = np.column_stack(list(columns.values()))
    table = RunTable(values[:, : len(inputs)], values[:, len(inputs) :])
    finished = ~np.isnan(table.outputs)
    if entry["design"] and not finished.any():
        draft.warn(runs, f"{sheet.name} has no outputs yet; make the runs, and fill them in")
        return None
    runs.replace_with(sheet.used)
    for header, asked_at in inputs:
        gaps = np.flatnonzero(finished.any(axis=1) & np.isnan(columns[header]))
        sheet.blame(sheet.column(header, asked_at), dict.fromkeys(gaps, "this input is missing; fill it in"))
    for (header, asked_at), done in zip(headers[len(inputs) :], finished.T, strict=True):
        if (distinct := len(np.unique(table.inputs[done], axis=0))) < FEWEST_RUNS:
            raise runs.fault(f"an emulator needs {FEWEST_RUNS} runs at different inputs, and this table has {distinct}")
        if entry["transform"].value == "log":
            wrong = dict.fromkeys(
                np.flatnonzero(columns[header] <= 0).tolist(), "this has no logarithm; remove 'transform'"
            )
            sheet.blame(sheet.column(header, asked_at), wrong)
    if failed := int((~finished.all(axis=1)).sum()):
        lacking = [
            header for (header, _), done in zip(headers[len(inputs) :], finished.T, strict=True) if not done.all()
        ]
        what = lacking[0] if len(lacking) == 1 else "value for some output"
        draft.warn(entry["output"], f"{failed} of {len(finished)} runs have no {what} and were left out")
    return table


def _cheaper(draft: Draft, entry: Entry, outputs: dict[str, str]) -> dict[str, str]:
    others = draft.siblings(entry)
    if entry.value not in others:
        raise entry.fault(f"'{entry.value}' is not another emulator; {suggestion(entry.value, others)}")
    if others[entry.value].node in draft.abandoned:
        raise Abandoned
    theirs = _output_nodes(others[entry.value])
    if len(theirs) == len(outputs) == 1:
        theirs = dict(zip(outputs, theirs.values(), strict=True))
    if missing := [each for each in outputs if each not in theirs]:
        raise entry.fault(f"'{entry.value}' has no output '{missing[0]}'; give both the same names for their outputs")
    other = others[entry.value]
    if other["dims"] and isinstance(other["output"].value, list):
        raise entry.fault("a cheaper simulator's outputs cannot lie along a dimension")
    part = ".mean" if other["stochastic"].value else ".standard" if other["internal"] else ""
    return {each: entry.refer(theirs[each].removeprefix(entry.scope.prefix) + part) for each in outputs}


def _variation(draft: Draft, entry: Entry, inputs: int) -> Variation:
    internal = entry["internal"]
    if internal.exactly_one("vary", "runs") == "runs":
        internal.forbid("points", "repeats", because="goes with 'vary'")
        return Variation({}, 0, 0, _read_runs(draft, entry, internal["runs"]))
    fixed = entry["fixed"].value or {}
    for name, each in internal["vary"].children():
        if name not in fixed:
            raise each.fault(f"'{name}' is not under 'fixed', with its value in the standard runs", each.key_location)
    vary = {name: each.distribution() for name, each in internal["vary"].children()}
    return Variation(vary, internal["points"].value or max(2 * inputs + 4, 10), internal["repeats"].value or 12)


def _settled(spec: Spec, entry: Entry, names: Sequence[str], what: str) -> None:
    if unknown := [name for name in names if name not in spec.fixed_values]:
        entry.fault(f"{what} may use only numbers and constants, not {listing(unknown)}")


def _check(spec: Spec, entry: Entry, source: Source) -> None:
    for formula in source.accuracy.values():
        _settled(spec, entry["accuracy"], formula.names, "an accuracy")
    for name, distribution in source.variation.vary.items() if source.variation else ():
        _settled(spec, entry["internal"]["vary"][name], distribution.names, "this distribution")
        for message, _ in distribution.complaints(spec.fixed_values):
            entry["internal"]["vary"][name].fault(message)
    for other in spec.sources:
        if other is source:
            break
        if other.path == source.path and source.path and (source.program or other.program):
            entry["runs"].fault(
                f"'{other.name}' has these runs too; list both outputs in one emulator, or use two files"
            )
    if source.cheaper:
        cheaper = spec[next(iter(source.cheaper.values()))]
        assert isinstance(cheaper, Emulator)
        ours = {name: (each.text, each.names) for name, each in source.arguments.items()}
        if differing := [name for name, each in cheaper.arguments.items() if ours.get(name) != (each.text, each.names)]:
            entry["cheaper"].fault(
                f"a cheaper simulator's inputs must be among these, and set alike; '{differing[0]}' is not"
            )
