"""The commands and their options."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesnet.cli import commands


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"bayesnet {version('bayesnet')}")
        parser.exit()


def parser() -> ArgumentParser:
    root = ArgumentParser(prog="bayesnet", description="Decide under uncertainty, from an influence diagram in YAML.")
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = root.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[Namespace], None], *, fits: bool = False) -> ArgumentParser:
        own = subparsers.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        own.set_defaults(command=command)
        own.add_argument("spec", type=Path, metavar="SPEC", help="a YAML spec, or a saved fit (.nc)")
        if fits:
            own.add_argument("--seed", type=int, help="makes the run repeatable")
            own.add_argument("--draws", type=int, help="in each chain (default: 1024)")
            own.add_argument("--chains", type=int, help="default: 4")
            own.add_argument("--sampler", help="auto (the default), nuts or laplace")
            own.add_argument("--observations", nargs="*", metavar="NAME", help="fit only these")
            own.add_argument("--json", action="store_true", help="print JSON in place of tables")
        return own

    add(commands.check)
    add(commands.draw).add_argument("--out", type=Path, required=True, metavar="FILE", help=".svg, .png, .pdf or .dot")
    add(commands.run, fits=True).add_argument("--out", type=Path, required=True, metavar="FOLDER")
    return root
