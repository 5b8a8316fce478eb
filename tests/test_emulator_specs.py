"""Emulators as a spec asks for them: from untidy tables, of many outputs, of several fidelities, and chained."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import bayesnet as bn

UNIT = "parameters:\n  a: Uniform(0, 1)\n  b: Uniform(0, 1)\n"
PLAIN = UNIT + "emulators:\n  y: {runs: runs.csv, inputs: [a, b], output: y%s}\n"


def design(count, seed=1):
    return pd.DataFrame(qmc.LatinHypercube(2, rng=seed).random(count), columns=["a", "b"])


def smooth(x):
    return np.sin(4 * x.a) + x.a * x.b**2


def scores(fitted, node, new, truth):
    samples = fitted.predict(node, given=new)
    error = samples.mean("sample").to_numpy() - truth
    return np.sqrt(np.mean(error**2)), np.mean(abs(error) < 1.96 * samples.std("sample").to_numpy())


NEW = 0.02 + 0.96 * design(100, seed=9)


def test_untidy_runs_give_a_sound_emulator_and_say_what_was_done(load):
    runs = design(40).assign(y=lambda x: 1e9 + smooth(x), flat=3.0, k=7.0).astype({"y": object})
    runs = pd.concat(
        [
            runs,
            runs.head(2),
            runs.head(3).assign(y=lambda x: x.y + 0.01),
            design(3, 2).assign(k=7, y=["FAILED", "inf", ""]),
        ]
    )
    diagram = load(
        UNIT + "emulators:\n  e: {runs: runs.csv, inputs: {a: a, b: b, k: 7}, output: [y, flat]}", runs_csv=runs
    )
    fitted = diagram.fit(seed=1)
    error, coverage = scores(fitted, "e.y", NEW, 1e9 + smooth(NEW))
    assert error < 0.02
    assert coverage > 0.85
    assert fitted.predict("e.flat").to_numpy() == pytest.approx(3, abs=1e-6)
    said = " ".join([*fitted.notes, *diagram.warnings])
    for words in ("never vary k", "the same flat", "2 runs repeat", "3 runs disagree", "3 of 48 runs have no"):
        assert words in said


def test_failures_that_gather_are_located_and_scattered_ones_are_not(fit):
    runs = design(100).assign(y=smooth)
    gathered = fit(PLAIN % "", runs_csv=runs.assign(y=runs.y.mask((runs.a > 0.7) & (runs.b < 0.5))))
    assert pytest.approx([0.7, 0.5], abs=0.06) == [
        float(gathered.warnings[0].split(f" {each} ")[1].split()[0].rstrip(".")) for each in ("a >", "b <")
    ]
    assert not fit(PLAIN % "", runs_csv=runs.assign(y=runs.y.mask(runs.index % 11 == 0))).warnings


def test_the_gate_stops_an_overconfident_emulator(load):
    runs = design(60).assign(y=smooth)
    runs.loc[7, "y"] += 3
    with pytest.raises(
        bn.EmulatorError, match=rf"overconfident.*a = {runs.a[7]:.6g}.*median, {runs.y.median():.3f}"[:-1]
    ) as stop:
        load(PLAIN % "", runs_csv=runs).fit(seed=1)
    assert stop.value.check.table.loc["y", "runs"] == 60
    assert "overconfident" in load(PLAIN % ", gate: false").fit(seed=1).predict("y").attrs["warnings"][0]


def test_the_gate_holds_an_accuracy_and_lets_honest_imprecision_pass(load):
    runs = design(12).assign(y=lambda x: np.sin(40 * x.a * x.b))
    assert "imprecise" in load(PLAIN % "", runs_csv=runs).fit(seed=1).warnings[0]
    for accuracy in ("0.1", "{relative_rmse: 0.2}"):
        with pytest.raises(bn.EmulatorError, match="misses its accuracy"):
            load(PLAIN % f", accuracy: {accuracy}").to_pymc()
    assert not load(PLAIN % ", accuracy: 0.1", runs_csv=design(40).assign(y=smooth)).emulate().warnings


def series(x, times=np.linspace(0, 1, 40)):  # noqa: B008
    curves = np.exp(-np.outer(1 + 3 * x.a, times)) * np.cos(np.outer(2 + 6 * x.b, times))
    return pd.DataFrame(
        curves + 0.01 * np.sin(np.outer(300 * x.a, 50 * times)), columns=[f"t{i}" for i in range(len(times))]
    )


def test_a_series_goes_through_a_basis_that_keeps_its_truncation_error_and_calibrates(load, tmp_path):
    runs, truth = design(80), series(pd.DataFrame({"a": [0.3], "b": [0.6]})).iloc[0]
    seen = "".join(f"  at{i}: {{of: curve.t{i}, noise: 0.002, data: [{truth.iloc[i]}]}}\n" for i in (5, 15, 25, 35))
    text = (
        f"{UNIT}emulators:\n  curve: "
        f"{{runs: runs.csv, inputs: [a, b], output: [{', '.join(truth.index)}]}}\nobservations:\n{seen}"
    )
    diagram = load(text, runs_csv=pd.concat([runs, series(runs)], axis=1))
    before = diagram.fit(seed=1, observations=[])
    assert "components" in before.notes[-1]
    results = np.array([scores(before, f"curve.t{i}", NEW[:40], series(NEW[:40])[f"t{i}"]) for i in (3, 20, 39)])
    assert results[:, 0].max() < 0.015
    assert results[:, 1].mean() > 0.88
    assert before.predict("curve.t0").to_numpy() == pytest.approx(1)
    after = diagram.fit(seed=1)
    summary = after.summary()
    assert (abs(summary["mean"] - [0.3, 0.6]) < 3.5 * summary["sd"]).all()
    assert summary["sd"].max() < 0.03
    assert float(after.predict("curve.t15").std()) < 0.0025, "what the data taught of the functions carries over"
    reopened = bn.open_fit(after.save(tmp_path / "fit.nc"))
    assert reopened.predict("curve.t20").to_numpy() == pytest.approx(after.predict("curve.t20").to_numpy(), abs=1e-9)


def test_a_cheaper_simulator_makes_few_dear_runs_go_far(fit):
    def coarse(x):
        return np.sin(9 * x.a) * np.cos(5 * x.b)

    def fine(x):
        return 1.4 * coarse(x) + 0.5 * x.a**2 - 3

    both = (
        UNIT + "emulators:\n  y: {runs: runs.csv, inputs: [a, b], output: y, cheaper: rough}\n  rough: {runs: "
        "rough.csv, inputs: [a, b], output: z}"
    )
    files = {"runs_csv": design(12).assign(y=fine), "rough_csv": design(70, seed=2).assign(z=coarse)}
    error, coverage = scores(fit(both, **files), "y", NEW, fine(NEW))
    assert error < scores(fit(PLAIN % ""), "y", NEW, fine(NEW))[0] / 10
    assert coverage > 0.85


@pytest.mark.parametrize(("sites", "repeats"), [(40, 12), (500, 1)])
def test_a_stochastic_simulator_has_an_emulated_variance(fit, sites, repeats):
    runs = pd.concat([design(sites)] * repeats)
    runs["y"] = smooth(runs) + (0.05 + 0.4 * runs.a) * np.random.default_rng(1).standard_normal(len(runs))
    fitted, given = fit(PLAIN % ", stochastic: true", runs_csv=runs), pd.DataFrame({"a": [0.15, 0.5, 0.85], "b": 0.5})
    assert fitted.predict("y", given).std("sample").to_numpy() == pytest.approx(0.05 + 0.4 * given.a, rel=0.25)
    mean = fitted.predict("y.mean", given)
    assert (abs(mean.mean("sample") - smooth(given)) < 3.5 * mean.std("sample")).all()
    assert mean.std("sample").max() < 0.08
    assert not fitted.warnings


def test_scatter_that_is_not_normal_keeps_its_shape(fit):
    runs = design(600).assign(y=lambda x: (1 + x.a) * np.random.default_rng(1).exponential(size=600))
    scatter = fit(PLAIN % ", stochastic: true", runs_csv=runs).predict("y.scatter")
    # A normal's are -1.64, 0 and 1.64. The upper quantile of 600 runs has a standard error of 0.18.
    assert np.quantile(scatter, [0.05, 0.5, 0.95]) == pytest.approx(-1 - np.log([0.95, 0.5, 0.05]), rel=0.2, abs=0.15)


def test_a_chain_of_emulators_carries_the_first_ones_doubt(fit):
    first = pd.DataFrame({"a": np.linspace(0, 1, 6)}).assign(u=lambda x: np.sin(7 * x.a))
    second = pd.DataFrame({"u": np.linspace(-3, 3, 30)}).assign(v=lambda x: 2 * x.u + np.sin(x.u))
    fitted = fit(
        UNIT
        + "emulators:\n  u: {runs: first.csv, inputs: [a], output: u}\n  v: {runs: second.csv, inputs: [u], output: v}",
        first_csv=first,
        second_csv=second,
    )
    u, v = (fitted.predict(each, {"a": [0.3]}).to_numpy() for each in "uv")
    assert u.std() > 0.01
    assert v[abs(u) < 3] == pytest.approx((2 * u + np.sin(u))[abs(u) < 3], abs=1e-3)


def test_a_logged_emulator_stays_positive_is_calibrated_quickly_and_can_be_valued(fit):
    runs = design(40).assign(y=lambda x: np.exp(5 * x.a + np.sin(6 * x.b)))
    text = (
        PLAIN % ", transform: log" + "observations:\n  seen: {of: y, noise: 0.5, data: {y: %s, b: %s}, given: {b: b}}"
    )
    settings = np.linspace(0.05, 0.95, 30)
    fitted = fit(text % (np.exp(2 + np.sin(6 * settings)).tolist(), settings.tolist()), runs_csv=runs)
    assert "tempering" in fitted.notes[0]
    assert fitted.summary().loc["a", "mean"] == pytest.approx(0.4, abs=0.005)
    few = fit(
        PLAIN % ", transform: log" + "decisions:\n  act: [0, 1]\nutilities:\n  gain: act * (y - 40)",
        runs_csv=runs.head(6),
    )
    assert few.predict("y").min() > 0
    assert set(few.rank_information().table.index) == {"a", "b", "y"}
    assert few.value_of_information("y").value < few.value_of_information().value
