"""Which samples are news to a rule that was fitted to the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.problem import Problem
from bayesnet.samples import BATCHES, SAMPLE, Sampling
from bayesnet.spec.borrowed import FEWEST_DRAWS, GivenDraws


class Folds(NamedTuple):
    batches: Batches  # to be held out in turn
    independent: int  # about how many of the samples are


def folds_for(problem: Problem, names: Sequence[str], sampling: Sampling, batches: Batches) -> Folds:
    """For a rule that sees the named nodes. Samples are alike if they share a posterior draw, or a given one."""
    above, samples = problem.spec.upstream(names), len(batches.labels)
    if any(node.name in problem.simulator.informed for node in above):
        samples = min(samples, problem.simulator.draws)
    tables = [each for node in above for each in node.expressions if isinstance(each, GivenDraws)]
    # So few rows are cases that someone listed, and not draws from a wider distribution.
    if not (tables := [each for each in tables if len(each.values) >= FEWEST_DRAWS]):
        return Folds(batches, samples)
    # Every batch meets the same rows, which a rule would learn by heart.
    table = min(tables, key=lambda each: len(each.values))
    rows = table.row(problem.simulate(table.names[:1], {}, sampling).values[table.names[0]].over((SAMPLE,)))
    distinct, position = np.unique(rows, return_inverse=True)
    return Folds(Batches(position % BATCHES), min(samples, len(distinct))) if len(distinct) > 1 else Folds(batches, 1)
