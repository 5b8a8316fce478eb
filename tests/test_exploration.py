"""Ensembles, scenario discovery, search and robust choice, on problems whose answers are plain."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracles import ROOT

import bayesnet as bn
from bayesnet.exploration.evolution import not_dominated

BOX = """
parameters:
  a: {range: [0, 1]}
  b: {range: [0, 1]}
  idle: {range: [0, 1]}
  form: {states: [mild, harsh, "=odd"], probs: [0.4, 0.4, 0.2]}
submodels:
  bad: a > 0.6 and b < 0.5 and form != "mild"
  root: sqrt(a - 0.1)
"""
STOCK = """
parameters: {demand: {range: [0, 10]}}
decisions: {stock: {range: [0, 10]}}
losses: {cost: "max(stock - demand, 3 * (demand - stock))"}
"""
GROWTH = """
parameters: {rate: {range: [0.5, 1]}, sign: {states: [-1, 1], probs: [0.3, 0.7]}}
dynamics:
  m:
    time: {start: 0, stop: 2, step: 0.1}
    method: rk4
    stocks: {x: {initial: 1, rate: sign * rate * x}}
submodels: {last: final(m.x)}
"""


@pytest.mark.parametrize("method", ["prim", "cart"])
def test_a_box_is_found(load, method):
    box = load(BOX).explore(6_000, seed=1, outcomes="bad").discover("bad", 0.98, method=method)
    assert box.limits["a"][0] == pytest.approx(0.6, abs=0.02)
    assert box.limits["b"][1] == pytest.approx(0.5, abs=0.02)
    assert set(box.limits) == {"a", "b", "form"}
    assert "mild" not in box.limits["form"]
    assert min(box.density, box.coverage) > 0.94


def test_rotation_finds_a_slanted_region(load):
    runs = load(BOX).explore(6_000, seed=1, outcomes="a + b")
    plain, rotated = (runs.discover("a + b > 1.2", 0.97, method=each) for each in ("prim", "rotated"))
    assert rotated.coverage > 0.9 > 0.7 > plain.coverage
    assert plain.trajectory["coverage"].is_monotonic_decreasing
    assert plain.at(0).coverage == 1


def test_a_box_in_noise_is_not_believed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((600, 20))).add_prefix("x").assign(y=rng.random(600))
    box = bn.RunTable.read(table, "y").discover("y > 0.7", 0.8)
    assert box.density == pytest.approx(0.3, abs=3 * box.density_se)
    assert "No box reaches" in box.warnings[0]


def test_failed_runs_are_counted_and_located(load):
    runs = load(BOX).explore(4_000, seed=1)
    assert len(runs.failures) == (runs.table["a"] < 0.1).sum() == runs.summary.loc["root", "failed"]
    assert f"{len(runs.failures)} of 4,000" in runs.warnings[0]
    assert "where a ≤ 0.1" in runs.warnings[0]
    assert any("averages evenly" in each for each in runs.warnings)
    assert any("were left out" in each for each in runs.discover("root > 0.8").warnings)
    stress = runs.stress("a + b > 1.999")
    assert stress.table.loc["a + b > 1.999", "corners"] == 2
    assert np.isnan(runs.replay(stress.table.loc["root is not finite", "first_run"])["root"])


def test_a_run_is_the_same_world_in_any_ensemble(load):
    few, many = (load(GROWTH).explore(count, seed=1) for count in (50, 20_000))
    assert few.table.equals(many.table[:50])
    assert many.replay(17_001)["m.x"][-1] == many.table.loc[17_001, "last"] == many.series("m.x", [17_001])[0, 0, -1]


def test_a_cluster_gives_the_same_runs(load):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, host="127.0.0.1", processes=False, protocol="tcp", dashboard_address=None
    ) as cluster:
        there = load(GROWTH).explore(17_000, seed=1, scheduler=cluster.scheduler_address)
    assert there.table.equals(load(GROWTH).explore(17_000, seed=1).table)


def test_envelopes_clusters_and_representatives(load):
    runs = load(GROWTH).explore(4_000, seed=1)
    last = runs.envelope("m.x").bands.sel(time=2).squeeze()
    assert last.sel(statistic=["min", "max"]).to_numpy() == pytest.approx(np.exp([-2, 2]), rel=0.01)
    assert runs.envelope("m.x > 1").table["mean"].iloc[-1] == pytest.approx(0.7, abs=0.03)
    clusters = runs.cluster("m.x")
    assert (clusters.labels == 1).tolist() == (runs.table["sign"] == -1).tolist()
    assert runs.discover(clusters.labels == 1).limits == {"sign": (-1, -1)}
    few = runs.representatives(8).table
    assert few["share"] @ few["last"] == pytest.approx(runs.table["last"].mean(), rel=0.02)
    risk = runs.risk_envelope("rate")
    assert risk["rate"].to_numpy() == pytest.approx(1 - risk.index.to_numpy() / 2, abs=0.015)


def test_a_forest_ranks_the_factors(load):
    table = load(BOX).explore(3_000, seed=1, outcomes="bad").rank_factors("2 * a + b")
    assert table["importance"][["a", "b", "idle"]].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.1)


def test_search_finds_the_extreme_and_the_front():
    spec = {"coords": {"site": ["x", "y"]}, "parameters": {"a": {"range": [-1, 2], "dims": "site"}}}
    runs = bn.Diagram.from_dict(spec).explore(100, seed=1, outcomes="sum(a)")
    assert runs.search(maximise='a["x"] - (a["y"] - 0.3) ** 2').best == pytest.approx(
        {"a[x]": 2, "a[y]": 0.3}, abs=0.005
    )
    front = runs.search(minimise=["sum(a ** 2)", "sum((a - 1) ** 2)"]).table
    assert len(front) == 40
    assert np.sqrt(front.iloc[:, 2:]).sum(axis=1).to_numpy() == pytest.approx(2**0.5, abs=0.02)


def test_each_measure_of_robustness_has_its_own_best(load):
    runs = load(STOCK).explore(8_000, seed=1, policies=[{"stock": each} for each in (1, 5, 7.5, 10)])
    found = runs.robustness(satisfice="cost < 9 and stock < 6")
    assert found.table["mean"].tolist() == pytest.approx([12.2, 5, 3.75, 5], abs=4 * found.table["mean_se"].max())
    assert found.table["worst_case"].tolist() == pytest.approx([27, 15, 7.5, 10], abs=0.05)
    assert found.table["greatest_regret"].tolist() == pytest.approx([27, 15, 7.5, 9], abs=0.05)
    assert found.table["satisficing"].tolist() == pytest.approx([0.4, 0.8, 0, 0], abs=0.02)
    assert (found.best["mean"], found.best["satisficing"]) == ({"stock": 7.5}, {"stock": 5})


def test_optimising_keeps_to_constraints_and_is_judged_afresh(load):
    found = load(STOCK).explore(2_000, seed=1).optimise(samples=2_000)
    assert found.best["stock"] == pytest.approx(7.5, abs=0.3)
    assert found.gain == pytest.approx(1.25, abs=4 * found.gain_se + 0.02)
    limited = load(STOCK + "constraints: {room: stock <= 4}").explore(500, seed=1)
    assert limited.optimise(by="worst").best["stock"] == pytest.approx(4, abs=0.05)
    assert limited.robustness().best["mean"] == {"stock": 0}


@given(arrays(int, st.tuples(st.integers(1, 30), st.integers(1, 3)), elements=st.integers(0, 4)))
@settings(max_examples=50, deadline=None, derandomize=True)
def test_the_front_is_what_nothing_beats(scores):
    rows = set(map(tuple, scores))
    front = {row for row in rows if not any(other != row and np.less_equal(other, row).all() for other in rows)}
    assert sorted(map(tuple, scores[not_dominated(scores)])) == sorted(front)


def test_the_command_asks_every_question(load, command, tmp_path):
    load(GROWTH + "decisions: {size: [1, 2]}\nlosses: {miss: abs(size - last)}")
    asked = "--discover last>3 --rank last --risk miss --envelope m.x --cluster m.x --representatives 3 --robust"
    asked += " --search --optimise --stress m.x<0 --replay 3 --option size=1 --samples 600 --seed 1"
    code, text = command("explore", tmp_path / "spec.yaml", *asked.split(), "--plot", tmp_path / "p.png")
    assert (code, len(list(tmp_path.glob("p_*.png")))) == (0, 6), text
    code, text = command("explore", tmp_path / "spec.yaml", *asked.split(), "--json")
    assert json.loads(text)["optimise"]["points"] == [{"size": 2}]


def test_the_saved_table_keeps_labels_as_text_and_can_be_explored(load, command, tmp_path):
    load(BOX)
    assert command("explore", tmp_path / "spec.yaml", "--samples", 2_000, "--out", tmp_path / "runs.csv")[0] == 0
    assert set(pd.read_csv(tmp_path / "runs.csv")["form"]) == {"mild", "harsh", "'=odd"}
    code, text = command("explore", tmp_path / "runs.csv", "--outcome", "bad", "--outcome", "root", "--discover", "bad")
    assert (code, "give no finite root" in text, "b ≤ 0." in text) == (0, True, True), text
    assert "is there already" in command("explore", tmp_path / "spec.yaml", "--out", tmp_path / "runs.csv")[1]


def test_a_parameter_with_many_labels_is_among_the_factors_or_is_said_not_to_be():
    def ranked(sites):
        parameters = {"a": {"distribution": "Normal(0, 1)", "dims": "site"}, "b": "Normal(0, 1)"}
        spec = {"coords": {"site": list(range(sites))}, "parameters": parameters, "submodels": {"y": "a[3] + b / 10"}}
        return bn.Diagram.from_dict(spec).explore(2_000, seed=1).sensitivity("y")

    assert (ranked(60).index[0], ranked(60).warnings) == ("a[3]", [])
    assert "no column for a" in ranked(400).warnings[0]


def test_a_sorted_table_with_named_rows_is_represented_whole():
    x = np.sort(np.random.default_rng(0).normal(size=30_000))
    runs = bn.RunTable.read(pd.DataFrame({"name": [f"run{i}" for i in range(len(x))], "x": x, "y": x}), "y")
    assert list(runs.factor_values) == ["x"]
    assert sorted(runs.representatives(3).table["x"]) == pytest.approx([-1.2, 0, 1.2], abs=0.15)


def test_the_report_explores_what_it_advises():
    limit = {"c": {"formula": "d >= p + q", "probability": 0.9}}
    spec = {"parameters": {"p": {"range": [0, 100]}, "q": "Normal(0, 10)"}, "decisions": {"d": {"range": [0, 150]}}}
    for seed in (1, 2):
        found = (
            bn.Diagram.from_dict(spec | {"constraints": limit, "losses": {"l": "d + p / 10"}}).fit(seed=seed).findings
        )
        assert found.exploration["robustness under l"].best["mean"] == found.choices[0].best
    staged = bn.load(ROOT / "specs/stages.yaml").set(worth={"range": [-8, 10]}).fit(seed=1).findings
    assert not staged.exploration
    assert "later decisions" in staged.notes[-1]
