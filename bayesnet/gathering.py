"""Ask a fit every question that its spec supports, for the report."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.arrays import ROW, Named
from bayesnet.decision import ranking
from bayesnet.decision.choice import Choice
from bayesnet.diagram import Diagram
from bayesnet.errors import BayesnetError, BayesnetWarning
from bayesnet.exploration.sensitivity import sensitivity
from bayesnet.inference import emulator_checks, groups
from bayesnet.numbers import rounded
from bayesnet.report.findings import Findings
from bayesnet.results import ResultFrame, bands_of
from bayesnet.samples import SAMPLE, Sampling
from bayesnet.spec.new_rows import with_only
from bayesnet.spec.nodes import Computed, Decision, Function, Random, Role
from bayesnet.spec.system import Stock
from bayesnet.targets import RUNNER_UP
from bayesnet.workings import Workings

if TYPE_CHECKING:
    from bayesnet.fit import Fit

_HORIZON = 6  # the same for the action that is advised and for the policy that is judged
_MOST_CRITERIA, _MOST_FACTORS, _MOST_SERIES, _MOST_POLICIES, _RUNS = 3, 30, 3, 12, 3_000


@contextmanager
def _noting(skipped: list[str], what: str) -> Iterator[None]:
    try:
        yield
    except BayesnetError as error:
        skipped.append(f"{what} is left out: {error}.")


def _sensitivity(workings: Workings, choices: list[Choice], skipped: list[str]) -> dict[str, ResultFrame]:
    """The budget of each criterion under its best option, and the factors of the first one's lead over the next."""
    found = {}
    usable = [each for each in choices[:_MOST_CRITERIA] if each.problem.unknowns and not each.problem.is_sequential]
    for choice in usable:
        name, rival = choice.criterion, RUNNER_UP if choice.solution.allowed.mask.sum() > 1 else None
        with suppress(BayesnetError):  # an outcome that does not vary
            own = workings.target(name).rough()
            found[f"budget of {name}"] = sensitivity(own, "budget")
            if choice is usable[0] and len(own.factors) > _MOST_FACTORS:
                skipped.append(
                    f"The {len(own.factors)} factors of {name} were not ranked; `bayesnet sensitivity` ranks them."
                )
            elif choice is usable[0] and len(own.factors) > 1:
                found[f"factors of {name}"] = sensitivity(workings.target(name, against=rival).rough(), "sobol")
    for key in [key for key, table in found.items() if any("the variance of" in each for each in table.warnings)]:
        skipped.append(
            f"The variance of {found.pop(key).attrs['of']} lies in rare events, so it was not split by source."
        )
    return found


def _exploration(fit: "Fit", workings: Workings, choices: list[Choice], skipped: list[str]) -> dict[str, Any]:
    """Envelopes of any dynamics; and where there are ranges, the worst tenth of the runs and the robust options."""
    spec, found = workings.spec, dict[str, Any]()
    has_ranges = any(each.is_range for each in spec.of_type(Random))
    if not (has_ranges or spec.series) or workings.is_controlled:
        return found
    with _noting(skipped, "The exploration"):
        if any(each.problem.is_sequential for each in choices):
            raise BayesnetError("its runs would fix the later decisions beforehand, which the policy does not")
        leading = [
            (c.best | c.options[int(i)])
            for c in choices
            for i in (c.solution.position, *c.leading(4))
            if c.options.decisions
        ]
        policies = [each for index, each in enumerate(leading) if each not in leading[:index]][:_MOST_POLICIES]
        stocks = [name for name in spec.series if isinstance(spec[name].expression.system.members[name], Stock)]  # type: ignore[attr-defined]
        outcomes = [each.criterion for each in choices] or None
        runs = fit.explore(_RUNS, outcomes=outcomes, policies=policies or (1 if spec.of_type(Decision) else None))
        found |= {"runs": runs} if not choices or len(runs.failures) else {}
        found |= {f"envelope of {name}": runs.envelope(name, option=0) for name in stocks[:_MOST_SERIES]}
        for choice in choices[:_MOST_CRITERIA] if has_ranges else ():
            name, goal = choice.criterion, "maximise" if choice.maximise else "minimise"
            at = policies.index(own) if (own := choice.best) in policies else 0
            if runs.options.count > 1:
                found[f"robustness under {name}"] = runs.robustness(**{goal: name})
            values = runs.outcome_values[name][:, at % runs.outcome_values[name].shape[1]]
            edge = rounded(np.nanquantile(values, 0.1 if choice.maximise else 0.9), np.nanstd(values) / 20).replace(
                ",", ""
            )
            with suppress(BayesnetError):  # too few runs lie beyond it
                found[f"the worst cases of {name}"] = runs.discover(
                    f"{name} {'<' if choice.maximise else '>'} {edge}", 0.7, option=at
                )
    return found


def _tracking(fit: "Fit", workings: Workings, skipped: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if workings.is_controlled or (
        workings.calibration.evidence and any(each.is_process_noise for each in workings.spec.of_type(Random))
    ):
        with _noting(skipped, "The filter, with what follows from it,"):
            as_fitted = Diagram(with_only(fit.diagram.spec, fit.request["observations"]))
            state = found["states"] = as_fitted.assimilate(seed=fit.seed)
            found |= {"scores": state.scores()} if state.record.forecasts else {}
            if workings.is_controlled:
                name = workings.spec.criteria[0].name
                found["action"] = state.act(criterion=name, horizon=_HORIZON)
                found["control"] = state.control(name, horizon=_HORIZON, truths=100)
    return found


def _discrepancies(workings: Workings) -> dict[str, pd.DataFrame]:
    """What each calibrated discrepancy adds, along its first input and with any others at their medians."""
    spec, found = workings.spec, {}
    for node in spec.with_role(Role.DISCREPANCY):
        process = spec[f"{node.name}.process"]
        sites = workings.calibration.posterior.sites.get(process.name)
        names = [each.bare_name for each in process.arguments.values()] if isinstance(process, Function) else []
        if (
            sites is None
            or not names
            or None in names
            or spec.dims[node.name]
            or any(name in spec.labels or spec.reason_not_to_set(str(name)) for name in names)
        ):
            continue
        seen = sites.inputs.reshape(-1, len(names))
        along = np.linspace(seen[:, 0].min(), seen[:, 0].max(), 25)
        given = {str(name): Named(np.asarray(np.median(each))) for name, each in zip(names, seen.T, strict=True)}
        given[str(names[0])] = Named(along, (ROW,))
        for each in spec.of_type(Decision, spec.upstream([node.name], given)):
            given[each.name] = Named(np.asarray(each.in_force))
        own = [name for name in node.inputs if name.endswith(".process")]  # with any that it shares
        runs = [
            workings.forward.run([node.name], given | more, Sampling(thin=16))
            for more in ({}, dict.fromkeys(own, Named(np.zeros(()))))
        ]
        added = np.subtract(*(each.values[node.name].over((SAMPLE, ROW)) for each in runs))
        table = bands_of(added, pd.Index(along, name=names[0]))
        table.attrs = {"of": node.name, "unit": node.unit}
        found[node.name] = table
    return found


def gather(fit: "Fit", workings: Workings) -> Findings:
    """Its results keep their warnings, which the report shows, so none is raised on the way."""
    with warnings.catch_warnings(action="ignore", category=BayesnetWarning):
        comparison = fit.compare() if workings.decided else None
        choices = list(comparison.choices.values()) if comparison else []
        perfect, rankings, skipped = ranking.overview(choices)
        scenarios = None
        with _noting(skipped, "The comparison of scenarios"):
            scenarios = fit.scenarios() if fit.diagram.scenarios and comparison else None
        sweeps = [
            fit.sweep(node.name, node.sweep, choice.criterion)
            for node in workings.spec.of_type(Computed)
            for choice in choices
            if node.sweep and choice.problem.decisions
        ]
        return Findings(
            sensitivity=_sensitivity(workings, choices, skipped),
            exploration=_exploration(fit, workings, choices, skipped),
            tracking=_tracking(fit, workings, skipped),
            discrepancies=_discrepancies(workings),
            spec=workings.calibration.model.declared,
            seed=fit.seed,
            notes=[*fit.notes, *skipped],
            fit_warnings=fit.warnings,
            comparison=comparison,
            information=perfect,
            rankings=rankings,
            sweeps=sweeps,
            rivals=fit.rivals(),
            checks=fit.checks,
            idata=fit.idata,
            elements=xr.DataTree.from_dict({key: groups.by_element(fit.idata[key]) for key in ("prior", "posterior")}),
            validations=emulator_checks.validations(workings.calibration.model),
            provenance=fit.provenance,
            scenarios=scenarios,
        )
