"""What the analyses ask of the forward function. They know nothing else of the model."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesnet.arrays import Named
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Node

SAMPLE = "@sample"
HALF = "@half"  # two independent sets of inner outcomes
SUMMARY = "@summary"  # of a study's rows
SAMPLES_PER_ROUND = 16_384
BATCHES = 16


@dataclass(frozen=True, eq=False)
class Renewal:
    """Unknowns that are drawn afresh, in worlds that are otherwise the same."""

    names: frozenset[str]
    partner: np.ndarray  # for each posterior draw, the one that its renewed functions come from
    sites: Mapping[str, np.ndarray]  # other values for those functions where the data saw them


@dataclass(frozen=True)
class Sampling:
    rounds: range = range(1)  # each adds 16,384 samples, or a few more
    thin: int = 1  # simulate only about one sample in so many
    averaged: tuple[str, ...] = ()  # nodes to average out of each sample, twice over along HALF
    inner: int = 0  # outcomes in each such average
    stressed: bool = False  # draw the noise toward its tails, or only the averaged noise, and weigh to make up for it
    shifts: Mapping[str, np.ndarray] | None = None  # of stressed noise: for each source, directions × elements
    widened: float = 1  # multiply the noise by this, with nothing to make up for it
    draws: tuple[int, ...] | None = None  # only the samples of these posterior draws, in rising order
    renewal: Renewal | None = None  # for a simulator that is `paired`
    checks_step: bool = True  # of any dynamics, by halving it on some of the first round

    @property
    def how_noise_is_moved(self) -> tuple:
        shifts = hash(tuple(each.tobytes() for each in (self.shifts or {}).values()))
        return self.inner, self.stressed, self.widened, shifts


PLAIN = Sampling()
ONE_SAMPLE = Sampling(thin=SAMPLES_PER_ROUND, draws=(0,))  # for what is the same in all


def thinning(cost: float, affordable: float, most: int) -> int:
    """A power of two, since such shares of Sobol points stay even."""
    return min(2 ** max(math.ceil(math.log2(cost / affordable)), 0), most)


@dataclass
class Simulation:
    values: dict[str, Named]  # each with SAMPLE first
    batch: np.ndarray  # of each sample; different batches are independent
    weights: np.ndarray | None
    warnings: list[str]
    not_finite: dict[str, str]  # for each node that is not finite everywhere, where that begins


class Simulator(Protocol):
    spec: Spec

    @property
    def informed(self) -> Collection[str]:
        """The unknowns that come from posterior draws. The others are noise."""

    @property
    def draws(self) -> int:
        """How many posterior draws the samples share."""

    @property
    def repeats(self) -> int:
        """How many samples of a round share each of them."""

    def at_sites(self, name: str) -> np.ndarray | None:
        """An informed function's values in each draw, if the data saw it at the same inputs in all."""

    def noise_of(self, name: str) -> np.ndarray:
        """samples × elements: the standard normal noise behind an unknown, in the first round."""

    def lighter(self) -> "Simulator":
        """For a rough answer, sooner."""

    def paired(self) -> "Simulator":
        """With a second copy of all noise, as evenly spread as the first and independent of it."""

    @property
    def exact_posterior(self) -> Sequence[Named]:
        """Joint probabilities, for sets of discrete parameters whose posterior is known exactly."""

    @property
    def joint_states(self) -> Sequence[Named]:
        """The same, and also where it is estimated. A combination may be too unlikely to have any draws."""

    def with_nodes(self, *nodes: Node) -> "Simulator":
        """The same worlds, with some nodes added or replaced."""

    def run(
        self, names: Sequence[str], given: Mapping[str, Named] | None = None, sampling: Sampling = PLAIN
    ) -> Simulation:
        """A decision that is not given takes each of its options, and one may be given a value for each sample.

        A study gives its summaries.
        """
