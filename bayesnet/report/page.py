"""The report: one HTML file that needs nothing else."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesnet.report import figures, tables
from bayesnet.report.drawing import Drawing
from bayesnet.report.findings import Findings

_MOST_NODES_DRAWN = 300


def render(findings: Findings) -> str:
    spec = findings.spec
    nodes = [node for node in spec.nodes.values() if not node.owner]
    informed = list(findings.checks["learning"].table.index) if "learning" in findings.checks else []
    with figures.styled():
        options = [
            (tables.of_choice(each), figures.options(each)) for each in findings.choices if each.options.decisions
        ]
        pictures = list(figures.calibration(findings.idata, informed))
        pictures += [figures.validation(name, each) for name, each in findings.validations.items()]
    environment = Environment(loader=PackageLoader("bayesnet.report"), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        findings=findings,
        spec=spec,
        nodes=nodes,
        options=options,
        comparison=tables.of_comparison(findings.comparison)
        if findings.comparison and len(findings.choices) > 1
        else None,
        information=tables.of_information(findings.information) if findings.information else None,
        rivals=tables.of_rivals(findings.rivals) if len(findings.rivals) else None,
        checks=[(tables.of_check(each), each.passed) for each in findings.checks.values()],
        pictures=pictures,
        diagram=Drawing(spec).svg if len(nodes) <= _MOST_NODES_DRAWN else None,
    )
