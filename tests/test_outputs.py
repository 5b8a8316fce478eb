"""Saved fits, the report, the drawing and the commands."""

import json
import re
import shutil

import arviz as az
import numpy as np
import pytest
import xarray as xr
from oracles import ROOT

import bayesnet as bn
from bayesnet.numbers import rounded, with_error

FIRST, BEAM = ROOT / "specs/first.yaml", ROOT / "specs/emulator.yaml"


def test_each_example_runs_cleanly_and_reopens_with_the_same_answers(command, tmp_path, example):
    code, printed = command("run", example, "--out", tmp_path, "--seed", 1)
    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert (code, [each for each in results["warnings"] if "constraints allow now" not in each]) == (0, []), printed
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<svg" in page
    assert not re.search(r"(src|href)=[\"']?(https?:)?//", page)
    reopened = bn.open_fit(tmp_path / "fit.nc")
    assert {name: reopened.decide(name).expected for name in results["decisions"]} == {
        name: each["expected"] for name, each in results["decisions"].items()
    }


def test_the_levee_study_has_criteria_that_disagree():
    compared = bn.load(ROOT / "case_studies/levee/levee.yaml").fit(seed=1).compare()
    assert [each.best["height"] for each in compared.choices.values()] == [1.5, 3, 2]
    assert not compared.warnings


@pytest.mark.parametrize("team", ["hydrology", "hydraulics", "economics"])
def test_each_module_of_the_levee_study_stands_alone(team):
    assert not bn.load(ROOT / f"case_studies/levee/{team}.yaml").warnings


def test_a_saved_fit_needs_no_other_file_and_holds_no_unused_column(tmp_path):
    folder = shutil.copytree(BEAM.parent, tmp_path / "work")
    tests = folder / "data/simulated_beam_tests.csv"
    tests.write_text("".join(f"{line},confidential\n" for line in tests.read_text().splitlines()))
    fit = bn.load(folder / BEAM.name).fit(seed=1, draws=100)
    path = fit.save(tmp_path / "fit.nc")
    shutil.rmtree(folder)
    reopened = bn.open_fit(path)
    xr.testing.assert_identical(
        reopened.predict("sag", given={"load": [2.5, 9]}), fit.predict("sag", given={"load": [2.5, 9]})
    )
    assert b"confidential" not in reopened.save(path).read_bytes()
    assert az.summary(az.from_netcdf(path)).loc["stiffness", "mean"] == pytest.approx(
        fit.summary().loc["stiffness", "mean"], abs=0.01
    )


def test_the_fewest_draws_still_give_a_report(command, tmp_path):
    assert command("run", FIRST, "--out", tmp_path, "--seed", 1, "--draws", 20, "--chains", 1)[0] == 0
    checks = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["checks"]
    assert checks["leave_one_out"]["table"][0]["unreliable_rows"] == 4


def test_a_failed_run_leaves_earlier_output_whole(command, tmp_path, monkeypatch):
    command("run", FIRST, "--out", tmp_path, "--seed", 1)
    before = {each.name: each.read_bytes() for each in tmp_path.iterdir()}

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bayesnet.report.page.render", interrupt)
    assert command("run", FIRST, "--out", tmp_path, "--seed", 2)[0] == 130
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_later_commands_take_a_saved_fit_and_give_json(command, tmp_path):
    saved = tmp_path / "fit.nc"
    assert "stiffness" in command("fit", BEAM, "--out", saved, "--seed", 1, "--draws", 256)[1]
    fit = bn.open_fit(saved)

    def answer(*arguments):
        assert command(*arguments)[0] == 0
        return json.loads(command(*arguments, "--json")[1])

    rows = answer("predict", saved, "sag", "--given", "load=3,5")["table"]
    assert [each["mean"] for each in rows] == pytest.approx(
        fit.predict("sag", {"load": [3, 5]}).mean("sample").to_numpy()
    )
    assert answer("predict", saved, "stiffness", "--loss", "quantile", "--setting", "q=0.9")["action"] == float(
        fit.estimate("stiffness", "quantile", q=0.9).action
    )
    assert answer("decide", saved, "--loss", "abs(sag - 1)")["decisions"]["typed_loss"]["best"] == {"load": 2}
    assert answer("voi", saved, "--known", "stiffness")["rankings"][0]["table"][0]["row"] == {"known": "stiffness"}
    treatment = ROOT / "case_studies/treatment/treatment.yaml"
    assert len(answer("decide", treatment, "--sweep", "qaly=1e4,1e5")["sweeps"][0]["switches"]) == 1
    assert answer("voi", treatment, "--known", "side_effect_study", "--sizes", "2,120")["rankings"][0]["best"] == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("check", "missing.yaml"), "cannot read the spec"),
        (("decide", "missing.nc"), "no such file"),
        (("draw", FIRST, "--out", "diagram.docx"), ".svg"),
        (("fit", FIRST, "--out", FIRST), "should end in .nc"),
        (("predict", FIRST, "demnad"), "did you mean 'demand'"),
        (("decide", FIRST, "--loss", "stock + dmand"), "did you mean 'demand'"),
        (("decide", FIRST, "--draws", 0), "20 or more"),
        (("convert", FIRST, "--out", "first.xml", "--criterion", "profit"), "no place for observations"),
        (("voi",), "give either a spec"),
    ],
)
def test_bad_input_exits_with_2(command, arguments, message):
    code, printed = command(*arguments)
    assert (code, message in printed) == (2, True), printed


def test_the_drawing_has_the_usual_shapes_and_needs_no_graphviz_program(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    drawing = bn.load(ROOT / "specs/stages.yaml").draw(tmp_path / "diagram.svg")
    assert (tmp_path / "diagram.svg").read_text(encoding="utf-8") == drawing._repr_svg_()
    shapes = dict(re.findall(r"\t(\w+) \[label.*shape=(\w+)", drawing.dot))
    assert shapes == {"pilot": "box", "invest": "box", "worth": "ellipse", "signal": "ellipse", "profit": "hexagon"}
    assert "signal -> invest [style=dashed]" in drawing.dot


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1234.567, 0.4, "1,234.6 ± 0.4"),
        (1234.567, 43, "1,230 ± 40"),
        (-0.0004, 0.03, "0.00 ± 0.03"),
        (22.5, 0, "22.5"),
        (3.21e-9, 4e-11, "3.21e-09 ± 4e-11"),
    ],
)
def test_numbers_are_rounded_to_their_errors(value, error, text):
    assert with_error(value, error) == text
    assert rounded(np.nan) == "–"
