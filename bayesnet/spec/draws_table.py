"""A table of draws or runs that was made elsewhere, and belongs to no spec."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.errors import BayesnetError, SpecError
from bayesnet.spec.cells import is_missing
from bayesnet.spec.document import document_of
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.sheet import read_sheet


def read_draws(table: Any, role: str, *, as_runs: bool = False) -> pd.DataFrame:
    """From a CSV file, a data frame, a mapping of columns or an array. Columns of pure text are left out.

    A table of runs keeps them as labels, and may have cells that are missing or say that a run failed.
    """
    if not isinstance(table, str | os.PathLike):
        try:
            frame = pd.DataFrame(table).rename(columns=str)
        except (TypeError, ValueError) as error:
            raise BayesnetError(f"{role}: this is not a table ({error})") from None
        if frame.columns.has_duplicates:
            raise BayesnetError(
                f"{role}: two columns are called '{frame.columns[frame.columns.duplicated()][0]}'; rename one"
            )
        if all(map(pd.api.types.is_numeric_dtype, frame.dtypes)) and np.isfinite(frame.to_numpy(float)).all():
            return frame.astype(float)
        table = frame
    # The reader of specs' tables says what is wrong, and where.
    document, columns = document_of(table, Path(), role), {}
    with suppress(Abandoned):
        sheet = read_sheet(Entry(document, (), document.data), ())
        for index, header in enumerate(sheet.headers):
            is_text = (as_runs or role == "parameters") and all(
                str(row[index]).lstrip("'=@")[:1].isalpha() and not is_missing(row[index]) for row in sheet.rows
            )
            if header and as_runs:
                column = sheet.column(header, sheet.entry)
                columns[header] = np.array(sheet.labels(column)) if is_text else sheet.numbers(column, failures=True)
            elif header and not is_text:  # R and pandas write their row names under an empty header
                columns[header] = sheet.numbers(sheet.column(header, sheet.entry))
                sheet.blame(index, dict.fromkeys(np.flatnonzero(np.isnan(columns[header])), "this draw is missing"))
    if document.faults:
        raise SpecError(document.faults)
    return pd.DataFrame(columns, table.index if isinstance(table, pd.DataFrame) else None)
