"""Specs inside specs, and hand-written PyMC models as modules."""

import numpy as np
import pytest
from scipy import stats

import bayesnet as bn

RUNOFF = """
constants:
  rain: {value: 1, unit: mm}
  twice: 2 * rain
parameters:
  share: Normal(0.5, 0.1)
submodels:
  flow: {formula: share * twice / 2}
observations:
  gauge: {of: flow, noise: 1, data: gauge.csv, given: {rain: rain}}
losses:
  waste: flow
"""
GAUGE = "rain,flow\n10,7\n"  # so that the share is Normal(0.6, 0.1 / √2)


def assert_normal(samples, mean, sd):
    assert [float(samples.mean()), float(samples.std())] == pytest.approx([mean, sd], abs=4.5 * sd / 2_000**0.5)


def test_a_module_runs_alone_twice_and_nested_with_paths_of_its_own(load, tmp_path):
    (tmp_path / "team").mkdir()
    files = {"team/runoff_yaml": RUNOFF, "team/gauge_csv": GAUGE}
    files["team/basin_yaml"] = "constants:\n  storm: 1\nmodules:\n  hill: {spec: runoff.yaml, inputs: {rain: storm}}"
    diagram = load(
        """
        chances:
          wet: Normal(40, 0.001)
        modules:
          north: {spec: team/runoff.yaml, inputs: {rain: wet}}
          south: {spec: team/basin.yaml, inputs: {storm: wet / 2}}
        losses:
          total: north.waste + south.hill.flow
        """,
        **files,
    )
    assert_normal(bn.load(tmp_path / "team/runoff.yaml").fit(seed=1).predict("share"), 0.6, 0.1 / 2**0.5)
    fitted = diagram.fit(seed=1)
    assert_normal(fitted.predict("total"), 36, 10**0.5)
    assert (fitted.decide().criterion, diagram.warnings) == ("total", [])
    assert '"cluster_south.hill"' in diagram.draw().dot
    saved = fitted.save(tmp_path / "fit.nc")
    assert set(fitted.provenance["inputs"]) == {"spec.yaml", "team/runoff.yaml", "team/basin.yaml", "team/gauge.csv"}
    for each in (tmp_path / "team").iterdir():
        each.unlink()
    assert (bn.open_fit(saved).predict("total") == fitted.predict("total")).all()
    assert_normal(diagram.set({"north.share": 1}).fit(seed=1).predict("north.flow"), 40, 0.001)


def test_a_fault_in_a_module_is_placed_in_its_own_file(faults):
    found = faults("modules:\n  m: runoff.yaml\n", runoff_yaml="submodels:\n  flow: 2 * rian\nconstants:\n  rain: 1")
    assert found == ["runoff.yaml:2:13: m.flow: unknown node 'rian'; did you mean 'rain'?"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("modules:\n  m: {spec: runoff.yaml, inputs: {rian: 3}}", "did you mean 'rain'"),
        ("modules:\n  m: spec.yaml", "cannot hold itself"),
        ("modules:\n  m: none.yaml", "no file 'none.yaml'"),
        ("modules:\n  m: runoff.yaml\nsubmodels:\n  y: m.flw", "did you mean 'm.flow'"),
        (
            (
                "constants:\n  r: {value: 2, unit: inch}\nmodules:\n  m: {spec: runoff.yaml, inputs: [], }\n  n: "
                "{spec: runoff.yaml, inputs: {rain: r}}"
            ),
            "multiply it by 25.4",
        ),
        ("constants:\n  r: 2\nmodules:\n  m: {spec: {submodels: {y: r}}}", "a module sees only its own nodes"),
    ],
)
def test_faults(faults, text, words):
    assert words in "\n".join(faults(text, runoff_yaml=RUNOFF, gauge_csv=GAUGE))


def test_data_that_a_wired_constant_would_reinterpret_draw_a_warning(load):
    own = RUNOFF.replace(", given: {rain: rain}", "")
    diagram = load("modules:\n  m: {spec: runoff.yaml, inputs: {rain: 40}}", runoff_yaml=own, gauge_csv="flow\n0.7")
    assert "add 'given: {rain: 1}'" in diagram.warnings[0]


def test_a_cut_module_learns_only_from_its_own_data(fit):
    text = """
        parameters:
          bias: Normal(0, 1)
        modules:
          m: {spec: runoff.yaml, cut: %s}
        observations:
          later: {of: 10 * m.share + m.other + bias, noise: 0.1, data: [10]}
        """
    files = {"runoff_yaml": RUNOFF.replace("parameters:", "parameters:\n  other: Normal(0, 1)"), "gauge_csv": GAUGE}
    cut = fit(text % "true", **files)
    assert_normal(cut.predict("m.share"), 0.6, 0.1 / 2**0.5)
    assert_normal(cut.predict("m.other"), 0, 1)
    assert_normal(cut.predict("bias"), 4 / 1.01, np.sqrt(1.5 / 1.01**2 + 0.01 / 1.01))
    assert float(fit(text % "false").predict("m.share").mean()) > 0.65


def test_a_modules_later_decision_does_not_lend_its_knowledge_to_the_first(fit):
    inner = "parameters:\n  p: Normal(0, 1)\ndecisions:\n  react: {options: [0, 1], observes: [p]}"
    text = "modules:\n  m: inner.yaml\ndecisions:\n  bet: [0, 1]\nutilities:\n  u: bet * (m.p - 0.1) + m.react * m.p"
    choice = fit(text, inner_yaml=inner).decide()
    assert (choice.best, choice.expected) == ({"bet": 0}, pytest.approx(stats.norm.pdf(0), abs=0.005))


DOSES = """
import numpy as np
import pymc as pm

def build(dose, offset):
    slope = pm.Normal("slope", 100, 200)
    pm.Normal("seen", offset + slope * np.array([1, 2]), 100, observed=[300, 500])
    effect = pm.Deterministic("effect", slope * dose)
    pm.Normal("outcome", effect, 50)
"""
TRIAL = """
parameters:
  offset: Normal(0, 100)
decisions:
  dose: [0, 1, 2]
modules:
  trial: {pymc: model.py:build, inputs: [dose, offset]}
observations:
  ours: {of: trial.slope, noise: 100, data: [150]}
utilities:
  gain: trial.outcome - 100 * dose ** 2
"""


def test_a_pymc_model_is_calibrated_jointly_and_responds_to_decisions(load, tmp_path):
    diagram = load(TRIAL, model_py=DOSES + "\nopen(__file__ + '.ran', 'w')")
    diagram.draw()
    assert not (tmp_path / "model.py.ran").exists()
    rows = np.array([[1, 1], [2, 1], [1, 0]]) / 100
    covariance = np.linalg.inv(np.diag([200.0**-2, 100.0**-2]) + rows.T @ rows)
    mean = covariance @ (rows.T @ [3, 5, 1.5] + [100 / 200**2, 0])
    fitted = diagram.fit(seed=1)
    for name, index in (("trial.slope", 0), ("offset", 1)):
        assert_normal(fitted.predict(name), mean[index], covariance[index, index] ** 0.5)
    outcome = fitted.predict("trial.outcome")
    assert_normal(outcome.sel(dose=2), 2 * mean[0], np.hypot(2 * covariance[0, 0] ** 0.5, 50))
    assert (outcome.sel(dose=2) - outcome.sel(dose=1)).to_numpy() == pytest.approx(
        fitted.predict("trial.slope").to_numpy()
    )
    assert fitted.decide().best == {"dose": 1}
    assert {"trial.slope", "trial.effect", "gain"} <= set(diagram.to_pymc(future=True).named_vars)
    fitted.write(tmp_path / "out")
    (tmp_path / "model.py.ran").unlink()
    reopened = bn.open_fit(tmp_path / "out")
    assert reopened.summary().equals(fitted.summary())
    assert not (tmp_path / "model.py.ran").exists()
    assert (reopened.predict("trial.effect") == fitted.predict("trial.effect")).all()


def test_a_pymc_model_with_vectors_transforms_and_its_own_context(fit):
    code = """
        import pymc as pm
        def build():
            with pm.Model(coords={"kind": ["x", "y", "z"]}) as model:
                shares = pm.Dirichlet("shares", [1, 1, 1], dims="kind")
                pm.Multinomial("counts", 10, shares, observed=[6, 3, 1])
                rate = pm.Gamma("rate", 2, 1)
                pm.Poisson("events", rate, observed=[4, 6])
            return model
        """
    fitted = fit("modules:\n  m: {pymc: model.py:build}\nsubmodels:\n  first: m.rate * m.shares['x']", model_py=code)
    assert fitted.predict("m.shares").mean("sample").to_numpy() == pytest.approx(np.array([7, 4, 2]) / 13, abs=0.01)
    assert_normal(fitted.predict("m.rate"), 4, 12**0.5 / 3)
    assert float(fitted.predict("first").mean()) == pytest.approx(28 / 13, abs=0.06)


def test_a_missing_variable_of_a_pymc_model_is_named(load):
    with pytest.raises(bn.BayesnetError, match=r"did you mean 'trial\.outcome'"):
        load(TRIAL.replace("trial.outcome", "trial.outcom"), model_py=DOSES).fit()
