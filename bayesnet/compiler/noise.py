"""The noise of a fit. It follows from the seed alone, so a sample is the same world in every call.

A round is one pass over the posterior draws, each with a few repeats. The draws are cut into
batches that lie end to end along the chains, and each batch has its own scramble of the Sobol
points. Batches are therefore independent in both kinds of Monte Carlo error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from bayesnet.arrays import DRAW, INNER, REPEAT, Named
from bayesnet.samples import BATCHES, HALF, SAMPLES_PER_ROUND

BLOCK = 32  # draws whose unknown functions share one set of random features
_BITS = 30
_FARTHEST = 6.5  # standard deviations, or one chance in 25 billion


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Independent random numbers for each purpose."""
    return np.random.default_rng([seed, int.from_bytes(blake2b(repr(purpose).encode(), digest_size=8).digest())])


def stressed_normal(noise: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Noise of which a share is spread evenly far into the tails, and the weights that make it standard normal."""
    grid = np.linspace(-_FARTHEST, _FARTHEST, 2_601)
    levels = (1 - share) * ndtr(grid) + share * np.linspace(0, 1, len(grid))
    moved = np.interp(ndtr(noise), levels, grid)
    density = np.exp(-(moved**2) / 2) / math.sqrt(2 * math.pi)
    return moved, density / ((1 - share) * density + share / (2 * _FARTHEST))


@dataclass(frozen=True)
class Selection:
    """Some of the samples of one round."""

    round: int
    draws: np.ndarray
    repeats: int


class Noise:
    def __init__(self, seed: int, draws: int, sources: Sequence[str]) -> None:
        """`sources` get a Sobol coordinate each. The earlier ones are the more even."""
        self.seed, self.draws = seed, draws
        self.repeats = math.ceil(SAMPLES_PER_ROUND / draws)
        self.batch_of_draw = np.arange(draws) * BATCHES // draws
        self._column = {name: index for index, name in enumerate(sources)}
        self._engines: list[qmc.Sobol] = []
        self._latest: tuple[int, np.ndarray] | None = None

    def _uniform(self, round_: int) -> np.ndarray:
        """sources × draws × repeats."""
        if self._latest is None or self._latest[0] != round_:
            sizes = np.bincount(self.batch_of_draw)
            count = 2 ** math.ceil(math.log2(sizes.max() * self.repeats))
            self._engines = self._engines or [
                qmc.Sobol(len(self._column), bits=_BITS, rng=stream(self.seed, "sobol", batch))
                for batch in range(BATCHES)
            ]
            rng, pieces = stream(self.seed, "pairing", round_), []
            for engine, size in zip(self._engines, sizes, strict=True):
                if engine.num_generated > round_ * count:
                    engine.reset()
                if skipped := round_ * count - engine.num_generated:
                    engine.fast_forward(skipped)
                # A draw's repeats are consecutive points, which are well spread. Which points is left to chance.
                index = rng.permuted(rng.permutation(np.arange(size * self.repeats).reshape(size, -1)), axis=1)
                pieces.append(engine.random(count).T[:, index])
            self._latest = round_, np.concatenate(pieces, axis=1) + 2.0 ** -(_BITS + 1)
        return self._latest[1]

    def normal(self, source: str, samples: Selection) -> Named:
        uniform = self._uniform(samples.round)[self._column[source]]
        return Named(ndtri(uniform[samples.draws, : samples.repeats].T), (REPEAT, DRAW))

    def inner_normal(self, source: str, among: Sequence[str], samples: Selection, count: int) -> Named:
        """Two sets of `count` Sobol points for each sample, each with a digital shift of its own."""
        net = qmc.Sobol(len(among), bits=_BITS, rng=stream(self.seed, "inner")).random(count)
        column = (net[:, among.index(source)] * 2**_BITS).astype(np.int64)
        shifts = stream(self.seed, "shift", source, samples.round).integers(
            2**_BITS, size=(self.draws, self.repeats, 2)
        )
        shifted = shifts[samples.draws, : samples.repeats].T[:, None] ^ column[:, None, None]
        return Named(ndtri((shifted + 0.5) / 2**_BITS), (HALF, INNER, REPEAT, DRAW))

    def path_weights(self, rng: np.random.Generator, repeats: int, count: int) -> np.ndarray:
        """block × repeats × count standard normals. They add up to zero over the block, so a mean gets no noise."""
        normals = rng.standard_normal((BLOCK, repeats, count))
        return (normals - normals.mean(axis=(0, 1))) / math.sqrt(1 - 1 / (BLOCK * repeats))
