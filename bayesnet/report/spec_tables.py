"""Tables of what a spec itself says. They need no fit, and so none of its libraries."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesnet.numbers import rounded
from bayesnet.spec.graph import Spec

_SCORES = ("data", "resources", "technical", "effect")


@dataclass
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    text_columns: Sequence[int] = (0,)  # the others hold numbers
    marked: Sequence[int] = field(default_factory=list)


def of_elicited(spec: Spec) -> Table | None:
    rows = [
        [each["node"], each["expert"], each["figure"], rounded(each["stated"]), rounded(each["fitted"])]
        for each in spec.elicited
    ]
    headers = ["Node", "Expert", "Figure", "Stated", "Fitted"]
    return Table("What was stated, and what the fitted priors give", headers, rows, "", (0, 1, 2)) if rows else None


def of_assumptions(spec: Spec) -> Table | None:
    """The greatest effect first."""
    ordered = sorted(spec.assumptions, key=lambda each: ("high", "medium", "low").index(each["effect"]))
    rows = [
        [
            f"{each['module']}: " * bool(each["module"]) + each["text"],
            *(each[key] for key in _SCORES),
            {True: "yes", False: "no", None: "–"}[each["cautious"]],
        ]
        for each in ordered
    ]
    note = (
        "Data, resources and technical say how far a lack of each forced the assumption. Effect is its likely sway on "
        "the predictions. A cautious one errs on the safe side."
    )
    marked = [row for row, each in enumerate(ordered) if each["effect"] == "high" and not each["cautious"]]
    return (
        Table("Assumptions", ["Assumption", *map(str.capitalize, _SCORES), "Cautious"], rows, note, range(6), marked)
        if rows
        else None
    )


def of_nodes(spec: Spec) -> Table:
    rows = []
    for node in (each for each in spec.nodes.values() if not each.owner or each.name in spec.series):
        kind = "dimension" if node.name in spec.coords else "series" if node.owner else str(node.role)
        source = node.source and f"Source: {node.source}"
        words = filter(None, [node.definition, node.description and node.description.strip(), source])
        rows.append([f"{node.name}\n{kind}" + f", in {node.unit}" * bool(node.unit), "\n".join(words)])
    return Table("The nodes", ["Node", "Definition"], rows, "", (0, 1))
