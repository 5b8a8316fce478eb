"""Constraints that may fail so seldom that plain samples cannot judge them."""

import numpy as np
from scipy.special import ndtri

from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError
from bayesnet.samples import SAMPLES_PER_ROUND, Sampling
from bayesnet.spec.nodes import Constraint, Random

_SEEN_FAILURES = 200  # that a probability should be judged by
_FEW_CAUSES, _OPTIONS_TRIED, _FEWEST_TO_AIM_BY = 3, 24, 50


def is_rare(constraint: Constraint) -> bool:
    return 0 < (1 - constraint.probability) * SAMPLES_PER_ROUND < _SEEN_FAILURES


def shifts_toward_failure(problem: Problem, constraint: Constraint) -> dict[str, np.ndarray] | None:
    """Under each of some options, the way that the noise lies where the constraint fails, as far as it may fail."""
    spec, simulator = problem.spec, problem.simulator
    causes = [each.name for each in spec.of_type(Random, spec.upstream([constraint.name]))]
    causes = [name for name in causes if name not in simulator.informed]
    if sum(map(spec.size, causes)) <= _FEW_CAUSES:
        return None
    some, reach = Options.scattered(spec.decisions_above(constraint), _OPTIONS_TRIED), ndtri(constraint.probability)
    try:
        # Widened until what may only just be allowed fails in a tenth of the samples.
        values = simulator.run([constraint.name], some.given, Sampling(widened=reach / ndtri(0.9))).values
    except BayesnetError:  # a user's function that fails far out in the tails
        return None
    fails = some.columns(values[constraint.name]) == 0
    fails = fails[:, np.minimum(fails.sum(axis=0), (~fails).sum(axis=0)) >= _FEWEST_TO_AIM_BY]
    ways = {name: (fails - fails.mean(axis=0)).T @ simulator.noise_of(name) for name in causes}
    lengths = np.linalg.norm(np.hstack(list(ways.values())), axis=1, keepdims=True)
    return {name: reach * each / lengths for name, each in ways.items()} if fails.size else None


def unresolved_warning(problem: Problem, constraint: Constraint, chance: float, error: float) -> str | None:
    """Where the chance that it holds under the chosen option rests on a few failures, or on none."""
    found, limit, draws = 1 - chance, 1 - constraint.probability, problem.simulator.draws
    is_calibrated = any(each.name in problem.simulator.informed for each in problem.spec.upstream([constraint.name]))
    lacks_tail = is_calibrated and 0 < limit * draws < 10
    if error < found / 3 or not (lacks_tail or (is_rare(constraint) and found > limit / 10)):
        return None
    remedy = f" The {draws:,} posterior draws reach to about 1 in {draws // 10:,}; fit with more." * lacks_tail
    return (
        f"The samples meet too few failures of '{constraint.name}' to vouch for a chance of 1 in {1 / limit:,.0f}. "
        f"The choice may break it far more often.{remedy}"
    )
