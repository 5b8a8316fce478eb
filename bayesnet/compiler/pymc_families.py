"""PyMC's class for each family of the table. It lacks only PERT and the generalised extreme value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesnet.arrays import Array, Backend
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.families import FAMILIES, pert_shapes


def _gumbel_scale(value: Array, mu: Array, sigma: Array, xi: Array) -> tuple[Array, Array]:
    """Whether the value is in the support, and the standard Gumbel value with the same quantile."""
    z = (value - mu) / sigma
    inside, near_zero = 1 + xi * z > 0, pt.abs(xi) < 1e-8
    exact = pt.log1p(pt.where(inside, xi * z, 0)) / pt.where(near_zero, 1, xi)
    return inside, pt.where(near_zero, z - xi * z * z / 2, exact)


def _extreme_logp(value: Array, mu: Array, sigma: Array, xi: Array) -> Array:
    inside, t = _gumbel_scale(value, mu, sigma, xi)
    return check_parameters(pt.where(inside, -pt.log(sigma) - (1 + xi) * t - pt.exp(-t), -np.inf), sigma > 0)


def _extreme_logcdf(value: Array, mu: Array, sigma: Array, xi: Array) -> Array:
    inside, t = _gumbel_scale(value, mu, sigma, xi)
    return check_parameters(pt.where(inside, -pt.exp(-t), pt.where(xi > 0, -np.inf, 0)), sigma > 0)


def _extreme_draw(mu: Array, sigma: Array, xi: Array, size: Array) -> Array:
    gumbel = pm.Gumbel.dist(pt.zeros_like(mu + sigma + xi), 1, size=size)
    return mu + sigma * pt.where(pt.eq(xi, 0), gumbel, pt.expm1(xi * gumbel) / xi)


def _pert(lower: Array, mode: Array, upper: Array, shape: Array, size: Array) -> Array:
    return lower + (upper - lower) * pm.Beta.dist(*pert_shapes(lower, mode, upper, shape), size=size)


def make(family: str, name: str | None = None, options: Mapping[str, Any] | None = None, /, **arguments: Any) -> Array:
    """A variable of the model in context, or with no name a bare distribution."""
    options, positional = dict(options or {}), []
    for key, domain in FAMILIES[family].arguments.items():
        if domain.is_list and not domain.is_distribution:
            arguments[key] = pt.stack(pt.broadcast_arrays(*arguments[key]), axis=-1)
        elif key in ("lower", "upper") and _is_infinite(arguments[key]):
            arguments[key] = None
        elif family == "Truncated" and key != "dist" and arguments["dist"].dtype.startswith("int"):
            arguments[key] = (pt.ceil if key == "lower" else pt.floor)(arguments[key])
    if family == "GenExtreme":
        family, positional, arguments = "CustomDist", [arguments[key] for key in ("mu", "sigma", "xi")], {}
        options |= {"dist": _extreme_draw, "logp": _extreme_logp, "logcdf": _extreme_logcdf}
    elif family == "PERT":
        family, positional, arguments = "CustomDist", [arguments[key] for key in FAMILIES[family].arguments], {}
        within = pm.distributions.transforms.Interval(bounds_fn=lambda *_: (positional[0], positional[2]))
        options |= {"dist": _pert} | ({"default_transform": within} if name and "observed" not in options else {})
    elif family.startswith("Ordered") and name:
        options["compute_p"] = False
    pymc_class = getattr(pm, family)
    return (
        pymc_class(name, *positional, **arguments, **options)
        if name
        else pymc_class.dist(*positional, **arguments, **options)
    )


def _is_infinite(value: Array) -> bool:
    return hasattr(value, "data") and bool(np.isinf(value.data).all())


def variable(
    xp: Backend, distribution: Distribution, values: Mapping[str, Array], name: str | None = None, **options: Any
) -> Array:
    return make(distribution.name, name, options, **distribution.filled(xp, values, make))
