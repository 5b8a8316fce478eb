"""The commands that start a spec, and that compare versions of one."""

import json
from argparse import Namespace
from importlib.resources import files

import bayesnet as bn
from bayesnet.cli.commands import fit_of
from bayesnet.cli.terminal import say
from bayesnet.files import require_new, write_whole
from bayesnet.spec.json_schema import json_schema


def init(arguments: Namespace) -> None:
    """Write a starter spec, and beside it the schema that editors complete from."""
    path = arguments.file / "spec.yaml" if arguments.file.suffix.lower() not in (".yaml", ".yml") else arguments.file
    write_whole(require_new(path), files("bayesnet.cli").joinpath("starter.yaml").read_bytes())
    write_whole(path.with_name("bayesnet.schema.json"), json.dumps(json_schema(), indent=1))
    say(f"Wrote {path} and bayesnet.schema.json. Next: bayesnet run {path} --out out")


def schema(_: Namespace) -> None:
    """Print the JSON Schema of the language."""
    print(json.dumps(json_schema(), indent=1))


def scenarios(arguments: Namespace) -> None:
    """Compare the spec's scenarios side by side."""
    from bayesnet.cli import views
    from bayesnet.report import tables

    result = fit_of(arguments).scenarios(arguments.only, predict=arguments.predict)
    shown = [tables.of_scenarios(result.table)] * bool(len(result.table))
    shown += [tables.of_estimates("Predictions", result.predictions, {"mean": "se"})] if arguments.predict else []
    views.answer(arguments.json, result, result.warnings, shown, [result.headline])


def diff(arguments: Namespace) -> None:
    """Say what changed between two saved fits, and whether the decision did."""
    from bayesnet.cli import views
    from bayesnet.report import tables

    result = bn.diff(arguments.first, arguments.second)
    shown = [
        tables.of_frame("What changed", result.table),
        tables.of_frame("Parameters that moved", result.parameters),
    ]
    shown.append(tables.of_decision_changes(result.decisions))
    views.answer(arguments.json, result, result.warnings, [each for each in shown if each.rows], [result.headline])
