"""What the later decisions do, as a function and in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.decision.options import Options, by_element, describe, shown
from bayesnet.decision.terms import MOST_STATES
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.numbers import rounded
from bayesnet.spec.nodes import Decision
from bayesnet.spec.states import State
from bayesnet.trees import leaves

_MOST_LEAVES = 8


@dataclass(frozen=True)
class StagePolicy:
    options: Options
    knows: Sequence[str]  # the nodes that it may use, earlier decisions among them
    choose: Callable[[Mapping[str, Any]], int]
    # The situations that arise under the best plan: what is known, the option chosen, and their weights.
    situations: Callable[[], tuple[pd.DataFrame, np.ndarray, np.ndarray]]


@dataclass(repr=False)
class Policy:
    first: Mapping[str, State]
    stages: Sequence[StagePolicy]
    immaterial: Mapping[str, State] = field(default_factory=dict)

    def __call__(self, decision: str, /, **known: Any) -> State:
        """The option to take. An earlier decision that is left out is taken to have followed this policy."""
        fixed = {**self.first, **self.immaterial}
        names = [*fixed, *(each.owner or each.name for stage in self.stages for each in stage.options.decisions)]
        if decision not in names:
            raise BayesnetError(f"there is no decision '{decision}'; {suggestion(decision, names)}")
        knowable = {*names, *(name for stage in self.stages for name in stage.knows)}
        series = {
            name: whole for name in knowable if " until " in name and (whole := name.split(" until ")[0]) in known
        }
        if unknown := [name for name in known if name not in (*knowable, *series.values())]:
            raise BayesnetError(f"no decision observes '{unknown[0]}'; {suggestion(unknown[0], sorted(knowable))}")
        if decision in fixed:
            return fixed[decision]
        stage = next(each for each in self.stages if decision in each.options[0])
        facts = (
            known
            | by_element({name: known[name] for name in names if name in known})
            | {name: known[whole] for name, whole in series.items()}
        )
        for name in stage.knows:
            if name not in facts:
                if (owner := name.partition("[")[0]) not in names:
                    raise BayesnetError(
                        f"'{decision}' is decided knowing '{name}'; give it, as in {name.split(' until ')[0]}=..."
                    )
                facts = by_element({owner: self(owner, **known)}) | facts
        return stage.options[stage.choose(facts)][decision]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Rules for the situations that arise. `agreement` is below 1 where a rule simplifies the policy."""
        rows = [row for stage in self.stages if stage.options.decisions for row in _rules(stage)]
        return pd.DataFrame(rows, columns=["when", "choose", "probability", "agreement"])

    def __repr__(self) -> str:
        lines = [
            f"If {row.when}: {row.choose}" if row.when != "always" else f"Always: {row.choose}"
            for row in self.table.itertuples()
        ]
        return "\n".join([*[f"First: {describe(self.first)}"] * bool(self.first), *lines])


def position_of(decision: Decision, levels: np.ndarray, value: Any) -> int:
    """Of a value that a caller gives: the option itself, or the nearest level of a range."""
    if decision.states is None and not isinstance(value, str):
        return int(abs(levels - value).argmin())
    if decision.states is None or (position := decision.states.find(value)) is None:
        raise BayesnetError(
            f"'{value}' is not an option of '{decision.name}'; {suggestion(value, map(decision.label_of, levels))}"
        )
    return position


def _rules(stage: StagePolicy) -> list[tuple]:
    known, chosen, weights = stage.situations()
    weights = weights / weights.sum()
    smooth = [name for name in known if known[name].dtype.kind == "f" and known[name].nunique() > MOST_STATES]
    discrete = [name for name in known if name not in smooth and known[name].nunique() > 1]
    for name in list(discrete) if not smooth else ():  # leave out what the choice does not turn on
        others = [known[each] for each in discrete if each != name]
        if pd.Series(chosen).groupby(others or np.zeros(len(chosen))).nunique().max() == 1:
            discrete.remove(name)
    rules = []
    for members in known.groupby(discrete, sort=False).indices.values() if discrete else [np.arange(len(known))]:
        context = [f"{name} = {shown(known[name].iloc[members[:1]].tolist()[0])}" for name in discrete]
        for limits, inside in _regions(known[smooth].iloc[members], chosen[members], weights[members]):
            votes = np.bincount(chosen[members][inside], weights[members][inside])
            when = " and ".join([*context, *limits]) or "always"
            rules.append((when, describe(stage.options[int(votes.argmax())]), votes.sum(), votes.max() / votes.sum()))
    return rules


def _regions(known: pd.DataFrame, chosen: np.ndarray, weights: np.ndarray) -> list[tuple[list[str], np.ndarray]]:
    """Boxes of the smooth features, in each of which one option is mostly chosen."""
    if not known.shape[1] or not np.ptp(chosen):
        return [([], np.ones(len(chosen), bool))]
    values, regions = known.to_numpy(), []
    found = leaves(values, chosen, weights, max_leaf_nodes=_MOST_LEAVES, min_impurity_decrease=3e-4)
    for inside, box in sorted(found, key=lambda each: tuple(values[each.inside].min(axis=0))):
        limits = []
        for column, (lower, upper) in sorted(box.items()):
            own, grain = values[inside, column], values[:, column].std() / 100
            start = f"{rounded(own.min(), grain)} ≤ " if np.isfinite(lower) else ""
            limits.append(
                f"{start}{known.columns[column]}" + f" ≤ {rounded(own.max(), grain)}" * bool(np.isfinite(upper))
            )
        regions.append((limits, inside))
    return regions
