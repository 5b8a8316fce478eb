"""Everything that an analysis found, for the page, the terminal and results.json alike."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.information import Information
from bayesnet.emulation.fitting import LeaveOneOut
from bayesnet.results import Check, Result
from bayesnet.spec.graph import Spec

RESULTS_FORMAT = 1


@dataclass
class Findings:
    spec: Spec
    seed: int
    notes: list[str]
    fit_warnings: list[str]
    comparison: Comparison | None
    information: list[Information]
    rivals: pd.DataFrame
    checks: dict[str, Check]
    idata: xr.DataTree
    validations: dict[str, LeaveOneOut]
    versions: dict[str, str]

    @property
    def choices(self) -> list[Choice]:
        return list(self.comparison.choices.values()) if self.comparison else []

    @property
    def warnings(self) -> list[str]:
        results: list[Result] = [*self.choices, *self.information, *self.checks.values()]
        found = [*self.fit_warnings, *(each for result in results for each in result.warnings), *self.spec.warnings]
        # The same trouble, met in other samples, differs only in its figures.
        return list(
            {each.partition(": ")[0] if each not in self.spec.warnings else each: each for each in found}.values()
        )

    def to_json(self) -> str:
        return as_json(
            {
                "format": RESULTS_FORMAT,
                "name": self.spec.name,
                "seed": self.seed,
                "warnings": self.warnings,
                "notes": self.notes,
                "decisions": {each.criterion: each for each in self.choices},
                "comparison": self.comparison and self.comparison.table,
                "information": self.information,
                "rivals": self.rivals,
                "checks": self.checks,
                "versions": self.versions,
            }
        )


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return {key: _plain(getattr(value, key)) for key in ("warnings", *value.exported)}
    if isinstance(value, pd.DataFrame):
        # A decision may have the name of a column, so the row's labels are kept apart from its numbers.
        labels = value.index.to_frame(index=False).to_dict("records")
        return _plain([{"row": label, **row} for label, row in zip(labels, value.to_dict("records"), strict=True)])
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, xr.DataArray):
        return _plain(value.to_dataframe("value")[["value"]] if value.ndim else value.item())
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
