"""An ensemble of a diagram's runs, and the questions that make more of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.arrays import Named
from bayesnet.decision.options import Options
from bayesnet.decision.problem import ON_RANGES, range_warnings
from bayesnet.errors import BayesnetError, as_list, listing, whole_number
from bayesnet.exploration import behaviour, directed, policies, robust, stress
from bayesnet.exploration.behaviour import Clusters, Envelope
from bayesnet.exploration.ensemble import Ensemble
from bayesnet.exploration.factors import factors_of, value_nodes
from bayesnet.exploration.robust import Front, Measure, Robustness
from bayesnet.exploration.stress import Stress
from bayesnet.exploration.table import Policy, RunTable
from bayesnet.progress import waiting
from bayesnet.results import Result, distinct
from bayesnet.samples import Simulator
from bayesnet.spec.criteria import outcome_nodes
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Constraint, Decision, Evidence, Node, Random, Role, Study
from bayesnet.spec.system import TIME

type Names = str | Sequence[str]

_MOST_ELEMENTS, _MOST_CELLS_OF_SERIES, _MOST_CELLS = 50, 16_000_000, 300_000_000
_MOST_LABELS_OF_A_PARAMETER, _MOST_TIMES_GROUPED = 300, 200
_NOT_OUTCOMES = (Role.CONSTANT, Role.PARAMETER, Role.CHANCE, Role.DECISION)


def _single_outcomes(spec: Spec) -> list[str]:
    values = [node for node in spec.nodes.values() if not isinstance(node, Evidence | Study | Block) and not node.owner]
    return [node.name for node in values if node.role not in _NOT_OUTCOMES and not spec.dims[node.name]]


def _with_outcomes(simulator: Simulator, texts: Sequence[str]) -> tuple[Simulator, dict[str, str]]:
    """With a node for each text that is a formula, and the node's name by the text."""
    names = {}
    for text in texts:
        *parts, node = outcome_nodes(simulator.spec, text)
        simulator, names[text] = simulator.with_nodes(*parts, node), node.name
    return simulator, names


def _is_kept(spec: Spec, node: Node) -> bool:
    is_lasting = node.role is Role.PARAMETER and TIME not in spec.dims[node.name]
    return spec.size(node.name) <= (_MOST_LABELS_OF_A_PARAMETER if is_lasting else _MOST_ELEMENTS)


def explore(
    simulator: Simulator, samples: int, outcomes: Names | None, chosen: Any, scheduler: str | None, seed: int
) -> "Runs":
    if not (texts := _single_outcomes(simulator.spec) if outcomes is None else as_list(outcomes)):
        raise BayesnetError(
            "the spec has no outcome that is one number; name some, as in outcomes=['max(model.stock)']"
        )
    simulator, names = _with_outcomes(simulator, texts)
    spec, runs = simulator.spec, np.arange(whole_number("samples", samples, 1))
    if shaped := [text for text, name in names.items() if spec.dims[name]]:
        raise BayesnetError(f"an outcome is one number, but '{shaped[0]}' has dimensions; see its envelope instead")
    options = policies.chosen(spec.of_type(Decision), chosen, seed)
    factors = [each.name for each in value_nodes(spec, list(spec.nodes)) if _is_kept(spec, each)]
    above = factors_of(simulator, list(names.values()))
    if (cells := len(runs) * (options.count * len(names) + sum(map(spec.size, factors)))) > _MOST_CELLS:
        raise BayesnetError(
            f"these runs would hold {cells:,} values, and the limit is {_MOST_CELLS:,}; name fewer outcomes"
        )
    ensemble = Ensemble(simulator, scheduler)
    values = ensemble.simulate(list(dict.fromkeys([*factors, *names.values()])), runs, options)
    columns = {
        element: values[name].reshape(*values[name].shape[:2], -1)[..., index]
        for name in factors
        for index, element in enumerate(spec.element_names(name))
    }
    plain = (*columns, *(text for text, name in names.items() if text == name), *spec.labels)
    labels = {name: each for name in plain if (each := spec.labels.get(name.partition("[")[0]))}
    found = Runs(
        factor_values=columns,
        outcome_values={text: values[name] for text, name in names.items()},
        labels=labels,
        worlds=ensemble.worlds(runs),
        options=options,
        ensemble=ensemble,
        seed=seed,
        unlisted=[
            name
            for name, each in above.items()
            if each.kind != "chance" and name not in factors and name not in spec.modules
        ],
    )
    later = [each.name for stage in spec.stages[1:] for each in stage.decisions]
    found.warnings = [
        *found._failure_warnings(
            {text: ensemble.causes[name] for text, name in names.items() if name in ensemble.causes}
        ),
        *ensemble.warnings,
        *range_warnings(spec.upstream(names.values())),
        *[f"Here {listing(later or [''])} is fixed beforehand, and takes no notice of what it observes."] * bool(later),
    ]
    return found


@dataclass(kw_only=True, repr=False, eq=False)
class Runs(RunTable):
    ensemble: Ensemble
    seed: int

    @property
    def _spec(self) -> Spec:
        return self.ensemble.simulator.spec

    def _about(self, texts: Sequence[str]) -> tuple[Ensemble, dict[str, str]]:
        simulator, names = _with_outcomes(self.ensemble.simulator, texts)
        return Ensemble(simulator, self.ensemble.scheduler), names

    def _shown[T: Result](self, result: T, *more: str, on_ranges: bool = True) -> T:
        own = [each for each in self.warnings if on_ranges or not each.startswith(ON_RANGES)]
        result.warnings = distinct([*result.warnings, *more, *own])
        return result.announced()

    def _values(self, outcome: str) -> np.ndarray:
        """What the columns cannot give is simulated again, in the same worlds."""
        try:
            return super()._values(outcome)
        except BayesnetError:
            ensemble, names = self._about([outcome])
        if ensemble.simulator.spec.dims[name := names[outcome]] or name in self.labels:
            raise BayesnetError(f"'{outcome}' is not one number; reduce it, as with max or final, or compare it")
        return ensemble.simulate([name], np.arange(self.runs), self.options)[name]

    def _under(self, option: Policy) -> Options:
        return Options.listed(self.options.decisions, self.options.rows[[self._position(option)]])

    @waiting("Simulating")
    def series(self, node: str, runs: Sequence[int] | None = None, *, option: Policy = None) -> xr.DataArray:
        """A node or a formula over `run`, `policy` and its own dimensions: in the runs named, or as many as fit."""
        (ensemble, names), options = self._about([node]), self.options if option is None else self._under(option)
        spec, name = ensemble.simulator.spec, names[node]
        most = max(_MOST_CELLS_OF_SERIES // (spec.size(name) * options.count), 100)
        numbers = np.arange(min(self.runs, most)) if runs is None else np.array([self._run(each) for each in runs])
        values = ensemble.simulate([name], numbers, options)[name]
        coords: dict[str, Any] = {
            "run": numbers,
            "policy": [options.name(i) for i in range(options.count)] if values.shape[1] > 1 else ["any"],
        }
        coords |= {dim: list(spec.coords[dim].labels) for dim in spec.dims[name]}
        attrs = {"warnings": ensemble.warnings} | ({"units": spec[name].unit} if spec[name].unit else {})
        return xr.DataArray(spec.readable(name, values), coords, list(coords), node, attrs)

    def _finite_series(self, node: str, option: Policy) -> tuple[xr.DataArray, list[str]]:
        values = self.series(node, option=option)
        if values.dtype.kind != "f":
            raise BayesnetError(f"'{node}' is a label, not a number; compare it with one")
        finite = np.isfinite(values.to_numpy()).reshape(len(values), -1).all(axis=1)
        if not finite.any():
            raise BayesnetError(f"'{node}' is not finite in any run")
        lost = [f"{np.count_nonzero(~finite):,} runs give no finite {node}, and were left out."] * (not finite.all())
        return values if finite.all() else values[finite], [*lost, *values.attrs["warnings"]]

    @waiting("Summarising")
    def envelope(self, node: str, *, option: Policy = None) -> Envelope:
        """The extremes and quantiles of a series. For a condition, its mean is the share of runs at risk."""
        return self._shown(Envelope.of_runs(*self._finite_series(node, option)))

    @waiting("Grouping the runs")
    def cluster(self, node: str, count: int | None = None, *, by: str = "shape", option: Policy = None) -> Clusters:
        """Group the runs by how a series behaves."""
        values, warnings = self._finite_series(node, self._position(option))
        if values.ndim < 3:
            raise BayesnetError(f"'{node}' is not a series; to group runs by single numbers, use representatives")
        step = -(-values.sizes.get(TIME, 1) // _MOST_TIMES_GROUPED)
        some = values.isel({TIME: slice(None, None, step)}, missing_dims="ignore")
        features = behaviour.shapes(some.to_numpy().reshape(len(values), -1), by)
        labels, table = behaviour.grouped(features, values["run"].to_numpy(), count and whole_number("count", count, 1))
        return self._shown(
            Clusters(of=f"the {by} of {node}", labels=labels, table=table, series=values[:, 0]), *warnings
        )

    def _goals(self, minimise: Names, maximise: Names) -> tuple[Ensemble, directed.Goals]:
        signs = dict.fromkeys(as_list(minimise), 1) | dict.fromkeys(as_list(maximise), -1)
        if not (signs := signs or {each.name: -each.sign for each in self._spec.criteria}):
            raise BayesnetError("say what to aim for, with minimise= or maximise=")
        ensemble, names = self._about(list(signs))
        for text in (text for text, name in names.items() if ensemble.simulator.spec.dims[name] or name in self.labels):
            raise BayesnetError(f"an objective is one number, and '{text}' is not")
        return ensemble, {text: (names[text], sign) for text, sign in signs.items()}

    def _searchable(self, names: Sequence[str]) -> list[str]:
        """The ranges and rival structures above some nodes, or with none, the parameters that no data inform."""
        simulator = self.ensemble.simulator
        free = [each for each in self._spec.of_type(Random, self._spec.upstream(names)) if each.role is Role.PARAMETER]
        free = [
            each
            for each in free
            if not (
                each.is_raw
                or each.owner
                or self._spec.size(each.name) > _MOST_ELEMENTS
                or each.name in simulator.informed
            )
        ]
        return [each.name for each in [each for each in free if each.is_range or each.states] or free]

    @waiting("Searching")
    def search(
        self, minimise: Names = (), maximise: Names = (), *, over: Names | None = None, option: Policy = None
    ) -> Front:
        """The factors' values that make some outcomes least or greatest, under one policy."""
        ensemble, goals = self._goals(minimise, maximise)
        above = [each.name for each in ensemble.simulator.spec.upstream(name for name, _ in goals.values())]
        names = (
            self._searchable([each for each in above if each in self._spec.nodes]) if over is None else as_list(over)
        )
        if not names:
            raise BayesnetError("no range or uncalibrated parameter bears on this; name the nodes to search with over=")
        is_decided = any(each.name in above for each in self.options.decisions)
        values = self.options.values_at(self._position(option)) if is_decided else {}
        fixed = {each.name: Named(np.asarray(value)) for each, value in values.items()}
        return self._shown(directed.extremes(ensemble.simulator, goals, names, fixed, self.seed), on_ranges=False)

    @waiting("Comparing the policies")
    def robustness(self, minimise: Names = (), maximise: Names = (), *, satisfice: str | None = None) -> Robustness:
        """The policies by their mean, worst case and regret, and by the share of runs in which `satisfice` holds."""
        if len(goals := self._goals(minimise, maximise)[1]) > 1 or self.options.count < 2:
            raise BayesnetError("robustness compares two policies or more, by one outcome: give minimise= or maximise=")
        (text, (_, sign)), wide = next(iter(goals.items())), np.zeros(self.options.count)
        values, met = self._values(text) + wide, None if satisfice is None else self._values(satisfice) + wide
        if met is not None and not np.isin(met[np.isfinite(met)], (0, 1)).all():
            raise BayesnetError(f"satisfice is a condition, such as '{text} < 10'")
        limits = self._spec.of_type(Constraint)
        # These runs are a sample, so a policy that lies right at a limit may seem to be just beyond it.
        doubt = sum(3 * np.sqrt(each.probability * (1 - each.probability) / self.runs) for each in limits)
        allowed = (
            directed.shortfall(limits, {each.name: self._values(each.name) for each in limits}, len(wide)) <= doubt
        )
        finite = np.isfinite(values + (0 if met is None else met)).all(axis=1)
        if not allowed.any() or not finite.any():
            raise BayesnetError(
                "no policy meets the constraints"
                if finite.any()
                else f"no run gives a finite {text} under every policy"
            )
        met = None if met is None else met[finite]
        found = robust.robustness(text, sign, values[finite], met, allowed, self.worlds[finite], self.options)
        lost = f"{np.count_nonzero(~finite):,} runs give no finite {text} under some policy, and were left out for all."
        return self._shown(found, *[lost] * (not finite.all()))

    @waiting("Searching")
    def optimise(
        self, minimise: Names = (), maximise: Names = (), *, by: Measure = "mean", samples: int = 400
    ) -> Front:
        """Search the decisions on some of these runs, and judge the result on fresh ones."""
        ensemble, goals = self._goals(minimise, maximise)
        runs = np.arange(whole_number("samples", samples, 1))
        unseen = -(-max(self.runs, samples) // ensemble.per_round) * ensemble.per_round
        return self._shown(
            directed.optimise(
                replace(ensemble, scheduler=None, checks_step=False), goals, self.options, by, runs, unseen, self.seed
            )
        )

    @waiting("Trying the extremes")
    def stress(self, impossible: Names = ()) -> Stress:
        """Where an outcome is not finite, or one of the `impossible` conditions holds at any time or label."""
        conditions = {text: f"max({text})" if self._is_shaped(text) else text for text in as_list(impossible)}
        ensemble, names = self._about([*self.outcome_values, *conditions.values()])
        over = self._searchable(_single_outcomes(self._spec) + [each.name for each in self._spec.parameters])
        points, there = stress.at_corners(ensemble.simulator, list({*names.values()}), over, self.options)
        checks = {
            f"{text} is not finite": (~np.isfinite(each), ~np.isfinite(there[names[text]]))
            for text, each in self.outcome_values.items()
        }
        checks |= {text: (self._values(own) > 0, there[names[own]] > 0) for text, own in conditions.items()}
        rows, corners = {}, []
        for check, (in_runs, at_corners) in checks.items():
            failing, failed = np.flatnonzero(in_runs.any(axis=1)), at_corners.any(axis=1)
            where = stress.located(self._cases(in_runs.astype(float), None))
            rows[check] = len(failing), int(failed.sum()), failing[0] if len(failing) else None, where
            corners.append(points[failed].set_axis(pd.Index([check] * failed.sum(), name="check")))
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="check"), ["runs", "corners", "first_run", "where"])
        return self._shown(
            Stress(table=table.astype({"first_run": "Int64"}), corners=pd.concat(corners)), on_ranges=False
        )

    def _is_shaped(self, text: str) -> bool:
        ensemble, names = self._about([text])
        return bool(ensemble.simulator.spec.dims[names[text]])

    def _run(self, run: int) -> int:
        if whole_number("a run", run, 0) >= self.runs:
            raise BayesnetError(f"the runs are numbered from 0 to {self.runs - 1}, so there is no run {run}")
        return run

    @waiting("Simulating")
    def replay(self, run: int, *, option: Policy = None) -> xr.Dataset:
        """Every node in one run."""
        spec = self._spec
        nodes = [node for node in spec.nodes.values() if not isinstance(node, Evidence | Study | Block)]
        shown = [node for node in nodes if not node.owner or node.name in spec.series]
        names = [node.name for node in shown if node.name not in spec.coords and not node.name.startswith("(")]
        values = Ensemble(self.ensemble.simulator).simulate(names, np.array([self._run(run)]), self._under(option))
        coords: Mapping[str, Any] = {dim: list(spec.coords[dim].labels) for name in names for dim in spec.dims[name]}
        return xr.Dataset(
            {name: (spec.dims[name], spec.readable(name, values[name][0, 0, ...])) for name in names}, coords
        )
