"""An emulator of one output: a regression trend plus a Gaussian process, conditioned on a simulator's runs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.emulation import solutions
from bayesnet.emulation.fitting import Wishes, choose, cross_validated_variance, honest_variance
from bayesnet.emulation.kriging import LEAST_NUGGET, Kriging
from bayesnet.emulation.processes import Features, Points, Process, fourier_features
from bayesnet.emulation.runs import Axes, Runs, spread_out, trend_basis
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.kernels import KERNELS
from bayesnet.threads import single_threaded

MOST_RUNS_SOLVED_EXACTLY = 2_000
_ANCHORS = (250, 500, 1_000, 2_000)
_NOISE_FEATURES = 16
_CELLS_AT_ONCE = 400_000


@dataclass(frozen=True)
class Settings:
    """All that was learned from the runs, on their standard scale. It is plain data, and is saved with a fit."""

    lengthscales: list[float]
    variance: float
    nugget: float  # as a share of the variance
    roughness: float  # what a simulator does between its runs stays in the predictions, as a rough function
    kernel: str
    trend: str
    logged_inputs: list[bool]
    logged_output: bool = False  # then the process is that of the output's logarithm
    guided: bool = False
    anchors: int = 0  # of a sparse approximation
    held_out: list[float] = field(default_factory=list)  # each run's standardised error, had it no say in these


@dataclass(eq=False)
class Emulator:
    inputs: np.ndarray
    outputs: np.ndarray
    noise: np.ndarray  # each run's share of the nugget
    settings: Settings

    def __post_init__(self) -> None:
        inputs, outputs, noise, settings = self.inputs, self.outputs, self.noise, self.settings
        self.axes, self.kernel = Axes.of(inputs, settings.logged_inputs), KERNELS[settings.kernel]
        self.runs = Runs.standardise(self.axes, inputs, np.log(outputs) if settings.logged_output else outputs, noise)
        self.lengthscales = np.array(settings.lengthscales)
        self.directions = self.runs.trend_directions(settings.trend, settings.guided)
        self.rough_lengthscale = 0.25 * len(inputs) ** (-1 / max(self.axes.varying.sum(), 1))

    @classmethod
    @single_threaded()
    def fit(
        cls, inputs: np.ndarray, outputs: np.ndarray, wishes: Wishes | None = None, noise: np.ndarray | None = None
    ) -> "Emulator":
        """With `noise`, scatter about the surface is noise in those proportions. Without, it is the simulator's own."""
        axes, shares = Axes.of(inputs), np.ones(len(outputs)) if noise is None else noise
        wishes = wishes or Wishes()
        guided, transform = wishes.guided, wishes.transform
        if guided:
            axes.logged[-1] = False
        # Where the output varies by a few percent, its logarithm has the same shape.
        may_log = outputs.min() > 0 and outputs.max() > 1.1 * outputs.min()
        scales = {
            logged: Runs.standardise(axes, inputs, np.log(outputs) if logged else outputs, shares)
            for logged in ([transform == "log"] if transform else [False, True][: 1 + may_log])
        }
        chosen = choose(scales, wishes)
        kriging, runs = chosen.kriging, scales[chosen.logged]
        lengthscales, form = np.exp(kriging.logs[:-1]).tolist(), kriging.form
        settings = Settings(
            lengthscales, 1, kriging.nugget, 0, form.kernel, form.trend, axes.logged.tolist(), chosen.logged, guided
        )
        if len(runs) > MOST_RUNS_SOLVED_EXACTLY:
            return _sparse(cls(inputs, outputs, shares, settings), kriging, is_noisy=noise is not None)
        if len(kriging.runs) < len(runs):
            chosen = replace(chosen, kriging=Kriging(runs, form, kriging.logs))
        nugget = kriging.nugget + LEAST_NUGGET
        roughness = nugget if noise is None and nugget > 0.05 * np.median(chosen.kriging.left_out()[1]) else 0
        variance, held_out = cross_validated_variance(chosen, scales, wishes)
        settings = replace(settings, variance=variance, roughness=roughness, held_out=held_out)
        return cls(inputs, outputs, shares, settings)

    @property
    def sd(self) -> float:
        return self.runs.output_scale * self.settings.variance**0.5

    def _terms_of_runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        runs, nuggets = self.runs, self.settings.nugget * self.runs.noise + LEAST_NUGGET
        return runs.inputs / self.lengthscales, trend_basis(NUMPY, runs.inputs, self.directions), runs.outputs, nuggets

    @cached_property
    def _sparse(self) -> solutions.Sparse:
        terms = self._terms_of_runs()
        return solutions.Sparse(self.kernel, *terms, terms[0][spread_out(terms[0], self.settings.anchors)])

    @cached_property
    def _exact(self) -> solutions.Exact:
        scaled, *terms = self._terms_of_runs()
        return solutions.Exact(self.kernel.correlation(NUMPY, scaled, scaled), *terms)

    @cached_property
    def solution(self) -> solutions.Solution:
        return self._sparse.solution if self.settings.anchors else self._exact.solution(self._terms_of_runs()[0])

    @cached_property
    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The error in predicting each run from the others, and its share of the process's variance."""
        settings = self.settings
        if not settings.anchors:
            return self._exact.left_out()
        errors, doubt, beyond = self._sparse.left_out
        return errors, doubt + beyond + (settings.roughness or settings.nugget * self.runs.noise)

    @property
    def noise_variance(self) -> np.ndarray:
        """Of each run about the surface, if its scatter is noise."""
        return self.sd**2 * self.settings.nugget * self.runs.noise

    @property
    def validation(self) -> LeaveOneOut:
        errors, shares = self.left_out
        errors, sd = self.runs.output_scale * errors, self.sd * np.sqrt(shares)
        result = LeaveOneOut.of(self.inputs, self.outputs, errors, sd, self.settings.logged_output)
        return replace(result, held_out=np.array(self.settings.held_out or 0.0))

    def mean(self, xp: Backend, inputs: Array) -> Array:
        """Of the process, at any number of points (..., d)."""
        if xp is not NUMPY:
            return self.process(xp).mean(inputs[..., None, :])[..., 0]
        return np.concatenate([self.process().mean(each) for each in self._pieces(inputs)]).reshape(inputs.shape[:-1])

    def moments(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The process's mean and sd."""
        process = self.process()
        mean, variance = np.hstack([(at.mean, process.variance(at)) for at in map(process.at, self._pieces(inputs))])
        return mean.reshape(inputs.shape[:-1]), np.sqrt(variance).reshape(inputs.shape[:-1])

    def _pieces(self, inputs: np.ndarray) -> list[np.ndarray]:
        flat = inputs.reshape(-1, inputs.shape[-1])
        return np.array_split(flat, 1 + len(flat) * len(self.solution.anchors) // _CELLS_AT_ONCE)

    def outside(self, column: int, values: np.ndarray) -> np.ndarray:
        return self.axes.outside(column, values, len(self.runs))

    def process(self, xp: Backend = NUMPY) -> Process:
        return _EmulatorProcess(xp, self, self.sd**2 * (1 + self.settings.roughness))


def _sparse(start: Emulator, kriging: Kriging, is_noisy: bool) -> Emulator:
    """Double the anchors for as long as that pays."""
    best, least_error = start, np.inf
    for anchors in _ANCHORS:
        trial = Emulator(start.inputs, start.outputs, start.runs.noise, replace(start.settings, anchors=anchors))
        errors, doubt, beyond = trial._sparse.left_out
        error, nuggets = np.mean(errors**2), trial.settings.nugget * trial.runs.noise
        if error > (0.97 if is_noisy else 0.8) * least_error:
            break
        # The fit does not pass through the anchors, so there too it is in doubt.
        roughness = 0 if is_noisy else trial.settings.nugget + LEAST_NUGGET + trial._sparse.unexplained / 2
        variance = honest_variance(kriging, errors, doubt + beyond + (roughness or nuggets))
        best, least_error = trial, error
        best.settings = replace(trial.settings, variance=variance, roughness=roughness)
        if error < 1e-8:
            break
    return best


@dataclass
class _EmulatorProcess(Process):
    xp: Backend
    emulator: Emulator
    prior_variance: float

    def _terms(self, inputs: Array) -> tuple[Array, Array, Array]:
        """The correlation with each anchor, the trend's basis, and the mean."""
        xp, em, solution = self.xp, self.emulator, self.emulator.solution
        unit = em.axes.to_unit(xp, inputs)
        cross = em.kernel.correlation(xp, unit / xp.number(em.lengthscales), xp.number(solution.anchors))
        basis = trend_basis(xp, unit, em.directions)
        standard = cross @ xp.number(solution.weights) + basis @ xp.number(solution.coefficients)
        return cross, basis, xp.number(em.runs.output_centre) + xp.number(em.runs.output_scale) * standard

    def mean(self, inputs: Array) -> Array:
        return self._terms(inputs)[2]

    def at(self, inputs: Array) -> Points:
        xp, em, solution = self.xp, self.emulator, self.emulator.solution
        cross, basis, mean = self._terms(inputs)
        link = xp.solve_lower(xp.number(solution.factor), cross.mT).mT
        doubt = xp.times(basis, xp.number(solution.trend_doubt)) + xp.times(link, xp.number(solution.link_doubt))
        return Points(inputs, mean, (xp.number(em.sd) * link,), (xp.number(em.sd) * doubt,))

    def prior_covariance(self, a: Array, b: Array) -> Array:
        xp, em = self.xp, self.emulator
        a, b, lengthscales = em.axes.to_unit(xp, a), em.axes.to_unit(xp, b), xp.number(em.lengthscales)
        total = em.kernel.correlation(xp, a / lengthscales, b / lengthscales)
        if roughness := em.settings.roughness:
            short = xp.number(em.rough_lengthscale)
            total = total + xp.number(roughness) * em.kernel.correlation(xp, a / short, b / short)
        return xp.number(em.sd**2) * total

    def features(self, rng: np.random.Generator) -> Features:
        em, solution = self.emulator, self.emulator.solution
        waves, is_sparse = fourier_features(em.kernel, len(em.lengthscales), rng), bool(em.settings.anchors)
        noise = rng.standard_normal((max(solution.link_doubt.shape), _NOISE_FEATURES)) / _NOISE_FEATURES**0.5
        if is_sparse:
            at_anchors = NUMPY.solve_lower(solution.factor, waves(solution.anchors))
            by_link, by_doubt = np.pad(-at_anchors, ((0, 0), (_NOISE_FEATURES, 0))), noise
        else:
            noise = noise * np.sqrt(em.settings.nugget * em.runs.noise[:, None] + LEAST_NUGGET)
            by_link = -NUMPY.solve_lower(solution.factor, np.hstack([noise, waves(solution.anchors)]))
            by_doubt = -solution.link_doubt.T @ by_link

        def features(points: Points) -> np.ndarray:
            unit = em.axes.to_unit(NUMPY, points.inputs)
            basis = NUMPY.times(points.removed[0], by_link)
            basis[..., : by_doubt.shape[1]] += NUMPY.times(points.added[0], by_doubt)
            basis[..., _NOISE_FEATURES:] += em.sd * waves(unit / em.lengthscales)
            if not em.settings.roughness:
                return basis
            rough = em.sd * em.settings.roughness**0.5 * waves(unit / em.rough_lengthscale)
            return np.concatenate([basis, rough], axis=-1)

        return features
