"""The price worth paying for information, where utility is not linear in money."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from bayesnet.decision import search
from bayesnet.decision.advantage import Informed
from bayesnet.decision.options import Options
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError
from bayesnet.samples import Sampling
from bayesnet.spec.callback import shifted
from bayesnet.spec.nodes import Computed


def price(problem: Problem, account: str, free: Informed, solved: Callable[[Problem], Informed]) -> tuple[float, float]:
    """The payment, out of a node, at which the information is only just worth having."""
    node = problem.spec[account]
    if not isinstance(node, Computed) or node not in problem.upstream:
        raise BayesnetError(f"'{account}' must be a constant or a submodel on which '{problem.name}' depends")

    without = free.score - free.gain
    lowest = problem.sample(Options.combined(search.grids(problem, {})), Sampling(thin=4)).scores.min()
    paying = replace(problem, fixed_attitude=problem.attitude, ruin=lowest - 100 * (free.score - lowest))

    @cache
    def surplus(change: float) -> float:
        return solved(paying.changed(replace(node, expression=shifted(node.expression, change)))).score - without

    # The first step only learns the direction and the slope.
    size = np.abs(
        problem.simulator.run([account], Options.grid(problem.decisions, 3).given, Sampling(thin=64))
        .values[account]
        .data
    ).mean()
    step = 1e-4 * (size or 1)
    if slope := (surplus(step) - free.gain) / step:
        for far in -free.gain / slope * 1.5 ** np.arange(30):
            if surplus(far) <= 0:
                change = brentq(surplus, *sorted((0, far)), xtol=abs(far) * max(0.05 * free.se / free.gain, 1e-12))
                return abs(change), free.se * abs(change) / free.gain
    raise BayesnetError(
        f"no payment out of '{account}' balances the information; '{problem.name}' must rise or fall with it"
    )
