"""Whether a choice survives weaker and stronger priors (power-scaling: Kallioinen et al. 2024)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesnet.arrays import Named, aligned
from bayesnet.decision.choice import Choice
from bayesnet.decision.options import describe
from bayesnet.decision.problem import Problem
from bayesnet.decision.solving import Solution, solve
from bayesnet.errors import BayesnetError
from bayesnet.results import Check
from bayesnet.samples import Sampling
from bayesnet.spec.nodes import Random

_POWERS = (0.8, 1.25)


def _log_priors(problem: Problem, sampling: Sampling) -> dict[str, np.ndarray]:
    """Of the parameters at the top of each hierarchy, whose priors are the analyst's own judgement."""
    spec = problem.spec
    roots = [
        node for node in spec.of_type(Random, spec.parameters) if all(name in spec.fixed_values for name in node.inputs)
    ]
    roots = [node for node in roots if node in problem.upstream or node.name in problem.simulator.informed]
    # With the criterion, so that stressed noise is stressed alike.
    values = problem.simulator.run(
        [*(node.name for node in roots), *[problem.name] * sampling.stressed], None, sampling
    ).values
    with np.errstate(divide="ignore"):
        found = {}
        for node in roots:
            arrays, dims = aligned(node.inputs, spec.fixed, value := values[node.name])
            by_element = Named(node.distribution.law(arrays).logpdf(node.outcome_of(value.over(dims))), dims)
            found[node.name] = by_element.over(value.dims).reshape(len(value.data), -1).sum(axis=1)
    return {name: each for name, each in found.items() if np.isfinite(each).all()}


def _listed(solution: Solution, position: int) -> list[float]:
    """The best value in a range moves with any prior, so only a change among listed options counts."""
    return [value for each, value in solution.options.values_at(position).items() if each.states]


def _changes(problem: Problem, solution: Solution, chosen: int) -> Iterator[str]:
    outcomes = solution.outcomes
    scaled = _log_priors(problem, outcomes.sampling or Sampling())
    for name, log_prior in ({"": sum(scaled.values())} | scaled if len(scaled) > 1 else scaled).items():
        for power in _POWERS:
            weights = np.exp((power - 1) * (log_prior - np.mean(log_prior)))[:, None]
            if np.mean(weights) ** 2 < 0.05 * np.mean(weights**2):
                continue  # too far from the samples to be judged by them
            reweighted = replace(outcomes, weights=weights if outcomes.weights is None else weights * outcomes.weights)
            best = reweighted.best_among(solution.allowed.mask)
            if _listed(solution, best) != _listed(solution, chosen) and not reweighted.tied_with(best)[chosen]:
                which = f"the prior of {name} is" if name else "all priors are"
                yield f"{describe(solution.options[best])} if {which} {'weaker' if power < 1 else 'stronger'}"


def power_scaling(choices: Sequence[Choice]) -> Check:
    rows, warnings = [], []
    for choice in (each for each in choices if any(decision.states for decision in each.options.decisions)):
        problem = choice.problem.changed()
        try:
            solution = solve(problem, exactly=False) if choice.exact else choice.solution
        except BayesnetError:  # exact, and too large to sample
            continue
        changes = list(_changes(problem, solution, choice.solution.position))
        rows.append({"criterion": choice.criterion, "survives": not changes, "becomes": "; ".join(changes[:3])})
        if changes:
            warnings.append(f"The choice under '{choice.criterion}' rests on the priors: it becomes {changes[0]}.")
    return Check(
        title="Sensitivity of the choice to the priors",
        table=pd.DataFrame(rows, columns=["criterion", "survives", "becomes"]).set_index("criterion"),
        reading="Each prior, and all of them together, were raised to the powers 0.8 (weaker) and 1.25 (stronger).",
        warnings=warnings,
    )
