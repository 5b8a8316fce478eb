"""Put Gaussian processes, and the formulas that join them, in the place of each emulator that has been fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend, Named
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.spec import nodes
from bayesnet.spec.dimensions import Cells
from bayesnet.spec.formula import Degree, Expression, Formula, any_use_is_nonlinear, weighted_sum
from bayesnet.spec.graph import Spec
from bayesnet.spec.interpolation import Lookup
from bayesnet.spec.nodes import GUIDE, Computed, Evidence, Node, Process, Role, Surface
from bayesnet.spec.parser import combine

_MOST_SD_LINEARISED = 0.1  # on the log scale


@dataclass(frozen=True, eq=False)
class Mean:
    """An emulator's best guess, with none of its uncertainty."""

    text: str
    emulator: Emulator
    arguments: Mapping[str, Formula]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.arguments.values() for name in each.names))

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        columns = xp.broadcast_arrays(*(each.evaluate(xp, values) for each in self.arguments.values()))
        return self.emulator.mean(xp, xp.stack(columns, axis=-1))

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)


@dataclass
class _Expansion:
    spec: Spec
    surrogates: Mapping[str, Surrogate]
    added: dict[str, Node] = field(default_factory=dict)
    emulators: dict[str, Emulator] = field(default_factory=dict)

    @cached_property
    def observed(self) -> set[str]:
        evidence = self.spec.of_type(Evidence)
        return {node.name for each in evidence for node in self.spec.replayed_in_rows(each.inputs, each.given)}

    def add(
        self, kind: type[Node], like: nodes.Emulator, name: str, role: Role = Role.EMULATOR, **fields: Any
    ) -> Formula:
        if name not in self.added:
            shared = not name.startswith(like.owner or like.name)
            own = {key: getattr(like, key) for key in ("description", "unit", "source", "owner", "dims")}
            words = own if name == like.name else {"owner": like.simulator.name if shared else like.owner or like.name}
            self.added[name] = kind(name=name, role=role, location=like.location, **words, **fields)
        return Formula.of_name(name)

    def computed(self, like: nodes.Emulator, name: str, expression: Expression, role: Role = Role.EMULATOR) -> Formula:
        return self.add(Computed, like, name, role, expression=expression)

    def surface(self, like: nodes.Emulator, name: str, emulator: Emulator, arguments: Mapping[str, Formula]) -> Formula:
        self.emulators[name] = emulator
        return self.add(Surface, like, name, arguments=arguments, simulator=like.simulator, text=like.definition)

    def mean(self, like: nodes.Emulator, name: str, emulator: Emulator, arguments: Mapping[str, Formula]) -> Formula:
        return self.computed(like, name, Mean(f"the mean of {name}", emulator, arguments), Role.SUBMODEL)

    def unit_process(self, like: nodes.Emulator, name: str, lengthscales: np.ndarray) -> Formula:
        scales = [
            self.computed(like, f"{name}.lengthscale.{index}", Formula.of_number(each), Role.CONSTANT).text
            for index, each in enumerate(lengthscales)
        ]
        return self.add(Process, like, name, arguments=like.arguments, kernel="matern52", lengthscales=tuple(scales))

    def parts_of(self, node: nodes.Emulator) -> tuple[Surrogate, int]:
        return self.surrogates[node.simulator.name], list(node.simulator.outputs).index(node.output)

    def arguments(self, node: nodes.Emulator) -> Mapping[str, Formula]:
        return {**node.arguments, GUIDE: self.centre(self.spec[node.cheaper])} if node.cheaper else node.arguments

    def centre(self, node: Any) -> Formula:
        surrogate, index = self.parts_of(node)
        if basis := surrogate.basis:
            means = [
                self.mean(node, f"{node.simulator.name}.component_{k + 1}.centre", each, node.arguments)
                for k, each in enumerate(surrogate.surfaces)
            ]
            centre, logged = weighted_sum(basis.centres[index], basis.loadings[index], means), basis.logged
        else:
            emulator = surrogate.surfaces[index]
            centre = self.mean(node, f"{node.name}.centre", emulator, self.arguments(node))
            logged = emulator.settings.logged_output
        return combine("exp(centre)", centre=centre) if logged else centre

    def value(self, node: nodes.Emulator) -> Formula:
        surrogate, index = self.parts_of(node)
        if basis := surrogate.basis:
            terms = [
                self.surface(node, f"{node.simulator.name}.component_{k + 1}", each, node.arguments)
                for k, each in enumerate(surrogate.surfaces)
            ]
            weights, first = list(basis.loadings[index]), surrogate.surfaces[0]
            if basis.truncation[index]:
                terms.append(self.unit_process(node, f"{node.name}.truncation", _truncation_lengthscales(first)))
                weights.append(basis.truncation[index])
            value, logged = weighted_sum(basis.centres[index], weights, terms), basis.logged
        else:
            emulator = surrogate.surfaces[index]
            logged = emulator.settings.logged_output
            name = f"{node.name}.process" if logged or node.cheaper else node.name
            value = self.surface(node, name, emulator, self.arguments(node))
        if node.cheaper:
            slope, cheap = Formula.of_number(_slope_in_guide(emulator)), Formula.of_name(node.cheaper)
            centre = self.arguments(node)[GUIDE]
            return combine("value + slope * (cheap - centre)", value=value, slope=slope, cheap=cheap, centre=centre)
        if not logged:
            return value
        left_out = surrogate.validations[index]
        if node.name in self.observed and np.quantile(left_out.sd / left_out.predicted, 0.9) < _MOST_SD_LINEARISED:
            # As good as the exponential for so small an error, and calibration can integrate it out.
            return combine("centre * (1 + value - log(centre))", value=value, centre=self.centre(node))
        return combine("exp(value)", value=value)

    def field(self, node: nodes.Emulator, dim: str) -> Formula:
        """All the outputs at once, along their dimension."""
        surrogate = self.surrogates[node.simulator.name]
        assert surrogate.basis
        basis, first = surrogate.basis, surrogate.surfaces[0]

        def cells(part: str, values: np.ndarray) -> Formula:
            return self.computed(node, f"{node.name}.{part}", Cells(part, values, (dim,)), Role.CONSTANT)

        terms = [
            self.surface(node, f"{node.name}.component_{k + 1}", each, node.arguments)
            for k, each in enumerate(surrogate.surfaces)
        ]
        apart = replace(node, arguments={**node.arguments, dim: Formula.of_name(f"{dim}.position")})
        terms.append(
            self.unit_process(apart, f"{node.name}.truncation", np.append(_truncation_lengthscales(first), 0.01))
        )
        total = cells("centres", basis.centres)
        for index, (term, loading) in enumerate(
            zip(terms, [*basis.loadings.T, basis.truncation], strict=True), start=1
        ):
            total = combine(
                "total + loading * term", total=total, loading=cells(f"loading_{index}", loading), term=term
            )
        return combine("exp(total)", total=total) if basis.logged else total

    def expand(self, node: nodes.Emulator) -> None:
        surrogate, index = self.parts_of(node)
        if node.aspect == "sd" and surrogate.shapes and surrogate.shapes[index].size:
            scores, values = surrogate.shapes[index]
            shape = Lookup("the scatter of the runs", Formula.of_name(f"{node.owner}.chance"), scores, values, "extend")
            self.computed(node, f"{node.owner}.scatter", shape, Role.SUBMODEL)
        if node.aspect in ("sd", "internal_sd"):
            emulator = (surrogate.internal or surrogate).log_variances[index]
            log_variance = self.mean(node, f"{node.name}.log_variance", emulator, node.arguments)
            formula = combine("exp(log_variance / 2)", log_variance=log_variance)
        elif node.simulator.field:
            formula = self.field(node, node.simulator.field)
        elif node.aspect == "internal":
            assert surrogate.internal
            mixing, lengthscales = surrogate.internal.mixing[index], surrogate.internal.lengthscales
            names = [f"{node.simulator.name}.internal_{k + 1}" for k in range(len(mixing))]
            formula = weighted_sum(0, mixing, [self.unit_process(node, name, lengthscales) for name in names])
        else:
            formula = self.value(node)
        self.computed(node, node.name, replace(formula, text=node.definition))


def _truncation_lengthscales(component: Emulator) -> np.ndarray:
    """About half the distance between runs."""
    axes = component.axes
    return 2 * component.rough_lengthscale * np.where(axes.varying, axes.upper - axes.lower, 1)


def _slope_in_guide(emulator: Emulator) -> float:
    """How far an error in the cheaper simulator's emulator carries over."""
    step = np.zeros(emulator.inputs.shape[1])
    step[-1] = 0.01 * np.ptp(emulator.inputs[:, -1]) or 1
    change = emulator.mean(NUMPY, emulator.inputs + step) - emulator.mean(NUMPY, emulator.inputs - step)
    return float(np.copysign(np.sqrt(np.mean(change**2)), change.mean()) / (2 * step[-1]))


def _pymc_value(*arguments: Any) -> Named:
    from bayesnet.compiler.pymc_modules import value_of

    return value_of(*arguments)


def expand(spec: Spec, surrogates: Mapping[str, Surrogate]) -> tuple[Spec, dict[str, Emulator]]:
    """The new spec, and the emulator behind each of its surfaces."""
    expansion = _Expansion(spec, surrogates)
    for node in spec.of_type(nodes.Emulator):
        if node.simulator.name in surrogates:
            expansion.expand(node)
    for module in (each.pymc for each in spec.modules.values() if each.pymc):
        module.evaluator[:] = [_pymc_value]
    return replace(spec, nodes=spec.nodes | expansion.added), expansion.emulators
