"""What it is worth to know something before deciding: the problem solved with it, less the problem solved without."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from bayesnet.decision import informed, search
from bayesnet.decision.advantage import Informed
from bayesnet.decision.choice import Choice
from bayesnet.decision.constraints import is_uncertain
from bayesnet.decision.informed_by_label import by_label
from bayesnet.decision.pricing import price
from bayesnet.decision.problem import Problem
from bayesnet.decision.separation import Separation
from bayesnet.decision.worth import Information
from bayesnet.errors import BayesnetError
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence, Node, Study
from bayesnet.spec.summaries import are_sufficient


def as_known_beforehand(spec: Spec, names: Sequence[str], size: int | None) -> list[Node]:
    """The named nodes, with each study run under the options now in force. Refuses what cannot be known."""
    if size is not None and (not isinstance(size, Real) or size < 1 or size % 1):
        raise BayesnetError(f"a size is a whole number of rows, 1 or more, not {size!r}")
    if size is not None and not any(isinstance(spec.element(name), Study) for name in names):
        raise BayesnetError("size belongs to a study; name one")
    nodes = list[Node]()
    for node in map(spec.element, dict.fromkeys(names)):
        if isinstance(node, Study) and any(each.name == node.name for each in nodes):
            raise BayesnetError(f"'{node.name}' is named at two places; list both under its 'at', and name it once")
        if isinstance(node, Evidence):
            raise BayesnetError(f"'{node.name}' is already known; to value new data, add a study")
        whole = (
            node
            if isinstance(node, Study)
            else spec[node.owner]
            if node.name not in spec.nodes and node.owner
            else node
        )
        above = [] if spec.functions_of(node) else spec.decisions_above(whole)
        if isinstance(node, Study):
            in_force = {
                each.owner or each.name: np.full(node.arms, each.current) for each in above if each.current is not None
            }
            node = replace(node, given={**node.given, **in_force}, size=int(size or node.size))
            above = [each for each in above if (each.owner or each.name) not in in_force]
        if above:
            remedy = (
                "set it with the study's 'given', or give it a 'current'"
                if isinstance(node, Study)
                else "ask about the unknowns above it"
            )
            what = "is a decision" if node is above[0] else f"is influenced by the decision '{above[0].name}'"
            raise BayesnetError(f"'{node.name}' {what}, so it cannot be known before deciding; {remedy}")
        nodes.append(node)
    return nodes


def summary_warnings(spec: Spec, nodes: Sequence[Node]) -> list[str]:
    return [
        f"The rows of '{each.name}' are valued through their mean, spread and median. In full they may be worth more."
        for each in spec.of_type(Study, nodes)
        if not are_sufficient(spec, each)
    ]


def value_of_information(
    choice: Choice,
    known: Sequence[str] | None,
    *,
    size: int | None = None,
    population: float = 1.0,
    paid_from: str | None = None,
    most_rounds: int = 16,
) -> Information:
    nodes = as_known_beforehand(choice.problem.spec, known or (), size)
    problem = choice.problem.changed(*nodes)
    problem.warn(*choice.problem.warnings, *summary_warnings(problem.spec, nodes))
    names = informed.perfect(problem) if known is None else list(dict.fromkeys(each.name for each in nodes))
    solution = choice.solution
    for name in (name for stage in problem.stages for name in stage.observes if name in (known or ())):
        if size and isinstance(problem.spec[name], Study):
            raise BayesnetError(f"a decision observes '{name}' anyway; to size it, take it out of 'observes'")
        problem.warn(f"A decision observes '{name}' anyway, so this is only the value of knowing it from the start.")
    if problem.is_sequential and not all(each.states for each in problem.decisions):
        problem.warn("With stages, ranges are cut into levels, so this value of information is a lower bound.")
    if solution.is_stressed:
        problem.warn(
            f"The value of information under '{problem.name}' rests in part on plain samples, which may miss "
            "its rare events."
        )
    if any(is_uncertain(problem, each) for each in problem.constraints):
        problem.warn(
            "The information is valued among the options that the constraints allow now: it cannot open others."
        )

    def solved(changed: Problem) -> Informed:
        if (separation := Separation.of(changed)) and not (separation.shared.decisions or separation.limits):
            return by_label(changed, separation, names, solution.options.values_at(solution.position))
        return (solution.is_exact and informed.exactly(changed, names)) or informed.by_sampling(
            changed,
            search.grids(problem, solution.options.values_at(solution.position)),
            names,
            most_rounds,
            refine=True,
            stressed=solution.has_rare_events,
        )

    result = solved(problem)
    value, se = max(result.gain, 0.0), result.se
    if value > 0 and (paid_from or problem.attitude):
        value, se = price(problem, paid_from or problem.name, result, solved)
    unit = problem.spec[paid_from].unit if paid_from else problem.criterion.unit
    cost = sum(each.cost for each in problem.spec.of_type(Study, nodes))
    return Information(
        criterion=problem.name,
        known=None if known is None else list(dict.fromkeys(known)),
        unit=unit,
        value=value,
        se=se,
        cost=cost,
        population=population,
        warnings=problem.warnings,
    )
