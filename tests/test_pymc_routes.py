"""What needs PyMC to compile: NUTS, the hand-over to it and to SMC, and the model that users take away."""

import numpy as np
import pymc as pm
import pytest
from oracles import assert_moments, condition, matern52, posterior, samplers
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import graph_inputs
from scipy import stats

import bayesnet as bn
from bayesnet.compiler.density import Density
from bayesnet.compiler.parts import Part
from bayesnet.compiler.pymc_model import sampling_model
from bayesnet.inference import pymc_samplers, routing, tempering
from bayesnet.inference.chains import Request
from bayesnet.spec.nodes import Evidence

pytestmark = pytest.mark.filterwarnings("ignore")

CHAIN = """
parameters:
  slope: Normal(mu=%s, sigma=0.5)
  idle: Normal(0, 1)
decisions:
  load: [0.4, 1.3]
chances:
  outcome: Normal(level, 0.2)
discrepancies:
  level: {of: slope * load, over: [load], sd: 0.3, lengthscale: 0.5}
observations:
  gauge: {of: level, noise: 0.1, data: {x: [0.1, 0.3, 0.3, 0.8], y: [%s, 0.6, 0.5, 0.7]}, column: y, given: {load: x}}
"""
X = np.array([0.1, 0.3, 0.3, 0.8, 1.3])
COVARIANCE = 0.25 * np.outer(X, X) + 0.09 * matern52(X, 0.5) + np.diag([0.01] * 4 + [0])
LEVEL_MEAN, LEVEL_VARIANCE = (each.item() for each in condition(X, COVARIANCE, 4, [0.3, 0.6, 0.5, 0.7]))


def part_of(diagram):
    return Part(diagram._model, diagram.spec.of_type(Evidence))


def test_nuts_with_a_discrepancy_integrated_out(load):
    fit = load(CHAIN % (1, 0.3)).fit(seed=1, sampler="nuts")
    assert (samplers(fit), fit.warnings) == (["nuts"], [])
    assert {"diverging", "energy"} <= set(fit.idata["sample_stats"])
    assert_moments(fit.predict("level").sel(load=1.3), LEVEL_MEAN, LEVEL_VARIANCE**0.5, effective=1_000)


def test_changing_numbers_leaves_the_graph_as_it_was(load):
    first, second = (sampling_model(part_of(load(CHAIN % numbers)), {}).logp() for numbers in ((1, 0.3), (0, 7.5)))
    inputs = [[each for each in graph_inputs([graph]) if not hasattr(each, "signature")] for graph in (first, second)]
    assert equal_computations([first], [second], *inputs)


def test_the_model_with_its_future(load):
    diagram = load(CHAIN % (1, 0.3))
    assert [each.name for each in diagram.to_pymc().basic_RVs] == ["slope", "idle", "gauge"]
    model = diagram.to_pymc(future=True)
    pm.set_data({"load": 1.3}, model=model)
    slopes = posterior(diagram.fit(seed=1), "slope")[:1_000]
    fixed = pm.do(model, {"slope": 1.0})
    outcome = pm.compile([], fixed["outcome"], random_seed=1, mode="FAST_COMPILE")
    draws = [fixed["slope"].set_value(np.array(slope)) or outcome() for slope in slopes]
    assert_moments(draws, LEVEL_MEAN, (LEVEL_VARIANCE + 0.04) ** 0.5, effective=800)


def test_many_unknowns_go_to_nuts_and_rivals_are_still_weighed(fit):
    counts = np.random.default_rng(1).negative_binomial(3, 0.4, 20)
    result = fit(f"""
        parameters:
          shape: {{states: [1, 6], probs: [0.5, 0.5]}}
          mean: LogNormal(1, 0.5)
        chances:
          rate: Gamma(shape, shape / mean)
        observations:
          events: {{likelihood: Poisson(rate), data: {counts.tolist()}}}
        """)
    assert "over to NUTS: it has 21 unknowns" in " ".join(result.notes)
    mean = np.linspace(0.5, 15, 2_000)
    prior = stats.lognorm.pdf(mean, 0.5, scale=np.e)
    evidence = [
        prior @ stats.nbinom.pmf(counts[:, None], shape, shape / (shape + mean)).prod(axis=0) for shape in (1, 6)
    ]
    row = result.rivals().loc["shape", 6]
    assert abs(row.posterior - evidence[1] / sum(evidence)) < 4.5 * row.se < 0.1


def test_chains_that_never_converge_say_so_on_every_result(load, monkeypatch, tmp_path):
    monkeypatch.setattr(pymc_samplers, "_TRIES", ((1, {"tune": 50}), (2, {"tune": 100})))
    fit = load("""
        parameters:
          root: Normal(0, 1)
        observations:
          square: {of: root * root, noise: 0.01, data: [4]}
        decisions:
          guess: [-2, 2]
        losses:
          miss: abs(guess - root)
        """).fit(seed=1, sampler="nuts", chains=16, draws=64)
    reopened = bn.open_fit(fit.save(tmp_path / "fit.nc"))
    shown = [
        fit,
        fit.decide(),
        fit.value_of_information(),
        fit.predict("root"),
        reopened.decide(),
        fit.findings.to_json(),
    ]
    assert all("The calibration to square" in str(each) for each in shown)
    assert "has not converged, even when run longer" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")


BOX = """
parameters:
  a: Normal(0, 1)
submodels:
  y: {python: model.py:f, inputs: [a]}
observations:
  seen: {of: y, noise: 1, data: [2]}
"""


def test_a_black_box_is_handed_to_smc(load, monkeypatch):
    monkeypatch.setattr(tempering, "_MOST_UNKNOWNS_WITHOUT_GRADIENT", 0)
    diagram = load(BOX, model_py="import numpy as np\ndef f(a):\n    return np.asarray(a) * 2\n")
    chains = routing.sample(Density(part_of(diagram)), Request(2, 500, "auto"), np.random.default_rng(1))
    assert chains.sampler == "smc"
    assert_moments(chains.values["a"], 0.8, 0.2**0.5, effective=400)
    with pytest.raises(bn.BayesnetError, match="NUTS needs a gradient"):
        diagram.fit(sampler="nuts")


def test_a_pytensor_function_keeps_its_gradient(load):
    diagram = load(BOX, model_py="import pytensor.tensor as pt\ndef f(a):\n    return pt.mul(a, 2)\n")
    assert pymc_samplers.has_gradient(Density(part_of(diagram)))
    assert_moments(diagram.fit(seed=1).predict("y"), 1.6, 0.8**0.5)


def test_a_hierarchy_is_not_centred_and_cuts_are_not_hidden(load):
    diagram = load("""
        parameters:
          spread: HalfNormal(1)
          site: Normal(0, spread)
        observations:
          first: {of: site, noise: 1, data: [1]}
          second: {of: site, noise: 1, data: [1], cut: true}
        """)
    with pytest.warns(bn.BayesnetWarning, match="ignores cuts"):
        model = diagram.to_pymc()
    assert [each.name for each in model.free_RVs] == ["spread", "site.standard"]
    assert [each.name for each in model.deterministics] == ["site"]


def test_each_example_is_one_model_whose_variables_keep_their_names(example):
    diagram = bn.load(example)
    model = diagram.to_pymc(future=True)
    names = {name for name, node in diagram.spec.nodes.items() if not node.owner and node.role != "study"}
    names = (names - {each.partition(".")[0] for each in diagram.spec.series}) | {*diagram.spec.series}
    names -= diagram.spec.coords.keys()
    assert names <= set(model.named_vars)
    values = pm.draw([model[each.name] for each in diagram.spec.criteria], random_seed=1, mode="FAST_COMPILE")
    assert np.isfinite(values).all()
