"""Criteria side by side. They are never added."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayesnet.decision.choice import Choice
from bayesnet.decision.options import describe
from bayesnet.results import Result


@dataclass(kw_only=True, repr=False, eq=False)
class Comparison(Result):
    exported = ("choices", "table")

    choices: dict[str, Choice]
    table: pd.DataFrame

    @property
    def headline(self) -> str:
        distinct = {describe(each.best) for each in self.choices.values()}
        if len(distinct) == 1:
            return f"Every criterion chooses {distinct.pop()}."
        return f"The {len(self.choices)} criteria lead to {len(distinct)} different choices."


def compare(choices: Sequence[Choice]) -> Comparison:
    rows = {c.criterion: {"choice": describe(c.best), "expected": c.expected, "se": c.se} for c in choices}
    return Comparison(
        choices={each.criterion: each for each in choices},
        table=pd.DataFrame.from_dict(rows, orient="index").rename_axis("criterion"),
        warnings=list(dict.fromkeys(warning for each in choices for warning in each.warnings)),
    )
