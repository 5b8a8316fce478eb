"""All answers have one shape."""

import html
import json

import pandas as pd
import pytest
from oracles import ROOT

import bayesnet as bn
from bayesnet.results import Answer

SPEC = {
    "constants": {"price": 1},
    "parameters": {"a": {"range": [0, 2]}, "b": "Normal(0, 1)"},
    "decisions": {"d": [0, 1, 2]},
    "observations": {"o": {"of": "b", "noise": 1, "data": [0.5]}},
    "studies": {"s": {"of": "a", "noise": 1, "size": 4}},
    "losses": {"miss": "price * (d - a - b / 4) ** 2"},
    "scenarios": {"dear": {"price": 2}},
}
QUESTIONS = {
    "decide": lambda fit: fit.decide(),
    "compare": lambda fit: fit.compare(),
    "sweep": lambda fit: fit.sweep("price", [1, 2]),
    "estimate": lambda fit: fit.estimate("a"),
    "value": lambda fit: fit.value_of_information("s"),
    "rank": lambda fit: fit.rank_information(),
    "scenarios": lambda fit: fit.scenarios(),
    "update": lambda fit: fit.update(data={"o": [0.7]}),
    "sobol": lambda fit: fit.sensitivity(outcome="miss"),
    "delta": lambda fit: fit.sensitivity("miss", "delta"),
    "screen": lambda fit: fit.screen(outcome="miss"),
    "relevant": lambda fit: fit.relevant_data(outcome="miss"),
    "runs": lambda fit: fit.explore(500),
    "discover": lambda fit: fit.explore(500).discover("miss > 1"),
    "forest": lambda fit: fit.explore(500).rank_factors(outcome="miss"),
    "risk": lambda fit: fit.explore(500).risk_envelope(outcome="miss"),
    "robust": lambda fit: fit.explore(500).robustness(),
    "optimise": lambda fit: fit.explore(500).optimise(samples=50),
    "search": lambda fit: fit.explore(500).search(option=0),
    "stress": lambda fit: fit.explore(500).stress(),
}


@pytest.fixture(scope="module")
def doubtful():
    return bn.Diagram.from_dict(SPEC).fit(seed=1, sampler="laplace")


def assert_has_the_shape(answer):
    assert isinstance(answer, Answer)
    assert type(answer.table) is pd.DataFrame
    exported = json.loads(bn.as_json(answer))
    assert (exported["warnings"], exported["headline"]) == (answer.warnings, answer.headline)
    assert answer.headline in repr(answer)
    assert all(name.removesuffix("_se") in answer.table for name in map(str, answer.table) if name.endswith("_se"))


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_fits_trouble_stands_on_top_of_every_answer(doubtful, question):
    assert_has_the_shape(answer := QUESTIONS[question](doubtful))
    for shown in (repr(answer), answer._repr_html_()):
        assert 0 <= html.unescape(shown).find("Laplace approximation") < html.unescape(shown).find(answer.headline)


def test_filters_emulators_and_differences_have_it_too(doubtful, tmp_path):
    state = bn.load(ROOT / "case_studies/reservoir/reservoir.yaml").assimilate(members=400, seed=1)
    saved, emulation = doubtful.save(tmp_path / "fit.nc"), bn.load(ROOT / "specs/emulator.yaml").emulate()
    for answer in (state, state.scores(), state.compare(state), state.act(horizon=2), emulation, bn.diff(saved, saved)):
        assert_has_the_shape(answer)


def test_a_table_of_indices_is_a_data_frame_whose_parts_can_still_be_drawn(doubtful):
    indices = doubtful.sensitivity("miss")
    assert type(part := indices.head(1)) is pd.DataFrame
    assert bn.plot(part).get_suptitle() == bn.plot(indices).get_suptitle()
