"""Find the table in a text file, a workbook or a Parquet file, as spreadsheets and people save it."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from bayesnet.errors import Location, listing, suggestion
from bayesnet.spec.cells import decimal_marks, is_missing, read_number
from bayesnet.spec.entry import Entry
from bayesnet.spec.states import caseless

MOST_BYTES, MOST_CELLS = 500_000_000, 50_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|summe|gesamt)\W*", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    cells: list[Any]  # without the empty ones at the end
    width: int  # with them


class Found(NamedTuple):
    headers: list[str]
    rows: list[Line]
    delimiter: str = ""


def folded(header: Any) -> str:
    return " ".join(caseless(str(header)).split())


def shown_path(entry: Entry) -> str:
    return str(Path(entry.document.name).parent / entry.value)


def input_file(entry: Entry, name: str) -> Path:
    """A file of data, whose hash is noted."""
    path = entry.document.folder / name
    try:
        if path.stat().st_size > MOST_BYTES:
            raise entry.fault(f"'{name}' is larger than {MOST_BYTES:,} bytes; keep only the rows and columns needed")
        entry.document.note_input(name)
    except (OSError, ValueError) as error:
        beside = (
            [each.name for each in entry.document.folder.glob(f"*{Path(name).suffix or '.csv'}")]
            if name.isprintable() and "*" not in name
            else []
        )
        advice = suggestion(path.name, beside) if beside else "paths are relative to the spec's file"
        raise entry.fault(f"cannot read '{name}': {getattr(error, 'strerror', error)}; {advice}") from None
    return path


def read_table(entry: Entry, wanted: Collection[str]) -> Found:
    """The `wanted` headers tell the header from a title above it, and the sheet from others."""
    name, _, sheet = entry.value.rpartition("#")
    name, sheet = (name, sheet) if name.lower().endswith(_WORKBOOKS) else (entry.value, None)
    path, delimiter = input_file(entry, name), ""
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(entry, path)
    if path.suffix.lower() in _WORKBOOKS:
        lines = _workbook(entry, path, sheet, wanted)
    else:
        lines, delimiter = _delimited(entry, path, wanted)
    if not lines:
        raise entry.fault(f"'{entry.value}' is empty")
    header, *below = lines[_find_header(lines, wanted)[1] :]
    headers = [str(cell).strip() for cell in header.cells]
    if all(re.fullmatch(r"[-+]?[\d.,]+", each) and each not in wanted for each in headers):
        raise entry.fault(f"'{entry.value}' has no header; add a first row with the names of its columns")
    rows = [line for line in below if not (str(line.cells[0]).startswith("# ") and len(line.cells) == 1)]
    _check_rows(entry, header, rows, delimiter)
    return Found(headers, rows, delimiter)


def _delimited(entry: Entry, path: Path, wanted: Collection[str]) -> tuple[list[Line], str]:
    from charset_normalizer import from_path

    readings = from_path(path, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    decoded = min(readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff")):
        raise entry.fault(f"'{entry.value}' is not text; save it as 'CSV UTF-8', or name a workbook .xlsx")
    try:
        delimiter = max(",;\t|", key=lambda each: _find_header(_split(text[:50_000], each), wanted)[0])
        return _split(text, delimiter), delimiter
    except csv.Error as error:
        raise entry.fault(f"cannot read '{entry.value}' as a table ({error}); check its quotes") from None


def _workbook(entry: Entry, path: Path, sheet: str | None, wanted: Collection[str]) -> list[Line]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(each.file_size for each in archive.infolist()) > MOST_BYTES:
                    raise entry.fault(f"'{path.name}' unpacks to more than {MOST_BYTES:,} bytes; save the table alone")
        book = CalamineWorkbook.from_path(path)
        names = [each for each in book.sheet_names if sheet is None or folded(each) == folded(sheet)]
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise entry.fault(
            f"cannot read '{path.name}' as a workbook ({error}); save it again, with no password"
        ) from None
    if not names:
        raise entry.fault(f"'{path.name}' has no sheet '{sheet}'; {suggestion(sheet, book.sheet_names)}")
    sheets = {
        name: [line for number, cells in enumerate(grid, start=1) if (line := _line(number, _whole_again(cells))).cells]
        for name, grid in grids.items()
    }
    fits = {name: _find_header(lines, wanted)[0][0] for name, lines in sheets.items() if lines}
    if len(best := [name for name in fits if fits[name] == max(fits.values())]) > 1:
        raise entry.fault(f"the sheets {listing(best)} could each be meant; write '{entry.value}#{best[0]}'")
    return sheets[best[0]] if best else []


def _parquet(entry: Entry, path: Path) -> Found:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
            raise entry.fault(f"'{entry.value}' has more than {MOST_CELLS:,} cells; keep only those that are needed")
        table = file.read()
    except (ArrowException, OSError) as error:
        raise entry.fault(f"cannot read '{entry.value}' as Parquet ({error})") from None
    rows = enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), start=1)
    return Found([name.strip() for name in table.column_names], [Line(n, list(cells), len(cells)) for n, cells in rows])


def _check_rows(entry: Entry, header: Line, rows: list[Line], delimiter: str) -> None:
    widest = max(header.width, min((line.width for line in rows), default=0))
    for line in rows if delimiter else ():
        if len(line.cells) > len(header.cells) or line.width > widest:
            message = f"this row has more cells than the header's {len(header.cells)}; look for a stray '{delimiter}'"
            raise entry.fault(message, Location(shown_path(entry), line.number, 1 + len(header.cells)))
        if "\n" in "".join(line.cells) and any(cell.count("\n") > 1 and delimiter in cell for cell in line.cells):
            raise entry.fault(
                "a quote opened here swallows the rows below; close it", Location(shown_path(entry), line.number, 1)
            )
    firsts = {line.number: next(str(cell).strip() for cell in line.cells if str(cell).strip()) for line in rows}
    totals = [number for number, first in firsts.items() if _TOTAL.fullmatch(first)]
    if 0 < len(totals) <= len(rows) / 2:
        message = f"the row '{firsts[totals[0]]}' seems to sum up others, and is not data; delete or rename it"
        raise entry.fault(message, Location(shown_path(entry), totals[0], 1))
    if rows and _is_unlabelled_total(rows):
        message = "the last row seems to sum up the others, and is not data; delete it, or fill in its empty cells"
        raise entry.fault(message, Location(shown_path(entry), rows[-1].number, 1))


def _is_unlabelled_total(rows: list[Line]) -> bool:
    """Whether the last row lacks the first cell that all others have, and holds the sum of some column above it."""
    if len(rows) < 3 or not is_missing(rows[-1].cells[0]) or any(is_missing(line.cells[0]) for line in rows[:-1]):
        return False
    for cells in zip_longest(*(line.cells for line in rows), fillvalue=""):
        with suppress(ValueError):
            marks = decimal_marks(cells) or {"."}
            *terms, total = (read_number(each, marks, True) for each in cells)
            if sum(each > 0 for each in terms) > 1 and math.isclose(
                sum(each for each in terms if each == each), total, rel_tol=1e-6
            ):
                return True
    return False


def _line(number: int, cells: list[Any]) -> Line:
    width = len(cells)
    while cells and not str(cells[-1]).strip():
        cells.pop()
    return Line(number, cells, width)


def _whole_again(cells: list[Any]) -> list[Any]:
    """A workbook holds every number as a float, also a year or the number of a site."""
    return [int(each) if isinstance(each, float) and each.is_integer() and abs(each) < 1e15 else each for each in cells]


def _split(text: str, delimiter: str) -> list[Line]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    lines, previous = [], 0
    for cells in reader:
        if (line := _line(previous + 1, cells)).cells:
            lines.append(line)
        previous = reader.line_num
    return lines


def _find_header(lines: list[Line], wanted: Collection[str]) -> tuple[tuple, int]:
    """The likeliest header among the first rows, and how well it fits the rows below it."""

    def fit(index: int) -> tuple:
        cells, below = lines[index].cells, lines[index + 1 : index + 30]
        holds_the_rows = bool(below) and all(len(line.cells) <= len(cells) for line in below)
        is_text = not all(re.fullmatch(r"[-+\d.,eE ]*", str(cell)) for cell in cells)
        return len({folded(cell) for cell in cells}.intersection(wanted)), is_text, holds_the_rows, len(cells), -index

    return max(((fit(index), index) for index in range(min(len(lines), 50))), default=((), 0))
