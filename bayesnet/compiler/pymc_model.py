"""The diagram as one PyMC model, whose variables keep their nodes' names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesnet.arrays import NUMPY, ROW, Array, Named, Values, aligned, joint_dims
from bayesnet.compiler import pymc_families
from bayesnet.compiler.gaussian import DenseGroup, LowRankGroup, NormalGroup
from bayesnet.compiler.likelihood import Likelihood, Rows, drawn_at
from bayesnet.compiler.parts import Part
from bayesnet.compiler.plan import Plan
from bayesnet.compiler.replay import Model, replay
from bayesnet.compiler.tensors import TensorBackend
from bayesnet.compiler.terms import at_rows, log_probability, row_log_density
from bayesnet.emulation.processes import Conditioned
from bayesnet.spec.dimensions import size_of
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Computed, Decision, Evidence, Function, Node, Observation, Random, Role, Study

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

    def variable(
        self, name: str, node: Random, values: Values, axes: Mapping[str, int], plan: Plan | None = None
    ) -> Named:
        if name in self.states:
            state = Named(self.xp.number(self.states[name]))
            pm.Potential(f"{name}.prior", log_probability(self.xp, node.distribution, values, state).data)
            return state
        dims = tuple(axes)
        names = [_row_dim(plan) if plan and dim == ROW else dim for dim in dims]
        options: dict[str, Any] = {"dims": names, "shape": tuple(axes.values())} if dims else {}
        if any(dim not in dims for each in node.inputs for dim in values[each].dims):  # one draw serves all labels
            score = Named(pm.Normal(f"{name}.score", **options), dims)
            arrays, dims = aligned(node.inputs, values, score)
            drawn = self.xp.from_normal(node.distribution, arrays, score.over(dims))
            return Named(pm.Deterministic(name, drawn, dims=dims), dims)
        arrays = {each: values[each].over(dims) for each in node.inputs}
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
    with _empty_model(part.model.spec) as pymc_model:
        _add_likelihood(part, _ModelVariables(part.model, TensorBackend(numbers_as_data), states, standardise=True))
    return pymc_model


def whole_model(model: Model, evidence: list[Evidence], future: bool) -> pm.Model:
    """All unknowns and data, with an observed variable for each observation that can have one."""
    spec, variables = model.spec, _ModelVariables(model, TensorBackend())
    with _empty_model(spec) as pymc_model:
        known = {
            node.name: _data(spec, node.name, spec.fixed[node.name].over(spec.dims[node.name]))
            for node in spec.with_role(Role.CONSTANT)
            if not node.inputs and node.name not in spec.labels and node.name not in spec.coords
        }
        likelihood = _add_likelihood(Part(model, evidence, collapse=False), variables, known)
        values = dict(likelihood.shared)
        nodes = [node for node in spec.upstream(spec.nodes) if not isinstance(node, Evidence | Study | Block)]
        if future:
            values |= {node.name: _decision(spec, node, variables.xp) for node in spec.with_role(Role.DECISION)}
            nodes = [node for node in nodes if not isinstance(node, Decision)]
        else:
            nodes = spec.settled_by_parameters(nodes)
        replay(variables.xp, nodes, values, _Future(likelihood, variables, values, future))
        for node in nodes:
            _record(spec, node, values[node.name], variables.xp)
    return pymc_model


def _record(spec: Spec, node: Node, value: Named, xp: TensorBackend) -> None:
    is_taken = node.name in pm.modelcontext(None).named_vars or node.name in spec.coords
    if isinstance(node, Computed | Function) and (not node.owner or node.name in spec.series) and not is_taken:
        labels, axes = spec.labels.get(node.name), spec.axes(spec.dims[node.name])
        data = pt.broadcast_to(value.over(tuple(axes)), tuple(axes.values())) if axes else value.data
        pm.Deterministic(node.name, labels.positions(xp, data) if labels else data.copy(), dims=list(axes) or None)


def _empty_model(spec: Spec) -> pm.Model:
    return pm.Model(model=None, coords={dim: each.labels for dim, each in spec.coords.items()})


def _data(spec: Spec, name: str, values: Any) -> Named:
    axes = spec.axes(spec.dims[name])
    return Named(
        pm.Data(name, np.broadcast_to(values, tuple(axes.values())).astype(float), dims=list(axes) or None), tuple(axes)
    )


def _decision(spec: Spec, node: Node, xp: TensorBackend) -> Named:
    """Data to be set: the value itself, or for labels the position of the option."""
    own = [each for each in spec.of_type(Decision) if node.name in (each.name, each.owner)]
    values = np.reshape(
        [each.levels()[0] if each.current is None else each.current for each in own], [*spec.axes(node.dims).values()]
    )
    if not (node.states and node.states.are_text):
        return _data(spec, node.name, values)
    return Named(node.states.at(xp, _data(spec, node.name, node.states.positions(NUMPY, values)).data), node.dims)


class _Future:
    """The unknowns that the data do not see, and each function at the future's inputs."""

    def __init__(self, likelihood: Likelihood, variables: _ModelVariables, values: Values, future: bool) -> None:
        self.model, self.variables, self.values = likelihood.part.model, variables, values
        self.sites = likelihood.function_values() if future else {}

    def random(self, node: Random, values: Values) -> Named:
        return self.variables.variable(node.name, node, values, self.model.spec.axes(node.dims))

    def function(self, node: Function, arguments: list[Named]) -> Named:
        xp = self.variables.xp
        process = self.model.process(xp, node, self.values, ())
        if node.name in self.sites:
            process = Conditioned(process, self.sites[node.name][0], values=self.sites[node.name][1])
        axes = self.model.spec.axes(joint_dims(*arguments))
        noise = self.variables.standard_normal(f"{node.name}.future", size_of(axes))
        return drawn_at(xp, process, arguments, (), axes, noise)[0]
