"""Losses of an action `a` when the outcome is `y`, for formulas and for Python alike."""

from collections.abc import Callable

from bayesnet.arrays import Array, Backend


def squared(xp: Backend, a: Array, y: Array) -> Array:
    return xp.square(a - y)


def absolute(xp: Backend, a: Array, y: Array) -> Array:
    return xp.abs(a - y)


def power(xp: Backend, a: Array, y: Array, p: Array) -> Array:
    return xp.power(xp.abs(a - y), p)


def zero_one(xp: Backend, a: Array, y: Array, tolerance: Array) -> Array:
    return xp.indicator(xp.abs(a - y) > tolerance) + 0 * (a - y)  # NaN stays NaN


def quantile(xp: Backend, a: Array, y: Array, q: Array) -> Array:
    return (y - a) * (q - xp.indicator(y < a))


def linex(xp: Backend, a: Array, y: Array, psi: Array) -> Array:
    return xp.expm1(psi * (a - y)) - psi * (a - y)


def ratio(xp: Backend, a: Array, y: Array) -> Array:
    return a / y - 1 - xp.log(a / y)


def divergence(xp: Backend, a: Array, y: Array, power: Array) -> Array:
    """Cressie and Read's power divergence, with its limits at powers 0 and -1."""
    at_zero, at_minus_one = xp.equal(power, 0), xp.equal(power, -1)
    safe = xp.where(at_zero | at_minus_one, 1.0, power)
    general = (y * xp.power(y / a, safe) - y + safe * (a - y)) / (safe * (safe + 1))
    return xp.where(at_zero, xp.xlogy(y, y / a) + a - y, xp.where(at_minus_one, xp.xlogy(a, a / y) + y - a, general))


def potential(xp: Backend, a: Array, y: Array, density: Callable[[Array], Array]) -> Array:
    """log f(0) - log f(a - y). `density` gives log f."""
    return density(xp.zeros_like(a - y)) - density(a - y)


LOSSES: dict[str, Callable[..., Array]] = {
    loss.__name__: loss for loss in (squared, absolute, power, zero_one, quantile, linex, ratio, divergence, potential)
}
