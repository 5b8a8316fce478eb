"""Draw as many samples as an answer needs, and draw them where the rare events are if those matter."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.montecarlo import by_option, domination_warning, error_from
from bayesnet.decision.options import Options, describe
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError
from bayesnet.samples import Sampling
from bayesnet.spec.nodes import Random

WANTED_PRECISION = 0.005  # standard error over expected value
_NEGLIGIBLE, _FEWEST_DRAWS, _MOST_STATES_TRIED = 1e-12, 3, 8


def sample_enough(problem: Problem, options: Options, first_round: int, stressed: bool) -> Outcomes:
    """Add rounds while the answer is in doubt and more noise samples can still help."""

    def sampled(start: int, stop: int) -> Outcomes:
        return problem.sample(options, Sampling(range(first_round + start, first_round + stop), stressed=stressed))

    outcomes = sampled(0, 1)
    for rounds, more in pairwise(problem.affordable_rounds(options, 1, 4, 16)):
        best = int(outcomes.means.argmax())
        gaps, gap_errors = outcomes.gaps_to(best)
        rivals = np.flatnonzero((gaps < 5 * gap_errors) & (gap_errors > 0))
        in_doubt = outcomes.contributions[:, [best]] - outcomes.contributions[:, rivals]
        if outcomes.errors[best] > WANTED_PRECISION * abs(outcomes.means[best]):
            in_doubt = np.column_stack([in_doubt, outcomes.contributions[:, best]])
        if not outcomes.dominated.any() and not _is_mostly_noise(in_doubt, outcomes, rounds):
            break
        outcomes = outcomes.extended(sampled(rounds, more))
    return outcomes


def _is_mostly_noise(values: np.ndarray, outcomes: Outcomes, rounds: int) -> bool:
    """Rounds share their posterior draws, so the error that those cause does not show between rounds."""
    batches = outcomes.batches
    if rounds == 1 or not values.size or not batches:
        return bool(values.size)
    by_round = np.stack([values[each].reshape(rounds, -1, values.shape[1]).mean(axis=1) for each in batches.members], 1)
    from_noise = np.sqrt(np.mean(error_from(by_round) ** 2, axis=0) / len(batches.members))
    return bool((from_noise > 0.6 * batches.error_of_mean(values)).any())


def _beyond_and_spread(stressed: np.ndarray, weights: np.ndarray, plain: np.ndarray) -> np.ndarray:
    excess = stressed - stressed.clip(plain.min(axis=1, keepdims=True), plain.max(axis=1, keepdims=True))
    return np.array([abs((excess * weights).sum(axis=1)) / weights.sum(), plain.std(axis=1)])


def rare_events_matter(problem: Problem, options: Options) -> bool:
    """An event that no sample has met leaves no trace in the standard error, so look for one on purpose."""
    if not any(isinstance(node, Random) and node.name not in problem.simulator.informed for node in problem.upstream):
        return False
    thin = min(problem.rough_thinning, 4)
    plain = problem.sample(options, Sampling(thin=thin))
    for rounds in problem.affordable_rounds(options, 4, 16):
        if plain.dominated.any():  # an event that is merely uncommon needs only more samples
            plain = problem.sample(options, Sampling(range(rounds)))
    try:
        stressed = problem.sample(options, Sampling(thin=thin, stressed=True))
    except BayesnetError:  # a user's function that fails far out in the tails
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        change = abs(stressed.means - plain.means)
        missed = (change > 6 * np.hypot(plain.errors, stressed.errors)) & (
            change > 0.01 * plain.stakes + 1e-9 * abs(plain.means)
        )
        # What lies beyond every plain sample can be weighed without the noise of the rest.
        assert stressed.weights is not None
        beyond, spread = by_option(_beyond_and_spread, stressed.scores, stressed.weights, plain.scores)
        missed |= beyond > np.maximum(6 * plain.errors, 0.01 * plain.stakes) + 0.002 * spread
        return bool(missed.any() or (plain.dominated & (stressed.errors < 0.5 * plain.errors)).any())


def rare_state_warnings(problem: Problem, options: Options) -> Iterator[str]:
    """Rival models that have few draws or none, and whose outcomes are large enough to matter all the same."""
    for joint in problem.simulator.joint_states:
        nodes = [problem.spec[name] for name in joint.dims]
        rare = np.argwhere((joint.data > _NEGLIGIBLE) & (joint.data * problem.simulator.draws < _FEWEST_DRAWS))
        if not len(rare) or not any(node in problem.upstream for node in nodes):
            continue
        plain = problem.sample(options)
        for states in sorted(rare.tolist(), key=lambda each: -joint.data[*each])[:_MOST_STATES_TRIED]:
            pairs = list(zip(nodes, states, strict=True))
            given = {n.name: Named(np.asarray(n.states.values[at] if n.states else float(at))) for n, at in pairs}
            values = problem.simulator.run([problem.name], options.given | given, Sampling(thin=16)).values
            under_it = problem.criterion.sign * options.columns(values[problem.name]).mean(axis=0)
            if (
                joint.data[*states] * abs(under_it - plain.gains.mean(axis=0)) > 0.05 * plain.stakes + plain.errors
            ).any():
                rival = describe({n.name: n.states.labels[at] if n.states else at for n, at in pairs})
                yield (
                    f"A few draws dominate the expected value of '{problem.name}', or are missing from it: {rival} has "
                    f"probability {joint.data[*states]:.2g}, too little for the draws, and outcomes large enough to "
                    "matter. Do not rely on this result; fit with more draws, or weigh that rival apart."
                )


def rare_event_warning(problem: Problem, reweighted: bool) -> str:
    remedy = (
        "The noise was drawn toward its tails, out to one chance in 25 billion, and reweighted. If the loss keeps "
        "growing out there, the true expectation is larger, or infinite."
        if reweighted
        else "This result rests on plain samples, and cannot be trusted."
    )
    return f"A few draws dominate the expected value of '{problem.name}': plain samples miss its rare events. {remedy}"


def domination_warnings(problem: Problem, options: Options, outcomes: Outcomes, best: int) -> list[str]:
    dominated = outcomes.dominated
    if not dominated.any():
        return []
    worst = best if dominated[best] else int(dominated.argmax())
    which = f" with {describe(options[worst])}" * bool(options.decisions)
    others = f" (and {dominated.sum() - 1} more options)" * bool(dominated.sum() > 1)
    return [
        domination_warning(f"the expected value of '{problem.name}'{which}{others}", outcomes.contributions[:, worst])
    ]
