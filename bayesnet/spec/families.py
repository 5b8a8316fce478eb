"""The one table of distributions: PyMC's names and arguments, their domains, support and law."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bayesnet.arrays import NUMPY, Array
from bayesnet.spec import laws
from bayesnet.spec.counts import Count
from bayesnet.spec.laws import Bisected, ExtraZeros, Law, Mapped, Scipy, Truncated


@dataclass(frozen=True)
class Domain:
    words: str
    holds: Callable[[Array], Array] = np.isfinite
    is_list: bool = False
    is_distribution: bool = False


REAL = Domain("a finite number")
LIMIT = Domain("a number", lambda x: ~np.isnan(x))
POSITIVE = Domain("above 0", lambda x: np.isfinite(x) & (x > 0))
NOT_NEGATIVE = Domain("0 or more", lambda x: np.isfinite(x) & (x >= 0))
PROBABILITY = Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
WHOLE = Domain("a whole number", lambda x: np.isfinite(x) & (x == np.round(x)))
COUNT = Domain("a whole number, 0 or more", lambda x: WHOLE.holds(x) & (x >= 0))
REALS = Domain(REAL.words, is_list=True)
POSITIVES = Domain(POSITIVE.words, POSITIVE.holds, is_list=True)
PROBABILITIES = Domain(PROBABILITY.words, PROBABILITY.holds, is_list=True)
DISTRIBUTION = Domain("a distribution", is_distribution=True)
DISTRIBUTIONS = Domain("distributions", is_list=True, is_distribution=True)


@dataclass(frozen=True)
class Alternative:
    """Other arguments that PyMC accepts, with the formulas that give the usual ones."""

    arguments: Mapping[str, Domain]
    gives: Mapping[str, str]


@dataclass(frozen=True)
class Family:
    arguments: Mapping[str, Domain]  # in PyMC's order
    law: Callable[..., Law]
    support: tuple[float | str, float | str] = (-np.inf, np.inf)  # numbers, or the arguments that set them
    defaults: Mapping[str, float] = field(default_factory=dict)
    alternatives: Sequence[Alternative] = ()
    requires: str | None = None  # a formula over the arguments
    discrete: bool = False
    placed_by: tuple[str | None, str] | None = None  # location and scale, for writing it non-centred


class _LogNormal(Mapped):
    base: laws.Normal

    def __init__(self, mu: Array, sigma: Array) -> None:
        super().__init__(laws.Normal(mu, sigma), np.exp, lambda x: np.log(np.maximum(x, 0)), lambda x: -np.log(x))

    def moments(self) -> np.ndarray:
        return np.exp(self.base.mu + self.base.sigma**2 / 2) * np.array([1, np.sqrt(np.expm1(self.base.sigma**2))])


class _HalfStudentT(Truncated):
    def __init__(self, nu: Array, sigma: Array) -> None:
        super().__init__(Scipy("t", nu, scale=sigma), 0.0, np.inf)
        self._nu, self._sigma = np.asarray(nu), sigma

    def moments(self) -> np.ndarray:
        nu, sigma = self._nu, self._sigma
        mean = np.where(nu > 1, 2 * sigma**2 * nu / (nu - 1) * np.exp(self.base.logpdf(0.0)), np.inf)
        return np.array([mean, np.where(nu > 2, np.sqrt(sigma**2 * nu / (nu - 2) - mean**2), np.inf)])


def _logit_normal(mu: Array, sigma: Array) -> Law:
    def backward(x: Array) -> Array:
        return NUMPY.logit(np.clip(x, 0, 1))

    return Mapped(laws.Normal(mu, sigma), NUMPY.expit, backward, lambda x: -np.log(x * (1 - x)))


def _kumaraswamy(a: Array, b: Array) -> Law:
    return Mapped(
        Scipy("beta", 1, b), lambda x: x ** (1 / a), lambda x: np.maximum(x, 0) ** a, lambda x: np.log(a * x ** (a - 1))
    )


def pert_shapes(lower: Array, mode: Array, upper: Array, shape: Array) -> tuple[Array, Array]:
    """Of the beta distribution that it stretches."""
    return 1 + shape * (mode - lower) / (upper - lower), 1 + shape * (upper - mode) / (upper - lower)


def _gamma(alpha: Array, beta: Array) -> Law:
    return Scipy("gamma", alpha, scale=1 / beta)


def _negative_binomial(mu: Array, alpha: Array) -> Law:
    return Count("nbinom", alpha, alpha / (mu + alpha))


def _ordered(cdf: Callable[[Array], Array], eta: Array, cutpoints: Sequence[Array]) -> Law:
    return laws.Categorical([high - low for low, high in pairwise([0, *(cdf(c - eta) for c in cutpoints), 1])])


class _VonMises(Law):
    """As in PyMC it lies on (-π, π) wherever its centre is, while SciPy's moves with the centre."""

    def __init__(self, mu: Array, kappa: Array) -> None:
        self._base = Scipy("vonmises", kappa, loc=mu)

    def logpdf(self, x: Array) -> Array:
        return np.where(abs(x) <= np.pi, self._base.logpdf(x), -np.inf)

    def logcdf(self, x: Array) -> Array:
        turned = [self._base.call("cdf", at) for at in (np.clip(x, -np.pi, np.pi), -np.pi)]
        return np.log(np.clip(turned[0] - turned[1], 0, 1))


_ABOVE_ZERO, _UNIT, _LIMITS = (0, np.inf), (0, 1), ("lower", "upper")
_MU_SIGMA = {"mu": REAL, "sigma": POSITIVE}
_STANDARD = {"mu": 0.0, "sigma": 1.0}
_UNLIMITED = {"lower": -np.inf, "upper": np.inf}
_TAU = [Alternative({"tau": POSITIVE}, {"sigma": "tau ** -0.5"})]
_LAM = [Alternative({"lam": POSITIVE}, {"sigma": "lam ** -0.5"})]
_LOGIT_P = [Alternative({"logit_p": REAL}, {"p": "expit(logit_p)"})]
_ALPHA_BETA = {"alpha": POSITIVE, "beta": POSITIVE}
_MOMENTS = {"mu": POSITIVE, "sigma": POSITIVE}
_GAMMA_MOMENTS = [Alternative(_MOMENTS, {"alpha": "(mu / sigma) ** 2", "beta": "mu / sigma ** 2"})]
_MU_ALPHA = {"mu": NOT_NEGATIVE, "alpha": POSITIVE}
_SUCCESSES = [Alternative({"p": PROBABILITY, "n": POSITIVE}, {"mu": "n * (1 - p) / p", "alpha": "n"})]
_PSI = {"psi": PROBABILITY}

FAMILIES: dict[str, Family] = {
    # On the whole line
    "Normal": Family(_MU_SIGMA, laws.Normal, defaults=_STANDARD, alternatives=_TAU, placed_by=("mu", "sigma")),
    "StudentT": Family(
        {"nu": POSITIVE, **_MU_SIGMA}, lambda nu, mu, sigma: Scipy("t", nu, loc=mu, scale=sigma),
        defaults=_STANDARD, alternatives=_LAM, placed_by=("mu", "sigma"),
    ),
    "Cauchy": Family(
        {"alpha": REAL, "beta": POSITIVE}, lambda alpha, beta: Scipy("cauchy", loc=alpha, scale=beta),
        placed_by=("alpha", "beta"),
    ),
    "Laplace": Family(
        {"mu": REAL, "b": POSITIVE}, lambda mu, b: Scipy("laplace", loc=mu, scale=b), placed_by=("mu", "b")
    ),
    "AsymmetricLaplace": Family(
        {"kappa": POSITIVE, "mu": REAL, "b": POSITIVE},
        lambda kappa, mu, b: Scipy("laplace_asymmetric", kappa, loc=mu, scale=1 / b),
        alternatives=[Alternative({"q": PROBABILITY}, {"kappa": "sqrt(q / (1 - q))"})],
    ),
    "Logistic": Family(
        {"mu": REAL, "s": POSITIVE}, lambda mu, s: Scipy("logistic", loc=mu, scale=s),
        defaults={"mu": 0, "s": 1}, placed_by=("mu", "s"),
    ),
    "Gumbel": Family(
        {"mu": REAL, "beta": POSITIVE}, lambda mu, beta: Scipy("gumbel_r", loc=mu, scale=beta), placed_by=("mu", "beta")
    ),
    "GenExtreme": Family(
        {**_MU_SIGMA, "xi": REAL}, lambda mu, sigma, xi: Scipy("genextreme", -xi, loc=mu, scale=sigma),
        defaults={**_STANDARD, "xi": 0},
    ),
    "Moyal": Family(_MU_SIGMA, lambda mu, sigma: Scipy("moyal", loc=mu, scale=sigma), defaults=_STANDARD),
    "SkewNormal": Family(
        {"alpha": REAL, **_MU_SIGMA}, lambda alpha, mu, sigma: Scipy("skewnorm", alpha, loc=mu, scale=sigma),
        defaults={"alpha": 1, **_STANDARD}, alternatives=_TAU, placed_by=("mu", "sigma"),
    ),
    "SkewStudentT": Family(
        {"a": POSITIVE, "b": POSITIVE, **_MU_SIGMA},
        lambda a, b, mu, sigma: Scipy("jf_skew_t", a, b, loc=mu, scale=sigma), defaults=_STANDARD, alternatives=_LAM,
    ),
    "ExGaussian": Family(
        {**_MU_SIGMA, "nu": POSITIVE}, lambda mu, sigma, nu: Bisected("exponnorm", nu / sigma, loc=mu, scale=sigma),
        defaults=_STANDARD,
    ),
    # Above zero
    "HalfNormal": Family(
        {"sigma": POSITIVE}, lambda sigma: Scipy("halfnorm", scale=sigma), _ABOVE_ZERO, {"sigma": 1}, _TAU,
        placed_by=(None, "sigma"),
    ),
    "HalfCauchy": Family(
        {"beta": POSITIVE}, lambda beta: Scipy("halfcauchy", scale=beta), _ABOVE_ZERO, placed_by=(None, "beta")
    ),
    "HalfStudentT": Family(
        {"nu": POSITIVE, "sigma": POSITIVE}, _HalfStudentT, _ABOVE_ZERO, {"sigma": 1}, _LAM,
        placed_by=(None, "sigma"),
    ),
    "LogNormal": Family(_MU_SIGMA, _LogNormal, _ABOVE_ZERO, _STANDARD, _TAU),
    "Exponential": Family(
        {"lam": POSITIVE}, lambda lam: Scipy("expon", scale=1 / lam), _ABOVE_ZERO, {"lam": 1},
        [Alternative({"scale": POSITIVE}, {"lam": "1 / scale"})],
    ),
    "Gamma": Family(_ALPHA_BETA, _gamma, _ABOVE_ZERO, alternatives=_GAMMA_MOMENTS),
    "InverseGamma": Family(
        _ALPHA_BETA, lambda alpha, beta: Scipy("invgamma", alpha, scale=beta), _ABOVE_ZERO, {"beta": 1},
        [Alternative(_MOMENTS, {"alpha": "2 + (mu / sigma) ** 2", "beta": "mu * (1 + (mu / sigma) ** 2)"})],
    ),
    "ChiSquared": Family({"nu": POSITIVE}, lambda nu: Scipy("chi2", nu), _ABOVE_ZERO),
    "Weibull": Family(_ALPHA_BETA, lambda alpha, beta: Scipy("weibull_min", alpha, scale=beta), _ABOVE_ZERO),
    "Wald": Family(
        {"mu": POSITIVE, "lam": POSITIVE}, lambda mu, lam: Scipy("invgauss", mu / lam, scale=lam), _ABOVE_ZERO,
        {"lam": 1},
    ),
    "Rice": Family(
        {"nu": NOT_NEGATIVE, "sigma": POSITIVE}, lambda nu, sigma: Scipy("rice", nu / sigma, scale=sigma), _ABOVE_ZERO,
        {"sigma": 1},
    ),
    "Pareto": Family(
        {"alpha": POSITIVE, "m": POSITIVE}, lambda alpha, m: Scipy("pareto", alpha, scale=m), ("m", np.inf)
    ),
    "HurdleGamma": Family(
        _PSI | _ALPHA_BETA, lambda psi, alpha, beta: ExtraZeros(psi, _gamma(alpha, beta)), _ABOVE_ZERO,
        alternatives=_GAMMA_MOMENTS,
    ),
    "HurdleLogNormal": Family(
        _PSI | _MU_SIGMA, lambda psi, mu, sigma: ExtraZeros(psi, _LogNormal(mu, sigma)), _ABOVE_ZERO, _STANDARD, _TAU
    ),
    # Between limits
    "Uniform": Family(
        {"lower": REAL, "upper": REAL}, lambda lower, upper: Scipy("uniform", loc=lower, scale=upper - lower),
        _LIMITS, {"lower": 0, "upper": 1}, requires="lower < upper",
    ),
    "Triangular": Family(
        {"lower": REAL, "upper": REAL, "c": REAL},
        lambda lower, upper, c: Scipy("triang", (c - lower) / (upper - lower), loc=lower, scale=upper - lower),
        _LIMITS, {"lower": 0, "upper": 1, "c": 0.5}, [Alternative({"mode": REAL}, {"c": "mode"})],
        requires="lower <= c <= upper and lower < upper",
    ),
    "PERT": Family(
        {"lower": REAL, "mode": REAL, "upper": REAL, "shape": POSITIVE},
        lambda lower, mode, upper, shape: Scipy(
            "beta", *pert_shapes(lower, mode, upper, shape), loc=lower, scale=upper - lower
        ),
        _LIMITS, {"shape": 4}, requires="lower <= mode <= upper and lower < upper",
    ),
    "TruncatedNormal": Family(
        {**_MU_SIGMA, "lower": LIMIT, "upper": LIMIT},
        lambda mu, sigma, lower, upper: Scipy(
            "truncnorm", (lower - mu) / sigma, (upper - mu) / sigma, loc=mu, scale=sigma
        ),
        _LIMITS, _STANDARD | _UNLIMITED, _TAU, requires="lower < upper",
    ),
    "Beta": Family(
        _ALPHA_BETA, lambda alpha, beta: Scipy("beta", alpha, beta), _UNIT,
        alternatives=[
            Alternative({"mu": PROBABILITY, "nu": POSITIVE}, {"alpha": "mu * nu", "beta": "(1 - mu) * nu"}),
            Alternative(
                {"mu": PROBABILITY, "sigma": POSITIVE},
                {"alpha": "mu * (mu * (1 - mu) / sigma**2 - 1)", "beta": "(1 - mu) * (mu * (1 - mu) / sigma**2 - 1)"},
            ),
        ],
    ),
    "Kumaraswamy": Family({"a": POSITIVE, "b": POSITIVE}, _kumaraswamy, _UNIT),
    "LogitNormal": Family(_MU_SIGMA, _logit_normal, _UNIT, _STANDARD, _TAU),
    "VonMises": Family({"mu": REAL, "kappa": POSITIVE}, _VonMises, (-np.pi, np.pi), {"mu": 0, "kappa": 1}),
    # Counts
    "Bernoulli": Family(
        {"p": PROBABILITY}, lambda p: laws.Categorical([1 - p, p]), _UNIT, alternatives=_LOGIT_P, discrete=True
    ),
    "Binomial": Family(
        {"n": COUNT, "p": PROBABILITY}, lambda n, p: Count("binom", n, p), (0, "n"), alternatives=_LOGIT_P,
        discrete=True,
    ),
    "BetaBinomial": Family(
        {**_ALPHA_BETA, "n": COUNT}, lambda alpha, beta, n: laws.Summed("betabinom", n, alpha, beta), (0, "n"),
        discrete=True,
    ),
    "Poisson": Family({"mu": NOT_NEGATIVE}, lambda mu: Count("poisson", mu), _ABOVE_ZERO, discrete=True),
    "NegativeBinomial": Family(_MU_ALPHA, _negative_binomial, _ABOVE_ZERO, alternatives=_SUCCESSES, discrete=True),
    "Geometric": Family({"p": PROBABILITY}, lambda p: Scipy("geom", p), (1, np.inf), discrete=True),
    "HyperGeometric": Family(
        {"N": COUNT, "k": COUNT, "n": COUNT}, lambda N, k, n: laws.Summed("hypergeom", N, k, n), (0, "n"),
        requires="k <= N and n <= N", discrete=True,
    ),
    "DiscreteUniform": Family(
        {"lower": WHOLE, "upper": WHOLE}, lambda lower, upper: Scipy("randint", lower, upper + 1), _LIMITS,
        requires="lower <= upper", discrete=True,
    ),
    "DiscreteWeibull": Family(
        {"q": PROBABILITY, "beta": POSITIVE},
        lambda q, beta: laws.Floor(Scipy("weibull_min", beta, scale=(-np.log(q)) ** (-1 / beta))), _ABOVE_ZERO,
        discrete=True,
    ),
    "ZeroInflatedPoisson": Family(
        {**_PSI, "mu": NOT_NEGATIVE}, lambda psi, mu: ExtraZeros(psi, Count("poisson", mu)), _ABOVE_ZERO,
        discrete=True,
    ),
    "ZeroInflatedBinomial": Family(
        {**_PSI, "n": COUNT, "p": PROBABILITY}, lambda psi, n, p: ExtraZeros(psi, Count("binom", n, p)), (0, "n"),
        discrete=True,
    ),
    "ZeroInflatedNegativeBinomial": Family(
        _PSI | _MU_ALPHA, lambda psi, mu, alpha: ExtraZeros(psi, _negative_binomial(mu, alpha)), _ABOVE_ZERO,
        alternatives=_SUCCESSES, discrete=True,
    ),
    "HurdlePoisson": Family(
        {**_PSI, "mu": POSITIVE}, lambda psi, mu: ExtraZeros(psi, Truncated(Count("poisson", mu), 1.0, np.inf)),
        _ABOVE_ZERO, discrete=True,
    ),
    "HurdleNegativeBinomial": Family(
        _PSI | _MU_ALPHA, lambda psi, mu, alpha: ExtraZeros(psi, Truncated(_negative_binomial(mu, alpha), 1.0, np.inf)),
        _ABOVE_ZERO, alternatives=_SUCCESSES, discrete=True,
    ),
    "Categorical": Family({"p": PROBABILITIES}, laws.Categorical, _ABOVE_ZERO, discrete=True),
    "OrderedLogistic": Family(
        {"eta": REAL, "cutpoints": REALS}, lambda eta, cutpoints: _ordered(NUMPY.expit, eta, cutpoints), _ABOVE_ZERO,
        discrete=True,
    ),
    "OrderedProbit": Family(
        {"eta": REAL, "cutpoints": REALS, "sigma": POSITIVE},
        lambda eta, cutpoints, sigma: _ordered(lambda x: NUMPY.ndtr(x / sigma), eta, cutpoints), _ABOVE_ZERO,
        {"sigma": 1}, discrete=True,
    ),
    # Made from other distributions
    "NormalMixture": Family(
        {"w": PROBABILITIES, "mu": REALS, "sigma": POSITIVES},
        lambda w, mu, sigma: laws.Mixture(w, list(map(laws.Normal, mu, sigma))),
    ),
    "Mixture": Family(
        {"w": PROBABILITIES, "comp_dists": DISTRIBUTIONS}, lambda w, comp_dists: laws.Mixture(w, comp_dists)
    ),
    "Truncated": Family(
        {"dist": DISTRIBUTION, "lower": LIMIT, "upper": LIMIT},
        lambda dist, lower, upper: Truncated(dist, lower, upper),
        _LIMITS, _UNLIMITED, requires="lower < upper",
    ),
    "Censored": Family(
        {"dist": DISTRIBUTION, "lower": LIMIT, "upper": LIMIT},
        lambda dist, lower, upper: laws.Censored(dist, lower, upper), _LIMITS, _UNLIMITED, requires="lower < upper",
    ),
}  # fmt: skip
