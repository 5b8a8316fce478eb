"""The sampler for few unknowns: proposals adapted from the prior by tempering, then corrected by Metropolis steps.

It needs only the log likelihood of batches, so there is nothing to compile. Every point that was
tried keeps its say in later stages (Cornuet et al. 2012, adaptive multiple importance sampling).
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq

from bayesnet.compiler.density import Density
from bayesnet.inference import population
from bayesnet.inference.chains import (
    MOST_PARETO_K,
    Chains,
    HandOver,
    Impossible,
    Request,
    convergence_trouble,
    pareto_k,
)
from bayesnet.inference.proposals import Mixture, fit_mixture, log_prior
from bayesnet.progress import Bar
from bayesnet.weights import effective_size, log_sum, normalised

# Where NUTS has no gradient, or would take minutes to compile, there is more to try here.
_MOST_UNKNOWNS, _MOST_UNKNOWNS_WITHOUT_GRADIENT = 16, 40
_MOST_STAGES, _MOST_IDLE_STAGES = 60, 5
_PRIOR_SHARE = 0.03  # of the final proposal, which bounds the weights
_LEAST_EFFICIENCY, _MOST_THINNING = 0.02, 40


@dataclass
class _Adaptation:
    """One chain's way from the prior to the posterior."""

    density: Density
    particles: int
    rng: np.random.Generator
    temperature: float = 0.0  # the power of the likelihood
    stages: list[Mixture] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.points, self.log_likelihood = np.empty((0, self.density.dimension)), np.empty(0)
        for count in self.particles * 2 ** np.arange(1, 8):
            self._add(self.rng.standard_normal((count, self.density.dimension)))
            if np.isfinite(self.log_likelihood).sum() >= self._enough / 4:
                break
        if not np.isfinite(self.log_likelihood).any():
            reason = self.density.why_impossible(self.points[:1000])
            raise Impossible(f"none of {len(self.points):,} draws from the prior can have produced the data: {reason}")
        self.from_prior = len(self.points)
        self.log_coverage = log_prior(self.points) + np.log(self.from_prior)  # of all proposals, by their draws

    @property
    def _enough(self) -> float:
        return self.particles / 8

    def _add(self, points: np.ndarray) -> None:
        self.points = np.concatenate([self.points, points])
        self.log_likelihood = np.concatenate([self.log_likelihood, self.density(points)])

    def log_weights(self, temperature: float) -> np.ndarray:
        return log_prior(self.points) - self.log_coverage + max(temperature, 1e-300) * self.log_likelihood

    def _heat(self) -> None:
        """Raise the temperature as far as leaves enough effective points."""
        size = effective_size(self.log_weights(self.temperature))
        wanted = max(self._enough, 0.2 * size)
        if effective_size(self.log_weights(1)) >= wanted:
            self.temperature = 1.0
        elif size > wanted:
            start = math.log(max(self.temperature, 1e-300))
            root = brentq(lambda log_t: effective_size(self.log_weights(math.exp(log_t))) - wanted, start, 0, xtol=0.02)
            self.temperature = math.exp(root)

    def _fit(self) -> Mixture:
        log_weights = self.log_weights(self.temperature)
        # A few points that outweigh all others show where to go, but not how wide it is there.
        count = min(int(self._enough / 2), np.isfinite(log_weights).sum())
        if effective_size(log_weights) < count:
            log_weights = np.minimum(log_weights, np.partition(log_weights, -count)[-count])
        return fit_mixture(self.points, log_weights, self.rng)

    def run(self) -> Mixture:
        idle = rounds_at_full_heat = 0
        while len(self.stages) < _MOST_STAGES and idle < _MOST_IDLE_STAGES:
            before, peak = self.temperature, self.log_likelihood.max()
            self._heat()
            proposal = self._fit()
            settled = self.temperature == 1 and effective_size(self.log_weights(1)) > 4 * self._enough
            rounds_at_full_heat += self.temperature == 1
            if (settled and rounds_at_full_heat > 1) or rounds_at_full_heat > 8:
                return proposal
            fresh, log_count = proposal.draw(self.particles, self.rng), np.log(self.particles)
            earlier = [
                log_prior(fresh) + np.log(self.from_prior),
                *(m.log_density(fresh) + log_count for m in self.stages),
            ]
            self._add(fresh)
            self.log_coverage = np.concatenate([self.log_coverage, log_sum(np.stack(earlier))])
            self.log_coverage = np.logaddexp(self.log_coverage, proposal.log_density(self.points) + log_count)
            self.stages.append(proposal)
            climbing = self.temperature * (self.log_likelihood.max() - peak) > 1
            idle = 0 if self.temperature == 1 or self.temperature > 1.05 * before or climbing else idle + 1
        raise HandOver("its proposals could not follow the posterior's shape")


def _evidence(log_weights: np.ndarray) -> tuple[float, float]:
    """The log of the weights' sum, and its standard error."""
    return float(log_sum(log_weights)), math.sqrt(max(1 / effective_size(log_weights) - 1 / len(log_weights), 0))


def _metropolis(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The proposal at which an independence chain stands after each step. It starts from a resampled one."""
    current, visited = int(rng.choice(len(log_weights), p=normalised(log_weights))), []
    heights, hurdles = log_weights.tolist(), (log_weights + rng.exponential(size=len(log_weights))).tolist()
    for step, hurdle in enumerate(hurdles):
        if hurdle > heights[current]:
            current = step
        visited.append(current)
    return np.array(visited)


def _adapted(
    density: Density, request: Request, particles: int, rng: np.random.Generator, bar: Bar
) -> tuple[list[_Adaptation], Mixture]:
    adaptations, mixtures = [], []
    for index, own in enumerate(rng.spawn(max(request.chains, 4)), start=1):
        adaptations.append(_Adaptation(density, particles, own))
        mixtures.append(adaptations[-1].run())
        bar.update(0.6 * index / max(request.chains, 4))
    return adaptations, Mixture.pool(mixtures)  # a mode that one chain found is offered to all


def _attempt(density: Density, request: Request, particles: int, rng: np.random.Generator, bar: Bar) -> Chains:
    adaptations, pooled = _adapted(density, request, particles, rng, bar)
    try:
        return _corrected(density, request, adaptations, pooled, rng, bar)
    except HandOver:
        if not (density.part.is_costly and density.part.emulators):
            raise
    weights = [normalised(each.log_weights(1)) for each in adaptations[: request.chains]]
    starts = [
        rng.choice(each.points, population.WALKERS, p=own) for each, own in zip(adaptations, weights, strict=False)
    ]
    return population.sample(density, request, starts, pooled, rng)


def _corrected(
    density: Density,
    request: Request,
    adaptations: list[_Adaptation],
    pooled: Mixture,
    rng: np.random.Generator,
    bar: Bar,
) -> Chains:
    def propose(count: int) -> tuple[np.ndarray, np.ndarray]:
        points, from_prior = pooled.draw(count, rng), rng.random(count) < _PRIOR_SHARE
        points[from_prior] = rng.standard_normal((from_prior.sum(), density.dimension))
        log_ratio = pooled.log_density(points) - log_prior(points)
        return points, density(points) - np.logaddexp(log_ratio + math.log1p(-_PRIOR_SHARE), math.log(_PRIOR_SHARE))

    points, log_weights = propose(max(request.size, 4096))

    def give_up(reason: str) -> HandOver:
        return HandOver(reason, points[rng.choice(len(points), 1000, p=normalised(log_weights))])

    if (efficiency := effective_size(log_weights) / len(points)) < _LEAST_EFFICIENCY:
        raise give_up(f"only {efficiency:.1%} of its proposals were effective")
    thinning = min(math.ceil((1.2 if density.part.is_costly else 2.5) / efficiency), _MOST_THINNING)
    while len(points) < thinning * request.size:
        bar.update(0.6 + 0.4 * len(points) / (thinning * request.size))
        points, log_weights = map(np.concatenate, zip((points, log_weights), propose(request.size), strict=True))
    if (k := pareto_k(log_weights)) > MOST_PARETO_K:
        raise give_up(f"the Pareto k of its weights is {k:.2f}, above {MOST_PARETO_K}")
    log_evidence, error = _evidence(log_weights - math.log(len(points)))
    # A chain that saw less of the posterior than all do together hints at more that none has seen.
    for own_evidence, own_error in (_evidence(each.log_weights(1)) for each in adaptations):
        if abs(own_evidence - log_evidence) > 0.1 + 4 * math.hypot(error, own_error):
            raise give_up("its chains found different parts of the posterior")

    shares = np.arange(thinning * request.size).reshape(request.chains, -1)
    kept = np.concatenate([own[_metropolis(log_weights[own], rng)][thinning - 1 :: thinning] for own in shares])
    values = density.values(points[kept])
    if trouble := convergence_trouble(values, request.chains):
        raise give_up(trouble)
    return Chains("tempering", values, {"pareto_k": np.full(request.size, k)}, log_evidence=(log_evidence, error))


def sample(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    """Raises HandOver where it cannot vouch for its answer."""
    part = density.part
    has_good_alternative = not (part.may_lack_gradient or part.has_thresholds or part.is_slow_to_compile)
    if density.dimension > (_MOST_UNKNOWNS if has_good_alternative else _MOST_UNKNOWNS_WITHOUT_GRADIENT):
        raise HandOver(f"it has {density.dimension} unknowns")
    particles = max(400 if density.part.is_costly else 1_000, 6 * density.dimension**2)
    with Bar(f"Calibrating to {density.part.label}", 1) as bar:
        try:
            return _attempt(density, request, particles, rng, bar)
        except HandOver:
            if density.part.is_costly and not density.part.may_lack_gradient:  # NUTS is then the better second try
                raise
    with Bar(f"Calibrating to {density.part.label}, with more particles", 1) as bar:
        return _attempt(density, request, (3 if density.part.is_costly else 5) * particles, rng, bar)
