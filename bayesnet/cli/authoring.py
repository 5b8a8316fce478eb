"""The commands that start a spec, and that compare versions of one."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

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


def add_commands(add: Callable[..., ArgumentParser], add_plain: Callable[..., ArgumentParser]) -> None:
    add_plain(init).add_argument("file", type=Path, nargs="?", default=Path("spec.yaml"), metavar="FILE.yaml")
    add_plain(schema)
    varying = add(scenarios, fits=True)
    varying.add_argument("--only", nargs="+", metavar="NAME", help="default: all of them")
    varying.add_argument("--predict", nargs="+", default=(), metavar="NODE", help="also compare these nodes")
    comparing = add_plain(diff)
    for name in ("first", "second"):
        comparing.add_argument(name, type=Path, metavar="FIT")
    comparing.add_argument("--json", action="store_true", help="print JSON in place of tables")
