"""Large inputs meet no limit of depth, and the quick ways through them give what the plain ways do."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import ROOT
from scipy import stats

import bayesnet as bn
from bayesnet import threads
from bayesnet.compiler import density, forward
from bayesnet.spec.cells import decimal_marks, plain_numbers, read_number
from bayesnet.spec.counts import Count


def test_a_chain_of_a_thousand_nodes_is_calibrated_decided_on_and_drawn_with_every_arc():
    steps = {f"s{i}": f"s{i - 1} + a / 999" for i in range(1, 1_000)}
    seen = {"o": {"of": "s999", "noise": 1, "data": [2]}}
    spec = {"parameters": {"a": "Normal(0, 1)"}, "submodels": {"s0": "0", **steps}, "observations": seen}
    diagram = bn.Diagram.from_dict(spec | {"decisions": {"d": [0, 1]}, "losses": {"miss": "(d - s999) ** 2"}})
    choice = diagram.fit(seed=1).decide()
    assert (choice.best, choice.expected) == ({"d": 1}, pytest.approx(0.5, abs=4 * choice.se))
    assert diagram.draw().svg.count('class="edge"') == diagram.draw().dot.count("->") == 2 * 999 + 3


def test_a_thousand_discrete_nodes_are_summed_exactly():
    step = np.array([[0.999, 0.001], [0.002, 0.998]])
    links = {f"c{i}": {"states": [0, 1], "by": f"c{i - 1}", "probs": step.tolist()} for i in range(1, 1_000)}
    spec = {"chances": {"c0": {"states": [0, 1], "probs": [1, 0]}, **links}, "losses": {"worn": "c999"}}
    choice = bn.Diagram.from_dict(spec).fit(seed=1).decide()
    assert (choice.exact, choice.expected) == (True, pytest.approx(np.linalg.matrix_power(step, 999)[0, 1], rel=1e-10))


def test_many_options_are_held_no_more_than_three_times_over():
    options = np.linspace(0, 1, 1_001)
    spec = {"parameters": {"a": "Uniform(0, 1)"}, "decisions": {"d": options}, "losses": {"miss": "abs(d - a)"}}
    fit = bn.Diagram.from_dict(spec).fit(seed=1)
    tracemalloc.start()
    choice, peak = fit.decide(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert choice.best["d"] == pytest.approx(0.5, abs=0.002)
    assert peak < 3 * 16_384 * len(options) * 8


@pytest.mark.parametrize("name", ["emulator", "outbreak", "sites", "study"])
def test_results_do_not_depend_on_the_number_of_threads(monkeypatch, name):
    monkeypatch.setattr(forward, "_CELLS_AT_ONCE", 2**16)
    monkeypatch.setattr(density, "_CELLS_AT_ONCE", 20_000)
    found = []
    for count in (1, 4):
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        found.append(bn.as_json(bn.load(ROOT / "specs" / f"{name}.yaml").fit(seed=1).compare()))
    assert found[0] == found[1]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.text("0123.,-e ", max_size=6) | st.sampled_from(["1.500", "2.25", "7", "1e999"]), max_size=4))
def test_a_column_that_is_read_at_once_is_read_as_its_cells_would_be(cells):
    if (quick := plain_numbers(cells)) is not None:
        for elsewhere in (set(), {","}, {"."}):
            marks = decimal_marks(cells) or elsewhere
            assert quick.tolist() == [read_number(each, marks, False, ";") for each in cells]


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("poisson", [[-1, 0, 1e-9, 3, 1e6]]),
        ("binom", [[[0], [3], [2.5], [1e6]], [-0.1, 0, 0.3, 1, 1.1]]),
        ("nbinom", [[[-1], [0.2], [3], [1e4]], [-0.1, 0, 0.3, 1, 1.1]]),
    ],
)
def test_counts_have_scipys_probabilities_at_their_edges_too(name, shapes):
    shapes, counts = list(map(np.array, shapes)), np.array([-1, 0, 0.5, 1, 3, 4, 1e6])[:, None, None]
    with np.errstate(all="ignore"):
        expected = getattr(stats, name).logpmf(counts, *shapes)
    np.testing.assert_allclose(Count(name, *shapes).logpdf(counts), expected, rtol=1e-8, atol=1e-8)
