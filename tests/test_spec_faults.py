import os
import random
import re
import subprocess
import sys

import pytest
from oracles import ROOT

import bayesnet as bn

RAIN = "parameters:\n  rain: Normal(mu=0, sigma=1)\n"
DOSE = "decisions:\n  dose: [low, high]\n"


def test_all_faults_are_listed_with_their_places(faults):
    assert faults("""
        parameters:
          rain: Normal(mu=0, sigma=-1)
          snow: {distribtion: "Normal(0, 1)"}
          hail: Nromal(0, 1)
        submodels:
          flow: 2 * rian + snow
          egg: hen + 1
          hen: chick
          chick: egg
        """) == [
        "spec.yaml:2:9: rain: sigma of Normal must be above 0, but is -1",
        "spec.yaml:3:10: snow: unknown key 'distribtion'; did you mean 'distribution'?",
        "spec.yaml:4:9: hail: unknown distribution 'Nromal'; did you mean 'Normal'?",
        "spec.yaml:6:13: flow: unknown node 'rian'; did you mean 'rain'?",
        "spec.yaml:7:3: egg: these nodes form a cycle: egg -> chick -> hen -> egg; remove one of its links",
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "empty"),
        ("- a\n", "mapping of sections"),
        ("parameters:\n\train: 1\n", "tabs"),
        ("paramters:\n  rain: Normal(0, 1)\n", "did you mean 'parameters'"),
        ("constants:\n  a: 1\n  a: 2\n", "already given on line 2"),
        ("constants:\n  a: 1\nsubmodels:\n  a: 2\n", "also used under constants"),
        ("constants:\n  draw: 1\n", "reserves"),
        ("constants:\n  my cost: 1\n", "letters, digits"),
        ("constants:\n  a: 1,5\n", "decimal point"),
        ("constants:\n  a: !!python/object/apply:os.getcwd []\n", "a: "),
        ("decisions:\n  budget: [1,000, 2,000]\n", "budget: YAML reads '1,000' as two values"),
        ("decisions:\n  budget: [1,500, 2,750]\n", "two values"),
        ("decisions:\n  d: [1, 1.0]\n", "more than once"),
        ("parameters: {rain: Normal(mu=0, sigma=1)}\n", "comma"),
        ("parameters:\n  rain: 3\n", "expected a distribution"),
        ("parameters:\n  rain: Normal(mean=0, sd=1)\n", r"write Normal\(mu=..., sigma=...\)"),
        ("parameters:\n  rain: Triangular(0, 5, 10)\n", "lower <= c <= upper"),
        ("constants:\n  s: 1 - 2\nparameters:\n  rain: HalfNormal(s)\n", "must be above 0"),
        ("parameters:\n  oil: {states: [dry, wet], probs: [0.5, 0.9]}\n", "oil: .*add up to 1.4"),
        ("chances:\n  c: Normal(0, 1)\nparameters:\n  p: Normal(c, 1)\n", "not on the chance 'c'"),
        (DOSE + "submodels:\n  y: 2 * dose\n", "label is used as a number"),
        (DOSE + "submodels:\n  y: dose == 'hihg'\n", "did you mean 'high'"),
        (DOSE + "submodels:\n  y: dose == high\n", "quote it"),
        (DOSE + "losses:\n  y: {by: dose, table: {low: 1}}\n", "no branch for dose = high"),
        (RAIN + "observations:\n  o: {of: rain, data: [1]}\n", "add 'noise'"),
        (RAIN + "observations:\n  o: {of: rain, noise: 'Normal(0, 1)', data: [1]}\n", "HalfNormal"),
        (RAIN + "observations:\n  o: {of: rain, noise: 0, data: [1]}\n", "above 0"),
        (RAIN + "observations:\n  o: {of: rain, noise: 1, data: gone.csv}\n", "cannot read 'gone.csv'"),
        (RAIN + "observations:\n  o: {of: rain, noise: 1, data: [1], cut: true}\n", "freezes nothing"),
        (RAIN + "observations:\n  o: {likelihood: Poisson(exp(rain)), data: [1, 1.9]}\n", "row 2: 1.9 is not a whole"),
        (RAIN + "observations:\n  o: {likelihood: Poisson(exp(rain)), data: [-1]}\n", "row 1: -1 is below"),
        (RAIN + "observations:\n  o:\n    likelihood: Binomial(5, expit(rain))\n    data: [6]\n", "6 is above"),
        (RAIN + "discrepancies:\n  d: {of: rain, over: [rain], sd: 1}\n", "add 'lengthscale'"),
        (
            RAIN + "constants:\n  x: 1\nobservations:\n  o: {of: rain, noise: 1, data: [1], given: {x: 2}}\n",
            "does nothing",
        ),
    ],
)
def test_a_fault_is_named(faults, spec, message):
    (line,) = faults(spec)
    assert re.match(r"spec.yaml:\d+:\d+: ", line)
    assert re.search(message, line)


def test_chance_values_that_were_probably_meant_to_be_shared(load):
    diagram = load(
        RAIN
        + """chances:
  flow: Normal(rain, 1)
submodels:
  level: 2 * flow
  damage: level + flow
observations:
  first: {of: flow, data: events.csv, column: a}
  second: {of: damage, noise: 1, data: events.csv, column: b, given: {level: a}}
""",
        events_csv="a,b\n1,2\n3,4\n",
    )
    assert "each draws its own flow" in diagram.warnings[0]
    assert "by another path" in diagram.warnings[1]


def test_data_that_were_probably_meant_to_do_more(load):
    diagram = load(
        RAIN
        + """constants: {x: 1}
chances:
  ill: Bernoulli(0.01)
observations:
  slope: {of: rain * x, noise: 1, data: {x: [1, 2], y: [2, 4]}, column: y}
  test: {likelihood: Bernoulli(0.05 + 0.9 * ill), data: [1]}
"""
    )
    assert "add 'given: {x: x}'" in diagram.warnings[0]
    assert "teach nothing" in diagram.warnings[1]


def test_a_place_inside_a_folded_formula(faults):
    assert faults(RAIN + "submodels:\n  flow: >\n    2 * rain\n      + 3 * rian\n")[0].startswith("spec.yaml:6:13: ")


def test_a_mutated_spec_loads_or_is_refused(example):
    rng, outcomes = random.Random(1), set()
    words = ["", "[]", "{}", "null", "-1", "0", "[1, [2]]", "{a: b}", "true", "x y", "1e999", "Normal(", ".nan", "'q'"]
    tokens = re.split(r"(\w+|\[[^\n\[\]]*\]|\{[^\n{}]*\})", example.read_text(encoding="utf-8"))
    for _ in range(int(os.environ.get("MUTATIONS", 40))):
        mutated = list(tokens)
        mutated[rng.randrange(1, len(tokens), 2)] = rng.choice([*words, *rng.choices(tokens[1::2], k=8)])
        example.write_text("".join(mutated), encoding="utf-8")
        try:
            outcomes.add(type(bn.load(example)))
        except bn.SpecError:
            outcomes.add(bn.SpecError)
    assert bn.SpecError in outcomes


def test_checking_imports_nothing_heavy():
    script = (
        "import sys; from bayesnet.cli import main; main(['check', sys.argv[1]]);"
        "print({'pymc', 'pytensor', 'arviz', 'scipy', 'pandas', 'xarray'} & set(sys.modules))"
    )
    spec = ROOT / "case_studies/levee/levee.yaml"
    done = subprocess.run([sys.executable, "-c", script, spec], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")
