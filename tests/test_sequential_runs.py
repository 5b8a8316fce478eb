"""History matching, and runs that are chosen for a decision."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesnet as bn

RING = """
parameters:
  a: Uniform(-1, 1)
  b: Uniform(-1, 1)
emulators:
  y: {python: sim.py:run, inputs: [a, b], output: y, design: 12, runs: runs.csv}
observations:
  seen: {of: y, noise: 0.01, data: [%s]}
"""
RING_CODE = "import math\ndef run(a, b):\n    return math.tanh(3 * math.hypot(a - 0.2, b) - 1.5)"


def test_the_share_is_exact_for_a_linear_model_with_a_discrepancy_and_chance(load):
    found = load("""
        parameters:
          level: Normal(0, 10)
        chances:
          gust: Normal(0, 0.2)
        discrepancies:
          real: {of: level, sd: 0.4}
        observations:
          seen: {of: real + gust, noise: 0.4, data: [5]}
        """).history_match()
    assert found.share == pytest.approx(np.diff(stats.norm.cdf([3.2, 6.8], 0, 10))[0], abs=0.002)
    assert found.limits.loc["level"].tolist() == pytest.approx([3.2, 6.8], abs=0.02)


@pytest.mark.parametrize(
    ("seen", "error"),
    [
        ('likelihood: "StudentT(nu=4, mu=level, sigma=1)"', stats.t(4)),
        ('likelihood: "Gumbel(level, 1)"', stats.gumbel_r()),
        ("of: level + gust, noise: 0.001", stats.expon()),
        ("of: level, noise: spread", stats.laplace()),  # a normal whose variance is exponential
    ],
)
def test_a_long_tail_rules_out_no_more_often_than_a_normal_one(load, seen, error):
    found = load(f"""
        parameters:
          level: Uniform(-15, 15)
          spread: Weibull(alpha=2, beta=sqrt(2))
        chances:
          gust: Exponential(1)
        observations:
          seen: {{{seen}, data: [0]}}
        """).history_match(cutoff=3.5)
    # Two unknowns that multiply are tried at only a few points, which errs on the safe side here.
    slack = 0.3 if "spread" in seen else 0.02
    assert found.limits.loc["level", "lower"] == pytest.approx(-error.isf(stats.norm.sf(3.5)), abs=slack)


def test_a_tiny_space_is_found_and_not_called_empty(load):
    names = "abcdef"
    text = "parameters:\n" + "".join(f"  {x}: Uniform(0, 1)\n" for x in names) + "observations:\n"
    found = load(text + "".join(f"  at_{x}: {{of: {x}, noise: 0.002, data: [0.7]}}\n" for x in names)).history_match(
        cutoff=3
    )
    assert np.log(found.share) == pytest.approx(6 * np.log(0.012), abs=3.5 * found.se / found.share)


def test_waves_close_in_on_the_true_space_and_are_not_made_twice(load, tmp_path, command):
    found = load(RING % 0, sim_py=RING_CODE).history_match(waves=4, runs=12)
    true_share = np.pi * (0.51**2 - 0.49**2) / 4
    assert found.table.share.iloc[0] > 5 * true_share
    assert 0.7 * true_share < found.share < 1.6 * true_share
    runs = pd.read_csv(tmp_path / "runs.csv")
    last = runs[runs.run_batch == runs.run_batch.max()]
    assert abs(np.hypot(last.a - 0.2, last.b) - 0.5).median() < 0.05
    code, printed = command("match", tmp_path / "spec.yaml", "--waves", 4, "--json", "--plot", tmp_path / "space.png")
    assert (code, json.loads(printed)["share"]) == (0, found.share)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == len(runs)


def test_an_empty_space_is_a_conflict(load):
    found = load(RING % 5, sim_py=RING_CODE).history_match()
    assert found.empty
    assert "the data of 'seen' are in conflict" in found.warnings[0]


def test_those_who_run_the_simulator_themselves_are_given_the_next_wave(load, command, tmp_path):
    runs = pd.DataFrame(np.random.default_rng(1).uniform(-1, 1, (14, 2)), columns=["a", "b"])
    load(
        RING.replace("python: sim.py:run, ", "") % 0,
        runs_csv=runs.assign(y=np.tanh(3 * np.hypot(runs.a, runs.b) - 1.5)),
    )
    before = (tmp_path / "runs.csv").read_bytes()
    assert command("match", tmp_path / "spec.yaml", "--runs", 7, "--out", tmp_path / "next.csv")[0] == 0
    assert pd.read_csv(tmp_path / "next.csv").shape == (7, 3)
    assert command("match", tmp_path / "spec.yaml", "--out", tmp_path / "runs.csv")[0] == 2
    assert (tmp_path / "runs.csv").read_bytes() == before


DOSE = """
parameters:
  k: Normal(0.5, 0.05)
decisions:
  dose: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
emulators:
  harm: {python: sim.py:run, inputs: [dose, k], output: harm, design: 10, runs: runs.csv}
losses:
  cost: harm
"""
DOSE_CODE = "import math\ndef run(dose, k):\n    return (dose - k) ** 2 + 0.1 * math.sin(14 * dose + 4 * k)"


def test_runs_for_the_decision_settle_on_the_right_choice(load, tmp_path, command):
    doses = np.arange(11) / 10
    exact = (doses - 0.5) ** 2 + 0.05**2 + 0.1 * np.sin(14 * doses + 2) * np.exp(-0.02)
    diagram = load(DOSE, sim_py=DOSE_CODE)
    found = diagram.refine(stages=8, runs=2)
    assert found.settled
    assert found.best == diagram.fit(seed=1).decide().best == {"dose": doses[exact.argmin()]}
    assert found.stages.alive.iloc[0] > found.stages.alive.iloc[-1]
    assert np.mean((found.table.best_case <= exact + 1e-3) & (exact - 1e-3 <= found.table.worst_case)) > 0.8
    made = len(pd.read_csv(tmp_path / "runs.csv"))
    code, printed = command("refine", tmp_path / "spec.yaml", "--plot", tmp_path / "options.png")
    assert (code, len(pd.read_csv(tmp_path / "runs.csv"))) == (0, made)
    assert "more runs would not change that" in printed


def test_what_cannot_be_refined_is_refused(load):
    with pytest.raises(bn.BayesnetError, match="depends on no emulator"):
        load(DOSE.replace("cost: harm", "cost: dose"), sim_py=DOSE_CODE).refine()
    with pytest.raises(bn.BayesnetError, match="needs observations"):
        load(DOSE).history_match()
