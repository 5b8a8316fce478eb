"""How far each row of data lies from what the model says, at given values of the simulators' parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from bayesnet.arrays import DRAW, NUMPY, REPEAT, ROW, Named, Values, apply, evaluate, joint_dims
from bayesnet.campaign.tails import Probes
from bayesnet.compiler.layout import Layout
from bayesnet.compiler.noise import stream
from bayesnet.compiler.placing import Placing
from bayesnet.compiler.replay import Model, replay, stacked
from bayesnet.compiler.worlds import from_noise
from bayesnet.errors import BayesnetError
from bayesnet.inference.groups import has_own_prior
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.nodes import Function, Node, Observation, Random, Role, Surface

_MOST_ROWS = 200  # of each observation; a subset rules out less, and never wrongly
_CHANCE_OF_LOSING_THE_TRUTH = 0.01
_CELLS_AT_ONCE = 2_000_000
_ERROR = "@error"


def _placed_by(distribution: Distribution) -> Sequence[str]:
    """The nodes in its `mu` or its first argument or, where that is a number, in any."""
    return getattr(distribution.arguments.get("mu"), "names", distribution.expressions[0].names) or distribution.names


@dataclass
class _Replay:
    """The matched parameters vary by draw. Every other unknown takes the same few values at each of them."""

    of: "Implausibility"
    noise: np.ndarray
    certain: bool
    inputs: dict[str, list[Named]] = field(default_factory=dict)

    def random(self, node: Random, values: Values) -> Named:
        if node not in self.of.parameters:
            return from_noise(node.distribution, values, self._other(node, node.dims))
        axes = self.of.model.spec.axes(node.dims)
        own = self.noise[:, self.of.columns[node.name]].reshape(-1, *axes.values())
        return from_noise(node.distribution, values, Named(own, (DRAW, *axes)))

    def _other(self, node: Node, dims: Sequence[str]) -> Named:
        """At every label where the rows need that; otherwise one value serves, since each row is judged alone."""
        axes = self.of.model.spec.axes(dims if node.name in self.of.whole else ())
        return Named(self.of.others[node.name].reshape(-1, *axes.values()), (REPEAT, *axes))

    def function(self, node: Function, arguments: list[Named]) -> Named:
        if node.name in self.of.whole and self.of.model.spec.dims[node.name]:
            raise BayesnetError(
                f"history matching cannot take data on a sum or the like of '{node.owner or node.name}' over labels"
            )
        if not isinstance(node, Surface):
            return self._other(node, ())
        self.inputs[node.name], dims = arguments, joint_dims(*arguments)
        mean, sd = self.of.model.emulators[node.name].moments(stacked(NUMPY, arguments, dims))
        return apply(
            lambda m, s, z: m + s * z,
            Named(mean, dims),
            Named(sd * (not self.certain), dims),
            self._other(node, ()),
        )


class Implausibility:
    """|data − mean| / sd, where the variance is the emulators', the discrepancies', chance's and the measurement's.

    Where a row's tail is longer than a normal's on the side of its data, the sd is that of a normal with such a tail.
    """

    def __init__(self, model: Model, observations: Sequence[Observation], cutoff: float | None) -> None:
        self.model, self.observations, spec = model, observations, model.spec
        self.rows = {
            each.name: np.unique(np.linspace(0, len(each.values) - 1, _MOST_ROWS).astype(int)) for each in observations
        }
        self.cutoff = cutoff or max(3.0, float(-ndtri(_CHANCE_OF_LOSING_THE_TRUTH / (2 * len(self.labels)))))
        self.orders = {each.name: spec.replayed_in_rows(each.inputs, each.given) for each in observations}
        in_rows = list(dict.fromkeys(node for order in self.orders.values() for node in order))
        self.shared = spec.upstream(node.name for node in in_rows if node.role is Role.PARAMETER)
        feeding = [
            above.name
            for each in observations
            for node in spec.of_type(Surface, self.orders[each.name])
            for above in spec.replayed_in_rows(node.inputs, each.given)
            if above.role is Role.PARAMETER
        ]
        # With no emulator, the space is that of the parameters that place the data.
        feeding = feeding or [name for each in observations for name in _placed_by(each.distribution)]
        above = dict.fromkeys(filter({*self.shared}.__contains__, spec.upstream(feeding)))
        self.parameters = [node for node in spec.of_type(Random, above) if node.is_raw or not node.owner]
        self.shown = [node for node in spec.parameters if node in above and not node.owner]
        if not has_own_prior(spec, feeding):
            raise BayesnetError(
                "history matching needs priors that can be drawn from, which a PyMC module does not give"
            )
        if not self.parameters:
            raise BayesnetError("no parameter bears on the observations, so there is no space to match")
        others = [node.name for node in (*self.shared, *in_rows) if isinstance(node, Random | Function)]
        others = [*dict.fromkeys(name for name in others if spec[name] not in self.parameters), _ERROR]
        self.placings = {each.name: self.placing(each, self.rows[each.name]) for each in observations}
        self.whole = {node.name for each in self.placings.values() for node in each.whole} | {
            n.name for n in self.shared
        }
        self.columns = Layout({node.name: spec.axes(spec.dims[node.name]) for node in self.parameters}).rows
        self.dimension = sum(spec.size(node.name) for node in self.parameters)
        columns = Layout({name: spec.axes(spec[name].dims) if name in self.whole else {} for name in others}).rows
        # Their moments are exact, so the implausibility is exact wherever the data depend on them linearly.
        self.repeats = 2 * max(32, 2 * columns[_ERROR].stop)
        half = stream(0, "implausibility").standard_normal((self.repeats // 2, columns[_ERROR].stop))
        half = ndtri((half.argsort(axis=0) + 0.5) / len(half) / 2 + 0.5) * np.sign(half)
        left, _, right = np.linalg.svd(half, full_matrices=False)
        normal = np.vstack([left @ right, -left @ right]) * len(half) ** 0.5
        scales = [columns[name].start for name in others[:-1] if isinstance(spec[name], Random)]
        self.probes = Probes(columns[_ERROR].stop, scales, self.cutoff)
        normal = np.vstack([normal, self.probes.noise])
        self.others = {name: normal[:, own] for name, own in columns.items()}

    def placing(self, observation: Observation, rows: np.ndarray) -> Placing:
        given, at = (
            {name: values[rows] for name, values in each.items()} for each in (observation.given, observation.at)
        )
        return Placing(self.model.spec, self.orders[observation.name], given, at, len(rows))

    @property
    def labels(self) -> list[tuple[str, int]]:
        """The observation and the row of each column."""
        return [(name, int(row)) for name, rows in self.rows.items() for row in rows]

    def _moments(self, unknowns: _Replay) -> tuple[np.ndarray, np.ndarray]:
        shared, replays, misses, variances = replay(NUMPY, self.shared, {}, unknowns), dict[str, Values](), [], []
        for each in self.observations:
            placing, rows = self.placings[each.name], self.rows[each.name]
            # Observations with the same settings, as of one simulator's outputs, share their work.
            settings = repr(
                [(name, column.tolist()) for part in (placing.given, placing.at) for name, column in part.items()]
            )
            values = replays[settings] = replays.get(settings, {}) | placing.start(NUMPY, shared, unknowns)
            replay(NUMPY, placing.order, values, unknowns)
            data, dims = each.values[rows], (DRAW, ROW, REPEAT)
            if each.distribution.name in ("Normal", "LogNormal"):
                mean, sd = (evaluate(NUMPY, expression, values).over(dims) for expression in each.expressions[:2])
                data = np.log(data) if each.distribution.name == "LogNormal" else data
            else:  # a count that is all but certain must not make its neighbour impossible
                mean = from_noise(each.distribution, values, Named(self.others[_ERROR][:, 0], (REPEAT,))).over(dims)
                sd = np.full((1, 1, 1), 12**-0.5 * each.distribution.discrete)
            miss, variance = self._judged(data, mean, sd)
            misses.append(np.broadcast_to(miss, (len(unknowns.noise), len(rows))))
            variances.append(np.broadcast_to(variance, misses[-1].shape))
        return np.hstack(misses), np.hstack(variances)

    def _judged(self, data: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The miss and its variance. Along their last axis, `mean` and `sd` have the repeats and then the probes."""
        usual, far = np.s_[..., : self.repeats], np.s_[..., -len(self.probes.noise) :]
        centre = mean[usual].mean(axis=-1)
        strays = mean[far] + sd[far] * self.probes.noise[:, -1] - centre[..., None]
        by_tail = self.probes.variance(np.sign(data - centre)[..., None] * strays)
        return data - centre, np.maximum(mean[usual].var(axis=-1) + np.mean(sd[usual] ** 2, axis=-1), by_tail)

    @np.errstate(all="ignore")
    def moments(self, noise: np.ndarray, *, certain: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each row's miss and its variance, for each row of standard normal `noise`. `certain` trusts the emulators."""
        pieces = np.array_split(noise, 1 + len(noise) * len(self.others[_ERROR]) * len(self.labels) // _CELLS_AT_ONCE)
        misses, variances = zip(
            *(self._moments(_Replay(self, each, certain)) for each in pieces if len(each)), strict=True
        )
        return np.vstack(misses), np.vstack(variances)

    @np.errstate(all="ignore")
    def __call__(self, noise: np.ndarray) -> np.ndarray:
        misses, variances = self.moments(noise)
        return np.nan_to_num(np.where(misses == 0, 0, abs(misses) / np.sqrt(variances)), nan=1e300, posinf=1e300)

    @np.errstate(all="ignore")
    def values(self, noise: np.ndarray) -> dict[str, np.ndarray]:
        order = self.model.spec.upstream(node.name for node in self.shown)
        values = replay(NUMPY, order, {}, _Replay(self, noise, True))
        spec, found = self.model.spec, dict[str, np.ndarray]()
        for node in self.shown:
            columns = values[node.name].over((DRAW, *spec.dims[node.name])).reshape(len(noise), -1).T
            found |= dict(zip(spec.element_names(node.name), spec.readable(node.name, columns), strict=True))
        return found

    @np.errstate(all="ignore")
    def surface_inputs(self, noise: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Some of the inputs at which the data see each surface, at these values of the parameters."""
        found: dict[str, list[np.ndarray]] = {}
        unknowns = _Replay(self, noise, False)
        shared = replay(NUMPY, self.shared, {}, unknowns)
        for each in self.observations:
            placing, unknowns.inputs = self.placing(each, rng.permutation(len(each.values))[:16]), {}
            replay(NUMPY, placing.order, placing.start(NUMPY, shared, unknowns), unknowns)
            for name, arguments in unknowns.inputs.items():
                inputs = stacked(NUMPY, arguments, joint_dims(*arguments)).reshape(-1, len(arguments))
                found.setdefault(name, []).append(rng.permutation(inputs)[:2_000])
        return {name: np.vstack(pieces) for name, pieces in found.items()}
