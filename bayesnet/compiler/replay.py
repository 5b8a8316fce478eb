"""The one walk through the graph. What differs between its uses is only where the unknowns come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bayesnet.arrays import Array, Backend, Named, Values, evaluate
from bayesnet.compiler.expansion import expand
from bayesnet.compiler.solving import solve
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.processes import Process, Stationary
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.kernels import KERNELS
from bayesnet.spec import nodes
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Function, Node, Random
from bayesnet.spec.system import series_of


class Unknowns(Protocol):
    def random(self, node: Random, values: Values) -> Named:
        """A parameter or a chance node. For one with states, their position."""

    def function(self, node: Function, arguments: list[Named]) -> Named: ...


type Instead = Callable[[Node, Values], Named | None]  # for a filter, which sees one time at once


def replay(
    xp: Backend, order: Sequence[Node], values: Values, unknowns: Unknowns, instead: Instead | None = None
) -> Values:
    """Add each node that `values` lacks. Decisions must be there already."""
    for node in order:
        if node.name in values:
            continue
        if instead and (found := instead(node, values)):
            values[node.name] = found
        elif series := series_of(node):
            ready = [
                each.name
                for each in order
                if each.name not in values
                and getattr(series_of(each), "system", None) is series.system
                and all(name in values for name in each.inputs)
            ]
            values |= solve(xp, series.system, ready, values)
        elif isinstance(node, Computed):
            values[node.name] = evaluate(xp, node.expression, values)
        elif isinstance(node, Function):
            values[node.name] = unknowns.function(node, [evaluate(xp, each, values) for each in node.expressions])
        else:
            assert isinstance(node, Random)
            values[node.name] = state_value(xp, node, unknowns.random(node, values))
    return values


def state_value(xp: Backend, node: Node, position: Named) -> Named:
    return Named(node.states.at(xp, position.data), position.dims) if node.states else position


def stacked(xp: Backend, values: Sequence[Named], dims: Sequence[str]) -> Array:
    """One array over `dims`, with the values side by side along a last axis."""
    return xp.stack(xp.broadcast_arrays(*(value.over(dims) for value in values)), axis=-1)


@dataclass(frozen=True)
class Model:
    """A spec with its emulators fitted."""

    declared: Spec
    surrogates: Mapping[str, Surrogate]  # by simulator
    spec: Spec  # with surfaces in the place of its emulators
    emulators: Mapping[str, Emulator]  # by surface

    @classmethod
    def of(cls, declared: Spec, surrogates: Mapping[str, Surrogate]) -> "Model":
        return cls(declared, surrogates, *expand(declared, surrogates))

    def process(self, xp: Backend, node: Function, shared: Values, batch: Sequence[str]) -> Process:
        """An unknown function as it is known before any observation."""
        if isinstance(node, nodes.Process):
            lengthscales = stacked(xp, [shared[name] for name in node.lengthscales], batch)
            return Stationary(xp, KERNELS[node.kernel], lengthscales[..., None, :])
        return self.emulators[node.name].process(xp)
