import numpy as np
import pytest
from oracles import assert_moments

import bayesnet as bn

SPEC = """
parameters:
  centre: Normal(0, 1)
  site: Normal(centre, 1)
chances:
  weather: {states: [dry, wet], probs: [0.75, 0.25]}
decisions:
  size: [1, 2, 3]
  cover: [no, yes]
submodels:
  loss: size * site + 10 * (weather == "wet" and cover == "no")
observations:
  seen: {of: site, noise: 1, data: [3]}
"""


def test_a_node_has_only_the_dimensions_that_it_depends_on(fit):
    result = fit(SPEC)
    assert result.predict("site").dims == ("sample",)
    assert result.predict("loss").dims == ("sample", "size", "cover")
    assert result.predict("loss", given={"size": [5, 6], "weather": "wet"}).dims == ("sample", "row", "cover")
    assert result.predict("site", given={"size": [5, 6]}).shape == (16_384, 2)


def test_a_sample_is_one_world_in_every_call(fit):
    result = fit(SPEC)
    expected = 2 * result.predict("site") + 10 * (result.predict("weather") == "wet")
    assert np.allclose(result.predict("loss").sel(size=2, cover="no"), expected)
    assert np.allclose(result.predict("loss", samples=30_000).sel(size=2, cover="no")[:16_384], expected)
    assert np.array_equal(fit(SPEC).predict("site"), result.predict("site"))


def test_a_calibrated_parameter_moves_with_a_parent_that_is_set(fit):
    assert_moments(fit(SPEC).predict("site", given={"centre": [100]}), 101, (2 / 3) ** 0.5)


@pytest.mark.parametrize(
    ("node", "given", "message"),
    [
        ("los", None, "did you mean 'loss'"),
        ("seen", None, "data, not a value"),
        ("loss", {"cover": "yse"}, "did you mean 'yes'"),
        ("loss", {"size": [1, 2], "site": [1, 2, 3]}, "same length"),
        ("loss", {"size": [1, np.nan]}, "missing in row 1"),
    ],
)
def test_bad_questions_get_clear_errors(fit, node, given, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(SPEC).predict(node, given=given)


def test_a_long_chain_needs_no_recursion():
    chain = {f"n{i + 1}": f"n{i} + 1" for i in range(1_500)}
    fit = bn.Diagram.from_dict({"parameters": {"n0": "Normal(0, 1)"}, "submodels": chain}).fit(seed=1)
    assert_moments(fit.predict("n1500"), 1_500, 1)
