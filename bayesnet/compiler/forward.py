"""The forward function: any nodes, for each sample and each combination of the values that are set."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayesnet.arrays import DRAW, INNER, NUMPY, REPEAT, ROW, Named, joint_dims
from bayesnet.compiler.functions import draw_function
from bayesnet.compiler.memory import Memory, lineages
from bayesnet.compiler.noise import BLOCK, Noise, Selection, stream
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model, Values, aligned, replay
from bayesnet.compiler.watch import Watch, first_not_finite
from bayesnet.errors import BayesnetError
from bayesnet.progress import track
from bayesnet.samples import SAMPLE, Simulation
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.nodes import Decision, Function, Node, Random, Role
from bayesnet.threads import single_threaded

_CELLS_AT_ONCE = 2**19
_MOST_CELLS = 500_000_000


def from_noise(distribution: Distribution, values: Values, noise: Named) -> Named:
    arrays, dims = aligned(distribution.names, values, noise)
    return Named(distribution.law(arrays).from_normal(noise.over(dims)), dims)


class Forward:
    def __init__(self, model: Model, posterior: Posterior, seed: int) -> None:
        self.model, self.posterior, self.spec = model, posterior, model.spec
        decisive = {node.name for node in self.spec.upstream(each.name for each in self.spec.criteria)}
        sources = [node for node in self.spec.of_type(Random) if node.name not in posterior.values]
        sources.sort(key=lambda node: (node.name not in decisive, self.spec.rank[node.name]))
        studies = sorted(node.name for node in self.spec.with_role(Role.STUDY))
        self.noise = Noise(seed, posterior.size, [*(node.name for node in sources), *studies])
        self.memory = Memory()

    @single_threaded()
    def run(
        self,
        names: Sequence[str],
        given: Mapping[str, Named] | None = None,
        *,
        rounds: range = range(1),
        thin: int = 1,
        inner: int = 0,
    ) -> Simulation:
        """See `Simulator.run`."""
        given = dict(given or {})
        order = self.spec.upstream(names, given)
        given |= {node.name: Named(node.states.values, (node.name,)) for node in self.spec.of_type(Decision, order)}
        sizes = {dim: size for value in given.values() for dim, size in zip(value.dims, value.data.shape, strict=True)}
        repeats = max(self.noise.repeats // thin, 1)
        draws = np.arange(0, self.posterior.size, max(thin * repeats // self.noise.repeats, 1))
        samples = len(rounds) * len(draws) * repeats
        if (cells := samples * math.prod(sizes.values())) > _MOST_CELLS:
            shown = " × ".join(
                f"{size:,} {'rows' if dim == ROW else f'options of {dim}'}" for dim, size in sizes.items()
            )
            raise BayesnetError(
                f"{samples:,} samples × {shown} make {cells:,} values, and the limit is {_MOST_CELLS:,}; "
                "ask for fewer rows or options at a time"
            )

        watch, position = Watch(self.model), 0
        results: dict[str, Named] = {}
        per_draw = repeats * math.prod(sizes.values()) * max(2 * inner, 1) * max(len(order) // 100, 1)
        for selection in track(list(self.chunks(rounds, draws, repeats, per_draw)), "Simulating"):
            values = self.replay(order, given, selection, watch=watch, inner=inner)
            count = len(selection.draws) * repeats
            for name in names:
                if name not in watch.not_finite and not np.isfinite(values[name].data).all():
                    watch.not_finite[name] = first_not_finite(order, values, name) or f"'{name}' is not finite"
                piece = _by_sample(values[name], selection, inner)
                if name not in results:
                    results[name] = Named(np.empty((samples, *piece.data.shape[1:])), piece.dims)
                results[name].data[position : position + count] = piece.data
            position += count
        batch = np.tile(np.repeat(self.noise.batch_of_draw[draws], repeats), len(rounds))
        return Simulation(results, batch, watch.warnings(), watch.not_finite)

    def chunks(self, rounds: range, draws: np.ndarray, repeats: int, cells_per_draw: int) -> Iterator[Selection]:
        step = max(_CELLS_AT_ONCE // cells_per_draw, 1)
        step -= step % BLOCK if step > BLOCK else 0
        for round_ in rounds:
            for start in range(0, len(draws), step):
                yield Selection(round_, draws[start : start + step], repeats)

    def replay(
        self,
        order: Sequence[Node],
        given: Mapping[str, Named],
        samples: Selection,
        *,
        watch: Watch | None = None,
        inner: int = 0,
    ) -> Values:
        chances = tuple(node.name for node in order if inner and node.role is Role.CHANCE)
        own_noise = {name: partial(self.noise.inner_normal, name, chances, samples, inner) for name in chances}
        keys = lineages(order, given, dict.fromkeys(chances, (chances, inner)))
        with np.errstate(all="ignore"):
            return replay(NUMPY, order, dict(given), Worlds(self, samples, watch, own_noise, frozenset(given), keys))


def _by_sample(value: Named, samples: Selection, inner: int) -> Named:
    if INNER in value.dims:
        value = Named(value.data.mean(axis=value.dims.index(INNER)), tuple(d for d in value.dims if d != INNER))
    others = [dim for dim in joint_dims(value) if dim not in (DRAW, REPEAT)]
    data = np.asarray(value.over((DRAW, REPEAT, *others)))
    data = np.broadcast_to(data, (len(samples.draws), samples.repeats, *data.shape[2:]))
    return Named(data.reshape(-1, *data.shape[2:]), (SAMPLE, *others))


@dataclass
class Worlds:
    """The unknowns in some samples: from the posterior where data inform them, and otherwise from noise."""

    forward: Forward
    samples: Selection
    watch: Watch | None = None
    own_noise: Mapping[str, Callable[[], Named]] = field(default_factory=dict)  # in place of the sample's
    intervened: frozenset[str] = frozenset()
    lineages: Mapping[str, bytes] = field(default_factory=dict)  # of the nodes that may be remembered
    _untouched: Values = field(default_factory=dict)

    def untouched(self, names: Sequence[str]) -> Values:
        """Nodes that depend on parameters alone, as they are with nothing given."""
        if any(name not in self._untouched for name in names):
            replay(
                NUMPY,
                self.forward.spec.upstream(names),
                self._untouched,
                replace(self, intervened=frozenset(), lineages={}),
            )
        return self._untouched

    def _recall(self, node: Node, compute: Callable[[], Named]) -> Named:
        if node.name not in self.lineages:
            return compute()
        samples = self.samples
        key = (self.lineages[node.name], samples.round, samples.repeats, samples.draws.tobytes())
        return self.forward.memory.recall(key, compute)

    def random(self, node: Random, values: Values) -> Named:
        stored = self.forward.posterior.values.get(node.name)
        if stored is None:
            noise = self.own_noise.get(node.name) or partial(self.forward.noise.normal, node.name, self.samples)
            return self._recall(node, lambda: from_noise(node.distribution, values, noise()))
        drawn = Named(stored[self.samples.draws].astype(float), (DRAW,))
        if not node.inputs or self.intervened.isdisjoint(each.name for each in self.forward.spec.upstream(node.inputs)):
            return drawn
        # Something above it was set: it keeps its quantile, and moves with its parents.
        if self.watch:
            self.watch.moved.add(node.name)
        arrays, dims = aligned(node.inputs, self.untouched(node.inputs), drawn)
        tiebreak = stream(self.forward.noise.seed, "tiebreak", node.name).random(len(stored))[self.samples.draws]
        quantile = Named(node.distribution.law(arrays).to_normal(drawn.over(dims), tiebreak), dims)
        return from_noise(node.distribution, values, quantile)

    def function(self, node: Function, arguments: list[Named]) -> Named:
        if self.watch:
            self.watch.inputs_of(node.name, (each.data for each in arguments))
        forward, shared = self.forward, self.untouched(node.shared_parents)
        source = (forward.model, forward.posterior, forward.noise, self.samples)
        return self._recall(node, lambda: draw_function(*source, node, arguments, shared))
