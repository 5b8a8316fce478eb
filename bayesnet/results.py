"""What all results share: their warnings stand on top of them, wherever they are shown."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesnet.errors import announce

BANDS = {"5%": 0.05, "25%": 0.25, "50%": 0.5, "75%": 0.75, "95%": 0.95}


def bands_of(samples: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The quantiles of each column of the samples."""
    return pd.DataFrame(np.nanquantile(samples, [*BANDS.values()], axis=0).T, index, [*BANDS])


def distinct(messages: Iterable[str]) -> list[str]:
    """The same trouble, met again in other samples, differs only in the figures after its first sentence's colon."""
    kept: dict[str, str] = {}
    for each in messages:
        kept.setdefault(each.partition(": ")[0], each)
    return list(kept.values())


class Answer:
    """Every answer but a set of samples has `warnings`, a `headline` and a `table`, and is shown in that order."""

    exported: ClassVar[tuple[str, ...]]  # the other attributes that its JSON holds
    warnings: list[str]

    @property
    def headline(self) -> str:
        raise NotImplementedError

    def announced(self) -> Self:
        announce(self.warnings)
        return self

    def _frame(self) -> pd.DataFrame | None:
        """The table that it prints."""
        return self.table  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        frame = self._frame()
        lines = [*(f"Warning: {each}" for each in self.warnings), self.headline]
        return "\n".join(lines if frame is None else [*lines, frame.to_string(max_rows=40)])

    def _repr_html_(self) -> str:
        frame = self._frame()
        lines = [f"<p><b>Warning:</b> {html.escape(each)}</p>" for each in self.warnings]
        table = "" if frame is None else frame.to_html(max_rows=40)
        body = f"{''.join(lines)}<p>{html.escape(self.headline)}</p>{table}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # a user's $ is money


@dataclass(kw_only=True, repr=False, eq=False)
class Result(Answer):
    warnings: list[str] = field(default_factory=list)


class ResultFrame(Answer, pd.DataFrame):
    """An answer that is itself a data frame. What pandas derives from it is a plain one, with the same `attrs`."""

    exported = ("of", "table")

    @classmethod
    def holding(cls, table: pd.DataFrame, headline: str, warnings: list[str], **about: object) -> "ResultFrame":
        frame = cls(table)
        frame.attrs = {"headline": headline, "warnings": warnings, **about}
        return frame

    @property
    def warnings(self) -> list[str]:  # type: ignore[override]
        return self.attrs["warnings"]

    @property
    def headline(self) -> str:
        return self.attrs["headline"]

    @property
    def of(self) -> str:
        return self.attrs["of"]

    @property
    def table(self) -> pd.DataFrame:
        return self.copy()


@dataclass(kw_only=True, repr=False, eq=False)
class Check(Result):
    """One check of a fit. It has passed if it has no warnings."""

    exported = ("passed", "table")

    title: str
    table: pd.DataFrame
    reading: str  # how to read the table

    @property
    def passed(self) -> bool:
        return not self.warnings

    @property
    def headline(self) -> str:
        return f"{self.title}. {self.reading}"
