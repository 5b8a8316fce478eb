"""The nine promises of docs/methods.md, where tools of this kind go wrong in silence."""

import numpy as np
import pandas as pd
import pytest
from oracles import assert_moments, assert_within_error, condition, gain_from_knowing, matern52, posterior
from scipy import stats

import bayesnet as bn

RUN_AT = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 1])
RUNS = pd.DataFrame({"x": RUN_AT, "y": np.sin(4 * RUN_AT)})


@pytest.mark.parametrize(("section", "variance"), [("parameters", 4 + 1 / 4), ("chances", 5 / 4)])
def test_1_a_parameter_is_shared_by_the_rows_and_a_chance_node_is_fresh_in_each(fit, section, variance):
    result = fit(
        "parameters:\n  level: Normal(0, 100)\n"
        + ("chances:\n" if section == "chances" else "")
        + "  batch: Normal(level, 2)\nobservations:\n  assays: {of: batch, noise: 1, data: [1, 2, 3, 6]}\n"
    )
    assert_moments(posterior(result, "level"), 3, variance**0.5)
    assert_moments(result.predict("batch"), 3, 0.5 if section == "parameters" else (variance + 4) ** 0.5)


def test_2_a_discrepancy_is_one_function_that_the_data_teach(fit):
    result = fit("""
        decisions:
          x: [0.3, 0.32, 0.9, 9]
        discrepancies:
          level: {of: 0, over: [x], sd: 0.5, lengthscale: 0.4}
        observations:
          first: {of: level, noise: 0.1, data: {x: [0.1, 0.3], y: [0.4, 0.8]}, column: y, given: {x: x}}
          second: {of: 2 * level, noise: 0.2, data: [1.0], given: {x: 0.5}}
        """)
    x = np.array([0.1, 0.3, 0.5, 0.3, 0.32, 0.9, 9])
    mean, covariance = condition(0 * x, 0.25 * matern52(x, 0.4) + np.diag([0.01] * 3 + [0] * 4), 3, [0.4, 0.8, 0.5])
    level = result.predict("level").to_numpy()
    for contrast in (*np.eye(4), np.array([1, -1, 0, 0])):
        assert_moments(level @ contrast, mean @ contrast, (contrast @ covariance @ contrast) ** 0.5)
    again = result.predict("level", given={"x": [0.9, 0.55, 0.9]}).to_numpy()
    assert again[:, 0] == pytest.approx(level[:, 2], abs=1e-5)
    assert np.array_equal(again[:, 0], again[:, 2])


def test_2_an_emulators_uncertainty_enters_calibration_and_the_data_teach_it(fit):
    spec = (
        "constants: {x: 0.75}\n"
        "parameters:\n  shift: Normal(0, 0.3)\n"
        "emulators:\n  y: {runs: runs.csv, inputs: [x], output: y}\n"
    )
    before = fit(spec, runs_csv=RUNS).predict("y")
    mean, variance = float(before.mean()), float(before.var())
    result = fit(spec + f"observations:\n  seen: {{of: y + shift, noise: 0.01, data: {[mean + 0.2] * 4}}}\n")
    total = variance + 0.09 + 0.01**2 / 4
    assert_moments(posterior(result, "shift"), 0.2 * 0.09 / total, (0.09 - 0.09**2 / total) ** 0.5)
    assert_moments(result.predict("y") + result.predict("shift"), mean + 0.2, 0.005)


@pytest.mark.parametrize("distribution", ["Poisson(20 * k)", "Gamma(k, 1)", "Binomial(50, k / 3)", "Beta(k, 2)"])
def test_3_options_meet_the_same_random_numbers(fit, distribution):
    values = fit(f"decisions:\n  k: [1, 1.2]\nchances:\n  y: {distribution}\n").predict("y").to_numpy()
    assert np.all(values[:, 1] >= values[:, 0])
    assert stats.spearmanr(values).statistic > 0.98


def test_4_a_decision_cannot_see_chance_and_nor_can_perfect_information(fit):
    result = fit("""
        parameters:
          effect: Normal(1, 3)
        chances:
          luck: Normal(0, 10)
        decisions:
          adopt: [0, 1]
        utilities:
          gain: adopt * (effect + luck)
        """)
    choice, information = result.decide(), result.value_of_information()
    assert_within_error(choice.expected, choice.se, 1)
    assert_within_error(information.value, information.se, gain_from_knowing(1, 3))
    assert information.se < 0.01
    assert choice.table.loc[1, "chance_best"] == pytest.approx(stats.norm.cdf(1 / 3), abs=0.01)


def test_5_data_say_under_which_setting_they_were_collected(faults, fit):
    spec = (
        "parameters:\n  a: Normal(0, 100)\n"
        "decisions:\n  dose: %s\n"
        "submodels:\n  level: 2 * dose\n"
        "observations:\n  seen: {of: a * level, noise: 0.1, data: [12]%s}\n"
    )
    assert "depend on the decision 'dose'" in faults(spec % ("[1, 2]", ""))[0]
    for decision, given in (
        ("{options: [1, 2], current: 3}", ""),
        ("[1, 2]", ", given: {dose: 3}"),
        ("[1, 2]", ", given: {level: 6}"),
    ):
        assert_moments(posterior(fit(spec % (decision, given)), "a"), 2, 0.1 / 6)


def test_6_standard_errors_allow_for_the_reuse_of_posterior_draws(load):
    diagram = load("""
        parameters:
          level: Normal(0, 1)
        chances:
          outcome: Normal(level, 3)
        observations:
          seen: {of: level, noise: 1, data: [2]}
        losses:
          miss: outcome + 99
        """)
    choices = [diagram.fit(seed=seed, draws=128).decide() for seed in range(30)]
    scores = np.array([(each.expected - 100) / each.se for each in choices])
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.6
    assert np.mean([each.se for each in choices]) == pytest.approx((0.5 / 512) ** 0.5, rel=0.25)


def test_6_sobol_noise_adds_little_and_equal_options_are_a_tie(fit):
    result = fit("""
        chances:
          demand: Normal(10, 2)
        decisions:
          stock: [9, 11, 14]
        losses:
          miss: abs(stock - demand)
        """)
    choice = result.decide()
    assert {choice.best["stock"], *(each["stock"] for each in choice.ties)} == {9, 11}
    assert "tie" in str(choice)
    assert choice.se < 0.1 * float(result.predict("miss").sel(stock=9).std()) / 16_384**0.5


def test_7_an_emulator_outside_its_runs(fit):
    result = fit(
        "decisions:\n  x: [0.2, 3]\nemulators:\n  y: {runs: runs.csv, inputs: [x], output: y}\nlosses:\n  cost: y\n",
        runs_csv=RUNS,
    )
    with pytest.warns(bn.BayesnetWarning, match="outside its runs"):
        assert "outside its runs" in str(result.decide())
    assert not any("outside" in each for each in result.predict("y", given={"x": 0.3}).attrs["warnings"])


@pytest.mark.parametrize(("distribution", "dominated"), [("LogNormal(2, 0.5)", True), ("Normal(2, 0.5)", False)])
def test_7_an_expected_loss_that_a_few_draws_dominate(fit, distribution, dominated):
    choice = fit(f"chances:\n  cost: {distribution}\nlosses:\n  harm: linex_loss(5, cost, psi=-0.5)\n").decide()
    assert any("few draws dominate" in each for each in choice.warnings) == dominated


def test_7_nan_is_never_dropped(fit):
    result = fit("parameters:\n  a: Normal(2, 1)\nsubmodels:\n  root: sqrt(a)\nlosses:\n  cost: 5 * (root > 1)\n")
    assert float(result.predict("root").isnull().mean()) == pytest.approx(stats.norm.cdf(-2), abs=1e-3)
    assert "'root' (sqrt(a)) gives NaN" in result.predict("root").attrs["warnings"][0]
    with pytest.raises(bn.BayesnetError, match=r"2\.2\d% of the samples.*'root'"):
        result.decide()
    seen = fit(
        "parameters:\n  a: Normal(2, 1)\n"
        "submodels:\n  root: sqrt(a)\n"
        "observations:\n  o: {of: root, noise: 1, data: [1]}\n"
    )
    assert "'root' (sqrt(a)) gives NaN" in seen.warnings[0]


def test_8_units_do_not_matter():
    def choice(per_x, per_y):
        spec = {
            "parameters": {"shift": f"Normal(0, {0.2 * per_y})"},
            "decisions": {"x": [0.25 * per_x, 0.7 * per_x]},
            "emulators": {"y": {"runs": RUNS * [per_x, per_y], "inputs": ["x"], "output": "y"}},
            "discrepancies": {"real": {"of": "y + shift", "over": ["x"], "sd": f"HalfNormal({0.2 * per_y})"}},
            "observations": {
                "seen": {
                    "of": "real",
                    "noise": 0.05 * per_y,
                    "data": pd.DataFrame({"x": [0.1, 0.4, 0.8], "y": [0.5, 1.2, 0.1]}) * [per_x, per_y],
                    "column": "y",
                    "given": {"x": "x"},
                }
            },
            "losses": {"miss": f"abs(real - {0.8 * per_y})"},
        }
        return bn.Diagram.from_dict(spec).fit(seed=1).decide().table

    plain, rescaled = choice(1, 1), choice(1e7, 1e-8)
    assert np.all(abs(rescaled.expected.to_numpy() * 1e8 - plain.expected.to_numpy()) < 4.5 * 2**0.5 * plain.se)


def test_9_text_stays_text(load, command, tmp_path):
    diagram = load(
        "name: '<b>A</b> [red]&'\ndecisions:\n  d: {options: ['<i>$a$_', '[/x]\\l'], description: '\\N \"<script>'}\n"
        "submodels:\n  y: {python: model.py:f}\nlosses:\n  cost: {formula: \"d == '<i>$a$_'\", unit: $\\frac$}\n",
        model_py="raise SystemExit('this must not run')",
    )
    assert "<script" not in diagram.draw().svg
    assert command("check", tmp_path / "spec.yaml")[0] == 0
    code, printed = command("run", tmp_path / "spec.yaml", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (code, "<b>A</b> [red]&" in printed, "[/x]\\l" in printed) == (0, True, True)
    assert "&lt;b&gt;A" in page
    assert not any(tag in page for tag in ("<b>A", "<i>", "<script"))
