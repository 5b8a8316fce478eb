"""The marginal likelihood from posterior draws, by bridge sampling (Meng and Wong 1996)."""

from collections.abc import Mapping

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.inference.diagnostics import arviz
from bayesnet.inference.proposals import fit_mixture, log_prior


def bridge(density: Density, values: Mapping[str, np.ndarray], rng: np.random.Generator) -> tuple[float, float]:
    """Its logarithm, and the standard error of that."""
    noise = density.noise_of(values, rng)
    noise = noise[np.isfinite(noise).all(axis=1)]
    # A proposal would look too good on the draws that it was fitted to.
    is_for_fitting = np.arange(len(noise)) // max(len(noise) // 16, 1) % 2 == 0
    proposal = fit_mixture(noise[is_for_fitting], np.zeros(is_for_fitting.sum()), rng)
    posterior = noise[~is_for_fitting]
    at_posterior, at_proposal = (
        density(points) + log_prior(points) - proposal.log_density(points)
        for points in (posterior, proposal.draw(len(posterior), rng))
    )
    log_evidence = float(np.median(at_posterior))
    for _ in range(200):
        above = np.exp(-np.logaddexp(0, log_evidence - at_proposal))
        below = np.exp(-np.logaddexp(0, at_posterior - log_evidence))
        log_evidence += np.log(above.mean() / below.mean())
    variance = above.var() / above.mean() ** 2 / len(above) + below.var() / below.mean() ** 2 / arviz().ess(below[None])
    return float(log_evidence), float(np.sqrt(variance))
