"""The commands that plan and make a simulator's runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesnet as bn
from bayesnet.cli.commands import add_pool, diagram_of, options_in
from bayesnet.cli.terminal import say, show
from bayesnet.files import looks_like_formula, output_path, require_new, write_whole

if TYPE_CHECKING:
    import pandas as pd


def _write_runs(table: "pd.DataFrame", path: Path) -> str:
    if formulas := list(filter(looks_like_formula, table.columns)):  # with an apostrophe, it could not be read back
        raise bn.BayesnetError(f"a spreadsheet would take the header '{formulas[0]}' for a formula; rename it")
    write_whole(require_new(output_path(path, "a design", ".csv")), table.to_csv(index=False, lineterminator="\n"))
    return f"Wrote {len(table)} runs to {path}."


def design(arguments: Namespace) -> None:
    """Write the runs to make, for those who run the simulator themselves."""
    from bayesnet.campaign.overview import designed_source

    diagram = diagram_of(arguments)
    source = designed_source(diagram.spec, arguments.emulator)
    path = arguments.out or source.path
    if not path or (source.program and path.resolve() == source.path):
        raise bn.BayesnetError(
            f"`bayesnet emulate` makes the runs of '{source.name}'; to see its design, add --out FILE.csv"
        )
    table = diagram.design(source.name)
    if table.empty:
        raise bn.BayesnetError(
            f"'{source.name}' has all the runs of its design; for more, raise it and add --out FILE.csv"
        )
    then = "fill in their outputs" if path == source.path else "add them to the emulator's 'runs'"
    say(f"{_write_runs(table, path)} Make them, and {then}.")


def _plot(arguments: Namespace, result: Any) -> None:
    if arguments.plot:
        bn.plot(result, arguments.plot)


def _check_outputs(arguments: Namespace) -> None:
    """Before the runs, and not after them."""
    if arguments.plot:
        output_path(arguments.plot, "a plot", ".png")
    if getattr(arguments, "out", None):
        require_new(output_path(arguments.out, "a design", ".csv"))


def emulate(arguments: Namespace) -> None:
    """Make the runs that are missing, fit the emulators and validate them."""
    from bayesnet.cli import views
    from bayesnet.report import tables

    _check_outputs(arguments)
    diagram = diagram_of(arguments)
    try:
        result = diagram.emulate(**options_in(arguments, "workers", "scheduler", "retry"))
    except bn.EmulatorError as error:
        if arguments.plot:
            from bayesnet.report import figures, run_figures

            figures.save(run_figures.validation(error.validations), arguments.plot)
        if not arguments.json:
            show(tables.of_frame(error.check.title, error.check.table, error.check.reading))
        raise
    _plot(arguments, result)
    result.warnings += diagram.warnings
    views.answer(
        arguments.json,
        result,
        result.warnings,
        [tables.of_frame("Emulators", result.table, result.reading)],
        [result.headline],
    )


def _next_runs(arguments: Namespace, left: "dict[str, pd.DataFrame]") -> list[str]:
    if not arguments.out:
        return [
            f"With --out FILE.csv, the next {len(table)} runs of {name} are written for you to make."
            for name, table in left.items()
        ]
    paths = {
        name: arguments.out.with_stem(f"{arguments.out.stem}_{name}") if len(left) > 1 else arguments.out
        for name in left
    }
    written = [
        f"{_write_runs(table, paths[name])} Make them, add them to the runs of {name}, and repeat."
        for name, table in left.items()
    ]
    return written or [f"No runs are left for you to make, so {arguments.out} was not written."]


def match(arguments: Namespace) -> None:
    """History matching: rule out parameters in waves, with new runs in the space that is left."""
    from bayesnet.cli import views
    from bayesnet.report import tables

    _check_outputs(arguments)
    options = options_in(arguments, "waves", "runs", "cutoff", "observations", "seed", "workers", "scheduler")
    result = diagram_of(arguments).history_match(**options)
    _plot(arguments, result)
    note = "Wave 0 is the design. The emulator share is its part of the variance, in the row where that is largest."
    shown = [
        tables.of_frame("Waves", result.table, note),
        *[tables.of_frame("What is left", result.limits)] * (not result.empty),
    ]
    views.answer(
        arguments.json, result, result.warnings, shown, [result.headline, *_next_runs(arguments, result.next_runs)]
    )


def refine(arguments: Namespace) -> None:
    """Run the simulators where that would most change the choice."""
    from bayesnet.cli import views
    from bayesnet.report import tables

    _check_outputs(arguments)
    result = diagram_of(arguments).refine(
        **options_in(arguments, "criterion", "stages", "runs", "seed", "workers", "scheduler")
    )
    _plot(arguments, result)
    note = "The cases bound 99% of what the expected value could be, if the simulators were known everywhere."
    alive = result.table if len(result.table) <= 30 else result.table[result.table["alive"]]
    shown = [
        tables.of_frame("Stages", result.stages, "Stage 0 is the design."),
        tables.of_frame(result.criterion, alive, note),
    ]
    views.answer(
        arguments.json, result, result.warnings, shown, [result.headline, *_next_runs(arguments, result.next_runs)]
    )


def add_commands(add: Callable[..., ArgumentParser]) -> None:
    planning = add(design)
    planning.add_argument("--emulator", metavar="NAME", help="needed if several have a design")
    planning.add_argument("--out", type=Path, metavar="FILE.csv", help="default: the emulator's own 'runs'")
    fitting, matching, refining = add(emulate), add(match), add(refine)
    fitting.add_argument("--retry", action="store_true", help="try the failed runs again")
    matching.add_argument("--waves", type=int, help="in all, counting those made before (default: 3)")
    matching.add_argument("--cutoff", type=float, help="default: 3, or more for many rows")
    matching.add_argument("--observations", nargs="*", metavar="NAME", help="match only these")
    refining.add_argument("--criterion", metavar="NAME")
    refining.add_argument("--stages", type=int, help="in all, counting those made before (default: 5)")
    for own in (matching, refining):
        own.add_argument("--runs", type=int, help="to add each time")
        own.add_argument("--seed", type=int)
        own.add_argument("--out", type=Path, metavar="FILE.csv", help="for the next runs, if you make them yourself")
    for own in (fitting, matching, refining):
        own.add_argument("--plot", type=Path, metavar="FILE.png")
        own.add_argument("--json", action="store_true", help="print JSON in place of tables")
        add_pool(own)
