"""A dynamic model that has taken in its data, as users hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.arrays import NUMPY
from bayesnet.assimilation import acting, control, storage, surveying, twins
from bayesnet.assimilation.acting import Action
from bayesnet.assimilation.control import Control, Trial, Tuning
from bayesnet.assimilation.halving import Halving
from bayesnet.assimilation.planning import Planner, repeated_decisions
from bayesnet.assimilation.running import Record, brought_up
from bayesnet.assimilation.scoring import Contest, Scores
from bayesnet.assimilation.setting import SMOOTHERS, Method, Setting, taken_so_far
from bayesnet.assimilation.space import StateSpace
from bayesnet.errors import BayesnetError, announce, suggestion, whole_number
from bayesnet.files import PathLike, output_path
from bayesnet.progress import track, waiting
from bayesnet.results import Result
from bayesnet.spec.criteria import named_criterion, outcome_nodes
from bayesnet.spec.graph import Spec
from bayesnet.spec.new_rows import with_rows
from bayesnet.spec.nodes import Role
from bayesnet.spec.parser import FormulaError, parse_formula
from bayesnet.spec.states import element_name
from bayesnet.spec.system import TIME
from bayesnet.threads import single_threaded


def assimilate(spec: Spec, method: Method, actions: Mapping[str, Any] | None) -> "Assimilation":
    space = StateSpace(spec)
    setting = Setting(space, method, taken_so_far(space, actions))
    return Assimilation.of(setting, brought_up(setting, Record()))


def is_controllable(spec: Spec) -> bool:
    """Whether it has a decision that repeats, measurements to steer it by, and nothing that control refuses."""
    if not (spec.series and len(spec.criteria) == 1 and spec.with_role(Role.OBSERVATION, Role.STUDY)):
        return False
    try:
        space = StateSpace(spec)
        setting = Planner(
            Setting(space, Method("enkf", 3, 0), taken_so_far(space, None)), spec.criteria[0], 1, 0
        ).setting
    except BayesnetError:
        return False
    return setting.last < len(space.times) - 1 and all(TIME in each.dims for each in space.decisions)


@waiting("Opening the filter")
def open_filter(path: PathLike, *, code_folder: PathLike | None = None) -> "Assimilation":
    """Open what `Assimilation.save` wrote. `code_folder` is where its Python files are, if they have moved."""
    return Assimilation.of(*storage.read(Path(path), None if code_folder is None else Path(code_folder)))


@dataclass(kw_only=True, repr=False, eq=False)
class Assimilation(Result):
    exported = ("method", "members", "seed", "now", "notes", "table")

    setting: Setting
    record: Record
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, setting: Setting, record: Record, *notes: str) -> "Assimilation":
        return cls(setting=setting, record=record, notes=list(notes), warnings=[*record.warnings]).announced()

    @property
    def _space(self) -> StateSpace:
        return self.setting.space

    @property
    def method(self) -> str:
        return self.setting.method.name

    @property
    def members(self) -> int:
        return self.setting.method.members

    @property
    def seed(self) -> int:
        return self.setting.method.seed

    @property
    def now(self) -> float:
        """The label of time that the latest data reach."""
        return float(self._space.times[self.setting.last])

    def _series(
        self, space: StateSpace, names: Sequence[str], states: Sequence[np.ndarray], first: int, setting: Setting
    ) -> xr.Dataset:
        with np.errstate(all="ignore"):
            found = [
                space.present(NUMPY, each, label, setting.actions(label), names)
                for label, each in enumerate(states, first)
            ]
        variables, spec = {}, space.spec
        for name in names:
            values = np.stack([space.whole(each[name], name, self.members) for each in found], axis=1)
            attrs = {"units": spec[name].unit} if spec[name].unit else {}
            variables[name] = (("sample", TIME, *space.own_axes(name)), spec.readable(name, values), attrs)
        coords = {dim: list(spec.coords[dim].labels) for name in names for dim in space.own_axes(name)}
        return xr.Dataset(variables, coords | {TIME: list(spec.coords[TIME].labels[first : first + len(states)])})

    @cached_property
    def _shown(self) -> list[str]:
        spec = self._space.spec
        stocks = [name for name in spec.series if (name, 0) in self._space.layout.axes]
        return [*stocks, *(each.name for each in spec.parameters)]

    @cached_property
    @waiting("Reading the states")
    def states(self) -> xr.Dataset:
        """Each stock and parameter, over `sample` and `time`."""
        return self._series(self._space, self._shown, self.record.history, 0, self.setting)

    @property
    def filtered(self) -> xr.Dataset:
        """The states at each time, given the data up to then."""
        if self.method in SMOOTHERS:
            raise BayesnetError(f"'{self.method}' is a smoother, whose states have seen all the data; use .smoothed")
        return self.states

    @property
    def smoothed(self) -> xr.Dataset:
        """The states at each time, given all the data."""
        if self.method not in SMOOTHERS:
            raise BayesnetError(f"'{self.method}' is a filter; use .filtered, or the method 'ies' or 'rml'")
        return self.states

    @property
    def table(self) -> pd.DataFrame:
        """The stocks and parameters now."""
        now, rows = (
            self._series(self._space, self._shown, self.record.history[-1:], self.setting.last, self.setting),
            {},
        )
        for name, values in ((str(name), each.isel({TIME: 0})) for name, each in now.items() if each.dtype.kind == "f"):
            for place in np.ndindex(values.shape[1:]):
                own, labels = (
                    values.to_numpy()[:, *place],
                    [values[d].item(at) for d, at in zip(values.dims[1:], place, strict=True)],
                )
                rows[element_name(name, labels)] = own.mean(), own.std(), *np.quantile(own, [0.05, 0.5, 0.95])
        return pd.DataFrame(rows.values(), pd.Index(rows, name="node"), ["mean", "sd", "5%", "50%", "95%"])

    @property
    def headline(self) -> str:
        rows = sum(len(each.labels) for each in self.setting.gauges)
        return " ".join(
            [
                f"{rows:,} rows are taken in up to time {self.now:g}, by {self.method} with {self.members:,} members.",
                *self.notes,
            ]
        )

    def _label(self, time: float) -> int:
        if (label := self._space.spec.coords[TIME].find(time)) is None:
            raise BayesnetError(f"{time!r} is not a label of time, which has {self._space.spec[TIME].definition}")
        return label

    @waiting("Forecasting")
    @single_threaded()
    def forecast(
        self,
        node: str,
        *,
        start: float | None = None,
        until: float | None = None,
        actions: Mapping[str, Any] | None = None,
    ) -> xr.DataArray:
        """A node or a formula over `sample` and `time`, from what was known at `start`, by default now."""
        first, last = (
            self.setting.last if start is None else self._label(start),
            len(self._space.times) - 1 if until is None else self._label(until),
        )
        if not first <= min(self.setting.last, last) or (self.method in SMOOTHERS and first < self.setting.last):
            raise BayesnetError(
                f"a forecast runs forward from a time up to now, {self.now:g}; and a smoother's only from now"
            )
        *_, own = nodes = outcome_nodes(self._space.spec, node)
        space = StateSpace(
            replace(self._space.spec, nodes=self._space.spec.nodes | {each.name: each for each in nodes})
        )
        space.require_present([own.name])
        setting, states = (
            replace(self.setting, taken=taken_so_far(self._space, actions, self.setting.taken)),
            [self.record.history[first]],
        )
        with np.errstate(all="ignore"):
            for label in track(range(first, last), "Forecasting"):
                states.append(setting.moved(states[-1], label, setting.rng("forecast", label)))
        values, warnings = (
            self._series(space, [own.name], states, first, setting)[own.name].rename(node),
            [*self.warnings],
        )
        if values.dtype.kind == "f" and (lost := 1 - np.isfinite(values.to_numpy()).mean()):
            if lost > 0.5:
                raise setting.why_not_finite(last)
            warnings.append(f"'{node}' is not a finite number in {lost:.2%} of the forecast.")
        with np.errstate(all="ignore"):
            warnings += Halving(replace(setting, space=space)).of_forecast(own.name, node, states, first)
        announce(warnings)
        return values.assign_attrs(warnings=warnings)

    @waiting("Scoring")
    def scores(self, cost: str | None = None, *, since: float | None = None) -> Scores:
        """Of each row's forecast. With `cost`, a formula of one observation's name, of the forecast of that."""
        if not (forecasts := self.record.forecasts):
            raise BayesnetError("only a filter that has taken in data has forecasts to score")
        costs: dict[str, Any] = dict.fromkeys(forecasts)
        if cost is not None:
            try:
                formula = parse_formula(cost)
            except FormulaError as error:
                raise BayesnetError(f"in the cost: {error}") from None
            fixed = {name: each.data for name, each in self._space.spec.fixed.items() if not each.dims}
            if len(names := [each for each in formula.names if each not in fixed]) != 1 or names[0] not in forecasts:
                raise BayesnetError(
                    f"a cost is a formula of constants and one observation; {suggestion('', forecasts)}"
                )
            costs = {names[0]: lambda values: formula.evaluate(NUMPY, fixed | {names[0]: values})}
        return replace(Scores.of(forecasts, costs, since), warnings=[*self.warnings])

    def compare(self, other: "Assimilation", cost: str | None = None, *, since: float | None = None) -> Contest:
        """Two specs, by their scores on the same rows."""
        return self.scores(cost, since=since).against(other.scores(cost, since=since))

    @waiting("Taking in the new rows")
    def update(
        self,
        data: Mapping[str, Any] | None = None,
        *,
        actions: Mapping[str, Any] | None = None,
        whole: bool | None = None,
    ) -> "Assimilation":
        """With new rows for some observations, and the decisions that were really taken. This one stays as it is."""
        for name in (
            name for name in repeated_decisions(self._space) if isinstance((actions or {}).get(name), Real | str)
        ):
            raise BayesnetError(
                f"say when '{name}' was that, as in {{{self.now:g}: VALUE}}, or {name}={self.now:g}:VALUE"
            )
        spec, new, notes = with_rows(self._space.spec, data or {}, whole)
        space = StateSpace(spec)
        setting = Setting(space, self.setting.method, taken_so_far(space, actions, self.setting.taken))
        changes = [int(each.labels[-new[each.node.name] :].min()) for each in setting.gauges if new.get(each.node.name)]
        for name, taken in setting.taken.items():
            differs = ~np.isclose(taken, self.setting.taken[name], rtol=0, atol=0, equal_nan=True)
            changes += np.nonzero(differs)[0][:1].tolist()
        if not changes:
            return Assimilation.of(setting, self.record, *notes)
        return Assimilation.of(setting, brought_up(setting, self.record.before(min(changes))), *notes)

    def _planner(self, criterion: str | None, horizon: int, discount: float) -> Planner:
        return Planner(
            self.setting, named_criterion(self._space.spec, criterion), whole_number("horizon", horizon, 1), discount
        )

    @property
    def why_not_act(self) -> str | None:
        try:
            self._planner(None, 1, 0)
        except BayesnetError as error:
            return str(error)
        return None

    @waiting("Planning")
    @single_threaded()
    def act(
        self,
        data: Mapping[str, Any] | None = None,
        *,
        actions: Mapping[str, Any] | None = None,
        whole: bool | None = None,
        time: float | None = None,
        criterion: str | None = None,
        horizon: int = 30,
        discount: float = 0.0,
    ) -> Action:
        """Take in today's rows, plan to the horizon over the ensemble, and give today's action."""
        state = self.update(data, actions=actions, whole=whole) if data or actions else self
        if (label := state.setting.last if time is None else self._label(time)) < state.setting.last:
            raise BayesnetError(f"the data reach time {state.now:g}, so {time:g} is in the past")
        planner = state._planner(criterion, horizon, discount)
        action, plan = acting.planned(planner, state.record.history[-1], label)
        unseen = self.update(actions=actions) if actions else self
        before = (
            acting.planned(unseen._planner(criterion, horizon, discount), unseen.record.history[-1], label)[0]
            if data
            else None
        )
        table, noted = (
            acting.table_of(planner, plan, label),
            replace(state, setting=acting.with_taken(planner, plan, label)),
        )
        return Action(
            time=float(table.index[0]),
            action=action,
            before=before,
            table=table,
            state=noted,
            warnings=[*state.warnings],
        ).announced()

    def _trial(self, criterion: str | None, horizon: int, discount: float, truths: int) -> Trial:
        planner = self._planner(criterion, horizon, discount)
        return Trial(planner, self.record.history[-1], self.setting.last, whole_number("truths", truths, 10))

    @waiting("Comparing the policies")
    @single_threaded()
    def control(
        self,
        criterion: str | None = None,
        *,
        rule: str | Mapping[str, str] | None = None,
        tune: Tuning | None = None,
        measure: Sequence[str] | None = None,
        horizon: int = 10,
        discount: float = 0.0,
        truths: int = 200,
    ) -> Control:
        """An open-loop plan, a feedback rule with its settings tuned, and predictive control, from now to the end."""
        found = control.compare(self._trial(criterion, horizon, discount, truths), rule, tune or {}, measure)
        return replace(found, warnings=[*found.warnings, *self.warnings]).announced()

    @waiting("Choosing what to measure")
    @single_threaded()
    def choose_measurements(
        self,
        study: str,
        by: str = "schedule",
        *,
        criterion: str | None = None,
        rule: str | Mapping[str, str] | None = None,
        horizon: int = 5,
        discount: float = 0.0,
        truths: int = 200,
    ) -> surveying.Survey:
        """When, where and how many rows of a study to take, under predictive control or a rule."""
        trial = self._trial(criterion, horizon, discount, truths)
        rules = None if rule is None else trial.read_rules(rule, {})
        others = trial.schedules([each.node.name for each in self.setting.gauges])
        found = surveying.choose(
            trial, study, by, lambda: trial.rule(rules, {}) if rules else twins.predictive(trial.planner), others
        )
        return replace(found, warnings=[*self.warnings]).announced()

    @waiting("Saving")
    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `open_filter` opens. If that fails, an earlier file stays whole."""
        storage.write(self.setting, self.record, path := output_path(path, "a filter", ".nc"))
        return path
