"""The report: one HTML file that needs nothing else."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesnet.decision.choice import Choice
from bayesnet.report import figures, run_figures, spec_tables, tables
from bayesnet.report.drawing import Drawing
from bayesnet.report.findings import Findings

_MOST_NODES_DRAWN = 300


def _about(choice: Choice) -> list[tables.Table | figures.Picture]:
    parts: list[tables.Table | figures.Picture | None] = []
    if choice.options.decisions:
        parts += [tables.of_labels(choice), tables.of_choice(choice), figures.options(choice)]
    parts.append(figures.risk_profile(choice) if choice.has_distributions else None)
    parts += [tables.of_policy(choice) if choice.solution.policies else None, tables.of_dominance(choice)]
    return [each for each in parts if each]


def render(findings: Findings) -> str:
    spec = findings.spec
    comparison = findings.comparison if sum(bool(each.options.decisions) for each in findings.choices) > 1 else None
    nodes = [node for node in spec.nodes.values() if not node.owner]
    informed = list(findings.checks["learning"].table.index) if "learning" in findings.checks else []
    with figures.styled():
        options = [_about(each) for each in findings.choices if each.problem.decisions]
        sweeps = [
            (each.headline, tables.of_sweep(each), figures.acceptability(each) if each.acceptability.size else None)
            for each in findings.sweeps
        ]
        pictures = list(figures.calibration(findings.idata, findings.elements, informed))
        pictures += [run_figures.validation_picture(findings.validations)] if findings.validations else []
    environment = Environment(loader=PackageLoader("bayesnet.report"), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        findings=findings,
        spec=spec,
        nodes=nodes,
        options=options,
        comparison=comparison and tables.of_comparison(comparison),
        pareto=comparison and tables.of_pareto(comparison),
        sweeps=sweeps,
        scenarios=findings.scenarios and tables.of_scenarios(findings.scenarios.table),
        stated=[each for each in (spec_tables.of_assumptions(spec), spec_tables.of_elicited(spec)) if each],
        rankings=[(each.headline, tables.of_ranking(each)) for each in findings.rankings],
        information=tables.of_information(findings.information) if findings.information else None,
        rivals=tables.of_rivals(findings.rivals) if len(findings.rivals) else None,
        checks=[(tables.of_check(each), each.passed) for each in findings.checks.values()],
        pictures=pictures,
        diagram=Drawing(spec).svg if len(nodes) <= _MOST_NODES_DRAWN else None,
    )
