"""The noise of a fit. It follows from the seed alone, so a sample is the same world in every call.

A round is one pass over the posterior draws, each with a few repeats. The draws are cut into
batches that lie end to end along the chains, and each batch has its own scramble of the Sobol
points. Batches are therefore independent in both kinds of Monte Carlo error.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from threading import Lock

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from bayesnet.arrays import DRAW, INNER, REPEAT, Named
from bayesnet.samples import BATCHES, HALF, SAMPLES_PER_ROUND
from bayesnet.spec.dimensions import size_of

BLOCK = 32  # draws whose unknown functions share one set of random features
_BITS, _MOST_COLUMNS = 30, 256
_CELLS_IN_A_BLOCK, _drawing = 8_192, Lock()


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Independent random numbers for each purpose."""
    return np.random.default_rng([seed, int.from_bytes(blake2b(repr(purpose).encode(), digest_size=8).digest())])


@dataclass(frozen=True)
class Selection:
    """Some of the samples of one round."""

    round: int
    draws: np.ndarray
    repeats: int

    @property
    def key(self) -> tuple:
        return self.round, self.repeats, self.draws.tobytes()


class Noise:
    def __init__(self, seed: int, draws: int, sources: Mapping[str, Mapping[str, int]]) -> None:
        """Each element of each source, by its axes, gets a Sobol coordinate. The earlier ones are the more even."""
        self.axes, self._columns, self._width = sources, dict[str, slice](), 0
        for name in sorted(sources, key=lambda each: bool(sources[each])):
            # Far along, Sobol coordinates are no better than plain random numbers, and take much memory.
            if not sources[name] or self._width + size_of(sources[name]) <= _MOST_COLUMNS:
                self._columns[name] = slice(self._width, self._width + size_of(sources[name]))
                self._width = self._columns[name].stop
        self.seed, self.draws = seed, draws
        self.repeats = math.ceil(SAMPLES_PER_ROUND / draws)
        self.batch_of_draw = np.arange(draws) * BATCHES // draws
        self._engines: list[qmc.Sobol] = []
        self._rounds: dict[int, np.ndarray] = {}  # only the latest

    def _uniform(self, round_: int) -> np.ndarray:
        """sources × draws × repeats."""
        with _drawing:
            if round_ in self._rounds:
                return self._rounds[round_]
            sizes = np.bincount(self.batch_of_draw)
            count = 2 ** math.ceil(math.log2(sizes.max() * self.repeats))
            self._engines = self._engines or [
                qmc.Sobol(self._width, bits=_BITS, rng=stream(self.seed, "sobol", batch)) for batch in range(BATCHES)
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
            self._rounds = {round_: np.concatenate(pieces, axis=1) + 2.0 ** -(_BITS + 1)}
            return self._rounds[round_]

    def normal(self, source: str, samples: Selection) -> Named:
        axes = self.axes[source]
        if source in self._columns:
            normal = ndtri(self._uniform(samples.round)[self._columns[source], samples.draws, : samples.repeats].mT)
        else:
            normal = self._by_block(
                samples, source, lambda rng: rng.standard_normal((size_of(axes), self.repeats, BLOCK))
            )
        return Named(normal.reshape(*axes.values(), *normal.shape[1:]), (*axes, REPEAT, DRAW))

    def _by_block(
        self, samples: Selection, purpose: str, draw: Callable[[np.random.Generator], np.ndarray], block: int = BLOCK
    ) -> np.ndarray:
        """Plain random numbers (..., repeats, draws) that do not depend on which draws are asked for together."""
        blocks, position = np.unique(samples.draws // block, return_inverse=True)
        drawn = np.concatenate(
            [draw(stream(self.seed, "plain", purpose, samples.round, int(each))) for each in blocks], axis=-1
        )
        return drawn[..., : samples.repeats, position * block + samples.draws % block]

    def plain(
        self, purpose: str, samples: Selection, shape: tuple[int, ...], draw: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """repeats × draws × shape, from `draw(rng, size)`. Many numbers for each sample come in smaller blocks."""
        block = int(np.clip(_CELLS_IN_A_BLOCK // (math.prod(shape) * self.repeats), 1, BLOCK))
        found = self._by_block(samples, purpose, lambda rng: draw(rng, (*shape, self.repeats, block)), block)
        return np.ascontiguousarray(np.moveaxis(found, (-2, -1), (0, 1)))

    def inner_normal(self, source: str, among: Sequence[str], samples: Selection, count: int) -> Named:
        """Two sets of `count` Sobol points for each sample, each with a digital shift of its own."""
        sizes, axes = [size_of(self.axes[each]) for each in among], self.axes[source]
        net = qmc.Sobol(min(sum(sizes), qmc.Sobol.MAXDIM), bits=_BITS, rng=stream(self.seed, "inner")).random(count)
        own = (sum(sizes[: among.index(source)]) + np.arange(size_of(axes))) % net.shape[1]
        columns, shape = (net[:, own].T * 2**_BITS).astype(np.int64), (len(own), 2, 1, self.repeats, BLOCK)
        if axes:
            shifts = self._by_block(samples, f"shift of {source}", lambda rng: rng.integers(2**_BITS, size=shape))
        else:
            every = stream(self.seed, "shift", source, samples.round).integers(
                2**_BITS, size=(self.draws, self.repeats, 2)
            )
            shifts = every[samples.draws, : samples.repeats].T[None, :, None]
        normal = ndtri(((shifts ^ columns[:, None, :, None, None]) + 0.5) / 2**_BITS)
        return Named(normal.reshape(*axes.values(), *normal.shape[1:]), (*axes, HALF, INNER, REPEAT, DRAW))

    def path_weights(self, rng: np.random.Generator, repeats: int, count: int) -> np.ndarray:
        """block × repeats × count standard normals. They add up to zero over the block, so a mean gets no noise."""
        normals = rng.standard_normal((BLOCK, repeats, count))
        return (normals - normals.mean(axis=(0, 1))) / math.sqrt(1 - 1 / (BLOCK * repeats))
