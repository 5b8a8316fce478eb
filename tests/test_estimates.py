import numpy as np
import pytest
from oracles import assert_within_error
from scipy import stats

import bayesnet as bn

SPEC = """
constants: {site: 0}
parameters:
  crest: LogNormal(1, 0.5)
  a: Normal(10, 2)
  b: Normal(0, 1)
submodels:
  level: a + site * b
  other: a - b
"""


@pytest.mark.parametrize(
    ("node", "loss", "settings", "action"),
    [
        ("crest", "squared", {}, np.exp(1.125)),
        ("crest", "absolute", {}, np.e),
        ("crest", "quantile", {"q": 0.9}, np.exp(1 + 0.5 * stats.norm.ppf(0.9))),
        ("crest", "ratio", {}, np.exp(0.875)),
        ("crest", "divergence", {"power": 1}, np.exp(1.25)),
        ("crest", "divergence", {"power": -1}, np.e),
        ("crest", "power", {"p": 2}, np.exp(1.125)),
        ("crest", "zero_one", {"tolerance": 0.5}, (np.exp(1.5) + 0.25) ** 0.5),
        ("crest", "potential", {"density": "Laplace(0, 1)"}, np.e),
        ("crest", "potential", {"density": stats.norm()}, np.exp(1.125)),
        ("crest", "squared", {"weight": "1 / y"}, np.exp(0.875)),
        ("crest", "absolute", {"weight": lambda y: y}, np.exp(1.25)),
        ("crest", lambda a, y: (np.log(a / y)) ** 2, {}, np.e),
        ("a", "linex", {"psi": -0.5}, 11),
        ("a", "linex", {"quantile": 0.7}, stats.norm.ppf(0.7, 10, 2)),
    ],
)
def test_best_actions(fit, node, loss, settings, action):
    estimate = fit(SPEC).estimate(node, loss, **settings)
    assert_within_error(float(estimate.action), float(estimate.action_se), action)
    assert estimate.action_se < 0.01 * action


def test_a_loss_means_the_same_in_a_formula(fit):
    result = fit(SPEC + "decisions:\n  guess: [10]\n")
    for loss, settings, written in (
        ("power", {"p": 1.5}, "p=1.5"),
        ("potential", {"density": "StudentT(3, sigma=2)"}, "StudentT(3, sigma=2 + site)"),
    ):
        choice = result.decide(loss=f"{loss}_loss(guess, a, {written})")
        assert_within_error(choice.expected, choice.se, float(result.estimate("a", loss, **settings).expected))


def test_a_risk_map_over_rows(fit):
    estimate = fit(SPEC).estimate("level", given={"site": [0, 1, 3]})
    assert estimate.expected.to_numpy() == pytest.approx([4, 5, 13], rel=0.005)
    assert list(estimate.table.index.get_level_values("site")) == [0, 1, 3]


def test_a_vector_in_its_eigenspaces(fit):
    estimate = fit(SPEC).estimate(["a", "other"], "linex", psi=-0.2, eigenspaces=True)
    variances, axes = np.linalg.eigh([[4, 4], [4, 5]])
    axes *= np.sign(axes.sum(axis=0))
    assert estimate.action.to_numpy() == pytest.approx(10 + axes @ (0.1 * variances), abs=0.005)
    assert estimate.expected.to_numpy() == pytest.approx(0.02 * variances[::-1], rel=0.01)


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        ("ratio", {}, "above 0"),
        ("quantile", {}, "takes q"),
        ("quantile", {"q": 90}, "between 0 and 1"),
        ("linx", {}, "did you mean 'linex'"),
        (lambda a, y: a - y, {}, "no finite minimum"),
    ],
)
def test_bad_losses(fit, loss, settings, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(SPEC).estimate("b", loss, **settings)


def test_an_event_that_no_sample_meets_is_told_with_how_rare_it_may_be(fit):
    text = SPEC + "  fails: b > 7 - site\n"
    prior, fitted = fit(text), fit(text + "observations: {seen: {of: b, noise: 1, data: [0]}}")
    # The rule of three, on 16,384 samples or on the 4,096 posterior draws that they share.
    assert "1 in 5,500 could hide" in prior.estimate("fails").warnings[0]
    assert "1 in 1,400 could hide" in fitted.estimate("fails").warnings[0]
    assert "In 1 of its 2 cells" in prior.estimate("fails", given={"site": [0, 7]}).warnings[0]
    assert not prior.estimate("other", given={"a": 1, "b": 2}).warnings
