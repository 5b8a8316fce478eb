"""Priors from experts, dependence between unknowns, and another team's draws."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayesnet as bn


def law_of(definition):
    return bn.Diagram.from_dict({"parameters": {"p": definition}}).spec["p"].distribution.law({})


@pytest.mark.parametrize(
    "family",
    [
        "Normal",
        "LogNormal",
        "Gamma",
        "Weibull",
        "InverseGamma",
        "Gumbel",
        "Logistic",
        "Uniform",
        "StudentT(nu=4)",
        "TruncatedNormal(lower=0)",
    ],
)
@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.integers(-9, 9), st.floats(1.05, 8))
def test_two_quantiles_are_met_exactly_in_any_units(family, power, ratio):
    stated = {0.1: 10.0**power, 0.9: ratio * 10.0**power}
    found = law_of({"distribution": family, "quantiles": stated}).ppf(np.array(list(stated)))
    assert found == pytest.approx(list(stated.values()), rel=1e-4, abs=0)


@pytest.mark.parametrize(
    "family",
    [
        "Normal",
        "LogNormal",
        "Gamma",
        "InverseGamma",
        "Beta",
        "Uniform",
        "Logistic",
        "Laplace",
        "Gumbel",
        "Wald",
        "Weibull",
        "StudentT(nu=7)",
        "LogitNormal",
    ],
)
def test_a_mean_and_an_sd(family):
    values = law_of({"distribution": family, "mean": 0.3, "sd": 0.05}).ppf((np.arange(200_000) + 0.5) / 200_000)
    assert [values.mean(), values.std()] == pytest.approx([0.3, 0.05], rel=1e-3)


def test_the_moments_of_a_heavy_tail_are_met_exactly():
    levels, alpha = np.array([0.05, 0.5, 0.95]), 1 + (1 + 1 / 9) ** 0.5
    for definition, expected in [
        ({"distribution": "Pareto", "mean": 10, "sd": 30}, stats.pareto(alpha, scale=10 - 10 / alpha).ppf(levels)),
        ({"distribution": "StudentT(nu=2.2)", "mean": 0, "sd": 1}, stats.t(2.2).ppf(levels) / 11**0.5),
        ({"distribution": "HalfStudentT(nu=2)", "mean": 2**0.5}, stats.t(2).ppf((1 + levels) / 2)),
        ({"distribution": "LogNormal(sigma=6)", "mean": np.exp(18)}, stats.lognorm(6).ppf(levels)),
    ]:
        assert law_of(definition).ppf(levels) == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_a_downstream_node_with_no_sd_cannot_be_given_one(faults):
    text = "parameters:\n  p: {distribution: Cauchy, mean: 0, sd: 1, of: y}\nsubmodels:\n  y: 2 * p"
    assert "tails too heavy" in faults(text)[0]


def test_what_was_fitted_is_shown_back_and_a_poor_fit_is_told(load, command, tmp_path):
    diagram = load("parameters:\n  cost: {distribution: Normal, quantiles: {5%: 2, 50%: 3.5, 95%: 9}}")
    assert diagram.elicited["stated"].tolist() == [2, 3.5, 9]
    assert "another family may suit" in diagram.warnings[0]
    assert f"{diagram.elicited['fitted'][1]:.3f}" in command("check", tmp_path / "spec.yaml")[1]
    for family in ("PERT", "Triangular"):
        assert law_of({"distribution": family, "quantiles": {0.1: 3, 0.5: 4, 0.9: 5.5}}).ppf(
            np.array(0.5)
        ) == pytest.approx(4)


def test_quantiles_of_a_downstream_node(fit):
    fitted = fit("""
        parameters:
          rate: {distribution: LogNormal, quantiles: {0.1: 2e6, 0.9: 9e6}, of: loss}
          price: LogNormal(log(5000), 0.3)
        submodels:
          loss: rate * price
        """)
    assert np.quantile(fitted.predict("loss"), [0.1, 0.9]) == pytest.approx([2e6, 9e6], rel=0.01)
    assert float(np.log(fitted.predict("rate")).std()) == pytest.approx(
        np.sqrt((np.log(4.5) / 2.563) ** 2 - 0.09), rel=0.02
    )


def test_experts_are_pooled_by_weight(fit):
    fitted = fit("""
        parameters:
          x:
            distribution: Normal
            experts:
              design: {quantiles: {0.5: 0, 0.975: 1.96}, weight: 3}
              operations: {mean: 10, sd: 2}
              audit: {distribution: "Uniform(20, 21)"}
        """)
    assert np.histogram(fitted.predict("x"), [-9, 4, 19, 22])[0] / 16_384 == pytest.approx([0.6, 0.2, 0.2], abs=0.002)


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("{distribution: LogNormal, quantiles: {0.05: 9, 0.95: 2}}", "rise with"),
        ("{distribution: LogNormal, quantiles: {5: 2, 95: 9}}", "write 0.05 or 5%"),
        ("{distribution: LogNormal, quantiles: {0.05: -2, 0.95: 9}}", "lies between 0 and inf"),
        ("{distribution: LogNormal, quantiles: {0.5: 2}}", "from 1 figures"),
        ("{distribution: Beta, mean: 0.5, sd: 0.9}", "must be above 0"),
        ("{distribution: Normal, mean: 1, sd: -1}", "must be above 0"),
        ("LogNormal", "set it by 'mean' and 'sd' or by 'quantiles'"),
        ("{distribution: Poisson, quantiles: {0.5: 2}}", "continuous family"),
        ("{distribution: Cauchy, mean: 0, sd: 1}", "no Cauchy has a finite sd"),
        ("{distribution: HalfCauchy, mean: 1}", "finite mean"),
        ("{distribution: 'StudentT(nu=2)', mean: 0, sd: 1}", "finite sd"),
        ("{distribution: 'HalfStudentT(nu=2)', sd: 1}", "finite sd"),
    ],
)
def test_faults(faults, definition, words):
    assert words in faults(f"parameters:\n  p: {definition}")[0]


CORRELATED = """
parameters:
  a: %s
  b: Normal(0, 1)
  c: PERT(1, 2, 6)
correlations:
  - {between: [a, b], rank: 0.7}
  - {between: [a, c], rank: %s}
"""


def test_rank_correlations_keep_each_distribution(fit, faults):
    fitted = fit(CORRELATED % ("Gamma(2, 1)", -0.4))
    a, b, c = (fitted.predict(each).to_numpy() for each in "abc")
    assert stats.spearmanr(np.column_stack([a, b, c]))[0][np.triu_indices(3, 1)] == pytest.approx(
        [0.7, -0.4, 0], abs=0.01
    )
    assert max(stats.kstest(a, stats.gamma(2).cdf)[0], stats.kstest(c, stats.beta(1.8, 4.2, 1, 5).cdf)[0]) < 0.005
    assert set(fitted.summary().index) == set("abc")
    assert "cannot all hold" in faults(CORRELATED % ("Gamma(2, 1)", -0.9))[0]


def test_data_and_information_pass_through_a_correlation(fit):
    text, rho = CORRELATED % ("Normal(0, 1)", 0), 2 * np.sin(np.pi * 0.7 / 6)
    b = fit(text + "observations:\n  seen: {of: a, noise: 1, data: [2]}").predict("b")
    assert [float(b.mean()), float(b.std())] == pytest.approx([rho, np.sqrt(1 - rho**2 / 2)], abs=0.05)
    fitted = fit(text + "decisions:\n  act: [0, 1]\nutilities:\n  gain: act * b")
    found = fitted.value_of_information("a")
    assert found.value == pytest.approx(rho * stats.norm.pdf(0), abs=4 * found.se)
    assert fitted.rank_information().best == "b"


def test_given_draws_keep_their_rows_together_and_learn_from_data(load, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": (a := rng.standard_normal(4_000)), "other": a**2})
    text = "parameters:\n  a: {draws: team.csv}\n  b: {draws: team.csv, column: other}\n"
    fitted = load(text, team_csv=table).fit(seed=1)
    for each in (fitted, bn.open_fit(fitted.save(tmp_path / "fit.nc"))):
        assert each.predict("b").to_numpy() == pytest.approx(each.predict("a").to_numpy() ** 2)
    assert float(fitted.predict("b").mean()) == pytest.approx(table.other.mean(), abs=0.005)
    weights = stats.norm.pdf(1, a, 0.5)
    after = load(text + "observations:\n  seen: {of: a, noise: 0.5, data: [1]}").fit(seed=1)
    assert float(after.predict("b").mean()) == pytest.approx(np.average(a**2, weights=weights), abs=0.06)
    assert not after.warnings


def test_draws_from_an_arviz_file_are_matched_by_label(load, tmp_path):
    level = np.random.default_rng(1).standard_normal((2, 200, 1)) + np.array([10, 20, 30])
    posterior = xr.Dataset(
        {"level": (("chain", "draw", "site"), level), "mean": (("chain", "draw"), level.mean(axis=2))},
        {"site": ["c", "a", "b"]},
    )
    xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(tmp_path / "team.nc", engine="h5netcdf")
    text = (
        "coords:\n  site: [a, c]\nparameters:\n  level: {draws: team.nc, dims: [site]}\n  centre: {draws: team.nc, "
        "column: mean}"
    )
    fitted = bn.open_fit(load(text).fit(seed=1).save(tmp_path / "fit.nc"))
    assert (fitted.predict("level") - fitted.predict("centre")).to_numpy() == pytest.approx(
        np.tile([0, -10], (16_384, 1))
    )


def test_data_and_studies_of_an_elicited_chance_node_have_its_distribution():
    stated = {"distribution": "LogNormal", "quantiles": {0.05: 2, 0.95: 9}}
    seen = {"plain": {"of": "x", "data": [3, 4]}, "cut_off": {"of": "x", "data": [3], "truncated": {"upper": 5}}}
    spec = bn.Diagram.from_dict({"chances": {"x": stated}, "observations": seen, "studies": {"s": {"of": "x"}}}).spec
    for name in ("plain", "s"):
        assert spec[name].distribution.law({}).ppf(np.array([0.05, 0.95])) == pytest.approx([2, 9], rel=1e-4)
    whole = spec["x"].distribution.law({})
    assert spec["cut_off"].distribution.law({}).logpdf(3.0) == pytest.approx(whole.logpdf(3.0) - whole.logcdf(5.0))


def through(node, lower, upper):
    return {"distribution": "Normal", "of": node, "quantiles": {0.05: lower, 0.95: upper}}


@pytest.mark.parametrize(
    ("parameters", "correlations", "ends"),
    [
        ({"b": through("z", 20, 40), "a": through("y", 8, 12)}, [], (20, 40)),
        ({"a": through("y", 8, 12), "b": through("z", 20, 40)}, [], (20, 40)),
        ({"a": "Normal(0, 1)", "b": through("z", 7, 13)}, [{"between": ["a", "b"], "rank": 0.9}], (7, 13)),
        ({"a": "Normal(0, 1)", "b": through("z", -2.326, 2.326)}, [], (-2.326, 2.326)),
    ],
)
def test_quantiles_of_a_downstream_node_hold_in_its_prediction(parameters, correlations, ends):
    spec = {"parameters": parameters, "correlations": correlations, "submodels": {"y": "2 * a", "z": "a + b"}}
    found = bn.Diagram.from_dict(spec).fit(seed=1).predict("z").quantile([0.05, 0.95])
    assert found.to_numpy() == pytest.approx(ends, abs=0.005 * (ends[1] - ends[0]))


def test_priors_cannot_be_stated_through_each_other():
    spec = {"parameters": {"a": through("y", 0, 9), "b": through("z", 0, 9)}, "submodels": {"y": "a - b", "z": "a + b"}}
    with pytest.raises(bn.SpecError, match="state one of them directly"):
        bn.Diagram.from_dict(spec)
