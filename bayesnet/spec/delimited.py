"""Find the table in a delimited text file, as spreadsheets and people save it."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bayesnet.errors import Location, suggestion
from bayesnet.spec.entry import Entry

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|summe|gesamt)\W*", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    cells: list[str]  # without the empty ones at the end
    width: int  # with them


def folded(header: Any) -> str:
    return " ".join(str(header).casefold().split())


def shown_path(entry: Entry) -> str:
    return str(Path(entry.document.name).parent / entry.value)


def read_delimited(entry: Entry, wanted: Collection[str]) -> tuple[list[str], list[Line], str]:
    """The headers, the rows and the delimiter. The `wanted` headers tell the header from a title above it."""
    text = _text(entry)
    try:
        delimiter = max(",;\t|", key=lambda each: _find_header(_split(text[:50_000], each), wanted)[0])
        lines = _split(text, delimiter)
    except csv.Error as error:
        raise entry.fault(f"cannot read '{entry.value}' as a table ({error}); check its quotes") from None
    if not lines:
        raise entry.fault(f"'{entry.value}' is empty")
    header, *below = lines[_find_header(lines, wanted)[1] :]
    headers = [cell.strip() for cell in header.cells]
    if all(re.fullmatch(r"[-+]?[\d.,]+", each) and each not in wanted for each in headers):
        raise entry.fault(f"'{entry.value}' has no header; add a first row with the names of its columns")
    rows = [line for line in below if not (line.cells[0].startswith("# ") and len(line.cells) == 1)]
    _check_rows(entry, header, rows, delimiter)
    return headers, rows, delimiter


def _text(entry: Entry) -> str:
    path = entry.document.folder / entry.value
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise entry.fault(f"cannot read {path.suffix} files; save the table as CSV")
    try:
        # Letters of another encoding do no harm in text that is not used, and are reported in text that is.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        beside = [each.name for each in path.parent.glob("*.*sv")]
        advice = suggestion(path.name, beside) if beside else "paths are relative to the spec's file"
        raise entry.fault(f"cannot read '{entry.value}': {error.strerror}; {advice}") from None
    if "\0" in text:
        raise entry.fault(f"'{entry.value}' is not UTF-8 text (it may be UTF-16); save it as 'CSV UTF-8'")
    return text


def _check_rows(entry: Entry, header: Line, rows: list[Line], delimiter: str) -> None:
    widest = max(header.width, min((line.width for line in rows), default=0))
    for line in rows:
        place = Location(shown_path(entry), line.number, 1)
        if len(line.cells) > len(header.cells) or line.width > widest:
            message = f"this row has more cells than the header's {len(header.cells)}; look for a stray '{delimiter}'"
            raise entry.fault(message, place.shifted(len(header.cells)))
        if any(cell.count("\n") > 1 and delimiter in cell for cell in line.cells):
            raise entry.fault("a quote opened here swallows the rows below; close it", place)
    totals = [line for line in rows if _TOTAL.fullmatch(line.cells[0].strip())]
    if 0 < len(totals) <= len(rows) / 2:
        message = f"the row '{totals[0].cells[0].strip()}' seems to sum up others, and is not data; delete or rename it"
        raise entry.fault(message, Location(shown_path(entry), totals[0].number, 1))


def _split(text: str, delimiter: str) -> list[Line]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines, previous = [], 0
    for cells in reader:
        width = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            lines.append(Line(previous + 1, cells, width))
        previous = reader.line_num
    return lines


def _find_header(lines: list[Line], wanted: Collection[str]) -> tuple[tuple, int]:
    """The likeliest header among the first rows, and how well it fits the rows below it."""

    def fit(index: int) -> tuple:
        cells, below = lines[index].cells, lines[index + 1 : index + 30]
        holds_the_rows = bool(below) and all(len(line.cells) <= len(cells) for line in below)
        is_text = not all(re.fullmatch(r"[-+\d.,eE ]*", cell) for cell in cells)
        return len({folded(cell) for cell in cells}.intersection(wanted)), is_text, holds_the_rows, len(cells), -index

    return max(((fit(index), index) for index in range(min(len(lines), 50))), default=((), 0))
