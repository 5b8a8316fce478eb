"""What a model loses when it is made simpler: with factors fixed, or a feedback loop cut."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesnet.arrays import Named
from bayesnet.decision.montecarlo import Batches
from bayesnet.errors import BayesnetError, listing
from bayesnet.exploration.factors import value_nodes
from bayesnet.exploration.indices import weights_in
from bayesnet.exploration.target import Target
from bayesnet.exploration.variance import sobol
from bayesnet.numbers import with_error
from bayesnet.results import Result
from bayesnet.spec.system import series_of


@dataclass(kw_only=True, repr=False, eq=False)
class Screening(Result):
    exported = ("of", "fixed", "variance_lost", "se", "table")

    of: str
    fixed: dict[str, object]  # as `Diagram.set` takes them
    variance_lost: float  # the mean square of what fixing them changes, as a share of the variance
    se: float
    table: pd.DataFrame

    @property
    def headline(self) -> str:
        if not self.fixed:
            return f"Every factor matters to {self.of}."
        lost = with_error(100 * self.variance_lost, 100 * self.se)
        return f"Fixing {listing(self.fixed)} loses {lost}% of the variance of {self.of}."


def screen(target: Target, lose: float) -> Screening:
    """Fix the least factors at their medians, as many as keep the measured loss within `lose`."""
    if not 0 < lose < 1:
        raise BayesnetError(f"lose is a share of the variance, between 0 and 1, not {lose!r}")
    simulator, table = target.simulator, sobol(target, {name: [name] for name in target.factors})
    single = {each.name for each in value_nodes(simulator.spec, [target.name], target.given) if not each.dims}
    # A dependent factor may add little of its own, and still matter: its first-order index shows that.
    weight = weights_in(table).copy()
    # Fixing a node also cuts off the unknowns above it.
    for name in single.intersection(weight.index):
        weight[name] = weight[
            weight.index.isin([each.name for each in simulator.spec.upstream([name], target.given)])
        ].max()
    candidates = [
        name for name in weight.sort_values(kind="stable").loc[lambda each: each <= 2 * lose].index if name in single
    ]
    first = simulator.run([*{target.name, *candidates}], target.given)
    whole, batches = target.read(first), Batches(first.batch)
    medians = {name: np.quantile(first.values[name].data, 0.5, method="nearest") for name in candidates}

    def loss(count: int) -> tuple[float, float]:
        given = {**target.given, **{name: Named(np.asarray(medians[name])) for name in candidates[:count]}}
        squares = ((target.read(simulator.run([target.name], given)) - whole) ** 2).sum(axis=1) / whole.var(
            axis=0
        ).sum()
        return float(squares.mean()), float(batches.error_of_mean(squares))

    low, high, lost = 0, len(candidates), (0.0, 0.0)
    while low < high:
        found = loss(middle := (low + high + 1) // 2)
        low, high, lost = (middle, high, found) if found[0] <= lose else (low, middle - 1, lost)
    fixed = {name: simulator.spec.readable(name, np.asarray(medians[name])).item() for name in candidates[:low]}
    table = table.assign(fixed=table.index.isin(fixed))
    return Screening(
        of=target.title, fixed=fixed, variance_lost=lost[0], se=lost[1], table=table, warnings=target.warnings
    )


@dataclass(kw_only=True, repr=False, eq=False)
class KnockOut(Result):
    exported = ("of", "cut", "change", "se", "table")

    of: str
    cut: str
    change: float  # in the mean
    se: float
    table: pd.DataFrame

    @property
    def headline(self) -> str:
        return f"With {self.cut}, the mean of {self.of} changes by {with_error(self.change, self.se)}."


def knock_out(target: Target, member: str, value: float | None, within: str | None) -> KnockOut:
    spec = target.simulator.spec
    if not (series := series_of(spec[member])):
        raise BayesnetError(f"'{member}' is not a stock or a flow; to fix another node, use given")
    if spec.size(target.name) > 1:
        raise BayesnetError(f"'{target.name}' has dimensions; ask about one number, such as its max or final value")
    if within is not None and getattr(series_of(spec[within]), "system", None) is not series.system:
        raise BayesnetError(f"'{within}' is not a stock or a flow of {series.system.name}")
    system = series.system.holding(member, value, within)
    nodes = [
        replace(node, expression=replace(own, system=system))  # type: ignore[call-arg]
        for node in spec.nodes.values()
        if (own := series_of(node)) and own.system is series.system
    ]
    runs = [each.run([target.name], target.given) for each in (target.simulator, target.simulator.with_nodes(*nodes))]
    values: Mapping[str, np.ndarray] = dict(
        zip(("whole", "knocked out"), (target.read(each)[:, 0] for each in runs), strict=True)
    )
    change, batches = values["knocked out"] - values["whole"], Batches(runs[0].batch)
    rows = {
        key: (each.mean(), float(batches.error_of_mean(each)), each.std(), *np.quantile(each, [0.05, 0.5, 0.95]))
        for key, each in {**values, "change": change}.items()
    }
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model"), ["mean", "se", "sd", "5%", "50%", "95%"])
    cut = f"{member} held at {'its first value' if value is None else f'{value:g}'}" + f" in {within}" * bool(within)
    mean, se = rows["change"][:2]
    return KnockOut(of=target.title, cut=cut, change=float(mean), se=se, table=table, warnings=target.warnings)
