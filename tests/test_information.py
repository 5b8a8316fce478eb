"""The value of information, against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
from oracles import ROOT, assert_within_error, gain_from_knowing
from scipy import optimize, special, stats

import bayesnet as bn

ADOPT = """
parameters:
  effect: Normal(1, 3)
  saving: Normal(0, 2)
  bystander: Normal(0, 1)
chances:
  luck: Normal(0, 5)
  patient: Normal(effect, 10)
decisions:
  adopt: [0, 1]
submodels:
  both: effect + saving
  outcome: adopt * (both + luck)
studies:
  trial: {of: patient, size: 25, cost: {fixed: 0.1, each: 0.01}}
  audit: {of: saving, noise: 4, size: 4}
  noisy: {of: patient, noise: 10, size: 50}
  arms: {of: adopt * effect + bystander, noise: 10, size: 25, given: {adopt: [0, 1]}, cost: {each: 0.01}}
  follow_up: {of: outcome, noise: 1}
utilities:
  benefit: outcome
"""


def check(information, exact, precision=0.015):
    assert_within_error(information.value, information.se + 1e-3 * exact, exact)
    assert information.se <= precision * exact


@pytest.mark.parametrize(
    ("known", "variance"),
    [
        (None, 13), ("effect", 9), ("luck", 25), ("both", 13), (["effect", "luck"], 34), ("trial", 81 / 13),
        ("noisy", 81 / 13), (["trial", "audit"], 81 / 13 + 2), (["trial", "saving"], 81 / 13 + 4), ("arms", 81 / 13.8),
    ],
)  # fmt: skip
def test_normal_values(fit, known, variance):
    check(fit(ADOPT).value_of_information(known), gain_from_knowing(1, variance**0.5))


def test_useless_information_is_worth_nothing(fit):
    assert fit(ADOPT).value_of_information("bystander").value == 0


def test_after_calibration_and_for_a_study_far_larger_than_the_draws(fit):
    result = fit(ADOPT + "observations:\n  pilot: {of: effect + saving, noise: 2, data: [0]}\n")
    mean, with_both = 4 / 17, 9 * 4 / 17
    exact = gain_from_knowing(mean, with_both / (9 - 81 / 17) ** 0.5)
    check(result.value_of_information("effect"), exact, precision=0.08)
    check(result.value_of_information("trial", size=10**9), exact, precision=0.08)


def test_the_best_size_net_of_cost_for_a_population(fit):
    sizes = np.array([10, 50, 100, 400, 1_600])
    exact = 10 * gain_from_knowing(1, 9 / np.sqrt(9 + 100 / sizes)) - 0.1 - 0.01 * sizes
    ranking = fit(ADOPT).study_size("trial", sizes, population=10)
    assert np.all(abs(ranking.table["net"] - exact) < 4.5 * ranking.table["net_se"] + 0.005)
    assert ranking.best in sizes[exact > exact.max() - 0.05]  # 50 and 100 are within the error of each other
    assert fit(ADOPT).value_of_information("arms").cost == 0.5


def test_ranking(fit):
    assert list(fit(ADOPT).rank_information(["bystander", ["effect", "saving"], "saving"]).table.index) == [
        "effect, saving",
        "saving",
        "bystander",
    ]


@pytest.mark.parametrize(
    ("known", "message"),
    [("outcome", "influenced by the decision 'adopt'"), ("follow_up", "'given'"), ("adopt", "is a decision")],
)
def test_what_a_decision_influences_cannot_be_known_before_it(fit, known, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(ADOPT).value_of_information(known)


@pytest.mark.parametrize(
    ("gain", "known", "exact"),
    [
        ("3 - 20 * (a > 0.9) + 5 * c", "a", 3 * stats.norm.cdf(0.9)),
        ("1 - 4 * (a > b + 0.3) + c", ["a", "b"], stats.norm.cdf(0.3 / 2**0.5)),
        ("sin(12 * a) + c", "a", 1 / np.pi),
        ("10 * (abs(a - b) < 0.2) - 2 + c", ["a", "b"], 8 * (2 * stats.norm.cdf(0.2 / 2**0.5) - 1)),
        ("a * b - 1e-9 + c", ["a", "b"], 1 / np.pi),
        ("a * a - 1.2 + c", "a", 2 * (1.2**0.5 * stats.norm.pdf(1.2**0.5) - 0.2 * stats.norm.sf(1.2**0.5))),
    ],
    ids=["jump", "oblique jump", "waves", "band", "pure interaction", "both tails"],
)
def test_shapes_that_a_line_would_miss(fit, gain, known, exact):
    spec = (
        "parameters: {a: Normal(), b: Normal(), c: Normal()}\n"
        "decisions:\n  go: [0, 1]\n"
        f"utilities:\n  gain: go * ({gain})\n"
    )
    check(fit(spec).value_of_information(known), exact)


def test_a_large_group_is_exact_in_any_dimension():
    names = [f"x{i}" for i in range(12)]
    spec = {
        "parameters": dict.fromkeys(names, "Normal(0, 1)"),
        "decisions": {"go": [0, 1]},
        "utilities": {"gain": f"go * (1 + {' + '.join(names)})"},
    }
    check(bn.Diagram.from_dict(spec).fit(seed=1).value_of_information(names[:9]), gain_from_knowing(1, 3), 0.02)


def test_knowing_a_discrepancy_is_knowing_its_function(fit):
    result = fit("""
        parameters:
          other: Normal(0, 1)
        decisions:
          x: [0, 10]
        discrepancies:
          y: {of: x * (other + 0.1) / 10, over: [x], sd: 2, lengthscale: 0.5}
        utilities:
          gain: y
        """)
    check(result.value_of_information("y"), gain_from_knowing(0.1, 8**0.5), 0.02)


def test_the_ades_model():
    """The exact values come from quadrature, with closed-form inner expectations."""
    fit = bn.load(ROOT / "case_studies/treatment/treatment.yaml").fit(seed=1)
    for known, exact in ((None, 10_187), ("log_odds_ratio", 3_942), ("side_effect_study", 5_584), ("trial", 4_115)):
        check(fit.value_of_information(known), exact)


def test_a_study_whose_rows_must_be_simulated(fit):
    result = fit(ADOPT.replace("trial: {of: patient,", "trial: {likelihood: 'Gumbel(effect, 10)',"))
    information = result.value_of_information("trial")
    assert gain_from_knowing(1, 9 / (9 + 164.5 / 25) ** 0.5) < information.value < gain_from_knowing(1, 9 / 13**0.5)
    assert "mean, spread and median" in information.warnings[0]


@pytest.mark.parametrize(("known", "exact"), [(None, 3), ("a", 1), ("hint", 1 / 26)])
def test_information_before_several_ranges(fit, known, exact):
    result = fit("""
        parameters: {a: Normal(), b: Normal(), c: Normal()}
        chances:
          luck: Normal(c, 1)
        decisions: {x: {range: [-5, 5]}, y: {range: [-5, 5]}, z: {range: [-5, 5]}}
        studies:
          hint: {of: a, noise: 5}
        losses:
          miss: (x - a) ** 2 + (y - b) ** 2 + (z - luck) ** 2
        """)
    check(result.value_of_information(known), exact, 0.04)


def test_perfect_information_before_a_kinked_range(fit):
    result = fit(
        "parameters:\n  a: LogNormal(0, 1)\ndecisions:\n  x: {range: [0, 1000]}\nlosses:\n  miss: abs(x - a)\n"
    )
    check(result.value_of_information(), np.exp(0.5) * (2 * stats.norm.cdf(1) - 1))


def test_a_study_with_an_arm_for_each_of_many_options(fit):
    result = fit("""
        parameters: {unused: Normal()}
        decisions:
          x: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
        discrepancies:
          y: {of: x * unused / 1e6, over: [x], sd: 1, lengthscale: 0.01}
        studies:
          arms: {of: y, noise: 0.001, given: {x: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}}
        utilities:
          gain: y
        """)
    for known in ("y", "arms"):
        check(result.value_of_information(known), 1.53875)  # the mean of the largest of ten normals


def test_own_draws_in_another_order():
    parameters, benefits = own_draws()
    order = benefits["adopt"].argsort()
    for draws in (
        bn.Draws(parameters, benefits.loc[order]),
        bn.Draws(parameters.loc[order].assign(site="north"), benefits.loc[order]),
        bn.Draws(parameters, costs=benefits, effects=benefits[["adopt", "keep"]], willingness_to_pay=2),
    ):
        check(draws.value_of_information("effect"), gain_from_knowing(1, 3), 0.04)


def test_information_before_a_range(fit):
    result = fit(
        "parameters: {a: Normal(sigma=2), b: Normal()}\n"
        "decisions:\n  x: {range: [-100, 100]}\n"
        "losses:\n  miss: (x - a - b) ** 2\n"
    )
    check(result.value_of_information("a"), 4)


@pytest.mark.parametrize(
    ("criterion", "paid_from"),
    [
        ("{formula: money, risk: {attitude: logarithmic, wealth: 0}}", None),
        ("log(money)", "money"),
        ("log(money)", "wealth"),
    ],
)
def test_the_price_worth_paying_under_a_curved_utility(fit, criterion, paid_from):
    result = fit(f"""
        constants: {{wealth: 100}}
        parameters:
          win: Bernoulli(0.5)
        decisions:
          bet: [0, 1]
        submodels:
          money: wealth + bet * (150 * win - 70)
        utilities:
          worth: {criterion}
        """)
    exact = optimize.brentq(lambda price: (180 - price) * (100 - price) - 100**2, 0, 99)
    assert result.value_of_information("win", paid_from=paid_from).value == pytest.approx(exact, rel=1e-6)


def test_the_price_under_an_exponential_attitude(fit):
    result = fit(
        ADOPT.replace("benefit: outcome", "benefit: {formula: outcome, risk: {attitude: exponential, tolerance: 20}}")
    )
    effect = np.linspace(-20, 22, 20_001)
    sure = np.maximum(effect - 29 / 40, 0)
    informed = -20 * special.logsumexp(-sure / 20, b=special.softmax(stats.norm.logpdf(effect, 1, 3)))
    check(result.value_of_information("effect"), informed - (1 - 38 / 40))


@pytest.mark.parametrize(
    ("settings", "exact"),
    [({}, 9), ({"loss": "absolute"}, (13**0.5 - 2) * (2 / np.pi) ** 0.5), ({"loss": "linex", "psi": 0.2}, 0.02 * 9)],
)
def test_the_fall_in_the_loss_of_a_point_prediction(fit, settings, exact):
    check(fit(ADOPT).value_of_information("effect", estimate="both", **settings), exact)


def own_draws(count=10_000):
    draws = pd.DataFrame(
        np.random.default_rng(1).standard_normal((count, 3)) * [3, 2, 1], columns=["effect", "saving", "idle"]
    )
    return draws, pd.DataFrame({"keep": 0.0, "adopt": 1 + draws.effect + draws.saving})


def test_from_a_users_own_draws():
    parameters, benefits = own_draws()
    draws = bn.Draws(parameters, benefits)
    check(draws.value_of_information(), gain_from_knowing(1, 13**0.5), 0.04)
    check(draws.value_of_information("effect"), gain_from_knowing(1, 3), 0.04)
    assert draws.value_of_information("idle").value == 0
    assert list(draws.rank_information().table.index) == ["effect", "saving", "idle"]
    priced = bn.Draws(parameters, costs=benefits * 2, effects=benefits, willingness_to_pay=4)
    assert priced.value_of_information("effect").value == pytest.approx(2 * draws.value_of_information("effect").value)


def test_own_draws_from_files_and_their_faults(tmp_path, command):
    parameters, benefits = own_draws(500)
    parameters.to_csv(tmp_path / "p.csv", sep=";", decimal=",")
    benefits.to_csv(tmp_path / "b.csv")
    from_files = bn.Draws(tmp_path / "p.csv", tmp_path / "b.csv").value_of_information("effect")
    assert from_files.value == pytest.approx(bn.Draws(parameters, benefits).value_of_information("effect").value)
    assert (
        "effect is worth most"
        in command("voi", "--parameters", tmp_path / "p.csv", "--benefits", tmp_path / "b.csv")[1]
    )
    with pytest.raises(bn.BayesnetError, match="row 8: this draw is missing"):
        bn.Draws(parameters, benefits.drop(7).reindex(range(500)))
    with pytest.raises(bn.BayesnetError, match="only numbers the rows"):
        bn.Draws(parameters, benefits.reset_index())
    with pytest.raises(bn.BayesnetError, match="same rows"):
        bn.Draws(parameters, benefits[:400])
