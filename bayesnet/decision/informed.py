"""Solve a problem again, with something more known before the first decision."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayesnet.decision import features
from bayesnet.decision.constraints import allowed
from bayesnet.decision.exact import Exact
from bayesnet.decision.factors import NotExact
from bayesnet.decision.induction import induce
from bayesnet.decision.montecarlo import Batches, error_from
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.problem import Problem
from bayesnet.samples import HALF, Sampling
from bayesnet.spec.nodes import Function, Random, Role

_PILOT_THINNING = 64
_INNER_OUTCOMES = (16, 64, 256, 1_024, 4_096)
_MOST_FEATURES_REGRESSED_BY_CHOICE = 4
_WANTED_PRECISION = 0.005


@dataclass(frozen=True)
class Informed:
    """The expected score with the information, less the best without it."""

    score: float  # with it
    gain: float
    se: float
    shares: np.ndarray  # how often each first option is then chosen
    shortfall: float = 0.0  # how much too low the gain may be, from choosing imperfectly


def perfect(problem: Problem) -> list[str]:
    """Every parameter, emulator and discrepancy that bears on the criterion."""
    return [node.name for node in problem.unknowns if node.role is not Role.CHANCE]


def _compare(
    informed: np.ndarray, fixed: Outcomes, mask: np.ndarray, shares: np.ndarray, shortfall: float = 0
) -> Informed:
    best = int(np.where(mask, fixed.means, -np.inf).argmax())
    advantage = (informed - fixed.scores[:, best])[:, None]
    error = float(np.hypot(error_from(fixed.by_batch(advantage))[0], shortfall))
    return Informed(float(informed.mean()), float(advantage.mean()), error, shares, shortfall)


def _shares(scores: np.ndarray) -> np.ndarray:
    winners = scores == scores.max(axis=-1, keepdims=True)
    return (winners / winners.sum(axis=-1, keepdims=True)).mean(axis=0)


def _nested(problem: Problem, options: Options, mask: np.ndarray, sampling: Sampling) -> Informed:
    """Each half of the inner outcomes chooses, and the other half scores that choice."""
    simulation = problem.simulate([problem.score.name], options.given, sampling)
    halves = options.columns(simulation.values[problem.score.name], HALF)
    open_, pooled = np.where(mask, halves, -np.inf), halves.mean(axis=0)
    scored = np.take_along_axis(halves[::-1], open_.argmax(axis=-1)[..., None], axis=-1)[..., 0].mean(axis=0)
    # Scoring a choice on the outcomes that made it errs upwards, so the truth lies between the two.
    shortfall = float((open_.mean(axis=0).max(axis=-1) - scored).mean() * 2 / 3)
    fixed = Outcomes(pooled, pooled, None, Batches(simulation.batch))
    return _compare(scored, fixed, mask, _shares(open_.mean(axis=0)), shortfall)


def _averaging_out(problem: Problem, options: Options, mask: np.ndarray, averaged: tuple[str, ...]) -> Informed:
    varying = set(averaged)
    for node in problem.upstream:
        if varying.intersection(node.inputs):
            varying.add(node.name)
    functions = sum(isinstance(problem.spec[name], Function) for name in varying)
    affordable = 40_000_000 / (options.count + 4 * len(averaged) + 40 * functions)  # outer × inner samples
    for inner in _INNER_OUTCOMES:
        sampling = Sampling(thin=_PILOT_THINNING, averaged=averaged, inner=inner)
        pilot = _nested(problem, options, mask, sampling)
        if pilot.shortfall <= 0.002 * abs(pilot.gain) or 2 * 4 * inner * 256 > 1.5 * affordable:
            break
    thin = 2 ** max(int(np.ceil(np.log2(2 * inner * 256 * _PILOT_THINNING / affordable))), 0)
    return pilot if thin >= _PILOT_THINNING else _nested(problem, options, mask, replace(sampling, thin=thin))


def _regressing(
    problem: Problem, stages: Sequence[Options], mask: np.ndarray, known: Sequence[str], most_rounds: int
) -> Informed:
    everything, first_mask = reduce(Options.__mul__, stages), mask.reshape(stages[0].count, -1).any(axis=1)
    for rounds in dict.fromkeys(min(each, most_rounds, problem.most_rounds(everything)) for each in (4, 8, 16)):
        sampling = Sampling(range(rounds))
        without = induce(problem, stages, mask, sampling).outcomes
        revealed = features.revealed(problem, known, everything, sampling)
        if not revealed:
            return _uninformed(without.means, first_mask)
        plan = induce(problem, stages, mask, sampling, revealed)
        shares = np.bincount(plan.first_choices, minlength=stages[0].count) / len(without.scores)  # type: ignore[arg-type]
        result = _compare(plan.outcomes.scores[:, 0], without, first_mask, shares)
        at_stake = np.ptp(without.means[first_mask]) + abs(result.gain)
        if result.se <= max(_WANTED_PRECISION * abs(result.gain), 0.002 * at_stake):
            break
    return result


def _uninformed(means: np.ndarray, mask: np.ndarray) -> Informed:
    means = np.where(mask, means, -np.inf)
    return Informed(float(means.max()), 0.0, 0.0, _shares(means[None]))


def exactly(problem: Problem, known: Sequence[str]) -> Informed | None:
    with suppress(NotExact):
        informed, without = Exact(problem, known), Exact(problem).value
        gain = informed.value - without
        return Informed(informed.value, gain if abs(gain) > 1e-12 * abs(without) else 0.0, 0.0, informed.first_shares)
    return None


def by_sampling(problem: Problem, stages: Sequence[Options], known: Sequence[str], most_rounds: int = 16) -> Informed:
    """Where the graph allows, by averaging out what stays unknown; otherwise by regression on what is known."""
    spec, options = problem.spec, reduce(Options.__mul__, stages)
    mask = allowed(problem, options).require_any(options).mask
    if problem.is_sequential:
        return _regressing(problem, stages, mask, known, most_rounds)
    functions = {function.name for name in known if (function := features.function_of(spec, spec[name]))}
    values = [name for name in known if not features.function_of(spec, spec[name])]
    shaping = {name for each in functions for name in (*spec[each].shared_parents, f"{spec[each].owner}.sd")}
    left = [
        n
        for n in spec.upstream([problem.name], values)
        if isinstance(n, Random | Function) and n.name not in functions | shaping
    ]
    if not left:
        for rounds in dict.fromkeys(min(each, problem.most_rounds(options)) for each in (1, 4)):
            outcomes = problem.sample(options, Sampling(range(rounds)))
            scores = np.where(mask, outcomes.scores, -np.inf)
            result = _compare(scores.max(axis=1), outcomes, mask, _shares(scores))
            if result.se <= 0.001 * result.gain:
                break
        return result
    behind = {node.name for node in spec.upstream(values)}
    is_separate = all(
        isinstance(n, Random) and n.name not in behind and n.name not in problem.simulator.informed for n in left
    )
    if (
        known
        and is_separate
        and (len(known) > _MOST_FEATURES_REGRESSED_BY_CHOICE or set(known) >= set(perfect(problem)))
    ):
        return _averaging_out(problem, options, mask, tuple(node.name for node in left))
    return _regressing(problem, stages, mask, known, most_rounds)
