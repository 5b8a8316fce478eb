"""Which sampler takes a part, and the hand-over to the next when one cannot vouch for its answer."""

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.errors import BayesnetError
from bayesnet.inference import laplace, rejection, tempering
from bayesnet.inference.chains import Chains, HandOver, Impossible, Request
from bayesnet.spec.nodes import Acceptance

SAMPLERS = ("auto", "nuts", "laplace")
# Without a gradient the alternative is weaker, so tempering is given more to try.
_MOST_UNKNOWNS, _MOST_UNKNOWNS_WITHOUT_GRADIENT = 16, 40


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
    if request.sampler == "laplace":
        return laplace.sample(density, request, rng)
    if request.sampler == "nuts":
        from bayesnet.inference import pymc_samplers

        if not pymc_samplers.has_gradient(density):
            raise BayesnetError(
                f"NUTS needs a gradient, and {density.part.label} has none (from a NumPy function or a threshold); "
                "use sampler='auto'"
            )
        density(rng.standard_normal((200, density.dimension)))  # to notice NaN, which NUTS would only step around
        return pymc_samplers.sample(density, request, rng)

    thresholds = [isinstance(each, Acceptance) for each in density.part.evidence]
    most = _MOST_UNKNOWNS_WITHOUT_GRADIENT if any(thresholds) or density.part.may_lack_gradient else _MOST_UNKNOWNS
    refusal = HandOver(f"it has {density.dimension} unknowns")
    for sampler, applies in ((rejection, all(thresholds)), (tempering, density.dimension <= most)):
        try:
            if applies:
                return sampler.sample(density, request, rng)
        except HandOver as reason:
            refusal = reason
    trial = rng.standard_normal((200, density.dimension))
    if not np.isfinite(density(trial)).any() and all(thresholds):
        raise Impossible(f"{refusal} of {density.part.label}; raise them, or narrow the priors")

    from bayesnet.inference import pymc_samplers

    chains = pymc_samplers.sample(density, request, rng)
    chains.notes.append(f"The quick sampler handed {density.part.label} over to {chains.sampler.upper()}: {refusal}.")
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
