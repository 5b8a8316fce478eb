"""Dynamic models against closed forms, and their three backends against each other."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

import bayesnet as bn
from bayesnet.compiler import solving


def model(stocks, flows=None, method="rk4", stop=4, step=0.125, **sections):
    block = {"time": {"start": 0, "stop": stop, "step": step}, "method": method, "stocks": stocks, "flows": flows}
    return bn.Diagram.from_dict({"dynamics": {"m": block}, **sections})


def series(diagram, name, **given):
    return diagram.fit(seed=1, draws=64).predict(name, given or None)[0].squeeze()


def refusal(*arguments, **keywords):
    with pytest.raises(bn.SpecError) as raised:
        model(*arguments, **keywords)
    return str(raised.value)


IDLE = {"x": {"initial": 0, "rate": 0}}
DECAY = {"x": {"initial": 1, "rate": "-k * x"}}


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
def test_each_method_has_its_order(method, order):
    stocks = {"x": {"initial": 1, "rate": "cos(time) * x"}}
    errors = [
        abs(series(model(stocks, method=method, step=step), "m.x") - np.exp(np.sin(np.arange(0, 4.01, step)))).max()
        for step in (0.125, 0.0625)
    ]
    assert np.log2(float(errors[0] / errors[1])) == pytest.approx(order, abs=0.15)


def test_a_markov_cohort_over_a_dimension():
    matrix = np.array([[0.8, 0.15, 0.05], [0, 0.7, 0.3], [0, 0, 1]])
    states = ["well", "ill", "dead"]
    diagram = model(
        {"share": {"initial": [1, 0, 0], "dims": "state", "next": "relabel(sum(share * move, over=state), to=state)"}},
        method="discrete",
        stop=10,
        step=1,
        coords={"state": states, "into": states},
        constants={"move": {"value": matrix.tolist(), "dims": ["state", "into"]}},
    )
    assert series(diagram, "m.share").sel(time=10).to_numpy() == pytest.approx(np.linalg.matrix_power(matrix, 10)[0])


def test_a_ring_of_stocks_matches_the_matrix_exponential():
    diagram = model(
        {"x": {"initial": "place == 0", "rate": "roll(x) - x"}}, step=0.03125, coords={"place": {"stop": 4}}
    )
    exact = linalg.expm(4 * (np.roll(np.eye(5), 1, axis=0) - np.eye(5)))[:, 0]
    assert series(diagram, "m.x").sel(time=4).to_numpy() == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("form", ["smooth", "delay"])
@pytest.mark.parametrize("order", [1, 3, 7])
def test_a_step_through_a_chain_is_an_erlang_distribution(form, order):
    found = series(model(IDLE, {"y": {form: 1, "time": 2, "order": order, "initial": 0}}, step=0.03125), "m.y")
    assert found.to_numpy() == pytest.approx(stats.gamma(order, scale=2 / order).cdf(found["time"]), abs=1e-6)


def test_a_delay_conserves_what_enters_even_as_its_time_varies():
    flows = {"inflow": "time < 1", "outflow": {"delay": "inflow", "time": "0.5 + time / 40", "order": 3, "initial": 0}}
    assert series(model({"x": {"initial": 0, "rate": "outflow"}}, flows, stop=20), "m.x")[-1] == pytest.approx(1)


def test_a_fixed_delay_solves_a_delay_equation():
    flows = {"before": {"delay": "x", "time": 1, "order": "fixed"}}
    found = series(model({"x": {"initial": 1, "rate": "-before"}}, flows, stop=2), "m.x")
    time = found["time"].to_numpy()
    assert found.to_numpy() == pytest.approx(1 - time + np.maximum(time - 1, 0) ** 2 / 2, abs=1e-9)


@pytest.mark.parametrize(
    ("trigger", "on"),
    [
        ({"trigger": "time == 1"}, [1, 2, 3, 4, 5, 6, 7, 8]),
        ({"trigger": "time in [1, 2, 4, 5, 6]", "for": 2}, [6, 7, 8]),
        ({"trigger": "time in [1, 6]", "until": "time == 3"}, [1, 2, 6, 7, 8]),
    ],
)
def test_triggers(trigger, on):
    diagram = model({"x": {"initial": 0, "rate": "policy"}}, {"policy": trigger}, stop=8, step=1)
    assert np.flatnonzero(series(diagram, "m.policy")).tolist() == on
    assert series(diagram, "m.x")[-1] == pytest.approx(len(on) - 1)


def test_a_table_over_time_is_held_between_its_labels():
    diagram = model(
        {"x": {"initial": 0, "rate": "rain"}},
        stop=3,
        coords={"time": [0, 1, 3]},
        constants={"rain": {"dims": "time", "data": {"time": [0, 1, 3], "rain": [2, 5, 100]}}},
    )
    assert series(diagram, "m.x").to_numpy() == pytest.approx([0, 2, 12])


def test_a_distorted_look_up():
    table = {"of": "x", "data": {"x": [0, 4], "y": [10, 30]}, "distortion": {"peak": "bump", "at": 1}}
    diagram = model(
        {"x": {"initial": 0, "rate": 1}}, {"y": {"lookup": table}}, step=1, parameters={"bump": "Normal(1, 1)"}
    )
    assert series(diagram, "m.y", bump=1.3).to_numpy() == pytest.approx([10, 15 * 1.3, 20 * 1.2, 25 * 1.1, 30])


def test_process_noise_has_the_variance_of_its_process():
    stocks = {"x": {"initial": 0, "rate": "-x", "noise": 2}}
    found = model(stocks, method="euler", step=0.02).fit(seed=1).predict("m.x").sel(time=4)
    exact = 4 * 0.02 * (1 - 0.98**400) / (1 - 0.98**2)
    assert float(found.var()) == pytest.approx(exact, rel=4 * (2 / found.size) ** 0.5)


def test_the_rows_share_one_noisy_path_which_the_future_continues():
    data = {"time": [1, 2, 3], "seen": [1.0, 2.5, 2.0]}
    fit = model(
        {"x": {"initial": 0, "rate": 0, "noise": 1}},
        method="euler",
        step=1,
        observations={"o": {"of": "m.x", "noise": 0.5, "data": data, "column": "seen", "at": {"time": "time"}}},
    ).fit(seed=1)
    prior = np.minimum.outer(np.arange(1, 5), np.arange(1, 5))
    gain = prior[3, :3] @ np.linalg.inv(prior[:3, :3] + 0.25 * np.eye(3))
    last = fit.predict("m.x").sel(time=4)
    assert float(last.mean()) == pytest.approx(gain @ data["seen"], abs=0.07)
    assert float(last.var()) == pytest.approx(4 - gain @ prior[3, :3], rel=0.09)


def decay_seen_at(times, noise=0.02, **keywords):
    data = {"t": times, "seen": np.exp(-0.7 * np.array(times)).tolist()}
    observation = {"of": "m.x", "noise": noise, "data": data, "column": "seen", "at": {"time": "t"}}
    return model(DECAY, parameters={"k": "Uniform(0.1, 2)"}, observations={"o": observation}, **keywords)


def test_calibration_between_the_steps_matches_quadrature():
    times, rates = np.array([0.3, 1, 1.01, 2.55, 4]), np.linspace(0.1, 2, 2_000)
    weights = stats.norm(np.exp(-np.outer(rates, times)), 0.02).pdf(np.exp(-0.7 * times)).prod(axis=1)
    fit = decay_seen_at(times.tolist()).fit(seed=1)
    assert float(fit.predict("k").mean()) == pytest.approx(np.average(rates, weights=weights), abs=0.002)
    assert not fit.warnings


def test_a_long_step_is_noticed_in_calibration_and_in_prediction():
    fit = decay_seen_at([1, 2, 3], method="euler", step=0.5).fit(seed=1)
    assert "would move the posterior" in fit.warnings[0]
    assert any("too long for 'm.x'" in each for each in fit.predict("m.x").attrs["warnings"])


def test_the_advice_for_rows_between_coarse_labels_works():
    coarse, close = (
        decay_seen_at([0.5, 1.5, 2.5], noise=0.003, coords={"time": {"stop": 4, "step": each}}).fit(seed=1)
        for each in (1, 0.5)
    )
    assert "give 'time' closer ones under coords" in coarse.warnings[0]
    assert not close.warnings
    assert float(close.predict("k").mean()) == pytest.approx(0.7, abs=0.002)


def test_a_noisy_stock_takes_the_dimensions_of_its_initial():
    diagram = model(
        {"x": {"initial": "first", "rate": 0, "noise": 0.5}},
        coords={"site": ["a", "b"]},
        constants={"first": {"value": [1, 2], "dims": "site"}},
    )
    for found in (diagram.fit(seed=1).predict("m.x"), diagram.assimilate(seed=1).forecast("m.x")):
        last = found.sel(time=4).transpose("site", "sample").to_numpy()
        assert last.mean(axis=1) == pytest.approx([1, 2], abs=0.1)
        assert np.cov(last) == pytest.approx(np.eye(2), abs=0.1)  # each site has its own noise


def test_rough_interpolation_between_steps_is_noticed():
    assert "too long" in decay_seen_at([0.25, 0.75, 1.25], noise=0.003, step=0.5).fit(seed=1).warnings[0]


def test_pymc_has_the_same_likelihood_and_a_gradient():
    times = np.array([0.3, 2, 4])
    pymc_model = decay_seen_at(times.tolist(), step=0.0625).to_pymc()
    point = {"k_interval__": 0.0}
    exact = stats.norm(np.exp(-1.05 * times), 0.02).logpdf(np.exp(-0.7 * times)).sum()
    assert pymc_model.compile_logp(pymc_model.observed_RVs, mode="FAST_COMPILE")(point) == pytest.approx(exact, abs=0.1)
    assert pymc_model.compile_dlogp(mode="FAST_COMPILE")(point)[0] < 0


FORMULAS = [
    "a ** b", "abs(a) ** b", "exp(a * b)", "log(a)", "sqrt(a) / b", "min(a, b, x)", "max(a, log(b))", "a // b", "a % b",
    "a if a > b else sin(b)", "a <= b and not a == 0 or b != 1", "cos(a) * tanh(b) * floor(a)", "expit(a) + a ** 3",
    "interp(a, [0, 1, 3], [b, 2, -1])", "clip(a, -1, b) + sin(time)", "erf(a)",
]  # fmt: skip
NUMBERS = st.sampled_from([0, 1, -1, 2, 1e-310, 1e300, -745.0, 709.5, np.inf, -np.inf]) | st.floats(-30, 30)


@pytest.fixture(scope="module")
def every_formula():
    flows = {f"f{index}": each for index, each in enumerate(FORMULAS)}
    parameters = {"a": "Normal(0, 1)", "b": "Normal(0, 1)"}
    return model(IDLE, flows, "euler", stop=1, step=1, parameters=parameters).fit(seed=1, draws=64)._forward


@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=70))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_the_machine_agrees_with_numpy(every_formula, pairs):
    from bayesnet.arrays import ROW, Named
    from bayesnet.samples import Sampling

    rows = {
        name: Named(np.array(each, dtype=float), (ROW,))
        for name, each in zip("ab", zip(*pairs, strict=True), strict=True)
    }
    for index in range(len(FORMULAS)):
        name, few = f"m.f{index}", Sampling(draws=(0,), thin=64)
        quick = every_formula.run([name], rows, few).values[name]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(solving, "traced", lambda *_: None)
            plain = every_formula.run([name], rows, few).values[name]
        np.testing.assert_allclose(quick.data, plain.over(quick.dims), rtol=1e-12, atol=1e-306, err_msg=FORMULAS[index])


def test_one_modules_stock_feeds_anothers_in_a_prediction_and_in_a_filter():
    block = {"time": {"start": 0, "stop": 4, "step": 1}, "method": "euler"}
    tank = {"constants": {"inflow": 1}, "dynamics": {"t": block | {"stocks": {"x": {"initial": 0, "rate": "inflow"}}}}}
    diagram = bn.Diagram.from_dict(
        {"modules": {"a": {"spec": tank}, "b": {"spec": tank, "inputs": {"inflow": "a.t.x"}}}}
    )
    assert series(diagram, "b.t.x").values.tolist() == [0, 0, 1, 3, 6]
    assert diagram.assimilate(members=3, seed=1).forecast("b.t.x")[0].values.tolist() == [0, 0, 1, 3, 6]


def test_a_flow_in_python(load):
    diagram = load(
        """
        dynamics:
          m:
            time: {start: 0, stop: 1, step: 0.1}
            method: rk4
            stocks: {x: {initial: 1, rate: change}}
            flows: {change: {python: "own.py:change", inputs: [x]}}
        """,
        own_py="def change(x): return -x",
    )
    assert series(diagram, "m.x")[-1] == pytest.approx(np.exp(-1), rel=1e-5)


def test_process_noise_is_chance_to_the_value_of_information():
    fit = model(
        {"x": {"initial": "start", "rate": 0, "noise": 5}},
        method="euler",
        step=1,
        parameters={"start": "Normal(0, 1)"},
        decisions={"bet": [0, 1]},
        utilities={"gain": "bet * final(m.x)"},
    ).fit(seed=1)
    found = fit.value_of_information()
    assert found.value == pytest.approx(stats.norm.pdf(0), abs=4 * found.se + 1e-3)


def test_a_saved_fit_reopens_with_its_dynamics(tmp_path):
    fit = decay_seen_at([0.3, 2]).fit(seed=1, draws=128)
    assert bn.open_fit(fit.save(tmp_path / "fit.nc")).predict("m.x").equals(fit.predict("m.x"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IDLE, {"a": "b + 1", "b": "c", "c": "a * x"}), "algebraic loop: c -> b -> a -> c"),
        (({"x": {"initial": "y", "rate": 0}}, {"y": "2 * x"}), "first values need each other"),
        (({"x": {"initial": 0, "next": 1}},), "a stock has 'rate', not 'next'"),
        (({"x": {"initial": 0, "rate": "inflw"}}, {"inflow": 1}), "did you mean 'inflow'?"),
        ((IDLE, {"x": 1}), "a stock has this name too"),
        ((IDLE, {"y": {"smooth": "x", "time": 0.25, "order": 3}}), "less than a step"),
        ((IDLE, {"y": {"delay": "x", "time": 0.3, "order": "fixed"}}), "whole number of steps"),
        ((IDLE, {"y": "sum(x)"}), "no dimension to work along"),
        ((IDLE, None, "rk4", 1, 0.3), "do not end at 1"),
    ],
)
def test_faults_inside_a_model(arguments, message):
    assert message in refusal(*arguments)


def test_faults_around_a_model():
    assert "such as m.x" in refusal(IDLE, submodels={"y": "m + 1"})
    assert "give it 'dims: [site]'" in refusal({"x": {"initial": 0, "rate": "site"}}, coords={"site": [1, 2]})
    assert "move them all into one" in refusal({"x": {"initial": 0, "rate": "y"}}, submodels={"y": "2 * m.x"})
    assert "step on every one" in refusal(IDLE, coords={"time": [0, 0.3, 4]})
    with pytest.raises(bn.SpecError, match=r"row 2: this lies outside the time span, 0 to 4"):
        decay_seen_at([1, 4.5])
    with pytest.raises(bn.BayesnetError, match="cannot be set"):
        series(model(IDLE, submodels={"y": "final(m.x)"}), "y", **{"m.x": 1})


def test_what_would_pass_in_silence_does_not():
    coarse = model(IDLE, coords={"time": [0, 2, 4]}, submodels={"y": "integral(m.x)"})
    assert "sees only the labels of time" in coarse.warnings[0]
    negative = model({"x": {"initial": 0, "rate": 0, "noise": "-u"}}, parameters={"u": "Uniform(1, 2)"})
    assert np.isnan(series(negative, "final(m.x)"))
