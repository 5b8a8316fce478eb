"""Running other people's programs: designs, time limits, crashes, restarts and clusters."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, qmc

import bayesnet as bn
from bayesnet.simulation import designs, results
from bayesnet.simulation.program import filled

LOGGING = """
    import os, time
    def run(a, b):
        with open(os.path.join(os.path.dirname(__file__), "calls.log"), "a") as log:
            log.write(f"{a} {os.getpid()}\\n")
        %s
        return a * a + b
"""
SPEC = """
parameters:
  a: Uniform(0, 2)
  b: Uniform(0, 1)
emulators:
  y: {inputs: [a, b], output: y, runs: runs.csv, %s}
"""
PYTHON = SPEC % "python: sim.py:run, design: 12"


def calls(folder):
    return (folder / "calls.log").read_text().splitlines() if (folder / "calls.log").exists() else []


def table(folder):
    return pd.read_csv(folder / "runs.csv").sort_values("run_number")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(3, 40), st.integers(1, 6))
def test_a_latin_hypercube_fills_every_stratum_and_the_extremes_reach_every_end(count, dimensions):
    points = designs.latin_hypercube(count, dimensions, np.random.default_rng(1))
    assert (np.sort((points * count).astype(int), axis=0) == np.arange(count)[:, None]).all()
    corners = designs.extremes(count, dimensions)
    assert len(np.unique(corners, axis=0)) == len(corners) == min(count, 1 + 2**dimensions, len(corners))
    assert (np.ptp(corners, axis=0) == 1).all()


@pytest.mark.parametrize("method", designs.METHODS.values())
def test_designs_are_more_even_than_plain_hypercubes(method):
    plain = [qmc.discrepancy(qmc.LatinHypercube(4, rng=seed).random(64)) for seed in range(20)]
    assert qmc.discrepancy(method(64, 4, np.random.default_rng(1))) < min(plain)


def test_ranges_cover_the_priors_the_data_and_the_options(load):
    runs = load("""
        parameters:
          p: Normal(10, 1)
          skewed: LogNormal(0, 1.5)
          share: Uniform(0.123, 0.987)
        chances:
          load: Uniform(1, 2)
          count: Poisson(40)
        decisions:
          size: [1, 2, 5]
          angle: {range: [0, 30]}
        emulators:
          y: {inputs: [p, skewed, share, load, count, size, angle], output: y, design: {size: 200, stress: 3}}
        observations:
          seen: {of: y, noise: 1, data: {y: [1, 2], at: [0.5, 6]}, given: {load: at, size: 2, angle: 3}}
        """).design()
    ends = runs.agg(["min", "max"])
    assert ends["p"].tolist() == pytest.approx([6.46, 13.54], abs=0.15)
    assert np.log(ends["skewed"]).tolist() == pytest.approx([-5.3, 5.3], abs=0.25)
    assert np.log(runs["skewed"].median()) == pytest.approx(0, abs=0.3)
    assert ends[["share", "load", "angle"]].T.to_numpy() == pytest.approx(np.array([[0.123, 0.987], [0.5, 6], [0, 30]]))
    assert set(runs["size"]) == {1, 2, 5}
    assert runs["count"].dtype.kind == "i"
    assert runs["y"].isna().all()


RARE = """
chances: {w: "Normal(0, 1)"}
decisions: {cap: {range: [2, 12]}}
emulators: {y: {inputs: [w], output: y, %s}}
constraints: {safe: {formula: cap > y, probability: %s}}
losses: {cost: cap}
"""


def test_a_design_reaches_the_cases_that_settle_a_rare_constraint(load):
    code = "def run(w): return w + 0.5 * max(w - 3.6, 0) ** 3"
    choice = load(RARE % ("python: sim.py:run, design: 40", 0.99999), sim_py=code).fit(seed=1, workers=1).decide()
    settled = norm.ppf(0.99999)
    assert choice.best["cap"] == pytest.approx(settled + 0.5 * (settled - 3.6) ** 3, abs=0.03)
    assert not any("outside" in each for each in choice.warnings)


@pytest.mark.parametrize(("probability", "is_told"), [(0.99, False), (0.99999, True)])
def test_given_runs_that_stop_short_of_a_rare_constraint_are_told(load, probability, is_told):
    runs = pd.DataFrame({"w": np.linspace(-3.5, 3.5, 30)}).assign(y=lambda each: each.w)
    found = load(RARE % ("runs: runs.csv", probability), runs_csv=runs).fit(seed=1).warnings
    assert any("'safe' turns on rare cases" in each for each in found) == is_told


def test_those_who_run_the_simulator_themselves(load, command, tmp_path):
    load(SPEC % "design: 20")
    spec = tmp_path / "spec.yaml"
    assert "no runs yet" in command("emulate", spec)[1]
    assert command("design", spec)[0] == 0
    assert "left alone" in command("design", spec)[1]
    runs = pd.read_csv(tmp_path / "runs.csv").assign(y=lambda x: x.a**2 + x.b)
    runs.to_csv(tmp_path / "runs.csv", index=False)
    code, printed = command("emulate", spec, "--json", "--plot", tmp_path / "check.png")
    assert (code, json.loads(printed)["table"][0]["runs"]) == (0, 20)
    assert (tmp_path / "check.png").stat().st_size
    more = load(SPEC % "design: 25").design()
    assert len(more) == 5
    assert not set(more.a) & set(runs.a)


def test_runs_are_made_once_and_a_larger_design_adds_only_the_rest(load, tmp_path):
    fitted = load(PYTHON, sim_py=LOGGING % "").fit(seed=1)
    assert float(fitted.predict("y").mean()) == pytest.approx(11 / 6, abs=0.01)
    assert table(tmp_path).run_batch.tolist() == ["stress"] * 3 + ["design"] * 12
    assert {float(each.split()[0]) for each in calls(tmp_path)[:3]} == {0, 1, 2}
    load(PYTHON).emulate()
    assert len(calls(tmp_path)) == 15
    load(PYTHON.replace("12", "17")).emulate()
    assert len(calls(tmp_path)) == 20
    saved = fitted.save(tmp_path / "kept" / "fit.nc")
    for each in ("sim.py", "runs.csv", "runs.plan.json"):
        (tmp_path / each).unlink()
    assert (bn.open_fit(saved).predict("y") == fitted.predict("y")).all()


def test_a_module_that_only_a_package_imports_is_part_of_the_simulator(load, tmp_path):
    (tmp_path / "physics").mkdir()
    (tmp_path / "physics" / "heat.py").write_text("from helper import SHIFT")
    load(PYTHON, sim_py=LOGGING % "from physics.heat import SHIFT; b += SHIFT", helper_py="SHIFT = 0").emulate()
    assert "helper.py changed" in load(PYTHON, helper_py="SHIFT = 100").emulate().notes[0]
    assert table(tmp_path).y.min() >= 100


def test_a_changed_simulator_or_range_is_never_mixed_with_old_runs(load, tmp_path):
    files = {"sim_py": LOGGING % "from helper import SHIFT; b += SHIFT", "helper_py": "SHIFT = 0"}
    load(PYTHON, **files).emulate()
    first = (tmp_path / "runs.csv").read_bytes()
    changed = load(PYTHON, helper_py="SHIFT = 100").fit(seed=1)
    assert float(changed.predict("y").mean()) == pytest.approx(100 + 11 / 6, abs=0.01)
    assert "helper.py changed" in changed.notes[-1]
    assert table(tmp_path).y.min() >= 100
    assert "the range of a changed" in load(PYTHON.replace("0, 2", "0, 5")).emulate().notes[0]
    assert table(tmp_path).a.max() == 5
    made = len(calls(tmp_path))
    load(PYTHON, helper_py="SHIFT = 0").emulate()
    assert ((tmp_path / "runs.csv").read_bytes(), len(calls(tmp_path))) == (first, made), "the first runs came back"
    assert "still cover" in load(PYTHON.replace("0, 2", "0.2, 2.02")).emulate().notes[0]


def test_a_loaded_diagram_follows_its_simulator_and_its_runs_and_a_fit_keeps_its_own(load, tmp_path):
    def mean(diagram):
        return float(diagram.fit(seed=1, workers=1).predict("y").mean())

    diagram = load(PYTHON, sim_py=LOGGING % "")
    narrower, first = diagram.set(b=0.5), diagram.fit(seed=1, workers=1)
    assert mean(narrower) == pytest.approx(11 / 6, abs=0.01)
    (tmp_path / "sim.py").write_text("def run(a, b): return 2 * a * a + b")
    assert [mean(narrower), mean(diagram), mean(first.diagram)] == pytest.approx([19 / 6, 19 / 6, 11 / 6], abs=0.01)
    assert diagram._model is diagram._model
    table(tmp_path).assign(y=lambda runs: runs.y + 1).to_csv(tmp_path / "runs.csv", index=False)
    assert mean(diagram) == pytest.approx(25 / 6, abs=0.01)


def test_a_users_own_table_that_changed_after_loading_is_refused(load, tmp_path):
    diagram = load(SPEC % "design: 12", runs_csv="a,b,y\n0,0,0\n1,1,2\n2,0,4\n")
    (tmp_path / "runs.csv").write_text("a,b,y\n0,0,0\n1,1,3\n2,0,8\n")
    for each in (diagram, diagram.set(b=0.5)):
        with pytest.raises(bn.BayesnetError, match="load the spec again"):
            each.fit()


def test_a_users_own_table_is_left_alone(load, tmp_path):
    with pytest.raises(bn.BayesnetError, match="left alone"):
        load(PYTHON, sim_py=LOGGING % "", runs_csv="a,b,y\n1,1,2\n").fit()
    assert ((tmp_path / "runs.csv").read_text(), calls(tmp_path)) == ("a,b,y\n1,1,2\n", [])


def test_failures_of_every_kind_keep_their_errors(load, tmp_path):
    failing = """
        if os.path.exists(__file__ + ".mended"): return a * a + b
        if a > 1.9: time.sleep(60)
        if a > 1.8: os._exit(7)
        if a > 1.7: return float("nan")
        if a > 1.5: raise ValueError("too; =deep\\nto go on")"""
    text = SPEC % "python: sim.py:run, design: {size: 40, stress: 1}, timeout: 1"
    found = load(text, sim_py=LOGGING % failing).emulate()
    errors = " | ".join(table(tmp_path).run_error.dropna())
    for words in ("time limit of 1 s", "exited with code 7", "gave nan for 'y'", "ValueError: too =deep to go on"):
        assert words in errors
    assert "10 of the 10 runs with a > 1.5" in found.warnings[0]
    (tmp_path / "sim.py.mended").touch()
    assert load(text).emulate().table.runs.item() == 30
    assert load(text).emulate(retry=True).table.runs.item() == 40


def test_a_simulator_that_never_works_stops_at_the_stress_test(load, tmp_path):
    diagram = load(PYTHON, sim_py=LOGGING % "open(__file__ + '.licence')")
    with pytest.raises(bn.BayesnetError, match=r"stress test.*FileNotFoundError"):
        diagram.fit()
    assert len(calls(tmp_path)) == 3
    (tmp_path / "sim.py.licence").touch()
    assert diagram.emulate().table.runs.item() == 12


@pytest.mark.parametrize(
    ("keys", "script"),
    [
        (
            'command: [PYTHON, sim.py, "{a}", "--b={b}", "; $HOME"]',
            (
                "assert sys.argv[3] == '; $HOME'; a, b = float(sys.argv[1]), float(sys.argv[2][4:]); "
                "print('starting'); print(a * a + b)"
            ),
        ),
        (
            'command: [PYTHON, sim.py, "{inputs}"], result: out.json',
            "x = json.load(open(sys.argv[1])); json.dump({'y': x['a'] ** 2 + x['b']}, open('out.json', 'x'))",
        ),
        (
            "command: [PYTHON, sim.py], fixed: {power: 2}",
            "x = json.load(sys.stdin); print('y =', x['a'] ** x['power'] + x['b'], 'm')",
        ),
        (
            "command: [PYTHON, sim.py], template: deck.inp.tpl, files: [mesh.txt]",
            (
                "open('mesh.txt'); _, a, b = open('deck.inp', 'rb').read().split(b'\\r\\n'); assert _ == b'\\xb5 "
                "{}'; print('x,y'); print(f'0,{float(a) ** 2 + float(b):.9E}'.replace('E', 'D'))"
            ),
        ),
    ],
    ids=["arguments", "json-file", "json-input", "template"],
)
def test_commands(load, tmp_path, keys, script):
    text = SPEC % f"design: 8, {keys}".replace("PYTHON", json.dumps(sys.executable))
    load(
        text, sim_py=f"import json, sys\n{script}", mesh_txt="", **{"deck.inp_tpl": b"\xb5 {}\r\n{a:12.6f}\r\n{b}"}
    ).emulate()
    runs = table(tmp_path)
    assert runs.y.to_numpy() == pytest.approx((runs.a**2 + runs.b).to_numpy())
    assert len(list((tmp_path / "runs.work").glob("0*"))) == len(runs)


@pytest.mark.parametrize(
    "text", ["y = 1,5", "1,5", "y: 1.5.2", "y = 0.5\ny = *****", "done", "", '{"z": 1}', '{"y": null}', "1 2 3"]
)
def test_unclear_output_is_a_failure_and_never_a_number(text):
    with pytest.raises(results.Unreadable):
        results.from_text(text, ["y"])


@pytest.mark.parametrize(
    "above",
    [
        "sag,stress\n7,8\n9,10",
        "Sag,Stress",
        '"sag [mm]","stress (N/mm2)"',
        "# sag stress",
        "Beam 3\nsag  stress\nmm  MPa\n---  ---\n7  8",
    ],
)
def test_columns_are_read_by_their_header(above):
    assert results.from_text(f"{above}\n2,400", ["stress", "sag"]) == [400, 2]


@pytest.mark.parametrize("above", ["sag_mm,stress_MPa", "sag,sigma", "max sag  max stress", "sag,stress\n1,2\n*,*"])
def test_columns_are_taken_by_position_only_where_no_header_says_otherwise(above):
    assert results.from_text(f"{above}\n2,400", ["sag", "stress"]) == [2, 400]
    with pytest.raises(results.Unreadable, match="which number is which"):
        results.from_text(f"{above}\n2,400", ["stress", "sag"])


def test_a_separator_may_end_every_line_but_may_not_hide_an_empty_cell():
    assert results.from_text("sag,stress,\n2,400,", ["stress", "sag"]) == [400, 2]
    with pytest.raises(results.Unreadable):
        results.from_text("time,stress,sag\n3,400,", ["stress", "sag"])


def test_fortrans_exponents():
    assert results.from_text("a = 2.0-102, b: 1.5D3 m", ["a", "b"]) == [2e-102, 1500]


def test_a_script_given_through_the_folder_is_hashed_and_a_stale_result_is_never_read(load, tmp_path):
    text = SPEC % 'design: 12, command: [sh, "{folder}/sim.sh", "{inputs}"], files: [out.txt], result: out.txt'
    with pytest.raises(bn.BayesnetError, match=r"it wrote no out\.txt"):
        load(text, sim_sh="true", out_txt="y = 7").emulate()
    assert "sim.sh changed" in load(text, sim_sh="echo y = 1 > out.txt").emulate().notes[0]


def test_a_cliff_that_only_the_stress_test_met_is_told(load):
    found = load(PYTHON, sim_py=LOGGING % "b += 1000 * (a == 2)").emulate()
    assert "the simulator gave 1,005" in found.warnings[0]


def test_templates_keep_their_own_braces():
    assert filled('{"a": {a}, "n": {n:3d}} ${HOME} {{a}}', {"a": 0.5, "n": 4}) == '{"a": 0.5, "n":   4} ${HOME} {0.5}'


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('command: "sim {a} {b}"', "a list of arguments"),
        ("command: [sim, {a}, {b}]", "in quotes"),
        ('command: [sim, "{a}", "{b}", ">", out]', "no shell"),
        ('command: [sim, "{a}", "{bb}"]', "{bb} is not an input"),
        ('command: [sim, "{a}"]', "nothing passes 'b'"),
        ("command: [sim], template: none.tpl", "no file 'none.tpl'"),
        ("command: [sim], result: ../out", "own folder"),
        ("command: [sim], design: {ranges: {c: [0, 1]}}", "'c' is not an input"),
        ("command: [sim], design: {ranges: {a: [2, 1]}}", "the lower first"),
        ("command: [sim], internal: {vary: {k: 'Normal(0, 1)'}}", "not under 'fixed'"),
        ("design: 5, timeout: 3", "needs 'python' or 'command'"),
    ],
)
def test_faults(faults, keys, words):
    assert words in "\n".join(faults(SPEC % keys))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_after_being_stopped_only_what_is_missing_is_run(load, tmp_path, how):
    hanging = "if len(open(log.name).readlines()) > 8 and not os.path.exists(__file__ + '.go'): time.sleep(600)"
    diagram = load(PYTHON, sim_py=LOGGING % hanging)
    arguments = [sys.executable, "-m", "bayesnet", "emulate", tmp_path / "spec.yaml", "--workers", "1"]
    process = subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: len(calls(tmp_path)) == 9)
    process.send_signal(how)
    assert process.wait(30) in (130, -9)
    wait_until(lambda: not alive(calls(tmp_path)[-1].split()[1]))
    assert len(table(tmp_path)) == 8
    with (tmp_path / "runs.csv").open("a") as file:
        file.write("9,design,0.4")  # as if the power had failed
    (tmp_path / "sim.py.go").touch()
    assert diagram.emulate().table.runs.item() == 12
    assert len(calls(tmp_path)) == 9 + 7


def test_a_cluster_that_loses_a_worker_midway(load, tmp_path):
    from distributed import LocalCluster

    diagram = load(PYTHON.replace("12", "24"), sim_py=LOGGING % "time.sleep(0.1)")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim = cluster.workers[0].pid

        def kill():
            wait_until(lambda: len(calls(tmp_path)) > 10)
            os.kill(victim, signal.SIGKILL)

        (killer := threading.Thread(target=kill)).start()
        found = diagram.emulate(scheduler=cluster.scheduler_address)
        killer.join()
    runs = table(tmp_path)
    assert not alive(victim)
    assert (found.table.runs.item(), runs.run_number.tolist()) == (24, list(range(1, 28)))
    assert runs.y.to_numpy() == pytest.approx((runs.a**2 + runs.b).to_numpy())


def test_a_stochastic_simulator_gets_a_seed_for_each_repeat(load, tmp_path):
    code = "import random\ndef run(a, b, seed):\n    return a + b + random.Random(seed).gauss(0, 0.2)"
    text = SPEC % "python: sim.py:run, stochastic: true, seed: seed, design: {size: 15, repeats: 10}"
    fitted = load(text, sim_py=code).fit(seed=1)
    assert table(tmp_path).seed.is_unique
    assert float(fitted.predict("y.sd").mean()) == pytest.approx(0.2, rel=4 / (2 * 135) ** 0.5)


def test_an_internal_discrepancy_has_the_variance_and_the_correlation_that_varying_gives(load, tmp_path):
    code = "def run(a, b, k):\n    return {'y': b + k * (1 + a), 'z': a - 2 * k}"
    text = SPEC % "python: sim.py:run, design: 15, fixed: {k: 1}, internal: {vary: {k: 'Normal(1, 0.1)'}}"
    fitted = load(text.replace("output: y", "output: [y, z]"), sim_py=code).fit(seed=1)
    given = {"a": [0.2, 1.8], "b": 0.5}
    y, z, standard = (fitted.predict(each, given).to_numpy() for each in ("y.y", "y.z", "y.y.standard"))
    assert y.std(axis=0) == pytest.approx([0.12, 0.28], rel=0.15)
    assert z.std(axis=0) == pytest.approx(0.2, rel=0.05)
    assert standard.std(axis=0).max() < 1e-3
    assert np.corrcoef(y.T)[0, 1] > 0.98
    assert np.corrcoef(y[:, 0], z[:, 0])[0, 1] < -0.98
    reopened = bn.open_fit(fitted.save(tmp_path / "fit.nc"))
    assert reopened.predict("y.y", given).to_numpy() == pytest.approx(y)


def test_the_range_of_an_input_follows_from_the_emulator_that_feeds_it(load, tmp_path):
    text = PYTHON + "  z: {inputs: [y], output: z, python: sim.py:double, design: 8}"
    fitted = load(text, sim_py="def run(a, b): return a * a + b\ndef double(y): return 2 * y").fit(seed=1)
    assert pd.read_csv(tmp_path / "z_runs.csv").y.agg(["min", "max"]).tolist() == pytest.approx([0, 5], abs=0.1)
    assert float(fitted.predict("z").mean()) == pytest.approx(11 / 3, abs=0.02)
