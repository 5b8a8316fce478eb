"""A spec's scenarios, side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayesnet.decision.choice import Choice
from bayesnet.errors import listing
from bayesnet.results import Result, distinct

BASE = "base"


@dataclass(kw_only=True, repr=False, eq=False)
class Scenarios(Result):
    exported = ("table", "predictions")

    choices: dict[str, dict[str, Choice]]  # by scenario, and by criterion
    table: pd.DataFrame  # a row for each criterion and scenario
    predictions: pd.DataFrame  # a row for each scenario, and each case of the nodes that were asked for

    @classmethod
    def of(
        cls,
        choices: dict[str, dict[str, Choice]],
        predictions: Mapping[str, pd.DataFrame],
        warnings: Mapping[str, list[str]],
    ) -> "Scenarios":
        rows = {}
        for criterion, base in choices[BASE].items():
            for scenario, choice in ((name, each[criterion]) for name, each in choices.items()):
                regret = choice.regret_for(base) if choice is base or choice.allows(base) else (math.nan, math.nan)
                rows[criterion, scenario] = (choice.in_words, choice.expected, choice.se, *regret)
        index = pd.MultiIndex.from_tuples(rows, names=["criterion", "scenario"])
        return cls(
            choices=choices,
            table=pd.DataFrame(rows.values(), index, ["choice", "expected", "se", "regret", "regret_se"]),
            predictions=pd.concat(predictions, names=["scenario"]) if predictions else pd.DataFrame(),
            warnings=[
                *distinct(warnings[BASE]),
                *(
                    f"In the scenario {name}, {each[0].lower()}{each[1:]}"
                    for name, own in warnings.items()
                    for each in distinct([*warnings[BASE], *own])[len(distinct(warnings[BASE])) :]
                ),
            ],
        )

    def _frame(self) -> pd.DataFrame:
        return self.table if len(self.table) else self.predictions

    def changing(self, criterion: str) -> list[str]:
        """The scenarios in which the choice is not the base one."""
        base = self.choices[BASE][criterion].in_full
        return [name for name, each in self.choices.items() if each[criterion].in_full != base]

    @property
    def headline(self) -> str:
        sentences = []
        for criterion in self.choices[BASE]:
            others = self.changing(criterion)
            sentences.append(
                f"Under {criterion}, the choice "
                + (f"changes in {listing(others)}." if others else "holds in every scenario.")
            )
            base = self.choices[BASE][criterion]
            kept = {name: each[criterion] for name, each in self.choices.items() if name not in others}
            if moved := [name for name, each in kept.items() if not each.has_rules_of(base)]:
                sentences.append(f"The policy after it changes in {listing(moved)}.")
        return " ".join(sentences) or f"Predictions in {len(self.choices)} scenarios."
