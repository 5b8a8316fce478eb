"""One step of a dynamic model, for a whole batch. It is written once, for every backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnet.arrays import Backend, Named, Values, apply, evaluate, joint_dims
from bayesnet.spec.system import STEP, TIME, Flow, Member, Stock, System

WHEN = "@when"  # the steps that are being taken

type State = dict[tuple[str, int], Named]  # by stock and, for a fixed delay, by the steps left to wait

# For each stage after the first: how far into the step it lies, and then the weight of every stage.
_RUNGE_KUTTA = (0.5, 0.5, 1.0), (1 / 6, 1 / 3, 1 / 3, 1 / 6)
_EULER = (), (1.0,)


@dataclass(frozen=True, eq=False)
class Stepper:
    """The part of a system that some of its series need."""

    system: System
    wanted: tuple[str, ...]

    @classmethod
    def of(cls, system: System, wanted: Sequence[str]) -> "Stepper":
        if (key := tuple(wanted)) not in system.programs:
            system.programs[key] = cls(system, key)
        return system.programs[key]

    @cached_property
    def members(self) -> dict[str, Member]:
        return {name: self.system.members[name] for name in self.system.needed_for(self.wanted)[0]}

    @cached_property
    def inputs(self) -> list[str]:
        return [name for name in self.system.needed_for(self.wanted)[1] if name != TIME]

    @cached_property
    def stocks(self) -> dict[str, Stock]:
        return {name: each for name, each in self.members.items() if isinstance(each, Stock)}

    def axes(self, name: str) -> dict[str, int]:
        return {dim: len(self.system.coords[dim]) for dim in self.system.dims[name]}

    def cells(self, name: str) -> int:
        return max(round(self.stocks[name].lag / self.system.step), 1)

    def batch_dims(self, *values: Named) -> tuple[str, ...]:
        return tuple(dim for dim in joint_dims(*values) if dim not in self.system.coords and dim != WHEN)

    def gathered(self, values: Values, steps: np.ndarray) -> Values:
        """Its inputs, with those over time at their present value in each of these steps."""
        system, found = self.system, {}
        label = np.searchsorted(system.kept, steps, side="right") - 1
        shock = np.minimum(steps // system.splits, len(system.times) - 2)
        for name in self.inputs:
            value = values[name].take(TIME, label).take(system.steps_dim, shock)
            found[name] = Named(value.data, tuple(WHEN if d in (TIME, system.steps_dim) else d for d in value.dims))
        return found

    def _value(self, xp: Backend, name: str, values: Values) -> Named:
        value = evaluate(xp, self.members[name].expression, values)
        if missing := {dim: size for dim, size in self.axes(name).items() if dim not in value.dims}:
            return apply(xp.add, value, Named(xp.number(np.zeros([*missing.values()])), tuple(missing)))
        return value

    def _clock(self, xp: Backend, time: Named) -> Values:
        return {TIME: time, STEP: Named(xp.number(self.system.step))}

    def start(self, xp: Backend, inputs: Values) -> State:
        values = {name: each.take(WHEN, 0) for name, each in inputs.items()}
        values |= self._clock(xp, Named(xp.number(self.system.times[0])))
        for name in self.members:
            values[name] = self._value(xp, name, values)
        return {(name, cell): values[name] for name in self.stocks for cell in range(self.cells(name))}

    def _stage(self, xp: Backend, known: Values, first: Values | None = None) -> Values:
        values = dict(known)
        for name, member in self.members.items():
            if isinstance(member, Flow):
                values[name] = first[name] if first and member.is_held else self._value(xp, name, values)
        return values

    def flows(self, xp: Backend, state: State, inputs: Values, time: Named) -> Values:
        """Every member at one time."""
        return self._stage(xp, inputs | self._clock(xp, time) | {name: state[name, 0] for name in self.stocks})

    def step(self, xp: Backend, state: State, inputs: Values, time: Named) -> tuple[State, Values]:
        """The state one step on, and every member at the start of this one."""
        system, length = self.system, self.system.step
        rated = {name: each.change for name, each in self.stocks.items() if each.is_rate}
        first = self.flows(xp, state, inputs, time)
        queues = {
            name: [*(state[name, cell] for cell in range(self.cells(name))), evaluate(xp, each.change, first)]
            for name, each in self.stocks.items()
            if not each.is_rate
        }

        def moved(levels: Mapping[str, Named], rates: Values, by: float) -> Values:
            return {name: apply(lambda x, rate: x + xp.number(by) * rate, levels[name], rates[name]) for name in rated}

        fractions, weights = _RUNGE_KUTTA if system.method == "rk4" else _EULER
        rates = {name: evaluate(xp, each, first) for name, each in rated.items()}
        ends = moved(first, rates, weights[0] * length)
        for fraction, weight in zip(fractions, weights[1:], strict=True):
            # The last stage stops just short of the next step, so that `time >= 10` does not hold before 10.
            later = Named(time.data + xp.number(min(fraction, 1 - 1e-9) * length))
            known = first | moved(first, rates, fraction * length) | {TIME: later}
            for name in (name for name in queues if self.stocks[name].lag):
                known[name] = apply(lambda a, b, share=fraction: a + share * (b - a), *queues[name][:2])
            stage = self._stage(xp, known, first)
            rates = {name: evaluate(xp, each, stage) for name, each in rated.items()}
            ends = moved(ends, rates, weight * length)

        after = {(name, 0): each for name, each in ends.items()}
        after |= {(name, cell): each for name, queue in queues.items() for cell, each in enumerate(queue[1:])}
        scale = xp.number((length / system.splits) ** 0.5)  # the parts of a split step share out its one shock
        for name, stock in self.stocks.items():
            if stock.noise:
                terms = after[name, 0], evaluate(xp, stock.noise, first), inputs[str(stock.shocks)]
                after[name, 0] = apply(lambda x, sd, shock: x + scale * sd * shock, *terms)
        return after, first
