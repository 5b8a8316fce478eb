"""Finite sets of states or options, and tables that branch on them."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear, label_code

type State = bool | int | float | str


def spelling(state: object) -> str:
    return str(state).lower() if isinstance(state, bool) else str(state)


def caseless(text: str) -> str:
    """Also with each accent joined to its letter, as macOS does not always save it."""
    return unicodedata.normalize("NFC", text).casefold()


def element_name(name: str, place: Sequence[State]) -> str:
    return f"{name}[{', '.join(map(spelling, place))}]" if place else name


@dataclass(frozen=True)
class States:
    """Numbers stand for themselves in formulas. If any state is text, all of them are labels."""

    labels: tuple[State, ...]

    @classmethod
    def of(cls, states: Sequence[State]) -> "States":
        return cls(tuple(map(spelling, states) if any(isinstance(each, str) for each in states) else states))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def are_text(self) -> bool:
        return isinstance(self.labels[0], str)

    @cached_property
    def values(self) -> np.ndarray:
        return np.array([label_code(each) if isinstance(each, str) else float(each) for each in self.labels])

    def find(self, state: object) -> int | None:
        """The position of a state, as a key, a cell or a caller may spell it."""
        text = spelling(state).strip()
        if text in self._positions or self.are_text:
            return self._positions.get(text, self._positions.get(caseless(text)))
        try:
            return self._positions.get(float({"true": "1", "false": "0"}.get(text.lower(), text)))
        except ValueError:
            return None

    @cached_property
    def _positions(self) -> dict[str | float, int]:
        """By spelling, and by value or, where that is clear, in any letter case."""
        spellings = [spelling(label) for label in self.labels]
        loose = list(map(caseless, spellings)) if self.are_text else self.values.tolist()
        counts = Counter(loose)
        return {
            key: at
            for keys in (loose, spellings)
            for at, key in enumerate(keys)
            if keys is spellings or counts[key] == 1
        }

    def positions(self, xp: Backend, value: Array) -> Array:
        """The position of each value, or NaN where it is none of the states."""
        position = xp.number(np.nan)
        for index, state in enumerate(self.values):
            position = xp.where(xp.equal(value, xp.number(state)), float(index), position)
        return position

    def readable(self, values: np.ndarray) -> np.ndarray:
        """The labels that some values stand for."""
        return np.array([*self.labels, "nan"])[np.nan_to_num(self.positions(NUMPY, values), nan=len(self)).astype(int)]

    def at(self, xp: Backend, position: Array) -> Array:
        return _take(xp, self.values, position)


def _take(xp: Backend, table: np.ndarray, position: Array) -> Array:
    missing = xp.isnan(position)
    return xp.where(missing, np.nan, xp.pick(table, xp.where(missing, 0, position)))


@dataclass(frozen=True, eq=False)
class Table:
    """A formula for each combination of the states of some nodes."""

    by: Mapping[str, States]
    cells: np.ndarray  # of formulas, with an axis for each of `by`

    @property
    def text(self) -> str:
        return f"table by {', '.join(self.by)}"

    @cached_property
    def formulas(self) -> list[Formula]:
        return list(dict.fromkeys(self.cells.flat))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.by, *(name for formula in self.formulas for name in formula.names)]))

    @cached_property
    def _contents(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number, or 0; and the position of its formula."""
        position = {formula: index for index, formula in enumerate(self.formulas)}
        numbers = np.array([0 if each.names else each.evaluate(NUMPY, {}) for each in self.formulas], float)
        which = np.array([position[each] for each in self.cells.flat])
        return numbers[which], which.astype(float)

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        cell = xp.number(0)
        for name, states in self.by.items():
            cell = cell * len(states) + states.positions(xp, values[name])
        result, varying = (
            _take(xp, self._contents[0], cell),
            [each for each in enumerate(self.formulas) if each[1].names],
        )
        which = _take(xp, self._contents[1], cell) if varying else None
        for index, formula in varying:
            result = xp.where(xp.equal(which, index), formula.evaluate(xp, values), result)
        return result

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return max(any_use_is_nonlinear(self.by, of), *(formula.degree(of) for formula in self.formulas))
