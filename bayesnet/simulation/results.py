"""Read the outputs of one run from what it returned, printed or wrote."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import Any

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+|[-+]\d{3})?|(?i:nan|inf(?:inity)?))"


class Unreadable(Exception):
    pass


def _number(value: Any, name: str) -> float:
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, str) and re.fullmatch(_NUMBER, value.strip()):
        return float(re.sub(r"[dD]|(?<=[\d.])(?=[-+])", "e", value))  # Fortran's exponents
    if not isinstance(value, int | float):
        raise Unreadable(f"it gave {str(value)[:60]} for '{name}', not a number")
    return float(value)


def from_value(returned: Any, outputs: Sequence[str]) -> list[float]:
    """A mapping by name, a list in the order of the outputs, or one number."""
    if isinstance(returned, Mapping):
        if missing := [name for name in outputs if name not in returned]:
            raise Unreadable(f"it gave no '{missing[0]}', only {', '.join(list(returned)[:8])}")
        return [_number(returned[name], name) for name in outputs]
    values = returned if isinstance(returned, list) else [returned]
    if len(values) != len(outputs):
        raise Unreadable(f"it gave {len(values)} values for {len(outputs)} outputs")
    return [_number(value, name) for value, name in zip(values, outputs, strict=True)]


def _cells(line: str, between: str = r"[,;\s]+") -> list[str]:
    return [cell.strip("\"' ") for cell in re.split(between, line)]


def _is_row(line: str) -> bool:
    return all(re.fullmatch(_NUMBER, cell) for cell in _cells(line))


def _plain(text: str) -> str:
    """Without a comment mark, units in brackets or capitals."""
    return re.sub(r"^[#%!/*]+|\s*(\[.*?\]|\(.*?\))", "", text).strip().casefold()


def _columns(header: str, width: int, outputs: Sequence[str]) -> list[int]:
    """Of the outputs, if this line names each of them once."""
    plain = list(map(_plain, outputs))
    for cells, names in (
        (_cells(header), outputs),
        (_cells(_plain(header), r"[,;\t]"), plain),
        (_cells(_plain(header)), plain),
    ):
        if len(cells) == width and len(set(names)) == len(names) and all(cells.count(each) == 1 for each in names):
            return list(map(cells.index, names))
    return []


def _require_in_order(lines: Sequence[str], outputs: Sequence[str]) -> None:
    """Numbers are not taken by position if the nearest line that mentions an output suggests another order."""
    words = [re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.I) for name in outputs]
    for line in (each for each in reversed(lines) if not _is_row(each)):
        starts = {at: found.start() for at, word in enumerate(words) if (found := word.search(line))}
        if not starts:
            continue
        cells = _cells(_plain(line), r"[,;\t]" if re.search(r"[,;\t]", line) else r"\s+")
        is_misplaced = len(cells) == len(outputs) and any(
            words[at].search(_plain(line)) and not words[at].search(cells[at]) for at in starts
        )
        if is_misplaced or sorted(starts.values()) != list(starts.values()):
            raise Unreadable(
                f"the line '{line[:80]}' leaves it unclear which number is which; head the columns "
                f"{', '.join(outputs[:8])}, or print 'name = value'"
            )
        return


def _from_table(lines: Sequence[str], outputs: Sequence[str]) -> list[float]:
    last, rows = _cells(lines[-1]), list(takewhile(_is_row, reversed(lines)))
    # Units or a rule may stand under the names, and names that are numbers look like a first row.
    for header in [*takewhile(lambda each: not _is_row(each), dropwhile(_is_row, reversed(lines))), *rows[1:][-1:]]:
        if columns := _columns(header, len(last), outputs):
            return from_value([last[each] for each in columns], outputs)
    if len(last) == len(outputs) > 1 and not any(map(_is_row, outputs)):
        _require_in_order(lines, outputs)
    return from_value(last, outputs)


def from_text(text: str, outputs: Sequence[str]) -> list[float]:
    """JSON; `name = value` lines; or the last row of a table of numbers, with or without a header."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise Unreadable("it gave no output")
    for candidate in (text, lines[-1]):
        with suppress(json.JSONDecodeError):
            if isinstance(parsed := json.loads(candidate), dict | list):
                return from_value(parsed, outputs)
    # The last line for each name counts, and all of its word, or 1,5 would be read as 1.
    named = {
        name: re.findall(rf"(?:^|[,;])[ \t]*{re.escape(name)}[ \t]*[=:][ \t]*((?:[^\s,;]|,\d)*)", text, re.M)
        for name in outputs
    }
    if all(named.values()):
        return from_value({name: found[-1] for name, found in named.items()}, outputs)
    if all(each.endswith((",", ";")) for each in lines if re.search("[,;]", each)):  # as a loop prints them
        lines = [each.rstrip(",; ") for each in lines]
    if not _is_row(lines[-1]):
        raise Unreadable(f"its output ends in '{lines[-1][:80]}', not in JSON, 'name = value' or numbers")
    return _from_table(lines, outputs)


def complaint(values: Sequence[float], outputs: Sequence[str]) -> str:
    wrong = [f"{value} for '{name}'" for value, name in zip(values, outputs, strict=True) if not math.isfinite(value)]
    return f"it gave {wrong[0]}" if wrong else ""
