"""A calibrated diagram, as users hold it. It only hands their questions on."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from bayesnet import estimates, prediction, refitting
from bayesnet.compiler.new_label import at_new_label
from bayesnet.decision import estimation, information, ranking, robustness, worth
from bayesnet.decision.choice import Choice
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.options import Option
from bayesnet.decision.sweep import Sweep, sweep
from bayesnet.diagram import Diagram
from bayesnet.errors import BayesnetError, announce, as_list, listing, whole_number
from bayesnet.files import PathLike, output_path, staged, write_whole
from bayesnet.inference import checks, emulator_checks, groups, storage, weighing
from bayesnet.inference.calibration import Calibration
from bayesnet.progress import waiting
from bayesnet.results import Check, ResultFrame
from bayesnet.scenarios import Scenarios
from bayesnet.spec.criteria import Definition, outcome_nodes
from bayesnet.workings import Workings

if TYPE_CHECKING:  # each is imported when it is first used, so that a plain decision need not wait for it
    from bayesnet.exploration.factors import Groups
    from bayesnet.exploration.relevance import Relevance
    from bayesnet.exploration.runs import Runs
    from bayesnet.exploration.simplifying import KnockOut, Screening
    from bayesnet.report.findings import Findings


@waiting("Opening the fit")
def open_fit(path: PathLike, *, code_folder: PathLike | None = None) -> "Fit":
    """Open a saved fit. `code_folder` is where its Python files are, if they have moved."""
    calibration, idata = storage.read(storage.fit_file(path), None if code_folder is None else Path(code_folder))
    fit = Fit(calibration)
    fit.idata = idata
    announce(fit.warnings)
    return fit


class Fit:
    def __init__(self, calibration: Calibration) -> None:
        self._workings = Workings(calibration)
        self._calibration, self._spec, self._forward = calibration, self._workings.spec, self._workings.forward

    @property
    def diagram(self) -> Diagram:
        return Diagram(self._calibration.model.declared, self._calibration.model)

    @property
    def seed(self) -> int:
        return self._calibration.seed

    @property
    def warnings(self) -> list[str]:
        """Trouble in the calibration or the emulators. It also stands on every result."""
        return self._workings.warnings

    @property
    def notes(self) -> list[str]:
        """How it was fitted."""
        how = [f"{listing(each.observations)}: fitted by {each.sampler}." for each in self._calibration.records]
        how = how or ["No data inform this diagram, so its posterior is its prior."]
        on_runs = [note for each in self._calibration.model.surrogates.values() for note in each.notes]
        return [*how, *self._calibration.notes, *on_runs]

    @cached_property
    @waiting("Replicating the data")
    def idata(self) -> xr.DataTree:
        """For ArviZ. Parameters keep their node names."""
        return groups.to_datatree(self._calibration, self._forward)

    def _population(self, given: float | None) -> float:
        return self._spec.population if given is None else worth.checked_population(given)

    @waiting("Predicting")
    def predict(
        self, node: str, given: Mapping[str, Any] | None = None, *, samples: int | None = None, new: str | None = None
    ) -> xr.DataArray:
        """Samples of a node or a formula, over `sample`, `row` (with `given`), its dimensions and its decisions.

        `given` sets nodes, to one value or to a list with one for each row. `new` names a dimension, to
        predict at a label of it that no data have seen.
        """
        is_formula = isinstance(node, str) and node not in self._spec.nodes
        nodes = outcome_nodes(self._spec, node) if is_formula else []
        forward, name = (self._forward.with_nodes(*nodes), nodes[-1].name) if nodes else (self._forward, node)
        forward = at_new_label(forward, name, new, given if given is not None else ()) if new else forward
        values = prediction.predict(forward, name, given, samples).rename(node)
        values.attrs["warnings"] = [*self.warnings, *values.attrs["warnings"]]
        announce(values.attrs["warnings"])
        return values

    @waiting("Estimating")
    def estimate(
        self,
        node: str | Sequence[str],
        loss: str | Callable = "squared",
        *,
        given: Mapping[str, Any] | None = None,
        weight: str | Callable | None = None,
        eigenspaces: bool = False,
        **settings: Any,
    ) -> estimation.Estimate:
        """The best point prediction of a node, or of several, for each row and option.

        `loss` is a name, with its `settings`, or a function of the action and the outcome.
        """
        samples = estimates.samples_of(self._forward, node, given)
        return self._workings.shown(
            estimation.estimate(samples, loss, estimates.read_weight(weight), eigenspaces, settings)
        )

    @waiting("Deciding")
    def decide(
        self,
        criterion: str | None = None,
        *,
        loss: Definition | None = None,
        utility: Definition | None = None,
        memory: str | None = None,
    ) -> Choice:
        """The best option by expected value. The name may be left out where there is one criterion.

        A `loss` or `utility` is a new criterion: a formula, a long form, or a function of nodes.
        """
        return self._workings.shown(self._workings.choice(criterion, loss, utility, memory))

    @waiting("Deciding")
    def compare(
        self,
        criteria: Sequence[str] | None = None,
        *,
        losses: Mapping[str, Definition] | None = None,
        utilities: Mapping[str, Definition] | None = None,
    ) -> Comparison:
        """The spec's criteria, or those named, and any new ones: each one's choice, and its regret under the others."""
        if not all(isinstance(each, Mapping | None) for each in (losses, utilities)):
            raise BayesnetError("name each new criterion, as in losses={'miss': 'abs(stock - demand)'}")
        names = [each.name for each in self._spec.criteria] if criteria is None else as_list(criteria)
        typed = [
            (section, *each)
            for section, new in (("losses", losses), ("utilities", utilities))
            for each in (new or {}).items()
        ]
        choices = [*map(self._workings.choice, names), *(Choice.of(self._workings.typed(*each)) for each in typed)]
        return self._workings.shown(Comparison.of(choices or [self._workings.choice(None)]))

    @waiting("Sweeping")
    def sweep(self, constant: str, values: Sequence[float], criterion: str | None = None) -> Sweep:
        """The choice at each value of a constant, where it switches, and each option's chance of being best."""
        problem, read_with = self._workings.choice(criterion).problem, partial(self._workings.read_with, constant)
        return self._workings.shown(sweep(problem, constant, values, self._calibration.evidence, read_with))

    @waiting("Valuing information")
    def value_of_information(
        self,
        known: str | Sequence[str] | None = None,
        criterion: str | None = None,
        *,
        size: int | None = None,
        population: float | None = None,
        paid_from: str | None = None,
        estimate: str | None = None,
        loss: Definition | None = None,
        utility: Definition | None = None,
        weight: str | Callable | None = None,
        **settings: Any,
    ) -> worth.Information:
        """What it is worth to know some nodes or studies before the first decision.

        With none named: every parameter, emulator and discrepancy, but no chance node. With
        `estimate`, it is the fall in the expected `loss` of predicting that node.
        """
        outputs = {
            each.name: list(each.outputs.values())
            for each in self._calibration.model.declared.sources
            if not each.field
        }
        names = None if known is None else [node for name in as_list(known) for node in outputs.get(str(name), [name])]
        population = self._population(population)
        if estimate is not None:
            if criterion or utility or paid_from:
                raise BayesnetError("estimate= is valued by its loss, so it takes no criterion, utility or paid_from")
            if isinstance(loss, Mapping):
                raise BayesnetError("the loss of an estimate is a name or a function")
            result = estimates.information_for_estimate(
                self._forward,
                estimate,
                names,
                loss=loss or "squared",
                weight=estimates.read_weight(weight),
                size=size,
                population=population,
                settings=settings,
            )
            return self._workings.shown(result)
        if settings or weight:
            raise BayesnetError(f"'{next(iter(settings), 'weight')}' is not an option here, except with estimate=")
        choice = self._workings.choice(criterion, loss, utility)
        return self._workings.shown(
            information.value_of_information(choice, names, size=size, population=population, paid_from=paid_from)
        )

    @waiting("Valuing information")
    def rank_information(
        self,
        groups: Sequence[str | Sequence[str]] | None = None,
        criterion: str | None = None,
        *,
        by: str | None = None,
        population: float | None = None,
    ) -> worth.Ranking:
        """Each unknown and each study, or each of some groups, by its value net of cost.

        With `by`, the labels of that dimension, by the value of knowing its parameters (or those named) there.
        """
        lists = None if groups is None else [as_list(each) for each in as_list(groups)]
        if by is not None:
            names = None if lists is None else [name for each in lists for name in each]
            return self._workings.shown(
                ranking.rank_by_label(self._workings.choice(criterion), by, names, self._population(population))
            )
        return self._workings.shown(ranking.rank(self._workings.choice(criterion), lists, self._population(population)))

    @waiting("Valuing information")
    def study_size(
        self,
        study: str | Sequence[str],
        sizes: Sequence[int] | None = None,
        criterion: str | None = None,
        *,
        population: float | None = None,
    ) -> worth.Ranking:
        """A study's net value at each size, and the best size. By default, from an eighth of its own to 16 times it."""
        return self._workings.shown(
            ranking.study_sizes(self._workings.choice(criterion), as_list(study), sizes, self._population(population))
        )

    @waiting("Finding what matters")
    def sensitivity(
        self,
        outcome: str,
        method: str = "sobol",
        *,
        option: Option | None = None,
        against: Option | str | None = None,
        given: Mapping[str, Any] | None = None,
        groups: "Groups | None" = None,
        samples: int | None = None,
    ) -> ResultFrame:
        """A row for each factor of an outcome, by "sobol", "morris" or "delta"; or the error "budget".

        It is taken under `option`, by default the best. With `against`, another option or "runner-up", it is of
        the gap between the two.
        """
        from bayesnet.exploration.sensitivity import sensitivity

        samples = samples if samples is None else whole_number("samples", samples, 1)
        return sensitivity(self._workings.target(outcome, option, against, given), method, groups, samples).announced()

    @waiting("Screening")
    def screen(
        self,
        outcome: str,
        lose: float = 0.01,
        *,
        option: Option | None = None,
        against: Option | str | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> "Screening":
        """The factors that can be fixed at the cost of no more than this share of an outcome's variance."""
        from bayesnet.exploration.simplifying import screen

        return screen(self._workings.target(outcome, option, against, given), lose).announced()

    @waiting("Simulating")
    def knock_out(
        self,
        member: str,
        outcome: str,
        *,
        value: float | None = None,
        within: str | None = None,
        option: Option | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> "KnockOut":
        """What becomes of an outcome when a stock or a flow is held: everywhere, or only `within` another's formula."""
        from bayesnet.exploration.simplifying import knock_out

        return knock_out(self._workings.target(outcome, option, None, given), member, value, within).announced()

    @waiting("Finding what matters")
    def relevant_data(
        self,
        outcome: str,
        *,
        option: Option | None = None,
        against: Option | str | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> "Relevance":
        """How far each observation and study responds to the factors that drive an outcome, before any calibration."""
        from bayesnet.exploration.relevance import relevance

        return relevance(self._workings.target(outcome, option, against, given, prior=True)).announced()

    @waiting("Running the ensemble")
    def explore(
        self,
        samples: int = 10_000,
        *,
        outcomes: str | Sequence[str] | None = None,
        policies: int | Sequence[Option] | None = None,
        scheduler: str | None = None,
    ) -> "Runs":
        """An ensemble of runs, each under every policy. By default the outcomes are all nodes that are one number."""
        from bayesnet.exploration.runs import explore

        return self._workings.shown(explore(self._forward, samples, outcomes, policies, scheduler, self.seed))

    @waiting("Taking in the new rows")
    def update(self, data: Mapping[str, Any], *, whole: bool | None = None) -> refitting.Update:
        """A new fit with more rows for some observations, and whether the decisions change. Rows count only once.

        `whole` says whether the tables hold the old rows too, where that is not plain.
        """
        return refitting.update(self, self._workings, data, whole)

    @waiting("Comparing scenarios")
    def scenarios(self, names: Sequence[str] | None = None, *, predict: Sequence[str] | str = ()) -> Scenarios:
        """This fit beside one for each scenario, with the same seed: their choices, and any predictions."""
        return refitting.scenarios(self, self._workings, None if names is None else as_list(names), as_list(predict))

    @cached_property
    def decisions_in_brief(self) -> dict[str, dict]:
        """What a saved fit records, so that it can be compared with another even when its code has changed."""
        found: dict[str, dict] = {}
        for each in self._workings.decided:
            try:
                choice = self._workings.choice(each.name)
                found[each.name] = choice.in_brief
            except BayesnetError as error:
                found[each.name] = {"error": f"no decision was reached under '{each.name}': {error}"}
        return found

    @property
    def request(self) -> dict[str, Any]:
        """The arguments of `Diagram.fit` that make another fit as this one was made."""
        calibration = self._calibration
        return {
            "seed": calibration.seed,
            "draws": calibration.posterior.draws,
            "chains": calibration.posterior.chains,
            "sampler": "laplace" if any("laplace" in each.sampler for each in calibration.records) else "auto",
            "observations": [each.name for each in calibration.evidence],
        }

    @property
    def provenance(self) -> dict:
        """The seed, the versions that made this fit, and the SHA-256 of each file that it was read from."""
        document = self._spec.document
        return {
            "seed": self.seed,
            "versions": self._calibration.versions,
            "inputs": document.input_digests,
            "code": document.code_digests,
        }

    @waiting("Summarising")
    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, spread and convergence."""
        announce(self.warnings)
        return checks.convergence(self._calibration, self.idata).table

    @waiting("Weighing the rivals")
    def rivals(self) -> pd.DataFrame:
        """Each state of each calibrated discrete parameter: its probability before and after, and its Bayes factor."""
        announce(self.warnings)
        return weighing.weigh(self._calibration, self._forward)

    @cached_property
    @waiting("Checking")
    def checks(self) -> dict[str, Check]:
        """The checks that apply to this fit, by name. Each has a `table`, and `warnings` if it failed."""
        calibration, idata = self._calibration, self.idata
        choices = [self._workings.choice(each.name) for each in self._workings.decided]
        found = {
            "convergence": checks.convergence(calibration, idata),
            "emulators": emulator_checks.check(calibration.model),
            "prior_predictive": checks.prior_predictive(calibration, idata),
            "leave_one_out": checks.leave_one_out(calibration, idata),
            "conflict": checks.conflict(calibration),
            "learning": checks.learning(calibration, idata),
            "power_scaling": robustness.power_scaling(choices),
        }
        return {name: check for name, check in found.items() if len(check.table)}

    @cached_property
    @waiting("Gathering the findings")
    def findings(self) -> "Findings":
        """All that the report shows."""
        from bayesnet.gathering import gather

        return gather(self, self._workings)

    @waiting("Writing the report")
    def report(self, path: PathLike) -> Path:
        """Write the report, as one HTML file that needs nothing else."""
        from bayesnet.report.page import render

        return write_whole(output_path(path, "a report", ".html"), render(self.findings))

    @waiting("Saving")
    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which ArviZ and `open_fit` open."""
        path = output_path(path, "a fit", ".nc")
        with staged(path.parent) as scratch:
            storage.write(self._calibration, self.idata, self.decisions_in_brief, scratch / path.name, path.parent)
        return path

    @waiting("Writing the report and its files")
    def write(self, folder: PathLike) -> Path:
        """Write report.html, results.json and fit.nc. If any of them fails, none replaces an earlier one."""
        folder = Path(folder)
        with staged(folder) as scratch:
            write_whole(scratch / "results.json", self.findings.to_json())
            storage.write(self._calibration, self.idata, self.decisions_in_brief, scratch / "fit.nc", folder)
            self.report(scratch / "report.html")
        return folder

    def __repr__(self) -> str:
        shown = [f"Warning: {each}" for each in self.warnings]
        return "\n".join([*shown, f"Fit of {self._spec.name}, with seed {self.seed}.", *self.notes])
