"""The second stage of a cut: one draw from a separate posterior for each frozen draw of the first.

Each of those posteriors is reached by tempering two independent sets of particles. They take their
steps from each other's differences, and whether they end up alike tells whether they have converged.
"""

from dataclasses import dataclass, field

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, REPEAT, Named, Values
from bayesnet.compiler.density import FromNoise, chunks, explain, log_likelihoods
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.likelihood import Likelihood
from bayesnet.compiler.noise import Selection
from bayesnet.compiler.parts import Part
from bayesnet.compiler.replay import state_value
from bayesnet.compiler.worlds import Worlds
from bayesnet.inference.chains import Chains, Impossible
from bayesnet.progress import track
from bayesnet.spec.nodes import Function, Random
from bayesnet.weights import effective_size, normalised

_PARTICLE = "@particle"
_PARTICLES = (16, 64, 256)  # in each set, for each try
_PILOT_DRAWS = 128
_MOST_DISAGREEMENT = 2.0  # variance between the two sets' means, over what independent particles would give


@dataclass
class Frozen:
    """What the first stage has settled, for some of its draws."""

    part: Part
    first_stage: Forward
    draws: np.ndarray
    _cache: dict[tuple, Named] = field(default_factory=dict)

    @property
    def values(self) -> Values:
        spec, stored = self.part.model.spec, self.first_stage.posterior.values
        return {
            node.name: state_value(NUMPY, node, Named(stored[node.name][self.draws].astype(float), (DRAW, *node.dims)))
            for node in spec.of_type(Random, self.part.shared)
            if node.name in self.part.frozen
        }

    def function(self, node: Function, arguments: list[Named]) -> Named:
        is_fixed = all(_PARTICLE not in each.dims for each in arguments)
        key = (node.name, *(np.asarray(each.data).tobytes() for each in arguments)) if is_fixed else ()
        if not key or key not in self._cache:
            worlds = Worlds(self.first_stage, Selection(0, self.draws, 1))
            self._cache[key] = worlds.function(node, arguments).take(REPEAT, 0)
        return self._cache[key]

    def replay(self, noise: np.ndarray) -> tuple[FromNoise, Likelihood]:
        variables = FromNoise(noise, (DRAW, _PARTICLE))
        return variables, Likelihood(self.part, variables, self.values, self.function)

    def log_likelihood(self, noise: np.ndarray) -> np.ndarray:
        total = sum(log_likelihoods(self.replay(noise)[1]).values()) + np.zeros(noise.shape[:-1])
        return np.where(np.isfinite(total), total, -np.inf)


def _next_step(log_likelihood: np.ndarray, remaining: np.ndarray) -> np.ndarray:
    """For each draw, the largest rise in temperature that leaves 60% of the possible particles effective."""
    wanted = 0.6 * np.isfinite(log_likelihood).sum(axis=-1).min(axis=0)
    low, high = np.full(len(remaining), -100.0), np.zeros(len(remaining))
    for fraction in [high, *[None] * 12]:
        middle = (low + high) / 2 if fraction is None else fraction
        step = np.maximum(remaining * np.exp(middle), 1e-300)
        holds = effective_size(step[:, None] * log_likelihood).min(axis=0) >= wanted
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return remaining * np.exp(low)


def _anneal(frozen: Frozen, dimension: int, particles: int, rng: np.random.Generator) -> np.ndarray:
    """2 × draws × particles × dimension."""
    count = len(frozen.draws)
    noise = rng.standard_normal((2, count, particles, dimension))
    heights = np.stack([frozen.log_likelihood(each) for each in noise])
    if not np.isfinite(heights).any(axis=-1).all():
        likelihood = frozen.replay(noise[0])[1]
        reason = explain(likelihood, log_likelihoods(likelihood), impossible=True)
        raise Impossible(f"for some draws of the first stage, the cut data cannot have been produced: {reason}")
    remaining, rows, stride = np.ones(count), np.arange(count)[:, None], np.full((count, 1), 1.2 / dimension**0.5)

    for _ in range(200):
        step = _next_step(heights, remaining)
        remaining = remaining - step
        totals = normalised(np.maximum(step, 1e-300)[:, None] * heights).cumsum(axis=-1)
        marks = (np.arange(particles) + rng.random((2, count, 1))) / particles
        picks = np.stack([np.searchsorted((t + rows).ravel(), m + rows) for t, m in zip(totals, marks, strict=True)])
        picks = np.clip(picks - rows * particles, 0, particles - 1)
        noise, heights = np.take_along_axis(noise, picks[..., None], 2), np.take_along_axis(heights, picks, 2)
        start, temperature = noise - noise.mean(axis=(0, 2), keepdims=True), np.maximum(1 - remaining, 1e-300)[:, None]

        for _ in range(60 * dimension):
            for own in (0, 1):
                # Few particles span few directions, so half of the steps come from another draw's.
                donors = np.where(
                    rng.random((count, particles)) < 0.5, rows, rng.integers(count, size=(count, particles))
                )
                first = rng.integers(particles, size=(count, particles))
                second = (first + rng.integers(1, particles, size=(count, particles))) % particles
                length = np.where(
                    rng.random(first.shape) < 0.1, 1, stride * np.exp(0.5 * rng.standard_normal(first.shape))
                )
                moved = noise[own] + length[..., None] * (
                    noise[1 - own][donors, first] - noise[1 - own][donors, second]
                )
                height = frozen.log_likelihood(moved)
                gain = temperature * (height - heights[own]) + np.sum(noise[own] ** 2 - moved**2, axis=-1) / 2
                taken = gain > -rng.exponential(size=gain.shape)
                noise[own][taken], heights[own][taken] = moved[taken], height[taken]
                stride = np.minimum(stride * np.exp(0.5 * (taken.mean(axis=1, keepdims=True) - 0.3)), 2)
            now = noise - noise.mean(axis=(0, 2), keepdims=True)
            memory = np.sum(start * now, axis=(0, 2)) / np.sqrt(
                np.sum(start**2, (0, 2)) * np.sum(now**2, (0, 2)) + 1e-300
            )
            if memory.mean(axis=0).max() < (0.4 if remaining.any() else 0.1):
                break
        if not remaining.any():
            return noise
    raise Impossible(f"the cut data of {frozen.part.label} lie too far from anything that the priors allow")


def _disagreement(noise: np.ndarray) -> float:
    between = np.square(noise[0].mean(axis=1) - noise[1].mean(axis=1)) / 2
    total = noise.var(axis=(0, 2)) + 1e-300
    return float((noise.shape[2] * between / total).mean(axis=0).max())


def sample(part: Part, first_stage: Forward, rng: np.random.Generator) -> Chains:
    size = first_stage.posterior.size
    with np.errstate(all="ignore"):
        pilot = Frozen(part, first_stage, np.arange(0, size, max(size // _PILOT_DRAWS, 1)))
        columns = pilot.replay(np.empty((len(pilot.draws), 1, 0)))[0].columns
        if not (dimension := max((each.stop for each in columns.values()), default=0)):
            return Chains("exact", {})
        for particles in _PARTICLES:
            if _disagreement(_anneal(pilot, dimension, particles, rng)) < 0.8 * _MOST_DISAGREEMENT:
                break
        pieces, disagreements = [], []
        batches = list(chunks(part, size, particles, fewest=_PILOT_DRAWS))
        for which in track(batches, f"Calibrating to {part.label}, for each draw of the first stage"):
            frozen = Frozen(part, first_stage, np.arange(size)[which])
            noise = _anneal(frozen, dimension, particles, rng)
            disagreements.append(_disagreement(noise))
            picked = noise[0, np.arange(len(frozen.draws)), rng.integers(particles, size=len(frozen.draws))]
            pieces.append(frozen.replay(picked[:, None])[0].values)
    chains = Chains("cut", {name: np.concatenate([piece[name][:, 0] for piece in pieces]) for name in pieces[0]})
    if np.average(disagreements, weights=[each.stop - each.start for each in batches]) > _MOST_DISAGREEMENT:
        chains.warnings.append(
            f"The calibration to the cut data of {part.label} has not converged: two independent runs disagree. "
            "Do not rely on these results."
        )
    return chains
