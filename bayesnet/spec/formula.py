"""A formula as a flat program. It is never passed to `eval`, and no length of sum can overflow the stack."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from hashlib import blake2b
from typing import Any, Protocol

from bayesnet.arrays import Array, Backend
from bayesnet.spec.functions import FUNCTIONS, OPERATORS


class Degree(IntEnum):
    """How a value depends on some unknowns, taken together."""

    CONSTANT = 0
    LINEAR = 1
    NONLINEAR = 2


class Expression(Protocol):
    """A value computed from nodes: a formula, a table or a Python function."""

    @property
    def text(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array: ...

    def degree(self, of: Mapping[str, Degree]) -> Degree: ...


@dataclass(frozen=True)
class Name:
    name: str
    offset: int = 0


@dataclass(frozen=True)
class Label:
    label: str
    offset: int = 0


@dataclass(frozen=True)
class Call:
    function: str
    arity: int
    offset: int = 0
    density: Any = field(default=None, compare=False)  # a distribution, whose nodes are the last arguments


type Leaf = float | Name | Label


def label_code(label: str) -> float:
    """The number that stands for a label in arrays. It is the same in every node, so nodes can be compared."""
    return float(int.from_bytes(blake2b(label.encode(), digest_size=6).digest()))


def any_use_is_nonlinear(names: Collection[str], of: Mapping[str, Degree]) -> Degree:
    return Degree.NONLINEAR if any(of.get(name) for name in names) else Degree.CONSTANT


@dataclass(frozen=True)
class Formula:
    text: str
    steps: tuple[Leaf | Call, ...]  # in postfix order

    @classmethod
    def of_number(cls, value: float) -> "Formula":
        return cls(f"{value:.12g}", (float(value),))

    @classmethod
    def of_name(cls, name: str) -> "Formula":
        return cls(name, (Name(name),))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.name for step in self.steps if isinstance(step, Name)))

    @property
    def bare_name(self) -> str | None:
        return self.names[0] if len(self.steps) == 1 and self.names else None

    def fold[T](self, on_leaf: Callable[[Leaf], T], on_call: Callable[[Call, list[T]], T]) -> T:
        stack: list[T] = []
        for step in self.steps:
            if isinstance(step, Call):
                stack[-step.arity :] = [on_call(step, stack[-step.arity :])]
            else:
                stack.append(on_leaf(step))
        return stack[0]

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        def on_leaf(leaf: Leaf) -> Array:
            if isinstance(leaf, Name):
                return values[leaf.name]
            return xp.number(label_code(leaf.label) if isinstance(leaf, Label) else leaf)

        def on_call(call: Call, arguments: list[Array]) -> Array:
            if call.density:
                nodes = dict(zip(call.density.names, arguments[2:], strict=True))
                arguments = [*arguments[:2], lambda outcome: xp.log_density(call.density, nodes, outcome)]
            return (OPERATORS.get(call.function) or FUNCTIONS[call.function])(xp, *arguments)

        return self.fold(on_leaf, on_call)

    def summands(self) -> list[tuple[int, "Formula"]]:
        """The terms of its outermost sum, each with its sign."""
        type Terms = list[tuple[int, tuple]]

        def whole(terms: Terms) -> tuple:
            signed = [(*steps, Call("negative", 1)) if sign < 0 else steps for sign, steps in terms]
            return (*(step for steps in signed for step in steps), *[Call("+", 2)] * (len(terms) - 1))

        def on_call(call: Call, arguments: list[Terms]) -> Terms:
            *first, last = arguments
            if call.function in ("+", "-", "negative"):
                sign = 1 if call.function == "+" else -1
                return [*(first[0] if first else ()), *((sign * own, steps) for own, steps in last)]
            if call.function == "*" and len(first[0]) == 1:  # a price times a sum
                return [(sign, (*whole(first[0]), *steps, call)) for sign, steps in last]
            return [(1, (*(step for each in arguments for step in whole(each)), call))]

        return [(sign, Formula(self.text, steps)) for sign, steps in self.fold(lambda leaf: [(1, (leaf,))], on_call)]

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        def on_call(call: Call, degrees: list[int]) -> int:
            match call.function:
                case "+" | "-" | "negative":
                    return max(degrees)
                case "*":
                    return sum(degrees)
                case "/" if not degrees[1]:
                    return degrees[0]
                case "if" if not degrees[0]:
                    return max(degrees)
            return Degree.NONLINEAR if any(degrees) else Degree.CONSTANT

        total = self.fold(lambda leaf: of.get(leaf.name, 0) if isinstance(leaf, Name) else 0, on_call)
        return Degree(min(total, Degree.NONLINEAR))

    def substitute(self, formulas: Mapping[str, "Formula"]) -> "Formula":
        """Put formulas in the place of names."""
        steps: list[Leaf | Call] = []
        for step in self.steps:
            steps += formulas[step.name].steps if isinstance(step, Name) and step.name in formulas else [step]
        return Formula(self.text, tuple(steps))


def weighted_sum(offset: float, weights: Iterable[float], terms: Iterable[Formula]) -> Formula:
    steps: list = [float(offset)]
    for weight, term in zip(weights, terms, strict=True):
        steps += [*term.steps, float(weight), Call("*", 2), Call("+", 2)] if weight else []
    return Formula("a weighted sum", tuple(steps))
