"""A table of data, from a file or from the spec itself, in which every cell has a place."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from bayesnet.errors import Location, suggestion
from bayesnet.spec.cells import decimal_marks, is_failure, is_missing, plain_numbers, read_number
from bayesnet.spec.dates import as_days, as_label, day_comes_first, is_date, read_date
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.states import States, spelling
from bayesnet.spec.table_files import folded, read_table, shown_path

_MOST_FAULTS_IN_A_COLUMN = 5
PLAIN_LIST = "value"


@dataclass
class Sheet:
    entry: Entry  # where the spec names or holds it
    name: str
    headers: list[str]
    rows: list[Sequence[Any]]
    locate: Callable[[int, int], Location]  # by row and column
    delimiter: str = ","
    used: dict[str, list[Any]] = field(default_factory=dict)  # as read, for a saved fit

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Of the whole table. Where commas part the cells, a comma in another column is more likely a list."""
        marks = decimal_marks(cell for row in self.rows for cell in row if isinstance(cell, str))
        return marks - {self.delimiter}

    def _number_reader(self, column: int) -> Callable[[Any], float]:
        own = decimal_marks(row[column] for row in self.rows if isinstance(row[column], str))
        return partial(
            read_number, marks=own or self._decimal_marks, points_may_group=own == {","}, delimiter=self.delimiter
        )

    def _matches(self, header: Any) -> list[int]:
        exact = [i for i, each in enumerate(self.headers) if each == str(header)]
        return exact or [i for i, each in enumerate(self.headers) if folded(each) == folded(header)]

    def has(self, header: Any) -> bool:
        return bool(self._matches(header))

    def column(self, header: Any, asked_at: Entry) -> int:
        matches = self._matches(header)
        if len(matches) > 1:
            raise asked_at.fault(f"{self.name} has {len(matches)} columns called '{header}'; rename all but one")
        if not matches:
            raise asked_at.fault(
                f"{self.name} has no column '{header}'; {suggestion(header, filter(None, self.headers))}"
            )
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

    def _cells(self, column: int) -> list[Any]:
        return [row[column] for row in self.rows]

    def _holds_dates(self, column: int) -> bool:
        return is_date(next((cell for cell in self._cells(column) if not is_missing(cell)), None))

    def numbers(self, column: int, *, failures: bool = False, dates: bool = False) -> np.ndarray:
        """NaN where a cell is missing or, with `failures`, says that a run failed. `dates` become days since 1970."""
        orders = day_comes_first(self._cells(column)) if dates and self._holds_dates(column) else None
        if orders is None and (plain := plain_numbers(self._cells(column))) is not None:
            self.used[self.headers[column]] = plain.tolist()
            return plain
        number = self._number_reader(column)

        def read(cell: Any) -> float:
            if orders is not None and not is_missing(cell):
                if not is_date(cell):
                    raise ValueError(f"'{cell}' is not a date, as the cells above it are")
                return as_days(read_date(cell, orders))
            return np.nan if failures and is_failure(cell) else number(cell)

        values = self._read(column, read)
        self.used[self.headers[column]] = [None if value != value else value for value in values.tolist()]
        return values

    def labels(self, column: int) -> list[str]:
        """Each cell as it was typed, and empty where it is. Dates get one spelling, and so do decimal commas."""
        cells, complaints = self._cells(column), {}
        texts = ["" if cell is None or cell != cell else spelling(cell).strip() for cell in cells]
        if self._holds_dates(column):
            orders = day_comes_first(cells)
            for row, cell in enumerate(cells):
                try:
                    texts[row] = as_label(read_date(cell, orders)) if is_date(cell) else texts[row]
                except ValueError as error:
                    complaints[row] = str(error)
        elif decimal_marks(texts) == {","} and all(re.fullmatch(r"(-?\d+(,\d+)?)?", each) for each in texts):
            texts = [each.replace(",", ".") for each in texts]
        self.blame(column, complaints)
        return texts

    def positions(self, column: int, states: States, *, others: bool = False) -> np.ndarray:
        """NaN where a cell is missing or, with `others`, is none of the states."""
        number = self._number_reader(column)
        are_dates = states.are_text and all(map(is_date, states.labels)) and self._holds_dates(column)
        spelt = dict(zip(self._cells(column), self.labels(column), strict=True)) if are_dates else {}

        @cache
        def find(cell: Any) -> float:
            position = states.find(cell)
            if position is None and not is_missing(cell):
                position = states.find(spelt.get(cell, cell) if states.are_text else number(cell))
            if position is None and not is_missing(cell) and not others:
                raise ValueError(f"'{cell}' is not a state, option or label; {suggestion(cell, states.labels)}")
            return np.nan if position is None else position

        positions = self._read(column, find)
        self.used[self.headers[column]] = [None if at != at else states.labels[int(at)] for at in positions.tolist()]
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
        sheet = _read_file(entry, {folded(each) for each in wanted})
    else:
        columns = {PLAIN_LIST: entry} if isinstance(entry.value, list) else dict(entry.children())
        for header, column in columns.items():
            if not isinstance(column.value, list):
                raise column.fault(f"column '{header}' must be a list of values, found {describe(column.value)}")
            if nested := [index for index, cell in enumerate(column.value) if isinstance(cell, list | dict)]:
                raise column[nested[0]].fault(f"expected one value, found {describe(column.value[nested[0]])}")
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
    headers, lines, delimiter = read_table(entry, wanted)
    rows: list[Sequence[Any]] = [line.cells + [""] * (len(headers) - len(line.cells)) for line in lines]
    path = shown_path(entry)
    return Sheet(
        entry, entry.value, headers, rows, lambda row, at: Location(path, lines[row].number, at + 1), delimiter
    )
