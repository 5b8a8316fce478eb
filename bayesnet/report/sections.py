"""What the report says, section by section. A section with nothing to say is left out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bayesnet.decision.choice import Choice
from bayesnet.errors import BayesnetError
from bayesnet.report import check_figures, choice_figures, result_tables, run_figures, spec_tables, tables
from bayesnet.report.advice import Advice, scale_in_words
from bayesnet.report.drawing import Drawing
from bayesnet.report.findings import Findings
from bayesnet.report.plotting import plot
from bayesnet.report.spec_tables import Table

_MOST_NODES_DRAWN, _MOST_ROWS_BESIDE_A_FIGURE = 300, 16


@dataclass
class Chart:
    figure: Figure
    caption: str = ""

    @property
    def title(self) -> str:
        return " ".join(self.figure.get_suptitle().split())


@dataclass
class Note:
    text: str


@dataclass
class Heading:
    text: str


@dataclass
class Warnings:
    lines: list[str]


type Part = str | Note | Heading | Warnings | Advice | Table | Chart | Drawing | None


def _shown(name: str, result: Any, *, with_table: bool = True) -> Iterator[Part]:
    """A result's figure, whose title says what it found, or else its headline; and its first table."""
    try:
        yield Chart(plot(result))
    except BayesnetError:
        yield getattr(result, "headline", None)
    first = result_tables.of_result(name, result)[:1] if with_table else []
    yield from (each for each in first if len(each.rows) <= 2 * _MOST_ROWS_BESIDE_A_FIGURE)


def _recommendation(found: Findings) -> Iterator[Part]:
    yield Warnings(found.warnings) if found.warnings else None
    yield found.comparison.headline if found.comparison and found.has_several_choices else None
    yield from found.advice
    if found.advice:
        yield Note(
            "± is one standard error of the simulation, which covers about 68%; it says how exact a figure is, not how "
            f"sure the outcome is. The words for probabilities are the IPCC's: {scale_in_words()}."
        )


def _about(choice: Choice) -> Iterator[Part]:
    if choice.options.decisions:
        yield from (tables.of_labels(choice), Chart(choice_figures.options(choice)), tables.of_choice(choice))
    yield Chart(choice_figures.risk_profile(choice)) if choice.has_distributions else None
    yield tables.of_policy(choice) if choice.solution.policies else None
    yield tables.of_dominance(choice) if all(each.states for each in choice.options.decisions) else None


def _options(found: Findings) -> Iterator[Part]:
    if found.comparison and found.has_several_choices:
        yield from (tables.of_comparison(found.comparison), *_shown("", found.comparison, with_table=False))
        yield tables.of_pareto(found.comparison)
    for choice in (each for each in found.choices if each.problem.decisions):
        yield Heading(f"Under {choice.criterion}") if found.has_several_choices else None
        yield from _about(choice)
    for key in ("control", "action"):
        yield from (
            _shown("the plan, as it stands" if key == "action" else "ways to decide", found.tracking[key])
            if key in found.tracking
            else ()
        )
    for key in (key for key in found.exploration if key.startswith("robustness")):
        yield from _shown(key, found.exploration[key])


def _changes(found: Findings) -> Iterator[Part]:
    if found.scenarios:
        yield from (found.scenarios.headline, tables.of_scenarios(found.scenarios.table))
    for each in found.sweeps:
        yield Chart(choice_figures.acceptability(each)) if each.acceptability.size else each.headline
        yield tables.of_sweep(each)
    for key in (key for key in found.exploration if key.startswith("the worst")):
        yield from _shown(key, found.exploration[key])
    yield tables.of_information(found.information) if found.information else None
    for ranking in found.rankings:
        yield from (tables.of_ranking(ranking), ranking.headline)


def _uncertainty(found: Findings) -> Iterator[Part]:
    is_small = sum(not each.owner for each in found.spec.nodes.values()) <= _MOST_NODES_DRAWN
    yield Drawing(found.spec) if is_small else None
    yield (
        Note(
            "Boxes are decisions, ovals are uncertain, double ovals are computed, grey ovals are data, and hexagons "
            "are criteria."
        )
        if is_small
        else None
    )
    for name, table in found.sensitivity.items():
        yield from (
            _shown(name, table, with_table=False)
            if len(table) > 1
            else [f"All the uncertainty in {table.attrs['of']} comes from {table.index[0]}."]
        )
    for key in (key for key in found.exploration if key.startswith(("envelope", "runs"))):
        yield from _shown(key, found.exploration[key], with_table=key == "runs")
    yield from _shown("the present state", found.tracking["states"]) if "states" in found.tracking else ()
    note = "The nine sources are Goldstein's. What is not quantified here is not in any interval of this report."
    checklist = tables.of_frame("Sources of uncertainty", found.checklist, note)
    yield replace(checklist, marked=[row for row, each in enumerate(found.checklist["quantified"]) if each != "no"])


def _assumptions(found: Findings) -> Iterator[Part]:
    yield from (
        spec_tables.of_assumptions(found.spec),
        spec_tables.of_elicited(found.spec),
        spec_tables.of_nodes(found.spec),
    )


def _checks(found: Findings) -> Iterator[Part]:
    yield tables.of_rivals(found.rivals) if len(found.rivals) else None
    for each in found.checks.values():
        table = tables.of_check(each, found.spec)
        yield table if each.passed else replace(table, title=f"{table.title} (failed: see the warnings at the top)")
    yield from (Chart(*each) for each in check_figures.calibration(found.idata, found.elements, found.checks))
    if found.validations:
        yield Chart(run_figures.validation(found.validations), "Each run, as the emulator predicts it from the others.")
    yield from (Chart(check_figures.discrepancy(each)) for each in found.discrepancies.values())
    yield from _shown("forecast scores", found.tracking["scores"]) if "scores" in found.tracking else ()


def _reproduction(found: Findings) -> Iterator[Part]:
    record = found.provenance
    yield from found.notes
    yield (
        f"The seed was {found.seed}. The file fit.nc, which is written beside results.json, holds the spec and its "
        "data."
    )
    versions = pd.DataFrame({"version": record["versions"]}).rename_axis("package")
    yield tables.of_frame("Software", versions)
    if files := record["inputs"] | record["code"]:
        yield Table(
            "Files", ["File", "SHA-256, in part"], [[name, each[:16]] for name, each in files.items()], "", (0, 1)
        )


_SECTIONS = {
    "Recommendation": _recommendation,
    "The options": _options,
    "What would change the choice, and what is worth finding out": _changes,
    "Where the uncertainty comes from": _uncertainty,
    "Assumptions": _assumptions,
    "Checks": _checks,
    "To reproduce this": _reproduction,
}


def sections_of(found: Findings) -> dict[str, list[Part]]:
    every: dict[str, list[Part]] = {
        title: [each for each in parts(found) if each is not None] for title, parts in _SECTIONS.items()
    }
    renamed = (
        {}
        if found.advice
        else {
            "Recommendation": "Warnings",
            "What would change the choice, and what is worth finding out": "The worst cases",
        }
    )
    return {renamed.get(title, title): parts for title, parts in every.items() if parts}
