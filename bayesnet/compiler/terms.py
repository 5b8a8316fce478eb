"""The log density of rows that are independent of each other, for either backend."""

import numpy as np

from bayesnet.arrays import ROW, Backend, Named, Values, aligned, apply, evaluate
from bayesnet.compiler.likelihood import Rows
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.nodes import Acceptance, Factor
from bayesnet.spec.statistics import STATISTICS


def at_rows(rows: Rows, value: Named) -> Named:
    replicates = rows.plan.replicates
    return value.take(ROW, replicates.setting_of_row) if replicates else value


def log_probability(xp: Backend, distribution: Distribution, values: Values, outcome: Named) -> Named:
    arrays, dims = aligned(distribution.names, values, outcome)
    return Named(xp.log_density(distribution, arrays, outcome.over(dims)), dims)


def row_log_density(rows: Rows) -> Named:
    """With each row summed over the states of the enumerated chance nodes."""
    xp, evidence = rows.likelihood.xp, rows.plan.evidence
    if isinstance(evidence, Acceptance):
        return _acceptance(rows, evidence)
    if isinstance(evidence, Factor):
        return evaluate(xp, evidence.log_density, rows.values)
    values = {name: at_rows(rows, rows.values[name]) for name in rows.distribution.names}
    total = log_probability(xp, rows.distribution, values, Named(xp.number(evidence.values), (ROW,)))
    for node in rows.plan.enumerated:
        weight = log_probability(xp, node.distribution, rows.values, rows.random(node, rows.values))
        total = apply(xp.add, total, at_rows(rows, weight))
    summed = tuple(axis for axis, dim in enumerate(total.dims) if dim.startswith("@state"))
    if not summed:
        return total
    return Named(xp.logsumexp(total.data, axis=summed), tuple(d for d in total.dims if not d.startswith("@state")))


def _acceptance(rows: Rows, node: Acceptance) -> Named:
    """0 where the statistic is within its threshold, and otherwise minus infinity."""
    xp, dims = rows.likelihood.xp, (*rows.likelihood.variables.batch, ROW)
    data = xp.number(node.values)
    simulated = at_rows(rows, evaluate(xp, node.simulated, rows.values)).over(dims) + xp.zeros_like(data)
    if node.statistic:
        simulated = STATISTICS[node.statistic](xp, simulated, data, xp.number(node.weights))[..., None]
    excess = simulated - evaluate(xp, node.threshold, rows.values).over(dims)[..., :1]
    return Named(xp.where(xp.isnan(excess), np.nan, xp.where(excess <= 0, 0.0, -np.inf)), dims)
