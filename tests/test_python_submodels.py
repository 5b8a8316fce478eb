import numpy as np
import pytest
from oracles import assert_moments, posterior

import bayesnet as bn

SPEC = """
parameters:
  a: Normal(0, 1)
decisions:
  scale: {options: [1, 2], current: 2}
submodels:
  y: {python: model.py:f, inputs: {a: a, b: scale}, vectorized: %s}
"""


def test_a_black_box_is_calibrated_and_called_once_for_a_batch(fit, tmp_path):
    code = """
        from pathlib import Path
        def f(a, b):
            with Path(__file__).with_name("calls").open("a") as log:
                log.write(".")
            a *= 2  # writing to an argument must not change the draws
            return a * b / 2
        """
    result = fit(SPEC % "true" + "observations:\n  seen: {of: y, noise: 1, data: [2]}\n", model_py=code)
    assert_moments(posterior(result, "a"), 0.8, 0.2**0.5)
    (tmp_path / "calls").write_text("")
    assert result.predict("y").shape == (16_384, 2)
    assert (tmp_path / "calls").read_text() == "."


def test_one_number_at_a_time(fit):
    result = fit(SPEC % "false", model_py="def f(a, b):\n    return b if a > 0 else 0\n")
    assert result.predict("y").mean("sample").to_numpy() == pytest.approx([0.5, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "assert np.all(a < 3), 'too wet'\n    return a",
            r"y: f\(a=[34]\.\d+, b=[12]\) raised AssertionError\('too wet'\)",
        ),
        ("return b if a > 0 else 0", "vectorized: false"),
        ("return np.mean(a * b)", "among others"),
        ("return b * a / np.max(abs(a))", "among others"),
        ("return a + b * np.random.normal()", "different values for the same inputs"),
    ],
)
def test_its_trouble_is_reported_with_the_node(fit, body, message):
    with pytest.raises(bn.BayesnetError, match=message):
        fit(SPEC % "true", model_py=f"import numpy as np\ndef f(a, b):\n    {body}\n").predict("y")


def test_a_saved_fit_finds_its_code_and_notices_a_change(fit, tmp_path):
    result = fit(SPEC % "true", model_py="def f(a, b):\n    return a\n")
    path = result.save(tmp_path / "out" / "fit.nc")
    assert np.array_equal(bn.open_fit(path).predict("y"), result.predict("y"))
    (tmp_path / "model.py").write_text("def f(a, b):\n    return -a\n")
    assert bn.open_fit(path).predict("a").size
    with pytest.raises(bn.BayesnetError, match="has changed"):
        bn.open_fit(path).predict("y")


def test_each_file_imports_the_helper_beside_it_and_a_saved_fit_notices_when_that_changes(tmp_path):
    for folder, factor in (("p", 2), ("q", 100)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "helper.py").write_text(f"FACTOR = {factor}")
        (tmp_path / folder / "model.py").write_text("from helper import FACTOR\ndef scaled(x): return FACTOR * x")
    submodels = {name: {"python": f"{name}/model.py:scaled", "inputs": ["x"]} for name in "pq"}
    fit = bn.Diagram.from_dict({"constants": {"x": 1}, "submodels": submodels}, tmp_path).fit(seed=1)
    assert [float(fit.predict(name)[0]) for name in "pq"] == [2, 100]
    fit.save(tmp_path / "fit.nc")
    (tmp_path / "q" / "helper.py").write_text("FACTOR = 7")
    with pytest.raises(bn.BayesnetError, match=r"helper\.py has changed"):
        bn.open_fit(tmp_path / "fit.nc").predict("q")
