"""Tables of indices by factor, and of risk envelopes, as results that say what they found."""

import numpy as np
import pandas as pd

from bayesnet.numbers import percent, rounded
from bayesnet.results import ResultFrame


def weights_in(table: pd.DataFrame) -> pd.Series:
    """How much each factor matters. A dependent one can matter alone more than it does in total."""
    return table[["first", "total"]].max(axis=1) if "total" in table else table.iloc[:, 0]


def indices(table: pd.DataFrame, method: str, of: str, warnings: list[str], **more: object) -> ResultFrame:
    top = (weights := weights_in(table)).idxmax()
    if method == "budget":
        headline = f"{percent(weights.max())} of the variance of {of} comes from {top}."
    else:
        headline = f"{top} matters most to {of}."
    return ResultFrame.holding(table, headline, warnings, method=method, of=of, **more)


def tail_of(curves: pd.DataFrame) -> pd.Series:
    return curves.iloc[np.searchsorted(curves.index, 0.05)]


def risk_envelope(curves: pd.DataFrame, of: str, warnings: list[str]) -> ResultFrame:
    tail = tail_of(curves)
    ends = " to ".join(dict.fromkeys(rounded(each, abs(each) / 50) for each in (tail.min(), tail.max())))
    headline = f"In {percent(float(str(tail.name)))} of the runs, {of} is above {ends}."
    return ResultFrame.holding(curves, headline, warnings, method="risk", of=of)
