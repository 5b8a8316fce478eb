"""The PyTensor twin of the NumPy backend."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError, grad_not_implemented
from pytensor.graph import Apply, Op

from bayesnet.arrays import Array
from bayesnet.compiler import pymc_families
from bayesnet.spec.distribution import Distribution

_SPELLINGS = {"equal": "eq", "not_equal": "neq", "less": "lt", "less_equal": "le", "greater": "gt",
              "greater_equal": "ge", "subtract": "sub", "multiply": "mul"}  # fmt: skip


class BlackBox(Op):
    """A NumPy function inside a graph. It is elementwise, so a batch is still one call."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def make_node(self, *inputs: Array) -> Apply:
        return Apply(self, list(inputs), [pt.add(pt.constant(0.0, dtype="float64"), *inputs).type()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: list[list]) -> None:
        outputs[0][0] = np.array(self.function(*inputs))

    def pullback(self, inputs: Sequence[Array], outputs: Sequence[Array], cotangents: Sequence[Array]) -> list[Array]:
        return [grad_not_implemented(self, index, each) for index, each in enumerate(inputs)]


class TensorBackend:
    def __init__(self, numbers_as_data: bool = False) -> None:
        """With `numbers_as_data`, the graph holds no number of the spec, so its compiled form is found again."""
        self._numbers_as_data = numbers_as_data
        self._numbers = pytensor.shared(np.zeros(0), name="numbers")

    def __getattr__(self, name: str) -> Any:
        name = _SPELLINGS.get(name, name)
        return getattr(pt, name) if hasattr(pt, name) else getattr(pt.special, name)

    def number(self, value: Any) -> Array:
        array = np.array(value, dtype=float, order="C")
        if not (self._numbers_as_data and np.isfinite(array).all()):
            return pt.constant(array, dtype="float64")
        # All in one vector, since nutpie compiles code for each shared variable in every process.
        start = len(held := self._numbers.get_value(borrow=True))
        self._numbers.set_value(np.append(held, array), borrow=True)
        if not array.ndim:
            return self._numbers[start]
        return pt.specify_shape(self._numbers[start : start + array.size].reshape(array.shape), array.shape)

    def static_shape(self, value: Array) -> tuple[int, ...]:
        shape = value.type.shape
        return shape if None not in shape else tuple(pt.basic.infer_static_shape(value.shape)[1])

    def indicator(self, condition: Array) -> Array:
        return condition.astype("float64")

    def power(self, base: Array, exponent: Array) -> Array:
        # At a base of zero, as after max(x, 0), the plain gradient is NaN.
        is_zero = pt.eq(base, 0)
        at_zero = pt.where(exponent > 0, 0.0, pt.where(pt.eq(exponent, 0), 1.0, np.inf))
        return pt.where(is_zero, at_zero, pt.where(is_zero, 1.0, base) ** exponent)

    def sqrt(self, value: Array) -> Array:
        is_zero = pt.eq(value, 0)
        return pt.where(is_zero, 0.0, pt.sqrt(pt.where(is_zero, 1.0, value)))

    def round(self, value: Array) -> Array:
        return pt.round(value, mode="half_to_even")

    def times(self, stack: Array, matrix: Array) -> Array:
        return stack @ matrix

    def pick(self, table: np.ndarray, position: Array) -> Array:
        return self.number(table)[position.astype("int64")]

    def rank(self, table: np.ndarray, x: Array) -> Array:
        return pt.searchsorted(self.number(table), x.ravel()).reshape(x.shape) if len(table) else pt.zeros_like(x)

    def scan(
        self, step: Callable, sequences: list[Array], state: list[Array], fixed: list[Array], kept: np.ndarray
    ) -> tuple[list, list]:
        """What is `fixed` is passed in by name, or PyTensor would copy the random variables above it into the loop."""

        def flat_step(*given: Array) -> list[Array]:
            first, last = len(sequences), len(sequences) + len(state)
            after, outputs = step(given[:first], given[first:last], given[last:])
            return [*(pt.specify_shape(new, old.type.shape) for new, old in zip(after, state, strict=True)), *outputs]

        count = len(step([each[0] for each in sequences], state, fixed)[1])
        found = pytensor.scan(flat_step, sequences, [*state, *[None] * count], fixed, return_updates=False)
        found = found if isinstance(found, list) else [found]
        return [each[-1] for each in found[: len(state)]], [each[kept] for each in found[len(state) :]]

    def cholesky(self, matrix: Array) -> Array:
        return pt.linalg.cholesky(matrix)

    def solve_lower(self, factor: Array, right: Array) -> Array:
        return pt.linalg.solve_triangular(factor, right, lower=True, b_ndim=2)

    def log_density(self, distribution: Distribution, values: dict[str, Array], outcome: Array) -> Array:
        outcome = outcome.astype("int64") if distribution.discrete else outcome
        shape = pt.add(outcome, *values.values()).shape
        spread = {name: pt.broadcast_to(value, shape) for name, value in values.items()}
        return pm.logp(pymc_families.variable(self, distribution, spread), pt.broadcast_to(outcome, shape))

    def from_normal(self, distribution: Distribution, values: dict[str, Array], score: Array) -> Array:
        if distribution.name in ("Normal", "LogNormal"):
            mu, sigma = (each.evaluate(self, values) for each in distribution.expressions)
            value = mu + pt.where(sigma < 0, np.nan, sigma) * score
            return value if distribution.name == "Normal" else pt.exp(value)
        level = pt.clip(pt.erfc(-score / 2**0.5) / 2, 1e-15, 1 - 1e-15)
        if not distribution.discrete:
            with suppress(NotImplementedError, NullTypeGradError):
                value = pm.icdf(pymc_families.variable(self, distribution, values), level, warn_rvs=False)
                pt.grad(value.sum(), [score, *values.values()], disconnected_inputs="ignore")
                return value

        def quantile(own: np.ndarray, *arguments: np.ndarray) -> np.ndarray:
            return distribution.law(dict(zip(values, arguments, strict=True))).from_normal(own)

        return BlackBox(quantile)(score, *values.values())

    def black_box(self, function: Any, inputs: Sequence[Array]) -> Array:
        graph = function.symbolic(*inputs) if hasattr(function, "symbolic") else None
        if graph is None:
            return BlackBox(function)(*inputs)
        return graph + sum(pt.zeros_like(each) for each in inputs)
