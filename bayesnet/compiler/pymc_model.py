"""The diagram as one PyMC model, whose variables keep their nodes' names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesnet.arrays import ROW, Array, Named, Values, aligned
from bayesnet.compiler import pymc_families
from bayesnet.compiler.gaussian import DenseGroup, LowRankGroup, NormalGroup
from bayesnet.compiler.likelihood import Likelihood, Part, Rows
from bayesnet.compiler.plan import Plan
from bayesnet.compiler.replay import Model, replay, stacked
from bayesnet.compiler.tensors import TensorBackend
from bayesnet.compiler.terms import at_rows, log_probability, row_log_density
from bayesnet.emulation.processes import Conditioned
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.nodes import Computed, Decision, Evidence, Function, Observation, Random, Role, Study

_MOST_ROWS_IN_ONE_COVARIANCE = 1_000


def _row_dim(plan: Plan) -> str:
    name = f"{plan.name}_row"
    pm.modelcontext(None).add_coord(name, np.arange(len(plan.evidence.values)))
    return name


@dataclass
class _ModelVariables:
    """Makes each unknown a variable of the model in context."""

    model: Model
    xp: TensorBackend
    states: Mapping[str, int] = field(default_factory=dict)
    batch: tuple[str, ...] = ()
    standardise: bool = False  # so that NUTS starts and steps alike in any units

    def standard_normal(self, name: str, size: int) -> Array:
        return pm.Normal(name, shape=size)

    def variable(self, name: str, node: Random, values: Values, plan: Plan | None = None) -> Named:
        if name in self.states:
            state = Named(self.xp.number(self.states[name]))
            pm.Potential(f"{name}.prior", log_probability(self.xp, node.distribution, values, state).data)
            return state
        arrays, _ = aligned(node.inputs, values)
        options: dict[str, Any] = {"dims": _row_dim(plan), "shape": len(plan.replicates)} if plan else {}
        dims = (ROW,) if plan else ()
        is_log = node.distribution.name == "LogNormal"
        family = "Normal" if is_log else node.distribution.name
        placed_by, is_future = FAMILIES[family].placed_by, node.role is Role.CHANCE and not plan
        if not placed_by or is_future or not (self.standardise or self._has_unknown_scale(node, placed_by[1])):
            drawn = pymc_families.variable(self.xp, node.distribution, arrays, name, **options)
            return Named(drawn.astype("float64"), dims)
        # Non-centred, so that a small scale makes no funnel.
        arguments = node.distribution.filled(self.xp, arrays, pymc_families.make)
        location, scale = placed_by
        standard = arguments | {scale: 1.0} | ({location: 0.0} if location else {})
        drawn = arguments[scale] * pymc_families.make(family, f"{name}.standard", options, **standard)
        drawn = pt.where(arguments[scale] < 0, np.nan, drawn) + (arguments[location] if location else 0)
        return Named(pm.Deterministic(name, pt.exp(drawn) if is_log else drawn, dims=options.get("dims")), dims)

    def _has_unknown_scale(self, node: Random, scale: str) -> bool:
        return any(
            isinstance(each, Random) for each in self.model.spec.upstream(node.distribution.arguments[scale].names)
        )


def _observe(rows: Rows, variables: _ModelVariables) -> None:
    evidence = rows.plan.evidence
    if rows.plan.enumerated or not isinstance(evidence, Observation):
        pm.Potential(evidence.name, row_log_density(rows).data.sum())
        return
    arrays = {name: at_rows(rows, rows.values[name]).data for name in rows.distribution.names}
    observed = variables.xp.number(evidence.values)
    observed = observed.astype("int64") if evidence.distribution.discrete else observed
    options = {"observed": observed, "dims": _row_dim(rows.plan), "shape": len(evidence.values)}
    pymc_families.variable(variables.xp, rows.distribution, arrays, evidence.name, **options)


def _observe_jointly(group: NormalGroup) -> None:
    """Each observation given those before it, all from one factor of their covariance."""
    dense = DenseGroup(group.xp, group.members, group.covariances)
    for each, here in zip(group.members, group.settings, strict=True):
        mean, before = each.mean + pt.zeros(here.stop - here.start), slice(here.start)
        if here.start:
            whitened = group.xp.solve_lower(dense.factor[before, before], group.residual[before, None])[:, 0]
            mean += dense.factor[here, before] @ whitened
        factor = dense.factor[here, here] if len(group.members) > 1 else dense.factor
        pm.MvNormal(
            each.plan.name, mu=mean, chol=factor, observed=each.plan.replicates.values, dims=_row_dim(each.plan)
        )
        if each.plan.is_logged:
            pm.Potential(f"{each.plan.name}.log_jacobian", pt.constant(each.plan.log_jacobians.sum()))


def _add_likelihood(part: Part, variables: _ModelVariables, known: Values | None = None) -> Likelihood:
    likelihood = Likelihood(part, variables, known)
    for rows in likelihood.independent:
        _observe(rows, variables)
    for group in likelihood.groups:
        first = group.members[0].plan
        too_large = isinstance(group, LowRankGroup) and group.settings[-1].stop > _MOST_ROWS_IN_ONE_COVARIANCE
        if part.collapse or too_large or group.interpolates:
            pm.Potential(first.name, group.log_density())
        elif type(group) is NormalGroup:
            _observe(next(rows for rows in likelihood.rows if rows.plan is first), variables)
        else:
            _observe_jointly(group)
    return likelihood


def sampling_model(part: Part, states: Mapping[str, int], *, numbers_as_data: bool = True) -> pm.Model:
    """One part, in its fastest form."""
    with pm.Model(model=None) as pymc_model:
        _add_likelihood(part, _ModelVariables(part.model, TensorBackend(numbers_as_data), states, standardise=True))
    return pymc_model


def whole_model(model: Model, evidence: list[Evidence], future: bool) -> pm.Model:
    """All unknowns and data, with an observed variable for each observation that can have one."""
    spec, variables = model.spec, _ModelVariables(model, TensorBackend())
    with pm.Model(model=None) as pymc_model:
        known = {
            node.name: Named(pm.Data(node.name, np.array(float(spec.fixed_values[node.name]))))
            for node in spec.with_role(Role.CONSTANT)
            if not node.inputs and node.name not in spec.labels
        }
        likelihood = _add_likelihood(Part(model, evidence, collapse=False), variables, known)
        values = dict(likelihood.shared)
        nodes = [node for node in spec.upstream(spec.nodes) if not isinstance(node, Evidence | Study)]
        if future:
            values |= {node.name: _decision(node, variables.xp) for node in spec.of_type(Decision)}
        else:
            nodes = spec.settled_by_parameters(nodes)
        replay(variables.xp, nodes, values, _Future(likelihood, variables, values, future))
        for node in nodes:
            if isinstance(node, Computed | Function) and not node.owner and node.name not in pymc_model.named_vars:
                labels = spec.labels.get(node.name)
                value = values[node.name].data
                pm.Deterministic(node.name, labels.positions(variables.xp, value) if labels else value.copy())
    return pymc_model


def _decision(node: Decision, xp: TensorBackend) -> Named:
    """Data to be set: the value itself, or for labels the position of the option."""
    value = node.levels()[0] if node.current is None else node.current
    if not (node.states and node.states.are_text):
        return Named(pm.Data(node.name, np.array(float(value))))
    return Named(node.states.at(xp, pm.Data(node.name, np.array(float(list(node.states.values).index(value))))))


class _Future:
    """The unknowns that the data do not see, and each function at the future's inputs."""

    def __init__(self, likelihood: Likelihood, variables: _ModelVariables, values: Values, future: bool) -> None:
        self.model, self.variables, self.values = likelihood.part.model, variables, values
        self.sites = likelihood.function_values() if future else {}

    def random(self, node: Random, values: Values) -> Named:
        return self.variables.variable(node.name, node, values)

    def function(self, node: Function, arguments: list[Named]) -> Named:
        xp = self.variables.xp
        process = self.model.process(xp, node, self.values, ())
        if node.name in self.sites:
            process = Conditioned(process, self.sites[node.name][0], values=self.sites[node.name][1])
        noise = self.variables.standard_normal(f"{node.name}.future", 1)
        return Named(Conditioned(process, stacked(xp, arguments, (ROW,)), noise=noise).values[0])
