"""The commands for sensitivity and exploration."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bayesnet as bn
from bayesnet.cli.commands import fit_of, options_in
from bayesnet.cli.values import assignments, listed, number, option_of
from bayesnet.files import output_path, require_new, write_table

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")


def _is_table(arguments: Namespace) -> bool:
    return arguments.spec.suffix.lower() in _TABLES


def sensitivity(arguments: Namespace) -> None:
    """Find which factors an outcome's uncertainty comes from, in a spec or in your own table of draws."""
    from bayesnet.cli import views

    node = arguments.node
    if _is_table(arguments):
        if arguments.method not in (None, "delta"):
            raise bn.BayesnetError("a table of draws gives delta indices; the other methods need a spec")
        views.results({"sensitivity": bn.RunTable.read(arguments.spec, node).sensitivity(node)}, arguments)
        return
    against = arguments.against if arguments.against == "runner-up" else option_of(arguments.against)
    asked: dict[str, Any] = {"option": option_of(arguments.option), "given": assignments(arguments.given)}
    fit, found = fit_of(arguments), dict[str, Any]()
    if arguments.screen is not None:
        found["screening"] = fit.screen(node, arguments.screen, against=against, **asked)
    if arguments.knock_out:
        found["knock_out"] = fit.knock_out(
            arguments.knock_out, node, **options_in(arguments, "value", "within"), **asked
        )
    if arguments.relevant_data:
        found["relevant_data"] = fit.relevant_data(node, against=against, **asked)
    if arguments.method or not found:
        asked |= options_in(arguments, "method", "samples") | {
            "groups": arguments.group and list(map(listed, arguments.group))
        }
        found["sensitivity"] = fit.sensitivity(node, against=against, **asked)
    views.results(found, arguments)


def _ensemble(arguments: Namespace) -> Any:
    if _is_table(arguments):
        if not arguments.outcome:
            raise bn.BayesnetError("say which columns are outcomes, with --outcome; the others are the factors")
        return bn.RunTable.read(arguments.spec, arguments.outcome)
    policies = list(map(option_of, arguments.policy)) if arguments.policy else arguments.policies
    options = options_in(arguments, "samples", "scheduler")
    return fit_of(arguments).explore(outcomes=arguments.outcome, policies=policies, **options)  # type: ignore[arg-type]


def explore(arguments: Namespace) -> None:
    """Run an ensemble over the ranges, structures and policies, and ask questions of it or of your own runs."""
    from bayesnet.cli import views

    out = arguments.out and require_new(output_path(arguments.out, "a table of runs", ".csv"))
    runs, under = _ensemble(arguments), {"option": option_of(arguments.option)}
    goals = {"minimise": arguments.minimise, "maximise": arguments.maximise}
    few = {} if arguments.search_samples is None else {"samples": arguments.search_samples}
    questions: dict[str, Callable[[Any], Any]] = {
        "discover": lambda text: runs.discover(text, **options_in(arguments, "density", "method"), **under),
        "rank": lambda text: runs.rank_factors(text, **under),
        "risk": runs.risk_envelope,
        "representatives": runs.representatives,
    }
    needing_a_spec: dict[str, Callable[[Any], Any]] = {
        "envelope": lambda text: runs.envelope(text, **under),
        "cluster": lambda text: runs.cluster(text, **under),
        "robust": lambda _: runs.robustness(**goals, satisfice=arguments.satisfice),
        "search": lambda _: runs.search(**goals, **under),
        "optimise": lambda _: runs.optimise(**goals, by=number(arguments.by), **few),
        "stress": lambda texts: runs.stress(texts),
        "replay": lambda run: runs.replay(run, **under),
    }
    if _is_table(arguments) and (refused := options_in(arguments, *needing_a_spec)):
        raise bn.BayesnetError(f"--{next(iter(refused))} makes new runs, so it needs a spec")
    questions |= needing_a_spec
    found = {"runs": runs} | {key: questions[key](value) for key, value in options_in(arguments, *questions).items()}
    if out:
        write_table(out, runs.table.reset_index())
    views.results(found, arguments)


def add_commands(add: Callable[..., ArgumentParser]) -> None:
    own = add(sensitivity, fits=True)
    own.add_argument("node", metavar="OUTCOME", help="a node, a formula, or a column of the table")
    own.add_argument("--method", help="sobol (the default), morris, delta or budget")
    own.add_argument("--option", metavar="A=1,B=2", help="default: the best")
    own.add_argument("--against", metavar="A=1,B=2", help="take the gap to this option, or to the runner-up")
    own.add_argument("--given", action="append", default=[], metavar="NAME=VALUE")
    own.add_argument("--group", action="append", metavar="A,B", help="factors to take together; may be repeated")
    own.add_argument("--screen", type=float, metavar="SHARE", help="fix the factors that cost at most this variance")
    own.add_argument("--knock-out", metavar="FLOW", help="hold a stock or a flow, to cut a feedback loop")
    own.add_argument("--value", type=float, help="to hold it at (default: its first)")
    own.add_argument("--within", metavar="FLOW", help="hold it only in this one's formula")
    own.add_argument("--relevant-data", action="store_true", help="show which data respond to the factors")

    wide = add(explore, fits=True)
    wide.add_argument("--outcome", action="append", metavar="NODE", help="default: every node that is one number")
    wide.add_argument("--policies", type=int, help="how many to spread over the decisions")
    wide.add_argument("--policy", action="append", metavar="A=1,B=2", help="a policy to run; may be repeated")
    wide.add_argument("--option", metavar="A=1,B=2", help="ask about this one of the policies")
    wide.add_argument("--discover", metavar="CONDITION", help="find the box of factors in which this holds")
    wide.add_argument("--density", type=float, help="that the box should have (default: 0.8)")
    wide.add_argument("--method", help="prim (the default), rotated or cart")
    wide.add_argument("--rank", metavar="OUTCOME", help="rank the factors by a random forest")
    wide.add_argument("--risk", metavar="OUTCOME", help="its risk envelope")
    wide.add_argument("--envelope", metavar="SERIES")
    wide.add_argument("--cluster", metavar="SERIES", help="group the runs by its behaviour")
    wide.add_argument("--representatives", type=int, metavar="COUNT", help="a few runs that stand for all")
    for name, words in {
        "robust": "compare the policies by regret, satisficing and worst case",
        "search": "search the factors for the extreme cases",
        "optimise": "search the decisions for a robust policy",
    }.items():
        wide.add_argument(f"--{name}", action="store_const", const=True, help=words)
    for name in ("minimise", "maximise"):
        wide.add_argument(f"--{name}", action="append", default=[], metavar="OUTCOME", help="default: the criteria")
    wide.add_argument("--satisfice", metavar="CONDITION", help="what is good enough")
    wide.add_argument("--by", default="mean", help="what to optimise: mean, worst, or a share such as 0.9")
    wide.add_argument("--search-samples", type=int, metavar="N", help="to optimise on (default: 400)")
    wide.add_argument("--stress", nargs="*", metavar="CONDITION", help="find NaN, and these impossible results")
    wide.add_argument("--replay", type=int, metavar="RUN", help="show every node in one run")
    wide.add_argument("--out", type=Path, metavar="FILE.csv", help="save the table of runs")
    for each in (own, wide):
        each.add_argument("--samples", type=int)
        each.add_argument("--plot", type=Path, metavar="FILE.png", help="several get their names added to it")
