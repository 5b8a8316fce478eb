"""Choose in each sample by averaging out, within it, what stays unknown. It needs no regression."""

from dataclasses import replace

import numpy as np

from bayesnet.decision import refining
from bayesnet.decision.advantage import Informed, compare, shares_of
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.problem import Problem
from bayesnet.samples import HALF, SAMPLE, Sampling, thinning
from bayesnet.spec.nodes import Function

_PILOT_THINNING, _PILOT_SAMPLES = 64, 256
_INNER_OUTCOMES = (16, 64, 256, 1_024, 4_096)


def with_nothing_left(problem: Problem, options: Options, mask: np.ndarray, refine: bool) -> Informed:
    for rounds in problem.affordable_rounds(options, 1, 1 if refine and options.ranges > 1 else 4):
        sampling = Sampling(range(rounds))
        outcomes = problem.sample(options, sampling)
        scores = outcomes.scores if mask.all() else np.where(mask, outcomes.scores, -np.inf)
        best = scores.max(axis=1)
        if refine:
            best = refining.in_each_sample(problem, options, scores.argmax(axis=1), (SAMPLE,), sampling)[1]
        result = compare(best, outcomes, mask, shares_of(scores))
        if result.se <= 0.001 * result.gain:
            break
    return result


def _nested(problem: Problem, options: Options, mask: np.ndarray, sampling: Sampling, refine: bool) -> Informed:
    """Each half of the inner outcomes chooses, and the other half scores that choice."""
    simulation = problem.simulate([problem.score.name], options.given, sampling)
    halves = options.columns(simulation.values[problem.score.name], HALF)
    open_, pooled = np.where(mask, halves, -np.inf), halves.mean(axis=0)
    scored = np.take_along_axis(halves[::-1], open_.argmax(axis=-1)[..., None], axis=-1)[..., 0].mean(axis=0)
    # Scoring a choice on the outcomes that made it errs upwards, so the truth lies between the two.
    shortfall = float((open_.mean(axis=0).max(axis=-1) - scored).mean() * 2 / 3)
    if refine:
        actions, on_own_half = refining.in_each_sample(
            problem, options, open_.argmax(axis=-1), (HALF, SAMPLE), sampling
        )
        scored = refining.scores_of(problem, options, actions[::-1], (HALF, SAMPLE), sampling).mean(axis=0)
        shortfall = float((on_own_half.mean(axis=0) - scored).mean() / 2)
    fixed = Outcomes(pooled, pooled, None, Batches(simulation.batch))
    return compare(scored, fixed, mask, shares_of(open_.mean(axis=0)), shortfall)


def averaging_out(
    problem: Problem,
    options: Options,
    mask: np.ndarray,
    averaged: tuple[str, ...],
    refine: bool,
    effort: float = 1,
    stressed: bool = False,
) -> Informed:
    """With as many inner outcomes as the choice needs, and as many samples as can then be afforded."""
    varying = set(averaged)
    for node in problem.upstream:
        if varying.intersection(node.inputs):
            varying.add(node.name)
    functions = sum(isinstance(problem.spec[name], Function) for name in varying)
    elements = max(map(problem.spec.size, varying))
    affordable = (
        effort * 40_000_000 / elements / (options.count + 4 * len(averaged) + 40 * functions)
    )  # outer × inner samples
    for inner in _INNER_OUTCOMES[2 * stressed :]:
        sampling = Sampling(thin=_PILOT_THINNING, averaged=averaged, inner=inner, stressed=stressed)
        pilot = _nested(problem, options, mask, sampling, refine)
        if pilot.shortfall <= 0.002 * abs(pilot.gain) or 2 * 4 * inner * _PILOT_SAMPLES > 1.5 * affordable:
            break
    thin = thinning(2 * inner * _PILOT_SAMPLES * _PILOT_THINNING, affordable, _PILOT_THINNING)
    return pilot if thin >= _PILOT_THINNING else _nested(problem, options, mask, replace(sampling, thin=thin), refine)
