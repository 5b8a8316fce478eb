"""Which options the constraints allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options, describe
from bayesnet.decision.problem import Problem
from bayesnet.decision.rare_failures import is_rare, shifts_toward_failure
from bayesnet.errors import BayesnetError
from bayesnet.samples import PLAIN, Sampling
from bayesnet.spec.nodes import Constraint, Function, Random

_EQUALITIES = ". If it ties ranges together by an equality, make one of them a submodel of the others"


class Infeasible(BayesnetError):
    """No option meets the constraints."""


def shortfall_of(constraints: Sequence[Constraint], chances: np.ndarray) -> np.ndarray:
    """How far each option is from meeting them often enough, from the chance that each holds under it."""
    needed = np.array([each.probability for each in constraints]).reshape(-1, 1)
    return np.maximum(needed - chances - 1e-12, 0).sum(axis=0)


@dataclass(frozen=True)
class Allowed:
    """Arrays are constraints × options."""

    constraints: list[Constraint]
    chances: np.ndarray  # that each holds
    errors: np.ndarray

    @property
    def shortfall(self) -> np.ndarray:
        return shortfall_of(self.constraints, self.chances)

    @property
    def mask(self) -> np.ndarray:
        return self.shortfall == 0

    def require_any(self, options: Options) -> "Allowed":
        if not self.mask.any():
            nearest = int(self.shortfall.argmin())
            unmet = "; ".join(
                f"'{each.name}' ({each.definition}) holds with probability {chance:.4g}"
                for each, chance in zip(self.constraints, self.chances[:, nearest], strict=True)
                if chance < each.probability
            )
            raise Infeasible(
                f"no option meets the constraints. The nearest that was tried is {describe(options[nearest])}, where "
                f"{unmet}. Loosen a constraint, or add options"
                + _EQUALITIES
                * any("==" in each.definition for each in self.constraints)
            )
        return self

    def doubts(self, options: Options, contenders: np.ndarray) -> list[str]:
        """Where an option that could be the best is within the error of a limit."""
        return [
            f"Whether {describe(options[int(close.argmax())])} meets '{each.name}' is in doubt: it "
            f"holds with probability {chances[close.argmax()]:.4g}, and needs {each.probability:g}."
            for each, chances, errors in zip(self.constraints, self.chances, self.errors, strict=True)
            if (close := contenders & (abs(chances - each.probability) < 2 * errors)).any()
        ]


def is_uncertain(problem: Problem, constraint: Constraint) -> bool:
    return any(isinstance(node, Random | Function) for node in problem.spec.upstream([constraint.name]))


def refuse_uncertain_later_constraints(problem: Problem) -> None:
    for each in problem.constraints:
        later = [d.name for d in problem.spec.decisions_above(each) if d not in problem.stages[0].decisions]
        if later and is_uncertain(problem, each):
            raise BayesnetError(
                f"the constraint '{each.name}' is uncertain and depends on the later decision '{later[0]}', so it is "
                "unclear on what knowledge it must hold; put a penalty in the criterion instead"
            )


def _toward_failure(problem: Problem, constraint: Constraint, options: Options) -> Sampling:
    if constraint.name not in problem.shifts:
        problem.shifts[constraint.name] = shifts_toward_failure(problem, constraint)
    return Sampling(range(min(4, problem.most_rounds(options))), stressed=True, shifts=problem.shifts[constraint.name])


def allowed(problem: Problem, options: Options) -> Allowed:
    chances, errors = np.ones((2, len(problem.constraints), options.count))
    for index, each in enumerate(problem.constraints):
        if not is_uncertain(problem, each):
            sampling = Sampling(thin=1_024)
        else:
            sampling = _toward_failure(problem, each, options) if is_rare(each) else PLAIN
            if each.probability == 1:
                problem.warn(
                    f"The constraint '{each.name}' is uncertain and has no 'probability', so it must hold in every "
                    "sample. Rarer cases may still break it."
                )
        simulation = problem.simulate([each.name], options.given, sampling)
        fails = (options.columns(simulation.values[each.name]) == 0).astype(float)
        if simulation.weights is not None:
            fails *= (simulation.weights / simulation.weights.mean())[:, None]
        chances[index], errors[index] = 1 - fails.mean(axis=0), Batches(simulation.batch).error_of_mean(fails)
    return Allowed(problem.constraints, chances, errors)
