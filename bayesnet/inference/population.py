"""Many short Metropolis walks at once, for likelihoods that are cheap in batches and dear to differentiate.

Each chain is a population that starts from its own importance sample, so R-hat between chains still
compares independent attempts (Margossian et al. 2024). A walker's steps are differences between the
starting points (ter Braak and Vrugt 2008), or fresh draws from the fitted proposal.
"""

from collections.abc import Sequence

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.inference.chains import Chains, HandOver, Request, convergence_trouble
from bayesnet.inference.proposals import Mixture, log_prior
from bayesnet.progress import track

WALKERS = 64  # in each chain
_ROUNDS, _STEPS_FOR_A_DRAW, _JUMP_EVERY = 3, 8, 3


def sample(
    density: Density, request: Request, starts: Sequence[np.ndarray], proposal: Mixture, rng: np.random.Generator
) -> Chains:
    """Each round is twice as long as the last, which serves as its warm-up."""
    points, archive = np.concatenate(starts), np.concatenate(starts)
    height, each_keeps = density(points) + log_prior(points), -(-request.draws // WALKERS)
    for turn in range(_ROUNDS + 1):
        stride, kept = _STEPS_FOR_A_DRAW * 2 ** max(turn - 1, 0), []
        for step in track(range(stride * each_keeps), f"Calibrating to {density.part.label}, by Metropolis steps"):
            if step % _JUMP_EVERY:
                sizes = 2.38 / (2 * density.dimension) ** 0.5 * np.exp(rng.uniform(-1.5, 0.3, (len(points), 1)))
                ends = archive[rng.integers(len(archive), size=(2, len(points)))]
                tried, correction = points + sizes * (ends[0] - ends[1]), np.zeros(len(points))
            else:
                tried = proposal.draw(len(points), rng)
                correction = proposal.log_density(points) - proposal.log_density(tried)
            new_height = density(tried) + log_prior(tried)
            moves = new_height - height + correction > -rng.exponential(size=len(points))
            points, height = np.where(moves[:, None], tried, points), np.where(moves, new_height, height)
            kept += [points] * (step % stride == stride - 1)
        archive = np.concatenate(kept)
        draws = np.stack(kept, axis=1).reshape(request.chains, -1, density.dimension)[:, : request.draws]
        values = density.values(draws.reshape(-1, density.dimension))
        if turn and not (trouble := convergence_trouble(values, request.chains)):
            return Chains("population", values)
    raise HandOver(str(trouble), archive)
