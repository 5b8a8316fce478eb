"""Judge policies across scenarios: by regret, satisficing and the worst case; and search for better ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesnet.decision.montecarlo import Batches, error_from
from bayesnet.decision.options import Option, Options, describe
from bayesnet.errors import BayesnetError, listing
from bayesnet.numbers import rounded, with_error
from bayesnet.results import Result
from bayesnet.samples import BATCHES

type Measure = str | float


def measure_of(by: Measure) -> Callable[[np.ndarray], np.ndarray]:
    """From losses, as runs × policies, to one for each policy."""
    if by in ("mean", "worst"):
        return lambda losses: losses.mean(axis=0) if by == "mean" else losses.max(axis=0)
    if isinstance(by, float) and 0 < by < 1:
        return lambda losses: np.quantile(losses, by, axis=0)
    raise BayesnetError(f"by is 'mean', 'worst' or the share of scenarios to be covered, such as 0.9; not {by!r}")


def measured(by: Measure, losses: np.ndarray, worlds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The measure, and the same in each batch of worlds. A worst case has no standard error."""
    measure = measure_of(by)
    by_batch = np.stack([measure(losses[each]) for each in Batches(worlds % BATCHES).members])
    return measure(losses), by_batch * (np.nan if by == "worst" else 1)


@dataclass(kw_only=True, repr=False, eq=False)
class Robustness(Result):
    exported = ("of", "best", "table")

    of: str
    best: dict[str, Option]  # by each measure
    table: pd.DataFrame

    @property
    def headline(self) -> str:
        winners: dict[str, list[str]] = {}
        for measure, option in self.best.items():
            winners.setdefault(describe(option), []).append(measure.replace("_", " "))
        return f"For {self.of}, " + "; ".join(f"{k} is best by {listing(each)}" for k, each in winners.items()) + "."


def robustness(
    of: str,
    sign: int,
    values: np.ndarray,
    met: np.ndarray | None,
    allowed: np.ndarray,
    worlds: np.ndarray,
    options: Options,
) -> Robustness:
    """`sign` is 1 where less is better. `met` says in which runs each policy is good enough."""
    losses = sign * values
    regret = losses - losses[:, allowed].min(axis=1, keepdims=True)
    measures: dict[str, tuple[Measure, np.ndarray, int]] = {
        "mean": ("mean", losses, sign),
        "worst_10%": (0.9, losses, sign),
        "worst_case": ("worst", losses, sign),
        "regret_90%": (0.9, regret, 1),
        "greatest_regret": ("worst", regret, 1),
    }
    measures |= {} if met is None else {"satisficing": ("mean", -met, -1)}
    table, best = pd.DataFrame(index=options.index), {}
    for name, (by, own, back) in measures.items():
        value, by_batch = measured(by, own, worlds)
        table[name], best[name] = back * value + 0.0, options[int(np.argmin(np.where(allowed, value, np.inf)))]
        if by != "worst":
            table[f"{name}_se"] = error_from(by_batch)
    return Robustness(of=of, best=best, table=table if allowed.all() else table.assign(allowed=allowed))


@dataclass(kw_only=True, repr=False, eq=False)
class Front(Result):
    """What a search found: one point for one objective, and for several the trade-offs between them."""

    exported = ("goals", "points", "table", "explored", "gain", "gain_se")

    goals: Mapping[str, int]  # 1 to minimise, and -1 to maximise
    points: list[Option]
    table: pd.DataFrame
    how: str
    explored: pd.DataFrame = field(default_factory=pd.DataFrame)  # the policies that were explored, judged alike
    gain: float | None = None  # by the best of them
    gain_se: float | None = None

    @property
    def best(self) -> Option:
        if len(self.goals) > 1:
            raise BayesnetError("several objectives have no one best; choose from the table")
        return self.points[0]

    @property
    def headline(self) -> str:
        if len(self.goals) > 1:
            return f"{len(self.points)} points trade off {listing(self.goals)}, {self.how}."
        (name, sign), row = next(iter(self.goals.items())), self.table.iloc[0]
        value = with_error(row[name], row[f"{name}_se"]) if row.get(f"{name}_se", 0) > 0 else rounded(row[name])
        text = (
            f"The {'least' if sign > 0 else 'greatest'} {name} found is {value}, {self.how}, at {describe(self.best)}."
        )
        if self.gain is None:
            return text
        if self.gain <= 2 * np.nan_to_num(self.gain_se or 0):
            return f"{text} That is not clearly better than the best policy explored."
        return f"{text} That is {with_error(self.gain, self.gain_se or 0)} better than any policy explored."
