"""Rival models: fit each combination of the discrete parameters' states apart, and weigh them by their evidence."""

import math
from itertools import product

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.compiler.parts import Part
from bayesnet.inference import routing
from bayesnet.inference.chains import Chains, Impossible, Request
from bayesnet.inference.evidence import bridge
from bayesnet.progress import track
from bayesnet.weights import normalised, systematic

_MOST_FITS, _MOST_SUMS = 32, 4_096


def sample(part: Part, request: Request, rng: np.random.Generator) -> Chains:
    outcomes = {node.name: count for node in part.parameters if (count := node.outcomes)}
    most = _MOST_FITS if Density(part, dict.fromkeys(outcomes, 0)).dimension else _MOST_SUMS
    if not outcomes or math.prod(outcomes.values()) > most:
        return routing.sample(Density(part), request, rng)

    fits: list[tuple[dict[str, int], Chains]] = []
    for combination in track(list(product(*map(range, outcomes.values()))), f"Calibrating rivals to {part.label}"):
        density = Density(part, dict(zip(outcomes, combination, strict=True)))
        try:
            chains = routing.sample(density, request, rng)
        except Impossible as error:
            refusal = error
            continue
        chains.log_evidence = chains.log_evidence or bridge(density, chains.values, rng)
        fits.append((dict(density.states), chains))
    if not fits:
        raise refusal

    log_evidence, errors = np.array([chains.log_evidence for _, chains in fits]).T
    probabilities = normalised(log_evidence)
    # Each rival gets its exact share of the draws, to the nearest one.
    chosen = rng.permutation(systematic(probabilities, rng, request.size))
    values = {name: np.array(each, dtype=float) for name, each in fits[0][1].values.items()}
    for index in np.unique(chosen):
        for name, each in fits[index][1].values.items():
            values[name][chosen == index] = each[chosen == index]
    return Chains(
        " and ".join(sorted({chains.sampler for _, chains in fits})),
        values,
        notes=list(dict.fromkeys(note for _, chains in fits for note in chains.notes)),
        warnings=list(dict.fromkeys(warning for _, chains in fits for warning in chains.warnings)),
        states=[
            {"states": states, "log_evidence": float(log), "se": float(error)}
            for (states, _), log, error in zip(fits, log_evidence, errors, strict=True)
        ],
    )
