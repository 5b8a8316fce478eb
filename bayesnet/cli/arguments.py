"""The parser, and the options that commands share. Each module of commands adds its own."""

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
            commands.add_pool(own)
        return own

    authoring.add_commands(add, add_plain)
    commands.add_commands(add)
    runs.add_commands(add)
    exploring.add_commands(add)
    tracking.add_commands(add, add_plain)
    return root
