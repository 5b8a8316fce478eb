"""Dates in the usual spellings. Which of day and month comes first is settled by the whole column."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Any

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d{1,2}\1\d{1,2}(?!\d)")
_MONTHS = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_IN_WORDS = re.compile(
    rf"([a-z]+,? )?(\d{{1,2}}(st|nd|rd|th|\.)?[ -]{_MONTHS}\.?|{_MONTHS}\.? \d{{1,2}}(st|nd|rd|th)?),?[ -]\d\d", re.I
)
_EPOCH = dt.datetime(1970, 1, 1)


def is_date(cell: Any) -> bool:
    text = cell.strip() if isinstance(cell, str) else ""
    return isinstance(cell, dt.date) or any(each.match(text) for each in (_DAY_AND_MONTH, _YEAR_FIRST, _IN_WORDS))


def day_comes_first(cells: Iterable[Any]) -> set[bool]:
    """What these cells prove. Dots always put the day first."""
    found = filter(None, (_DAY_AND_MONTH.match(cell.strip()) for cell in cells if isinstance(cell, str)))
    return {int(each[3]) <= 12 for each in found if max(int(each[1]), int(each[3])) > 12 or each[2] == "."}


def read_date(cell: Any, orders: set[bool]) -> dt.datetime:
    """Raises ValueError, with advice."""
    from dateutil import parser

    if isinstance(cell, dt.date):
        moment = cell if isinstance(cell, dt.datetime) else dt.datetime.combine(cell, dt.time())
    else:
        found = _DAY_AND_MONTH.match(cell.strip())
        if found and len(orders) != 1 and int(found[1]) != int(found[3]):
            raise ValueError(f"'{cell}' could have its day or its month first; save dates as 2026-04-03")
        try:
            moment = parser.parse(cell, dayfirst=bool(found) and orders == {True})
        except (ValueError, OverflowError):
            raise ValueError(f"'{cell}' is not a date that exists") from None
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def as_label(moment: dt.datetime) -> str:
    return moment.date().isoformat() if moment.time() == dt.time() else moment.isoformat(sep=" ")


def as_days(moment: dt.datetime) -> float:
    return (moment - _EPOCH) / dt.timedelta(days=1)
