"""An emulator: a regression trend plus a Gaussian process, conditioned on a simulator's runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.emulation.fitting import KERNEL, LeaveOneOut, Settings, fit_settings, leave_one_out
from bayesnet.emulation.processes import Features, Points, Process, fourier_features
from bayesnet.emulation.runs import Runs, trend_basis

_NOISE_FEATURES = 16
_NEGLIGIBLE_NUGGET = 1e-9


class Emulator:
    def __init__(self, runs: Runs, settings: Settings) -> None:
        self.runs, self.settings = runs, settings
        self.lengthscales = np.array(settings.lengthscales)
        self.scaled_runs = runs.inputs / self.lengthscales
        self.directions = runs.trend_directions(settings.linear_trend)
        correlation = KERNEL.correlation(NUMPY, self.scaled_runs, self.scaled_runs)
        self.factor = linalg.cholesky(correlation + settings.nugget * np.eye(len(runs)), lower=True)
        basis = linalg.solve_triangular(self.factor, trend_basis(NUMPY, runs.inputs, self.directions), lower=True)
        self.trend_span, triangle = np.linalg.qr(basis)
        self.trend_whitener = np.linalg.inv(triangle)
        whitened = linalg.solve_triangular(self.factor, runs.outputs, lower=True)
        self.coefficients = self.trend_whitener @ (self.trend_span.T @ whitened)
        self.weights = linalg.solve_triangular(self.factor, whitened - basis @ self.coefficients, lower=True, trans="T")
        self.sd = runs.output_scale * settings.variance**0.5
        # What a deterministic simulator does between its runs stays in the predictions, as a rough function.
        self.roughness = settings.nugget if not settings.nugget_is_noise and settings.nugget > _NEGLIGIBLE_NUGGET else 0
        self.rough_lengthscale = 0.25 * len(runs) ** (-1 / runs.varying.sum())

    @classmethod
    def fit(cls, inputs: np.ndarray, outputs: np.ndarray, *, stochastic: bool = False) -> "Emulator":
        runs = Runs.standardise(inputs, outputs)
        return cls(runs, fit_settings(runs, stochastic))

    @cached_property
    def validation(self) -> LeaveOneOut:
        return leave_one_out(self.runs, self.settings)

    def process(self, xp: Backend = NUMPY) -> Process:
        return _EmulatorProcess(xp, self, self.sd**2 * (1 + self.roughness))


@dataclass
class _EmulatorProcess(Process):
    xp: Backend
    emulator: Emulator
    prior_variance: float

    def _terms(self, inputs: Array) -> tuple[Array, Array, Array]:
        """The correlation with each run, the trend's basis, and the mean."""
        xp, em = self.xp, self.emulator
        unit = em.runs.to_unit(xp, inputs)
        cross = KERNEL.correlation(xp, unit / xp.number(em.lengthscales), xp.number(em.scaled_runs))
        basis = trend_basis(xp, unit, em.directions)
        standard = cross @ xp.number(em.weights) + basis @ xp.number(em.coefficients)
        return cross, basis, xp.number(em.runs.output_centre) + xp.number(em.runs.output_scale) * standard

    def mean(self, inputs: Array) -> Array:
        return self._terms(inputs)[2]

    def at(self, inputs: Array) -> Points:
        xp, em = self.xp, self.emulator
        cross, basis, mean = self._terms(inputs)
        link = xp.solve_lower(xp.number(em.factor), cross.mT).mT
        trend_doubt = basis @ xp.number(em.trend_whitener) - link @ xp.number(em.trend_span)
        return Points(inputs, mean, (xp.number(em.sd) * link,), (xp.number(em.sd) * trend_doubt,))

    def prior_covariance(self, a: Array, b: Array) -> Array:
        xp, em = self.xp, self.emulator
        a, b, lengthscales = em.runs.to_unit(xp, a), em.runs.to_unit(xp, b), xp.number(em.lengthscales)
        total = KERNEL.correlation(xp, a / lengthscales, b / lengthscales)
        if em.roughness:
            short = xp.number(em.rough_lengthscale)
            total = total + xp.number(em.roughness) * KERNEL.correlation(xp, a / short, b / short)
        return xp.number(em.sd**2) * total

    def features(self, rng: np.random.Generator) -> Features:
        em = self.emulator
        waves = fourier_features(KERNEL, len(em.lengthscales), rng)
        noise = rng.standard_normal((len(em.runs), _NOISE_FEATURES)) * (em.settings.nugget / _NOISE_FEATURES) ** 0.5
        at_runs = NUMPY.solve_lower(em.factor, np.hstack([noise, waves(em.scaled_runs)]))
        trend_at_runs = em.trend_span.T @ at_runs

        def features(points: Points) -> np.ndarray:
            unit = em.runs.to_unit(NUMPY, points.inputs)
            links = np.concatenate([points.removed[0], points.added[0]], axis=-1)
            basis = np.tensordot(links, -np.vstack([at_runs, trend_at_runs]), axes=1)
            basis[..., _NOISE_FEATURES:] += em.sd * waves(unit / em.lengthscales)
            if not em.roughness:
                return basis
            return np.concatenate([basis, em.sd * em.roughness**0.5 * waves(unit / em.rough_lengthscale)], axis=-1)

        return features
