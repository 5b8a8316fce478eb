"""Point predictions of a fit's nodes, and what it is worth to know more before making one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet import prediction
from bayesnet.arrays import NUMPY
from bayesnet.decision import features, informed
from bayesnet.decision.estimation import Weight, fall_in_loss, require_numbers
from bayesnet.decision.folds import folds_for
from bayesnet.decision.information import as_known_beforehand, summary_warnings
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.decision.point_losses import PointLoss
from bayesnet.decision.problem import Problem
from bayesnet.decision.worth import Information
from bayesnet.errors import BayesnetError, listing
from bayesnet.samples import SAMPLES_PER_ROUND, Sampling, Simulator
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import Constraint, Criterion, Role, Study
from bayesnet.spec.parser import FormulaError, parse_formula

_ROUNDS = 4


def read_weight(weight: str | Callable | None) -> Weight:
    if not isinstance(weight, str):
        return weight
    try:
        formula = parse_formula(weight)
    except FormulaError as error:
        raise BayesnetError(f"weight: {error}") from None
    if set(formula.names) - {"y"}:
        raise BayesnetError(f"a weight is a formula in y, the outcome, but this uses {listing(formula.names)}")
    return lambda y: formula.evaluate(NUMPY, {"y": y})


def samples_of(simulator: Simulator, nodes: str | Sequence[str], given: Mapping[str, Any] | None) -> xr.DataArray:
    """Of one node, or of several along a dimension `node`."""
    if isinstance(nodes, str):
        return prediction.predict(simulator, nodes, given, None)
    if not len(nodes):
        raise BayesnetError("name at least one node")
    each = [prediction.predict(simulator, name, given, None) for name in nodes]
    for one in each:
        require_numbers(one)
    joined = xr.concat(xr.broadcast(*each), pd.Index(list(nodes), name="node"), coords="minimal", compat="override")
    warnings = [w for one in each for w in one.attrs["warnings"]]
    trials = min(filter(None, (one.attrs["trials"] for one in each)), default=0)
    return joined.rename(listing(nodes)).drop_attrs().assign_attrs(warnings=warnings, trials=trials)


def information_for_estimate(
    simulator: Simulator,
    node: str,
    known: Sequence[str] | None,
    *,
    loss: str | Callable,
    weight: Weight,
    size: int | None,
    population: float,
    settings: dict[str, Any],
) -> Information:
    spec = simulator.spec
    if decisions := spec.decisions_above(prediction.value_node(spec, node)):
        raise BayesnetError(
            f"'{node}' depends on the decision '{decisions[0].name}', so it is not one quantity to predict"
        )
    if spec.dims[node]:
        raise BayesnetError(f"'{node}' has dimensions, so it is not one quantity to predict; add a submodel that is")
    samples = prediction.predict(simulator, node, None, _ROUNDS * SAMPLES_PER_ROUND)
    require_numbers(samples)
    nodes = as_known_beforehand(spec, known or (), size)
    target = Criterion(name="@target", role=Role.LOSS, location=spec[node].location, expression=Formula.of_name(node))
    problem = Problem(simulator.with_nodes(target, *nodes), target.name, waived=tuple(spec.of_type(Constraint)))
    names = informed.perfect(problem) if known is None else [each.name for each in nodes]
    revealed = features.revealed(problem, names, Options(), Sampling(range(_ROUNDS)))
    y, point_loss = samples.to_numpy(), PointLoss.of(loss, settings, float(samples.std()))
    seen = np.reshape([each.values.data for each in revealed], (len(revealed), len(y)))
    folds = folds_for(problem, [node, *names], Sampling(range(_ROUNDS)), Batches(samples["batch"].to_numpy()))
    value, se = fall_in_loss(y, seen, *folds, point_loss, weight)
    return Information(
        criterion=f"the {point_loss.name} loss of {node}",
        known=None if known is None else names,
        value=value,
        se=se,
        cost=sum(each.cost for each in spec.of_type(Study, nodes)),
        population=population,
        warnings=[*samples.attrs["warnings"], *summary_warnings(spec, nodes)],
    )
