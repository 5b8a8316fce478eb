"""What it is worth to know something before deciding: the problem solved with it, less the problem solved without."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from bayesnet.decision import informed, search
from bayesnet.decision.advantage import Informed
from bayesnet.decision.choice import Choice
from bayesnet.decision.constraints import is_uncertain
from bayesnet.decision.informed_by_label import by_label
from bayesnet.decision.montecarlo import errors_in
from bayesnet.decision.pricing import price
from bayesnet.decision.problem import Problem
from bayesnet.decision.separation import Separation
from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.numbers import rounded, with_error
from bayesnet.progress import track
from bayesnet.results import Result
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Evidence, Node, Role, Study
from bayesnet.spec.states import spelling
from bayesnet.spec.summaries import are_sufficient

_MOST_RANKED_UNASKED, _MOST_WORK_UNASKED = 30, 1_000


@dataclass(kw_only=True, repr=False, eq=False)
class Information(Result):
    exported = ("criterion", "known", "unit", "value", "se", "interval", "cost", "population", "net")

    criterion: str
    known: list[str] | None  # None for everything but chance
    unit: str | None = None
    value: float  # for one decision
    se: float
    cost: float = 0.0
    population: float = 1.0

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%, for the Monte Carlo error."""
        return max(self.value - errors_in(0.95) * self.se, 0.0), self.value + errors_in(0.95) * self.se

    @property
    def net(self) -> float:
        """For the whole population, less the cost of the studies."""
        return self.population * self.value - self.cost

    @property
    def headline(self) -> str:
        what = "perfect information" if self.known is None else f"knowing {listing(self.known)}"
        text = f"Under {self.criterion}, {what} is worth {with_error(self.value, self.se)} {self.unit or ''}".strip()
        if self.cost or self.population != 1:
            terms = [f"for a population of {rounded(self.population)}"] * (self.population != 1) + [
                "net of its cost"
            ] * bool(self.cost)
            text += f"; {' and '.join(terms)}, {with_error(self.net, self.se * self.population)}"
        return f"{text}."


@dataclass(kw_only=True, repr=False, eq=False)
class Ranking(Result):
    """Several things that could be known, or several sizes of a study, with the best by net value."""

    exported = ("criterion", "unit", "population", "best", "table")

    criterion: str
    unit: str | None
    population: float
    table: pd.DataFrame

    @classmethod
    def of(cls, index: str, results: dict, *, sort: bool = True) -> "Ranking":
        rows = {
            key: {"value": r.value, "se": r.se, "cost": r.cost, "net": r.net, "net_se": r.se * r.population}
            for key, r in results.items()
        }
        table, first = pd.DataFrame.from_dict(rows, orient="index").rename_axis(index), next(iter(results.values()))
        warnings = list(dict.fromkeys(each for result in results.values() for each in result.warnings))
        return cls(
            criterion=first.criterion,
            unit=first.unit,
            population=first.population,
            warnings=warnings,
            table=table.sort_values("net", ascending=False, kind="stable") if sort else table,
        )

    @property
    def best(self) -> object:
        """None if nothing is worth more than it costs."""
        return self.table.index.tolist()[self.table["net"].argmax()] if self.table["net"].max() > 0 else None

    @property
    def headline(self) -> str:
        if self.best is None:
            worth = "is worth more than it costs" if self.table["cost"].any() else "would change the choice"
            return f"Under {self.criterion}, none of these {worth}."
        row, table = self.table.loc[self.best], self.table
        close = table.index[
            (row.net - table.net <= 2 * np.hypot(row.net_se, table.net_se)) & (table.index != self.best)
        ]
        what = (
            f"the best {table.index.name} is {self.best}"
            if table.index.name != "known"
            else f"{self.best} is worth most"
        )
        text = f"Under {self.criterion}, {what}: {with_error(row.net, row.net_se)} {self.unit or ''}".strip()
        text += f" for a population of {rounded(self.population)}" * (self.population != 1)
        return (
            text
            + ", net of its cost" * bool(row.cost)
            + (f". That is within the error of {listing(close[:4])}." if len(close) else ".")
        )


def checked_population(population: object) -> float:
    if not isinstance(population, Real) or not 0 < float(population) < np.inf:
        raise BayesnetError(f"population must be a number above 0, but is {population!r}")
    return float(population)


def as_known_beforehand(spec: Spec, names: Sequence[str], size: int | None) -> list[Node]:
    """The named nodes, with each study run under the options now in force. Refuses what cannot be known."""
    if size is not None and (not isinstance(size, Real) or size < 1 or size % 1):
        raise BayesnetError(f"a size is a whole number of rows, 1 or more, not {size!r}")
    if size is not None and not any(isinstance(spec.element(name), Study) for name in names):
        raise BayesnetError("size belongs to a study; name one")
    nodes = []
    for node in map(spec.element, names):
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
    if solution.outcomes.weights is not None and not solution.is_exact:
        problem.warn(
            f"The value of information under '{problem.name}' rests on plain samples, which miss its rare events."
        )
    if any(is_uncertain(problem, each) for each in problem.constraints):
        problem.warn(
            "The information is valued among the options that the constraints allow now: it cannot open others."
        )

    def solved(changed: Problem) -> Informed:
        if (separation := Separation.of(changed)) and not (separation.shared.decisions or separation.limits):
            return by_label(changed, separation, names)
        return (solution.is_exact and informed.exactly(changed, names)) or informed.by_sampling(
            changed,
            search.grids(problem, solution.options.values_at(solution.position)),
            names,
            most_rounds,
            refine=True,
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


def _each_alone(problem: Problem) -> list[list[str]]:
    """Each unknown that bears on the criterion, and each study that can be run beforehand."""
    spec = problem.spec
    groups: dict[str, list[str]] = {}
    computed = [node for node in problem.upstream if node.role is Role.PARAMETER and isinstance(node, Computed)]
    for node in (*map(spec.__getitem__, informed.perfect(problem)), *computed):
        if node.role is not Role.EMULATOR and not getattr(node, "is_raw", False):
            name = node.owner if node.owner and spec[node.owner].role is Role.DISCREPANCY else node.name
            groups[name] = [name]
    for node in problem.upstream:  # outputs that share their components are learned together
        if node.role is Role.EMULATOR and (functions := spec.functions_of(node)):
            group = groups.setdefault(functions[0].name, [])
            group += [node.name] * (not node.owner)
    studies = [each for each in spec.of_type(Study) if all(d.current is not None for d in spec.decisions_above(each))]
    return [*(group or [name] for name, group in groups.items()), *([each.name] for each in studies)]


def rank(choice: Choice, groups: Sequence[Sequence[str]] | None, population: float, most_rounds: int = 16) -> Ranking:
    problem = choice.problem
    groups = _each_alone(problem) if groups is None else groups
    if not groups:
        raise BayesnetError(f"'{problem.name}' depends on no parameter, so there is nothing to rank")
    return Ranking.of(
        "known",
        {
            ", ".join(group): value_of_information(choice, group, population=population, most_rounds=most_rounds)
            for group in track(groups, "Valuing information")
        },
    )


def rank_by_label(
    choice: Choice, dim: str, names: Sequence[str] | None, population: float, most_rounds: int = 16
) -> Ranking:
    """What it is worth to know some nodes, or to run a study, at each label of a dimension."""
    spec = choice.problem.spec
    if dim not in spec.coords:
        raise BayesnetError(f"'{dim}' is not a dimension; {suggestion(dim, spec.coords)}")
    if names is None:
        names = [
            name
            for group in _each_alone(choice.problem)
            for name in group
            if spec[name].role is Role.PARAMETER and dim in spec.dims[name]
        ]
    if not names:
        raise BayesnetError(
            f"'{choice.criterion}' depends on no parameter that varies over {dim}; name what would be known"
        )
    results = {}
    for label in track(spec.coords[dim].labels, "Valuing information"):
        known = [f"{name}[{dim}={spelling(label)}]" for name in names]
        results[label] = value_of_information(choice, known, population=population, most_rounds=most_rounds)
    return Ranking.of(f"{dim} at which to know {listing(names)}", results)


def study_sizes(choice: Choice, known: Sequence[str], sizes: Sequence[int] | None, population: float) -> Ranking:
    studies = choice.problem.spec.of_type(Study, map(choice.problem.spec.element, known))
    if not studies:
        raise BayesnetError(f"{listing(known)} is not a study, so it has no size")
    if sizes is None:
        sizes = (
            studies[0].sizes
            or np.unique(np.ceil(studies[0].size * 2.0 ** np.arange(-3, 4.1, 0.5)).astype(int)).tolist()
        )
    if not np.ndim(sizes) or not len(sizes):
        raise BayesnetError("give a list of sizes")
    results = {}
    for size in track(list(sizes), "Valuing sizes"):
        result = value_of_information(choice, known, size=size, population=population)
        results[int(size)] = result
    ranking = Ranking.of(f"size of {listing(known)}", dict(sorted(results.items())), sort=False)
    if len(results) > 1 and ranking.best == max(results):
        ranking.warnings.append("The largest size that was tried is the best: try larger ones.")
    return ranking


def overview(choices: Iterable[Choice]) -> tuple[list[Information], list[Ranking], list[str]]:
    """For a report: perfect information under each criterion, its parts, and what had to be left out."""
    perfect, rankings, skipped = [], [], []
    for choice in (each for each in choices if each.problem.decisions):
        groups, population = _each_alone(choice.problem), choice.problem.spec.population
        tried = choice.options.count if all(each.states for each in choice.problem.decisions) else 200
        if choice.problem.dearness > 1 and choice.problem.dearness * tried > _MOST_WORK_UNASKED:
            skipped.append(f"Under {choice.criterion}, information is slow to value, and was not; `bayesnet voi` does.")
            continue
        try:
            perfect.append(value_of_information(choice, None, population=population))
            if len(groups) > _MOST_RANKED_UNASKED:
                skipped.append(
                    f"Under {choice.criterion}, the {len(groups)} unknowns were not ranked; `bayesnet voi` ranks them."
                )
            elif groups:
                rankings.append(rank(choice, groups, population, most_rounds=4))
            if (
                (labels := choice.by_label) is not None
                and labels.index.nlevels == 1
                and len(labels) <= 2 * _MOST_RANKED_UNASKED
            ):
                with suppress(BayesnetError):  # no parameter varies over it
                    rankings.append(rank_by_label(choice, str(labels.index.name), None, population, most_rounds=4))
            for study in (each for each in choice.problem.spec.of_type(Study) if each.sizes):
                rankings.append(study_sizes(choice, [study.name], None, population))
        except BayesnetError as error:
            skipped.append(f"Under {choice.criterion}, information was not valued: {error}.")
    return perfect, rankings, skipped
