"""Rank what could be known: each unknown or study, each label, or each size of a study."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from bayesnet.decision import informed
from bayesnet.decision.choice import Choice
from bayesnet.decision.information import value_of_information
from bayesnet.decision.problem import Problem
from bayesnet.decision.worth import Information, Ranking
from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.progress import track
from bayesnet.spec.nodes import Computed, Role, Study
from bayesnet.spec.states import spelling

_MOST_RANKED_UNASKED, _MOST_WORK_UNASKED = 30, 1_000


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
