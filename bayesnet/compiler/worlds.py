"""The unknowns in some samples: from the posterior where data inform them, and otherwise from noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Named, Values, aligned
from bayesnet.compiler.functions import draw_function
from bayesnet.compiler.memory import Memory, lineages
from bayesnet.compiler.noise import Noise, Selection, stream
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model, replay
from bayesnet.compiler.watch import Watch
from bayesnet.emulation.processes import FREQUENCIES
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Function, Node, Random


class Source(Protocol):
    spec: Spec
    model: Model
    posterior: Posterior
    noise: Noise
    memory: Memory
    frequencies: dict[str, int]  # of the paths that need more than usual


def from_noise(distribution: Distribution, values: Values, noise: Named) -> Named:
    arrays, dims = aligned(distribution.names, values, noise)
    return Named(distribution.law(arrays).from_normal(noise.over(dims)), dims)


@dataclass
class Worlds:
    source: Source
    samples: Selection
    watch: Watch | None = None
    own_noise: Mapping[str, Callable[[], Named]] = field(default_factory=dict)  # in place of the sample's
    intervened: frozenset[str] = frozenset()
    lineages: Mapping[str, bytes] = field(default_factory=dict)  # of the nodes that may be remembered
    stand_ins: Mapping[str, "Worlds"] = field(default_factory=dict)  # from which some functions are taken
    _untouched: Values = field(default_factory=dict)

    def untouched(self, names: Sequence[str]) -> Values:
        """Nodes that depend on parameters alone, as they are with nothing given."""
        if any(name not in self._untouched for name in names):
            order = self.source.spec.upstream(names)
            keys = {} if any(node.name in self.own_noise for node in order) else lineages(order, {}, {})
            replay(NUMPY, order, self._untouched, replace(self, intervened=frozenset(), lineages=keys))
        return self._untouched

    def _recall(self, node: Node, compute: Callable[[], Named], *shaped_by: Named) -> Named:
        if node.name not in self.lineages:
            return compute()
        key = (self.lineages[node.name], *self.samples.key)
        return self.source.memory.recall((*key, *(np.asarray(each.data).tobytes() for each in shaped_by)), compute)

    def random(self, node: Random, values: Values) -> Named:
        stored = self.source.posterior.values.get(node.name)
        if stored is None:
            noise = self.own_noise.get(node.name) or partial(self.source.noise.normal, node.name, self.samples)
            return self._recall(node, lambda: from_noise(node.distribution, values, noise()))
        drawn = Named(stored[self.samples.draws].astype(float), (DRAW, *node.dims))
        if not node.inputs or self.intervened.isdisjoint(each.name for each in self.source.spec.upstream(node.inputs)):
            return drawn
        # Something above it was set: it keeps its quantile, and moves with its parents.
        if self.watch:
            self.watch.moved.add(node.name)
        arrays, dims = aligned(node.inputs, self.untouched(node.inputs), drawn)
        tiebreak = stream(self.source.noise.seed, "tiebreak", node.name).random(stored.shape)[self.samples.draws]
        quantile = Named(
            node.distribution.law(arrays).to_normal(drawn.over(dims), Named(tiebreak, drawn.dims).over(dims)), dims
        )
        return from_noise(node.distribution, values, quantile)

    def function(self, node: Function, arguments: list[Named]) -> Named:
        if self.watch:
            self.watch.inputs_of(node.name, (each.data for each in arguments))
        worlds = self.stand_ins.get(node.name, self)
        source, shared = worlds.source, worlds.untouched(node.shared_parents)
        origin = (source.model, source.posterior, source.noise, self.samples)
        draw = partial(draw_function, *origin, node, arguments, shared, source.frequencies.get(node.name, FREQUENCIES))
        return self._recall(node, draw, *map(shared.__getitem__, node.shared_parents))
