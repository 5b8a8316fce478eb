"""The operators and named functions of the formula language. Each takes the backend `xp` first."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise

from bayesnet.arrays import Array, Backend
from bayesnet.losses import LOSSES

type Function = Callable[..., Array]


def _unary(name: str) -> Function:
    return lambda xp, x: getattr(xp, name)(x)


def _comparison(name: str) -> Function:
    # NaN must reach the result: read as "false", it would hide a broken formula upstream.
    return lambda xp, a, b: _unless_nan(xp, xp.indicator(getattr(xp, name)(a, b)), xp.isnan(a) | xp.isnan(b))


def _roughly(name: str) -> Function:
    return lambda xp, a, b: _comparison(name)(xp, xp.where(xp.abs(a - b) <= 4e-15 * xp.abs(b), b, a), b)


def _unless_nan(xp: Backend, value: Array, is_nan: Array) -> Array:
    return xp.where(is_nan, float("nan"), value)


def _choose(xp: Backend, condition: Array, then: Array, otherwise: Array) -> Array:
    return _unless_nan(xp, xp.where(xp.equal(condition, 0), otherwise, then), xp.isnan(condition))


def _truth(xp: Backend, x: Array) -> Array:
    return _choose(xp, x, 1.0, 0.0)


def _interpolate(xp: Backend, x: Array, *points: Array) -> Array:
    """Level beyond the ends. The points are all the xs, and then all the ys."""
    xs, ys = points[: len(points) // 2], points[len(points) // 2 :]
    pieces = zip(pairwise(xs), pairwise(ys), strict=True)
    return ys[0] + sum((d - c) * xp.minimum(xp.maximum((x - a) / (b - a), 0), 1) for (a, b), (c, d) in pieces)


OPERATORS: dict[str, Function] = {
    "+": lambda xp, a, b: a + b,
    "-": lambda xp, a, b: a - b,
    "*": lambda xp, a, b: a * b,
    "/": lambda xp, a, b: a / b,
    "//": lambda xp, a, b: a // b,
    "%": lambda xp, a, b: a % b,
    "**": lambda xp, a, b: xp.power(a, b),
    "negative": lambda xp, x: -x,
    "==": _comparison("equal"),
    "!=": _comparison("not_equal"),
    "<": _comparison("less"),
    "<=": _comparison("less_equal"),
    ">": _comparison("greater"),
    ">=": _comparison("greater_equal"),
    # In a constraint, a limit that is met but for rounding is met.
    **{
        f"{sign} roughly": _roughly(name)
        for sign, name in (("<=", "less_equal"), (">=", "greater_equal"), ("==", "equal"))
    },
    "and": lambda xp, a, b: _choose(xp, a, _truth(xp, b), 0.0),
    "or": lambda xp, a, b: _choose(xp, a, 1.0, _truth(xp, b)),
    "not": lambda xp, x: _choose(xp, x, 0.0, 1.0),
    "if": _choose,
}

_SAME_IN_BOTH_BACKENDS = (
    "abs", "arccos", "arcsin", "arctan", "ceil", "cos", "cosh", "erf", "erfc", "exp", "expit", "expm1", "floor",
    "gamma", "gammaln", "log", "log10", "log1p", "log2", "sign", "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip

FUNCTIONS: dict[str, Function] = {
    **{name: _unary(name) for name in _SAME_IN_BOTH_BACKENDS},
    "round": lambda xp, x, digits=0.0: xp.round(x * 10.0**digits) / 10.0**digits,
    "logit": lambda xp, p: xp.log(p) - xp.log1p(-p),
    "softplus": lambda xp, x: xp.logaddexp(0.0, x),
    "normal_cdf": lambda xp, x: xp.erfc(-x / 2**0.5) / 2,
    "arctan2": lambda xp, y, x: xp.arctan2(y, x),
    "clip": lambda xp, x, lower, upper: xp.minimum(xp.maximum(x, lower), upper),
    "min": lambda xp, *values: reduce(xp.minimum, values),
    "max": lambda xp, *values: reduce(xp.maximum, values),
    "interp": _interpolate,
    **{f"{name}_loss": loss for name, loss in LOSSES.items()},
}

# The functions that work along a dimension, with what each takes after its first argument.
ALONG: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("min", "max", "sum", "mean", "integral", "final", "cumsum", "at"), ()),
    "lag": ("steps", "fill"),
    "roll": ("steps",),
    "relabel": ("to",),
    "discount": ("rate",),
}
