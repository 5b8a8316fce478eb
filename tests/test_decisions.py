"""Choices against closed forms: ranges, constraints, risk, stages, comparisons and sweeps."""

import numpy as np
import pytest
from oracles import ROOT, assert_within_error, gain_from_knowing
from scipy import stats

import bayesnet as bn

NEWSVENDOR = """
constants: {price: 5}
parameters:
  demand: Normal(100, 20)
decisions:
  stock: {%s, baseline: 0}
utilities:
  profit: price * min(demand, stock) - 2 * stock
"""
GAMBLES = """
parameters:
  z: Normal(0, 1)
decisions:
  pick: [safe, risky, poor, wild]
submodels:
  money: {by: pick, table: {safe: 10 + z, risky: 12 + 5 * z, poor: 9 + z, wild: 11 + 9 * z}}
utilities:
  neutral: money
"""


def test_a_range_is_searched_and_scored_on_fresh_samples(fit):
    choice = fit(NEWSVENDOR % "range: [0, 300]").decide()
    z = stats.norm.ppf(0.6)
    assert choice.best["stock"] == pytest.approx(100 + 20 * z, abs=0.2)
    assert_within_error(choice.expected, choice.se + 1e-3, 300 - 100 * stats.norm.pdf(z))
    assert choice.gain_over_baseline.value == pytest.approx(choice.expected, abs=1e-3)
    assert choice.solution.outcomes.sampling.rounds.start == 1


def test_several_ranges_with_a_listed_decision_and_a_budget(fit):
    choice = fit("""
        parameters:
          target: Normal(3, 1)
        decisions:
          x: {range: [0, 10]}
          mode: [plain, offset]
          y: {range: [0, 10]}
        constraints:
          budget: x + y <= 5
        losses:
          miss: (x - target) ** 2 + (y - 4 + (mode == "offset")) ** 2 + 0.5 * (mode == "offset")
        """).decide()
    assert choice.best == {"x": pytest.approx(2.5, abs=0.03), "mode": "offset", "y": pytest.approx(2.5, abs=0.03)}
    assert choice.expected == pytest.approx(2, abs=0.01)


def test_a_grid_too_large_to_list_is_searched_and_says_so():
    spec = {
        "parameters": {"shift": "Normal(0, 1)"},
        "decisions": {f"d{i}": list(range(10)) for i in range(6)},
        "losses": {"miss": " + ".join(f"(d{i} - {i + 1} - shift) ** 2" for i in range(6))},
    }
    choice = bn.Diagram.from_dict(spec).fit(seed=1).decide()
    assert list(choice.best.values()) == [1, 2, 3, 4, 5, 6]
    assert "1,000,000 combinations" in choice.warnings[0]


@pytest.mark.parametrize("probability", [0.95, 0.9999])
def test_a_constraint_with_a_probability(fit, probability):
    spec = (
        NEWSVENDOR % "range: [0, 300]"
        + f"constraints:\n  served: {{formula: demand <= stock, probability: {probability}}}\n"
    )
    assert fit(spec).decide().best["stock"] == pytest.approx(100 + 20 * stats.norm.ppf(probability), abs=0.3)


def test_constraints_that_nothing_meets(fit):
    result = fit(
        NEWSVENDOR % "options: [0, 120]" + "constraints:\n  served: {formula: demand <= stock, probability: 0.9}\n"
    )
    with pytest.raises(bn.BayesnetError, match=r"tried is stock = 120.*probability 0\.841"):
        result.decide()


def test_a_rare_event_that_no_plain_sample_meets(fit):
    choice = fit("""
        chances:
          load: Normal(0, 1)
        decisions:
          protect: [0, 1]
        losses:
          cost: 100 if protect else 1e9 * (load > 4.9)
        """).decide()
    assert choice.best == {"protect": 1}
    assert_within_error(*choice.table.loc[0, ["expected", "se"]], 1e9 * stats.norm.sf(4.9))
    assert "rare events" in choice.warnings[0]


def test_a_rare_conjunction_of_common_events(fit):
    choice = fit("""
        chances: {a: Bernoulli(0.01), b: Bernoulli(0.01), c: Bernoulli(0.01), upkeep: Normal()}
        decisions:
          protect: [0, 1]
        losses:
          cost: 100 if protect else upkeep + 1e9 * a * b * c
        """).decide()
    assert choice.best == {"protect": 1}
    assert_within_error(*choice.table.loc[0, ["expected", "se"]], 1_000)


@pytest.mark.parametrize(("harm", "warned"), [(1e9, True), (500, False)])
def test_a_rival_model_that_is_too_unlikely_to_be_drawn(fit, harm, warned):
    choice = fit(f"""
        parameters:
          dam: {{states: [sound, flawed], probs: [0.99999, 0.00001]}}
          level: Normal(0, 1)
        observations:
          gauge: {{of: level + (dam == "flawed"), noise: 1, data: [0.5]}}
        decisions:
          repair: [0, 1]
        losses:
          cost: 100 if repair else level + {harm} * (dam == "flawed")
        """).decide()
    assert any("dam = flawed has probability" in each for each in choice.warnings) == warned


def test_an_event_that_is_only_uncommon_raises_no_alarm():
    assert not bn.load(ROOT / "tests/benchmarks/floods.yaml").fit(seed=1).decide().warnings


def test_an_exponential_attitude_whatever_the_wealth(fit):
    choice = fit(GAMBLES).decide(
        utility={"formula": "1e7 + money", "risk": {"attitude": "exponential", "tolerance": 5}}
    )
    assert choice.best == {"pick": "safe"}
    assert choice.table["certainty_equivalent"].to_numpy()[:3] - 1e7 == pytest.approx([9.9, 9.5, 8.9], abs=0.02)
    assert choice.expected - 1e7 == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(("risk", "aversion"), [("attitude: logarithmic", 1), ("attitude: power, aversion: 3", 3)])
def test_relative_attitudes(fit, risk, aversion):
    choice = fit(
        f"parameters:\n  x: LogNormal(1, 0.3)\nlosses:\n  loss: {{formula: 5 - x, risk: {{{risk}, wealth: 5}}}}\n"
    ).decide()
    assert_within_error(*choice.certainty_equivalent, 5 - np.exp(1 + (1 - aversion) * 0.045))


def test_weighted_attributes(fit):
    attributes = {"money": {"weight": 0.25, "worst": 0, "best": 20}, "z": {"weight": 0.75, "worst": 1, "best": -3}}
    choice = fit(GAMBLES).decide(utility={"attributes": attributes})
    assert_within_error(choice.expected, choice.se, 0.25 * 12 / 20 + 0.75 / 4)


def test_risk_profile_cvar_dominance_and_the_nearly_best(fit):
    choice = fit(GAMBLES).decide()
    assert choice.risk_profile([0.1]).loc["risky", 0.1] == pytest.approx(12 + 5 * stats.norm.ppf(0.1), abs=0.02)
    assert_within_error(*choice.cvar(0.9).loc["risky"], 12 - 5 * stats.norm.pdf(stats.norm.ppf(0.1)) / 0.1)
    assert choice.dominance().to_numpy().tolist() == [
        ["pick = safe", "pick = poor", 1],
        ["pick = risky", "pick = wild", 2],
    ]
    assert list(choice.nearly_best(1.5).index) == ["risky", "wild"]


def test_criteria_typed_after_the_fit_and_their_regrets(fit):
    compared = fit(GAMBLES).compare(
        losses={"miss": "(money - 10) ** 2", "shy": lambda money, pick: abs(money - 9) + (pick == "wild")}
    )
    assert list(compared.table["choice"]) == ["pick = risky", "pick = safe", "pick = poor"]
    assert compared.regret.loc["miss", "neutral"] == pytest.approx(2, abs=0.01)
    assert_within_error(compared.regret.loc["neutral", "miss"], compared.regret_se.loc["neutral", "miss"], 28)
    assert list(compared.pareto.index) == ["safe", "risky", "poor"]


def test_regret_between_ranges(fit):
    compared = fit(NEWSVENDOR % "range: [0, 300]").compare(losses={"miss": "(stock - demand) ** 2"})
    assert compared.regret.loc["profit", "miss"] == pytest.approx((20 * stats.norm.ppf(0.6)) ** 2, rel=0.05)
    assert 95 < compared.pareto.index.min() <= compared.pareto.index.max() < 110


def test_a_sweep_finds_the_switch_and_the_acceptability(fit):
    swept = fit("""
        constants: {price: 1}
        parameters:
          effect: Normal(2, 1)
        decisions:
          adopt: [no, yes]
        utilities:
          benefit: (price * effect - 7) * (adopt == "yes")
        """).sweep("price", [1, 3, 5])
    assert swept.switches.to_numpy().tolist() == [[pytest.approx(3.5, abs=0.005), "adopt = no", "adopt = yes"]]
    assert swept.acceptability["adopt = yes"].to_numpy() == pytest.approx(
        stats.norm.sf(7 / np.array([1, 3, 5]), 2), abs=0.002
    )


def test_a_constant_that_the_calibration_used_cannot_be_swept(fit):
    result = fit(
        NEWSVENDOR % "options: [0, 1]" + "observations:\n  sales: {of: price * demand, noise: 9, data: [480]}\n"
    )
    with pytest.raises(bn.BayesnetError, match="a fit of its own"):
        result.sweep("price", [4, 6])


def test_a_policy_over_a_continuous_signal():
    choice = bn.load(ROOT / "specs/stages.yaml").fit(seed=1).decide()
    assert choice.best == {"pilot": "run"}
    assert_within_error(choice.expected, choice.se, 0.5 + gain_from_knowing(1, 25 / 29**0.5))
    assert [choice.policy("invest", signal=each) for each in (-0.25, -0.07)] == ["hold", "go"]  # it turns at -0.16
    assert list(choice.policy.table["choose"]) == ["invest = hold", "invest = go"]
    assert choice.policy.table["when"][0].startswith("signal ≤ -0.1")
    assert choice.gain_over_baseline.value == pytest.approx(choice.expected)
    worth = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1_000), 1, 5)
    pilot_pays = worth * stats.norm.sf(-0.16, worth, 2) - 0.5 > worth
    assert choice.table.loc["run", "chance_best"] == pytest.approx(pilot_pays.mean(), abs=0.01)


def test_three_stages_remember_and_can_observe_a_study(fit):
    choice = fit("""
        parameters:
          worth: Normal(0, 3)
        chances:
          rumour: Normal(worth, 4)
        studies:
          trial: {of: worth, noise: 8, size: 4}
        decisions:
          first: {options: [0, 1], observes: [rumour]}
          second: {options: [0, 1], observes: [trial]}
        utilities:
          profit: worth * (first + second)
        """).decide()
    assert choice.best == {}
    assert_within_error(choice.expected, choice.se, gain_from_knowing(0, 9 / 5) + gain_from_knowing(0, 9 / 17**0.5))
    assert choice.policy("second", rumour=3, trial=[-1, -2, -3, -2]) == 1
    assert choice.policy("second", rumour=1, trial=-2) == 0
    with pytest.raises(bn.BayesnetError, match="knowing 'rumour'"):
        choice.policy("second", trial=1)


def test_a_later_decision_over_a_range(fit):
    choice = fit("""
        parameters:
          level: Normal(50, 2)
        chances:
          reading: Normal(level, 2)
        decisions:
          guess: {range: [0, 1000], observes: [reading]}
        losses:
          miss: (guess - level) ** 2
        """).decide()
    assert choice.expected == pytest.approx(2, abs=0.02)
    assert choice.policy("guess", reading=54) == pytest.approx(52, abs=0.2)


@pytest.mark.parametrize(
    ("seen", "message"), [("result", "'second', which is decided later"), ("first", "this decision itself")]
)
def test_observing_the_future_is_refused(faults, seen, message):
    spec = (
        f"decisions:\n  first: {{options: [0, 1], observes: [{seen}]}}\n  second: [0, 1]\n"
        "chances:\n  result: Normal(second, 1)\n"
    )
    assert message in faults(spec)[0]


@pytest.mark.parametrize(
    ("utility", "best"), [("-abs(x - a)", 5), ("(x - 5) * max(10 - x + a, 0)", 10), ("10 * min(a, x) - 5 * x", 5)]
)
def test_a_range_that_is_far_too_wide(fit, utility, best):
    choice = fit(
        f"parameters:\n  a: Normal(5, 1)\ndecisions:\n  x: {{range: [0, 10000]}}\nutilities:\n  u: {utility}\n"
    ).decide()
    assert (choice.best["x"], choice.warnings) == (pytest.approx(best, abs=0.03), [])


def test_a_bet_that_could_ruin_is_only_ruled_out(fit):
    choice = fit("""
        chances:
          win: Bernoulli(0.6)
        decisions:
          stake: {range: [0, 1]}
        utilities:
          growth: {formula: stake * (2 * win - 1), risk: {attitude: logarithmic, wealth: 1}}
        """).decide()
    assert choice.best["stake"] == pytest.approx(0.2, abs=0.003)  # Kelly's


def test_a_budget_that_is_met_but_for_rounding(fit):
    spec = "decisions: {x: [0, 0.1], y: [0, 0.2]}\nconstraints:\n  budget: x + y <= 0.3\nutilities:\n  u: x + y\n"
    assert fit(spec).decide().best == {"x": 0.1, "y": 0.2}


def test_a_policy_with_a_jump_for_each_option(fit):
    spec = (
        "parameters:\n  a: Uniform(0, 8)\n"
        "decisions:\n  d: {options: [1, 2, 3, 4, 5, 6, 7, 8], observes: [a]}\n"
        "losses:\n  u: d + 100 * (a > d)\n"
    )
    choice = fit(spec).decide()
    assert choice.expected == pytest.approx(4.5, abs=0.02)
    assert [choice.policy("d", a=each) for each in (0.5, 3.9, 4.1)] == [1, 4, 5]
