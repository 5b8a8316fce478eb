"""The commands and their options."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesnet.cli import authoring, commands, exploring, runs, tracking


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"bayesnet {version('bayesnet')}")
        parser.exit()


def _add_pool(own: ArgumentParser) -> None:
    own.add_argument("--workers", type=int, help="simulator runs at once on this machine (default: one for each core)")
    own.add_argument("--scheduler", metavar="ADDRESS", help="make simulator runs on this Dask cluster")


def _add_run_commands(add: Callable[..., ArgumentParser]) -> None:
    design = add(runs.design)
    design.add_argument("--emulator", metavar="NAME", help="needed if several have a design")
    design.add_argument("--out", type=Path, metavar="FILE.csv", help="default: the emulator's own 'runs'")
    emulate, match, refine = add(runs.emulate), add(runs.match), add(runs.refine)
    emulate.add_argument("--retry", action="store_true", help="try the failed runs again")
    match.add_argument("--waves", type=int, help="in all, counting those made before (default: 3)")
    match.add_argument("--cutoff", type=float, help="default: 3, or more for many rows")
    match.add_argument("--observations", nargs="*", metavar="NAME", help="match only these")
    refine.add_argument("--criterion", metavar="NAME")
    refine.add_argument("--stages", type=int, help="in all, counting those made before (default: 5)")
    for own in (match, refine):
        own.add_argument("--runs", type=int, help="to add each time")
        own.add_argument("--seed", type=int)
        own.add_argument("--out", type=Path, metavar="FILE.csv", help="for the next runs, if you make them yourself")
    for own in (emulate, match, refine):
        own.add_argument("--plot", type=Path, metavar="FILE.png")
        own.add_argument("--json", action="store_true", help="print JSON in place of tables")
        _add_pool(own)


def parser() -> ArgumentParser:
    root = ArgumentParser(prog="bayesnet", description="Decide under uncertainty, from an influence diagram in YAML.")
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = root.add_subparsers(required=True, metavar="COMMAND")

    def add_plain(command: Callable[[Namespace], None]) -> ArgumentParser:
        own = subparsers.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        own.set_defaults(command=command)
        return own

    def add(command: Callable[[Namespace], None], *, fits: bool = False, spec: str | None = None) -> ArgumentParser:
        own = add_plain(command)
        own.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a value or a distribution")
        own.add_argument("--scenario", metavar="NAME", help="put one of the spec's scenarios in force")
        own.add_argument(
            "spec", type=Path, nargs=spec, metavar="SPEC", help="a spec (YAML, BIFXML or XDSL), or a saved fit"
        )
        if fits:
            own.add_argument("--seed", type=int, help="makes the run repeatable")
            own.add_argument("--draws", type=int, help="in each chain (default: 1024)")
            own.add_argument("--chains", type=int, help="default: 4")
            own.add_argument("--sampler", help="auto (the default), nuts or laplace")
            own.add_argument("--observations", nargs="*", metavar="NAME", help="fit only these")
            own.add_argument("--json", action="store_true", help="print JSON in place of tables")
            _add_pool(own)
        return own

    add_plain(authoring.init).add_argument("file", type=Path, nargs="?", default=Path("spec.yaml"), metavar="FILE.yaml")
    add_plain(authoring.schema)
    add(commands.check)
    add(commands.draw).add_argument("--out", type=Path, required=True, metavar="FILE", help=".svg, .png, .pdf or .dot")
    add(commands.run, fits=True).add_argument("--out", type=Path, required=True, metavar="FOLDER")
    add(commands.fit, fits=True).add_argument("--out", type=Path, required=True, metavar="FILE.nc")

    _add_run_commands(add)
    exploring.add_commands(add)
    tracking.add_commands(add, add_plain)

    scenarios = add(authoring.scenarios, fits=True)
    scenarios.add_argument("--only", nargs="+", metavar="NAME", help="default: all of them")
    scenarios.add_argument("--predict", nargs="+", default=(), metavar="NODE", help="also compare these nodes")
    diff = add_plain(authoring.diff)
    for name in ("first", "second"):
        diff.add_argument(name, type=Path, metavar="FIT")
    diff.add_argument("--json", action="store_true", help="print JSON in place of tables")

    convert = add(commands.convert)
    convert.add_argument("--out", type=Path, required=True, metavar="FILE.xml")
    convert.add_argument("--criterion", metavar="NAME")

    predict = add(commands.predict, fits=True)
    predict.add_argument("node", metavar="NODE")
    predict.add_argument("--given", action="append", default=[], metavar="NAME=A,B", help="set a node in each row")
    predict.add_argument("--new", metavar="DIMENSION", help="predict at a label that no data have seen")
    predict.add_argument("--loss", metavar="NAME", help="give the best point prediction under this loss")
    predict.add_argument("--setting", action="append", default=[], metavar="KEY=VALUE", help="of the loss, as psi=-2")

    decide = add(commands.decide, fits=True)
    decide.add_argument("--criterion", action="append", metavar="NAME", help="default: all of them")
    decide.add_argument("--loss", metavar="FORMULA", help="a further criterion, to be minimised")
    decide.add_argument("--utility", metavar="FORMULA", help="a further criterion, to be maximised")
    decide.add_argument("--sweep", metavar="CONSTANT=A,B,C", help="show where the choice switches")

    voi = add(commands.voi, fits=True, spec="?")
    voi.add_argument("--known", action="append", metavar="A,B", help="nodes or studies known together; may be repeated")
    voi.add_argument("--criterion", action="append", metavar="NAME", help="default: all of them")
    voi.add_argument("--by", metavar="DIMENSION", help="rank its labels, as which site to measure")
    voi.add_argument("--sizes", metavar="N,N", help="compare these sizes of the known study")
    voi.add_argument("--population", type=float, help="how many decisions the information would serve")
    tables = voi.add_argument_group("from your own draws, in place of a spec")
    for name in ("parameters", "benefits", "costs", "effects"):
        tables.add_argument(f"--{name}", type=Path, metavar="FILE.csv")
    tables.add_argument("--willingness-to-pay", type=float, metavar="X")
    return root
