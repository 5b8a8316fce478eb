"""Approximate Bayesian computation by rejection: independent draws from the prior that meet every threshold."""

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.inference.chains import Chains, HandOver, Request
from bayesnet.progress import Bar

_MOST_VALUES = 300_000_000  # draws × rows


def sample(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    if not density.part.has_only_thresholds:
        raise HandOver("it has a likelihood")
    budget = _MOST_VALUES // max(density.part.cells, density.dimension, 20)
    batch = int(np.clip(budget // 200, 1_000, 50_000))
    accepted, log_weights, tried = list[np.ndarray](), list[np.ndarray](), 0
    with Bar(f"Accepting draws for {density.part.label}", request.size) as bar:
        while (count := sum(map(len, accepted))) < request.size:
            bar.update(count)
            if tried >= budget / 20 and (count + 3) / tried * budget < request.size:
                raise HandOver(f"only {count:,} of {tried:,} draws from the prior met the thresholds")
            noise = rng.standard_normal((batch, density.dimension))
            log_weight = density(noise)
            accepted.append(noise[np.isfinite(log_weight)])
            log_weights.append(log_weight[np.isfinite(log_weight)])
            tried += batch
    weights = np.concatenate(log_weights)
    if np.ptp(weights) > 0:
        raise HandOver("the chance of a rival model depends on other unknowns")
    return Chains(
        "rejection",
        density.values(np.concatenate(accepted)[: request.size]),
        notes=[f"{count / tried:.3%} of the prior's draws met the thresholds of {density.part.label}."],
        log_evidence=(float(weights[0] + np.log(count / tried)), float(np.sqrt(1 / count - 1 / tried))),
    )
