"""The commands for decisions that repeat as data arrive."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesnet as bn
from bayesnet.cli.commands import diagram_of, options_in
from bayesnet.cli.values import assignments, listed, number
from bayesnet.files import output_path

if TYPE_CHECKING:
    from bayesnet.assimilation.tracking import Assimilation

_METHOD = ("method", "members", "seed", "inflation", "localise", "wrap", "window", "positive")
_PLANNING = ("criterion", "horizon", "discount")


def _actions(texts: list[str]) -> dict[str, Any]:
    """NAME=VALUE holds throughout, and NAME=LABEL:VALUE,LABEL:VALUE at those labels."""
    found: dict[str, Any] = {}
    for name, text in assignments(texts).items():
        pairs = [[number(part.strip()) for part in each.split(":")] for each in listed(text)]
        found[name] = (
            pairs[0][0]
            if len(pairs) == len(pairs[0]) == 1
            else {(each[0] if len(each) == 2 else tuple(each[:-1])): each[-1] for each in pairs}
        )
    return found


def _is_saved(path: Path) -> bool:
    from bayesnet.assimilation.storage import is_filter

    return path.suffix == ".nc" and is_filter(path)


def _state(arguments: Namespace) -> "Assimilation":
    options = options_in(arguments, *_METHOD)
    if _is_saved(arguments.spec):
        if refused := [*options, *(key for key in ("set", "scenario", "action") if getattr(arguments, key))]:
            raise bn.BayesnetError(f"{arguments.spec} is a saved filter, so --{refused[0]} cannot apply; leave it out")
        return bn.open_filter(arguments.spec)
    if "localise" in options:
        options["localise"] = {dim: number(radius) for dim, radius in assignments(options["localise"]).items()}
    return diagram_of(arguments).assimilate(actions=_actions(arguments.action), **options)


def assimilate(arguments: Namespace) -> None:
    """Follow a dynamic model through its data, score its forecasts, and forecast ahead."""
    from bayesnet.cli import views

    out = arguments.out and output_path(arguments.out, "a filter", ".nc")
    state, asked = _state(arguments), options_in(arguments, "cost", "since")
    found: dict[str, Any] = {"states": state} | ({"scores": state.scores(**asked)} if state.record.forecasts else {})
    if arguments.compare:
        found["comparison"] = state.compare(_state(Namespace(**vars(arguments) | {"spec": arguments.compare})), **asked)
    if arguments.forecast:
        found["forecast"] = state.forecast(arguments.forecast, **options_in(arguments, "start", "until"))
    if out:
        state.save(out)
    views.results(found, arguments)


def update(arguments: Namespace) -> None:
    """Add new rows to a saved fit or filter, and say whether the decision changes."""
    from bayesnet.cli import views
    from bayesnet.inference.storage import fit_file

    rows, saved = assignments(arguments.data), fit_file(arguments.saved)
    asked = options_in(arguments, "time", *_PLANNING)
    found: Any
    if not _is_saved(saved):
        if arguments.action or arguments.time is not None:
            raise bn.BayesnetError(f"--action and --time are for a saved filter, and {saved} is not one")
        found = bn.open_fit(saved).update(rows, whole=arguments.whole)
        kept = found.fit
    elif not (refusal := (state := bn.open_filter(saved)).why_not_act) or asked:
        found = state.act(rows, actions=_actions(arguments.action), whole=arguments.whole, **asked)
        kept = found.state
    else:
        found = kept = state.update(rows, actions=_actions(arguments.action), whole=arguments.whole)
        found.notes.append(f"No action is given: {refusal}.")
    kept.save(arguments.out or saved)
    views.results({"update": found}, arguments)


def control(arguments: Namespace) -> None:
    """Compare a plan, a rule and predictive control in twin experiments, or choose what to measure."""
    from bayesnet.cli import views

    rules = arguments.rule or []
    options = options_in(arguments, *_PLANNING, "truths")
    options["rule"] = rules[0] if len(rules) == 1 else assignments(rules) or None
    if arguments.choose:
        found: Any = _state(arguments).choose_measurements(arguments.choose, arguments.by, **options)
    else:
        tune = {name: list(map(number, listed(ends))) for name, ends in assignments(arguments.tune).items()}
        found = _state(arguments).control(tune=tune, measure=arguments.measure, **options)
    views.results({"control": found}, arguments)


def add_commands(add: Callable[..., ArgumentParser], add_plain: Callable[..., ArgumentParser]) -> None:
    following, steering, updating = add(assimilate), add(control), add_plain(update)
    for own in (following, steering):
        own.add_argument("--method", help="enkf (the default), square_root, particle, variational, ies or rml")
        own.add_argument("--members", type=int, help="default: 2000")
        own.add_argument("--seed", type=int)
        own.add_argument("--inflation", type=float, help="multiplies the spread after each update")
        own.add_argument("--localise", action="append", metavar="DIMENSION=RADIUS")
        own.add_argument("--wrap", action="store_const", const=True, help="those dimensions are rings")
        own.add_argument("--window", type=int, help="times with data in a variational analysis (default: 3)")
        own.add_argument("--positive", nargs="+", metavar="STOCK", help="that an update must not take below zero")
        own.add_argument("--plot", type=Path, metavar="FILE.png", help="several get their names added to it")
    following.add_argument("--forecast", metavar="NODE")
    following.add_argument("--start", type=float, help="of the forecast (default: now)")
    following.add_argument("--until", type=float)
    following.add_argument("--cost", metavar="FORMULA", help="score the forecast of this cost of an observation")
    following.add_argument("--since", type=float, help="score only the rows from this time on")
    following.add_argument("--compare", type=Path, metavar="SPEC", help="another spec of the same data")
    following.add_argument("--out", type=Path, metavar="FILE.nc", help="save the filter")
    steering.add_argument("--rule", action="append", metavar="FORMULA", help="or NAME=FORMULA for each of several")
    steering.add_argument("--tune", action="append", default=[], metavar="NAME=LOW,HIGH", help="a setting of the rule")
    steering.add_argument("--measure", nargs="*", metavar="NAME", help="default: every observation and study")
    steering.add_argument("--truths", type=int, help="default: 200")
    steering.add_argument("--choose", metavar="STUDY", help="find when, where and how much to measure")
    steering.add_argument("--by", default="schedule", help="schedule, or spread for a rule that responds to it")
    updating.add_argument("saved", type=Path, metavar="FILE.nc")
    updating.add_argument("--data", action="append", default=[], metavar="OBSERVATION=FILE")
    updating.add_argument("--whole", action=BooleanOptionalAction, help="whether the files hold the old rows too")
    updating.add_argument("--time", type=float, help="to act at (default: that of the latest rows)")
    updating.add_argument("--out", type=Path, metavar="FILE.nc", help="default: in its place")
    updating.set_defaults(plot=None)
    for own in (steering, updating):
        own.add_argument("--criterion", metavar="NAME")
        own.add_argument("--horizon", type=int, help="later labels of time that a plan looks to")
        own.add_argument("--discount", type=float, help="a rate for each unit of time")
    for own in (following, steering, updating):
        own.add_argument("--action", action="append", default=[], metavar="NAME=TIME:VALUE,...", help="as it was taken")
        own.add_argument("--json", action="store_true", help="print JSON in place of tables")
