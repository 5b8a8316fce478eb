"""What every sampler takes and returns, and the judgement of whether it has converged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayesnet.errors import BayesnetError
from bayesnet.inference.diagnostics import arviz

MOST_R_HAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400
MOST_PARETO_K = 0.7


@dataclass(frozen=True)
class Request:
    chains: int
    draws: int
    sampler: str

    @property
    def size(self) -> int:
        return self.chains * self.draws


@dataclass
class Chains:
    """Draws of one part, with the chains end to end along the first axis."""

    sampler: str
    values: dict[str, np.ndarray]
    stats: dict[str, np.ndarray] = field(default_factory=dict)  # one for each draw
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    log_evidence: tuple[float, float] | None = None  # and its standard error
    states: list[dict] = field(default_factory=list)  # a row for each rival model


class HandOver(Exception):
    """This sampler should not be trusted with the problem. It may leave weighted noise that hints at the answer."""

    def __init__(self, reason: str, noise: np.ndarray | None = None) -> None:
        super().__init__(reason)
        self.noise = noise


class Impossible(BayesnetError):
    """Nothing that was tried can have produced the data."""


def pareto_k(log_weights: np.ndarray) -> float:
    finite = log_weights[np.isfinite(log_weights)]
    # Weights that are all but equal at the top have no tail to fit.
    if len(finite) > 100 and finite.max() - np.quantile(finite, 0.98) < 0.7:
        return 0.0
    if len(finite) < 100:
        return np.inf
    return float(arviz().psislw(-finite)[1])  # it takes log likelihoods, whose negatives are the log weights


def convergence_trouble(values: Mapping[str, np.ndarray], chains: int) -> str | None:
    """What R-hat and the effective sample size have against these chains."""
    r_hats, sizes = {}, {}
    for name, flat in values.items():
        draws = flat.reshape(chains, len(flat) // chains, -1).transpose(2, 0, 1).astype(float)
        draws = draws[np.ptp(draws, axis=(1, 2)) > 0][:200]
        if not len(draws):
            if flat.flat[0] != np.round(flat.flat[0]):  # a state may well be certain
                sizes[name] = 1.0
            continue
        with np.errstate(all="ignore"):
            halves = draws if chains > 1 else draws[..., : len(flat) // 2 * 2].reshape(len(draws), 2, -1)
            r_hats[name] = np.nanmax(arviz().rhat(halves), initial=0)
            both = arviz().ess(draws), arviz().ess(draws, method="tail", prob=(0.05, 0.95))
        sizes[name] = np.nanmin(both, initial=np.inf)
    size = len(next(iter(values.values()), ()))
    enough = min(FEWEST_EFFECTIVE_DRAWS, size / 4)
    # Short chains scatter about 1 by themselves.
    if r_hats and r_hats[worst := max(r_hats, key=r_hats.__getitem__)] > max(MOST_R_HAT, 1 + 30 / size):
        return f"R-hat is {r_hats[worst]:.3f} for '{worst}', above {MOST_R_HAT}"
    if sizes and sizes[worst := min(sizes, key=sizes.__getitem__)] < enough:
        return f"'{worst}' has {sizes[worst]:.0f} effective draws, fewer than {enough:.0f}"
    return None
