"""Sensitivity indices against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import normal_delta

import bayesnet as bn
from bayesnet.exploration import variance

LINEAR = """
parameters: {a: "Normal(0, 1)", b: "Normal(0, 2)", idle: "Normal(0, 1)"}
chances: {e: "Normal(0, 3)"}
submodels: {y: a + b + 0.01 * idle + e}
"""


def assert_indices(table, column, exact, bias=1e-4):
    errors = table.get(f"{column}_se", table.get("se"))
    for name, value in exact.items():
        assert table.loc[name, column] == pytest.approx(value, abs=4 * errors[name] + bias), name


def test_ishigami_by_factor_and_by_group(fit):
    fitted = fit("""
        parameters: {x1: "Uniform(-pi, pi)", x2: "Uniform(-pi, pi)", x3: "Uniform(-pi, pi)"}
        submodels: {y: sin(x1) + 7 * sin(x2) ** 2 + 0.1 * x3 ** 4 * sin(x1)}
    """)
    table = fitted.sensitivity("y")
    assert_indices(table, "first", {"x1": 0.3139, "x2": 0.4424, "x3": 0})
    assert_indices(table, "total", {"x1": 0.5576, "x2": 0.4424, "x3": 0.2437})
    assert table[["first_se", "total_se"]].max(axis=None) < 0.002
    assert_indices(fitted.sensitivity("y", groups={"pair": ["x1", "x3"]}), "first", {"pair": 0.5576})


@given(st.lists(st.floats(0.2, 3), min_size=2, max_size=5))
@settings(max_examples=5, deadline=None, derandomize=True)
def test_the_shares_of_a_sum_are_its_terms_variances(weights):
    names = [f"x{index}" for index in range(len(weights))]
    formula = " + ".join(f"{weight} * {name}" for weight, name in zip(weights, names, strict=True))
    fit = bn.Diagram.from_dict({"parameters": dict.fromkeys(names, "Normal(5, 1)")}).fit(seed=1)
    exact = dict(zip(names, np.square(weights) / np.square(weights).sum(), strict=True))
    assert_indices(fit.sensitivity(formula), "first", exact)


def gaussian_indices(covariance, weights):
    variance, precision = weights @ covariance @ weights, np.linalg.inv(covariance)
    first = (covariance @ weights) ** 2 / np.diag(covariance) / variance
    return (dict(zip("abc", each, strict=True)) for each in (first, weights**2 / np.diag(precision) / variance))


def test_indices_after_calibration_allow_for_dependence(fit):
    fitted = fit("""
        parameters: {a: "Normal(0, 1)", b: "Normal(0, 1)", c: "Normal(0, 1)"}
        observations: {o: {of: a + b + 0.5 * c, noise: 0.5, data: [1.0]}}
    """)
    seen = np.array([1, 1, 0.5])
    first, total = gaussian_indices(np.linalg.inv(np.eye(3) + np.outer(seen, seen) / 0.25), np.array([2, 0, 1]))
    table = fitted.sensitivity("2 * a + 0 * b + c")
    assert_indices(table, "first", first, bias=0.01)
    assert_indices(table, "total", total, bias=0.01)
    assert first["b"] > 0.3
    with pytest.raises(bn.BayesnetError, match="use sobol or delta"):
        fitted.sensitivity("a + b", "morris")


def test_indices_of_correlated_priors(fit):
    fitted = fit("""
        parameters: {a: "Normal(0, 1)", b: "Normal(0, 1)", c: "Normal(0, 1)"}
        correlations: [{between: [a, b], rank: 0.6}]
    """)
    covariance = np.eye(3)
    covariance[0, 1] = covariance[1, 0] = 2 * np.sin(np.pi * 0.6 / 6)
    first, total = gaussian_indices(covariance, np.array([1, 2, 1]))
    table = fitted.sensitivity("a + 2 * b + c")
    assert_indices(table, "first", first, bias=0.005)
    assert_indices(table, "total", total, bias=0.005)


def test_the_gap_between_options_ignores_what_they_share(fit):
    fitted = fit("""
        parameters: {shared: "Normal(0, 10)", effect: "Normal(1, 1)"}
        decisions: {plan: [wait, act]}
        utilities: {gain: shared + effect * (plan == "act")}
    """)
    assert fitted.sensitivity("gain").attrs["of"] == "gain with plan = act"
    assert_indices(fitted.sensitivity("gain", against="runner-up"), "total", {"effect": 1, "shared": 0})
    assert_indices(fitted.sensitivity("gain", option={"plan": "wait"}), "total", {"effect": 0, "shared": 1})


def test_the_budget_of_every_kind_of_source(fit):
    table = fit("""
        parameters: {a: "Normal(0, 2)", form: {states: [low, high], probs: [0.5, 0.5]}}
        chances: {e: "Normal(0, 3)"}
        discrepancies: {real: {of: a + 2 * (form == "high"), sd: 4}}
    """).sensitivity("real + e", "budget")
    exact = {"choice of model": 1, "parameters": 4, "discrepancy real": 16, "chance": 9}
    assert list(table.index) == list(exact)
    assert_indices(table, "share", {name: each / 30 for name, each in exact.items()})


def test_the_budget_where_data_tie_a_discrepancy_to_a_parameter(fit):
    fitted = fit("""
        parameters: {a: "Normal(0, 1)"}
        discrepancies: {real: {of: a, sd: 1}}
        observations: {o: {of: real, noise: 0.5, data: [1.0]}}
    """)
    covariance, weights = np.linalg.inv(np.eye(2) + 4), np.array([2, 1])
    known = (covariance @ weights)[0] ** 2 / covariance[0, 0] / (weights @ covariance @ weights)
    table = fitted.sensitivity("real + a", "budget")
    assert_indices(table, "share", {"parameters": known, "discrepancy real": 1 - known}, bias=0.01)


def test_a_function_along_a_dimension_is_too_slow_for_more_rounds(fit):
    fitted = fit("""
        coords: {site: {start: 1, stop: 21, step: 1}}
        parameters: {a: "Normal(0, 1)", b: "Normal(0, 1)"}
        submodels: {level: a + b + 0 * site, place: site}
        discrepancies: {real: {of: level, sd: 1, over: [place], lengthscale: 5}}
    """)
    assert len(variance._rounds(fitted._workings.target("sum(real)"), 3, None)) == 1


def test_an_event_that_no_sample_meets_is_not_called_impossible(fit):
    fitted = fit('parameters: {a: "Normal(0, 1)", b: "Normal(0, 1)"}')
    for method, samples, odds in [("sobol", None, "5,500"), ("sobol", 32_768, "11,000"), ("morris", None, "170")]:
        with pytest.raises(bn.BayesnetError, match=f"none met any other value.* 1 in {odds} could hide"):
            fitted.sensitivity("a + b > 9", method, samples=samples)
    found = fitted.sensitivity("a + 0 * b > 4.6", samples=2_000_000)
    assert found["total"].to_dict() == pytest.approx({"a": 1, "b": 0}, abs=0.01)
    assert "A few draws dominate" in found.warnings[0]


def test_morris_gives_a_slope_times_the_range(fit):
    fitted = fit("parameters: {a: {range: [0, 2]}, b: {range: [-1, 1]}, c: {range: [-1, 1]}}")
    table = fitted.sensitivity("-3 * a + b * c", "morris")
    assert_indices(table, "mu", {"a": -6, "b": 0}, bias=0.01)
    assert_indices(table, "mu_star", {"a": 6, "b": 1}, bias=0.01)
    assert table.loc["a", "sigma"] < 0.5 < table.loc["b", "sigma"]


def test_morris_sees_periodic_factors(fit):
    fitted = fit('parameters: {u: "Uniform(0, 1)", n: "DiscreteUniform(0, 3)"}')
    # A step of d changes the sine by 4 |sin(2 pi d)| / pi on average, and is taken in a share 1 - d of the starts.
    steps = np.linspace(0.25, 0.75, 1_001)
    wave = np.mean(2 * (1 - steps) / steps * 4 / np.pi * abs(np.sin(2 * np.pi * steps)))
    # Of the 12 moves between four values, 6 change the parity in one step and 2 in three.
    exact = {"u": wave, "n": (6 * 3 + 2 * 1) / 12}
    assert_indices(fitted.sensitivity("sin(4 * pi * u) + n % 2", "morris"), "mu_star", exact)


def test_morris_takes_each_label(fit):
    fitted = fit("coords: {site: [1, 3]}\nparameters: {a: {range: [0, 1], dims: site}}")
    assert_indices(fitted.sensitivity("sum(a * site)", "morris"), "mu", {"a[1]": 1, "a[3]": 3}, bias=0.01)


def test_delta_of_normal_terms(fit):
    exact = {name: normal_delta(variance / 14) for name, variance in {"a": 1, "b": 4, "e": 9, "idle": 1e-4}.items()}
    assert_indices(fit(LINEAR).sensitivity("y", "delta"), "delta", exact, bias=0.002)


def test_delta_from_a_users_own_table(tmp_path, command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=20_000), "kind": rng.choice(["up", "down"], 20_000), "idle": 1.0})
    table["y"] = table["x"] + 100 * (table["kind"] == "up")
    table.to_csv(tmp_path / "draws.csv", index=False, sep=";", decimal=",")
    code, text = command("sensitivity", tmp_path / "draws.csv", "y", "--json")
    found = json.loads(text)["sensitivity"]
    assert (code, [each["row"]["factor"] for each in found["table"]]) == (0, ["x", "kind"])
    assert found["table"][1]["delta"] == pytest.approx(0.5, abs=0.01)


def test_screening_measures_what_it_loses(fit):
    fitted = fit(LINEAR)
    found = fitted.screen("y", 0.1)
    assert set(found.fixed) == {"idle", "a"}
    assert found.variance_lost == pytest.approx(1 / 14, abs=4 * found.se + 1e-3)
    assert list(fitted.screen("y").fixed) == ["idle"]


def test_knocking_out_a_loop(fit):
    fitted = fit("""
        parameters: {r: "Uniform(0.5, 1)"}
        dynamics:
          m:
            time: {start: 0, stop: 2, step: 0.05}
            method: rk4
            stocks: {x: {initial: 0.1, rate: r * x * room}}
            flows: {room: 1 - x}
    """)
    free = fitted.knock_out("m.room", "final(m.x)", value=1).table.loc["knocked out", "mean"]
    assert free == pytest.approx(0.1 * (np.exp(2) - np.exp(1)), rel=1e-4)
    held = fitted.knock_out("m.x", "final(m.x)", within="m.room").table.loc["knocked out", "mean"]
    assert held == pytest.approx(0.1 * (np.exp(1.8) - np.exp(0.9)) / 0.9, rel=1e-4)


def test_data_that_miss_what_drives_the_prediction(fit):
    found = fit("""
        constants: {x: 0}
        parameters: {level: "Normal(0, 1)", slope: "Normal(0, 1)"}
        submodels: {y: level + slope * x}
        observations: {near: {of: y, noise: 1, data: {x: [0, 0.1], y: [0, 1]}, given: {x: x}}}
    """).relevant_data("y", given={"x": 3})
    assert found.unseen == ["slope"]
    assert found.table.loc["slope"].tolist() == pytest.approx([0.9, 0.01 / 2.01], abs=0.005)


@pytest.mark.parametrize(
    ("node", "keywords", "message"),
    [
        ("log(a)", {}, "not a finite number in 50"),
        ("0 * a", {}, "does not vary"),
        ("y", {"method": "sobel"}, "did you mean 'sobol'"),
        ("y", {"groups": [["a", "z"]]}, "'z' is not a factor"),
        ("a + why", {}, "unknown node 'why'"),
    ],
)
def test_refusals(fit, node, keywords, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(LINEAR).sensitivity(node, **keywords)


def test_the_command(load, command, tmp_path):
    load(LINEAR)
    code, text = command(
        "sensitivity",
        tmp_path / "spec.yaml",
        "y",
        "--seed",
        1,
        "--method",
        "sobol",
        "--screen",
        0.01,
        "--plot",
        tmp_path / "a.png",
    )
    assert (code, "Sobol indices of y" in text, "Fixing idle" in text) == (0, True, True)
    assert (tmp_path / "a.png").stat().st_size > 5_000


def fit_of(**spec):
    return bn.Diagram.from_dict(spec).fit(seed=1)


def test_every_label_counts_in_the_indices():
    parameters = {"p": "Normal(0, 1)", "q": "Normal(0, 100)"}
    fit = fit_of(coords={"site": list(range(100))}, parameters=parameters, submodels={"y": "p + q * (site == 1)"})
    assert fit.sensitivity("y", samples=1).loc["q", "total"] == pytest.approx(1e4 / (1e4 + 100), abs=0.01)


def test_morris_takes_a_discrete_factor_over_its_whole_range():
    parameters = {"b": "Bernoulli(0.2)", "n": "DiscreteUniform(0, 4)", "u": "Uniform(0, 1)"}
    found = fit_of(parameters=parameters, submodels={"y": "b + n + 1.5 * u"}).sensitivity("y", "morris")
    assert found["mu_star"].to_dict() == pytest.approx({"n": 4, "u": 1.5, "b": 1}, rel=0.01)


def test_screening_passes_over_a_node_whose_parent_matters():
    parameters = {"m": "Normal(0, 1)", "x": "Normal(m, 0.001)", "z": "Normal(0, 0.03)"}
    assert list(fit_of(parameters=parameters, submodels={"y": "x + z"}).screen("y").fixed) == ["z"]


def test_data_respond_through_any_argument_of_their_likelihood():
    seen = {"life": {"likelihood": "Weibull(alpha=k, beta=scale)", "data": [5, 7, 9]}}
    fit = fit_of(parameters={"k": "Uniform(1.9, 2.1)", "scale": "LogNormal(2, 0.5)"}, observations=seen)
    assert fit.relevant_data("scale * k").table["life"].to_dict() == pytest.approx({"scale": 1, "k": 1}, abs=0.03)
