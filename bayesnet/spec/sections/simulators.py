"""The keys of an emulator that say how its simulator is run."""

from collections.abc import Collection
from pathlib import Path

from bayesnet.errors import suggestion
from bayesnet.simulation.program import INPUTS_FILE, Program, placeholders
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.graph import Spec
from bayesnet.spec.sections.computed import read_function
from bayesnet.spec.sections.unknowns import read_range
from bayesnet.spec.sources import Design

_DAY = 86_400
_RUNS_FOR_EACH_INPUT = 10


def read_program(entry: Entry, arguments: Collection[str], outputs: Collection[str]) -> Program | None:
    if not (entry["python"] or entry["command"]):
        entry.forbid(
            "template", "files", "result", "timeout", "fixed", "version", because="needs 'python' or 'command'"
        )
        return None
    fixed = {str(name): value for name, value in (entry["fixed"].value or {}).items()}
    for name in fixed.keys() & set(arguments):
        entry["fixed"][name].fault(
            f"'{name}' is an input, so it cannot be fixed too", entry["fixed"][name].key_location
        )
    for name in (*arguments, *outputs):
        if name.startswith(("=", "+", "-", "@", "run_")) or not name.isprintable():
            entry.fault(f"'{name}' cannot head a column of runs; rename it", entry.key_location)
    program = Program(
        entry.document.folder,
        tuple(outputs),
        entry["timeout"].value or _DAY,
        python=read_function(entry["python"]) if entry.exactly_one("python", "command") == "python" else None,
        command=_command(entry["command"]),
        templates=_templates(entry["template"]),
        files=tuple(_existing(each) for each in entry["files"].one_or_more()),
        result=entry["result"].value,
        fixed=fixed,
        version=str(entry["version"].value) if entry["version"] else None,
    )
    if program.python:
        entry.forbid("result", because="goes with 'command'; a Python function returns its outputs")
    if program.result and (Path(program.result).is_absolute() or ".." in Path(program.result).parts):
        entry["result"].fault("name a file inside the run's own folder, or runs would read each other's results")
    _check_placeholders(entry, program, [*arguments, *fixed, *([entry["seed"].value] if entry["seed"] else [])])
    return program


def _command(entry: Entry) -> tuple[str, ...]:
    if isinstance(entry.value, str) or entry.value == []:
        raise entry.fault(
            'a command is a list of arguments, and no shell reads it; write [program, --depth, "{depth}"]'
        )
    for _, word in entry.children():
        if isinstance(word.value, dict | list) or word.value is None:
            raise word.fault('an argument is text; put it in quotes, as in "{depth}"')
        if word.value in ("|", ">", "<", ">>", "&&", "2>&1"):
            raise word.fault(
                f"no shell reads a command, so '{word.value}' would do nothing; put such steps in a script"
            )
    return tuple(word.as_typed for _, word in entry.children())


def _existing(entry: Entry) -> str:
    if not entry.document.is_stored and not (entry.document.folder / entry.value).exists():
        raise entry.fault(f"there is no file '{entry.value}'; paths are relative to the spec")
    return entry.value


def _templates(entry: Entry) -> dict[str, str]:
    if isinstance(entry.value, str):
        path = Path(_existing(entry))
        return {path.stem if path.suffix in (".tpl", ".template") else path.name: entry.value}
    for name, each in entry.children():
        if Path(name).name != name or name == INPUTS_FILE:
            raise each.fault(f"the filled-in file needs a plain name, other than {INPUTS_FILE}", each.key_location)
    return {name: _existing(each) for name, each in entry.children()}


def _check_placeholders(entry: Entry, program: Program, names: list[str]) -> None:
    """A misspelt placeholder would give every run the same input."""
    if entry.document.is_stored:
        return
    texts = [(word, word.as_typed) for _, word in entry["command"].children()]
    for template in program.templates.values():
        if not (program.folder / template).is_file():
            raise entry["template"].fault(f"'{template}' is a folder, not a template")
        texts.append((entry["template"], (program.folder / template).read_bytes().decode(errors="replace")))
    used = {name for _, text in texts for name in placeholders(text)}
    unused = [name for name in names if name not in used]
    for place, text in texts:
        for name in sorted(placeholders(text) - {*names, "inputs", "folder"}):
            if text == f"{{{name}}}" or suggestion(name, unused).startswith("did you"):
                place.fault(f"{{{name}}} is not an input; {suggestion(name, unused or names)}")
    if unused and used & set(names) and "inputs" not in used and not program.python:
        entry["command"].fault(
            f"nothing passes '{unused[0]}' to the simulator; add {{{unused[0]}}}, or {{inputs}} for all of them as JSON"
        )


def read_design(draft: Draft, entry: Entry, arguments: Collection[str]) -> Design:
    usual = max(_RUNS_FOR_EACH_INPUT * len(arguments), 20)
    if not isinstance(entry.value, dict):
        return Design(entry.value or usual)
    logged = entry["log"].one_or_more()
    for name, at in [*entry["ranges"].children(), *((each.value, each) for each in logged)]:
        if name not in arguments:
            raise at.fault(f"'{name}' is not an input; {suggestion(name, arguments)}", at.key_location)
    ranges = {name: read_range(each) for name, each in entry["ranges"].children()}

    def check_ranges(spec: Spec) -> None:
        for name, limits in ranges.items():
            lower, upper = map(spec.settle, limits)
            if lower is None or upper is None or not 0 <= upper - lower < float("inf"):
                entry["ranges"][name].fault("a range is [lower, upper]: finite numbers or constants, the lower first")

    draft.later(entry, check_ranges)
    return Design(
        entry["size"].value or usual,
        entry["method"].value or "latin_hypercube",
        ranges,
        tuple(each.value for each in logged) if entry["log"] else None,
        entry["stress"].value,
        entry["repeats"].value or 1,
    )
