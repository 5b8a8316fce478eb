import math

import numpy as np
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesnet.arrays import NUMPY
from bayesnet.compiler.tensors import TensorBackend
from bayesnet.spec.formula import Degree
from bayesnet.spec.functions import FUNCTIONS
from bayesnet.spec.parser import FormulaError, parse_formula

VALUES = {"a": 0.75, "b": -2.0, "c": 3.0}
TEMPLATES = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} < {})",
    "max({}, {})",
    "({} if {} else a)",
    "(-{} / (1 + abs({})))",
]
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "c", "2", "0.5"]),
    lambda inner: st.builds(str.format, st.sampled_from(TEMPLATES), inner, inner),
    max_leaves=12,
)


def value(text, **values):
    return parse_formula(text).evaluate(NUMPY, {k: np.asarray(v, float) for k, v in (VALUES | values).items()})


@settings(derandomize=True, deadline=None, database=None)
@given(FORMULAS)
def test_a_formula_means_what_python_means(text):
    assert value(text) == pytest.approx(float(eval(text, dict(VALUES))))


@settings(derandomize=True, deadline=None, database=None)
@given(FORMULAS)
def test_what_is_called_linear_is_linear(text):
    degree = parse_formula(text).degree({"a": Degree.LINEAR, "b": Degree.LINEAR})
    low, middle, high = (value(text, a=1 + 3 * step, b=2 - 5 * step) for step in (-1, 0, 1))
    assert degree == Degree.NONLINEAR or low + high == pytest.approx(2 * middle, abs=1e-9)
    assert degree != Degree.CONSTANT or low == high


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 < a < 1", 1),
        ("b < a < 0", 0),
        ("a and b", 1),
        ("not a or not b", 0),
        ("round(a, 1)", 0.8),
        ("-c ** 2", -9),
        ("c in [1, 3]", 1),
        ("c not in (1, 3)", 0),
        ("min(a, b, c)", -2),
        ("7 // 2 + 7 % 2", 4),
        ("cos(pi)", -1),
        ("logit(expit(a))", 0.75),
        ("squared_loss(1, c)", 4),
        ("absolute_loss(1, c)", 2),
        ("quantile_loss(1, c, q=0.9)", 1.8),
        ("quantile_loss(5, c, 0.9)", 0.2),
        ("linex_loss(2, c, psi=-1)", math.e - 2),
        ("ratio_loss(6, c)", 1 - math.log(2)),
        ("divergence_loss(1, c, power=1)", 2),
        ("divergence_loss(1, c, power=0)", 3 * math.log(3) - 2),
        ("divergence_loss(1, c, power=-1)", 2 - math.log(3)),
    ],
)
def test_values(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"potential_loss"}))
def test_both_backends_agree(name):
    count = max(FUNCTIONS[name].__code__.co_argcount - 1, 2 * (name in ("min", "max")))
    arguments = [0.3, 0.1, 0.6, 0.2, 5] if name == "interp" else [0.3, 0.8, 0.6, 0.2][:count]
    symbolic = FUNCTIONS[name](TensorBackend(), *(pt.constant(each, dtype="float64") for each in arguments))
    assert symbolic.eval(mode="FAST_COMPILE") == pytest.approx(FUNCTIONS[name](NUMPY, *map(np.asarray, arguments)))


def test_a_potential_loss_in_both_backends():
    formula = parse_formula("potential_loss(1, 4, Laplace(0, scale))")
    assert formula.evaluate(NUMPY, {"scale": np.asarray(2.0)}) == pytest.approx(1.5)
    assert formula.evaluate(TensorBackend(), {"scale": pt.constant(2.0)}).eval(mode="FAST_COMPILE") == pytest.approx(
        1.5
    )


def test_a_comparison_does_not_hide_nan():
    assert np.isnan(value("100 * (x < 5)", x=np.nan))
    assert np.isnan(value("1 if x > 0 else 2", x=np.nan))
    assert value("x if a > 1 else 2", x=np.nan) == 2


def test_a_power_of_a_clipped_value_has_a_gradient():
    x = pt.dscalar()
    gradient = pt.grad(parse_formula("max(x, 0) ** 0.6 + sqrt(max(x, 0))").evaluate(TensorBackend(), {"x": x}), x)
    assert gradient.eval({x: -1.0}, mode="FAST_COMPILE") == 0


def test_a_long_sum_needs_no_recursion():
    assert value(" + ".join(["a"] * 2_000)) == 1_500


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a ^ 2", r"\*\*"),
        ("1,000 * a", "comma"),
        ("2a", r"\*"),
        ("a = 1", "=="),
        ("5%", "fraction"),
        ("ln(a)", "log"),
        ("np.exp(a)", "no prefix"),
        ("mean(a)", "never reduce over draws"),
        ("a[0:2]", "pick one label"),
        ("[a]", "not allowed"),
        ("(a + b", "brackets"),
        ("quantile_loss(a, b)", r"quantile_loss\(a, y, q\)"),
        ("2 * Normal(0, 1)", "node of its own"),
        ("min(a, 2,500)", "comma"),
        ("3% + a", "fraction"),
        ("a == 1 or 2", "whole comparisons"),
        ("a # note + b", "comment"),
        ("__import__('os').getcwd()", "not allowed"),
    ],
)
def test_mistakes_get_advice(text, advice):
    with pytest.raises(FormulaError, match=advice):
        parse_formula(text)
