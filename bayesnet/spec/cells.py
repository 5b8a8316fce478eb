"""Numbers as spreadsheets and people write them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

_MISSING = {"", "na", "n/a", "#n/a", "#nv", "#n/d", "nan", "null", "none", "nat", "-", "–", "—", ".", "?"}
_FAILURE = re.compile(r"[-+]?(inf(inity)?|nan)|fail(ed|ure)?|error|crash(ed)?|time ?out|\*+|#(div/0|num|value)!", re.I)
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Spellings that settle the decimal mark of a file. One mark before three digits, as in 1,234, does not.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{other}\d{{3}})+)(\{mark}\d+)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def is_missing(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in _MISSING


def is_failure(cell: Any) -> bool:
    return bool(_FAILURE.fullmatch(str(cell).strip()))


def _tidy(cell: str) -> str:
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", cell.strip()).replace("−", "-")


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that these cells prove to be in use."""
    marks: set[str] = set()
    for text in (_tidy(cell) for cell in set(cells) if isinstance(cell, str) and ("," in cell or "." in cell)):
        if not _AMBIGUOUS.fullmatch(text):
            marks |= {mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(text)}
    return marks


def plain_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    """A whole column at once, where nothing in it is missing or could be read in two ways."""
    with suppress(TypeError, ValueError, OverflowError):
        if {*map(type, cells)} <= {int, float} or (
            re.fullmatch(r"[-+.0-9eE\n]*", text := "\n".join(cells))
            and ("." not in text or any("." in each and not _AMBIGUOUS.fullmatch(each) for each in cells))
        ):
            numbers = np.array(cells, dtype=float)
            return numbers if np.isfinite(numbers).all() else None
    return None


def read_number(cell: Any, marks: set[str], points_may_group: bool, delimiter: str = ",") -> float:
    """NaN for a missing value. Raises ValueError, with advice, for what is not surely a number."""
    if is_missing(cell):
        return math.nan
    # Semicolons part the cells where the comma is the decimal mark, and the point groups thousands.
    points_in_doubt = ("," in marks and not points_may_group) or (not marks and delimiter == ";")
    if isinstance(cell, int | float | Decimal):
        number = float(cell)
    elif (text := _tidy(str(cell))).lower() in ("true", "false"):
        number = float(text.lower() == "true")
    elif _AMBIGUOUS.fullmatch(text) and (len(marks) != 1 if "," in text else points_in_doubt):
        whole, fraction = re.split("[.,]", text)
        raise ValueError(f"'{cell}' could be {whole}{fraction} or {whole}.{fraction}; save numbers as 1234.5")
    elif _PLAIN.fullmatch(text) and not (marks == {","} and _AMBIGUOUS.fullmatch(text)):
        number = float(text)
    elif usable := [m for m in marks or ".," if _WRITTEN_WITH[m].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)]:
        number = float(text.replace("," if usable[0] == "." else ".", "").replace(",", "."))
    elif text[0] in "<>≤≥":
        raise ValueError(f"'{cell}' is a limit, not a value; write the number alone, and mark the row as censored")
    else:
        raise ValueError(f"'{cell}' is not a number; write the number alone, or leave the cell empty if it is missing")
    if math.isinf(number):
        raise ValueError(f"'{cell}' is not a finite number")
    return number
