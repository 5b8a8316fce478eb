"""Today's action, from today's ensemble."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesnet.assimilation.control import action_names
from bayesnet.assimilation.planning import Planner
from bayesnet.assimilation.ranged_plans import scales
from bayesnet.assimilation.setting import Setting
from bayesnet.decision.options import Option, as_option, describe
from bayesnet.results import Result
from bayesnet.spec.system import TIME

if TYPE_CHECKING:
    from bayesnet.assimilation.tracking import Assimilation

_MEMBERS_PLANNED_ON = 512


@dataclass(kw_only=True, repr=False, eq=False)
class Action(Result):
    exported = ("time", "action", "before", "table")

    time: float
    action: Option
    before: Option | None  # what would have been done without the new rows
    table: pd.DataFrame  # the rest of the plan, which later data will revise
    state: "Assimilation"  # with the rows taken in, and this action noted as taken

    @property
    def headline(self) -> str:
        text = f"At time {self.time:g}: {describe(self.action)}."
        text = " ".join([*self.state.notes, text])
        if self.before is None:
            return text
        same = self.before == self.action
        return f"{text} " + (
            "The new rows do not change that." if same else f"Without the new rows it would be {describe(self.before)}."
        )


def planned(planner: Planner, present: np.ndarray, label: int) -> tuple[Option, np.ndarray]:
    """The action at a label, and the plan that it starts. `present` is the state at the latest data."""
    state = present[:, :_MEMBERS_PLANNED_ON]
    for earlier in range(planner.setting.last, label):
        state = planner.setting.moved(state, earlier, planner.setting.rng("forecast", earlier))
    plan = planner.best_plans(state[:, None], label, None, planner.setting.rng("plan", label))[..., 0]
    lower, upper = planner.bounds[:, label : label + len(plan)]
    rows = [row for row, each in enumerate(planner.choices[label]) if not each.states]
    digits = 10 ** np.ceil(3 - np.log10(scales(plan, upper - lower)[:, rows]))  # finer ones would be noise
    plan[:, rows] = np.clip(np.round(plan[:, rows] * digits) / digits, lower[:, rows], upper[:, rows]) + 0.0
    choices = {}
    for choice, value in zip(planner.choices[label], plan[0], strict=True):
        at = planner.space.spec.dims[str(choice.owner)].index(TIME)
        place = choice.place[:at] + choice.place[at + 1 :]
        choices[replace(choice, place=place) if place else replace(choice, name=str(choice.owner), owner=None)] = value
    return as_option(choices), plan


def with_taken(planner: Planner, plan: np.ndarray, label: int) -> Setting:
    """With the plan's first action noted as taken."""
    taken = {name: each.copy() for name, each in planner.setting.taken.items()}
    for name, value in planner.layout.unpacked(plan[0], {}).items():
        taken[name][label] = value.data
    return replace(planner.setting, taken=taken)


def table_of(planner: Planner, plan: np.ndarray, label: int) -> pd.DataFrame:
    columns = zip(action_names(planner), planner.choices[label], plan.T, strict=True)
    times = pd.Index(planner.space.times[label : label + len(plan)], name=TIME)
    return pd.DataFrame({name: list(map(choice.label_of, column)) for name, choice, column in columns}, times)
