"""Each option's chance of being the best one, over what is not known about the parameters and functions."""

from contextlib import suppress

import numpy as np

from bayesnet.decision import features, informed
from bayesnet.decision.advantage import shares_of
from bayesnet.decision.exact import Exact
from bayesnet.decision.factors import NotExact
from bayesnet.decision.folds import folds_for
from bayesnet.decision.problem import Problem
from bayesnet.decision.rules import Rule
from bayesnet.decision.solving import Solution
from bayesnet.threads import single_threaded


@single_threaded()
def chances_of_being_best(problem: Problem, solution: Solution) -> np.ndarray:
    """Chance is averaged out first. Later stages keep their policies: they do not get to know more."""
    options, outcomes, mask = solution.options, solution.outcomes, solution.allowed.mask
    known = informed.perfect(problem)
    if options.count == 1 or not known:
        return (np.arange(options.count) == solution.position) * 1.0
    if solution.is_partial:
        return np.full(options.count, np.nan)
    if solution.is_exact:
        with suppress(NotExact):
            scores, chances = Exact(problem).given(known)
            return shares_of(np.where(mask, scores, -np.inf), chances)
    if not problem.is_sequential:
        left, can_average = informed.left_unknown(problem, known)
        if solution.is_stressed and left and not can_average:  # a regression would not meet the rare events
            return np.full(options.count, np.nan)
        return informed.by_sampling(problem, [options], known, 4, stressed=solution.has_rare_events).shares
    if not (outcomes.batches and outcomes.sampling):  # exact, with too many parameters to list their states
        return np.full(options.count, np.nan)
    revealed = features.revealed(problem, known, solution.all_options, outcomes.sampling)
    seen = np.reshape([each.values.data for each in revealed], (len(revealed), len(outcomes.scores)))
    folds = folds_for(problem, known, outcomes.sampling, outcomes.batches)
    rule = Rule.fit(seen, outcomes.scores, mask, *folds, [bool(each.states) for each in revealed])
    return np.bincount(rule.held_out, minlength=options.count) / len(rule.held_out)
