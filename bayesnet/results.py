"""What all results share: their warnings stand on top of them, wherever they are shown."""

import html
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesnet.errors import BayesnetWarning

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


def announce(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, BayesnetWarning, skip_file_prefixes=(str(Path(__file__).parent),))


@dataclass(kw_only=True, repr=False, eq=False)
class Result:
    exported: ClassVar[tuple[str, ...]]  # the attributes that its JSON holds

    warnings: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        raise NotImplementedError

    def announced(self) -> Self:
        announce(self.warnings)
        return self

    def _frame(self) -> pd.DataFrame | None:
        return getattr(self, "table", None)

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
