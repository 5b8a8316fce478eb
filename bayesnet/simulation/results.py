"""Read the outputs of one run from what it returned, printed or wrote."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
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


def from_text(text: str, outputs: Sequence[str]) -> list[float]:
    """JSON; `name = value` lines; or a last line of numbers, with or without a line of names above it."""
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
    above, last = ([cell.strip('"') for cell in re.split(r"[,;\s]+", line)] for line in ["", *lines][-2:])
    if not all(re.fullmatch(_NUMBER, cell) for cell in last):
        raise Unreadable(f"its output ends in '{lines[-1][:80]}', not in JSON, 'name = value' or numbers")
    has_names = len(above) == len(last) and set(outputs) <= set(above)
    return from_value(dict(zip(above, last, strict=True)) if has_names else last, outputs)


def complaint(values: Sequence[float], outputs: Sequence[str]) -> str:
    wrong = [f"{value} for '{name}'" for value, name in zip(values, outputs, strict=True) if not math.isfinite(value)]
    return f"it gave {wrong[0]}" if wrong else ""
