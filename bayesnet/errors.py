"""What goes wrong, in the words that users read."""

import contextlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Location:
    """A place in a file. A spec built in Python has no lines, so its places have only a name."""

    file: str
    line: int = 0
    column: int = 0

    def shifted(self, columns: int) -> "Location":
        return replace(self, column=self.column + columns)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


@dataclass(frozen=True)
class Fault:
    location: Location
    node: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.node}: {self.message}" if self.node else f"{self.location}: {self.message}"


class BayesnetError(ValueError):
    """A question that cannot be answered as it was asked."""


class SpecError(BayesnetError):
    """Every fault found in a spec and its tables."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(dict.fromkeys(faults), key=lambda f: (f.location.file, f.location.line, f.location.column))
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class EmulatorError(BayesnetError):
    """An emulator failed its validation. `check` holds the figures, and `validations` each left-out run."""

    def __init__(self, message: str, check: Any = None, validations: dict | None = None) -> None:
        super().__init__(message)
        self.check, self.validations = check, validations or {}


class BayesnetWarning(UserWarning):
    """Trouble that stands on top of an answer."""


def announce(messages: Iterable[str]) -> None:
    """Issue warnings, at the caller's own line."""
    for message in messages:
        warnings.warn(
            message, BayesnetWarning, skip_file_prefixes=(str(Path(__file__).parent), contextlib.__file__[:-3])
        )


def suggestion(word: object, known: Iterable[object]) -> str:
    """Offer the nearest known word, or else list them."""
    words = [str(each) for each in known]
    by_folded = {each.casefold(): each for each in words}
    if close := get_close_matches(str(word).casefold(), by_folded, n=1, cutoff=0.65):
        return f"did you mean '{by_folded[close[0]]}'?"
    if not words:
        return "there are none"
    return "choose from " + ", ".join(words[:60]) + (", ..." if len(words) > 60 else "")


def listing(words: Iterable[object]) -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise BayesnetError(f"{name} must be a whole number, {least} or more, but is {value!r}")
    return int(value)


def as_list(one_or_more: Any) -> list:
    """A caller may give one name where several are taken."""
    return [one_or_more] if isinstance(one_or_more, str) else list(one_or_more)
