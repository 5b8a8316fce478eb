"""Find the arguments of a distribution from what an expert says of it: its quantiles, or its mean and sd."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from bayesnet.arrays import NUMPY, Array
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.families import LIMIT, NOT_NEGATIVE, POSITIVE, PROBABILITY, REAL
from bayesnet.spec.formula import Formula
from bayesnet.spec.laws import Law

_SPREAD = "log1p((sd / mean) ** 2)"
_SIZE = "(mean * (1 - mean) / sd ** 2 - 1)"
# Where these hold, the mean and the sd may be any formulas.
FROM_MOMENTS: dict[str, dict[str, str]] = {
    "Normal": {"mu": "mean", "sigma": "sd"},
    "LogNormal": {"mu": f"log(mean) - {_SPREAD} / 2", "sigma": f"sqrt({_SPREAD})"},
    "Gamma": {"alpha": "(mean / sd) ** 2", "beta": "mean / sd ** 2"},
    "InverseGamma": {"alpha": "2 + (mean / sd) ** 2", "beta": "mean * (1 + (mean / sd) ** 2)"},
    "Beta": {"alpha": f"mean * {_SIZE}", "beta": f"(1 - mean) * {_SIZE}"},
    "Uniform": {"lower": "mean - sqrt(3) * sd", "upper": "mean + sqrt(3) * sd"},
    "Logistic": {"mu": "mean", "s": "sd * sqrt(3) / pi"},
    "Laplace": {"mu": "mean", "b": "sd / sqrt(2)"},
    "Gumbel": {"mu": f"mean - {np.euler_gamma} * sd * sqrt(6) / pi", "beta": "sd * sqrt(6) / pi"},
    "Wald": {"mu": "mean", "lam": "mean ** 3 / sd ** 2"},
    "NegativeBinomial": {"mu": "mean", "alpha": "mean ** 2 / (sd ** 2 - mean)"},
    "Poisson": {"mu": "mean"},
    "Exponential": {"lam": "1 / mean"},
}
_NEAR_ENOUGH = 1e-3


def free_arguments(partial: Distribution) -> list[str]:
    """Those that are left to be fitted. Limits that are not given stay open, and PERT keeps its usual shape."""
    domains = partial.family.arguments
    return [
        key
        for key, domain in domains.items()
        if key not in partial.arguments and domain is not LIMIT and key != "shape"
    ]


def can_fit(partial: Distribution) -> bool:
    allowed = (REAL, POSITIVE, NOT_NEGATIVE, PROBABILITY)
    return not partial.family.discrete and all(
        partial.family.arguments[key] in allowed for key in free_arguments(partial)
    )


def completed(partial: Distribution, values: Sequence[float]) -> Distribution:
    found = dict(partial.family.defaults) | dict(zip(free_arguments(partial), values, strict=True))
    arguments = {
        key: partial.arguments.get(key) or Formula(f"{found[key]:.5g}", (float(found[key]),))
        for key in partial.family.arguments
    }
    return Distribution.of(partial.name, **arguments)


@np.errstate(all="ignore")
def fit_arguments(
    partial: Distribution, known: Mapping[str, Array], misses: Callable[[Law], np.ndarray], centre: float, spread: float
) -> Distribution | None:
    """By least squares on `misses`, from starts that suit values of about this centre and spread in any units."""
    from scipy.optimize import least_squares

    size = abs(centre) if abs(centre) > 1e-3 * spread else spread
    ratio = size / spread
    starts: list[list[Callable[[float], float]]] = []
    for domain in (partial.family.arguments[key] for key in free_arguments(partial)):
        if domain is PROBABILITY:
            starts.append([NUMPY.expit])
        elif domain is REAL:
            places = [(centre + k * spread, spread) for k in (0, -4, 4)] + [(math.log(size), min(1, 1 / ratio)), (0, 1)]
            starts.append([lambda t, at=at, step=step: at + step * t for at, step in places])  # type: ignore[misc]
        else:
            scales = (3, spread, size, 1 / size, 1 / ratio, ratio, ratio**2, ratio**2 / size, ratio**2 * size)
            starts.append([lambda t, scale=scale: scale * np.exp(t) for scale in scales])  # type: ignore[misc]

    def made(steps: np.ndarray, start: Sequence[Callable]) -> Distribution:
        return completed(partial, [each(step) for each, step in zip(start, steps, strict=True)])

    def residuals(steps: np.ndarray, start: Sequence[Callable]) -> np.ndarray:
        return np.nan_to_num(np.arcsinh(misses(made(steps, start).law(known))), nan=1e3, posinf=1e3, neginf=-1e3)

    origin = np.zeros(len(starts))
    ranked, fits = sorted(product(*starts), key=lambda start: np.sum(residuals(origin, start) ** 2)), list[tuple]()
    for some in (ranked[:4], ranked[4:16]):  # the best starts can all lie on a plain, as where a scale is next to 0
        if not fits or min(result.cost for result, _ in fits) > _NEAR_ENOUGH:
            fits += [(least_squares(residuals, origin, args=(each,), xtol=1e-12, ftol=1e-12), each) for each in some]
    result, start = min(fits, key=lambda each: each[0].cost)
    return made(result.x, start) if result.cost < 1e5 else None


def local_spread(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """About one sd, near each quantile, so that a miss counts alike in a short tail and in a long one."""
    return np.gradient(values, NUMPY.ndtri(levels)) if len(values) > 1 else np.array([abs(values[0]) or 1.0])
