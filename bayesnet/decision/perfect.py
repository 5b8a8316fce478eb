"""Choosing with every parameter, emulator and discrepancy known, and only chance still to come."""

from dataclasses import dataclass

import numpy as np

from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.spec.nodes import Function, Role

_PILOT_THINNING = 64
_INNER_OUTCOMES = (16, 64, 256, 1_024, 4_096)


@dataclass(frozen=True)
class Informed:
    """The gain in each sample, from the option chosen with some information and from each fixed option."""

    gains: np.ndarray
    fixed_gains: np.ndarray  # samples × options
    shares: np.ndarray  # of the samples in which each option is chosen
    batches: Batches
    shortfall: float = 0.0  # how much too low the informed gain may be on average, from choosing imperfectly

    def value(self) -> tuple[float, float]:
        """The gain over the best fixed option, and its standard error."""
        advantage = self.gains - self.fixed_gains[:, self.fixed_gains.mean(axis=0).argmax()]
        return float(advantage.mean()), float(np.hypot(self.batches.error_of_mean(advantage), self.shortfall))


def _shares(gains: np.ndarray) -> np.ndarray:
    winners = gains == gains.max(axis=-1, keepdims=True)
    return (winners / winners.sum(axis=-1, keepdims=True)).mean(axis=0)


def _nested(problem: Problem, options: Options, inner: int, thin: int) -> Informed:
    """Each half of the chance outcomes chooses, and the other half scores that choice."""
    halves, batches = problem.gains(options, inner=inner, thin=thin)
    scored = np.take_along_axis(halves[::-1], halves.argmax(axis=-1)[..., None], axis=-1)[..., 0].mean(axis=0)
    # Scoring a choice on the outcomes that made it errs upwards, so the truth lies between the two.
    shortfall = (halves.mean(axis=0).max(axis=-1) - scored).mean() * 2 / 3
    return Informed(scored, halves.mean(axis=0), _shares(halves.mean(axis=0)), batches, float(shortfall))


def with_perfect_information(problem: Problem) -> Informed:
    options = problem.options
    if not problem.has_chance:
        gains, batches = problem.gains(options, rounds=range(min(problem.most_rounds(options), 4)))
        return Informed(gains.max(axis=1), gains, _shares(gains), batches)
    chancy: set[str] = set()
    for node in problem.upstream:
        if node.role is Role.CHANCE or chancy.intersection(node.inputs):
            chancy.add(node.name)
    functions = sum(isinstance(problem.spec[name], Function) for name in chancy)
    affordable = 40_000_000 / (options.count + 4 + 40 * functions)  # outer × inner samples
    for inner in _INNER_OUTCOMES:
        pilot = _nested(problem, options, inner, _PILOT_THINNING)
        if pilot.shortfall <= 0.002 * abs(pilot.value()[0]) or 2 * 4 * inner * len(pilot.gains) > 1.5 * affordable:
            break
    thin = 2 ** max(int(np.ceil(np.log2(2 * inner * len(pilot.gains) * _PILOT_THINNING / affordable))), 0)
    return pilot if thin >= _PILOT_THINNING else _nested(problem, options, inner, thin)
