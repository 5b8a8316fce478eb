"""Expressions that are made in Python, after a spec has been read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import RLock

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.errors import BayesnetError
from bayesnet.spec.formula import Degree, Expression, any_use_is_nonlinear

_one_at_a_time = RLock()  # a user's function may not be safe on several threads


@dataclass(frozen=True)
class Callback:
    """A function of the arrays of some nodes, in their order."""

    text: str
    names: tuple[str, ...]
    function: Callable[..., Array]

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        return self.function(*(values[name] for name in self.names))

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)


def on_arrays(function: Callable[..., Array], *arguments: Array, **keywords: Array) -> Array:
    """Call a user's function, and explain the usual slip."""
    try:
        with _one_at_a_time:
            return function(*arguments, **keywords)
    except (ValueError, TypeError) as error:
        raise BayesnetError(
            f"{getattr(function, '__name__', 'your function')} raised {error!r}. It is called on arrays, so use "
            "np.maximum and np.where in place of max and if"
        ) from error


def shifted(expression: Expression, amount: float) -> Callback:
    def function(*arrays: Array) -> Array:
        return expression.evaluate(NUMPY, dict(zip(expression.names, arrays, strict=True))) + amount

    return Callback(f"({expression.text}) + {amount!r}", expression.names, function)
