"""The forward function: any nodes, for each sample and each combination of the values that are set."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, groupby, pairwise

import numpy as np

from bayesnet.arrays import DRAW, INNER, NUMPY, REPEAT, ROW, Named, Values, joint_dims
from bayesnet.compiler import step_error
from bayesnet.compiler.functions import frequencies_for
from bayesnet.compiler.memory import Memory, lineages
from bayesnet.compiler.noise import BLOCK, Noise, Selection
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model, replay
from bayesnet.compiler.rows import rows_drawn, study_summaries
from bayesnet.compiler.stress import moved_noise
from bayesnet.compiler.watch import Watch, first_not_finite
from bayesnet.compiler.worlds import Worlds
from bayesnet.errors import BayesnetError
from bayesnet.progress import track
from bayesnet.samples import PLAIN, SAMPLE, Renewal, Sampling, Simulation
from bayesnet.spec.nodes import Computed, Decision, Node, Process, Random, Study
from bayesnet.threads import mapped, single_threaded

_CELLS_AT_ONCE = 2**19
_MOST_CELLS = 500_000_000
_WEIGHT, _SECOND = "@weight", "@second "
_DRAWS_FOR_STEP_CHECK = 64


class Forward:
    """The `Simulator` of a fit."""

    def __init__(self, model: Model, posterior: Posterior, seed: int) -> None:
        self.model, self.posterior, self.spec = model, posterior, model.spec
        decisive = {node.name for node in self.spec.upstream(each.name for each in self.spec.criteria)}
        sources = [node for node in self.spec.of_type(Random) if node.name not in posterior.values]
        sources.sort(key=lambda node: (node.name not in decisive, self.spec.rank[node.name]))
        arms = sorted(f"{study.name} {arm}" for study in self.spec.of_type(Study) for arm in range(study.arms))
        self.noise = Noise(
            seed, posterior.size, {node.name: self.spec.axes(node.dims) for node in sources} | {arm: {} for arm in arms}
        )
        self.memory, self.frequencies = Memory(), dict[str, int]()
        for node in self.spec.of_type(Process, self.spec.upstream(self.spec.nodes)):
            if self.spec.dims[node.name]:
                self.frequencies[node.name] = frequencies_for(model, node, self._pilot(node))

    def _pilot(self, node: Process) -> Values:
        """All above a node in a few samples, with each decision in the middle of its options."""
        order = self.spec.upstream([*node.inputs, *node.shared_parents])
        given = {
            each.name: Named(np.quantile(each.levels(), 0.5, method="lower"))
            for each in self.spec.of_type(Decision, order)
        }
        return self.replay(order, given, Selection(0, np.unique(np.arange(8) * self.draws // 8), 1))

    @property
    def informed(self) -> Collection[str]:
        return {*self.posterior.values, *self.posterior.sites}

    @property
    def draws(self) -> int:
        return self.posterior.size

    @property
    def repeats(self) -> int:
        return self.noise.repeats

    def at_sites(self, name: str) -> np.ndarray | None:
        sites = self.posterior.sites[name]
        return sites.values if len(sites.inputs) == 1 else None

    def noise_of(self, name: str) -> np.ndarray:
        noise = self.noise.normal(name, Selection(0, np.arange(self.draws), self.repeats))
        return noise.over((DRAW, REPEAT, *self.noise.axes[name])).reshape(self.draws * self.repeats, -1)

    def lighter(self) -> "Forward":
        """With about a thousand posterior draws, each of which costs time wherever there are unknown functions."""
        draws = np.arange(self.draws).reshape(self.posterior.chains, -1)[:, :: max(self.draws // 1_024, 1)].ravel()
        noise = Noise(self.noise.seed, len(draws), self.noise.axes)
        return self._with(posterior=self.posterior.at(draws), noise=noise, memory=Memory())

    def paired(self) -> "Forward":
        axes = {key: each for name, each in self.noise.axes.items() for key in (name, _SECOND + name)}
        return self._with(noise=Noise(self.noise.seed, self.draws, axes), memory=Memory())

    def _with(self, **parts: object) -> "Forward":
        changed = copy(self)
        vars(changed).update(parts)
        return changed

    @property
    def exact_posterior(self) -> Sequence[Named]:
        return self.posterior.exact

    @property
    def joint_states(self) -> Sequence[Named]:
        return self.posterior.joint_states

    def with_nodes(self, *nodes: Node) -> "Forward":
        return self._with(spec=replace(self.spec, nodes=self.spec.nodes | {node.name: node for node in nodes}))

    @single_threaded()
    def run(
        self, names: Sequence[str], given: Mapping[str, Named] | None = None, sampling: Sampling = PLAIN
    ) -> Simulation:
        given = dict(given or {})
        studies = self.spec.of_type(Study, map(self.spec.__getitem__, names))
        order = self.spec.upstream([name for name in names if self.spec[name] not in studies], given)
        in_studies = [
            node for each in studies for node in self.spec.replayed_in_rows(each.inputs, {*given, *each.given})
        ]
        given |= {
            node.name: Named(node.levels(), (node.owner or node.name,))
            for node in self.spec.of_type(Decision, order + in_studies)
        }
        sizes = {dim: size for value in given.values() for dim, size in zip(value.dims, value.data.shape, strict=True)}
        repeats = max(self.noise.repeats // sampling.thin, 1)
        draws = np.arange(0, self.posterior.size, max(sampling.thin * repeats // self.noise.repeats, 1))
        draws = draws if sampling.draws is None else np.array(sampling.draws)
        samples = len(sampling.rounds) * len(draws) * repeats
        sizes = {dim: size for dim, size in sizes.items() if dim != SAMPLE and dim not in self.spec.coords}
        _refuse_too_many(samples, sizes, max(map(self.spec.size, names), default=1))

        watch, results = Watch(self.model), dict[str, Named]()
        steady = self._steady(order, given)
        width = max(
            2 * sampling.inner,
            (len(order) - len(steady) - len(given)) // 25,
            1,
            *(rows_drawn(self.spec, each) for each in studies),
        )
        width *= max((self.spec.size(each.name) for each in order + in_studies if each.name not in steady), default=1)
        chunks = list(self.chunks(sampling.rounds, draws, repeats, repeats * math.prod(sizes.values()) * width))
        starts = accumulate((len(each.draws) * repeats for each in chunks), initial=0)
        places = [slice(*ends) for ends in pairwise(starts)]

        def simulated(index: int) -> tuple[Values, dict[str, str]]:
            selection, own = chunks[index], {k: _for_chunk(each, places[index], repeats) for k, each in given.items()}
            values = self.replay(order, own, selection, watch, sampling, steady)
            with np.errstate(all="ignore"):
                values |= {each.name: study_summaries(Worlds(self, selection, watch), each, given) for each in studies}
            watch.look_ups(order, values)
            inner_weight = values.pop(_WEIGHT) if _WEIGHT in values and INNER in values[_WEIGHT].dims else None
            wanted = (*names, *[_WEIGHT] * (_WEIGHT in values))
            spoiled = [
                name for name in wanted if name not in watch.not_finite and not np.isfinite(values[name].data).all()
            ]
            causes = {name: first_not_finite(order, values, name) or f"'{name}' is not finite" for name in spoiled}
            return {name: _by_sample(values[name], selection, inner_weight) for name in wanted}, causes

        # Round by round, since only the latest one's noise is kept.
        by_round = (list(each) for _, each in groupby(range(len(chunks)), lambda index: chunks[index].round))
        found = chain.from_iterable(mapped(simulated, each, at_once=not self.spec.has_code) for each in by_round)
        for place, (pieces, causes) in zip(track(places, "Simulating"), found, strict=True):
            watch.not_finite = causes | watch.not_finite
            for name, piece in pieces.items():
                if name not in results:
                    results[name] = Named(np.empty((samples, *piece.data.shape[1:])), piece.dims)
                results[name].data[place] = piece.data
        batch = np.tile(np.repeat(self.noise.batch_of_draw[draws], repeats), len(sampling.rounds))
        weights = results.pop(_WEIGHT).data if _WEIGHT in results else None
        is_rough = (
            sampling.thin > 1 or sampling.stressed or sampling.widened != 1 or sampling.averaged or sampling.renewal
        )
        is_checked = sampling.checks_step and not (is_rough or sampling.rounds[0])
        doubts = self._step_warnings(names, order, given, chunks[0]) if is_checked else []
        return Simulation(results, batch, weights, [*doubts, *watch.warnings()], watch.not_finite)

    def _step_warnings(
        self, names: Sequence[str], order: Sequence[Node], given: Mapping[str, Named], first: Selection
    ) -> list[str]:
        if not step_error.continuous_systems(order):
            return []
        few, finer = replace(first, draws=first.draws[:_DRAWS_FOR_STEP_CHECK]), step_error.with_halved_steps(self.spec)
        own = {name: _for_chunk(each, slice(len(few.draws) * few.repeats), few.repeats) for name, each in given.items()}
        whole = self.replay(order, own, few)
        halved = self._with(spec=finer, memory=Memory()).replay([finer[each.name] for each in order], own, few)
        found = []
        for name in (name for name in names if name in whole and name not in self.spec.labels):
            if systems := step_error.continuous_systems(self.spec.upstream([name], given)):
                pair = whole[name].data, halved[name].over(whole[name].dims)
                found += step_error.warnings_for(name.removesuffix(", as valued"), systems, *map(np.asarray, pair))
        return found

    def _steady(self, order: Sequence[Node], given: Mapping[str, Named]) -> Values:
        """What is the same in every sample, computed once."""
        known, steady = {name for name, each in given.items() if SAMPLE not in each.dims}, []
        for node in self.spec.of_type(Computed, order):
            if known.issuperset(node.inputs) and node.name not in given:
                known.add(node.name)
                steady.append(node)
        values = self.replay(steady, given, Selection(0, np.arange(1), 1))
        return {node.name: values[node.name] for node in steady}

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
        watch: Watch | None = None,
        sampling: Sampling = PLAIN,
        ready: Values | None = None,
    ) -> Values:
        values, own_noise = {**(ready or {}), **given}, dict[str, Callable[[], Named]]()
        averaged = [node.name for node in order if node.name in sampling.averaged]
        for name in averaged:
            own_noise[name] = partial(self.noise.inner_normal, name, averaged, samples, sampling.inner)
        mark: tuple = (tuple(averaged), sampling.inner)
        if sampling.stressed or sampling.widened != 1:
            sources = [node.name for node in self.spec.of_type(Random, order) if node.name not in self.posterior.values]
            plain = (
                own_noise
                if sampling.averaged
                else {name: partial(self.noise.normal, name, samples) for name in sources}
            )
            mark = (tuple(plain), *sampling.how_noise_is_moved)
            own_noise, weight = moved_noise(plain, samples, sampling)
            if sampling.stressed:
                values[_WEIGHT] = self.memory.recall((_WEIGHT, mark, *samples.key), weight)
        marks: dict[str, Hashable] = dict.fromkeys(own_noise, mark)
        stand_ins = {}
        if renewal := sampling.renewal:
            noisy = renewal.names & self.noise.axes.keys()
            own_noise |= {name: partial(self.noise.normal, _SECOND + name, samples) for name in noisy}
            stand_ins = dict.fromkeys(renewal.names - noisy, Worlds(self._partners(renewal), samples))
            marks |= dict.fromkeys(renewal.names, _SECOND)
            marks |= {name: hash(renewal.partner.tobytes()) for name in renewal.names if name in self.informed}
        order = [node for node in order if node.name not in values]
        read = {name: values[name] for node in order for name in node.inputs if name in values}
        keys = lineages(order, read, marks) if self.spec.of_type(Computed, order) != order else {}
        worlds = Worlds(self, samples, watch, own_noise, frozenset(given), keys, stand_ins)
        with np.errstate(all="ignore"):
            return replay(NUMPY, order, values, worlds)

    def _partners(self, renewal: Renewal) -> "Forward":
        """In which each draw's functions are those of its partner, on other paths."""
        moved = self.posterior.at(renewal.partner)
        moved.sites |= {name: replace(moved.sites[name], values=each) for name, each in renewal.sites.items()}
        return self._with(
            posterior=moved, noise=Noise(self.noise.seed + 1, self.draws, self.noise.axes), memory=Memory()
        )


def _refuse_too_many(samples: int, sizes: Mapping[str, int], elements: int) -> None:
    if (cells := samples * elements * math.prod(sizes.values())) > _MOST_CELLS:
        counts = [f"{size:,} {'rows' if dim == ROW else f'options of {dim}'}" for dim, size in sizes.items()]
        shown = " × ".join(counts + [f"{elements:,} labels"] * (elements > 1))
        raise BayesnetError(
            f"{samples:,} samples × {shown} make {cells:,} values, and the limit is {_MOST_CELLS:,}; "
            "ask for fewer rows, labels or options at a time"
        )


def _for_chunk(value: Named, samples: slice, repeats: int) -> Named:
    if SAMPLE not in value.dims:
        return value
    others = [dim for dim in value.dims if dim != SAMPLE]
    data = value.over((*others, SAMPLE))[..., samples]
    data = data.reshape(*data.shape[:-1], -1, repeats)
    if (data == data[..., :1]).all():  # as calibrated parameters are, so that a function is evaluated once for them
        return Named(data[..., 0], (*others, DRAW))
    return Named(data, (*others, DRAW, REPEAT))


def _by_sample(value: Named, samples: Selection, inner_weight: Named | None) -> Named:
    if INNER in value.dims:
        weights = np.broadcast_to(inner_weight.over(value.dims), value.data.shape) if inner_weight else None
        value = Named(
            np.average(value.data, value.dims.index(INNER), weights), tuple(d for d in value.dims if d != INNER)
        )
    others = [dim for dim in joint_dims(value) if dim not in (DRAW, REPEAT)]
    data = np.asarray(value.over((DRAW, REPEAT, *others)))
    data = np.broadcast_to(data, (len(samples.draws), samples.repeats, *data.shape[2:]))
    return Named(data.reshape(-1, *data.shape[2:]), (SAMPLE, *others))
