"""Values with named dimensions, and the array operations that models are written in.

Model code is written once against `xp`, which is `NUMPY` here or its PyTensor twin in the compiler.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = Any  # a NumPy array or a PyTensor variable
type Backend = Any

# No node can have these names, so they never clash with a decision's dimension.
DRAW = "@draw"  # posterior draws
REPEAT = "@repeat"  # samples that share a posterior draw
INNER = "@inner"  # chance outcomes within one sample
ROW = "@row"


@dataclass(frozen=True)
class Named:
    """An array with a name for each axis. It has only the dimensions that it varies over."""

    data: Array
    dims: tuple[str, ...] = ()

    def over(self, dims: Sequence[str]) -> Array:
        """The data with its axes in the order of `dims`, and length one along those that it lacks."""
        if tuple(dims) == self.dims:
            return self.data
        data = self.data.transpose(sorted(range(len(self.dims)), key=lambda axis: dims.index(self.dims[axis])))
        return data[tuple(slice(None) if dim in self.dims else None for dim in dims)]

    def take(self, dim: str, index: Any) -> "Named":
        """Select along `dim`, which a single index drops."""
        if dim not in self.dims:
            return self
        data = self.data[(slice(None),) * self.dims.index(dim) + (index,)]
        return Named(data, tuple(d for d in self.dims if d != dim) if isinstance(index, int) else self.dims)


def joint_dims(*values: Named) -> tuple[str, ...]:
    """The union of dimensions. Draws come last, which gives NumPy long inner loops."""
    return tuple(sorted({dim for value in values for dim in value.dims}, key=lambda dim: (dim == DRAW, dim)))


def apply(function: Callable[..., Array], *values: Named) -> Named:
    """Broadcast by name, and call an elementwise function."""
    dims = joint_dims(*values)
    return Named(function(*(value.over(dims) for value in values)), dims)


type Values = dict[str, Named]


def aligned(names: Iterable[str], values: Values, *others: Named) -> tuple[dict[str, Array], tuple[str, ...]]:
    """The named values as arrays that broadcast together and with `others`, and their dimensions."""
    used = {name: values[name] for name in names}
    dims = joint_dims(*used.values(), *others)
    return {name: value.over(dims) for name, value in used.items()}, dims


class Shaping:
    """An expression that is not elementwise, and so must see its inputs whole and with their dimensions."""

    def on(self, xp: Backend, values: Values) -> Named:
        raise NotImplementedError

    def dims_from(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        raise NotImplementedError

    def evaluate(self, xp: Backend, values: Any) -> Array:
        raise TypeError("this expression needs named arrays")


def picked(value: Named, positions: Mapping[str, np.ndarray]) -> Named:
    """Each row's own element. Positions run along the rows, or are the same for all of them."""
    along = [dim for dim in value.dims if dim in positions]
    if not along:
        return value
    if not np.ndim(positions[along[0]]):
        return picked(value.take(along[0], int(positions[along[0]])), positions)
    others = [dim for dim in value.dims if dim not in along]
    return Named(value.over((*along, *others))[tuple(positions[dim] for dim in along)], (ROW, *others))


def evaluate(xp: Backend, expression: Any, values: Values) -> Named:
    if isinstance(expression, Shaping):
        return expression.on(xp, values)
    arrays, dims = aligned(expression.names, values)
    return Named(expression.evaluate(xp, arrays), dims)


class NumpyBackend:
    """NumPy, with the few operations that it and PyTensor spell differently."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(np):
            from scipy import special

            return getattr(special, name)
        return getattr(np, name)

    def number(self, value: Any) -> Array:
        return np.asarray(value, dtype=float)

    def static_shape(self, value: Array) -> tuple[int, ...]:
        return np.shape(value)

    def indicator(self, condition: Array) -> Array:
        return np.asarray(condition, dtype=float)

    def times(self, stack: Array, matrix: Array) -> Array:
        """stack @ matrix, as one product and not one for each member of the stack."""
        return np.tensordot(stack, matrix, axes=1)

    def pick(self, table: np.ndarray, position: Array) -> Array:
        return table[np.asarray(position).astype(int)]

    def rank(self, table: np.ndarray, x: Array) -> Array:
        """How many entries of a rising table lie below x."""
        return np.searchsorted(table, x)

    def scan(
        self, step: Callable, sequences: list[Array], state: list[Array], fixed: list[Array], kept: np.ndarray
    ) -> tuple[list, list]:
        """The last state, and what `step` gave beside it in the kept steps."""
        found, wanted = [], set(kept.tolist())
        for index, now in enumerate(zip(*sequences, strict=True)):
            state, outputs = step(now, state, fixed)
            found += [outputs] * (index in wanted)
        return state, [np.array([each[index] for each in found]) for index in range(len(outputs))]

    def cholesky(self, matrix: Array) -> Array:
        """Lower factors. A matrix that has none gives NaN, and spares the rest of its batch."""
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return np.full_like(matrix, np.nan) if matrix.ndim == 2 else np.stack([self.cholesky(m) for m in matrix])

    def solve_lower(self, factor: Array, right: Array) -> Array:
        """factor⁻¹ right, for stacks of matrices."""
        from scipy.linalg import solve_triangular

        size = factor.shape[-1]
        if factor.size == size * size:
            batch = np.broadcast_shapes(factor.shape[:-2], right.shape[:-2])
            rows = np.broadcast_to(right, batch + right.shape[-2:]).mT
            solved = solve_triangular(
                factor.reshape(size, size), rows.reshape(-1, size).T, lower=True, check_finite=False
            )
            return solved.T.reshape(rows.shape).mT
        if size > 64:
            return solve_triangular(factor, right, lower=True, check_finite=False)
        # SciPy loops over the stack in Python. For small factors, a loop over their rows is shorter.
        solved = np.empty(np.broadcast_shapes(factor.shape[:-2], right.shape[:-2]) + right.shape[-2:])
        for row in range(size):
            known = (factor[..., row : row + 1, :row] @ solved[..., :row, :])[..., 0, :]
            solved[..., row, :] = (right[..., row, :] - known) / factor[..., row, row, None]
        return solved

    def log_density(self, distribution: Any, values: dict[str, Array], outcome: Array) -> Array:
        return distribution.law(values).logpdf(outcome)

    def from_normal(self, distribution: Any, values: dict[str, Array], score: Array) -> Array:
        return distribution.law(values).from_normal(score)

    def black_box(self, function: Any, inputs: Sequence[Array]) -> Array:
        return function(*inputs)


NUMPY = NumpyBackend()
