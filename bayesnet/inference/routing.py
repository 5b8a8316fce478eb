"""Which sampler takes a part, and the hand-over to the next when one cannot vouch for its answer."""

from importlib import import_module

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.inference.chains import Chains, HandOver, Impossible, Request

# For each value of `sampler`, the modules to try in turn. Each has `sample(density, request, rng)`, and all but the
# last may raise HandOver. They are imported only when their turn comes, since PyMC takes seconds.
ROUTES = {"auto": ("rejection", "tempering", "pymc_samplers"), "nuts": ("pymc_samplers",), "laplace": ("laplace",)}


def sample(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    chains = _route(density, request, rng)
    if density.undefined:
        chains.warnings.append(
            f"Within the priors, {density.undefined}. Such values were treated as impossible; "
            "mend the formula, or narrow the priors so that they say this themselves."
        )
    return chains


def _route(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    if not density.dimension:
        return _nothing_to_sample(density, request)
    refusal = None
    for name in ROUTES[request.sampler]:
        try:
            chains: Chains = import_module(f"{__package__}.{name}").sample(density, request, rng)
            break
        except HandOver as reason:
            refusal = reason
    if refusal and name == ROUTES[request.sampler][-1]:
        chains.notes.append(
            f"The quick sampler handed {density.part.label} over to {chains.sampler.upper()}: {refusal}."
        )
        if refusal.noise is not None and not chains.warnings:
            chains.warnings += _missed_regions(density.values(refusal.noise), chains, density.part.label)
    return chains


def _nothing_to_sample(density: Density, request: Request) -> Chains:
    noise = np.empty((1, 0))
    log_evidence = float(density(noise)[0])
    if not np.isfinite(log_evidence):
        raise Impossible(f"the data cannot have been produced: {density.why_impossible(noise)}")
    values = {name: np.full(request.size, float(state)) for name, state in density.states.items()}
    return Chains("exact", values, log_evidence=(log_evidence, 0.0))


def _missed_regions(hints: dict[str, np.ndarray], chains: Chains, label: str) -> list[str]:
    """Chains can agree with each other in one mode, while tempering has seen another."""
    for name, hinted in hints.items():
        low, high = chains.values[name].min(axis=0), chains.values[name].max(axis=0)
        share = ((hinted < low - 0.2 * (high - low)) | (hinted > high + 0.2 * (high - low))).mean(axis=0).max()
        if share > 0.02:
            return [
                f"The calibration to {label} has not converged: about {share:.0%} of the posterior seems to lie at "
                f"values of '{name}' that the chains never visited. Do not rely on these results."
            ]
    return []
