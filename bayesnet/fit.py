"""A calibrated diagram, as users hold it. It only hands their questions on."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayesnet import prediction
from bayesnet.compiler.forward import Forward
from bayesnet.decision import comparison, information, robustness, solving
from bayesnet.decision.choice import Choice
from bayesnet.decision.problem import Problem
from bayesnet.diagram import Diagram
from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.files import PathLike, output_path, staged, write_whole
from bayesnet.inference import checks, groups, storage, weighing
from bayesnet.inference.calibration import Calibration
from bayesnet.report.findings import Findings
from bayesnet.results import Check, Result, announce


def open_fit(path: PathLike, *, code_folder: PathLike | None = None) -> "Fit":
    """Open a saved fit. `code_folder` is where its Python files are, if they have moved."""
    path = Path(path, "fit.nc") if Path(path).is_dir() else Path(path)
    calibration, idata = storage.read(path, None if code_folder is None else Path(code_folder))
    fit = Fit(calibration)
    fit.idata = idata
    announce(fit.warnings)
    return fit


class Fit:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._spec = calibration, calibration.model.spec
        self._forward = Forward(calibration.model, calibration.posterior, calibration.seed)
        self._problems: dict[str, Problem] = {}
        self._choices: dict[str, Choice] = {}

    @property
    def diagram(self) -> Diagram:
        return Diagram(self._spec)

    @property
    def seed(self) -> int:
        return self._calibration.seed

    @cached_property
    def warnings(self) -> list[str]:
        """Trouble in the calibration or the emulators. It also stands on every result."""
        return [*self._calibration.warnings, *checks.emulators(self._calibration.model).warnings]

    @property
    def notes(self) -> list[str]:
        """How it was fitted."""
        how = [f"{listing(each.observations)}: fitted by {each.sampler}." for each in self._calibration.records]
        return [*how, *self._calibration.notes] or ["No data inform this diagram, so its posterior is its prior."]

    @cached_property
    def idata(self) -> xr.DataTree:
        """For ArviZ. Parameters keep their node names."""
        return groups.to_datatree(self._calibration, self._forward)

    def _shown[T: Result](self, result: T) -> T:
        result.warnings = list(dict.fromkeys([*self.warnings, *result.warnings]))
        announce(result.warnings)
        return result

    def _problem(self, criterion: str | None) -> Problem:
        criteria = {each.name: each for each in self._spec.criteria}
        if not criteria:
            raise BayesnetError("the spec has no utilities or losses to decide by; add one")
        if criterion is None and len(criteria) > 1:
            raise BayesnetError(f"name the criterion: the spec has {listing(criteria)}")
        name = next(iter(criteria)) if criterion is None else criterion
        if not isinstance(name, str) or name not in criteria:
            raise BayesnetError(f"there is no utility or loss '{name}'; {suggestion(name, criteria)}")
        return self._problems.setdefault(name, Problem(self._forward, criteria[name]))

    def predict(self, node: str, given: Mapping[str, Any] | None = None, *, samples: int | None = None) -> xr.DataArray:
        """Samples of a node, over `sample`, `row` (with `given`) and each decision that it depends on.

        `given` sets nodes, to one value or to a list with one for each row.
        """
        values = prediction.predict(self._forward, node, given, samples)
        values.attrs["warnings"] = [*self.warnings, *values.attrs["warnings"]]
        announce(values.attrs["warnings"])
        return values

    def decide(self, criterion: str | None = None) -> Choice:
        """The best option by expected value. The name may be left out where there is one criterion."""
        problem = self._problem(criterion)
        if problem.criterion.name not in self._choices:
            self._choices[problem.criterion.name] = solving.decide(problem)
        return self._shown(self._choices[problem.criterion.name])

    def compare(self) -> comparison.Comparison:
        """Every criterion's choice, side by side."""
        return self._shown(comparison.compare([self.decide(each.name) for each in self._spec.criteria]))

    def value_of_information(self, *, criterion: str | None = None) -> information.Information:
        """What it is worth to know every parameter, emulator and discrepancy before deciding."""
        return self._shown(information.value_of_information(self._problem(criterion)))

    def rivals(self) -> pd.DataFrame:
        """Each state of each discrete parameter: its probability before and after, and its Bayes factor."""
        announce(self.warnings)
        return weighing.weigh(self._calibration, self._forward)

    @cached_property
    def checks(self) -> dict[str, Check]:
        """The checks that apply to this fit, by name. Each has a `table`, and `warnings` if it failed."""
        calibration, idata = self._calibration, self.idata
        choices = [self.decide(each.name) for each in self._spec.criteria]
        found = {
            "convergence": checks.convergence(calibration, idata),
            "emulators": checks.emulators(calibration.model),
            "prior_predictive": checks.prior_predictive(calibration, idata),
            "leave_one_out": checks.leave_one_out(calibration, idata),
            "conflict": checks.conflict(calibration),
            "learning": checks.learning(calibration, self._forward, idata),
            "power_scaling": robustness.power_scaling(self._forward, [c for c in choices if c.options.count > 1]),
        }
        return {name: check for name, check in found.items() if len(check.table)}

    @cached_property
    def findings(self) -> Findings:
        """All that the report shows."""
        criteria = [each.name for each in self._spec.criteria]
        return Findings(
            spec=self._spec,
            seed=self.seed,
            notes=self.notes,
            fit_warnings=self.warnings,
            comparison=self.compare() if criteria else None,
            information=[
                self.value_of_information(criterion=name) for name in criteria if self._problem(name).decisions
            ],
            rivals=self.rivals(),
            checks=self.checks,
            idata=self.idata,
            validations={name: each.validation for name, each in self._calibration.model.emulators.items()},
            versions=storage.versions(),
        )

    def report(self, path: PathLike) -> Path:
        """Write the report, as one HTML file that needs nothing else."""
        from bayesnet.report.page import render

        return write_whole(output_path(path, "a report", ".html"), render(self.findings))

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which ArviZ and `open_fit` open."""
        path = output_path(path, "a fit", ".nc")
        with staged(path.parent) as scratch:
            storage.write(self._calibration, self.idata, scratch / path.name, path.parent)
        return path

    def write(self, folder: PathLike) -> Path:
        """Write report.html, results.json and fit.nc. If any of them fails, none replaces an earlier one."""
        folder = Path(folder)
        with staged(folder) as scratch:
            write_whole(scratch / "results.json", self.findings.to_json())
            storage.write(self._calibration, self.idata, scratch / "fit.nc", folder)
            self.report(scratch / "report.html")
        return folder

    def __repr__(self) -> str:
        warnings = [f"Warning: {each}" for each in self.warnings]
        return "\n".join([*warnings, f"Fit of {self._spec.name}, with seed {self.seed}.", *self.notes])
