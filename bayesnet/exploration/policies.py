"""The policies that an ensemble is run under."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import qmc

from bayesnet.decision.axes import Axis, points_at
from bayesnet.decision.options import Options
from bayesnet.errors import BayesnetError, suggestion, whole_number
from bayesnet.spec.nodes import Decision

_MOST_LISTED, _SAMPLED, _LEVELS_OF_A_RANGE = 64, 16, 3


def value_in(option: Mapping[str, Any], decision: Decision) -> float | None:
    """What an option, as a choice's `best` writes it, sets a decision to."""
    name = decision.owner or decision.name
    if isinstance(value := option.get(name), Mapping):
        value = value.get(decision.place if len(decision.place) > 1 else decision.place[0])
    if value is None:
        return None
    if decision.states and (position := decision.states.find(value)) is not None:
        return float(decision.states.values[position])
    lower, upper = decision.bounds
    if decision.states or not isinstance(value, Real) or not lower <= float(value) <= upper:
        advice = (
            suggestion(value, decision.states.labels)
            if decision.states
            else f"give a number from {lower:g} to {upper:g}"
        )
        raise BayesnetError(f"{value!r} is not an option of '{name}'; {advice}")
    return float(value)


def row_of(option: Any, decisions: Sequence[Decision], otherwise: Mapping[str, Any] | None = None) -> list[float]:
    """A decision that is left out is as in `otherwise`, or else at its baseline or current value."""
    names = {each.owner or each.name for each in decisions}
    if not isinstance(option, Mapping):
        raise BayesnetError(f"an option maps decisions to their values, as in {{'{min(names, default='size')}': 2}}")
    for name in (name for name in option if name not in names):
        raise BayesnetError(f"there is no decision '{name}' here; {suggestion(name, sorted(names))}")
    row = []
    for each in decisions:
        values = value_in(option, each), value_in(otherwise or {}, each), each.baseline, each.current
        if (value := next((value for value in values if value is not None), None)) is None:
            raise BayesnetError(f"say what '{each.name}' is too, or give that decision a 'baseline'")
        row.append(value)
    return row


def chosen(decisions: Sequence[Decision], policies: Any, seed: int) -> Options:
    """Those that are listed; or so many, spread over the decisions; or by default every one, if they are few."""
    if not decisions:
        if policies is not None:
            raise BayesnetError("the spec has no decisions, so it has no policies")
        return Options()
    if policies is None and math.prod(len(each.levels(_LEVELS_OF_A_RANGE)) for each in decisions) <= _MOST_LISTED:
        return Options.listed(decisions, Options.grid(decisions, _LEVELS_OF_A_RANGE).rows)
    if policies is None or isinstance(policies, Real):
        count = whole_number("policies", _SAMPLED if policies is None else policies, 1)
        units = qmc.LatinHypercube(len(decisions), rng=seed).random(count)
        return Options.listed(decisions, np.unique(points_at(list(map(Axis.of, decisions)), units), axis=0))
    if not (listed := [policies] if isinstance(policies, Mapping) else list(policies)):
        raise BayesnetError("the list of policies is empty")
    return Options.listed(decisions, np.array([row_of(each, decisions) for each in listed]))
