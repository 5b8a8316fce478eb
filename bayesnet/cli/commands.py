"""What each command does. Each imports only what it needs, so that `check` answers at once."""

import os
from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING

import bayesnet as bn
from bayesnet.cli.terminal import say, show, show_warnings
from bayesnet.spec.nodes import Evidence

if TYPE_CHECKING:
    from bayesnet.fit import Fit

_FIT_OPTIONS = ("seed", "draws", "chains", "sampler", "observations")


def _is_saved_fit(arguments: Namespace) -> bool:
    return arguments.spec.suffix == ".nc" or (arguments.spec / "fit.nc").is_file()


def _diagram(arguments: Namespace) -> bn.Diagram:
    return bn.open_fit(arguments.spec).diagram if _is_saved_fit(arguments) else bn.load(arguments.spec)


def _fit(arguments: Namespace) -> "Fit":
    options = {key: getattr(arguments, key) for key in _FIT_OPTIONS if getattr(arguments, key) is not None}
    if not _is_saved_fit(arguments):
        return bn.load(arguments.spec).fit(**options)
    if options:
        raise bn.BayesnetError(
            f"{arguments.spec} is already fitted, so --{next(iter(options))} cannot apply; leave it out"
        )
    return bn.open_fit(arguments.spec)


def check(arguments: Namespace) -> None:
    """Find the faults in a spec and its tables."""
    diagram = _diagram(arguments)
    spec = diagram.spec
    show_warnings(diagram.warnings)
    roles = Counter(node.role for node in spec.nodes.values() if not node.owner)
    counts = [f"{count} {role if count == 1 else role.plural}" for role, count in roles.items()]
    if rows := sum(len(each.values) for each in spec.of_type(Evidence)):
        counts.append(f"{rows:,} row{'s' * (rows > 1)} of data")
    say(f"{arguments.spec} is sound: {', '.join(counts)}.")


def draw(arguments: Namespace) -> None:
    """Draw the influence diagram."""
    _diagram(arguments).draw(arguments.out)
    say(f"Wrote {arguments.out}")


def run(arguments: Namespace) -> None:
    """Calibrate and decide, and write report.html, results.json and fit.nc."""
    if arguments.out.is_file():
        raise bn.BayesnetError(f"{arguments.out} is a file; --out takes a folder")
    os.environ["MPLBACKEND"] = "agg"
    fit = _fit(arguments)
    from bayesnet.progress import waiting
    from bayesnet.report import tables

    with waiting("Deciding, checking and writing the report"):
        fit.write(arguments.out)
    findings = fit.findings
    if arguments.json:
        print(findings.to_json(), end="")
        return
    say(fit.diagram.name, "bold")
    show_warnings(findings.warnings)
    say(" ".join(findings.notes), "dim")
    if len(findings.rivals):
        show(tables.of_rivals(findings.rivals))
    if not findings.choices and "convergence" in findings.checks:
        show(tables.of_check(findings.checks["convergence"]))
    for choice in findings.choices:
        if choice.options.decisions:
            show(tables.of_choice(choice), with_note=choice is findings.choices[-1])
    if findings.comparison and len(findings.choices) > 1:
        show(tables.of_comparison(findings.comparison))
    if findings.information:
        show(tables.of_information(findings.information))
    say("")
    for choice in findings.choices:
        say(choice.headline, "bold")
    say(f"Wrote report.html, results.json and fit.nc to {arguments.out} (seed {fit.seed}).")
