"""The log density: on NumPy, in PyMC, and in closed form."""

import numpy as np
import pandas as pd
import pytest
from oracles import matern52
from scipy import special, stats

from bayesnet.compiler.density import Density
from bayesnet.compiler.parts import Part
from bayesnet.compiler.pymc_model import sampling_model
from bayesnet.spec.nodes import Evidence

X = np.array([0.0, 0.2, 0.2, 0.2, 0.7, 1.0, 1.0])
Y = np.array([0.4, 0.9, 0.6, 0.8, 1.5, 2.4, 2.1])
GRID = np.random.default_rng(1).random((12, 2)) * [1, 6] - [0, 3]
FILES = {
    "rows_csv": pd.DataFrame(
        {"x": X, "y": Y, "t": np.arange(7.0), "count": [0, 1, 3, 1, 2, 6, 4], "flag": [0, 0, 1, 0, 0, 1, 0]}
    ),
    "runs_csv": pd.DataFrame({"x": GRID[:, 0], "a": GRID[:, 1], "y": np.sin(GRID[:, 1]) + 2 * GRID[:, 0] ** 2}),
    "box_py": "import numpy as np\ndef f(a, x):\n    return np.hypot(a, x)\n",
    "graph_py": "import pytensor.tensor as pt\ndef f(a, x):\n    return pt.sqrt(a * a + x * x)\n",
}
BASE = "constants: {x: 0}\nparameters:\n  a: Normal(1, 0.5)\n  s: HalfNormal(0.5)\n"
ROWS = "data: rows.csv, given: {x: x}, column"
GAP = "discrepancies:\n  d: {of: a * x, over: [x], sd: 0.3, lengthscale: 0.5%s}\n"
K = 0.09 * matern52(X, 0.5)
EYE, LAGS = np.eye(7), abs(np.subtract.outer(range(7), range(7)))


def observed(*entries):
    return "observations:\n" + "".join(f"  o{i}: {{{entry}}}\n" for i, entry in enumerate(entries))


def normal(mean, covariance, data=Y):
    return stats.multivariate_normal.logpdf(data, mean, covariance)


# Each model, and where there is one its log likelihood in closed form.
MODELS = {
    "replicates": (observed(f"of: a * x, noise: s, {ROWS}: y"), lambda a, s: normal(a * X, s * s * EYE)),
    "discrepancy": (GAP % "" + observed(f"of: d, noise: s, {ROWS}: y"), lambda a, s: normal(a * X, K + s * s * EYE)),
    "relative": (
        GAP % ", relative: true" + observed(f"of: d, noise: s, {ROWS}: y"),
        lambda a, s: normal(a * X, K * np.outer(a * X, a * X) + s * s * EYE),
    ),
    "offset": (
        "discrepancies:\n  d: {of: a * x, sd: 0.3}\n" + observed(f"of: d, noise: s, {ROWS}: y"),
        lambda a, s: normal(a * X, 0.09 + s * s * EYE),
    ),
    "offset weighed by row": (
        "discrepancies:\n  d: {of: a, sd: 0.3}\n" + observed(f"of: d * x, noise: s, {ROWS}: y"),
        lambda a, s: normal(a * X, 0.09 * np.outer(X, X) + s * s * EYE),
    ),
    "two observations": (
        GAP % "" + observed(f"of: d, noise: s, {ROWS}: y", f"of: 2 * d, noise: 1, {ROWS}: count"),
        lambda a, s: normal(
            np.r_[a * X, 2 * a * X],
            np.kron([[1, 2], [2, 4]], K) + np.kron(np.diag([s * s, 1]), EYE),
            np.r_[Y, FILES["rows_csv"]["count"]],
        ),
    ),
    "correlated discrepancies": (
        GAP % ""
        + "  e: {of: a, over: [x], sd: 0.3, lengthscale: 0.5, correlated: {with: d, correlation: -0.6}}\n"
        + observed(f"of: d, noise: s, {ROWS}: y", f"of: e, noise: 1, {ROWS}: y"),
        lambda a, s: normal(
            np.r_[a * X, a + 0 * X], np.kron([[1, -0.6], [-0.6, 1]], K) + np.kron(np.diag([s * s, 1]), EYE), np.r_[Y, Y]
        ),
    ),
    "log-normal": (
        GAP % "" + observed(f"likelihood: 'LogNormal(d, s)', {ROWS}: y"),
        lambda a, s: normal(a * X, K + s * s * EYE, np.log(Y)) - np.log(Y).sum(),
    ),
    "normal chance": (
        "chances:\n  c: Normal(a, s)\n" + observed(f"of: c * x, noise: 0.2, {ROWS}: y"),
        lambda a, s: normal(a * X, np.diag((s * X) ** 2 + 0.04)),
    ),
    "correlated errors": (
        GAP % "" + observed(f"of: d, noise: s, correlation: {{over: t, lengthscale: 2, share: 0.8}}, {ROWS}: y"),
        lambda a, s: normal(a * X, K + s * s * (0.8 * np.exp(-LAGS / 2) + 0.2 * EYE)),
    ),
    "mixture": (
        "chances:\n  c: {states: [good, bad], probs: [0.7, 0.3]}\n"
        + observed(f"of: \"a * x + (c == 'bad')\", noise: s, {ROWS}: y"),
        lambda a, s: np.log(0.7 * stats.norm.pdf(Y, a * X, s) + 0.3 * stats.norm.pdf(Y, a * X + 1, s)).sum(),
    ),
    "censored": (
        observed(f"of: a * x, noise: s, censored: {{lower: 0.4, at_least: flag}}, {ROWS}: y"),
        lambda a, s: (
            (law := stats.norm(a * X, s)).logpdf(Y)[[1, 3, 4, 6]].sum() + law.logsf(Y)[[2, 5]].sum() + law.logcdf(Y)[0]
        ),
    ),
    "truncated": (
        observed(f"of: a * x, noise: s, truncated: {{lower: 0}}, {ROWS}: y"),
        lambda a, s: np.sum(stats.norm.logpdf(Y, a * X, s) - special.log_ndtr(a * X / s)),
    ),
    "extreme values": (
        observed(f"likelihood: 'GenExtreme(a * x, 1 + s, 0.1)', {ROWS}: y"),
        lambda a, s: stats.genextreme.logpdf(Y, -0.1, a * X, 1 + s).sum(),
    ),
    **{
        f"python {file}": (
            f"submodels:\n  m: {{python: {file}.py:f, inputs: [a, x]}}\n" + observed(f"of: m, noise: s, {ROWS}: y"),
            lambda a, s: normal(np.hypot(a, X), s * s * EYE),
        )
        for file in ("box", "graph")
    },
    "emulator": (
        "emulators:\n  m: {runs: runs.csv, inputs: [x, a], output: y}\n"
        "discrepancies:\n  d: {of: m, over: [x], sd: s}\n" + observed(f"of: d, noise: 0.3, {ROWS}: y"),
        None,
    ),
    "latent function": (
        GAP % "" + observed(f"of: d, noise: s, {ROWS}: y", f"likelihood: Poisson(exp(d)), {ROWS}: count"),
        None,
    ),
    "latent chance": (
        "chances:\n  c: Gamma(2, 1 / s)\n" + observed(f"likelihood: Poisson(c + exp(a * x)), {ROWS}: count"),
        None,
    ),
}


def density_of(diagram, **options):
    return Density(Part(diagram._model, diagram.spec.of_type(Evidence), **options))


@pytest.mark.parametrize("name", [name for name, (_, exact) in MODELS.items() if exact])
def test_against_the_closed_form(load, name):
    text, exact = MODELS[name]
    density = density_of(load(BASE + text, **FILES))
    assert list(density.columns) == ["a", "s"], "all else should be integrated out"
    noise = np.random.default_rng(1).standard_normal((5, 2)) * 0.7
    values = density.values(noise)
    assert density(noise) == pytest.approx(list(map(exact, values["a"], values["s"])), rel=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_the_pymc_models_have_the_same_likelihood(load, name):
    diagram = load(BASE + MODELS[name][0], **FILES)
    density = density_of(diagram)
    noise = np.random.default_rng(1).standard_normal((1, density.dimension)) * 0.7
    values = {key: each[0] for key, each in density.values(noise).items()}
    for model in (diagram.to_pymc(), sampling_model(density.part, {})):
        point = model.initial_point()
        for variable in model.free_RVs:
            node = variable.name.removesuffix(".standard")
            value = values.get(node, 1.0)
            if node != variable.name:  # standardised, by numbers that the noise does not know
                z = noise[0, density.columns[node]][0]
                value = stats.halfnorm.ppf(special.ndtr(z)) if node == "s" else z
            transformed = model.rvs_to_values[variable].name
            point[transformed] = np.asarray(np.log(value) if transformed.endswith("_log__") else value)
        likelihood = model.compile_logp([*model.observed_RVs, *model.potentials], mode="FAST_COMPILE")
        assert likelihood(point) == pytest.approx(density(noise)[0], rel=1e-6)


def test_interpolating_a_discrepancy_is_close_to_exact(load):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": (x := rng.random(600)), "y": x + 0.3 * np.sin(6 * x) + 0.1 * rng.standard_normal(600)})
    for target in ("d", "d * (1 + x)"):
        diagram = load(BASE + GAP % "" + observed(f"of: {target}, noise: 0.1 + s / 10, {ROWS}: y"), rows_csv=rows)
        approximate, exact = density_of(diagram), density_of(diagram, most_sites=1_000)
        assert approximate.part.interpolates
        assert not exact.part.interpolates
        noise = rng.standard_normal((4, 2))
        assert approximate(noise) == pytest.approx(exact(noise), abs=0.01)
