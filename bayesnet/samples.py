"""What the forward function gives to the analyses, which know nothing else of the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesnet.arrays import Named
from bayesnet.spec.graph import Spec

SAMPLE = "@sample"
HALF = "@half"  # two independent sets of inner chance outcomes
SAMPLES_PER_ROUND = 16_384
BATCHES = 16


@dataclass
class Simulation:
    values: dict[str, Named]  # each with SAMPLE first
    batch: np.ndarray  # of each sample; different batches are independent
    warnings: list[str]
    not_finite: dict[str, str]  # for each node that is not finite everywhere, where that begins


class Simulator(Protocol):
    spec: Spec

    def run(
        self,
        names: Sequence[str],
        given: Mapping[str, Named] | None = None,
        *,
        rounds: range = range(1),
        thin: int = 1,
        inner: int = 0,
    ) -> Simulation:
        """Each round adds 16,384 samples or a few more. A decision that is not given takes each of its options.

        With `thin`, only about one sample in so many is simulated. With `inner`, chance is averaged
        out of each sample twice, along HALF, over that many outcomes each time.
        """
