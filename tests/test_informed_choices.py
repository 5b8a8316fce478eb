"""The value of information with several ranges, a choice for each label, given draws or rare events."""

import numpy as np
import pandas as pd
import pytest
from oracles import assert_within_error, gain_from_knowing
from scipy import stats

import bayesnet as bn

UNSEEN = {"observations": {"o": {"of": "m", "noise": 1, "data": [0]}}}  # so that `m` cannot be averaged out


def fitted(*parts, **sections):
    return bn.Diagram.from_dict({k: v for part in (*parts, sections) for k, v in part.items()}).fit(seed=1)


def assert_worth(information, exact):
    assert_within_error(information.value, information.se, exact)
    assert information.se < 0.06 * exact


@pytest.mark.parametrize("known", [None, "a"])
def test_a_budget_is_shared_anew(known):
    prices, z = np.array([1, 2, 5]), stats.qmc.MultivariateNormalQMC(np.zeros(3), rng=0).random(2**18)
    fit = fitted(
        parameters=dict.fromkeys("abc", "LogNormal(0, 0.2)"),
        decisions={name: {"range": [0, 10]} for name in "xyz"},
        constraints={"budget": "x + 2 * y + 5 * z <= 10"},
        utilities={"u": "a * sqrt(x) + b * sqrt(y) + c * sqrt(z)"},
    )
    expected = np.where([True, not known, not known], np.exp(0.2 * z), np.exp(0.02))
    best = np.sqrt(10 * (expected**2 / prices).sum(axis=1)).mean()
    assert_worth(fit.value_of_information(known), best - np.exp(0.02) * np.sqrt(10 * (1 / prices).sum()))


def test_a_study_moves_several_ranges_that_pull_on_each_other():
    fit = fitted(
        parameters=dict.fromkeys("ab", "Normal(0, 1)"),
        decisions={name: {"range": [-50, 50]} for name in "xyz"},
        studies={"s": {"of": "a", "noise": 1}},
        losses={"l": "(x - a) ** 2 + (y - x - b) ** 2 + (z + y) ** 2"},
    )
    assert_worth(fit.value_of_information("s"), 0.5)


def test_a_rule_does_not_learn_given_draws_by_heart(tmp_path):
    path = tmp_path / "draws.csv"
    pd.DataFrame(np.random.default_rng(0).normal(size=(1_000, 2)), columns=["a", "b"]).to_csv(path, index=False)
    draws = {"parameters": {name: {"draws": str(path)} for name in "ab"}}
    found = fitted(draws, decisions={"go": [0, 1]}, utilities={"u": "go * (0.1 * a + b)"}).value_of_information("a")
    assert_within_error(found.value, found.se, gain_from_knowing(0, 0.1))
    assert found.se < 0.03
    staged = fitted(draws, decisions={"go": {"options": [0, 1], "observes": ["a"]}}, utilities={"u": "go * b"})
    assert -1e-3 < staged.decide().expected < 4.5 * (0.5 / 1_000) ** 0.5


def test_a_few_given_rows_are_the_distribution_itself():
    few, noise = {"w": {"draws": [-3, 1, 2]}}, {"e": "Normal(0, 1)"}
    fit = fitted(parameters=few, chances=noise, decisions={"go": [0, 1]}, utilities={"u": "go * (w + e)"})
    assert_worth(fit.value_of_information("w"), 1)


def test_a_formula_that_fails_only_far_out_does_not_stop_the_value_of_information():
    chances = {"shock": "LogNormal(0, 3)", "x": "Normal(10, 2)"}
    gain = "go * (t + 0 * sqrt(x) - shock / 1e3)"
    fit = fitted(parameters={"t": "Normal(1, 1)"}, chances=chances, decisions={"go": [0, 1]}, utilities={"u": gain})
    found = fit.value_of_information()
    assert_within_error(found.value, found.se, gain_from_knowing(1 - np.exp(4.5) / 1e3, 1))


def by_label(*parts, options=(0, 1), **sections):
    choice = {"decisions": {"go": {"options": list(options), "dims": "g"}}}
    return fitted({"coords": {"g": list("pqrs")}}, choice, *parts, **sections)


def test_each_option_at_a_label_can_be_the_one_that_matters():
    gain = " + ".join(f"(go == {i}) * e{i}" for i in range(1, 6))
    effects = {f"e{i}": "Normal(-0.1, 1)" for i in range(1, 6)}
    fit = by_label(options=range(6), parameters=effects, utilities={"u": f"sum({gain})"})
    for name in effects:
        assert_worth(fit.value_of_information(name), 4 * gain_from_knowing(-0.1, 1))


def test_unknowns_that_matter_only_together_or_amid_much_noise():
    unknowns = {"x": "Normal(0, 1)", "y": "Normal(0, 1)", "z": "Normal(0, 0.1)"}
    fit = by_label(parameters=unknowns, utilities={"u": "sum(go * (x * y + z))"})
    assert_worth(fit.value_of_information(["x", "y"]), 4 / np.pi)
    noise = {"z": {"distribution": "Normal(0, 30)", "dims": "g"}}
    fit = by_label(UNSEEN, parameters={"m": "Normal(0, 1)"}, chances=noise, utilities={"u": "sum(go * (m + z))"})
    assert_worth(fit.value_of_information(), 4 * gain_from_knowing(0, 0.5**0.5))


@pytest.mark.parametrize("data", [{}, UNSEEN])
def test_what_is_known_at_one_label_informs_another(data):
    small = dict.fromkeys(["m", "shared"], "Normal(0, 0.1)")
    unknowns = small | {"load": {"distribution": "Normal(0.1, 1)", "dims": "g"}}
    fit = by_label(data, parameters=unknowns, utilities={"u": "sum(go * (roll(load, over=g) + shared + m))"})
    assert_worth(fit.value_of_information(["load", "shared"]), 4 * gain_from_knowing(0.1, 1.01**0.5))


@pytest.mark.parametrize("mu", [-9, -10])
def test_rare_events_count_in_the_chance_of_being_best(mu):
    cost = 2.5e6 * np.exp(mu)
    rare = {"parameters": {"p": f"LogNormal({mu}, 1)"}, "chances": {"e": "Bernoulli(p)"}}
    fit = fitted(rare, decisions={"guard": [0, 1]}, losses={"l": f"(1 - guard) * e * 1e6 + guard * {cost}"})
    chance = stats.norm.cdf(np.log(2.5))
    assert_within_error(fit.decide().chance_best[0], (chance * (1 - chance) / 256) ** 0.5, chance)
    found, loss = fit.value_of_information(), stats.lognorm(1, scale=1e6 * np.exp(mu))
    assert_within_error(found.value, found.se, loss.expect(lambda x: x - cost, lb=cost))


def test_a_study_is_paid_for_once_and_is_not_run_at_two_places_in_silence():
    study = {"of": "load", "noise": 1, "cost": 3, "at": {"g": "p"}}
    unknowns = {"load": {"distribution": "Normal(0, 1)", "dims": "g"}}
    fit = by_label(parameters=unknowns, studies={"s": study}, utilities={"u": "sum(go * load)"})
    assert fit.value_of_information(["s", "s"]).cost == 3
    with pytest.raises(bn.BayesnetError, match="two places"):
        fit.value_of_information(["s[p]", "s[q]"])
