import numpy as np
import pytest
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from bayesnet.arrays import NUMPY
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.fitting import Settings
from bayesnet.emulation.kernels import KERNELS
from bayesnet.emulation.paths import evaluate_paths
from bayesnet.emulation.processes import Conditioned, Stationary
from bayesnet.emulation.runs import Runs


def simulator(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2 * x[:, 0] + 0.01 * x[:, 2]


def design(count, seed=1):
    return qmc.LatinHypercube(3, rng=seed).random(count)


def moments(emulator, x):
    points = emulator.process().at(x)
    return points.mean, np.sqrt(emulator.process().variance(points))


def test_it_is_the_gaussian_process_that_scikit_learn_gives():
    runs, new = Runs.standardise(x := design(25), simulator(x)), design(6, seed=2)
    process = Emulator(runs, Settings([0.4, 0.7, 2], 1.0, 1e-6, True, True)).process()
    peer = GaussianProcessRegressor(Matern([0.4, 0.7, 2], nu=2.5) + 1e6 * DotProduct(), alpha=1e-6, optimizer=None)
    mean, covariance = peer.fit(runs.inputs, runs.outputs).predict(runs.to_unit(NUMPY, new), return_cov=True)
    points = process.at(new)
    assert points.mean == pytest.approx(runs.output_centre + runs.output_scale * mean, abs=1e-5)
    assert process.covariance(points, points) == pytest.approx(runs.output_scale**2 * covariance, abs=1e-6)


def test_it_is_accurate_and_honest_and_finds_what_matters():
    emulator, new = Emulator.fit(x := design(60), simulator(x)), design(500, seed=2)
    mean, sd = moments(emulator, new)
    assert np.std(mean - simulator(new)) < 0.01 * simulator(new).std()
    assert np.mean(abs(mean - simulator(new)) < 1.96 * sd) > 0.9
    assert np.argmax(emulator.settings.lengthscales) == 2


def test_leave_one_out_is_what_leaving_one_out_gives():
    emulator = Emulator.fit(x := design(20), simulator(x))
    runs = emulator.runs
    others = runs.subset(np.arange(1, 20))
    mean, sd = moments(Emulator(others, emulator.settings), runs.inputs[:1] * runs.input_span + runs.input_centre)
    assert emulator.validation.predicted[0] == pytest.approx(mean[0], abs=1e-6)
    assert emulator.validation.sd[0] == pytest.approx(sd[0], rel=1e-3)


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
    mean, sd = moments(Emulator.fit(np.vstack([x, x[:3]]), output(np.vstack([x, x[:3]]))), new)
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


@pytest.mark.parametrize("kernel", [*KERNELS, "emulator"])
def test_paths_have_the_exact_variance_and_nearly_the_exact_correlation(kernel):
    process = Emulator.fit(x := design(150), simulator(x)).process() if kernel == "emulator" else conditioned(kernel)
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
