"""Everything that an analysis found, for the page, the terminal and results.json alike."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.problem import ON_RANGES
from bayesnet.decision.sweep import Sweep
from bayesnet.decision.worth import Information, Ranking
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.exporting import as_json
from bayesnet.report.advice import Advice, advice_on, advice_on_control
from bayesnet.report.checklist import checklist
from bayesnet.results import Check, Result, ResultFrame, distinct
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
    sensitivity: dict[str, ResultFrame]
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
        found += [each for table in self.sensitivity.values() for each in table.warnings]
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
                "sensitivity": self.sensitivity,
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
