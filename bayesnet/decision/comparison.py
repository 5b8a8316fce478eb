"""Criteria side by side. They are never added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesnet.decision.choice import Choice, Figure
from bayesnet.decision.options import Options
from bayesnet.decision.solving import solve, solve_among, solve_in_stages
from bayesnet.results import Result


@dataclass(kw_only=True, repr=False, eq=False)
class Comparison(Result):
    exported = ("table", "regret", "regret_se", "pareto")

    choices: dict[str, Choice]

    @classmethod
    def of(cls, choices: Sequence[Choice]) -> "Comparison":
        warnings = list(dict.fromkeys(warning for each in choices for warning in each.warnings))
        return cls(choices={each.criterion: each for each in choices}, warnings=warnings)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = {name: {"choice": c.in_words, "expected": c.expected, "se": c.se} for name, c in self.choices.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("criterion")

    @cached_property
    def _regrets(self) -> list[list[Figure]]:
        return [[judge.regret_for(chooser) for judge in self.choices.values()] for chooser in self.choices.values()]

    def _regret_frame(self, part: int) -> pd.DataFrame:
        index = pd.Index(list(self.choices), name="chosen_by")
        return pd.DataFrame([[each[part] for each in row] for row in self._regrets], index, list(self.choices))

    @property
    def regret(self) -> pd.DataFrame:
        """What each criterion (a column) loses, in its own units, if another's first choice (a row) is taken."""
        return self._regret_frame(0)

    @property
    def regret_se(self) -> pd.DataFrame:
        return self._regret_frame(1)

    @cached_property
    def pareto(self) -> pd.DataFrame:
        """The allowed first options that no other beats under every criterion, with their worth under each."""
        choices = list(self.choices.values())
        names = {each.name for choice in choices for each in choice.options.decisions}
        decisions = [each for each in choices[0].problem.spec.stages[0].decisions if each.name in names]
        count = max(400 / max(20 if each.problem.is_sequential else each.problem.dearness for each in choices), 36)
        listed = Options.grid(decisions, int(np.clip(count ** (1 / max(len(decisions), 1)), 3, 41)))
        if len(choices) == 1:
            listed = choices[0].options
        elif listed.count > 2_000:  # only those that some criterion has looked at
            tried = [
                {**c.options.values_at(c.solution.position), **c.options.values_at(int(i))}
                for c in choices
                for i in c.leading()
            ]
            listed = Options.listed(
                decisions, np.unique([[row.get(d, d.levels()[0]) for d in decisions] for row in tried], axis=0)
            )
        columns, mask = dict[str, np.ndarray](), np.ones(listed.count, bool)
        for choice in choices:
            problem = replace(choice.problem, also=tuple(names), fixed_attitude=choice.problem.attitude, warnings=[])
            if np.array_equal(choice.options.rows, listed.rows):
                solution = choice.solution
            elif problem.is_sequential:
                is_whole = all(each.states for each in decisions) and listed.count == Options.grid(decisions).count
                solution = solve(problem) if is_whole else solve_in_stages(problem, listed)
            else:
                solution = solve_among(problem, listed)
            columns[choice.criterion], mask = choice.worth(solution.outcomes)[0], mask & solution.allowed.mask
        worth = np.column_stack(list(columns.values()))
        beaten = [((worth[mask] >= row).all(axis=1) & (worth[mask] > row).any(axis=1)).any() for row in worth]
        signs = [each.problem.criterion.sign for each in choices]
        return pd.DataFrame(worth * signs + 0.0, listed.index, list(columns))[mask & ~np.array(beaten)]

    @property
    def headline(self) -> str:
        distinct = {each.in_full: each.in_words for each in self.choices.values()}
        if len(distinct) == 1:
            return f"Every criterion chooses {distinct.popitem()[1]}."
        return f"The {len(self.choices)} criteria lead to {len(distinct)} different choices."
