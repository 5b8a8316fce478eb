"""Filters, smoothers, scores and updates, against the Kalman filter."""

import json
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import ROOT, kalman
from scipy import stats
from scipy.signal import lfilter

import bayesnet as bn
from bayesnet.assimilation import storage, updates

DATA = np.array([0.4, 1.9, np.nan, 2.2, 4.1, np.nan, np.nan, 3.9, 5.5, 4.6, 6.8])
MOVE, SEEN = np.array([[0.9, 1], [0, 1]]), np.array([1.0, 0])


def drifting(rows=None, scale=1, noise=0.5, **sections):
    """A stock that leaks, and is fed by an unknown drift."""
    rows = pd.DataFrame({"t": range(11), "y": DATA}).dropna() if rows is None else rows
    stock = {"initial": "first", "rate": "drift - 0.1 * x", "noise": noise}
    observation = {"of": f"{scale} * m.x", "noise": 0.7 * scale, "column": "y", "at": {"time": "t"}}
    return bn.Diagram.from_dict(
        {
            "parameters": {"first": "Normal(0, 2)", "drift": "Normal(0, 1)"},
            "dynamics": {"m": {"time": {"start": 0, "stop": 14, "step": 1}, "method": "euler", "stocks": {"x": stock}}},
            "observations": {"gauge": observation | {"data": rows.assign(y=rows["y"] * scale)}},
        }
        | sections
    )


def exact(data=DATA):
    return kalman(MOVE, np.diag([0.25, 0]), SEEN, 0.49, np.zeros(2), np.diag([4.0, 1]), data)


def assert_matches(states, moments, effective):
    for index, name in enumerate(["m.x", "drift"]):
        mean, sd = np.transpose([(each[index], spread[index, index] ** 0.5) for each, spread in moments])
        assert abs((states[name].mean("sample") - mean) / sd).max() < 4 / effective**0.5
        assert states[name].std("sample").to_numpy() == pytest.approx(sd, rel=3 / effective**0.5)


@pytest.mark.parametrize(
    ("method", "members", "effective"),
    [("enkf", 10_000, 3_000), ("square_root", 10_000, 3_000), ("particle", 40_000, 2_000), ("variational", 1_000, 400)],
)
def test_filters_match_the_kalman_filter(method, members, effective):
    result = drifting().assimilate(method, members, seed=1)
    assert_matches(result.filtered, exact()[0], effective)
    assert result.scores().rows["log_score"].to_numpy() == pytest.approx(exact()[2], abs=8 / min(members, 4_000) ** 0.5)
    assert not result.warnings


@pytest.mark.parametrize(("method", "members", "effective"), [("ies", 10_000, 2_000), ("rml", 1_500, 1_500)])
def test_smoothers_match_the_kalman_smoother(method, members, effective):
    result = drifting().assimilate(method, members, seed=1)
    assert_matches(result.smoothed, exact()[1], effective)
    assert not result.warnings


@given(st.integers(1, 9), st.integers(3, 7), st.integers(0, 99))
@settings(max_examples=30, deadline=None, derandomize=True)
def test_both_updates_are_exact_for_the_ensembles_own_moments(rows, members, seed):
    rng = np.random.default_rng(seed)
    state, seen, data = rng.normal(size=(3, members)), rng.normal(size=(rows, 3)), rng.normal(size=rows)
    covariance = np.cov(state)
    gain = covariance @ seen.T @ np.linalg.inv(seen @ covariance @ seen.T + np.eye(rows))
    moved = updates.rotated(updates.square_root(state, seen @ state, data), rng)
    assert moved.mean(axis=1) == pytest.approx(state.mean(axis=1) + gain @ (data - seen @ state.mean(axis=1)))
    assert np.cov(moved) == pytest.approx(covariance - gain @ seen @ covariance, abs=1e-9)
    errors = rng.normal(size=(rows, members))
    assert updates.perturbed(state, seen @ state, data, errors) == pytest.approx(
        state + gain @ (data[:, None] + errors - seen @ state)
    )


def test_rows_between_labels_agree_with_calibration():
    diagram = drifting(pd.DataFrame({"t": [0.5, 2.25, 2.75, 3], "y": [1, 2, 2.6, 3]}))
    fitted, now = (
        diagram.fit(seed=1).predict("m.x").sel(time=3),
        diagram.assimilate(members=20_000, seed=1).table.loc["m.x"],
    )
    assert [now["mean"], now["sd"]] == pytest.approx([float(fitted.mean()), float(fitted.std())], abs=0.035)


@pytest.mark.parametrize("method", ["enkf", "square_root", "particle", "ies"])
def test_neither_units_nor_the_order_of_rows_matter(method):
    shuffled = pd.DataFrame({"t": range(11), "y": DATA}).dropna().sample(frac=1, random_state=0)
    plain, other = (each.assimilate(method, 500, seed=1).table for each in (drifting(), drifting(shuffled, 1e-9)))
    assert other.to_numpy() == pytest.approx(plain.to_numpy(), abs=1e-7)


def test_forecasts_from_now_and_from_the_past():
    result = drifting().assimilate(members=20_000, seed=1)
    for start, data in ((None, [*DATA, *[np.nan] * 4]), (4, [*DATA[:5], *[np.nan] * 10])):
        ahead, (mean, covariance) = result.forecast("2 * m.x", start=start).sel(time=14), exact(data)[0][-1]
        assert float(ahead.mean()) == pytest.approx(2 * mean[0], abs=0.05 * 2 * covariance[0, 0] ** 0.5)
        assert float(ahead.std()) == pytest.approx(2 * covariance[0, 0] ** 0.5, rel=0.03)


def test_scores_match_their_closed_forms():
    result = drifting(pd.DataFrame({"t": [0], "y": [4.0]})).assimilate(members=4_000, seed=1)
    row, sd = result.scores().rows.iloc[0], 4.49**0.5
    z, edge = 4 / sd, stats.norm.ppf(0.95) * sd
    assert row.crps == pytest.approx(
        sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5), abs=0.12
    )
    assert row.interval_score == pytest.approx(2 * edge + 20 * (4 - edge), abs=4)
    assert row["rank"] == pytest.approx(stats.norm.cdf(z), abs=0.015)
    assert result.scores("gauge > 3").rows["crps"].item() == pytest.approx(stats.norm.cdf(3 / sd) ** 2, abs=0.03)


def nile(noise):
    stock = {"initial": "first", "rate": 0, "noise": noise}
    block = {"time": {"start": 1871, "stop": 1970, "step": 1}, "method": "euler", "stocks": {"level": stock}}
    gauge = {"of": "river.level", "noise": 123, "data": "nile.csv", "column": "flow", "at": {"time": "year"}}
    spec = {
        "parameters": {"first": "Normal(1100, 200)"},
        "dynamics": {"river": block},
        "observations": {"gauge": gauge},
    }
    return bn.Diagram.from_dict(spec, ROOT / "case_studies" / "reservoir").assimilate(seed=1)


def test_two_specs_are_told_apart_by_their_scores():
    assert nile(38).scores().table.loc["gauge", "log_score"] == pytest.approx(6.39, abs=0.02)
    assert "the first is better" in nile(38).compare(nile(300)).headline
    with pytest.raises(bn.BayesnetError, match="same rows"):
        nile(38).compare(drifting().assimilate(seed=1))


def test_a_filter_says_when_it_is_lost_or_collapses():
    jump = pd.DataFrame({"t": range(12), "y": [0, 0, 0, 0, 0, 0, 0, 0, 6, 6, -6, -6]})
    assert "lost track" in drifting(jump, noise=0.01).assimilate(seed=1).warnings[0]
    assert any("collapsed" in each for each in drifting(jump, noise=0.01).assimilate("particle", seed=1).warnings)


def test_localising_keeps_distant_noise_out():
    spec = {
        "coords": {"place": {"stop": 29}},
        "parameters": {"first": {"distribution": "Normal(0, 1)", "dims": "place"}},
        "dynamics": {
            "m": {
                "time": {"start": 0, "stop": 1, "step": 1},
                "method": "euler",
                "stocks": {"x": {"initial": "first", "rate": 0}},
            }
        },
        "observations": {"o": {"of": "m.x", "noise": 0.1, "data": [3], "at": {"time": 0, "place": 0}}},
    }
    diagram = bn.Diagram.from_dict(spec)
    prior = bn.Diagram.from_dict(spec | {"observations": {}}).assimilate(members=20, seed=1).table["mean"]
    moved = diagram.assimilate("square_root", 20, seed=1, localise={"place": 1}, wrap=True).table["mean"] - prior
    assert abs(moved[[f"m.x[{each}]" for each in range(4, 27)]]).max() < 1e-12
    assert abs(moved["m.x[29]"]) > 1e-3
    assert moved["m.x[0]"] + prior["m.x[0]"] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(("method", "off"), [("particle", 0.5), ("ies", 1)])
def test_an_outbreaks_parameters_are_learned_from_counts(method, off):
    diagram = bn.load(ROOT / "specs" / "outbreak.yaml")
    fitted = diagram.fit(seed=1).predict("transmission")
    found = diagram.assimilate(method, 5_000, seed=1).table.loc["transmission"]
    assert found["mean"] == pytest.approx(float(fitted.mean()), abs=off * float(fitted.std()))
    assert found["sd"] == pytest.approx(float(fitted.std()), rel=off / 2)


def test_a_linear_update_of_an_outbreak_says_that_it_is_rough():
    result = bn.load(ROOT / "specs" / "outbreak.yaml").assimilate(seed=1, positive="school.ill")
    assert any("far from normal" in each for each in result.warnings)
    assert result.filtered["school.ill"].min() >= 0


def test_an_update_is_the_run_over_all_rows_and_counts_each_once(tmp_path):
    rows = pd.DataFrame({"t": range(11), "y": DATA}).dropna()
    first = bn.open_filter(drifting(rows.iloc[[0, 1, 3]]).assimilate(seed=1).save(tmp_path / "state.nc"))
    rows[::-1].rename(columns=str.upper).to_csv(tmp_path / "all.csv", index=False, sep=";", decimal=",")
    updated, whole = first.update({"gauge": tmp_path / "all.csv"}), drifting().assimilate(seed=1)
    assert updated.filtered.equals(whole.filtered)
    assert updated.notes == ["'gauge' has 5 new rows. 3 were there already, and count once."]
    assert updated.update({"gauge": rows}).filtered.equals(whole.filtered)
    assert updated.scores().rows["log_score"].tolist() == whole.scores().rows["log_score"].tolist()
    with pytest.raises(bn.BayesnetError, match=r"already has 0\.4 at t = 0"):
        updated.update({"gauge": {"t": [0], "y": [0.5]}})
    with pytest.raises(bn.SpecError, match="outside the time span"):
        updated.update({"gauge": {"t": [15], "y": [0.5]}})


def test_an_interrupted_update_leaves_the_saved_filter_whole(tmp_path, command, monkeypatch):
    saved = drifting().assimilate(seed=1).save(tmp_path / "state.nc")
    before = saved.read_bytes()
    (tmp_path / "new.csv").write_text("t,y\n11,7\n")

    def interrupted(_, path, **__):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(storage.xr.Dataset, "to_netcdf", interrupted)
        assert command("update", saved, "--data", f"gauge={tmp_path / 'new.csv'}")[0] == 130
    assert saved.read_bytes() == before
    assert command("update", saved, "--data", f"gauge={tmp_path / 'new.csv'}")[0] == 0
    assert bn.open_filter(saved).now == 11


MEAN = """
parameters: {level: "Normal(0, 1)"}
observations: {seen: {of: level, noise: 1, data: {y: [-0.2, 0.1, -0.1]}, column: y}}
decisions: {bet: [0, 1]}
utilities: {gain: bet * level}
"""


@pytest.mark.parametrize(("new", "how"), [([0.7], "reweighed"), ([4.0, 5.0, 6.0], "fitted again")])
def test_a_fit_is_updated_and_says_that_the_decision_changes(fit, tmp_path, new, how):
    update = bn.open_fit(fit(MEAN).save(tmp_path / "fit.nc")).update({"seen": {"y": new}})
    assert (how in update.headline, update.changed) == (True, ["gain"])
    level = bn.open_fit(update.fit.save(tmp_path / "fit.nc")).predict("level")
    assert float(level.mean()) == pytest.approx((sum(new) - 0.2) / (4 + len(new)), abs=0.035)
    assert float(level.std()) == pytest.approx((4 + len(new)) ** -0.5, rel=0.06)
    assert "0 new rows" in update.fit.update({"seen": {"y": [*new, -0.2, 0.1, -0.1]}}).headline
    with pytest.raises(bn.BayesnetError, match="may or may not be new"):
        update.fit.update({"seen": {"y": new}})


PATIENTS = "parameters: {p: 'Beta(1, 1)'}\nobservations: {cured: {likelihood: Bernoulli(p=p), data: %s}}"


def test_rows_that_could_repeat_by_chance_are_not_dropped_on_a_guess(fit, command, tmp_path):
    first = fit(PATIENTS % [0, 1, 0, 0, 0])
    for batch in ([1, 0, 0, 1, 0, 0, 0, 1], [0, 1, 0, 0, 0], [0, 1, 0, 0, 0, 1, 1, 0]):
        with pytest.raises(bn.BayesnetError, match="whole=False or --no-whole"):
            first.update({"cured": batch})
    assert "3 new rows" in first.update({"cured": batch}, whole=True).headline
    with pytest.raises(bn.BayesnetError, match="lacks 3 of the rows"):
        first.update({"cured": [0, 1]}, whole=True)
    first.save(saved := tmp_path / "fit.nc")
    (tmp_path / "batch.csv").write_text(first.diagram.spec.document.data["observations"]["cured"]["column"] + "\n1\n0")
    assert "2 new rows" in command("update", saved, "--data", f"cured={tmp_path / 'batch.csv'}", "--no-whole")[1]
    assert float(bn.open_fit(saved).predict("p").mean()) == pytest.approx(3 / 9, abs=0.02)
    many = [0, 1, 1, 0, 1, 0, 0, 0] * 4
    assert "2 new rows" in fit(PATIENTS % many).update({"cured": [*many, 1, 0]}).headline


def test_each_file_of_an_update_joins_the_provenance(fit, tmp_path):
    fitted, today, digests = fit(MEAN), tmp_path / "today.csv", []
    for value in (0.3, 0.4):
        today.write_text(f"y\n{value}")
        digests.append(sha256(today.read_bytes()).hexdigest())
        fitted = bn.open_fit(fitted.update({"seen": today}).fit.save(tmp_path / "fit.nc"))
    assert list(fitted.provenance["inputs"]) == ["spec.yaml", "today.csv", "today.csv (2)"]
    assert list(fitted.provenance["inputs"].values())[1:] == digests


def test_what_a_filter_cannot_follow_is_refused(load):
    with pytest.raises(bn.BayesnetError, match="no 'dynamics'"):
        load(MEAN).assimilate()
    summed = {"o": {"of": "cumsum(m.x)", "noise": 1, "data": [1], "at": {"time": 2}}}
    with pytest.raises(bn.BayesnetError, match="looks across time"):
        drifting(observations=summed).assimilate()


def test_the_command(tmp_path, command):
    for name, noise in (("a", 0.5), ("b", 3)):
        drifting(noise=noise).to_yaml(tmp_path / f"{name}.yaml")
    asked = ("assimilate", tmp_path / "a.yaml", "--seed", 1, "--forecast", "m.x", "--compare", tmp_path / "b.yaml")
    code, text = command(*asked, "--plot", tmp_path / "p.png", "--out", tmp_path / "state.nc")
    assert (code, len(list(tmp_path.glob("p_*.png")))) == (0, 4), text
    found = json.loads(command("assimilate", tmp_path / "state.nc", "--forecast", "m.x", "--json")[1])
    assert (found["states"]["now"], len(found["forecast"]["table"])) == (10, 5)


@pytest.mark.parametrize("learned", ["stock", "rows", "factor"])
def test_the_default_filter_learns_a_noise(learned):
    rng, grid = np.random.default_rng(0), np.linspace(0.1, 0.7, 61)
    data = lfilter([0.3], [1, -0.9], rng.normal(size=80)) + rng.normal(0, 0.3, 80)
    stock, rows = (0.3, grid) if learned == "rows" else (grid, 0.3)
    mean, variance, log_weights = 0, 4, -(grid**2) / 2
    for each in data:
        total = variance + rows**2
        log_weights = log_weights + stats.norm.logpdf(each, mean, total**0.5)
        mean, variance = 0.9 * (mean + variance / total * (each - mean)), 0.81 * variance * rows**2 / total + stock**2
    weights = np.exp(log_weights - log_weights.max())
    centre, sd = np.average(grid, weights=weights), np.cov(grid, aweights=weights, ddof=0) ** 0.5

    own = {"stock": {"noise": "s"}, "rows": {"noise": 0.3}, "factor": {"next": "0.9 * x + s * gust"}}[learned]
    stocks = {"x": {"initial": "first", "next": "0.9 * x"} | own}
    seen = {"of": "m.x", "data": {"t": list(range(80)), "y": data.tolist()}, "column": "y", "at": {"time": "t"}}
    diagram = bn.Diagram.from_dict(
        {
            "parameters": {"first": "Normal(0, 2)", "s": "HalfNormal(1)"},
            "chances": {"gust": {"distribution": "Normal(0, 1)", "dims": "time"}},
            "dynamics": {"m": {"time": {"start": 0, "stop": 80, "step": 1}, "method": "discrete", "stocks": stocks}},
            "observations": {"o": seen | {"noise": "s" if learned == "rows" else 0.3}},
        }
    )
    result = diagram.assimilate(seed=1)
    assert result.table.loc["s", "mean"] == pytest.approx(centre, abs=sd / 2)
    assert result.table.loc["s", "sd"] == pytest.approx(sd, rel=0.25)
    assert float(result.forecast("m.x").sel(time=80).std()) == pytest.approx(
        np.average(variance, weights=weights) ** 0.5, rel=0.08
    )
    assert not result.warnings
    assert "'s' sets a spread" in diagram.assimilate(members=50, seed=1).warnings[0]


def watched(stock, times, values, noise, step, method="euler", flows=None):
    """With a label at each whole time."""
    block = {"time": {"start": 0, "stop": 10, "step": step}, "method": method, "stocks": {"x": stock}}
    data = {"t": np.asarray(times).tolist(), "y": np.asarray(values).tolist()}
    return bn.Diagram.from_dict(
        {
            "coords": {"time": {"stop": 10, "step": 1}},
            "parameters": {"first": "Normal(0, 2)", "k": "LogNormal(log(0.5), 0.1)"},
            "dynamics": {"m": block | {"flows": flows or {}}},
            "observations": {"o": {"of": "m.x", "noise": noise, "data": data, "column": "y", "at": {"time": "t"}}},
        }
    )


def test_rows_between_labels_meet_the_state_at_their_own_time():
    times, values = np.array([0.5, 1.5, 2, 2.25, 2.75, 3.5]), np.array([1, 2, 2.2, 2.5, 3, 2])
    walk = {"initial": "first", "rate": 0, "noise": 1}
    gain = np.linalg.solve(4 + np.minimum.outer(times, times) + 0.05**2 * np.eye(6), 4 + times)
    result = watched(walk, times, values, 0.05, 0.25).assimilate(members=10_000, seed=1)
    now = result.table.loc["m.x"]
    assert [now["mean"], now["sd"]] == pytest.approx([gain @ values, (8 - gain @ (4 + times)) ** 0.5], abs=0.025)
    assert not result.warnings
    assert "Shorten the step" in watched(walk, times, values, 0.05, 1).assimilate(seed=1).warnings[0]
    assert "closer ones" in watched(walk, times, values, 0.05, 0.25).assimilate("ies", seed=1).warnings[-1]


def test_a_filter_and_its_forecast_say_when_the_step_is_too_long():
    times, decay = np.arange(1, 9), {"initial": 100, "rate": "-k * x"}
    late = {"late": {"delay": "x", "time": 2, "order": "fixed"}}
    rough, fine = (
        watched(decay, times, 100 * np.exp(-0.5 * times), 1, *each, late).assimilate(seed=1)
        for each in ((1, "euler"), (0.1, "rk4"))
    )
    assert "would move the posterior" in rough.warnings[-1]
    assert "too long for 'm.x'" in rough.forecast("m.x").attrs["warnings"][-1]
    assert fine.table.loc["k", "mean"] == pytest.approx(0.5, abs=0.005)
    assert not fine.forecast("m.late").attrs["warnings"]
