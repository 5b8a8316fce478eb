"""The table of distributions against PyMC's."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayesnet as bn
from bayesnet.compiler import pymc_families
from bayesnet.compiler.tensors import TensorBackend
from bayesnet.spec.distribution import parse_distribution
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.parser import Source

EXAMPLES = (
    """
Normal(1, 2); Normal(mu=1, tau=4); StudentT(4, 1, sigma=2); StudentT(4, lam=3); Cauchy(1, 2); Laplace(1, 2)
AsymmetricLaplace(2, 1, 3); AsymmetricLaplace(q=0.3, mu=1, b=2); Logistic(1, 2); Gumbel(1, 2); Moyal(1, 2)
SkewNormal(3, 1, 2); SkewStudentT(3, 5, mu=1, sigma=2); ExGaussian(1, 2, nu=3); HalfNormal(2); HalfCauchy(2)
HalfStudentT(4, 2); LogNormal(1, 0.5); Exponential(2); Exponential(scale=2); Gamma(2, 3); Gamma(mu=3, sigma=2)
InverseGamma(3, 2); InverseGamma(mu=3, sigma=2); ChiSquared(3); Weibull(2, 3); Wald(2, 3); Rice(2, 3); Pareto(3, 2)
HurdleGamma(0.7, 2, 3); HurdleLogNormal(0.7, 1, 0.5); Uniform(1, 4); Triangular(1, 4, 2); Beta(2, 3)
TruncatedNormal(1, 2, lower=0); TruncatedNormal(1, 2, lower=0, upper=2); Beta(mu=0.3, sigma=0.1); Beta(mu=0.3, nu=9)
PERT(1, 2, 5); Triangular(1, 4, mode=3)
Kumaraswamy(2, 3); LogitNormal(1, 0.5); VonMises(2, 3); Bernoulli(0.3); Bernoulli(logit_p=1); Binomial(10, 0.3)
BetaBinomial(2, 3, 10); Poisson(3); NegativeBinomial(3, 2); NegativeBinomial(p=0.3, n=4); Geometric(0.3)
HyperGeometric(20, 7, 12); DiscreteUniform(-2, 4); DiscreteWeibull(0.8, 1.5); ZeroInflatedPoisson(0.7, 3)
ZeroInflatedBinomial(0.7, 10, 0.3); ZeroInflatedNegativeBinomial(0.7, 3, 2); HurdlePoisson(0.7, 3)
HurdleNegativeBinomial(0.7, 3, 2); Categorical([0.2, 0.5, 0.3]); OrderedLogistic(0.5, [-1, 1])
OrderedProbit(0.5, [-1, 1], 2); NormalMixture([0.3, 0.7], [-2, 1], [1, 0.5])
Mixture([0.3, 0.7], [Poisson.dist(1), Poisson.dist(9)]); Truncated(Gamma.dist(2, 1), lower=3, upper=6)
Truncated(Poisson.dist(3), lower=2); Censored(Normal.dist(0, 1), lower=-0.5, upper=1)
Censored(Poisson.dist(3), lower=None, upper=4); GenExtreme(1, 2, 0.2); GenExtreme(1, 2, -0.3); GenExtreme(1, 2, 0)
""".strip()
    .replace("\n", "; ")
    .split("; ")
)
LEVELS = (np.arange(200) + 0.5) / 200


IN_PYMC = {"PERT(1, 2, 5)": "1 + 4 * Beta.dist(2, 4)", "Triangular(1, 4, mode=3)": "Triangular.dist(1, 4, 3)"}


def parsed(text):
    source = Source.parse(text.replace(".dist", ""))
    return parse_distribution(source, source.tree)


def logp(variable, values):
    return pm.logp(variable, values).eval(mode="FAST_COMPILE")


def test_every_family_has_an_example():
    assert {parsed(text).name for text in EXAMPLES} == set(FAMILIES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", EXAMPLES)
def test_density_and_quantiles(text):
    distribution = parsed(text)
    law = distribution.law({})
    values = law.from_normal(special.ndtri(LEVELS))
    typed = values.astype(int) if distribution.discrete else values
    ours = pymc_families.variable(TensorBackend(), distribution, {})
    assert law.logpdf(values) == pytest.approx(logp(ours, typed), abs=1e-6)
    if distribution.name != "GenExtreme":  # the same text, as a user of PyMC would mean it
        theirs = eval(IN_PYMC.get(text) or text.replace("(", ".dist(", 1), vars(pm).copy())
        assert law.logpdf(values) == pytest.approx(logp(theirs, typed), abs=1e-6)

    lower, upper = distribution.support({})
    assert np.all((lower <= values) & (values <= upper))
    assert np.all(np.exp(law.logcdf(values)) >= LEVELS - 1e-7)
    assert np.all(np.exp(law.logcdf(values - 1e-6)) <= LEVELS + 1e-7)
    if distribution.discrete:
        counts = np.arange(lower if np.isfinite(lower) else 0, values.max() + 1)
        assert np.exp(law.logcdf(counts)) == pytest.approx(np.exp(law.logpdf(counts)).cumsum())
    elif not text.startswith(("Hurdle", "Censored")):
        slope = (np.exp(law.logcdf(values + 1e-6)) - np.exp(law.logcdf(values - 1e-6))) / 2e-6
        assert slope == pytest.approx(np.exp(law.logpdf(values)), rel=2e-3)


def test_the_far_tail_keeps_its_digits():
    law = parsed("Gamma(2, 1)").law({})
    assert law.to_normal(law.from_normal(np.array([-12.0, 12.0]))) == pytest.approx([-12, 12])


@pytest.mark.parametrize(
    ("text", "peer"),
    [("Binomial(200, x)", lambda x: stats.binom(200, x)), ("Poisson(50 * x)", lambda x: stats.poisson(50 * x))],
)
def test_guessed_quantiles_are_scipys(text, peer):
    level, x = np.random.default_rng(1).random((2, 20_000))
    x = np.append(x[2:] ** 4, [0, 1])
    with np.errstate(all="ignore"):
        assert np.array_equal(parsed(text).law({"x": x}).ppf(level), peer(x).ppf(level))


def test_a_count_that_is_truncated_between_whole_numbers_adds_up_to_one_in_pymc_too():
    diagram = bn.Diagram.from_dict({"parameters": {"n": "Truncated(Poisson(1), lower=0.5, upper=3.5)"}})
    law, counts = diagram.spec["n"].distribution.law({}), np.arange(6)
    expected = np.array([0, 6, 3, 1, 0, 0]) / 10
    assert np.exp(law.logpdf(counts)) == pytest.approx(expected)
    assert np.exp(pm.logp(diagram.to_pymc()["n"], counts).eval()) == pytest.approx(expected)
    assert set(law.ppf(np.linspace(0.001, 0.999, 50))) == {1, 2, 3}
