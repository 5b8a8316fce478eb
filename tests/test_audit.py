"""Scenarios, units, editors' schema, specs written back, and what changed between two fits."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
from oracles import ROOT
from ruamel.yaml import YAML

import bayesnet as bn

STOCK = """
constants:
  price: {value: 3, unit: $}
parameters:
  demand: Normal(10, 2)
observations:
  sales: {of: demand, noise: 2, data: sales.csv}
decisions:
  stock: [8, 10, 12, 14]
utilities:
  profit: price * min(demand, stock) - 2 * stock
scenarios:
  dear: {price: 30}
  boom: {demand: "Normal(30, 0.001)"}
"""


def test_scenarios_are_compared_side_by_side(load, command, tmp_path):
    diagram = load(STOCK, sales_csv="demand\n10")
    compared = diagram.fit(seed=1).scenarios(predict="demand")
    table = compared.table.loc["profit"]
    assert table["choice"].to_dict() == {"base": "stock = 10", "dear": "stock = 12", "boom": "stock = 14"}
    assert table.loc["boom", ["expected", "regret"]].tolist() == pytest.approx([14, 4])
    assert compared.predictions["mean"].to_numpy() == pytest.approx([10, 10, 30], abs=0.1)
    printed, _ = json.JSONDecoder().raw_decode(
        command("decide", tmp_path / "spec.yaml", "--set", "demand=12", "--scenario", "dear", "--json")[1]
    )
    assert (printed["decisions"]["profit"]["best"], printed["decisions"]["profit"]["expected"]) == ({"stock": 12}, 336)
    assert "did you mean 'price'" in command("check", tmp_path / "spec.yaml", "--set", "prize=1")[1]
    assert diagram.set(stock=8).fit(seed=1).decide().best == {"stock": 8}


def test_a_fault_in_a_scenario_is_found_on_loading(faults):
    assert faults(STOCK.replace("0.001", "-1"), sales_csv="demand\n10")[0].startswith("spec.yaml:13:19: demand: sigma")


def test_diff_says_what_changed_and_whether_the_decision_did(load, command, tmp_path):
    def saved(name, text, sales):
        return load(text, sales_csv=sales, model_py=f"def f(x): return x  # {name}").fit(seed=1).save(tmp_path / name)

    text = STOCK.replace("min(demand", "min(sold") + "submodels:\n  sold: {python: model.py:f, inputs: {x: demand}}"
    first, same = saved("a.nc", text, "demand\n10"), saved("b.nc", text, "demand\r\n10\r\n")
    other = saved("c.nc", text.replace("value: 3", "value: 4"), "demand\n14")
    assert not bn.diff(first, same).decision_changed
    assert bn.diff(first, same).parameters.empty
    found = bn.diff(first, other)
    assert found.table.loc["constants.price.value"].tolist() == ["3", "4"]
    assert {"file sales.csv", "file model.py", "observations.sales.data.demand"} <= set(found.table.index)
    assert found.parameters.loc["demand", "mean_after"] == pytest.approx(12, abs=0.1)
    assert "went from stock = 10 to stock = 12" in command("diff", first, other)[1]


LATER = """
constants: {price: 0}
parameters: {x: "Normal(1, 5)"}
chances: {signal: "Normal(x, 2)"}
observations: {seen: {of: x, noise: 9, data: [1]}}
decisions: {enter: [0, 1], go: {options: [0, 1], observes: [signal]}}
utilities: {gain: enter * go * (x - price) - 0.1 * enter}
"""
ON_A_RANGE = """
constants: {price: 0}
parameters: {x: "Normal(10, 2)"}
observations: {seen: {of: x, noise: 2, data: [9, 11, 12]}}
decisions: {guess: {range: [0, 30]}}
losses: {miss: "absolute_loss(guess, x - price)"}
"""


@pytest.mark.parametrize("text", [LATER, ON_A_RANGE], ids=["later", "range"])
def test_diff_tells_a_moved_threshold_or_value_from_noise(load, tmp_path, text):
    first = load(text).fit(seed=1).save(tmp_path / "a.nc")
    for price, seed, is_changed in [(0, 2, False), (1e-4, 2, False), (1, 1, True), (4, 2, True)]:
        other = load(text.replace("price: 0", f"price: {price}")).fit(seed=seed).save(tmp_path / "b.nc")
        found = bn.diff(first, other)
        assert (found.decision_changed, "did not" in found.headline) == (is_changed, not is_changed)


def test_an_update_that_moves_a_later_threshold_changes_the_decision(fit):
    assert fit(LATER).update({"seen": [20, 30, 25]}).changed == ["gain"]


@pytest.mark.parametrize(
    ("theirs", "ours", "words"),
    [
        ("m", "ft", "multiply it by 3.2808399"),
        ("1,000 ft³/s", "m3/s", "multiply it by 28.3168466"),
        ("$ million a year", "$k/month", "multiply it by 83.3333333"),
        ("kg", "m", "no fixed factor"),
        ("USD", "€", "no fixed factor"),
        ("°C", "K", "zero of each scale"),
        ("%", "1", "multiply it by 0.01"),
        ("cases per 1,000 people", "cases / people", "multiply it by 0.001"),
        ("£000", "£", "multiply it by 1000"),
        ("GBP ’000s", "£m", "multiply it by 0.001"),
        ("mEUR", "EUR", "multiply it by 1000000"),
        ("mm AOD", "m AOD", "multiply it by 0.001"),
        ("MSEK", "kSEK", "multiply it by 1000"),
        ("USD m", "USD k", "multiply it by 1000"),
        ("t per USD million", "t/$000", "multiply it by 0.001"),
        ("USD m^-2", "USD/km2", "multiply it by 1000000"),
        ("cases per 100 000", "cases per 1k", "multiply it by 0.01"),
    ],
)
def test_a_link_in_other_units_is_refused_with_the_factor(faults, theirs, ours, words):
    text = f"constants:\n  a: {{value: 1, unit: '{theirs}'}}\nsubmodels:\n  b: {{formula: a, unit: '{ours}'}}"
    assert words in faults(text)[0]


def test_units_follow_formulas_and_a_stated_factor_passes(load, faults):
    text = """
        constants:
          speed: {value: 1, unit: km/h}
          wait: {value: 1, unit: hours}
          start: {value: 1, unit: %s}
        submodels:
          place: {formula: start + speed * wait, unit: kilometre}
          feet: {formula: 3281 * place, unit: ft}
          sum: {python: f.py:f, inputs: {depth: feet}, units: {depth: %s}}
        """
    assert not load(text % ("km", "foot"), f_py="").warnings
    assert "multiply it by 1000" in faults(text % ("m", "ft"))[0]
    assert "the input 'depth' is in m; multiply it by 0.3048" in faults(text % ("km", "m"))[0]
    assert (
        "no fixed factor"
        in load("constants:\n  a: {value: 1, unit: people}\n  b: {value: a, unit: patients}").warnings[0]
    )


def test_the_schema_takes_every_example_and_refuses_a_slip(command):
    validator = jsonschema.Draft202012Validator(json.loads(command("schema")[1]))
    for path in [
        *ROOT.glob("specs/**/*.yaml"),
        *ROOT.glob("case_studies/**/*.yaml"),
        ROOT / "bayesnet/cli/starter.yaml",
    ]:
        validator.validate(json.loads(json.dumps(YAML(typ="safe").load(path))))
    for slip in ({"paramters": {}}, {"parameters": {"a": {"distrbution": "Normal"}}}, {"decisions": {"a": 3}}):
        assert not validator.is_valid(slip)


def test_the_starter_runs_and_is_never_written_over(command, tmp_path):
    assert command("init", tmp_path / "mine.yaml")[0] == 0
    assert command("init", tmp_path / "mine.yaml")[0] == 2
    assert command("run", tmp_path / "mine.yaml", "--out", tmp_path, "--seed", 1)[0] == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Pumps fail independently", "dear_outages", "what the fitted priors give"))


def test_a_spec_built_from_frames_is_written_back_with_the_same_answers(tmp_path):
    sites = pd.DataFrame({"area": [2.0, 3.0]}, pd.Index(["no", "007"], name="site"))
    rows = pd.DataFrame(
        {"y": [1.0, np.nan, 2], "site": ["007", "no", "no"], "day": pd.date_range("2026-04-03", periods=3)}
    )
    diagram = bn.Diagram.from_dict(
        {
            "coords": {"site": sites.index},
            "constants": {
                "area": {"data": sites, "dims": "site"},
                "twice": {"value": 2 * sites.area, "dims": "site"},
                "day": 0,
            },
            "parameters": {"rate": "Normal(0, 1)"},
            "submodels": {"y": "rate * area * (day > 20546) + twice"},
            "observations": {
                "seen": {"of": "y", "noise": 1, "data": rows, "at": {"site": "site"}, "given": {"day": "day"}}
            },
        }
    )
    diagram.to_yaml(tmp_path / "back.yaml")
    assert (bn.load(tmp_path / "back.yaml").fit(seed=1).predict("y") == diagram.fit(seed=1).predict("y")).all()
    assert diagram.fit(seed=1).summary().loc["rate", "mean"] == pytest.approx(-0.8, abs=0.04)


def test_each_example_is_written_back_whole(example, tmp_path):
    (diagram := bn.load(example)).to_yaml(tmp_path / "back.yaml")
    assert repr(bn.load(tmp_path / "back.yaml")) == repr(diagram)


ALIASES = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ALIASES, "once its aliases are expanded"),
        ("a: &a [*a]", "once its aliases are expanded"),
        ("a: " + "[" * 100_000, "nested more than"),
        ("# " + "x" * 6_000_000, "at most 5,000,000 bytes"),
        ("submodels:\n  a: " + "1 + " * 30_000 + "1", "at most 100,000 characters"),
        ("submodels:\n  a: " + "(" * 5_000 + "1" + ")" * 5_000, "cannot read"),
        ("coords:\n  t: {stop: 1e12}", "100,000 points"),
        ("modules:\n  m: m0.yaml", "modules in all"),
    ],
    ids=["aliases", "self", "nesting", "size", "length", "depth", "labels", "modules"],
)
def test_beyond_the_limits_a_spec_is_refused_before_the_work(faults, text, words):
    files = {f"m{i}_yaml": "modules:\n" + "".join(f"  n{k}: m{i + 1}.yaml\n" for k in range(10)) for i in range(9)}
    assert words in faults(text, m9_yaml="constants: {a: 1}", **files)[0][:400_000]


def test_a_scenario_that_rules_out_the_base_choice_has_no_regret(fit):
    table = (
        fit("""
        constants: {budget: 60}
        parameters: {damage: "Normal(100, 1)"}
        decisions: {wall: [0, 1]}
        constraints: {money: 50 * wall <= budget}
        losses: {total: 50 * wall + (1 - wall) * damage}
        scenarios: {cut: {budget: 10}}
    """)
        .scenarios()
        .table
    )
    assert table["regret"].isna().tolist() == [False, True]


def test_a_percentage_is_not_taken_for_a_fraction(faults):
    spec = "coords: {year: [1, 2]}\nconstants: {r: {value: 5, unit: percent}, x: 'sum(discount(year, r))'}"
    assert "divide that by 100" in faults(spec)[0]


@pytest.mark.parametrize(
    ("dates", "message"),
    [("'2027-01-01', '2026-01-01'", "do not rise"), ("'2026-01-01', '2026-07-01'", "a year apart")],
)
def test_dates_are_discounted_only_in_order_and_by_years(faults, dates, message):
    spec = f"coords: {{day: [{dates}]}}\nconstants: {{c: {{value: 1, dims: day}}, x: 'discount(c, 0.05)'}}"
    assert message in faults(spec)[0]
