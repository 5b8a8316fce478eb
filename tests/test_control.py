"""Control against the exact linear-quadratic-Gaussian regulator."""

import json
from functools import cache

import numpy as np
import pytest
from oracles import regulator
from scipy.linalg import solve_discrete_are

import bayesnet as bn

STEERED = """
parameters: {first: "Normal(2, 1)"}
decisions: {push: {range: [-8, 8], dims: time, current: 0}}
dynamics:
  m:
    time: {start: 0, stop: 7, step: 1}
    method: discrete
    stocks: {x: {initial: first, next: 0.9 * x + push, noise: 1}}
studies: {look: {of: m.x, noise: 0.8, at: {time: 1}}}
losses: {cost: sum(m.x ** 2 + 0.5 * push ** 2)}
"""
GAUGED = STEERED + "observations: {gauge: {of: m.x, noise: 0.5, data: {t: [0], y: [2]}, column: y, at: {time: t}}}"


def test_feedback_reaches_the_exact_cost_and_a_plan_does_not(load):
    found = (
        load(STEERED)
        .assimilate(members=4_000, seed=1)
        .control(rule="-gain * m.x", tune={"gain": [0, 1.5]}, truths=600, horizon=4)
    )
    table, best = found.table, regulator(0.9, 0.5, 1, 0.64, (2, 1), 8)
    blind = regulator(0.9, 0.5, 1, 1e12, (2, 1), 8)
    for policy, exact in (("predictive control", best), ("the feedback rule", best), ("an open-loop plan", blind)):
        assert table.loc[policy, "expected"] == pytest.approx(exact, abs=3 * table.loc[policy, "se"] + 0.02 * exact)
    assert found.settings["gain"] == pytest.approx(0.65, abs=0.1)
    assert table.loc["an open-loop plan", "gap"] > 5 * table.loc["an open-loop plan", "gap_se"]


def test_todays_action_is_the_regulators_and_is_remembered(load):
    state = load(GAUGED).assimilate(members=4_000, seed=1)
    today = state.act()
    assert today.action["push"] == pytest.approx(-0.649 * 2, abs=0.05)
    tomorrow = today.state.act({"gauge": {"t": [1], "y": [3.0]}})
    forecast, variance = 0.9 * 2 + today.action["push"], 0.81 * 0.2 + 1
    assert tomorrow.before["push"] == pytest.approx(-0.649 * forecast, abs=0.1)
    assert tomorrow.action["push"] == pytest.approx(
        -0.649 * (forecast + variance / (variance + 0.25) * (3 - forecast)), abs=0.06
    )
    corrected = tomorrow.state.update(actions={"push": {0: 0}}).table.loc["m.x", "mean"]
    assert corrected == pytest.approx(1.8 + variance / (variance + 0.25) * 1.2, abs=0.04)


def test_discounting_and_a_final_cost(load):
    spec = STEERED.replace("sum(m.x ** 2 + 0.5 * push ** 2)", "3 + final(m.x) + sum(push ** 2)")
    plan = load(spec).assimilate(seed=1).act(discount=0.25).table["push"]
    assert plan.to_numpy() == pytest.approx(
        [*(-(0.9 ** np.arange(6, -1, -1)) / 1.25 ** np.arange(7, 0, -1) / 2), 0], abs=0.02
    )


def test_a_final_cost_is_planned_for_whatever_the_horizon(load):
    state = load(STEERED.replace("sum(m.x ** 2 + 0.5 * push ** 2)", "final(m.x) + sum(push ** 2)")).assimilate(seed=1)
    assert state.act(horizon=1).action["push"] == pytest.approx(-(0.9**6) / 2, abs=0.02)


def test_actions_must_be_dated_and_allowed(load):
    state = load(GAUGED).assimilate(seed=1)
    for action, message in ((1, "say when"), ({0: 50}, "from -8 to 8")):
        with pytest.raises(bn.BayesnetError, match=message):
            state.update(actions={"push": action})
    rows, taken = {"gauge": {"t": [1], "y": [3.0]}}, {"push": {0: 4}}
    assert state.act(rows, actions=taken).before == state.act(actions=taken, time=1).action


def test_options_are_planned_too(load):
    spec = STEERED.replace("range: [-8, 8]", "options: [-1, 0, 1]").replace("noise: 1}", "noise: 0.01}")
    assert load(spec).assimilate(seed=1).act().table["push"].tolist() == [-1, -1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("by", ["schedule", "spread"])
def test_measurements_are_bought_only_as_far_as_they_pay(load, by):
    def survey(price):
        state = load(STEERED.replace("at: {time: 1}", f"at: {{time: 1}}, cost: {{each: {price}}}")).assimilate(seed=1)
        return state.choose_measurements("look", by, rule="-0.65 * m.x")

    cheap, dear = survey(0.005), survey(2.5)
    assert cheap.design["rows"][""] >= 4 > dear.design["rows"][""]
    assert cheap.table.loc["that design", "gap"] == 0
    assert dear.table.loc["measuring at every label", "gap"] > 2


def test_a_criterion_that_does_not_add_up_is_refused(load):
    with pytest.raises(bn.BayesnetError, match="adds up over time"):
        load(STEERED.replace("sum(m.x ** 2", "max(m.x ** 2")).assimilate(seed=1).act()


def test_the_commands(load, command, tmp_path):
    load(GAUGED)
    spec, saved = tmp_path / "spec.yaml", tmp_path / "state.nc"
    code, text = command(
        "control",
        spec,
        "--seed",
        1,
        "--truths",
        20,
        "--horizon",
        2,
        "--rule=-g*m.x",
        "--tune",
        "g=0,1",
        "--plot",
        tmp_path / "p.png",
    )
    assert (code, "twin experiments" in text) == (0, True), text
    assert command("assimilate", spec, "--out", saved)[0] == 0
    (tmp_path / "today.csv").write_text("t,y\n1,3\n")
    found = json.loads(
        command("update", saved, "--data", f"gauge={tmp_path / 'today.csv'}", "--action", "push=0:-1", "--json")[1]
    )
    assert bn.open_filter(saved).setting.taken["push"][:3].tolist() == [-1, found["update"]["action"]["push"], 0]


def steered(observations, flows=None, **sections):
    stocks = {"x": {"initial": "first", "next": "x + push", "noise": 1}}
    block = {"time": {"start": 0, "stop": 12, "step": 1}, "method": "discrete", "stocks": stocks, "flows": flows or {}}
    spec = {
        "parameters": {"first": "Normal(0, 1)"},
        "decisions": {"push": {"range": [-5, 5], "dims": "time", "current": 0}},
        "dynamics": {"m": block},
        "observations": observations,
        "losses": {"cost": "sum(m.x ** 2)"},
    }
    return bn.Diagram.from_dict(spec | sections)


def rows_of(values, of="m.x", noise=1, given=None, **columns):
    data = {"t": list(range(len(values))), "v": values, **columns}
    return {"of": of, "noise": noise, "data": data, "column": "v", "at": {"time": "t"}, "given": given or {}}


def test_a_filter_takes_the_decision_that_its_rows_state():
    stated = steered({"o": rows_of([0, 2, 4], given={"push": 2})}).assimilate(seed=1)
    assert stated.table.equals(steered({"o": rows_of([0, 2, 4])}).assimilate(seed=1, actions={"push": 2}).table)
    later = steered({"o": rows_of([0, 2, 4], given={"push": 2})}).assimilate(seed=1, actions={"push": {4: 1}})
    assert later.setting.taken["push"][:6].tolist() == [2, 2, 2, 0, 1, 0]
    with pytest.raises(bn.BayesnetError, match="one history"):
        steered({"o": rows_of([0, 2, 4], given={"push": "u"}, u=[1, 2, 3])}).assimilate()


def test_rows_that_see_their_labels_action_can_be_filtered_but_not_acted_on():
    diagram = steered({"o": rows_of([2, 3, 7], "m.out", 0.01)}, {"out": "x + push"})
    state = diagram.assimilate(seed=1, actions={"push": {0: 1, 1: 1, 2: 4}})
    assert state.table.loc["m.x", "mean"] == pytest.approx(3, abs=0.01)
    with pytest.raises(bn.BayesnetError, match="changes at once"):
        state.act()


def test_twins_measure_as_the_rows_typically_were():
    found = [
        steered({"o": rows_of([0] * 6, noise="error", given={"error": "e"}, e=each)}, constants={"error": 5})
        .assimilate(seed=1)
        .control(horizon=2, truths=50)
        .table["expected"]
        .to_numpy()
        for each in ([5] * 5 + [500], [*(5 + 1e-6 * np.arange(5)), 500])
    ]
    assert found[0] == pytest.approx(found[1], rel=1e-3)
    assert found[0][1] < 0.8 * found[0][0]  # the usual instrument makes feedback pay


def test_the_report_acts_on_the_observations_that_were_fitted():
    diagram = steered({"good": rows_of([0, 0]), "bad": rows_of([4, 4], noise=0.3)})
    action = diagram.fit(seed=1, draws=100, observations=["good"]).findings.tracking["action"].action
    assert action["push"] == pytest.approx(0, abs=0.15)


def known(load, decisions, move, cost, first, stop):
    """A stock that is known almost exactly."""
    return load(f"""
parameters: {{first: "Normal({first}, 0.001)"}}
decisions: {{{decisions}}}
dynamics:
  m:
    time: {{start: 0, stop: {stop}, step: 1}}
    method: discrete
    stocks: {{x: {{initial: first, next: "{move}", noise: 0.001}}}}
studies: {{look: {{of: m.x, noise: 0.001, at: {{time: 1}}}}}}
losses: {{cost: "sum({cost})"}}
""").assimilate(seed=1)


@pytest.mark.parametrize(
    ("growth", "top", "has_switch"), [(1.2, 5, False), (1.5, 20, False), (1, 1_000, False), (1.1, 20, True)]
)
def test_an_action_is_the_regulators_whatever_the_growth_the_range_or_the_other_decisions(
    load, growth, top, has_switch
):
    decisions = f"push: {{range: [-5, {top}], dims: time}}" + ", idle: {options: [0, 1], dims: time}" * has_switch
    state = known(load, decisions, f"{growth} * x + push", "m.x ** 2 + 2 * push ** 2" + " + idle" * has_switch, 3, 30)
    worth = solve_discrete_are(growth, 1, 1, 2).item()
    assert state.act().action["push"] == pytest.approx(-3 * growth * worth / (2 + worth), abs=0.011)


def test_predictive_control_holds_an_unstable_stock(load):
    state = known(load, "push: {range: [-5, 20], dims: time}", "1.4 * x + push", "m.x ** 2 + 2 * push ** 2", 3, 12)
    found = state.control(truths=10).table.loc["predictive control", "expected"]
    assert found == pytest.approx(9 * solve_discrete_are(1.4, 1, 1, 2).item(), rel=0.005)


@pytest.mark.parametrize(("first", "left", "stop"), [(2, 0, 30), (8, 0, 30), (3, 0.25, 16)])
def test_repairs_are_timed_as_by_dynamic_programming(load, first, left, stop):
    @cache
    def least(time, wear):
        if time > stop:
            return 0
        return wear + min(least(time + 1, wear + 1), 30 + least(time + 1, left * (wear + 1)))

    move = f"(x + 1) * ({left} if fix else 1)"
    state, wear, cost = known(load, "fix: {options: [0, 1], dims: time}", move, "m.x + 30 * fix", first, stop), first, 0
    for fix in state.act().table["fix"]:
        wear, cost = (wear + 1) * (left if fix else 1), cost + wear + 30 * fix
    assert cost == pytest.approx(least(0, first))


def test_a_cost_that_is_infinite_for_doing_nothing_still_has_a_plan(load):
    state = known(load, "order: {range: [0, 20], dims: time}", "x", "m.x + 64 / order + order", 3, 6)
    assert state.act().action["order"] == pytest.approx(8, abs=0.02)
