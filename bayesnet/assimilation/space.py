"""A diagram as a state space: a matrix of states × members, what it means at one label of time, and its next value.

Unknowns are held as normal scores, so that a linear update keeps each within its prior's limits.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Array, Backend, Named, Values, aligned, apply, evaluate
from bayesnet.assimilation.spreads import setting_spreads
from bayesnet.compiler.layout import Layout
from bayesnet.compiler.replay import replay
from bayesnet.compiler.solving import advance
from bayesnet.compiler.stepping import WHEN, State, Stepper
from bayesnet.errors import BayesnetError
from bayesnet.spec.dimensions import SUMS, Along, size_of
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Function, Node, Random, Role
from bayesnet.spec.system import TIME, Stock, series_of

type Actions = Mapping[str, Named]  # each decision's present value

_QUICK = ("Normal", "LogNormal")
_QUANTILES_KEPT, _MOST_SCORES_KEPT = 128, 32_768
_NONE_KEPT = np.zeros(0, dtype=int)


@lru_cache(_QUANTILES_KEPT)
def _quantiles(node: Random, arguments: tuple[float, ...], scores: bytes) -> np.ndarray:
    """Each plan meets the same few scores at every turn of a search, and most quantile functions are slow."""
    different, back = np.unique(np.frombuffer(scores), return_inverse=True)
    known = {name: np.array([each]) for name, each in zip(node.inputs, arguments, strict=True)}
    return node.distribution.law(known).from_normal(different)[back]


def drawn(xp: Backend, node: Random, values: Values, score: Named) -> Named:
    """For a node with states, their position."""
    arrays, dims = aligned(node.inputs, values, score)
    scores = score.over(dims)
    if xp is NUMPY and node.distribution.name not in _QUICK and all(np.size(each) == 1 for each in arrays.values()):
        quantiles = _quantiles if scores.size <= _MOST_SCORES_KEPT else _quantiles.__wrapped__
        found = quantiles(node, tuple(float(np.ravel(each)[0]) for each in arrays.values()), scores.tobytes())
        return Named(found.reshape(scores.shape), dims)
    return Named(xp.from_normal(node.distribution, arrays, scores), dims)


def time_reduction(node: Node) -> Along | None:
    along = getattr(node, "expression", None)
    return along if isinstance(along, Along) and TIME in along.axes else None


def _passing(stepper: Stepper, stocks: State, inputs: Values, label: int, shares: np.ndarray) -> Iterator[State]:
    """Between two steps, a stock with a rate lies on a straight line, and any other is held."""
    (first, end), done = stepper.system.kept[label : label + 2], 0

    def after(stocks: State, steps: np.ndarray) -> State:
        own = {name: each.take(WHEN, steps) for name, each in inputs.items()}
        return advance(NUMPY, stepper, stocks, own, first + steps, _NONE_KEPT)[0] if len(steps) else stocks

    for place in shares * (end - first):
        stocks, done = after(stocks, np.arange(done, int(place + 1e-6))), int(place + 1e-6)
        later = after(stocks, np.array([done])) if place - done > 1e-6 else {}
        yield stocks | {
            key: apply(lambda a, b, share=place - done: a + share * (b - a), stocks[key], each)
            for key, each in later.items()
            if stepper.stocks[key[0]].is_rate or stepper.stocks[key[0]].lag
        }


@dataclass(eq=False)
class StateSpace:
    spec: Spec

    def __post_init__(self) -> None:
        if not self.spec.of_type(Block):
            raise BayesnetError("this needs a dynamic model, and the spec has no 'dynamics'; use fit instead")
        self.times = self.spec.coords[TIME].values
        self._orders: dict[tuple[str, ...], list[Node]] = {}
        self._driving = [name for each in self.steppers for name in each.inputs]
        self.require_present(self._driving)

    @cached_property
    def steppers(self) -> list[Stepper]:
        systems = [each.system for each in self.spec.of_type(Block)]
        return [Stepper.of(s, [name for name, each in s.members.items() if isinstance(each, Stock)]) for s in systems]

    @cached_property
    def decisions(self) -> list[Node]:
        return self.spec.with_role(Role.DECISION)

    @cached_property
    def steering(self) -> set[str]:
        """The nodes that bear on the dynamics."""
        return {each.name for each in self.spec.upstream(self.spec.series)}

    def own_axes(self, name: str) -> dict[str, int]:
        return self.spec.axes(dim for dim in self.spec.dims[name] if dim != TIME)

    @cached_property
    def _unknowns(self) -> list[Random]:
        return [
            each for each in self.spec.of_type(Random, self.spec.upstream(self.spec.nodes)) if not each.is_process_noise
        ]

    @cached_property
    def layout(self) -> Layout:
        """The lasting unknowns, then the present value of those over time, and then the stocks."""
        unknowns = sorted(self._unknowns, key=lambda each: TIME in each.dims)
        axes: dict[Any, Mapping[str, int]] = {
            each.name: self.spec.axes(dim for dim in each.dims if dim != TIME) for each in unknowns
        }
        for each in self.steppers:
            axes |= {(name, cell): each.axes(name) for name in each.stocks for cell in range(each.cells(name))}
        return Layout(axes)

    @cached_property
    def lasting(self) -> int:
        return sum(size_of(self.layout.axes[each.name]) for each in self._unknowns if TIME not in each.dims)

    @cached_property
    def unknown(self) -> int:
        """How many of the rows are normal scores."""
        return sum(size_of(self.layout.axes[each.name]) for each in self._unknowns)

    @cached_property
    def adjustable(self) -> np.ndarray:
        """The rows that data may move by a fraction: all but the memory of triggers."""
        rows = np.ones(self.layout.size, dtype=bool)
        for key, place in self.layout.rows.items():
            rows[place] = not (isinstance(key, tuple) and key[0].endswith((".since", ".was")))
        return rows

    @cached_property
    def spreads(self) -> dict[str, slice]:
        """The rows of each unknown or stock that sets a spread."""
        names, rows = setting_spreads(self.spec), self.layout.rows
        return {name: rows[key] for name in sorted(names) for key in (name, (name, 0)) if key in rows}

    def shocks(self, label: int) -> Layout:
        axes: dict = {}
        for each in self.steppers:
            steps = int(each.system.kept[label + 1] - each.system.kept[label])
            axes |= {s.shocks: {WHEN: steps, **self.spec.axes(s.dims)} for s in each.stocks.values() if s.noise}
        return Layout(axes)

    def noise_size(self, label: int) -> int:
        """How many standard normals take a member from this label to the next."""
        return self.unknown - self.lasting + self.shocks(label).size

    def order(self, names: Sequence[str]) -> list[Node]:
        """What some nodes need at one time. A stock is in the state, so nothing above it is needed."""
        if (key := tuple(names)) not in self._orders:
            spec, found, pending = self.spec, dict[str, Node](), list(names)
            while pending:
                if (name := pending.pop()) in found:
                    continue
                node = found[name] = spec[name]
                if isinstance(node, Function):
                    raise BayesnetError(
                        f"a filter cannot carry the {node.role} '{node.owner or name}'; use fit, or write a "
                        "discrepancy as a stock with noise"
                    )
                if not (
                    name in spec.fixed
                    or node.role is Role.DECISION
                    or (name, 0) in self.layout.axes
                    or getattr(node, "is_process_noise", False)
                ):
                    pending += node.inputs
            self._orders[key] = sorted(
                (each for each in found.values() if not getattr(each, "is_process_noise", False)),
                key=lambda each: spec.rank[each.name],
            )
        return self._orders[key]

    def require_present(self, names: Sequence[str]) -> None:
        for node in (each for each in self.order(names) if time_reduction(each) and each.name not in self.spec.fixed):
            raise BayesnetError(
                f"'{node.definition}' in '{node.owner}' looks across time, and a filter sees only the present; "
                "keep what it needs in a stock"
            )

    def present(
        self,
        xp: Backend,
        state: Array,
        label: Any,
        actions: Actions,
        names: Sequence[str],
        start: bool = False,
        time: float | None = None,
    ) -> Values:
        """Some nodes, and those that they need, at one label. At the `start`, the state holds no stocks yet.

        A `time` is that of a state which is partway to the next label.
        """
        moment = _Moment(self, xp, self.layout.unpacked(state, {DRAW: -1}), label, start, time)
        return replay(xp, self._start_order if start else self.order(names), dict(actions), moment, moment.instead)

    @cached_property
    def _start_order(self) -> list[Node]:
        names = [name for each in self.steppers for name in each.wanted]
        order = self.spec.upstream(names, [each.name for each in self.decisions])
        return [each for each in order if not getattr(each, "is_process_noise", False)]

    def start(self, xp: Backend, scores: Array, actions: Actions) -> Array:
        """The state at the first label, from the scores of the unknowns."""
        padded = xp.concatenate(
            [scores, xp.number(np.zeros((self.layout.size - self.unknown, 1))) + scores[:0].sum(axis=0)]
        )
        values = self.present(xp, padded, 0, actions, (), start=True)
        stocks = {key: values[key[0]] for key in self.layout.axes if isinstance(key, tuple)}
        return xp.concatenate([scores, self._packed(xp, stocks, padded[0])])

    def _packed(self, xp: Backend, stocks: Mapping, like: Array) -> Array:
        rows, zeros = [], xp.zeros_like(like)
        for key, axes in ((key, each) for key, each in self.layout.axes.items() if isinstance(key, tuple)):
            rows.append((stocks[key].over((*axes, DRAW)) + zeros).reshape((size_of(axes), -1)))
        return xp.concatenate(rows)

    def moved(
        self, xp: Backend, state: Array, label: Any, actions: Actions, noise: Array, like: int | None = None
    ) -> Array:
        """The state at the next label. Where the label is symbolic, `like` is one with as many steps."""
        known, stocks = label if like is None else like, dict[Any, Named]()
        for each, own, inputs in self._setting_off(xp, state, label, actions, noise, known):
            kept = each.system.kept
            first = kept[label] if like is None else xp.number(kept)[label].astype("int64")
            stocks |= advance(xp, each, own, inputs, first + np.arange(kept[known + 1] - kept[known]), _NONE_KEPT)[0]
        fresh = noise[: self.unknown - self.lasting]
        return xp.concatenate([state[: self.lasting], fresh, self._packed(xp, stocks, state[0])])

    def _setting_off(
        self, xp: Backend, state: Array, label: Any, actions: Actions, noise: Array, like: int
    ) -> Iterator[tuple[Stepper, State, Values]]:
        """Each block, with its stocks at a label and its inputs until the next."""
        values, parts = self.present(xp, state, label, actions, self._driving), self.layout.unpacked(state, {DRAW: -1})
        values |= self.shocks(like).unpacked(noise[self.unknown - self.lasting :], {DRAW: -1})
        for each in self.steppers:
            own = {key: value for key, value in parts.items() if isinstance(key, tuple) and key[0] in each.stocks}
            yield each, own, {name: values[name] for name in each.inputs}

    def partway(
        self, state: np.ndarray, label: int, actions: Actions, noise: np.ndarray, shares: np.ndarray
    ) -> Iterator[np.ndarray]:
        """The state at each of some rising shares of the way to the next label."""
        blocks = [
            _passing(*each, label, shares) for each in self._setting_off(NUMPY, state, label, actions, noise, label)
        ]
        for found in zip(*blocks, strict=True):
            yield np.vstack([state[: self.unknown], self._packed(NUMPY, ChainMap(*found), state[0])])

    def whole(self, value: Named, name: str, members: int) -> np.ndarray:
        """members × the node's own dimensions."""
        axes = self.own_axes(name)
        return np.broadcast_to(NUMPY.number(value.over((DRAW, *axes))), (members, *axes.values()))


@dataclass
class _Moment:
    """A state at one label, as the source of a replay's unknowns and of all that runs along time."""

    space: StateSpace
    xp: Backend
    parts: dict[Any, Named]
    label: Any
    is_start: bool
    time: float | None

    def random(self, node: Random, values: Values) -> Named:
        return drawn(self.xp, node, values, self.parts[node.name])

    def function(self, node: Function, arguments: list[Named]) -> Named:
        raise AssertionError("a state space has refused these")

    def instead(self, node: Node, values: Values) -> Named | None:
        if (name := node.name) in self.space.spec.fixed:
            return self._fixed_at(name)
        if series := series_of(node):
            if (name, 0) in self.parts and not self.is_start:
                return self.parts[name, 0]
            stepper, time = Stepper.of(series.system, [name]), self._fixed_at(TIME)
            if self.is_start:
                self.parts |= stepper.start(self.xp, {each: values[each] for each in stepper.inputs if each in values})
            return self.parts.get((name, 0)) or stepper.flows(self.xp, self.parts, values, time)[name]
        return self._share_of(along, values) if (along := time_reduction(node)) else None

    def _fixed_at(self, name: str) -> Named:
        if name == TIME:
            return Named(
                self.xp.number(self.space.times)[self.label] if self.time is None else self.xp.number(self.time)
            )
        value = self.space.spec.fixed[name]
        if TIME not in value.dims:
            return Named(self.xp.number(value.data), value.dims)
        others = tuple(dim for dim in value.dims if dim != TIME)
        return Named(self.xp.number(value.over((TIME, *others)))[self.label], others)

    def _share_of(self, along: Along, values: Values) -> Named:
        """This label's term in a sum over time."""
        others = {dim: each for dim, each in along.axes.items() if dim != TIME}
        if along.function == "at":
            place = dict(zip(along.axes, along.positions, strict=True))
            weight, rest = (
                float(place.pop(TIME) == self.label),
                replace(along, axes=others, positions=tuple(place.values())),
            )
        else:
            assert along.function in SUMS
            weight, rest = (
                replace(along, axes={TIME: along.axes[TIME]}).weights[self.label],
                replace(along, axes=others),
            )
        value = evaluate(self.xp, rest if others else along.argument, values)
        return Named(value.data * weight, value.dims)
