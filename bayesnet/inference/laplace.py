"""A quick look: a normal distribution at the posterior's mode, in the noise of the priors."""

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.errors import BayesnetError
from bayesnet.inference.chains import MOST_PARETO_K, Chains, Impossible, Request, pareto_k
from bayesnet.inference.proposals import log_prior
from bayesnet.weights import log_sum

_STEP = 0.02  # of the differences, in posterior standard deviations
_MOST_UNKNOWNS = 200


def _slope_and_curvature(density: Density, centre: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the log posterior along the columns of `axes`, by central differences in one batch."""
    first, second = np.triu_indices(len(centre), 1)
    steps = _STEP * np.vstack([np.zeros(len(centre)), axes.T, axes.T[first] + axes.T[second]])
    points = centre + np.stack([steps, -steps])
    ahead, behind = density(points) + log_prior(points)
    along, across = np.split((2 * ahead[0] - ahead - behind)[1:] / _STEP**2, [len(centre)])
    curvature = np.diag(along)
    curvature[first, second] = curvature[second, first] = (across - along[first] - along[second]) / 2
    return (ahead - behind)[1 : len(centre) + 1] / (2 * _STEP), curvature


def sample(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    dimension, label = density.dimension, density.part.label
    if dimension > _MOST_UNKNOWNS:
        raise BayesnetError(f"{label} has {dimension} unknowns, and Laplace takes {_MOST_UNKNOWNS}; use sampler='auto'")
    starts = rng.standard_normal((500, dimension)) * np.linspace(0, 1, 500)[:, None]
    heights = density(starts) + log_prior(starts)
    if not np.isfinite(heights).any():
        raise Impossible(f"no draw from the prior can have produced the data: {density.why_impossible(starts)}")
    centre, axes, found = starts[heights.argmax()], 0.1 * np.eye(dimension), False
    for _ in range(200):  # Newton's method, in coordinates that the last step made round
        with np.errstate(invalid="ignore"):
            slope, curvature = _slope_and_curvature(density, centre, axes)
        if not np.isfinite(curvature).all():
            axes = axes / 4
            continue
        bends, directions = np.linalg.eigh(curvature)
        rescale = directions / np.sqrt(np.maximum(abs(bends), 1e-3))
        axes, step = axes @ rescale, rescale.T @ slope
        if found := bool(step @ step < 1e-3 and abs(bends - 1).max() < 0.05):
            break
        tries = centre + np.append(0, 2.0 ** np.arange(-20, 3))[:, None] * (axes @ step)
        centre = tries[(density(tries) + log_prior(tries)).argmax()]
    if not found:
        raise BayesnetError(f"the posterior of {label} has no smooth mode to stand on; use sampler='auto'")

    standard = rng.standard_normal((request.size, dimension))
    noise = centre + standard @ axes.T
    log_weights = density(noise) + log_prior(noise) - log_prior(standard) + np.linalg.slogdet(axes)[1]
    k = pareto_k(log_weights)
    verdict = "which shows it to be a poor one" if k > MOST_PARETO_K else "which cannot see other modes"
    return Chains(
        "laplace",
        density.values(noise),
        {"pareto_k": np.full(request.size, k)},
        warnings=[
            f"The posterior of {label} is a Laplace approximation, for a quick look (Pareto k {k:.2f}, {verdict})."
        ],
        log_evidence=(float(log_sum(log_weights) - np.log(request.size)), float("nan")),
    )
