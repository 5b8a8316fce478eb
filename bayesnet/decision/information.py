"""What it is worth to know something before deciding."""

from dataclasses import dataclass

from bayesnet.decision.perfect import with_perfect_information
from bayesnet.decision.problem import Problem, range_warnings
from bayesnet.numbers import with_error
from bayesnet.results import Result


@dataclass(kw_only=True, repr=False, eq=False)
class Information(Result):
    exported = ("criterion", "unit", "value", "se")

    criterion: str
    unit: str | None
    value: float
    se: float

    @property
    def headline(self) -> str:
        worth = f"{with_error(self.value, self.se)} {self.unit or ''}".strip()
        return f"Under {self.criterion}, perfect information is worth {worth}."


def value_of_information(problem: Problem) -> Information:
    value, se = with_perfect_information(problem).value()
    problem.warn(*range_warnings(problem.upstream))
    return Information(
        criterion=problem.criterion.name, unit=problem.criterion.unit, value=value, se=se, warnings=problem.warnings
    )
