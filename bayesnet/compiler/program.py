"""A traced step, with its registers allotted, and the packing of a batch for the machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from bayesnet.arrays import Named, Values
from bayesnet.compiler import machine
from bayesnet.compiler.instructions import Op
from bayesnet.compiler.layout import Layout
from bayesnet.compiler.stepping import WHEN, State, Stepper
from bayesnet.compiler.tracing import Tracer, Value, cells_of
from bayesnet.progress import waiting
from bayesnet.spec.dimensions import Dims
from bayesnet.threads import cores, mapped

_WORTH_A_THREAD = 4_000_000  # operations


def _read(layout: Layout, tracer: Tracer, op: Op) -> dict:
    return {key: cells_of(tracer, op, rows.start, layout.axes[key]) for key, rows in layout.rows.items()}


def _write(layout: Layout, tracer: Tracer, op: Op, values: Mapping) -> None:
    for key, rows in layout.rows.items():
        cells = np.broadcast_to(values[key].over(tuple(layout.axes[key])), [*layout.axes[key].values()])
        for row, cell in enumerate(cells.flat, start=rows.start):
            tracer.emit(op, tracer.held(cell), row=row, moves=True)


def _allotted(tracer: Tracer) -> tuple[np.ndarray, int]:
    """Instructions on few registers, so that they stay in the nearest cache. None writes to one that it reads."""
    listed = [*tracer.once, *tracer.each_step]
    needed, kept = set[Value](), []
    for each in reversed(listed):
        if each[0] in (Op.KEEP, Op.RECORD) or each[1] in needed:
            needed.update(each[2])
            kept.append(each)
    kept.reverse()
    last_use = {value: index for index, (_, _, arguments, _) in enumerate(kept) for value in arguments}
    lasting = {value for _, result, arguments, _ in kept for value in arguments if result.moves and not value.moves}
    registers, free, count, code = dict[Value, int](), list[int](), 0, []
    for index, (op, result, arguments, row) in enumerate(kept):
        if not free:
            free, count = [count], count + 1
        registers[result] = free.pop()
        code.append([op, registers[result], *[*(registers[each] for each in arguments), 0, 0, 0][:3], row])
        ended = (each for each in dict.fromkeys([*arguments, result]) if last_use.get(each, index) == index)
        free += [registers[each] for each in ended if each not in lasting]
    return np.array(code, dtype=np.uint32), sum(not result.moves for _, result, _, _ in kept)


@dataclass(frozen=True)
class Program:
    stepper: Stepper
    state: Layout
    steady: Layout
    moving: Layout
    wanted: Layout
    code: np.ndarray
    loop_start: int
    pool: np.ndarray
    timetable: np.ndarray

    @classmethod
    def of(cls, stepper: Stepper, tracer: Tracer, inputs: Mapping[str, Dims]) -> "Program":
        grid, coords = stepper.system.grid, stepper.system.coords
        axes = {name: {dim: len(coords[dim]) for dim in dims if dim != WHEN} for name, dims in inputs.items()}
        moving = Layout({name: each for name, each in axes.items() if WHEN in inputs[name]})
        steady = Layout({name: each for name, each in axes.items() if name not in moving.axes})
        state = Layout(
            {(name, cell): stepper.axes(name) for name in stepper.stocks for cell in range(stepper.cells(name))}
        )
        wanted = Layout({name: stepper.axes(name) for name in stepper.wanted})
        values = _read(steady, tracer, Op.STEADY) | _read(moving, tracer, Op.MOVING)
        after, members = stepper.step(tracer, _read(state, tracer, Op.STATE), values, Named(Value(tracer, grid)))
        _write(wanted, tracer, Op.RECORD, members)
        _write(state, tracer, Op.KEEP, after)
        tables = np.array(tracer.pool, dtype=float), np.array(tracer.timetable).reshape(-1, len(grid))
        return cls(stepper, state, steady, moving, wanted, *_allotted(tracer), *tables)

    def run(self, state: State, inputs: Values, steps: np.ndarray, kept: np.ndarray) -> tuple[State, Values]:
        every = [*inputs.values(), *state.values()]
        sizes = dict.fromkeys(self.stepper.batch_dims(*every), 1)
        for each in every:
            sizes |= {d: size for d, size in zip(each.dims, np.shape(each.data), strict=True) if sizes.get(d) == 1}
        runs, slots = math.prod(sizes.values()), np.full(len(steps), -1)
        slots[kept] = np.arange(len(kept))
        levels, series = self.state.packed(state, sizes, runs), np.empty((self.wanted.size, len(kept), runs))
        steady = self.steady.packed(inputs, sizes, runs)
        moving = self.moving.packed(inputs, {WHEN: len(steps), **sizes}, len(steps), runs)
        work = partial(
            machine.run, self.code, self.loop_start, self.pool, self.timetable, steady, moving, levels, series
        )
        blocks = -(-runs // machine.LANES)
        threads = min(cores(), blocks, 1 + runs * len(steps) * len(self.code) // _WORTH_A_THREAD)
        edges = np.minimum(np.arange(threads + 1) * blocks // threads * machine.LANES, runs).tolist()
        work = partial(work, int(steps[0]), slots)
        if not machine.run.signatures:  # type: ignore[attr-defined]
            with waiting("Preparing the dynamics"):
                work(0, 0)
        list(mapped(lambda ends: work(*ends), list(pairwise(edges))))
        found = self.wanted.unpacked(series, {WHEN: len(kept), **sizes})
        for name, each in found.items():
            dims = (WHEN, *(dim for dim in each.dims if dim != WHEN))
            found[name] = Named(each.over(dims), dims)
        return self.state.unpacked(levels, sizes), found
