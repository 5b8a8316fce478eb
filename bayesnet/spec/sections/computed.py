"""Submodels."""

from pathlib import Path

import numpy as np

from bayesnet.simulation.program import fingerprint, with_imports
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.interpolation import Lookup
from bayesnet.spec.nodes import Computed, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.python_call import PythonCall
from bayesnet.spec.sections.branches import read_branches
from bayesnet.spec.sheet import read_sheet
from bayesnet.spec.states import Table


def build(draft: Draft, entry: Entry, role: Role) -> None:
    form = entry.exactly_one("formula", "table", "python", "lookup")
    draft.add(Computed, entry, role, expression=read_expression(draft, entry, form))


def read_expression(draft: Draft, entry: Entry, form: str) -> Expression:
    if form != "table":
        entry.forbid("by", because="goes only with 'table'")
    if form == "python":
        return _python_call(entry)
    entry.forbid("inputs", "vectorized", because="goes only with 'python'")
    entry.forbid("units", because="goes only with 'python'; give other nodes their own 'unit'")
    if form == "lookup":
        return _lookup(entry["lookup"])
    if form == "formula":
        return entry["formula"].formula()
    if not entry["by"].value:
        raise entry.fault("a table needs 'by': the nodes that it branches on, outermost first", entry.key_location)
    return Table(*read_branches(draft, entry["by"], entry["table"], _is_single, Entry.formula))


def _lookup(entry: Entry) -> Lookup:
    headers = [entry[key].value or key for key in ("x", "y")]
    sheet, argument = read_sheet(entry["data"], headers), entry["of"].formula()
    columns = [sheet.column(header, entry[key]) for header, key in zip(headers, ("x", "y"), strict=True)]
    xs, ys = (sheet.numbers(each, dates=each == columns[0]) for each in columns)
    for column, own, other in ((columns[0], xs, ys), (columns[1], ys, xs)):
        sheet.blame(
            column,
            dict.fromkeys(np.flatnonzero(np.isnan(own) & ~np.isnan(other)).tolist(), "this is missing; fill it in"),
        )
    rows = np.argsort(xs, kind="stable")[: np.isfinite(xs).sum()]
    sheet.blame(
        columns[0], dict.fromkeys(rows[1:][np.diff(xs[rows]) == 0].tolist(), "this value is listed twice; keep one")
    )
    if len(rows) < 2:
        raise entry["data"].fault("a look-up table needs two points or more")
    entry.value["data"] = sheet.used
    text = f"{headers[1]} at {headers[0]} = {argument.text}, between {len(rows)} points"
    distortion = _distortion(entry["distortion"], argument, xs[rows]) if entry["distortion"] else None
    return Lookup(
        text + ", distorted" * bool(distortion), argument, xs[rows], ys[rows], entry["outside"].value, distortion
    )


def _distortion(entry: Entry, argument: Formula, xs: np.ndarray) -> Formula:
    """Hearne's: a factor that runs in straight lines from the table's first point, through a peak, to its last."""
    defaults = {"first": 1, "peak": 1, "last": 1, "at": (xs[0] + xs[-1]) / 2}
    terms = {key: entry[key].formula() if entry[key] else Formula.of_number(each) for key, each in defaults.items()}
    low, high, hair = float(xs[0]), float(xs[-1]), float(1e-9 * (xs[-1] - xs[0]))
    places = f"{low}, clip(at, {low + hair}, {high - hair}), {high}"
    return combine(f"interp(x, [{places}], [first, peak, last])", x=argument, **terms)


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
    if not file.endswith(".py") or not file.isprintable() or not function.isidentifier():
        raise entry.fault("write this as file.py:function")
    digests, key = entry.document.code_digests, entry.document.key_of(file)
    try:
        digests[key] = digests.get(key) or fingerprint((entry.document.folder / file).read_bytes())
    except OSError as error:
        raise entry.fault(f"cannot read '{file}': {error.strerror}; paths are relative to the spec") from None
    return file, function


def digests_of(entry: Entry, file: str) -> dict[Path, str]:
    """The hashes of a file that has been read, and of those that it imports, as they were when first seen."""
    document, found = entry.document, {}
    for path in with_imports(main := document.folder / file):
        key = document.key_of(str(Path(file).parent / path.relative_to(main.parent)))
        found[path] = document.code_digests[key] = document.code_digests.get(key) or fingerprint(path.read_bytes())
    return found


def _python_call(entry: Entry) -> PythonCall:
    inputs, (file, function) = read_inputs(entry["inputs"]), read_function(entry["python"])
    path, digests = entry.document.folder / file, digests_of(entry, file)
    return PythonCall(str(entry.node), path, function, inputs, entry["vectorized"].value is not False, digests)
