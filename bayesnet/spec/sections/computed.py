"""Constants and submodels."""

from bayesnet.simulation.program import fingerprint
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Evidence, Role
from bayesnet.spec.python_call import PythonCall
from bayesnet.spec.sections.branches import read_branches
from bayesnet.spec.states import Table


def build_constant(draft: Draft, entry: Entry, role: Role) -> None:
    node = draft.add(
        Computed, entry, role, expression=entry["value"].formula(), sweep=tuple(entry["sweep"].value or ())
    )

    def check_sweep(spec: Spec) -> None:
        if seen_by := next((each for each in spec.of_type(Evidence) if spec.bears_on(node, each)), None):
            entry["sweep"].fault(f"this constant bears on the calibration to '{seen_by.name}', so it cannot be swept")

    if node.sweep:
        draft.later(entry, check_sweep, last=True)


def build(draft: Draft, entry: Entry, role: Role) -> None:
    form = entry.exactly_one("formula", "table", "python")
    draft.add(Computed, entry, role, expression=read_expression(draft, entry, form))


def read_expression(draft: Draft, entry: Entry, form: str) -> Expression:
    if form != "table":
        entry.forbid("by", because="goes only with 'table'")
    if form == "python":
        return _python_call(entry)
    entry.forbid("inputs", "vectorized", because="goes only with 'python'")
    if form == "formula":
        return entry["formula"].formula()
    if not entry["by"].value:
        raise entry.fault("a table needs 'by': the nodes that it branches on, outermost first", entry.key_location)
    return Table(*read_branches(draft, entry["by"], entry["table"], _is_single, Entry.formula))


def _is_single(entry: Entry) -> bool:
    return not isinstance(entry.value, dict | list)


def read_inputs(entry: Entry) -> dict[str, Formula]:
    """Formulas by the name of an outside model's input. In a list, its names are those of the nodes."""
    return {
        str(child.value if isinstance(entry.value, list) else key): child.formula() for key, child in entry.children()
    }


def read_function(entry: Entry) -> tuple[str, str]:
    """The file and the function. The file's hash is noted, and it is not run."""
    file, _, function = entry.value.rpartition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise entry.fault("write this as file.py:function")
    digests = entry.document.code_digests
    try:
        digests[file] = digests.get(file) or fingerprint((entry.document.folder / file).read_bytes())
    except OSError as error:
        raise entry.fault(f"cannot read '{file}': {error.strerror}; paths are relative to the spec") from None
    return file, function


def _python_call(entry: Entry) -> PythonCall:
    inputs, (file, function) = read_inputs(entry["inputs"]), read_function(entry["python"])
    path, digest = entry.document.folder / file, entry.document.code_digests[file]
    return PythonCall(str(entry.node), path, function, inputs, entry["vectorized"].value is not False, digest)
