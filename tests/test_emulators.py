from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from bayesnet.arrays import NUMPY
from bayesnet.emulation.emulator import Emulator, Settings
from bayesnet.emulation.kriging import Form, Kriging
from bayesnet.emulation.paths import evaluate_paths
from bayesnet.emulation.processes import Conditioned, Stationary
from bayesnet.emulation.runs import Axes, Runs
from bayesnet.kernels import KERNELS


def simulator(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2 * x[:, 0] + 0.01 * x[:, 2]


def design(count, seed=1):
    return qmc.LatinHypercube(3, rng=seed).random(count)


def moments(emulator, x):
    assert not emulator.settings.logged_output
    return emulator.moments(x)


def test_it_is_the_gaussian_process_that_scikit_learn_gives():
    x, new = design(25), design(6, seed=2)
    settings = Settings([0.4, 0.7, 2], 1.0, 1e-6, 0, "matern52", "linear", [False] * 3)
    emulator = Emulator(x, simulator(x), np.ones(25), settings)
    runs, process = emulator.runs, emulator.process()
    peer = GaussianProcessRegressor(Matern([0.4, 0.7, 2], nu=2.5) + 1e6 * DotProduct(), alpha=1e-6, optimizer=None)
    mean, covariance = peer.fit(runs.inputs, runs.outputs).predict(runs.axes.to_unit(NUMPY, new), return_cov=True)
    points = process.at(new)
    assert points.mean == pytest.approx(runs.output_centre + runs.output_scale * mean, abs=1e-5)
    assert process.covariance(points, points) == pytest.approx(runs.output_scale**2 * covariance, abs=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_slope_of_the_likelihood_is_its_finite_difference(kernel):
    x, logs = design(30), np.log([0.4, 0.7, 2, 1e-3])
    runs = Runs.standardise(Axes.of(x), x, simulator(x), np.linspace(0.5, 2, 30))
    numeric = approx_fprime(logs, lambda at: Kriging(runs, Form(kernel, "linear"), at).misfit, 1e-6)
    assert Kriging(runs, Form(kernel, "linear"), logs).slope_and_curvature()[0] == pytest.approx(numeric, abs=1e-3)


def test_it_is_accurate_and_honest_and_finds_what_matters():
    emulator, new = Emulator.fit(x := design(60), simulator(x)), design(500, seed=2)
    mean, sd = moments(emulator, new)
    assert np.std(mean - simulator(new)) < 0.01 * simulator(new).std()
    assert np.mean(abs(mean - simulator(new)) < 1.96 * sd) > 0.9
    assert np.argmax(emulator.settings.lengthscales) == 2


@pytest.mark.parametrize(
    ("output", "chosen"),
    [
        (simulator, {"kernel": "squared_exponential", "logged_output": False}),
        (lambda x: np.exp(6 * x[:, 0] * x[:, 1] + np.sin(5 * x[:, 2])), {"logged_output": True}),
        (
            lambda x: abs(x[:, 0] - 0.5) + abs(np.sin(9 * x[:, 1])) - 1,
            {"kernel": ("matern32", "exponential", "matern52")},
        ),
    ],
    ids=["smooth", "multiplicative", "kinked"],
)
def test_cross_validation_finds_the_form(output, chosen):
    settings = Emulator.fit(x := design(150), output(x)).settings
    for key, wanted in chosen.items():
        assert getattr(settings, key) in (wanted if isinstance(wanted, tuple) else (wanted,))


def test_intervals_hold_on_average_over_small_designs():
    def wavy(x):
        return np.sin(5 * x[:, 0] * x[:, 1]) + abs(x[:, 2] - 0.3) - 1

    new, shares = design(300, seed=99), []
    for seed in range(12):
        mean, sd = moments(Emulator.fit(x := design(25, seed), wavy(x)), new)
        shares.append(np.mean(abs(mean - wavy(new)) < 1.96 * sd))
    assert 0.9 < np.mean(shares) < 0.99


def test_leave_one_out_is_what_leaving_one_out_gives():
    x = np.vstack([[0.5] * 3, design(20)])
    whole = Emulator(
        x, simulator(x), np.ones(21), Settings([0.4, 0.7, 2], 2, 1e-9, 0, "matern52", "linear", [False] * 3)
    )
    others = Emulator(x[1:], simulator(x[1:]), np.ones(20), whole.settings)
    mean, sd = moments(others, x[:1])
    assert whole.validation.predicted[0] == pytest.approx(mean[0], abs=1e-6)
    assert whole.validation.sd[0] / whole.sd == pytest.approx(sd[0] / others.sd, rel=1e-3)


def test_many_runs_are_fitted_through_a_few_and_all_of_them_count():
    x, new, rng = design(6_000), design(500, seed=2), np.random.default_rng(1)
    emulator = Emulator.fit(x, simulator(x) + 0.3 * rng.standard_normal(6_000), noise=np.ones(6_000))
    mean, sd = moments(emulator, new)
    assert 0 < emulator.settings.anchors <= 500
    assert np.std(mean - simulator(new)) < 0.3 / 10, "its anchors alone would leave about a quarter of the noise"
    assert np.mean(abs(mean - simulator(new)) < 1.96 * sd) > 0.85
    assert np.sqrt(emulator.noise_variance[0]) == pytest.approx(0.3, rel=0.12)


def test_the_sparse_form_with_every_run_as_an_anchor_is_the_exact_one():
    x, new = design(40), design(20, seed=2)
    settings = Settings([0.4, 0.7, 2], 1.0, 1e-3, 0, "matern52", "linear", [False] * 3)
    exact, sparse = (Emulator(x, simulator(x), np.ones(40), replace(settings, anchors=each)) for each in (0, 40))
    assert np.array(moments(sparse, new)) == pytest.approx(np.array(moments(exact, new)), abs=1e-6)
    assert np.array(sparse.left_out) == pytest.approx(np.array(exact.left_out), abs=1e-5)


def test_an_input_that_was_run_on_the_log_scale_is_fitted_on_it():
    x, new = 10 ** (4 * design(40) - 2), 10 ** (3.6 * design(200, seed=2) - 1.8)
    emulator = Emulator.fit(x, simulator(np.log10(x) / 4))
    assert np.std(moments(emulator, new)[0] - simulator(np.log10(new) / 4)) < 0.01
    assert np.isfinite(moments(emulator, np.array([[0.0, -1, 1]]))).all()


def test_units_and_offsets_do_not_matter():
    x, new, scale, offset = design(30), design(5, seed=2), np.array([1e-6, 1, 1e8]), np.array([0, 1e6, 0])
    mean, sd = moments(Emulator.fit(x, simulator(x)), new)
    other_mean, other_sd = moments(Emulator.fit(x * scale + offset, 1e5 + 1e-3 * simulator(x)), new * scale + offset)
    assert (other_mean - 1e5) * 1e3 == pytest.approx(mean, abs=0.01 * sd.min())
    assert other_sd * 1e3 == pytest.approx(sd, rel=0.01)


@pytest.mark.parametrize(
    "output", [lambda x: 7 + 0 * x[:, 0], lambda x: 2 * x[:, 0] - x[:, 1]], ids=["constant", "linear"]
)
def test_simple_outputs_and_a_constant_input(output):
    x, new = design(20) * [1, 1, 0], design(5, seed=2) * [1, 1, 0]
    mean, sd = moments(Emulator.fit(x, output(x)), new)
    assert mean == pytest.approx(output(new), abs=1e-6)
    assert sd.max() < 1e-6


def test_detail_too_fine_for_the_runs_stays_in_the_uncertainty():
    def rough(x):
        return 3 * x[:, 0] + 0.3 * np.sin(900 * x[:, 1])

    new = design(500, seed=2)
    mean, sd = moments(Emulator.fit(x := design(50), rough(x)), new)
    assert np.mean(abs(mean - rough(new)) < 1.96 * sd) > 0.9


def conditioned(kernel):
    process = Stationary(NUMPY, KERNELS[kernel], np.full((1, 3), 1.5))
    return Conditioned(process, design(40), values=np.zeros(40))


@pytest.mark.parametrize("kernel", [*KERNELS, "emulator", "sparse"])
def test_paths_have_the_exact_variance_and_nearly_the_exact_correlation(kernel):
    if kernel in KERNELS:
        process = conditioned(kernel)
    else:
        settings = Settings(
            [0.6, 1.5, 4], 3, 1e-6, 0, "matern52", "linear", [False] * 3, anchors=40 * (kernel == "sparse")
        )
        process = Emulator(x := design(150), simulator(x), np.ones(150), settings).process()
    new = np.array([[0.5, 0.5, 0.5], [0.51, 0.5, 0.5], [0.6, 0.55, 0.4], [1.2, 0.1, 0.9]])
    rng, points = np.random.default_rng(1), process.at(new)
    paths = np.vstack(
        [evaluate_paths(process, new, rng, lambda count: rng.standard_normal((50, count))) for _ in range(400)]
    )
    covariance = process.covariance(points, points)
    sd = np.sqrt(np.diag(covariance))
    assert (paths - points.mean).std(axis=0) == pytest.approx(sd, rel=4.5 / (2 * len(paths)) ** 0.5)
    assert np.corrcoef(paths.T) == pytest.approx(covariance / np.outer(sd, sd), abs=0.06)
    assert np.std(paths[:, 1] - paths[:, 0]) == pytest.approx(np.sqrt([1, -1] @ covariance[:2, :2] @ [1, -1]), rel=0.08)
