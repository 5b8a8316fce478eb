"""A third backend, which notes down the arithmetic of one step as instructions for the machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesnet.arrays import NUMPY, Array, Named, Values
from bayesnet.compiler.instructions import Op
from bayesnet.compiler.stepping import Stepper

if TYPE_CHECKING:
    from bayesnet.compiler.program import Program

_MOST_INSTRUCTIONS = 60_000
_ONLY_REARRANGE = ("broadcast_arrays", "cumsum", "stack", "take_along_axis", "tensordot")


class Untraceable(Exception):
    pass


def _operator(name: str, reflected: bool = False) -> Callable[["Value", Any], Any]:
    def operate(self: "Value", other: Any) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return NotImplemented
        return self.tracer.operate(name, *((other, self) if reflected else (self, other)))

    return operate


@dataclass(eq=False)
class Value:
    """One number in each run. If `known`, it is the same in all runs: a constant, or an array over the steps."""

    tracer: "Tracer"
    known: np.ndarray | None = None
    moves: bool = True  # from step to step
    dims = shape = ()

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __or__, __ror__ = _operator("maximum"), _operator("maximum", True)

    def __neg__(self) -> Any:
        return self * -1.0

    def transpose(self, _: Any) -> np.ndarray:
        """As an array with no axes would."""
        return np.array(self, dtype=object)


type Instruction = tuple[Op, Value, tuple[Value, ...], int]  # with a row of a table, where it needs one


@dataclass(eq=False)
class Tracer:
    once: list[Instruction] = field(default_factory=list)
    each_step: list[Instruction] = field(default_factory=list)
    timetable: list[np.ndarray] = field(default_factory=list)  # what depends on time alone
    pool: list[float] = field(default_factory=list)  # constants, and tables with their lengths in front
    _done: dict[tuple, Value] = field(default_factory=dict)

    def emit(self, op: Op, *arguments: Value, row: int = 0, moves: bool = False) -> Value:
        if (key := (op, arguments, row)) not in self._done:
            if len(self._done) > _MOST_INSTRUCTIONS:
                raise Untraceable
            result = self._done[key] = Value(self, moves=moves or any(each.moves for each in arguments))
            (self.each_step if result.moves else self.once).append((op, result, arguments, row))
        return self._done[key]

    def _pooled(self, numbers: list[float]) -> int:
        self.pool += numbers
        return len(self.pool) - len(numbers)

    def held(self, value: Any) -> Value:
        """In a register."""
        value = value.item() if isinstance(value, np.ndarray) else value
        known = value.known if isinstance(value, Value) else np.asarray(value, dtype=float)
        if known is None:
            return value
        if (key := ("known", known.tobytes())) not in self._done:
            self.timetable += [known] * known.ndim
            self._done[key] = (
                self.emit(Op.TIMED, row=len(self.timetable) - 1, moves=True)
                if known.ndim
                else self.emit(Op.CONSTANT, row=self._pooled([float(known)]))
            )
        return self._done[key]

    def operate(self, name: str, *arguments: Any, table: np.ndarray | None = None) -> Any:
        arguments = tuple(each.item() if isinstance(each, np.ndarray) else each for each in arguments)
        known = [each.known if isinstance(each, Value) else each for each in arguments]
        if all(each is not None for each in known):
            result = NUMPY.number(getattr(NUMPY, name)(*([] if table is None else [table]), *known))
            return Value(self, result) if result.ndim else np.float64(result)
        if name == "power" and known[1] is not None and not np.ndim(known[1]) and known[1] in (1, 2, 3, 4):
            return math.prod([arguments[0]] * (int(known[1]) - 1), start=arguments[0])
        if name.upper() not in Op.__members__:
            raise Untraceable
        row = 0 if table is None else self._pooled([len(table), *table])
        return self.emit(Op[name.upper()], *map(self.held, arguments), row=row)

    def _elementwise(self, name: str, *arguments: Array, table: np.ndarray | None = None) -> Array:
        if not any(isinstance(each, Value) or np.asarray(each).dtype == object for each in arguments):
            return getattr(NUMPY, name)(*([] if table is None else [table]), *arguments)
        return np.frompyfunc(partial(self.operate, name, table=table), len(arguments), 1)(*arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np, name) if name in _ONLY_REARRANGE else partial(self._elementwise, name)

    def number(self, value: Any) -> Array:
        return NUMPY.number(value)

    def indicator(self, condition: Array) -> Array:
        return condition * 1.0

    def greater(self, a: Array, b: Array) -> Array:
        return self.less(b, a)

    def greater_equal(self, a: Array, b: Array) -> Array:
        return self.less_equal(b, a)

    def expit(self, x: Array) -> Array:
        return 1.0 / (1.0 + self.exp(-x))

    def min(self, data: Array, axis: tuple[int, ...]) -> Array:
        return np.frompyfunc(self.minimum, 2, 1, identity=np.inf).reduce(data.astype(object), axis=axis)

    def max(self, data: Array, axis: tuple[int, ...]) -> Array:
        return -self.min(-data, axis)

    def pick(self, table: np.ndarray, position: Array) -> Array:
        return self._elementwise("pick", position, table=table)

    def rank(self, table: np.ndarray, x: Array) -> Array:
        return self._elementwise("rank", x, table=table)

    def black_box(self, *_: Any) -> Array:
        raise Untraceable

    log_density = black_box


def traced(stepper: Stepper, inputs: Values) -> "Program | None":
    """None if the step does something that the machine cannot, or is so large that NumPy is as quick."""
    from bayesnet.compiler.program import Program  # which imports Numba

    dims = tuple(tuple(dim for dim in each.dims if dim not in stepper.batch_dims(each)) for each in inputs.values())
    key = (stepper.wanted, dims)
    programs = stepper.system.programs
    if key not in programs:
        try:
            with np.errstate(all="ignore"):
                programs[key] = Program.of(stepper, Tracer(), dict(zip(inputs, dims, strict=True)))
        except Untraceable:
            programs[key] = None
    return programs[key]


def cells_of(tracer: Tracer, op: Op, first_row: int, axes: dict[str, int]) -> Named:
    """A value that the machine reads from consecutive rows of a table."""
    if (count := math.prod(axes.values())) > _MOST_INSTRUCTIONS // 4:
        raise Untraceable
    cells = [tracer.emit(op, row=first_row + cell, moves=op is not Op.STEADY) for cell in range(count)]
    return Named(np.array(cells, dtype=object).reshape([*axes.values()]), tuple(axes))
