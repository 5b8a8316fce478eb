"""The default sampler on posteriors that trip samplers."""

import numpy as np
import pytest
from oracles import assert_matches_grid, assert_moments, posterior, samplers
from scipy import stats

import bayesnet as bn
from bayesnet.compiler.density import Density
from bayesnet.compiler.parts import Part
from bayesnet.inference import tempering
from bayesnet.inference.chains import Chains, HandOver, Request, convergence_trouble, pareto_k
from bayesnet.inference.routing import _missed_regions
from bayesnet.spec.nodes import Evidence

normal = stats.norm.logpdf

# The priors of a and b, the observations, a grid for each parameter, and the log posterior on it.
HARD = {
    "funnel": (
        ("Normal(0, 1.5)", "Normal(0, 3)"),
        [("Normal(b, exp(a))", [0.0])],
        ((-7, 7), (-15, 15, 20_001)),
        lambda a, b: normal(a, 0, 1.5) + normal(b, 0, 3) + normal(0, b, np.exp(a)),
    ),
    "thin ridge": (
        ("Normal(0, 1)", "Normal(0, 1)"),
        [("Normal(a + b, 0.01)", [1.0])],
        ((-3, 4, 1_501), (-3, 4, 1_501)),
        lambda a, b: normal(a) + normal(b) + normal(1, a + b, 0.01),
    ),
    "curved ridge": (
        ("Normal(0, 1)", "Normal(0, 1)"),
        [("Normal(b - a ** 2, 0.03)", [-1.0])],
        ((-3, 3, 1_501), (-2, 5, 1_501)),
        lambda a, b: normal(a) + normal(b) + normal(-1, b - a * a, 0.03),
    ),
    "ring": (
        ("Normal(0.5, 1)", "Normal(0, 1)"),
        [("Normal(sqrt(a * a + b * b), 0.05)", [2.0])],
        ((-2.5, 2.5), (-2.5, 2.5)),
        lambda a, b: normal(a, 0.5) + normal(b) + normal(2, np.hypot(a, b), 0.05),
    ),
    "four unequal modes": (
        ("Normal(0.4, 1)", "Normal(-0.2, 1)"),
        [("Normal(a * a, 0.1)", [4.0]), ("Normal(b * b + 0 * a, 0.1)", [2.0])],
        ((-2.5, 2.5, 1_501), (-2, 2, 1_501)),
        lambda a, b: normal(a, 0.4) + normal(b, -0.2) + normal(4, a * a, 0.1) + normal(2, b * b, 0.1),
    ),
    "many modes": (
        ("Normal(0, 2)", "Normal(0, 1)"),
        [("Normal(sin(3 * a) + 0.05 * b, 0.05)", [0.5])],
        ((-9, 9, 6_001), (-5, 5, 201)),
        lambda a, b: normal(a, 0, 2) + normal(b) + normal(0.5, np.sin(3 * a) + 0.05 * b, 0.05),
    ),
    "heavy tails": (
        ("Normal(0, 100)", "Normal(0, 1)"),
        [("Cauchy(a + b, 1)", [3.0])],
        ((-500, 500, 20_001), (-5, 5, 101)),
        lambda a, b: normal(a, 0, 100) + normal(b) + stats.cauchy.logpdf(3, a + b),
    ),
    "narrow inside vague": (
        ("Normal(0, 1e6)", "Uniform(-1e5, 1e5)"),
        [("Normal(a, 0.01)", [4321.0]), ("Normal(a + b, 0.01)", [4000.0])],
        ((4320.9, 4321.1), (-321.1, -320.9)),
        lambda a, b: normal(4321, a, 0.01) + normal(4000, a + b, 0.01),
    ),
    "far in the prior's tail": (
        ("Normal(0, 1)", "HalfNormal(1)"),
        [("Normal(a, 0.1)", [15.0]), ("Normal(b + 0 * a, 0.1)", [9.0])],
        ((14, 16), (8, 10)),
        lambda a, b: normal(a) + normal(b) + normal(15, a, 0.1) + normal(9, b, 0.1),
    ),
}


def diagram_of(priors, observations):
    return bn.Diagram.from_dict(
        {
            "parameters": dict(zip("ab", priors, strict=False)),
            "observations": {
                f"o{i}": {"likelihood": text, "data": data} for i, (text, data) in enumerate(observations)
            },
        }
    )


def tempered(diagram, seed):
    density = Density(Part(diagram._model, diagram.spec.of_type(Evidence)))
    return tempering.sample(density, Request(4, 1_024, "auto"), np.random.default_rng(seed))


def assert_matches_quadrature(name, values):
    *_, limits, log_posterior = HARD[name]
    a, b = np.meshgrid(*(np.linspace(*(*each, 601)[:3]) for each in limits), indexing="ij", sparse=True)
    weights = np.exp((heights := log_posterior(a, b)) - heights.max())
    with np.errstate(divide="ignore"):
        assert_matches_grid(values["a"], a, np.log(weights.sum(axis=1)))
        assert_matches_grid(values["b"], b, np.log(weights.sum(axis=0)))


@pytest.mark.parametrize("name", HARD)
def test_it_matches_quadrature(name):
    fit = diagram_of(*HARD[name][:2]).fit(seed=1)
    assert (samplers(fit), fit.warnings) == (["tempering"], [])
    assert_matches_quadrature(name, fit.idata["posterior"])


def test_it_refuses_what_it_cannot_follow():
    with pytest.raises(HandOver):
        tempered(diagram_of(["Normal(0, 1)"] * 2, [("Normal(b - sin(20 * a), 1e-5)", [0.0])]), 1)


def test_simulation_based_calibration():
    """The truth's rank among the posterior draws is uniform, if it was drawn from the prior (Talts et al. 2018)."""
    rng, ranks = np.random.default_rng(1), []
    for seed in range(60):
        a, b = rng.normal(0, 2), rng.lognormal(0, 0.7)
        data = a + b * rng.standard_t(3, 4)
        fit = diagram_of(["Normal(0, 2)", "LogNormal(0, 0.7)"], [("StudentT(3, a, sigma=b)", data)]).fit(
            seed=seed, draws=256
        )
        draws = fit._workings.calibration.posterior.values
        ranks.append(
            [
                np.mean(draws["a"] < a),
                np.mean(draws["b"] < b),
                np.mean(abs(draws["a"] - data[0]) / draws["b"] < abs(a - data[0]) / b),
            ]
        )
    assert all(stats.kstest(each, "uniform").pvalue > 0.005 for each in np.transpose(ranks))


def test_the_evidence_is_the_closed_form():
    log_evidence, error = tempered(diagram_of(["Normal(0, 3)"], [("Normal(a, 0.1)", [2.0])]), 1).log_evidence
    assert abs(log_evidence - normal(2, 0, 9.01**0.5)) < 4.5 * error < 0.03


def test_pareto_k_tells_heavy_weights_from_light_ones():
    uniform = np.random.default_rng(1).random(20_000)
    assert pareto_k(-np.log(uniform)) == pytest.approx(1, abs=0.25)
    assert pareto_k(-0.3 * np.log(uniform)) < 0.5


def test_chains_that_disagree_or_stick_are_noticed():
    draws = np.random.default_rng(1).standard_normal(4_000)
    assert convergence_trouble({"x": draws}, 4) is None
    assert "R-hat" in convergence_trouble({"x": draws + (np.arange(4_000) < 1_000)}, 4)
    assert convergence_trouble({"x": np.repeat(draws[:200], 20)}, 4)
    assert convergence_trouble({"x": np.full(4_000, 0.3)}, 4)


def test_a_mode_that_only_tempering_saw_is_reported():
    draws = np.random.default_rng(1).standard_normal(1_000)
    chains = Chains("nuts", {"x": draws})
    assert not _missed_regions({"x": draws[::-1]}, chains, "o")
    assert "never visited" in _missed_regions({"x": draws + 30 * (np.arange(1_000) < 200)}, chains, "o")[0]


def test_laplace_is_exact_for_a_normal_posterior_and_says_what_it_is():
    diagram = diagram_of(["Normal(0, 1e4)", "Normal(0, 1)"], [("Normal(a + b, 0.01)", [50.0])])
    fit = diagram.fit(seed=1, sampler="laplace")
    assert_moments(posterior(fit, "a"), 50, 1)
    assert_moments(posterior(fit, "a") + posterior(fit, "b"), 50, 0.01)
    assert "Laplace approximation" in fit.predict("a").attrs["warnings"][0]
