"""The ways to learn from data, each against a closed form."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from oracles import assert_matches_grid, assert_moments, assert_within_error, condition, matern52, posterior, samplers
from scipy import special, stats

import bayesnet as bn

TWO_SOURCES = """
parameters:
  level: Normal(0, 10)
  bias: Normal(0, 0.1)
  other: Normal(0, 1)
  idle: Normal(level, 1)
observations:
  trusted: {of: level, noise: 1, data: [0.3, -0.5, 0.9, -0.3]}
  suspect: {of: level + bias, noise: 0.1, data: [3.0], cut: %s}
  apart: {of: other, noise: 1, data: [2]}
"""
X, Y = np.array([0.0, 0.2, 0.2, 0.5, 0.7, 1.0]), np.array([0.3, 0.7, 0.5, 0.9, 0.6, 0.8])
ROWS = pd.DataFrame({"x": X, "y": Y})
GAP = """
constants: {x: 0}
parameters:
  slope: Normal(1, 0.5)
  bias: Normal(0, 1)
discrepancies:
  level: {of: slope * x, over: [x], sd: 0.3, lengthscale: 0.5}
observations:
  gauge: {of: level, noise: 0.1, data: rows.csv, column: y, given: {x: x}}
"""


def gap_covariance(x, noisy):
    return 0.25 * np.outer(x, x) + 0.09 * matern52(x, 0.5) + 0.01 * np.diag(np.arange(len(x)) < noisy)


def test_independent_parts_are_fitted_apart_and_the_rest_comes_from_priors(fit):
    result = fit(TWO_SOURCES % "false")
    assert [each.observations for each in result._calibration.records] == [["trusted", "suspect"], ["apart"]]
    assert "idle" not in result._calibration.posterior.values
    variance = 1 / (4.01 + 50)
    assert_moments(posterior(result, "idle"), (0.4 + 150) * variance, (1 + variance) ** 0.5)
    assert_moments(posterior(result, "other"), 1, 0.5**0.5)


def test_a_subset_of_the_observations(load):
    result = load(TWO_SOURCES % "false").fit(seed=1, observations=["trusted"])
    assert_moments(posterior(result, "level"), 0.4 / 4.01, 4.01**-0.5)
    assert list(result.idata["observed_data"]) == ["trusted"]


def test_a_cut_gives_the_true_cut_posterior(fit):
    result = fit(TWO_SOURCES % "true")
    level, bias = posterior(result, "level"), posterior(result, "bias")
    assert_moments(level, 0.4 / 4.01, 4.01**-0.5)
    assert_moments(bias - (3 - level) / 2, 0, 0.005**0.5)
    assert not result.warnings


def test_a_cut_freezes_a_function_draw_by_draw(fit):
    result = fit(GAP + "  far: {of: level + bias, noise: 0.05, data: [3], given: {x: 1.5}, cut: true}\n", rows_csv=ROWS)
    x = np.append(X, 1.5)
    mean, variance = condition(x, gap_covariance(x, 6), 6, Y)
    level = result.predict("level", given={"x": 1.5}).squeeze()
    assert_moments(level, mean[0], variance[0, 0] ** 0.5)
    assert_moments(result.predict("bias") - (3 - level) * 400 / 401, 0, 401**-0.5)


def test_a_cut_with_two_modes_in_its_second_stage(fit):
    result = fit("""
        parameters:
          level: Normal(4, 0.1)
          root: Normal(0.25, 1)
        observations:
          first: {of: level, noise: 0.1, data: [4]}
          second: {of: root * root - level, noise: 0.2, data: [0], cut: true}
        """)
    assert np.mean(posterior(result, "root") > 0) == pytest.approx(special.expit(0.995), abs=4.5 * 0.45 / 64)


def test_the_observation_in_conflict_is_pointed_to(fit):
    result = fit(
        TWO_SOURCES.replace("apart: {of: other, noise: 1, data: [2]}", "third: {of: level, noise: 0.3, data: [0]}")
        % "false"
    )
    assert result.checks["conflict"].warnings[0].startswith("'suspect' is in conflict")
    assert fit(TWO_SOURCES.replace("[3.0]", "[0.4]") % "false").checks["conflict"].passed


def test_leave_one_out_is_exact_under_an_integrated_discrepancy(fit):
    result, exact = fit(GAP, rows_csv=ROWS), []
    for row in range(6):
        order = [*np.delete(range(6), row), row]
        mean, variance = condition(X[order], gap_covariance(X[order], 6), 5, Y[order[:5]])
        exact.append(stats.norm.logpdf(Y[row], mean[0], variance[0, 0] ** 0.5))
    assert az.loo(result.idata, pointwise=True).elpd_i.to_numpy() == pytest.approx(exact, abs=0.08)
    assert result.checks["leave_one_out"].table.loc["gauge", "log_score"] == pytest.approx(sum(exact), abs=0.12)
    assert "level" in result.checks["learning"].table.loc["slope", "confounded_with"]
    assert all(check.passed for check in result.checks.values())


def test_many_rows_are_interpolated_and_predict_as_the_exact_model_does(fit):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": (x := rng.random(400)), "y": x + 0.3 * np.sin(6 * x) + 0.1 * rng.standard_normal(400)})
    result, new = fit(GAP, rows_csv=rows), [0.33, 1.2]
    assert "interpolated between 128" in " ".join(result.notes)
    mean, covariance = condition(np.append(x, new), gap_covariance(np.append(x, new), 400), 400, rows.y)
    for row, level in enumerate(result.predict("level", given={"x": new}).T):
        assert_moments(level, mean[row], covariance[row, row] ** 0.5)
    precision = np.linalg.inv(gap_covariance(x, 400))
    exact = stats.norm.logpdf(precision @ (rows.y - x) / np.diag(precision), 0, np.diag(precision) ** -0.5)
    assert result.checks["leave_one_out"].table.loc["gauge", "log_score"] == pytest.approx(exact.sum(), abs=0.1)


def test_a_function_seen_through_counts_is_sampled(fit):
    result = fit("""
        discrepancies:
          log_rate: {of: 1, sd: 0.7}
        observations:
          counts: {likelihood: Poisson(exp(log_rate)), data: [6, 9, 4]}
          direct: {of: log_rate, noise: 0.5, data: [1.2]}
        """)
    grid = np.linspace(-1, 4, 4_001)
    heights = stats.norm.logpdf(grid, 1, 0.7) + stats.norm.logpdf(1.2, grid, 0.5) + 19 * grid - 3 * np.exp(grid)
    assert_matches_grid(result.predict("log_rate"), grid, heights)


def test_rival_models(fit):
    result = fit("""
        parameters:
          truth: {states: [stable, shifted, huge], probs: [0.7, 0.2, 0.1]}
          shift: Normal(0, 2)
        submodels:
          level: {by: truth, table: {stable: 0, shifted: shift, huge: 6}}
        observations:
          readings: {of: level, noise: 1, data: [1.4, 0.2, 1.9, 0.9]}
        """)
    evidence = stats.norm.pdf(1.1, [0, 0, 6], [0.5, 4.25**0.5, 0.5])
    exact, rivals = evidence * [0.7, 0.2, 0.1] / (evidence @ [0.7, 0.2, 0.1]), result.rivals().loc["truth"]
    assert_within_error(rivals.posterior["shifted"], rivals.se["shifted"], exact[1])
    assert list(rivals.bayes_factor) == pytest.approx(evidence / evidence[0], rel=0.03)
    assert float((result.predict("truth") == "shifted").mean()) == pytest.approx(
        exact[1], abs=4.5 * rivals.se["shifted"]
    )
    assert float(result.predict("level").mean()) == pytest.approx(exact[1] * 1.1 * 4 / 4.25, abs=4.5 * 0.6 / 2_000**0.5)


def test_states_are_observed_by_their_labels(fit):
    result = fit("""
        parameters:
          p: Beta(1, 1)
        chances:
          part: {states: [sound, faulty], probs: [1 - p, p]}
        observations:
          inspected: {of: part, data: [sound, Faulty, sound, sound]}
        """)
    assert_moments(posterior(result, "p"), 1 / 3, stats.beta.std(2, 4))


def test_accepting_by_a_weighted_statistic(fit):
    result = fit("""
        parameters:
          level: Uniform(0, 10)
        observations:
          heads: {of: level, statistic: rmse, threshold: 1, weights: w, data: {y: [3, 4, 9], w: [1, 1, 0]}, column: y}
        """)
    assert samplers(result) == ["rejection"]
    assert_moments(posterior(result, "level"), 3.5, 0.5, effective=4_000)


def test_accepting_by_an_emulated_statistic(fit):
    x = np.linspace(0, 4, 15)
    result = fit(
        """
        parameters:
          k: Uniform(0, 4)
        emulators:
          misfit: {runs: runs.csv, inputs: [k], output: misfit}
        observations:
          good_enough: {statistic: misfit, threshold: 0.25}
        """,
        runs_csv=pd.DataFrame({"k": x, "misfit": (x - 1.5) ** 2}),
    )
    assert_moments(posterior(result, "k"), 1.5, 12**-0.5, effective=4_000)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ("{of: root, noise: 1, data: [1]}", r"'root' \(sqrt\(a - 9\)\) gives NaN where a = "),
        ("{likelihood: 'Uniform(0, a)', data: [0.1, 5]}", "cannot give the value 5 of row 2"),
        ("{likelihood: 'Poisson(-a)', data: [1]}", "mu of Poisson must be 0 or more"),
        ("{statistic: a + 1, threshold: 0.5}", "'seen'"),
    ],
)
def test_a_density_that_is_never_finite_names_its_node(fit, observation, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(f"parameters:\n  a: Uniform(0, 1)\nsubmodels:\n  root: sqrt(a - 9)\nobservations:\n  seen: {observation}\n")


def test_checks_fail_when_they_should(fit):
    result = fit("""
        parameters:
          level: Normal(0, 1)
        observations:
          gauge: {of: level, noise: 0.1, data: [5, 7, 6, 8, 4, 6.5, 5.5, 7.5]}
        """)
    assert "rule out" in result.checks["prior_predictive"].warnings[0]
    assert "does not fit" in result.checks["leave_one_out"].warnings[0]
    assert result.checks["learning"].table.loc["level", "learned"] == pytest.approx(1 - 1 / 801, abs=0.001)


@pytest.mark.parametrize(("price", "survives"), [(0.52, False), (2, True)])
def test_whether_a_choice_survives_power_scaling(fit, price, survives):
    result = fit(f"""
        parameters:
          effect: Normal(0, 1)
        observations:
          trial: {{of: effect, noise: 1, data: [1]}}
        decisions:
          adopt: [0, 1]
        utilities:
          gain: adopt * (effect - {price})
        """)
    assert result.checks["power_scaling"].passed == survives


def test_arviz_works_on_the_result(fit):
    idata = fit(GAP, rows_csv=ROWS).idata
    assert {"prior", "posterior", "posterior_predictive", "observed_data", "log_likelihood"} <= set(idata.children)
    assert az.summary(idata).loc["slope", "ess_bulk"] > 2_000
    assert_moments(idata["prior"]["slope"], 1, 0.5)
    assert az.plot_ppc_dist(idata, num_samples=3).viz["figure"].item().axes


def test_new_rows_that_widen_a_discrepancys_span_give_what_a_fresh_fit_does():
    def diagram(x, y):
        seen = {"of": "real", "noise": 1, "data": {"x": x, "y": y}, "column": "y", "given": {"x": "x"}}
        real = {"of": "0 * x", "over": ["x"], "sd": 0.1}
        return bn.Diagram.from_dict(
            {"constants": {"x": 0}, "discrepancies": {"real": real}, "observations": {"o": seen}}
        )

    updated = diagram([0, 1], [0.1, 0.2]).fit(seed=1).update({"o": {"x": [100], "y": [0.3]}}).fit
    assert updated.summary().equals(diagram([0, 1, 100], [0.1, 0.2, 0.3]).fit(seed=1).summary())
