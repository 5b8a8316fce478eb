"""The outcome that a caller asks a sensitivity analysis about: a node under an option, or the gap between two."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesnet.arrays import ROW, Named
from bayesnet.decision.choice import Choice
from bayesnet.decision.options import Option, as_option, describe
from bayesnet.errors import BayesnetError
from bayesnet.exploration.policies import row_of, value_in
from bayesnet.exploration.target import PAIR, Target
from bayesnet.prediction import read_given
from bayesnet.samples import Simulator
from bayesnet.spec.criteria import outcome_nodes
from bayesnet.spec.nodes import Decision

RUNNER_UP = "runner-up"


def _runner_up(choice: Choice) -> Option:
    allowed = choice.solution.allowed.mask
    others = [each for each in np.argsort(choice.gaps[0]) if each != choice.solution.position and allowed[each]]
    if not others:
        raise BayesnetError(f"there is no second option under {choice.criterion}")
    return choice.options[int(others[0])]


def target_of(
    simulator: Simulator,
    outcome: str,
    option: Option | None,
    against: Option | str | None,
    given: Mapping[str, Any] | None,
    choice_by: Callable[[str | None], Choice],
) -> Target:
    """Decisions that the option leaves open are as the outcome's own criterion, or the only one, would make them."""
    *parts, node = outcome_nodes(simulator.spec, outcome)
    simulator = simulator.with_nodes(*parts, node)
    spec = simulator.spec
    settings = read_given(spec, given, node.name) if given is not None else {}
    if any(ROW in each.dims and len(each.data) > 1 for each in settings.values()):
        raise BayesnetError("here given takes one value for each node")
    settings = {name: each.take(ROW, 0) for name, each in settings.items()}
    decisions = spec.of_type(Decision, spec.upstream([node.name], settings))
    if not decisions:
        if option or against:
            raise BayesnetError(f"no decision bears on {outcome}, so leave out the options")
        return Target(simulator, node.name, settings, outcome)
    criteria = [each.name for each in spec.criteria]
    criterion = outcome if outcome in criteria else criteria[0] if len(criteria) == 1 else None
    is_open = any(value_in(option, each) is None for each in decisions) if isinstance(option, Mapping) else True
    if against == RUNNER_UP and not criterion:
        raise BayesnetError("a runner-up belongs to a criterion; ask about one, or name the other option")
    best = choice_by(criterion).best if criterion and is_open else {}
    rows = [row_of(option or {}, decisions, best)]
    first = as_option(dict(zip(decisions, rows[0], strict=True)))
    if against is None:
        values, title = [Named(np.asarray(each)) for each in rows[0]], f"{outcome} with {describe(first)}"
    else:
        other = _runner_up(choice_by(criterion)) if against == RUNNER_UP else against
        rows.append(
            row_of(
                {k: v for k, v in other.items() if k in first}
                if isinstance(other, dict) and against == RUNNER_UP
                else other,
                decisions,
                first,
            )
        )
        second = as_option(dict(zip(decisions, rows[1], strict=True)))
        values = [Named(each, (PAIR,)) for each in np.transpose(rows)]
        title = f"the gap in {outcome} between {describe(first)} and {describe(second)}"
    return Target(
        simulator,
        node.name,
        settings | {each.name: value for each, value in zip(decisions, values, strict=True)},
        title,
    )
