"""Each command's results, as tables or as JSON."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayesnet.cli.terminal import say, show, show_warnings, write
from bayesnet.decision.comparison import Comparison
from bayesnet.decision.estimation import Estimate
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.sweep import Sweep
from bayesnet.decision.worth import Information, Ranking
from bayesnet.errors import BayesnetError
from bayesnet.exporting import as_json
from bayesnet.fit import Fit
from bayesnet.prediction import summarise
from bayesnet.report import result_tables, tables
from bayesnet.report.findings import Findings
from bayesnet.results import Answer, ResultFrame, distinct


def answer(
    as_data: bool, data: Any, warnings: Iterable[str], shown: Iterable[tables.Table], sentences: Iterable[str]
) -> None:
    if as_data:
        write(as_json(data))
        return
    shown, sentences = list(shown), list(sentences)  # which may take a while, and so comes before any output
    show_warnings(list(warnings))
    notes = {""}
    for table in shown:
        show(table, with_note=table.note not in notes)
        notes.add(table.note)
    say("")
    for sentence in sentences:
        say(sentence, "bold")


def _warnings(results: Iterable[Answer]) -> list[str]:
    return distinct(each for result in results for each in result.warnings)


def _choices(compared: Comparison) -> Iterable[tables.Table]:
    for choice in compared.choices.values():
        if labels := tables.of_labels(choice):
            yield labels
        if choice.options.decisions:
            yield tables.of_choice(choice)
        if choice.solution.policies:
            yield tables.of_policy(choice)
    if len(compared.choices) > 1:
        yield tables.of_comparison(compared)


def _parameters(table: pd.DataFrame, rivals: pd.DataFrame) -> Iterable[tables.Table]:
    if len(table):
        yield tables.of_frame("Parameters", table, "Lower and upper bound the central 90%.")
    if len(rivals):
        yield tables.of_rivals(rivals)


def findings(found: Findings) -> None:
    say(found.spec.name, "bold")
    say(" ".join(found.notes), "dim")
    parameters = (
        found.checks["convergence"].table if "convergence" in found.checks and not found.choices else pd.DataFrame()
    )
    shown = [*_parameters(parameters, found.rivals), *(_choices(found.comparison) if found.comparison else ())]
    shown += [tables.of_scenarios(found.scenarios.table)] if found.scenarios else []
    shown += [tables.of_information(found.information)] if found.information else []
    answer(
        False,
        None,
        found.warnings,
        shown,
        [each.headline for each in (*found.choices, *found.sweeps, *found.rankings, *found.tracking.values())],
    )


def calibration(fit: Fit, as_data: bool) -> None:
    table, rivals, warnings = fit.summary(), fit.rivals(), fit.warnings
    data = {"warnings": warnings, "notes": fit.notes, "seed": fit.seed, "parameters": table, "rivals": rivals}
    answer(as_data, data, warnings, _parameters(table, rivals), fit.notes)


def prediction(samples: xr.DataArray, as_data: bool) -> None:
    table, warnings = summarise(samples), samples.attrs["warnings"]
    title = f"{samples.name} ({samples.attrs['units']})" if "units" in samples.attrs else str(samples.name)
    shown = tables.of_estimates(title, table, {"mean": "se"})
    answer(as_data, {"warnings": warnings, "node": samples.name, "table": table}, warnings, [shown], [])


def estimate(result: Estimate, as_data: bool) -> None:
    shown = tables.of_estimates(str(result.action.name), result.table, {"action": "action_se", "expected": "se"})
    answer(as_data, result, result.warnings, [shown], [result.headline])


def comparison(compared: Comparison, as_data: bool) -> None:
    data = {"warnings": compared.warnings, "decisions": compared.choices, "comparison": compared}
    answer(as_data, data, compared.warnings, _choices(compared), [each.headline for each in compared.choices.values()])


def sweeps(results: list[Sweep], as_data: bool) -> None:
    answer(
        as_data,
        {"sweeps": results},
        _warnings(results),
        map(tables.of_sweep, results),
        [each.headline for each in results],
    )


def information(perfect: list[Information], rankings: list[Ranking], as_data: bool) -> None:
    results = [*perfect, *rankings]
    data = {"information": perfect, "rankings": rankings}
    answer(as_data, data, _warnings(results), map(tables.of_ranking, rankings), [each.headline for each in results])


def results(found: Mapping[str, Any], arguments: Namespace) -> None:
    """Any results and labelled tables, by name, and their figures."""
    written = _plotted(found, arguments.plot) if arguments.plot else []
    found = {key: _summary(each) if isinstance(each, xr.DataArray) else each for key, each in found.items()}
    own = [each for each in found.values() if isinstance(each, Answer)]
    warnings = _warnings(own)
    shown = [table for key, each in found.items() for table in result_tables.of_result(key, each)]
    answer(
        arguments.json, {"warnings": warnings, **found}, warnings, shown, [*(each.headline for each in own), *written]
    )


def _summary(samples: xr.DataArray) -> ResultFrame:
    table = summarise(samples.assign_coords(batch=("sample", Batches.consecutive(samples.sizes["sample"]).labels)))
    headline = f"The forecast of {samples.name}, from {samples.sizes['sample']:,} members."
    return ResultFrame.holding(table, headline, samples.attrs["warnings"], method="forecast", of=samples.name)


def _plotted(found: Mapping[str, Any], path: Path) -> list[str]:
    from bayesnet.report.figures import save
    from bayesnet.report.plotting import plot

    drawn = {}
    for key, each in found.items():
        with suppress(BayesnetError):
            drawn[key] = plot(each)
    if not drawn:
        raise BayesnetError("none of these results has a figure, so leave out --plot")
    paths = {key: path if len(drawn) == 1 else path.with_stem(f"{path.stem}_{key}") for key in drawn}
    return [f"Wrote {save(drawn[key], each)}" for key, each in paths.items()]
