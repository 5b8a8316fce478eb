"""Find the best option by expected value, with as many samples as the answer needs."""

from collections.abc import Callable

import numpy as np

from bayesnet.decision.choice import Choice, Outcomes
from bayesnet.decision.montecarlo import Batches, domination_warning, error_from
from bayesnet.decision.options import Options, describe
from bayesnet.decision.perfect import with_perfect_information
from bayesnet.decision.problem import Problem, range_warnings
from bayesnet.spec.nodes import Decision

_WANTED_PRECISION = 0.005  # standard error over expected value


def decide(problem: Problem) -> Choice:
    options = problem.options
    outcomes = sample_enough(lambda rounds: problem.gains(options, rounds=rounds), problem.most_rounds(options))
    position = int(outcomes.means.argmax())
    problem.warn(*range_warnings(problem.upstream))
    _warn_of_domination(problem, options, outcomes, position)
    immaterial = [each for each in problem.spec.of_type(Decision) if each not in problem.decisions]
    problem.warn(
        *(f"'{problem.criterion.name}' does not depend on '{each.name}': any option will do." for each in immaterial)
    )
    return Choice(
        criterion=problem.criterion.name,
        maximise=problem.sign > 0,
        unit=problem.criterion.unit,
        options=options,
        outcomes=outcomes,
        position=position,
        immaterial={each.name: each.states.labels[0] for each in immaterial},
        chances_of_being_best=lambda: with_perfect_information(problem).shares,
        warnings=list(problem.warnings),
    )


def sample_enough(gains_in: Callable[[range], tuple[np.ndarray, Batches]], most_rounds: int) -> Outcomes:
    """Add rounds while the answer is in doubt and more noise samples can still help."""
    gains, batches = gains_in(range(1))
    outcomes, rounds = Outcomes(gains, batches), 1
    while rounds < most_rounds:
        best = int(outcomes.means.argmax())
        gaps, gap_errors = outcomes.gaps_to(best)
        rivals = np.flatnonzero((gaps < 5 * gap_errors) & (gap_errors > 0))
        in_doubt = outcomes.gains[:, [best]] - outcomes.gains[:, rivals]
        if outcomes.errors[best] > _WANTED_PRECISION * abs(outcomes.means[best]):
            in_doubt = np.column_stack([in_doubt, outcomes.gains[:, best]])
        if not outcomes.dominated.any() and not _is_mostly_noise(in_doubt, outcomes.batches, rounds):
            break
        more, batches = gains_in(range(rounds, rounds := min(4 * rounds, most_rounds)))
        labels = np.concatenate([outcomes.batches.labels, batches.labels])
        outcomes = Outcomes(np.concatenate([outcomes.gains, more]), Batches(labels))
    return outcomes


def _is_mostly_noise(values: np.ndarray, batches: Batches, rounds: int) -> bool:
    """Rounds share their posterior draws, so the error that those cause does not show between rounds."""
    if rounds == 1 or not values.size:
        return bool(values.size)
    by_round = np.stack([values[each].reshape(rounds, -1, values.shape[1]).mean(axis=1) for each in batches.members], 1)
    from_noise = np.sqrt(np.mean(error_from(by_round) ** 2, axis=0) / len(batches.members))
    return bool((from_noise > 0.6 * batches.error_of_mean(values)).any())


def _warn_of_domination(problem: Problem, options: Options, outcomes: Outcomes, best: int) -> None:
    dominated = outcomes.dominated
    if dominated.any():
        worst = best if dominated[best] else int(dominated.argmax())
        others = f" (and {dominated.sum() - 1} more options)" if dominated.sum() > 1 else ""
        what = f"the expected value of '{problem.criterion.name}' with {describe(options[worst])}{others}"
        problem.warn(domination_warning(what, outcomes.gains[:, worst]))
