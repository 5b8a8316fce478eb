"""The rows of an observation: its measurements, and the columns that go with them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bayesnet.errors import listing
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import Computed, Role
from bayesnet.spec.sections.coords import dimension
from bayesnet.spec.sheet import Sheet, read_sheet
from bayesnet.spec.states import States
from bayesnet.spec.system import BETWEEN, TIME


@dataclass
class Rows:
    sheet: Sheet
    column: int
    kept: np.ndarray  # the rows of the sheet that hold a measurement
    values: np.ndarray

    @classmethod
    def read(cls, draft: Draft, entry: Entry, states: States | None) -> "Rows":
        if not entry["data"]:
            raise entry.fault("'data' is missing; give a file, a mapping of columns or a list", entry.key_location)
        measured = entry["column"].value if entry["column"] else entry["of"].value
        others = [each.value for key in ("given", "at") for _, each in entry[key].children()]
        sheet = read_sheet(entry["data"], [measured, *others])
        draft.headers[str(entry.node)] = sheet.headers
        if entry["column"] or sheet.has(measured):
            column = sheet.column(measured, entry["column"])
        elif len(sheet.headers) == 1:
            column = 0
        else:
            raise entry["data"].fault(f"add 'column' to say which holds the measurements: {listing(sheet.headers)}")
        values = sheet.positions(column, states) if states else sheet.numbers(column)
        kept = np.flatnonzero(~np.isnan(values))
        if not len(kept):
            raise entry["data"].fault(f"column '{sheet.headers[column]}' of {sheet.name} holds no values")
        if len(kept) < len(values):
            left_out = f"{len(values) - len(kept)} of {len(values)} rows"
            draft.warn(entry["data"], f"{left_out} have no {sheet.headers[column]} and were left out")
        entry.value.update(data=sheet.used, column=sheet.headers[column])
        return cls(sheet, column, kept, values[kept])

    @property
    def table(self) -> int | None:
        """The same for two observations that read one table of several columns."""
        return hash(repr(self.sheet.rows)) if len(self.sheet.headers) > 1 else None

    def beside(self, entry: Entry, states: States | None = None) -> np.ndarray:
        """The column that `entry` names, which every measurement must have."""
        column = self.sheet.column(entry.value, entry)
        values = self.sheet.positions(column, states) if states else self.sheet.numbers(column, dates=True)
        self.blame(np.isnan(values[self.kept]), "this is missing beside a measurement; fill it in", column)
        return states.values[values[self.kept].astype(int)] if states else values[self.kept]

    def given(self, draft: Draft, entry: Entry) -> dict[str, np.ndarray]:
        """The value of each given node in each row, from a column or one value for all."""
        given = {}
        for key, source in entry.children():
            name = source.refer(key, source.key_location)
            states = draft.states.get(name)
            is_label = states is not None and states.find(source.value) is not None and not self.sheet.has(source.value)
            with suppress(Abandoned):
                if is_label or not isinstance(source.value, str):
                    given[name] = np.full(len(self.values), draft.value_for(name, source))
                else:  # a decision may have had numeric settings that are not among its options
                    is_decision = name in draft.declared and draft.declared[name].section == "decisions"
                    given[name] = self.beside(
                        source, None if is_decision and states and not states.are_text else states
                    )
        if len(given) < len(entry.value or ()):
            raise Abandoned
        return given

    def at(self, draft: Draft, entry: Entry, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The position of each row along each dimension, from a column or one label for all."""
        positions = {}
        for key, source in entry.children():
            labels = draft.coords[dimension(draft, source, key)]
            if key == TIME and draft.of_dynamics and self.sheet.has(source.value):
                positions[key] = self._times(draft, source, labels.values, given)
                continue
            if not self.sheet.has(source.value) and (position := labels.find(source.as_typed)) is not None:
                source.replace_with(labels.labels[position])
                positions[key] = np.full(len(self.values), position)
                continue
            column = self.sheet.column(source.value, source)
            found = self.sheet.positions(column, labels)[self.kept]
            self.blame(np.isnan(found), "this is missing beside a measurement; fill it in", column)
            positions[key] = found.astype(int)
        return positions

    def _times(self, draft: Draft, entry: Entry, labels: np.ndarray, given: dict[str, np.ndarray]) -> np.ndarray:
        """The label at or before each row. For rows between two labels, how far they lie is added to `given`."""
        times, column = self.beside(entry), self.sheet.column(entry.value, entry)
        hair = 1e-6 * np.diff(labels).min()
        outside = (times < labels[0] - hair) | (times > labels[-1] + hair)
        span = f"{labels[0]:g} to {labels[-1]:g}"
        self.blame(outside, f"this lies outside the time span, {span}; widen the span, or remove the row", column)
        before = np.searchsorted(labels, times + hair) - 1
        past = np.where(times - labels[before] > hair, times - labels[before], 0)
        if any(each.system.method == "discrete" for each in draft.of_dynamics):
            self.blame(past > 0, "this lies between two steps of a model in discrete time; round it to one", column)
        if past.any():
            given[BETWEEN] = past / np.append(np.diff(labels), 1)[before]
            fields = {"role": Role.CONSTANT, "location": entry.location, "owner": TIME}
            draft.nodes[BETWEEN] = Computed(name=BETWEEN, expression=Formula.of_number(0), **fields)  # type: ignore[arg-type]
        return before

    def blame(self, wrong: np.ndarray, message: str, column: int | None = None) -> None:
        """Refuse the rows where `wrong` holds. `{value}` in the message stands for the measurement."""
        at = np.flatnonzero(np.broadcast_to(wrong, self.values.shape))
        complaints = {self.kept[i]: message.replace("{value}", f"{self.values[i]:g}") for i in at}
        self.sheet.blame(self.column if column is None else column, complaints)
