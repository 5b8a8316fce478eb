"""Features together: stages, labels, constraints, attitudes to risk, sweeps and scenarios."""

import json
import subprocess
import sys

import numpy as np
import pytest
from oracles import assert_moments, assert_within_error, matern52
from scipy import stats

import bayesnet as bn
from bayesnet.compiler import forward

NOISE = {"chances": {"e": "Normal(0, 1)"}}
SIGNAL = {"parameters": {"t": "Normal(0, 1)"}, "chances": {"s": "Normal(t, 1)"}}
AVERSE = {"attitude": "exponential", "tolerance": 10}


def fitted(*parts, **sections):
    return bn.Diagram.from_dict({k: v for part in (*parts, sections) for k, v in part.items()}).fit(seed=1)


def test_a_hedge_is_bought_though_it_is_never_best_in_hindsight():
    decisions = {"cover": {"range": [0, 1]}, "side": {"options": [-1, 1], "observes": ["s"]}}
    choice = fitted(
        SIGNAL, decisions=decisions, losses={"l": "100 * (side * t < 0) * (1 - cover) + 10 * cover"}
    ).decide()
    assert (choice.best, choice.expected) == ({"cover": 1}, pytest.approx(10))


@pytest.mark.parametrize(
    ("decision", "gain", "limit", "best"),
    [({"range": [0, 1_000]}, "e - (x - 450) ** 2", 1_000, 450), ([0, 1_000, 10_000], "x + e", 1_000, 1_000)],
)
def test_aversion_to_risk_holds_far_from_the_first_guess(decision, gain, limit, best):
    utilities, constraints = {"u": {"formula": gain, "risk": AVERSE}}, {"c": f"x <= {limit}"}
    choice = fitted(NOISE, decisions={"x": decision}, utilities=utilities, constraints=constraints).decide()
    assert (choice.best["x"], choice.ties) == (pytest.approx(best, abs=0.2), [])
    assert choice.expected - choice.certainty_equivalent.value == pytest.approx(1 / 20, abs=0.002)


def test_too_many_outcomes_to_list_still_give_the_mean_and_its_sure_equal():
    total, counts = " + ".join(f"c{i}" for i in range(20)), np.arange(21)
    gain = {"formula": f"x * ({total})", "risk": {"attitude": "logarithmic", "wealth": 1}}
    chances = {f"c{i}": "Bernoulli(0.5)" for i in range(20)}
    choice = fitted(chances=chances, decisions={"x": [0, 1]}, utilities={"u": gain}).decide()
    sure = np.expm1(stats.binom.pmf(counts, 20, 0.5) @ np.log1p(counts))
    assert (choice.expected, choice.certainty_equivalent.value) == pytest.approx((10, sure))


@pytest.mark.parametrize(("known", "exact"), [(None, 50), ("survey", 12.5)])
def test_information_for_a_wide_range_at_each_label(known, exact):
    found = fitted(
        coords={"site": ["a", "b"]},
        parameters={"d": {"distribution": "Normal(50, 5)", "dims": "site"}},
        studies={"survey": {"of": "d", "noise": 5, "at": {"site": "a"}}},
        decisions={"x": {"range": [0, 1_000], "dims": "site"}},
        losses={"l": "sum((x - d) ** 2)"},
    ).value_of_information(known)
    assert found.value == pytest.approx(exact, abs=3 * found.se)
    assert found.se < 0.02 * exact


def test_information_for_a_skewed_unknown_at_each_label():
    found = fitted(
        coords={"site": list("abcdef")},
        parameters={"d": {"distribution": "LogNormal(0, 1.5)", "dims": "site"}},
        decisions={"x": {"range": [0, 100_000], "dims": "site"}},
        losses={"l": "sum(abs(x - d))"},
    ).value_of_information()
    exact = 6 * np.exp(1.5**2 / 2) * (2 * stats.norm.cdf(1.5) - 1)
    assert found.value == pytest.approx(exact, abs=2 * found.se)
    assert found.se < 0.1 * exact


def test_the_baseline_keeps_to_the_constraints_on_the_other_decisions():
    decisions = {"a": {"options": [0, 1], "baseline": 0}, "b": [0, 1, 5]}
    for constraints in ({"small": "b <= 1"}, {"small": "a + b <= 2", "must": "a >= 1"}):
        choice = fitted(NOISE, decisions=decisions, constraints=constraints, utilities={"u": "10 * a + b + e"}).decide()
        assert choice.gain_over_baseline.value == pytest.approx(10)


def test_a_constraint_on_a_shared_decision_is_met_beside_choices_by_label():
    choice = fitted(
        coords={"site": list("abcdefg")},
        parameters={"d": {"distribution": "Normal(1, 1)", "dims": "site"}},
        decisions={"k": list(range(30)), "x": {"options": [0, 1], "dims": "site"}},
        constraints={"c": "k <= 5"},
        utilities={"u": "sum(x * d) + k"},
    ).decide()
    assert choice.best == {"k": 5, "x": dict.fromkeys("abcdefg", 1)}


def test_the_front_of_a_first_range_before_a_later_stage():
    decisions = {"x": {"range": [0, 10]}, "y": {"options": [0, 1], "observes": ["s"]}}
    losses = {name: f"(x - {aim}) ** 2 - y * t" for name, aim in (("low", 2), ("high", 8))}
    front = fitted(SIGNAL, decisions=decisions, losses=losses).compare().pareto
    assert (front.index.min(), front.index.max()) == pytest.approx((2, 8), abs=0.3)
    assert front["low"].to_numpy() == pytest.approx((front.index - 2) ** 2 - (4 * np.pi) ** -0.5, abs=0.01)


def test_a_policy_takes_and_gives_decisions_by_label():
    by_site = {"options": [0, 1], "dims": "site"}
    decisions = {"x": by_site, "y": by_site | {"observes": ["s"]}}
    choice = fitted(
        SIGNAL, coords={"site": ["a", "b"]}, decisions=decisions, utilities={"u": "sum(x + y * t)"}
    ).decide()
    assert choice.policy("y", s=2) == {"a": 1, "b": 1}
    assert choice.policy("y", s=-2, x={"a": 0, "b": 1}) == {"a": 0, "b": 0}


def test_a_study_finds_the_same_however_its_samples_are_cut_up(monkeypatch):
    spec = {"parameters": {"t": "Normal(0, 1)"}, "chances": {"y": "Normal(t, 5)"}}
    studies = {"rows": {"of": "y", "noise": 0.1, "size": 9}, "direct": {"of": "y", "size": 9}}
    found = []
    for cells in (2**19, 2**12):
        monkeypatch.setattr(forward, "_CELLS_AT_ONCE", cells)
        found.append(fitted(spec, studies=studies)._workings.forward.run(list(studies)).values)
    assert all(np.array_equal(found[0][name].data, found[1][name].data) for name in studies)


def test_scenarios_are_told_apart_at_every_label_and_by_their_options():
    gains = [1, 1, 1, -1, -1, -1] + [1] * 9 + [-1] * 9
    flipped = {"g": {"dims": "site", "value": gains[:6] + gains[:5:-1]}}
    found = fitted(
        NOISE,
        coords={"site": list(range(24))},
        constants={"g": {"dims": "site", "value": gains}},
        decisions={"x": {"options": [0, 1], "dims": "site"}},
        utilities={"u": "sum(x * g) + e"},
        scenarios={"flip": flipped},
    ).scenarios()
    assert found.changing("u") == ["flip"]
    banned = fitted(NOISE, decisions={"x": [1, 2, 3]}, utilities={"u": "x + e"}, scenarios={"ban": {"x": [1, 2]}})
    assert np.isnan(banned.scenarios().table.loc[("u", "ban"), "regret"])


DELAYED = {
    "time": {"start": 0, "stop": 4, "step": 1},
    "method": "euler",
    "stocks": {"s": {"initial": 0, "rate": "late"}},
    "flows": {"late": {"delay": "x", "time": "k", "order": "fixed", "initial": 0}},
}
SHAPED = {
    "a range": {"decisions": {"x": {"range": [0, "k"]}}, "utilities": {"u": "x + e"}},
    "a prior": {
        "parameters": {"p": {"distribution": "Normal", "quantiles": {0.05: 0, 0.95: "k"}}},
        "utilities": {"u": "x * (p - 1)"},
    },
    "a delay": {"dynamics": {"m": DELAYED}, "utilities": {"u": "final(m.s) - 2 * x + e"}},
    "a label": {"coords": {"year": [1, 2, 3]}, "utilities": {"u": "x * (at(year ** 2, year=k) - 4) + e"}},
    "a length scale": {
        "coords": {"w": [0, 1]},
        "discrepancies": {"g": {"of": "0", "sd": 1, "over": ["w"], "lengthscale": "k ** 4"}},
        "utilities": {"u": "x * ((max(g) - min(g)) ** 2 - 0.5)"},
    },
}


@pytest.mark.parametrize("use", SHAPED)
def test_a_sweep_gives_what_a_spec_with_that_value_would(use):
    fit = fitted(NOISE, {"constants": {"k": 1}, "decisions": {"x": [0, 1]}}, SHAPED[use])
    swept, fresh = fit.sweep("k", [1, 3]).table, fit.diagram.set(k=3).fit(seed=1).decide()
    assert (swept.loc[3, "choice"], swept.loc[3, "expected"]) == (fresh.in_words, pytest.approx(fresh.expected))
    assert swept.loc[1, "choice"] != fresh.in_words


@pytest.mark.parametrize("use", ["a prior", "a delay", "a label"])
def test_a_constant_that_shaped_a_node_cannot_be_given(use):
    with pytest.raises(bn.BayesnetError, match="when the spec is read"):
        fitted(NOISE, {"constants": {"k": 1}, "decisions": {"x": [0, 1]}}, SHAPED[use]).predict("u", {"k": 3})


def test_a_constant_that_shaped_another_node_can_be_given_and_swept():
    sections = {"constants": {"k": 1}, "decisions": {"x": [0, 1]}, "utilities": {"u": "x * (k - 2) + e"}}
    fit = fitted(NOISE, sections, coords={"year": [1, 2]}, submodels={"other": "at(year, year=k)"})
    assert float(fit.predict("u", {"k": 7, "x": 1}).mean()) == pytest.approx(5, abs=0.01)
    assert fit.sweep("k", [1, 3.5]).switches["at"].item() == pytest.approx(2, abs=0.01)


def test_formulas_at_a_new_label_and_over_labelled_states():
    weather = {"states": ["wet", "dry"], "probs": [0.3, 0.7], "dims": "site"}
    fit = fitted(
        coords={"site": ["a", "b"]}, parameters={"r": {"distribution": "Normal(1, 0.1)", "dims": "site"}, "w": weather}
    )
    assert float(fit.predict("2 * r", new="site").mean()) == pytest.approx(2, abs=0.002)
    assert fit.explore(4_096, outcomes='w["a"] == "wet"').summary["mean"].iloc[0] == pytest.approx(0.3, abs=0.025)


def test_a_saved_fit_that_is_set_anew_keeps_to_its_own_observations(command, tmp_path):
    seen = {name: {"of": "a", "noise": 0.1, "data": [value]} for name, value in (("good", 0), ("bad", 20))}
    spec = {"constants": {"c": 1}, "parameters": {"a": "Normal(0, 10)"}, "observations": seen}
    saved = bn.Diagram.from_dict(spec).fit(seed=1, observations=["good"]).save(tmp_path / "fit.nc")
    assert command("predict", saved, "a", "--set", "c=1") == command("predict", saved, "a")


def test_a_first_option_that_is_ruled_out_keeps_its_policy_and_has_no_regret():
    fit = fitted(
        SIGNAL,
        constants={"budget": 2, "toll": 0},
        decisions={"size": [0, 1, 2], "go": {"options": [0, 1], "observes": ["s"]}},
        utilities={"u": "size * go * (t - toll)"},
        constraints={"c": "size <= budget"},
        scenarios={"tight": {"budget": 1}, "dear": {"toll": 0.5}},
    )
    scenarios = fit.scenarios()
    assert np.isnan(scenarios.table.loc[("u", "tight"), "regret"])
    assert scenarios.headline.endswith("changes in tight. The policy after it changes in dear.")
    ruled_out = scenarios.choices["tight"]["u"].table.loc[2]
    assert_within_error(ruled_out["expected"], ruled_out["se"], np.pi**-0.5)


def test_a_search_finds_that_only_doing_nothing_is_allowed():
    gains = {"gain": {"distribution": "Normal(1, 2)", "dims": "g"}}
    choice = fitted(
        coords={"g": list(range(13))},
        parameters={"shared": "Normal(0, 30)", **gains},
        decisions={"fund": {"options": [0, 1], "dims": "g", "baseline": 0}},
        utilities={"u": "sum(fund * (gain + shared))"},
        constraints={"c": {"formula": "u >= 0", "probability": 0.9}},
    ).decide()
    assert (choice.expected, choice.gain_over_baseline) == (0, (0, 0))


def test_a_rare_failure_that_needs_many_causes_at_once_is_kept_rare():
    choice = fitted(
        coords={"g": list(range(16))},
        chances={"load": {"distribution": "Normal(0, 1)", "dims": "g"}},
        decisions={"strength": [3.5, 4, 4.25, 4.5, 5]},
        constraints={"safe": {"formula": "strength > sum(load) / 4", "probability": 0.99999}},
        losses={"cost": "strength"},
    ).decide()
    assert (choice.best, choice.warnings) == ({"strength": 4.5}, [])
    for found, se, strength in zip(
        *choice.solution.allowed.chances, *choice.solution.allowed.errors, choice.table.index, strict=True
    ):
        assert_within_error(1 - found, se, stats.norm.sf(strength))


def test_a_constraint_beyond_the_reach_of_the_posterior_draws_is_not_vouched_for():
    def warnings_at(probability):
        return (
            fitted(
                parameters={"s": "Normal(0, 10)"},
                observations={"o": {"of": "s", "noise": 1, "data": [0]}},
                decisions={"cap": {"range": [0, 8]}},
                constraints={"safe": {"formula": "cap > s", "probability": probability}},
                losses={"cost": "cap"},
            )
            .decide()
            .warnings
        )

    assert "too few failures of 'safe'" in warnings_at(0.99999)[0]
    assert not warnings_at(0.99)


def test_a_discrepancy_over_many_length_scales_averages_out_as_it_should():
    places = np.arange(60.0)
    fit = fitted(
        coords={"s": places.tolist()},
        submodels={"position": "s"},
        discrepancies={"r": {"of": "0 * position", "sd": 1, "over": ["position"], "lengthscale": 0.5}},
    )
    spread = (2 * np.square(matern52(places, 0.5)).sum()) ** 0.5 / len(places)
    assert_moments(fit.predict("mean(r ** 2)"), 1, spread)


@pytest.mark.parametrize(("gain", "limit"), [("worth * sqrt(x)", "<= 10"), ("-worth * x ** 2", ">= 10")])
def test_a_budget_is_shared_among_many_labels_whose_ranges_are_generous(gain, limit):
    worths, prices = np.random.default_rng(0).uniform(1, 3, (2, 20))
    choice = fitted(
        coords={"g": list(range(20))},
        constants={k: {"dims": "g", "value": v.tolist()} for k, v in (("usual", worths), ("price", prices))},
        parameters={"worth": {"distribution": "Normal(usual, 0.1)", "dims": "g"}},
        decisions={"x": {"range": [0, 1e6], "dims": "g"}},
        constraints={"budget": f"sum(price * x) {limit}"},
        utilities={"u": f"sum({gain})"},
    ).decide()
    shape = (worths / prices) ** 2 if "sqrt" in gain else prices / worths
    assert list(choice.best["x"].values()) == pytest.approx(10 * shape / (prices @ shape), abs=0.01)
    assert not choice.warnings


def test_the_integer_solver_says_nothing_into_a_commands_output(tmp_path):
    cost = [33, 7, 11, 13, 11, 33, 35, 25, 6, 8, 16, 20, 26, 21]
    gain = [5.9, 3.3, 1.7, 3.8, 3.9, 10.4, 13.8, 11.7, 3.5, 1.9, 6.8, 9.0, 6.4, 2.1]
    (tmp_path / "s.yaml").write_text(f"""
coords: {{g: {{start: 1, stop: 14}}}}
constants: {{cost: {{dims: g, value: {cost}}}, gain: {{dims: g, value: {gain}}}, budget: 120}}
parameters: {{worth: {{distribution: "Normal(gain, cost / 2)", dims: g}}}}
decisions: {{fund: {{options: [0, 1], dims: g}}}}
constraints: {{limit: sum(fund * cost) <= budget}}
utilities: {{u: sum(fund * worth)}}
""")
    command = [
        sys.executable,
        "-m",
        "bayesnet",
        "decide",
        "s.yaml",
        "--seed",
        "1",
        "--sweep",
        "budget=100,120",
        "--json",
    ]
    assert json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)


def test_a_narrow_band_between_two_limits_is_found():
    choice = fitted(
        coords={"g": list("abc")},
        decisions={"x": {"range": [0, 100], "dims": "g"}},
        constraints={"most": "sum(x) <= 12", "least": "sum(x) >= 11"},
        utilities={"u": "sum(sqrt(x))"},
    ).decide()
    assert choice.expected == pytest.approx(6, abs=0.01)


def test_a_share_that_is_undefined_only_at_a_corner_is_searched():
    ranges = {name: {"range": [0, 10]} for name in "xy"}
    loss = "(x / (x + y) - 0.3) ** 2 + (x + y - 6) ** 2"
    choice = fitted(decisions=ranges, constraints={"c": "x + y <= 15"}, losses={"l": loss}).decide()
    assert choice.best == pytest.approx({"x": 1.8, "y": 4.2}, abs=0.02)
