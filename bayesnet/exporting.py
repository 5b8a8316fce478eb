"""Any result as JSON."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.results import Answer


def as_json(result: Any) -> str:
    """A result's warnings, headline, figures and tables. Lists and mappings of results are taken too."""
    return json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, Answer):
        return {key: _plain(getattr(value, key)) for key in ("warnings", "headline", *value.exported)}
    if isinstance(value, pd.DataFrame):
        # A decision may have the name of a column, so the row's labels are kept apart from its numbers.
        if isinstance(value.index, pd.RangeIndex) and not value.index.name:
            return _plain(value.to_dict("records"))
        labels = value.index.to_frame(index=False).to_dict("records")
        return _plain([{"row": label, **row} for label, row in zip(labels, value.to_dict("records"), strict=True)])
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, xr.Dataset):
        return {str(name): _plain(each) for name, each in value.items()}
    if value is pd.NA:
        return None
    if isinstance(value, xr.DataArray):
        return _plain(value.to_dataframe("value")[["value"]] if value.ndim else value.item())
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
