"""Nodes over sites and years: formulas along them, hierarchies, a choice for each label, and series that are seen."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesnet as bn

GRID = """
coords:
  site: [north, south]
  year: [2030, 2031, 2033]
constants:
  x: {value: {north: [1, 2, 4], south: [10, 20, 40]}, dims: [site, year]}
  one: {value: 1, dims: [year]}
submodels:
  y: %s
"""
X = np.array([[1.0, 2, 4], [10, 20, 40]])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(x)", 77),
        ("sum(x, over=site)", X.sum(axis=0)),
        ("mean(x, over=year)", X.mean(axis=1)),
        ("max(x, over=[site, year]) + min(x)", 41),
        ("max(x, 3)", np.maximum(X, 3)),
        ("integral(x)", [7.5, 75]),
        ("final(x)", X[:, -1]),
        ("cumsum(x)", X.cumsum(axis=1)),
        ("lag(x)", [[0, 1, 2], [0, 10, 20]]),
        ("lag(x, -2, fill=7)", [[4, 7, 7], [40, 7, 7]]),
        ("at(x, year=2031)", X[:, 1]),
        ('x["south"]', X[1]),
        ('x["south", 2033]', 40),
        ("discount(x, 0.1)", X / 1.1 ** np.array([0, 1, 3])),
        ('sum(x * (year > 2030) * (site == "north"))', 6),
        ("sum(one)", 3),
        ("x / sum(x, over=site)", X / X.sum(axis=0)),
        ("interp(x, [0, 2, 20], [0, 10, 100])", np.interp(X, [0, 2, 20], [0, 10, 100])),
    ],
)
def test_formulas_along_dimensions_on_both_backends(load, formula, expected):
    diagram = load(GRID % f"'{formula}'")
    assert diagram.fit(seed=1).predict("y").to_numpy()[0] == pytest.approx(np.array(expected))
    assert diagram.to_pymc()["y"].eval(mode="FAST_COMPILE") == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GRID % "sum(sum(x))", "no dimension to work along"),
        (GRID % "sum(one, over=site)", "has no dimension 'site'"),
        (GRID % 'x["nort"]', "no label"),
        (GRID % "at(x, year=2032)", "not a label of year"),
        (GRID % "integral(x, over=site)", "numbers for the labels"),
        (GRID % "site + 1", "label is used as a number"),
        (GRID % "1\nlosses:\n  cost: x", "a criterion is one number"),
        (GRID % "1\nparameters:\n  p: Normal(x, 1)", "dims: [site, year]"),
        (GRID % "1\nparameters:\n  p: {distribution: 'Normal(0, 1)', dims: [sit]}", "did you mean 'site'"),
        (GRID % "1\nobservations:\n  seen: {of: x, noise: 1, data: [1]}", "say where each row lies"),
        (GRID % "1\ndecisions:\n  act: {options: [0, 1], observes: [x]}", "until"),
        (GRID.replace("[1, 2, 4]", "[1, 2]") % 1, "2 values for the 3 of year"),
        ("coords:\n  site: [a, A]\n", "one label"),
        ("coords:\n  a: {stop: 9999}\n  b: {stop: 9999}\nsubmodels:\n  c: a * b", "the limit for a node"),
    ],
)
def test_faults(faults, text, words):
    assert words in "\n".join(faults(text))


def test_labels_are_kept_as_typed_and_tables_are_matched_by_them(load, tmp_path):
    fitted = load(
        """
        coords:
          plot: [010, 7, 1.10, no]
          site: {data: sites.csv, column: name}
        constants:
          area: {data: areas.csv, dims: [site]}
          size: {data: {p: ['no', '1.10', '7', '010', other], size: [4, 3, 2, 1, 9]}, at: {plot: p}}
        """,
        sites_csv="name\n007\n12\n007\n",
        areas_csv="site,area\n12,5\n007,3\n",
    ).fit(seed=1)
    for each in (fitted, bn.open_fit(fitted.save(tmp_path / "fit.nc"))):
        assert each.predict("size")[0].to_series().to_dict() == {"010": 1, "7": 2, "1.10": 3, "no": 4}
        assert each.predict("area")[0].to_series().to_dict() == {"007": 3, "12": 5}


def test_a_look_up_table_interpolates_and_says_when_it_is_left(fit):
    text = (
        "parameters:\n  d: Uniform(0, 4)\nsubmodels:\n  cost: {lookup: {of: d, data: {x: [3, 0, 1], y: [50, 0, 10]}%s}}"
    )
    held = fit(text % "").predict("cost", {"d": [0.5, 2, 4]})
    assert held[0].to_numpy() == pytest.approx([5, 30, 50])
    assert "beyond its points" in held.attrs["warnings"][0]
    extended = fit(text % ", outside: extend").predict("cost", {"d": [-1, 4]})
    assert (extended[0].to_numpy().tolist(), extended.attrs["warnings"]) == ([-10, 70], [])


def test_chance_is_independent_along_its_dims_and_otherwise_one_draw(fit):
    fitted = fit("""
        coords:
          day: {start: 1, stop: 400}
        chances:
          each: {distribution: 'Normal(0, 1)', dims: [day]}
          once: Normal(0, 1)
          sticky: {distribution: Exponential(1), dims: [day], correlation: {lengthscale: 5}}
        submodels:
          apart: sum(each)
          together: sum(once + 0 * day)
        """)
    assert float(fitted.predict("apart").std()) == pytest.approx(20, rel=0.025)
    assert float(fitted.predict("together").std()) == pytest.approx(400, rel=0.01)
    assert (fitted.predict("each").sum("day") == pytest.approx(fitted.predict("apart"))).all()
    sticky = fitted.predict("sticky").to_numpy()
    assert sticky[:, 7].mean() == pytest.approx(1, abs=0.035)
    assert stats.spearmanr(sticky[:, 7], sticky[:, 12])[0] == pytest.approx(
        6 / np.pi * np.arcsin(np.exp(-1) / 2), abs=0.03
    )


HIERARCHY = """
coords:
  site: [a, b, c, d]
constants:
  weight: {value: [1, 2, 3, 4], dims: [site]}
  dose: 1
parameters:
  typical: Normal(0, 3)
  level: {distribution: 'Normal(typical, 1)', dims: [site]}
observations:
  local:
    {of: dose * level, noise: 0.5, column: y, at: {site: s}, given: {dose: k},
     data: {y: [1, 4, 2.5, 3], s: [a, b, a, c], k: [1, 2, 2, 1]}}
  total: {of: sum(dose * weight * level), noise: 2, data: {y: [20, 45, 24], k: [1, 2, 1]}, column: y, given: {dose: k}}
"""


def exact_hierarchy():
    prior = 9 + np.diag([0, 1, 1, 1, 1])
    rows = np.array(
        [[0, 1, 0, 0, 0], [0, 0, 2, 0, 0], [0, 2, 0, 0, 0], [0, 0, 0, 1, 0], *(k * np.arange(5) for k in (1, 2, 1))]
    )
    precisions = 1 / np.array([0.5] * 4 + [2] * 3) ** 2
    covariance = np.linalg.inv(np.linalg.inv(prior) + rows.T * precisions @ rows)
    return covariance @ (rows.T * precisions) @ [1, 4, 2.5, 3, 20, 45, 24], covariance


def test_a_hierarchy_seen_by_site_and_in_total_and_at_a_new_site(load, tmp_path):
    mean, covariance = exact_hierarchy()
    fitted, sd = load(HIERARCHY).fit(seed=1), np.sqrt(np.diag(covariance))
    summary = fitted.summary()
    assert list(summary.index) == ["typical", *(f"level[{each}]" for each in "abcd")]
    assert (abs(summary["mean"] - mean) < 4 * sd / np.sqrt(summary["effective_draws"])).all()
    assert summary["sd"].to_numpy() == pytest.approx(sd, rel=0.06)
    assert fitted.idata["posterior"]["level"].dims == ("chain", "draw", "site")
    new = fitted.predict("level", new="site")
    assert [float(new.mean()), float(new.std())] == pytest.approx([mean[0], np.hypot(sd[0], 1)], abs=0.04)
    assert not any(each.warnings for each in fitted.checks.values())
    assert (bn.open_fit(fitted.save(tmp_path / "fit.nc")).predict("level") == fitted.predict("level")).all()


def test_the_pymc_model_of_a_hierarchy_has_the_exact_density(load):
    mean, covariance = exact_hierarchy()
    model = load(HIERARCHY).to_pymc()
    logp = model.compile_logp(mode="FAST_COMPILE")
    points = mean + np.random.default_rng(1).standard_normal((3, 5))
    found = [logp({"typical": each[0], "level": each[1:]}) for each in points]
    assert np.diff(found) == pytest.approx(np.diff(stats.multivariate_normal(mean, covariance).logpdf(points)))
    assert model.named_vars_to_dims["level"] == ("site",)


def test_a_discrepancy_for_each_site_is_learned_apart_and_through_a_sum(fit):
    text = """
        coords:
          site: [a, b, c]
        discrepancies:
          bias: {of: 0, sd: 1, dims: [site]}
        observations:
          seen: {of: %s, noise: 1, data: {y: [2, 2], s: [a, a]}, column: y%s}
        """
    apart = fit(text % ("bias", ", at: {site: s}")).predict("bias")
    assert apart.mean("sample").to_numpy() == pytest.approx([4 / 3, 0, 0], abs=0.04)
    assert apart.std("sample").to_numpy() == pytest.approx([3**-0.5, 1, 1], rel=0.04)
    summed = fit(text % ("sum(bias)", "")).predict("bias")
    assert summed.mean("sample").to_numpy() == pytest.approx(4 / 7, abs=0.06)


def sites(count, more=""):
    means = np.linspace(2, 6, count)
    text = f"""
        coords:
          site: [{", ".join(f"s{i}" for i in range(count))}]
        constants:
          typical: {{value: {means.tolist()}, dims: [site]}}
          price: {{value: {(3 + np.arange(count) % 3).tolist()}, dims: [site]}}
        parameters:
          harm: {{distribution: 'Normal(typical, 1)', dims: [site]}}
        decisions:
          clean: {{options: [0, 1], dims: [site], baseline: 0}}
        losses:
          cost: 10 + 2 * sum(price * clean + harm * (1 - clean))
        {more}"""
    return text, means, 3 + np.arange(count) % 3


def worth_of_knowing(gap, sd=1):
    return sd * (stats.norm.pdf(gap / sd) - abs(gap / sd) * stats.norm.sf(abs(gap / sd)))


def test_thirty_sites_are_chosen_for_apart_and_ranked_by_information(fit):
    text, means, prices = sites(30, "studies:\n          probe: {of: harm, noise: 1, at: {site: s0}}")
    fitted = fit(text)
    choice = fitted.decide()
    assert list(choice.best["clean"].values()) == (means > prices).tolist()
    assert choice.expected == pytest.approx(10 + 2 * np.minimum(means, prices).sum(), abs=4 * choice.se + 1e-9)
    assert choice.by_label["gap"].to_numpy() == pytest.approx(2 * abs(means - prices), abs=0.01)
    assert choice.gain_over_baseline.value == pytest.approx(2 * np.maximum(means - prices, 0).sum(), abs=0.02)
    assert not choice.warnings
    assert float(fitted.predict("cost", choice.best).mean()) == pytest.approx(choice.expected, abs=0.02)
    perfect = fitted.value_of_information()
    assert perfect.value == pytest.approx(2 * worth_of_knowing(means - prices).sum(), abs=4 * perfect.se)
    ranking = fitted.rank_information(by="site").table.loc[[f"s{i}" for i in range(30)]]
    assert ranking["value"].to_numpy() == pytest.approx(2 * worth_of_knowing(means - prices), abs=0.006)
    probe = fitted.value_of_information("probe[s13]")
    assert probe.value == pytest.approx(2 * worth_of_knowing(means[13] - prices[13], 0.5**0.5), abs=4 * probe.se)


def test_a_study_at_one_label_is_only_its_arms_there(fit):
    fitted = fit("""
        coords: {site: [a, b, c]}
        parameters: {gain: {distribution: "Normal(0, 1)", dims: site}}
        decisions: {act: {options: [0, 1], dims: site}}
        utilities: {total: sum(act * gain)}
        studies: {survey: {of: gain, noise: 1, at: {site: [a, b]}, cost: {each: 0.01}}}
        """)
    for site in "bc":
        found = fitted.value_of_information(f"survey[{site}]")
        assert found.value == pytest.approx(worth_of_knowing(0, 0.5**0.5), abs=4 * found.se)
        assert found.cost == 0.01


def test_a_budget_across_sites_is_met_as_well_as_can_be(fit):
    text, means, prices = sites(12, "constraints:\n          budget: sum(price * clean) <= 9")
    plans = np.array(list(product((0, 1), repeat=12)))
    costs = np.where(plans @ prices <= 9, plans @ prices + (1 - plans) @ means, np.inf)
    assert list(fit(text).decide().best["clean"].values()) == plans[costs.argmin()].tolist()


def test_sites_that_interact_are_not_solved_apart(fit):
    text, means, prices = sites(6)
    choice = fit(
        text.replace(
            "10 + 2 * sum(price * clean + harm * (1 - clean))", "sum(price * clean) / 9 + max(typical * (1 - clean))"
        )
    ).decide()
    plans = np.array(list(product((0, 1), repeat=6)))
    assert choice.by_label is None
    assert choice.expected == pytest.approx((plans @ prices / 9 + ((1 - plans) * means).max(axis=1)).min())


def test_a_range_for_each_site_beside_a_shared_decision(fit):
    choice = fit("""
        coords:
          shop: [a, b, c]
        constants:
          typical: {value: [10, 20, 70], dims: [shop]}
        chances:
          demand: {distribution: 'Normal(typical, 3)', dims: [shop]}
        decisions:
          advertise: [0, 5]
          stock: {range: [0, 2 * typical], dims: [shop]}
        losses:
          cost: sum(quantile_loss(stock, demand + advertise, q=0.8)) - advertise
        """).decide()
    assert choice.best["advertise"] == 5
    assert list(choice.best["stock"].values()) == pytest.approx(
        np.array([15, 25, 75]) + 3 * stats.norm.ppf(0.8), abs=0.05
    )


def test_a_later_decision_sees_a_series_only_until_its_year(fit):
    fitted = fit("""
        coords:
          year: {start: 1, stop: 6}
        chances:
          change: {distribution: 'Normal(0, 1)', dims: [year]}
        submodels:
          demand: cumsum(change)
        decisions:
          expand: {options: [0, 1], observes: [{of: demand, until: {year: 4}}]}
        utilities:
          gain: expand * final(demand)
        """)
    choice = fitted.decide()
    assert choice.expected == pytest.approx(2 * stats.norm.pdf(0), abs=4 * choice.se + 0.003)
    assert [choice.policy("expand", demand=[3, 2, 1, last]) for last in (-0.5, 0.5)] == [0, 1]
    assert "demand -> expand" in fitted.diagram.draw().dot


def test_an_emulators_outputs_lie_along_a_dimension_and_calibrate_as_one_table(load, tmp_path):
    times, rng = np.arange(1, 21), np.random.default_rng(1)
    runs = pd.DataFrame(rng.random((40, 2)), columns=["a", "b"])
    runs = pd.concat(
        [runs, pd.DataFrame(runs.a.to_numpy()[:, None] * np.exp(-np.outer(runs.b, times) / 10), columns=times)], axis=1
    )
    fitted = load(
        """
        coords:
          hour: {start: 1, stop: 20}
        parameters:
          a: Uniform(0, 1)
          b: Uniform(0, 1)
        emulators:
          curve: {runs: runs.csv, inputs: [a, b], output: hour}
        observations:
          seen: {of: curve, noise: 0.002, data: seen.csv, at: {hour: hour}}
        """,
        runs_csv=runs,
        seen_csv=pd.DataFrame({"hour": times[::3], "curve": 0.6 * np.exp(-0.03 * times[::3])}),
    ).fit(seed=1)
    assert fitted.summary()["mean"].to_numpy() == pytest.approx([0.6, 0.3], abs=0.003)
    curve = fitted.predict("curve")
    assert curve.mean("sample").to_numpy() == pytest.approx(0.6 * np.exp(-0.03 * times), abs=0.002)
    assert fitted.diagram.history_match().limits.loc["a"].tolist() == pytest.approx([0.6, 0.6], abs=0.02)
    assert np.shape(pm.draw(fitted.diagram.to_pymc(future=True)["curve"], mode="FAST_COMPILE")) == (20,)
