"""Compare ways of taking a repeated decision, on truths that none of them was tuned to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.assimilation import twins
from bayesnet.assimilation.measuring import Gauge
from bayesnet.assimilation.planning import Planner
from bayesnet.assimilation.twins import Outcome, Policy, Schedule, Twins
from bayesnet.decision.axes import Axis
from bayesnet.errors import BayesnetError, as_list, listing, suggestion
from bayesnet.exploration import evolution
from bayesnet.numbers import rounded, with_error
from bayesnet.results import Result
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import Observation, Study
from bayesnet.spec.parser import FormulaError, parse_formula
from bayesnet.spec.states import element_name
from bayesnet.spec.system import TIME

_MEMBERS, _TRAINING_TRUTHS, _MEMBERS_OF_A_PLAN = 64, 96, 256

type Tuning = Mapping[str, Sequence[float]]


def action_names(planner: Planner) -> list[str]:
    at = {name: planner.space.spec.dims[name].index(TIME) for name in planner.layout.axes}
    return [
        element_name(str(d.owner), d.place[: at[str(d.owner)]] + d.place[at[str(d.owner)] + 1 :])
        for d in planner.choices[0]
    ]


@dataclass(eq=False)
class Trial:
    """The present ensemble, parted into truths to judge on, truths to tune on, and members to plan with."""

    planner: Planner
    state: np.ndarray
    label: int
    truths: int

    def __post_init__(self) -> None:
        if (needed := self.truths + _TRAINING_TRUTHS + _MEMBERS_OF_A_PLAN) > self.state.shape[1]:
            raise BayesnetError(
                f"{self.truths} truths need an ensemble of {needed:,} members or more; assimilate with that many"
            )
        if self.label == len(self.planner.space.times) - 1:
            raise BayesnetError("the data reach the end of time, so nothing is left to control; set a later 'stop'")
        self._pool = self.state[:, self.truths + _TRAINING_TRUTHS :]

    def _twins(self, purpose: str, truths: np.ndarray) -> Twins:
        rng = self.planner.setting.rng("ensembles", purpose)
        members = np.array([rng.choice(self._pool.shape[1], _MEMBERS, replace=False) for _ in truths.T])
        return Twins(self.planner, self.label, truths, self._pool[:, members], purpose)

    @cached_property
    def judging(self) -> Twins:
        return self._twins("judging", self.state[:, : self.truths])

    @cached_property
    def training(self) -> Twins:
        return self._twins("training", self.state[:, self.truths : self.truths + _TRAINING_TRUTHS])

    def schedules(self, names: Sequence[str] | None) -> list[Schedule]:
        """By default every observation and study, at every label from now on."""
        spec = self.planner.space.spec
        every: dict[str, Any] = {each.name: each for each in (*spec.of_type(Observation), *spec.of_type(Study))}
        chosen = list(every) if names is None else as_list(names)
        for name in (name for name in chosen if name not in every):
            raise BayesnetError(f"there is no observation or study '{name}'; {suggestion(name, every)}")
        return [Schedule.always(Gauge.of(self.planner.space, every[name])) for name in chosen]

    def open_loop(self) -> Policy:
        members, rng = self._pool[:, None, :_MEMBERS_OF_A_PLAN], self.planner.setting.rng("open loop")
        return twins.open_loop(
            self.planner.best_plans(members, self.label, None, rng, len(self.planner.space.times)), self.label
        )

    def read_rules(self, rule: str | Mapping[str, str], tune: Tuning) -> dict[str, Formula]:
        names, spec = list(self.planner.layout.axes), self.planner.space.spec
        texts = dict.fromkeys(names[:1], rule) if isinstance(rule, str) else rule
        if set(texts) != set(names):
            raise BayesnetError(f"give a rule for each of {listing(names)}, by name")
        for name, ends in tune.items():
            if name in spec.nodes or np.shape(ends) != (2,) or not ends[0] < ends[1]:
                raise BayesnetError(
                    f"tune gives a new name and its range, as in {{'gain': [0, 1]}}, and '{name}' is not that"
                )
        try:
            rules = {name: parse_formula(text) for name, text in texts.items()}
        except FormulaError as error:
            raise BayesnetError(f"in the rule: {error}") from None
        self.planner.space.require_present(
            sorted({name for each in rules.values() for name in each.names} - tune.keys())
        )
        return rules

    def tuned(self, rules: Mapping[str, Formula], tune: Tuning, schedules: Sequence[Schedule]) -> dict[str, float]:
        def losses(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            settings = dict(zip(tune, np.repeat(points, _TRAINING_TRUTHS, axis=0).T, strict=True))
            found = self.training.repeated(len(points)).run(twins.by_rule(self.planner, rules, settings), schedules)
            return found.losses.reshape(len(points), -1).mean(axis=1, keepdims=True), np.zeros(len(points))

        axes = [Axis(each[0], each[1]) for each in tune.values()]
        best = (
            evolution.search(axes, losses, 8 * len(axes), 6 + 3 * len(axes), self.planner.setting.method.seed)
            if axes
            else np.empty((1, 0))
        )
        return dict(zip(tune, map(float, best[0]), strict=True))

    def rule(self, rules: Mapping[str, Formula], settings: Mapping[str, float]) -> Policy:
        return twins.by_rule(self.planner, rules, {name: np.array([each]) for name, each in settings.items()})

    def judged(self, outcomes: Mapping[str, Outcome], index: str) -> pd.DataFrame:
        """In the criterion's own terms, with each gap to the best on the same truths."""
        sign, best, root = (
            -self.planner.criterion.sign,
            min(outcomes.values(), key=lambda each: each.losses.mean()),
            self.truths**0.5,
        )
        rows = {
            name: {
                "expected": sign * each.losses.mean(),
                "se": each.losses.std(ddof=1) / root,
                "gap": (each.losses - best.losses).mean(),
                "gap_se": (each.losses - best.losses).std(ddof=1) / root,
                "mean_of_worst_10%": sign * np.sort(each.losses)[-(self.truths // 10) :].mean(),
                "measuring": each.measuring.mean(),
            }
            for name, each in outcomes.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(index)


def verdict(table: pd.DataFrame, criterion: str, truths: int) -> str:
    ranked = table.sort_values("gap", kind="stable")
    (best, first), *others = ranked.iterrows()
    gaps = [
        f"{name} is "
        f"{'no worse beyond the error' if row.gap <= 2 * row.gap_se else f'worse by {with_error(row.gap, row.gap_se)}'}"
        for name, row in others
    ]
    paid = f", of which its measurements cost {rounded(first.measuring)}" * bool(first.measuring)
    return (
        f"Over {truths:,} twin experiments, {best} does best under {criterion}, at "
        f"{with_error(first.expected, first.se)}{paid}; {listing(gaps)}."
    )


@dataclass(kw_only=True, repr=False, eq=False)
class Control(Result):
    exported = ("criterion", "best", "truths", "settings", "table")

    criterion: str
    truths: int
    table: pd.DataFrame
    settings: dict[str, float]  # of the rule, as tuned
    actions: xr.DataArray  # over policy, time, decision and truth

    @property
    def best(self) -> str:
        return str(self.table["gap"].idxmin())

    @property
    def headline(self) -> str:
        return verdict(self.table, self.criterion, self.truths)


def compare(trial: Trial, rule: str | Mapping[str, str] | None, tune: Tuning, measure: Sequence[str] | None) -> Control:
    planner, schedules, settings = trial.planner, trial.schedules(measure), dict[str, float]()
    if tune and rule is None:
        raise BayesnetError("tune gives the settings of a rule; add the rule")
    rules = None if rule is None else trial.read_rules(rule, tune)
    outcomes = {"an open-loop plan": trial.judging.run(trial.open_loop(), [])}
    if rules:
        settings = trial.tuned(rules, tune, schedules)
        outcomes["the feedback rule"] = trial.judging.run(trial.rule(rules, settings), schedules)
    outcomes["predictive control"] = trial.judging.run(twins.predictive(planner), schedules)
    coords = {"policy": list(outcomes), TIME: planner.space.times[trial.label :], "decision": action_names(planner)}
    actions = xr.DataArray(np.array([each.actions for each in outcomes.values()]), coords, [*coords, "truth"])
    table = trial.judged(outcomes, "policy")
    found = Control(
        criterion=planner.criterion.name, truths=trial.truths, table=table, settings=settings, actions=actions
    )
    behind = (
        outcomes["predictive control"].losses
        - outcomes["predictive control"].measuring
        - outcomes["an open-loop plan"].losses
    )
    if behind.mean() > 3 * behind.std() / len(behind) ** 0.5 + 0.02 * abs(outcomes["an open-loop plan"].losses.mean()):
        found.warnings.append(
            f"Predictive control does worse than a fixed plan, so its horizon of {planner.horizon} is too short; "
            "lengthen it."
        )
    return found
