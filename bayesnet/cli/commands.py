"""What each command does. Each imports only what it needs, so that `check` answers at once."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML, YAMLError

import bayesnet as bn
from bayesnet.cli.terminal import printable, say, show, show_warnings, write
from bayesnet.cli.values import assignments, listed, number
from bayesnet.files import output_path
from bayesnet.progress import tell
from bayesnet.report.spec_tables import of_elicited
from bayesnet.spec.criteria import named_criterion
from bayesnet.spec.nodes import Evidence

if TYPE_CHECKING:
    from bayesnet.fit import Fit

_OWN_OUTCOMES = ("benefits", "costs", "effects", "willingness_to_pay")
_FIT_OPTIONS = ("seed", "draws", "chains", "sampler", "observations", "workers", "scheduler")


def options_in(arguments: Namespace, *keys: str) -> dict[str, Any]:
    """Those that were given, so that the library's defaults hold for the rest."""
    return {key: getattr(arguments, key) for key in keys if getattr(arguments, key) is not None}


def _is_saved_fit(arguments: Namespace) -> bool:
    return arguments.spec.suffix == ".nc" or (arguments.spec / "fit.nc").is_file()


def diagram_of(arguments: Namespace) -> bn.Diagram:
    diagram = bn.open_fit(arguments.spec).diagram if _is_saved_fit(arguments) else bn.load(arguments.spec)
    diagram = diagram.scenario(arguments.scenario) if arguments.scenario else diagram
    settings = {name: _setting(text) for name, text in assignments(arguments.set).items()}
    return diagram.set(settings) if settings else diagram


def _setting(text: str) -> Any:
    """A list or a mapping is YAML, and anything else is a number or a formula."""
    if not text.lstrip().startswith(("[", "{")):
        return number(text.strip())
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        raise bn.BayesnetError(f"cannot read '{text}' as a list or a mapping; check its brackets") from None


def fit_of(arguments: Namespace) -> "Fit":
    options = options_in(arguments, *_FIT_OPTIONS)
    if not _is_saved_fit(arguments) or arguments.set or arguments.scenario:
        diagram = diagram_of(arguments)
        options = (bn.open_fit(arguments.spec).request if _is_saved_fit(arguments) else {}) | options
        for warning in diagram.warnings if arguments.command is not run else ():
            tell(printable(f"Warning: {warning}"))
        return diagram.fit(**options)
    if arguments.command.__name__ == "explore":  # which makes its runs there
        options.pop("scheduler", None)
    if options:
        raise bn.BayesnetError(
            f"{arguments.spec} is already fitted, so --{next(iter(options))} cannot apply; leave it out"
        )
    return bn.open_fit(arguments.spec)


def check(arguments: Namespace) -> None:
    """Find the faults in a spec and its tables."""
    diagram = diagram_of(arguments)
    spec = diagram.spec
    show_warnings(diagram.warnings)
    if stated := of_elicited(spec):
        show(stated)
    roles = Counter(node.role for node in spec.nodes.values() if not node.owner and node.name not in spec.coords)
    counts = [f"{count} {role if count == 1 else role.plural}" for role, count in roles.items()]
    if rows := sum(len(each.values) for each in spec.of_type(Evidence)):
        counts.append(f"{rows:,} row{'s' * (rows > 1)} of data")
    say(f"{arguments.spec} is sound: {', '.join(counts)}.")


def draw(arguments: Namespace) -> None:
    """Draw the influence diagram."""
    diagram_of(arguments).draw(arguments.out)
    say(f"Wrote {arguments.out}")


def run(arguments: Namespace) -> None:
    """Calibrate and decide, and write report.html, results.json and fit.nc."""
    if arguments.out.is_file():
        raise bn.BayesnetError(f"{arguments.out} is a file; --out takes a folder")
    os.environ["MPLBACKEND"] = "agg"
    fitted = fit_of(arguments)
    from bayesnet.cli import views

    fitted.write(arguments.out)
    if arguments.json:
        write(fitted.findings.to_json())
        return
    views.findings(fitted.findings)
    say(f"Wrote report.html, results.json and fit.nc to {arguments.out} (seed {fitted.seed}).")


def convert(arguments: Namespace) -> None:
    """Write a discrete diagram as BIFXML."""
    say(f"Wrote {diagram_of(arguments).to_bifxml(arguments.out, arguments.criterion)}")


def fit(arguments: Namespace) -> None:
    """Calibrate, and save the fit for later questions."""
    from bayesnet.cli import views

    output_path(arguments.out, "a fit", ".nc")
    fitted = fit_of(arguments)
    fitted.save(arguments.out)
    views.calibration(fitted, arguments.json)
    if not arguments.json:
        say(f"Wrote {arguments.out} (seed {fitted.seed}).")


def _criteria(fitted: "Fit", named: list[str] | None) -> list[str]:
    spec = fitted.diagram.spec
    return named or [each.name for each in spec.criteria or [named_criterion(spec, None)]]


def predict(arguments: Namespace) -> None:
    """Summarise a node's prediction, or give the best single value under a loss."""
    from bayesnet.cli import views

    given = {name: listed(values) for name, values in assignments(arguments.given).items()}
    settings = {key: number(value) for key, value in assignments(arguments.setting).items()}
    if arguments.new and arguments.loss:
        raise bn.BayesnetError("--new does not go with --loss")
    if settings and not arguments.loss:
        raise bn.BayesnetError("--setting belongs to a loss; add --loss")
    fitted = fit_of(arguments)
    if arguments.loss:
        views.estimate(fitted.estimate(arguments.node, arguments.loss, given=given, **settings), arguments.json)
    else:
        views.prediction(fitted.predict(arguments.node, given, new=arguments.new), arguments.json)


def decide(arguments: Namespace) -> None:
    """Choose among the options, under each criterion."""
    from bayesnet.cli import views

    swept = assignments([arguments.sweep] if arguments.sweep else [])
    if swept and (arguments.loss or arguments.utility):
        raise bn.BayesnetError("--sweep takes the spec's own criteria; add the formula there")
    fitted = fit_of(arguments)
    for constant, values in swept.items():
        criteria = _criteria(fitted, arguments.criterion)
        views.sweeps(
            [fitted.sweep(constant, list(map(number, listed(values))), each) for each in criteria], arguments.json
        )
    if not swept:
        losses, utilities = (
            {f"typed_{key}": text} if (text := getattr(arguments, key)) else {} for key in ("loss", "utility")
        )
        views.comparison(fitted.compare(arguments.criterion, losses=losses, utilities=utilities), arguments.json)


def voi(arguments: Namespace) -> None:
    """Value information: perfect, about each unknown, and from each study."""
    from bayesnet.cli import views

    groups = arguments.known and [listed(each) for each in arguments.known]
    scale = {} if arguments.population is None else {"population": arguments.population}
    if (arguments.spec is None) == (arguments.parameters is None):
        raise bn.BayesnetError("give either a spec, or --parameters with the outcomes of your own draws")
    if arguments.spec and any(getattr(arguments, key) is not None for key in _OWN_OUTCOMES):
        raise bn.BayesnetError(
            "--benefits, --costs, --effects and --willingness-to-pay go with --parameters, not a spec"
        )
    if arguments.sizes and (len(groups or ()) != 1 or arguments.spec is None):
        raise bn.BayesnetError("--sizes needs a spec, and one --known that names a study")
    if arguments.parameters:
        outcomes = {key: getattr(arguments, key) for key in _OWN_OUTCOMES}
        draws = bn.Draws(arguments.parameters, **outcomes)
        views.information(
            [draws.value_of_information(**scale)], [draws.rank_information(groups, **scale)], arguments.json
        )
        return
    fitted = fit_of(arguments)
    criteria = _criteria(fitted, arguments.criterion)
    if arguments.sizes:
        sizes = list(map(number, listed(arguments.sizes)))
        rankings = [fitted.study_size(groups[0], sizes, each, **scale) for each in criteria]
    else:
        rankings = [fitted.rank_information(groups, each, by=arguments.by, **scale) for each in criteria]
    views.information([fitted.value_of_information(None, each, **scale) for each in criteria], rankings, arguments.json)


def add_pool(own: ArgumentParser) -> None:
    own.add_argument("--workers", type=int, help="simulator runs at once on this machine (default: one for each core)")
    own.add_argument("--scheduler", metavar="ADDRESS", help="make simulator runs on this Dask cluster")


def add_commands(add: Callable[..., ArgumentParser]) -> None:
    add(check)
    add(draw).add_argument("--out", type=Path, required=True, metavar="FILE", help=".svg, .png, .pdf or .dot")
    add(run, fits=True).add_argument("--out", type=Path, required=True, metavar="FOLDER")
    add(fit, fits=True).add_argument("--out", type=Path, required=True, metavar="FILE.nc")

    converting = add(convert)
    converting.add_argument("--out", type=Path, required=True, metavar="FILE.xml")
    converting.add_argument("--criterion", metavar="NAME")

    predicting = add(predict, fits=True)
    predicting.add_argument("node", metavar="NODE")
    predicting.add_argument("--given", action="append", default=[], metavar="NAME=A,B", help="set a node in each row")
    predicting.add_argument("--new", metavar="DIMENSION", help="predict at a label that no data have seen")
    predicting.add_argument("--loss", metavar="NAME", help="give the best point prediction under this loss")
    predicting.add_argument(
        "--setting", action="append", default=[], metavar="KEY=VALUE", help="of the loss, as psi=-2"
    )

    deciding = add(decide, fits=True)
    deciding.add_argument("--criterion", action="append", metavar="NAME", help="default: all of them")
    deciding.add_argument("--loss", metavar="FORMULA", help="a further criterion, to be minimised")
    deciding.add_argument("--utility", metavar="FORMULA", help="a further criterion, to be maximised")
    deciding.add_argument("--sweep", metavar="CONSTANT=A,B,C", help="show where the choice switches")

    valuing = add(voi, fits=True, spec="?")
    valuing.add_argument(
        "--known", action="append", metavar="A,B", help="nodes or studies known together; may be repeated"
    )
    valuing.add_argument("--criterion", action="append", metavar="NAME", help="default: all of them")
    valuing.add_argument("--by", metavar="DIMENSION", help="rank its labels, as which site to measure")
    valuing.add_argument("--sizes", metavar="N,N", help="compare these sizes of the known study")
    valuing.add_argument("--population", type=float, help="how many decisions the information would serve")
    tables = valuing.add_argument_group("from your own draws, in place of a spec")
    for name in ("parameters", "benefits", "costs", "effects"):
        tables.add_argument(f"--{name}", type=Path, metavar="FILE.csv")
    tables.add_argument("--willingness-to-pay", type=float, metavar="X")
