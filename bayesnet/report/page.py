"""The report: one HTML file that needs nothing else."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesnet.report.figures import as_base_64
from bayesnet.report.findings import Findings
from bayesnet.report.sections import sections_of


def render(findings: Findings) -> str:
    environment = Environment(loader=PackageLoader("bayesnet.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"png": as_base_64, "kind": lambda part: type(part).__name__}
    return environment.get_template("report.html").render(spec=findings.spec, sections=sections_of(findings))
