"""Replay the graph for the rows of some observations, and gather the terms of their likelihood."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayesnet.arrays import ROW, Array, Backend, Named, Values, apply, evaluate, joint_dims
from bayesnet.compiler.gaussian import NormalGroup, NormalRows, join, normal_group, spread
from bayesnet.compiler.parts import Part, linked
from bayesnet.compiler.plan import Plan
from bayesnet.compiler.replay import replay, stacked
from bayesnet.emulation.processes import JITTER, Conditioned, Points, Process
from bayesnet.kernels import KERNELS
from bayesnet.spec.dimensions import size_of
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import ErrorCorrelation, Function, Node, Observation, Random

_PROBE = "@probe"
_LINEAR_FORM = {"mu": Formula.of_name("@mean"), "sigma": Formula.of_name("@sd")}


class Variables(Protocol):
    """Where the sampled unknowns come from: a sampler's noise, stored draws, or a PyMC model."""

    xp: Backend
    batch: tuple[str, ...]

    def variable(
        self, name: str, node: Random, values: Values, axes: Mapping[str, int], plan: Plan | None = None
    ) -> Named:
        """One value for each element of `axes`, which with a plan begin with its rows."""

    def standard_normal(self, name: str, size: int) -> Array: ...


def _joined(xp: Backend, pieces: Sequence[Points]) -> Points:
    removed, added = (
        tuple(join(xp, parts, axis=-2) for parts in zip(*each, strict=True))
        for each in ([piece.removed for piece in pieces], [piece.added for piece in pieces])
    )
    inputs, means = [each.inputs for each in pieces], [each.mean for each in pieces]
    return Points(join(xp, inputs, axis=-2), join(xp, means), removed, added)


def drawn_at(
    xp: Backend,
    process: Process,
    arguments: Sequence[Named],
    batch: tuple[str, ...],
    axes: Mapping[str, int],
    noise: Array,
) -> tuple[Named, Process]:
    """A function's values over some axes, drawn jointly; and the function, given those values."""
    everywhere = Named(xp.number(np.zeros(tuple(axes.values()))), tuple(axes))
    inputs = stacked(xp, [apply(xp.add, arguments[0], everywhere), *arguments[1:]], (*batch, *axes))
    front = tuple(inputs.shape[: len(batch)]) if batch else ()
    drawn = Conditioned(process, inputs.reshape((*front, size_of(axes), len(arguments))), noise=noise)
    front = tuple(drawn.values.shape[:-1]) if batch else ()
    return Named(drawn.values.reshape((*front, *axes.values())), (*batch, *axes)), drawn


def error_correlation(xp: Backend, errors: ErrorCorrelation, values: Values, batch: tuple[str, ...]) -> Array:
    """Between different rows. Its diagonal is zero."""
    lengthscale, share = (evaluate(xp, each, values).over((*batch, ROW))[..., :1, None] for each in errors.expressions)
    places = xp.number(errors.positions - errors.positions.mean(axis=0)) / lengthscale
    off_diagonal = (1 - JITTER) * (1 - xp.eye(len(errors.positions)))
    return share * KERNELS[errors.kernel].correlation(xp, places, places) * off_diagonal


@dataclass(eq=False)
class Rows:
    """One observation as replayed at its settings. It supplies the unknowns of that replay."""

    likelihood: "Likelihood"
    plan: Plan
    values: Values
    function_inputs: dict[str, Array] = field(default_factory=dict)  # at every setting
    points: dict[str, Points] = field(default_factory=dict)  # at the sites of the integrated functions
    coefficients: dict[str, Named] = field(default_factory=dict)

    @property
    def distribution(self) -> Distribution:
        """Of one row, given the states of any enumerated nodes."""
        assert isinstance(self.plan.evidence, Observation)
        own = self.plan.evidence.distribution
        return Distribution.of(own.name, **_LINEAR_FORM) if self.plan.is_normal else own

    def _probe(self, node: Node) -> Named:
        """1 in the node's own slot. The change that this makes in a linear form is the node's coefficient."""
        slots = np.eye(len(self.plan.integrated) + 1)
        return Named(self.likelihood.xp.number(slots[self.plan.integrated.index(node) + 1]), (_PROBE,))

    def random(self, node: Random, values: Values) -> Named:
        xp = self.likelihood.xp
        if node in self.plan.integrated:
            mean, sd = (evaluate(xp, each, values) for each in node.expressions)
            return apply(lambda m, s, z: m + xp.where(s < 0, np.nan, s) * z, mean, sd, self._probe(node))
        if node in self.plan.enumerated:
            return Named(xp.number(np.arange(node.distribution.outcomes or 0)), (f"@state of {node.name}",))
        return self.likelihood.variables.variable(
            f"{self.plan.name}.{node.name}", node, values, self.plan.placing.axes_of(node), self.plan
        )

    def function(self, node: Function, arguments: list[Named]) -> Named:
        likelihood, xp = self.likelihood, self.likelihood.xp
        if node.name in likelihood.part.frozen:
            assert likelihood.frozen_functions
            return likelihood.frozen_functions(node, arguments)
        if node.name not in self.plan.sites:
            return self._at_every_label(node, arguments)
        sites, dims = self.plan.sites[node.name], (*likelihood.variables.batch, ROW)
        every_setting = Named(xp.number(np.zeros(len(self.plan.replicates))), (ROW,))
        inputs = self.function_inputs[node.name] = stacked(
            xp, [apply(xp.add, arguments[0], every_setting), *arguments[1:]], dims
        )
        process, at_sites = likelihood.process(node), inputs[..., sites.settings, :]
        if node in self.plan.integrated:
            points = likelihood.seen.get(sites.key) or process.at(at_sites)
            self.points[node.name] = points
            if sites.key:
                likelihood.seen[sites.key] = points
            mean = spread(xp, sites, points.mean) if sites.interpolation is None else process.mean(inputs)
            scale = xp.number(process.prior_variance**0.5)
            return apply(lambda m, z: m + scale * z, Named(mean, dims), self._probe(node))
        noise = likelihood.variables.standard_normal(f"{self.plan.name}.{node.name}.whitened", len(sites))
        drawn = likelihood.processes[node.name] = Conditioned(process, at_sites, noise=noise)
        if sites.interpolation is None:
            return Named(spread(xp, sites, drawn.values), dims)
        return Named(process.mean(inputs) + spread(xp, sites, drawn.values - drawn.sites.mean), dims)

    def _at_every_label(self, node: Function, arguments: list[Named]) -> Named:
        likelihood, placing, batch = self.likelihood, self.plan.placing, self.likelihood.variables.batch
        sizes = {ROW: len(placing.cases[0])} | placing.spec.axes(placing.spec.coords)
        axes = {dim: sizes[dim] for dim in joint_dims(*arguments) if dim not in batch}
        noise = likelihood.variables.standard_normal(f"{self.plan.name}.{node.name}.whitened", size_of(axes))
        value, likelihood.processes[node.name] = drawn_at(
            likelihood.xp, likelihood.process(node), arguments, batch, axes, noise
        )
        return value

    def read_linear_form(self) -> None:
        """Split a normal mean into its centre and a coefficient for each integrated unknown."""
        xp = self.likelihood.xp
        probed, sd = (evaluate(xp, each, self.values) for each in self.plan.evidence.expressions[:2])
        mean = self.values["@mean"] = probed.take(_PROBE, 0)
        self.values["@noise"] = apply(lambda s: xp.where(s < 0, np.nan, s), sd)
        variance = apply(xp.square, self.values["@noise"])
        for slot, node in enumerate(self.plan.integrated, start=1):
            change = apply(xp.subtract, probed.take(_PROBE, slot), mean)
            if isinstance(node, Function):
                scale = xp.number(self.likelihood.process(node).prior_variance ** 0.5)
                self.coefficients[node.name] = Named(change.data / scale, change.dims)
            else:
                variance = apply(lambda v, c: v + c * c, variance, change)
        self.values["@variance"], self.values["@sd"] = variance, apply(xp.sqrt, variance)

    def normal_rows(self) -> NormalRows:
        xp, dims = self.likelihood.xp, (*self.likelihood.variables.batch, ROW)
        coefficients = {name: value.over(dims) for name, value in self.coefficients.items()}
        if not self.plan.has_varying_coefficients:
            coefficients = {name: value[..., :1] for name, value in coefficients.items()}
        variance, off_diagonal = self.values["@variance"].over(dims), None
        assert isinstance(self.plan.evidence, Observation)
        if errors := self.plan.evidence.correlation:
            sd, correlation = self.values["@noise"].over(dims), error_correlation(xp, errors, self.values, dims[:-1])
            off_diagonal = sd[..., :, None] * correlation * sd[..., None, :]
        return NormalRows(self.plan, self.values["@mean"].over(dims), variance, coefficients, off_diagonal)


class Likelihood:
    """The terms of a part's likelihood, at the values that `variables` supplies."""

    def __init__(
        self,
        part: Part,
        variables: Variables,
        known: Values | None = None,
        frozen_functions: Callable[[Function, list[Named]], Named] | None = None,
    ) -> None:
        self.part, self.variables, self.xp, self.frozen_functions = part, variables, variables.xp, frozen_functions
        self.processes: dict[str, Process] = {}  # each function, given its sampled values so far
        self.seen: dict[tuple | None, Points] = {}  # so that the outputs of one simulator share their work
        self.shared = replay(self.xp, part.shared, dict(known or {}), self)
        self.rows = [Rows(self, plan, {}) for plan in part.plans]
        # All sampled values first, since the functions that are integrated out are conditioned on them.
        for rows in self.rows:
            rows.values = rows.plan.placing.start(self.xp, self.shared, rows)
            replay(self.xp, rows.plan.before_latent, rows.values, rows)
        for rows in self.rows:
            replay(self.xp, rows.plan.order, rows.values, rows)
            if rows.plan.is_normal:
                rows.read_linear_form()
        normal = [rows for rows in self.rows if rows.plan.is_normal and not rows.plan.enumerated]
        self.independent = [rows for rows in self.rows if rows not in normal]
        self.joint_points: dict[str, Points] = {}
        self.first_sites: dict[str, np.ndarray] = {}  # where a group's members repeat each other's sites
        self.groups = [self._group(members) for members in linked(normal, [rows.points for rows in normal])]

    def random(self, node: Random, values: Values) -> Named:
        return self.variables.variable(node.name, node, values, self.part.model.spec.axes(node.dims))

    def function(self, node: Function, arguments: list[Named]) -> Named:
        raise AssertionError("no parameter depends on a function")

    def process(self, node: Function) -> Process:
        if node.name not in self.processes:
            self.processes[node.name] = self.part.model.process(self.xp, node, self.shared, self.variables.batch)
        return self.processes[node.name]

    def _group(self, members: Sequence[Rows]) -> NormalGroup:
        covariances = {}
        for name in dict.fromkeys(name for rows in members for name in rows.points):
            pieces = [rows.points[name] for rows in members if name in rows.points]
            process, distinct = self.processes[name], list({id(each): each for each in pieces}.values())
            points = self.joint_points[name] = _joined(self.xp, distinct)
            if len(distinct) == len(pieces):
                covariances[name] = process.joint_covariance(points)
                continue
            sizes = [self.xp.static_shape(each.inputs)[-2] for each in distinct]
            spans = dict(zip(map(id, distinct), np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
            at = np.concatenate([spans[id(each)] for each in pieces])
            self.first_sites[name] = np.unique(at, return_index=True)[1]
            jitter = self.xp.number(JITTER * process.prior_variance * np.eye(len(at)))
            covariances[name] = process.covariance(points, points)[..., at, :][..., at] + jitter
        return normal_group(self.xp, [rows.normal_rows() for rows in members], covariances)

    def function_values(self) -> Mapping[str, tuple[Array, Array]]:
        """Each function's sites and its values there. Those that were integrated out are drawn given the data."""
        found: dict[str, list[tuple[Array, Array]]] = {name: [] for name in self.processes}
        for name, process in self.processes.items():
            while isinstance(process, Conditioned):
                found[name].append((process.sites.inputs, process.values))
                process = process.base
        for group in self.groups:
            if group.covariances:
                noise = self.variables.standard_normal(f"{group.members[0].plan.name}.recovery", sum(group.noise_sizes))
                for name, away in group.recover(noise).items():
                    away = away[..., self.first_sites.get(name, slice(None))]
                    found[name].append((self.joint_points[name].inputs, self.joint_points[name].mean + away))
        return {
            name: (
                join(self.xp, [inputs for inputs, _ in pieces], axis=-2),
                join(self.xp, [each for _, each in pieces]),
            )
            for name, pieces in found.items()
        }
