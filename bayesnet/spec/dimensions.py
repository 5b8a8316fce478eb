"""Expressions that know their dimensions: arrays of constants, and operations along a dimension.

A formula is always elementwise. Whatever in it works along a dimension is made a node of its own.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import Array, Backend, Named, Shaping, Values, evaluate
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear
from bayesnet.spec.states import States

type Dims = tuple[str, ...]

SUMS = ("sum", "mean", "integral")


@dataclass(frozen=True, eq=False)
class Cells(Shaping):
    """A constant for each label."""

    text: str
    values: np.ndarray
    dims: Dims
    labels: States | None = None  # where the values stand for text
    names = ()

    def on(self, xp: Backend, values: Values) -> Named:
        return Named(xp.number(self.values), self.dims)

    def dims_from(self, inputs: Dims) -> Dims:
        return self.dims

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return Degree.CONSTANT


@dataclass(frozen=True, eq=False)
class Stack:
    """One of several formulas, by its position."""

    text: str
    position: str
    formulas: tuple[Formula, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.position, *(name for each in self.formulas for name in each.names)]))

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        position = values[self.position][..., None]
        members = xp.stack(xp.broadcast_arrays(*(each.evaluate(xp, values) for each in self.formulas)), axis=-1)
        members = members[(None,) * (position.ndim - members.ndim)]
        return xp.take_along_axis(members, position.astype("int64"), axis=-1)[..., 0]

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return max(each.degree(of) for each in self.formulas)


@dataclass(frozen=True, eq=False)
class Along(Shaping):
    """An operation along some dimensions, which are settled once the whole graph is known."""

    text: str
    function: str
    argument: Formula
    over: Dims = ()
    settings: Mapping[str, Formula] = field(default_factory=dict)
    axes: Mapping[str, States] = field(default_factory=dict)  # those that it works along
    positions: tuple[int, ...] = ()  # that `at` picks, that `until` stops at, or that `lag` or `roll` moves by
    matrix: np.ndarray | None = None  # that `mix` multiplies by
    kept: Dims = ()  # along which a sum gives its terms, each times their number; or the new name, for `relabel`

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in (self.argument, *self.settings.values()) for name in each.names))

    @property
    def is_linear(self) -> bool:
        return self.function not in ("min", "max")

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return self.argument.degree(of) if self.is_linear else any_use_is_nonlinear(self.names, of)

    @property
    def shortened(self) -> Dims:
        """The names of the dimensions that `until` leaves."""
        return tuple(
            f"{dim} until {self.axes[dim].labels[at]}" for dim, at in zip(self.axes, self.positions, strict=True)
        )

    def dims_from(self, inputs: Dims) -> Dims:
        if self.function == "until":
            return tuple(dict(zip(self.axes, self.shortened, strict=True)).get(dim, dim) for dim in inputs)
        if self.function == "relabel":
            return tuple(self.kept[0] if dim in self.axes else dim for dim in inputs)
        keeps_all = self.function in ("cumsum", "lag", "roll", "mix")
        return tuple(
            dim for dim in dict.fromkeys([*inputs, *self.kept]) if keeps_all or dim in self.kept or dim not in self.axes
        )

    def keeping(self, dims: Dims) -> "Along":
        return replace(self, kept=tuple(dim for dim in self.axes if dim in dims))

    @property
    def weights(self) -> np.ndarray:
        weights = np.ones(())
        for dim, labels in self.axes.items():
            own = np.full(len(labels), 1 / len(labels) if self.function == "mean" else 1.0)
            if self.function == "integral":
                own = np.convolve(np.diff(labels.values), [0.5, 0.5])
            weights = np.multiply.outer(weights, own * (len(labels) if dim in self.kept else 1))
        return weights

    def on(self, xp: Backend, values: Values) -> Named:
        value, along = evaluate(xp, self.argument, values), tuple(self.axes)
        others = tuple(dim for dim in value.dims if dim not in along)
        sizes, front = [len(each) for each in self.axes.values()], tuple(range(len(along)))
        data, tail = value.over((*along, *others)), (..., *[None] * len(others))
        if not set(along) <= set(value.dims):  # as when a node with dimensions is given one value
            data = data + xp.number(np.zeros(sizes))[tail]
        match self.function:
            case "sum" if not self.kept:
                return Named(data.sum(axis=front), others)
            case "sum" | "mean" | "integral":
                summed = tuple(axis for axis, dim in enumerate(along) if dim not in self.kept)
                return Named((data * xp.number(self.weights)[tail]).sum(axis=summed), (*self.kept, *others))
            case "min" | "max":
                return Named(getattr(xp, self.function)(data, axis=front), others)
            case "at":
                return Named(data[self.positions], others)
            case "until":
                return Named(data[tuple(slice(each + 1) for each in self.positions)], (*self.shortened, *others))
            case "roll":
                data = data[np.roll(np.arange(sizes[0]), self.positions[0])]
            case "relabel":
                return Named(data, (*self.kept, *others))
            case "cumsum":
                data = xp.cumsum(data, axis=0)
            case "mix":
                data = xp.tensordot(xp.number(self.matrix), data, axes=1)
            case "lag":
                source = np.arange(sizes[0]) - self.positions[0]
                is_inside = (source >= 0) & (source < sizes[0])
                fill = evaluate(xp, self.settings["fill"], values).data if "fill" in self.settings else 0.0
                data = xp.where(is_inside[tail], data[np.where(is_inside, source, 0)], fill)
        return Named(data, (*along, *others))


def size_of(axes: Mapping[str, int]) -> int:
    return math.prod(axes.values())
