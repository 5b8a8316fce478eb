"""Everything that an analysis found, for the page, the terminal and results.json alike."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.decision.choice import Choice, Figure
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.information import Information, Ranking
from bayesnet.decision.problem import ON_RANGES
from bayesnet.decision.sweep import Sweep
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.report.advice import Advice, advice_on, advice_on_control
from bayesnet.report.checklist import checklist
from bayesnet.results import Check, Result, distinct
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
    rankings: list[Ranking]
    sweeps: list[Sweep]
    rivals: pd.DataFrame
    checks: dict[str, Check]
    idata: xr.DataTree
    elements: xr.DataTree  # its prior and posterior, with a variable for each element
    validations: dict[str, LeaveOneOut]
    provenance: dict
    scenarios: Any  # a result, if the spec has any
    sensitivity: dict[str, pd.DataFrame]
    exploration: dict[str, Any]
    tracking: dict[str, Any]
    discrepancies: dict[str, pd.DataFrame]

    @property
    def has_several_choices(self) -> bool:
        return sum(bool(each.options.decisions) for each in self.choices) > 1

    @cached_property
    def advice(self) -> list[Advice]:
        repeated = (
            [advice_on_control(self.tracking["action"], self.tracking["control"])] if "control" in self.tracking else []
        )
        return [*repeated, *(advice_on(self, each) for each in self.choices)]

    @cached_property
    def checklist(self) -> pd.DataFrame:
        return checklist(self.spec)

    @property
    def _parts(self) -> list:
        from bayesnet.report.sections import sections_of

        return [part for parts in sections_of(self).values() for part in parts]

    @property
    def figures(self) -> dict[str, Any]:
        """The report's Matplotlib figures, by their titles."""
        return {each.title: each.figure for each in self._parts if hasattr(each, "figure")}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables as it rounds them, by their titles."""
        return {
            each.title: pd.DataFrame(each.rows, columns=each.headers) for each in self._parts if hasattr(each, "rows")
        }

    @property
    def choices(self) -> list[Choice]:
        return list(self.comparison.choices.values()) if self.comparison else []

    @property
    def warnings(self) -> list[str]:
        results: list[Result] = [*self.choices, *self.information, *self.rankings, *self.sweeps, *self.checks.values()]
        results += [*filter(None, [self.scenarios]), *self.exploration.values(), *self.tracking.values()]
        found = [*self.fit_warnings, *(each for result in results for each in result.warnings)]
        found += [each for table in self.sensitivity.values() for each in table.attrs["warnings"]]
        on_ranges = sorted((each for each in found if each.startswith(ON_RANGES)), key=len)
        found = [each for each in found if each not in on_ranges] + on_ranges[-1:]
        return [*distinct(found), *self.spec.warnings]

    def to_json(self) -> str:
        return as_json(
            {
                "format": RESULTS_FORMAT,
                "name": self.spec.name,
                "seed": self.seed,
                "warnings": self.warnings,
                "notes": self.notes,
                "advice": [asdict(each) for each in self.advice],
                "decisions": {each.criterion: each for each in self.choices},
                "comparison": self.comparison,
                "information": self.information,
                "rankings": self.rankings,
                "sweeps": self.sweeps,
                "risk": {each.criterion: risk_of(each) for each in self.choices},
                "rivals": self.rivals,
                "checks": self.checks,
                "scenarios": self.scenarios,
                "sensitivity": {key: {"of": each.attrs["of"], "table": each} for key, each in self.sensitivity.items()},
                "exploration": self.exploration,
                "tracking": self.tracking,
                "discrepancies": self.discrepancies,
                "sources": self.checklist,
                "assumptions": self.spec.assumptions,
                "elicited": self.spec.elicited,
                **self.provenance,
            }
        )


def risk_of(choice: Choice) -> dict[str, pd.DataFrame] | None:
    if not choice.has_distributions:
        return None
    return {"profile": choice.risk_profile(), "cvar_95": choice.cvar(0.95), "dominance": choice.dominance()}


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return {key: _plain(getattr(value, key)) for key in ("warnings", *value.exported)}
    if isinstance(value, pd.DataFrame):
        # A decision may have the name of a column, so the row's labels are kept apart from its numbers.
        if isinstance(value.index, pd.RangeIndex) and not value.index.name:
            return _plain(value.to_dict("records"))
        labels = value.index.to_frame(index=False).to_dict("records")
        return _plain([{"row": label, **row} for label, row in zip(labels, value.to_dict("records"), strict=True)])
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, Figure):
        return value._asdict()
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
