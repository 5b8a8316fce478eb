"""Which observations respond to the factors that drive a prediction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesnet.arrays import ROW, Backend, Named, Shaping, Values, evaluate, picked
from bayesnet.errors import BayesnetError, listing
from bayesnet.exploration.factors import factors_of
from bayesnet.exploration.target import Target
from bayesnet.exploration.variance import sobol
from bayesnet.results import Result
from bayesnet.spec.formula import Degree, Expression
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import STUDY_SIZE, Computed, Decision, Observation, Role, Study

_MOST_ROWS, _DRIVES, _RESPONDS = 12, 0.05, 0.05


@dataclass(frozen=True, eq=False)
class _AtRows(Shaping):
    text: str
    value: Expression
    at: Mapping[str, np.ndarray]

    @property
    def names(self) -> tuple[str, ...]:
        return self.value.names

    def on(self, xp: Backend, values: Values) -> Named:
        return picked(evaluate(xp, self.value, values), self.at)

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return self.value.degree(of)

    def dims_from(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        return ()


@dataclass(kw_only=True, repr=False, eq=False)
class Relevance(Result):
    exported = ("of", "unseen", "table", "errors")

    of: str
    table: pd.DataFrame  # total indices before any data: factors × the prediction and each set of data
    errors: pd.DataFrame

    @property
    def unseen(self) -> list[str]:
        """The factors that drive the prediction, and that no data respond to."""
        drives, responds = self.table.iloc[:, 0] >= _DRIVES, (self.table.iloc[:, 1:] >= _RESPONDS).any(axis=1)
        return list(self.table.index[drives & ~responds])

    @property
    def headline(self) -> str:
        if self.unseen:
            return f"No data respond much to {listing(self.unseen)}, on which {self.of} depends."
        return f"Some data respond to every factor that drives {self.of}."


def _measured(spec: Spec, data: Observation | Study) -> Iterator[tuple[Computed, dict[str, Named]]]:
    """For each argument of its distribution, a node for that in a few of its rows, and what they are given."""
    count = data.arms if isinstance(data, Study) else len(data.values)
    rows = np.unique(np.linspace(0, count - 1, _MOST_ROWS).astype(int))
    at = {dim: each[rows] for dim, each in data.at.items()} | {ROW: np.arange(len(rows))}
    given = {name: Named(each[rows], (ROW,)) for name, each in data.given.items()}
    for each in spec.of_type(Decision, spec.upstream(data.inputs, given)):
        given[each.name] = Named(np.asarray(each.in_force))
    for argument in (each for each in data.distribution.expressions if each.names and STUDY_SIZE not in each.names):
        name, expression = f"what {data.name} measures", _AtRows(argument.text, argument, at)
        yield Computed(name=name, role=Role.SUBMODEL, location=data.location, expression=expression), given  # type: ignore[arg-type]


def relevance(target: Target) -> Relevance:
    """The target must be uncalibrated: after calibration, the data vary with nothing that they have pinned down."""
    simulator, spec = target.simulator, target.simulator.spec
    learnable = {name: [name] for name, each in target.factors.items() if each.kind != "chance"}
    every: list[Observation | Study] = [*spec.of_type(Observation), *spec.of_type(Study)]
    if not every or not learnable:
        raise BayesnetError("this needs observations or studies, and a parameter above the prediction")
    tables = {"prediction": sobol(target, learnable)}
    for data in every:
        tables[data.name] = tables["prediction"] * 0
        for node, given in _measured(spec, data):
            own = Target(simulator.with_nodes(node), node.name, given, node.name).rough()
            if shared := {name: [name] for name in learnable if name in factors_of(own.simulator, [node.name], given)}:
                found, best = sobol(own, shared).reindex(tables[data.name].index), tables[data.name]
                tables[data.name] = found.where(found["total"] > best["total"], best, axis=0)
    totals, errors = (
        pd.DataFrame({key: each[column] for key, each in tables.items()}).loc[tables["prediction"].index].fillna(0)
        for column in ("total", "total_se")
    )
    return Relevance(of=target.title, table=totals, errors=errors, warnings=target.warnings)
