"""A table of data, from a delimited file or from the spec itself, in which every cell has a place."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bayesnet.errors import Location, suggestion
from bayesnet.spec.cells import decimal_marks, is_missing, read_number
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.states import States

_MOST_FAULTS_IN_A_COLUMN = 5
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|summe|gesamt)\W*", re.IGNORECASE)
PLAIN_LIST = "value"


def _folded(header: Any) -> str:
    return " ".join(str(header).casefold().split())


@dataclass
class Sheet:
    entry: Entry  # where the spec names or holds it
    name: str
    headers: list[str]
    rows: list[Sequence[Any]]
    locate: Callable[[int, int], Location]  # by row and column
    used: dict[str, list[Any]] = field(default_factory=dict)  # as read, for a saved fit

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(cell for row in self.rows for cell in row if isinstance(cell, str))

    def _matches(self, header: Any) -> list[int]:
        exact = [i for i, each in enumerate(self.headers) if each == str(header)]
        return exact or [i for i, each in enumerate(self.headers) if _folded(each) == _folded(header)]

    def has(self, header: Any) -> bool:
        return bool(self._matches(header))

    def column(self, header: Any, asked_at: Entry) -> int:
        matches = self._matches(header)
        if len(matches) > 1:
            raise asked_at.fault(f"{self.name} has {len(matches)} columns called '{header}'; rename all but one")
        if not matches:
            garbled = any("\ufffd" in each for each in self.headers)
            advice = "it is not UTF-8, so save it as 'CSV UTF-8'" if garbled else suggestion(header, self.headers)
            raise asked_at.fault(f"{self.name} has no column '{header}'; {advice}")
        return matches[0]

    def blame(self, column: int, complaints: dict[int, str]) -> None:
        """List the faults of a column by row, and give up on the node if there are any."""
        for count, (row, message) in enumerate(complaints.items(), start=1):
            more = len(complaints) - count if count == _MOST_FAULTS_IN_A_COLUMN else 0
            message = f"column '{self.headers[column]}', row {row + 1}: {message}"
            self.entry.fault(message + (f" (and {more} more below)" if more else ""), self.locate(row, column))
            if more:
                break
        if complaints:
            raise Abandoned

    def numbers(self, column: int) -> np.ndarray:
        """NaN where a cell is missing."""
        values = self._read(column, lambda cell: read_number(cell, self._decimal_marks))
        self.used[self.headers[column]] = [None if np.isnan(value) else value for value in values.tolist()]
        return values

    def positions(self, column: int, states: States) -> np.ndarray:
        def find(cell: Any) -> float:
            position = states.find(cell)
            if position is None and not states.are_text and not is_missing(cell):
                position = states.find(read_number(cell, self._decimal_marks))
            if position is None and not is_missing(cell):
                raise ValueError(f"'{cell}' is not a state or option; {suggestion(cell, states.labels)}")
            return np.nan if position is None else position

        positions = self._read(column, find)
        self.used[self.headers[column]] = [None if np.isnan(at) else states.labels[int(at)] for at in positions]
        return positions

    def _read(self, column: int, read: Callable[[Any], float]) -> np.ndarray:
        values, complaints = np.empty(len(self.rows)), {}
        for index, row in enumerate(self.rows):
            try:
                values[index] = read(row[column])
            except ValueError as error:
                complaints[index] = str(error)
        self.blame(column, complaints)
        return values


def read_sheet(entry: Entry, wanted: Sequence[Any]) -> Sheet:
    """The `wanted` headers tell a file's header from a title above it."""
    if isinstance(entry.value, str):
        sheet = _read_file(entry, {_folded(each) for each in wanted})
    else:
        columns = {PLAIN_LIST: entry} if isinstance(entry.value, list) else dict(entry.children())
        for header, column in columns.items():
            if not isinstance(column.value, list):
                raise column.fault(f"column '{header}' must be a list of values, found {describe(column.value)}")
        if len({len(column.value) for column in columns.values()}) > 1:
            lengths = ", ".join(f"{header} has {len(column.value)}" for header, column in columns.items())
            raise entry.fault(f"the columns must have the same length, but {lengths}")
        cells = list(columns.values())
        rows: list[Sequence[Any]] = list(zip(*(column.value for column in cells), strict=True))
        sheet = Sheet(entry, "the table", list(map(str, columns)), rows, lambda row, at: cells[at][row].location)
    if not sheet.rows:
        raise entry.fault(f"{sheet.name} has no rows of data")
    return sheet


def _read_file(entry: Entry, wanted: set[str]) -> Sheet:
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

    try:
        delimiter = max(",;\t|", key=lambda each: _find_header(_split(text[:50_000], each), wanted)[0])
        lines = _split(text, delimiter)
    except csv.Error as error:
        raise entry.fault(f"cannot read '{entry.value}' as a table ({error}); check its quotes") from None
    if not lines:
        raise entry.fault(f"'{entry.value}' is empty")
    start = _find_header(lines, wanted)[1]
    headers = [cell.strip() for cell in lines[start][1]]
    if all(re.fullmatch(r"[-+]?[\d.,]+", header) for header in headers) and not wanted & set(headers):
        raise entry.fault(f"'{entry.value}' has no header; add a first row with the names of its columns")
    lines = [(number, cells) for number, cells in lines[start + 1 :] if not cells[0].startswith("# ")]
    shown = str(Path(entry.document.name).parent / entry.value)

    for number, cells in lines:
        if len(cells) > len(headers):
            message = (
                f"this row has {len(cells)} cells and the header has {len(headers)}; look for a stray '{delimiter}'"
            )
            raise entry.fault(message, Location(shown, number, len(headers) + 1))
        if any(cell.count("\n") > 1 and delimiter in cell for cell in cells):
            raise entry.fault("a quote opened here swallows the rows below; close it", Location(shown, number, 1))
    if len(lines) > 1 and _TOTAL.fullmatch(first := lines[-1][1][0].strip()) and first != lines[-2][1][0].strip():
        raise entry.fault(f"the last row, '{first}', is not data; delete it", Location(shown, lines[-1][0], 1))
    rows: list[Sequence[Any]] = [cells + [""] * (len(headers) - len(cells)) for _, cells in lines]
    return Sheet(entry, entry.value, headers, rows, lambda row, column: Location(shown, lines[row][0], column + 1))


def _split(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers and without empty cells at their ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines, previous = [], 0
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            lines.append((previous + 1, cells))
        previous = reader.line_num
    return lines


def _find_header(lines: list[tuple[int, list[str]]], wanted: set[str]) -> tuple[tuple, int]:
    """The likeliest header among the first rows, and how well it fits the rows below it."""

    def fit(index: int) -> tuple:
        cells, below = lines[index][1], [cells for _, cells in lines[index + 1 : index + 30]]
        holds_the_rows = bool(below) and all(len(row) <= len(cells) for row in below)
        is_text = not all(re.fullmatch(r"[-+\d.,eE ]*", cell) for cell in cells)
        return len(wanted & set(map(_folded, cells))), is_text, holds_the_rows, len(cells), -index

    return max(((fit(index), index) for index in range(min(len(lines), 50))), default=((), 0))
