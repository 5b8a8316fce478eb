"""What was stored in each format still opens whole."""

import json
import shutil

import pytest
from oracles import ROOT

import bayesnet as bn

DATA = ROOT / "tests" / "data"


def stored(name):
    return json.loads((DATA / f"{name}.json").read_text(encoding="utf-8"))


def test_a_fit_of_format_1():
    fit, was = bn.open_fit(DATA / "format_1.nc"), stored("format_1")
    assert fit.idata["posterior"]["stiffness"].to_numpy().mean() == was["stiffness"]
    assert fit.decide().best == was["best"]
    assert fit.predict("sag").mean("sample").to_numpy() == pytest.approx(was["sag"], abs=1e-3)


def test_a_fit_of_format_2():
    fit, was = bn.open_fit(DATA / "format_2.nc"), stored("format_2")
    assert fit.idata["posterior"]["beam.stiffness"].to_numpy().mean() == pytest.approx(was["stiffness"], rel=1e-12)
    assert fit.decide().best == was["best"]
    assert fit.predict("real").mean("sample").to_numpy() == pytest.approx(was["real"], abs=1e-3)


def test_simulator_runs_of_format_1(tmp_path):
    folder = shutil.copytree(DATA / "runs_1", tmp_path / "runs")
    assert bn.load(folder / "spec.yaml").emulate().table["runs"].item() >= 20
    assert (folder / "runs.csv").read_bytes() == (DATA / "runs_1" / "runs.csv").read_bytes()


def test_a_filter_of_format_1():
    state, was = bn.open_filter(DATA / "filter_1.nc"), stored("filter_1")
    assert float(state.filtered["river.level"].mean()) == pytest.approx(was["level"], rel=1e-12)
    assert state.scores().table["log_score"].item() == pytest.approx(was["log_score"], rel=1e-12)
    assert state.setting.taken["release"][99] == was["release"]
    assert state.update({"gauge": {"year": [1971], "flow": [800]}}).now == 1971
