"""The answer to "what should we do?" under one criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesnet.briefs import same_rules
from bayesnet.decision import risk
from bayesnet.decision.constraints import allowed
from bayesnet.decision.contenders import chances_of_being_best
from bayesnet.decision.montecarlo import error_from
from bayesnet.decision.options import Option, Options, as_option, by_element, describe
from bayesnet.decision.outcomes import Outcomes
from bayesnet.decision.policy import Policy
from bayesnet.decision.problem import Problem, range_warnings
from bayesnet.decision.solving import Solution, solve_centred, solve_with_fixed
from bayesnet.errors import BayesnetError
from bayesnet.numbers import with_error
from bayesnet.progress import waiting
from bayesnet.results import Result
from bayesnet.spec.nodes import Decision

_MOST_OPTIONS_COMPARED = 25


class Figure(NamedTuple):
    value: float
    se: float


@dataclass(kw_only=True, repr=False, eq=False)
class Choice(Result):
    exported = (
        "criterion", "maximise", "unit", "best", "expected", "se", "exact", "certainty_equivalent", "ties",
        "gain_over_baseline", "table", "by_label", "rules",
    )  # fmt: skip

    problem: Problem
    solution: Solution

    @classmethod
    def of(cls, problem: Problem) -> "Choice":
        problem, solution = solve_centred(problem)
        choice = cls(problem=problem, solution=solution)
        outcomes, best = choice.solution.outcomes, choice.solution.position
        if problem.attitude and outcomes.mean_of(problem.attitude.ruins(outcomes.gains) * 1.0)[best] > 1e-9:
            raise BayesnetError(
                f"under '{problem.name}', even {describe(choice.options[best])} can leave no wealth at all, where its "
                "attitude to risk is undefined; raise 'wealth', or use the exponential attitude"
            )
        problem.warn(*range_warnings(problem.upstream))
        idle = [f"'{problem.name}' does not depend on '{name}': any option will do." for name in choice._immaterial]
        choice.warnings = [*problem.warnings, *idle]
        return choice

    @property
    def criterion(self) -> str:
        return self.problem.name

    @property
    def maximise(self) -> bool:
        return self.problem.criterion.sign > 0

    @property
    def unit(self) -> str | None:
        return self.problem.criterion.unit

    @property
    def exact(self) -> bool:
        return self.solution.is_exact

    @property
    def options(self) -> Options:
        return self.solution.options

    @property
    def _idle(self) -> dict[Decision, float]:
        idle = set(self.problem.spec.of_type(Decision)).difference(self.problem.decisions)
        return {
            each: each.levels()[0] if each.baseline is None else each.baseline
            for each in self.problem.spec.of_type(Decision)
            if each in idle
        }

    @property
    def _immaterial(self) -> Option:
        return as_option(self._idle)

    @property
    def best(self) -> Option:
        """The decisions before the first `observes`. One with dimensions has a value for each label."""
        chosen = self._idle | self.options.values_at(self.solution.position)
        return as_option({each: chosen[each] for each in self.problem.spec.stages[0].decisions})

    @property
    def by_label(self) -> pd.DataFrame | None:
        """Where each label is chosen for apart: its choice, and by how much that beats the next best."""
        return self.solution.by_label

    @property
    def in_words(self) -> str:
        """The first choice, or where there is none, the policy's likeliest rules."""
        if self.best or not self.solution.policies:
            return describe(self.best)
        return "; ".join(
            f"{rule.choose} ({rule.when})" for rule in self.policy.table.nlargest(2, "probability").itertuples()
        )

    @property
    def in_full(self) -> tuple[str, ...]:
        """What tells it from another choice: `in_words`, with nothing left out."""
        if self.best or not self.solution.policies:
            return tuple(sorted(describe({name: each}) for name, each in by_element(self.best).items()))
        return tuple(sorted(f"{rule.choose} ({rule.when})" for rule in self.policy.table.itertuples()))

    @property
    def in_brief(self) -> dict:
        """As plain data, with the choice at each label and the rules of any policy."""
        rules = self.policy.table if self.solution.policies else pd.DataFrame(columns=["when", "choose"])
        values = self.options.values_at(self.solution.position)
        return {
            "choice": self.in_words,
            "expected": self.expected,
            "se": self.se,
            "ties": list(map(describe, self.ties[:50])),
            "values": {each.name: each.label_of(value) for each, value in values.items() if each.owner and each.states},
            "rules": [f"{row.choose} ({row.when})" for row in rules.itertuples()][:50],
        }

    def has_rules_of(self, other: "Choice") -> bool:
        """Whether the later stages do the same, as nearly as their thresholds are known."""
        return same_rules(self.in_brief["rules"], other.in_brief["rules"])

    @cached_property
    def _expected(self) -> tuple[np.ndarray, np.ndarray]:
        outcomes = self.solution.outcomes
        return self.problem.criterion.sign * outcomes.mean_of(outcomes.gains) + 0.0, error_from(
            outcomes.by_batch(outcomes.gains)
        )

    @property
    def expected(self) -> float:
        return float(self._expected[0][self.solution.position])

    @property
    def se(self) -> float:
        return float(self._expected[1][self.solution.position])

    def worth(self, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Each option's sure gain of equal worth, and the same from each batch."""
        if not (attitude := self.problem.attitude):
            return outcomes.means, outcomes.batch_means
        worth = self.problem.worth(outcomes)
        return worth, worth + (outcomes.batch_means - outcomes.means) / attitude.slope(worth)

    @property
    def certainty_equivalent(self) -> Figure:
        """The sure amount that is as good as the best option. With no attitude to risk, it is the expected value."""
        worth, by_batch = self._worth_of_best
        return Figure(self.problem.criterion.sign * worth + 0.0, float(error_from(by_batch)))

    @property
    def _worth_of_best(self) -> tuple[float, np.ndarray]:
        worth, by_batch = self.worth(self.solution.outcomes)
        return float(worth[self.solution.position]), by_batch[:, self.solution.position]

    @waiting("Deciding")
    def regret_of(self, values: dict[Decision, float]) -> Figure:
        """How much worse than the best it is to fix some decisions, with the others chosen as well as can be."""
        problem, solution = solve_with_fixed(self.problem, values)
        best, best_by_batch = self._worth_of_best
        worth, by_batch = Choice(problem=problem, solution=solution)._worth_of_best
        if abs(best - worth) <= 1e-12 * abs(best):
            return Figure(0.0, 0.0)
        return Figure(best - worth, float(error_from(best_by_batch - by_batch)))

    def _taken_from(self, other: "Choice") -> dict[Decision, float]:
        """Those of this choice's first decisions that another has made too, as it made them."""
        chosen = {each.name: value for each, value in other.options.values_at(other.solution.position).items()}
        return {each: chosen[each.name] for each in self.options.decisions if each.name in chosen}

    def allows(self, other: "Choice") -> bool:
        """Whether another choice's first decisions are among this one's options, and can meet its constraints."""
        shared = self._taken_from(other)
        if not all(each.offers(value) for each, value in shared.items()):
            return False
        if self.problem.is_sequential or len(shared) < len(self.options.decisions):
            return not self.problem.constraints or not solve_with_fixed(self.problem, shared)[0].waived
        plan = Options.listed(list(shared), np.array([list(shared.values())]))
        return bool(allowed(self.problem, plan).mask[0])

    def regret_for(self, other: "Choice") -> Figure:
        """What this criterion loses if another choice's first decisions are taken."""
        if len(shared := self._taken_from(other)) == len(self.options.decisions):
            for position in np.flatnonzero((self.options.rows == list(shared.values())).all(axis=1)):
                return Figure(*(float(each[position]) for each in self.gaps))
        return self.regret_of(shared)

    @cached_property
    def gain_over_baseline(self) -> Figure | None:
        baselines = {each: each.baseline for each in self.problem.decisions if each.baseline is not None}
        return self.regret_of(baselines) if baselines else None

    @property
    def _tied(self) -> np.ndarray:
        return self.solution.outcomes.tied_with(self.solution.position) & self.solution.allowed.mask

    @property
    def ties(self) -> list[Option]:
        """The options that cannot be told apart from the best."""
        return [self.options[int(each)] for each in np.flatnonzero(self._tied)]

    @cached_property
    def policy(self) -> Policy:
        """Call it for what a later decision does, or print it."""
        return Policy(self.options[self.solution.position], self.solution.policies, self._immaterial)

    @property
    def rules(self) -> pd.DataFrame | None:
        return self.policy.table if self.solution.policies else None

    @cached_property
    @waiting("Weighing the options")
    def chance_best(self) -> np.ndarray:
        """That each option, with its policy, has the best expected value once all but chance is known."""
        return chances_of_being_best(self.problem, self.solution)

    @property
    def has_distributions(self) -> bool:
        return not self.solution.outcomes.has_only_means

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        outcomes, sign = self.solution.outcomes, self.problem.criterion.sign
        if not self.has_distributions:
            return np.full((len(levels), self.options.count), np.nan)
        return replace(outcomes, gains=sign * outcomes.gains).quantiles(levels) + 0.0

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """How much less each option is worth than the best, and the standard errors of that."""
        (worth, by_batch), best = self.worth(self.solution.outcomes), self.solution.position
        return worth[best] - worth, error_from(by_batch[:, [best]] - by_batch)

    @cached_property
    @waiting("Weighing the options")
    def table(self) -> pd.DataFrame:
        """A row for each option. `lower` and `upper` bound the central 90% of its outcomes."""
        solution = self.solution
        columns = dict(zip(("expected", "se"), self._expected, strict=True))
        if self.problem.attitude:
            worth, by_batch = self.worth(solution.outcomes)
            columns |= {
                "certainty_equivalent": self.problem.criterion.sign * worth,
                "certainty_equivalent_se": error_from(by_batch),
            }
        columns |= dict(
            zip(
                ("lower", "upper", "gap", "gap_se"), (*self._quantiles(np.array([0.05, 0.95])), *self.gaps), strict=True
            )
        )
        columns |= {
            "chance_best": self.chance_best,
            "best": np.arange(self.options.count) == solution.position,
            "tied": self._tied,
        }
        if solution.allowed.constraints:
            columns["allowed"] = solution.allowed.mask
            columns |= {
                f"holds_{each.name}": p
                for each, p in zip(solution.allowed.constraints, solution.allowed.chances, strict=True)
            }
        return pd.DataFrame(columns, self.options.index)

    def leading(self, count: int = _MOST_OPTIONS_COMPARED) -> np.ndarray:
        """The positions of the best few options, in the order of their values."""
        order = np.lexsort((self.gaps[0], ~self.solution.allowed.mask))[:count]
        is_shortlist = len(self.options.axes) == 1 and not all(
            each.states or each.owner for each in self.options.decisions
        )
        return order[np.lexsort(self.options.rows[order].T[::-1])] if is_shortlist else np.sort(order)

    def nearly_best(self, within: float) -> pd.DataFrame:
        """The allowed options whose gap to the best is at most `within`, in the criterion's units."""
        return self.table[(self.table["gap"] <= within) & self.solution.allowed.mask].sort_values("gap")

    def risk_profile(self, levels: Sequence[float] = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)) -> pd.DataFrame:
        """Quantiles of each option's outcome."""
        if not np.ndim(levels) or not all(0 < each < 1 for each in levels):
            raise BayesnetError("give a list of levels, each between 0 and 1")
        return pd.DataFrame(self._quantiles(np.array(levels)).T, self.options.index, list(levels))

    @property
    def _distributions(self) -> Outcomes:
        if not self.has_distributions:
            raise BayesnetError(f"the outcomes of '{self.criterion}' are too many to list")
        return self.solution.outcomes

    def cvar(self, level: float = 0.95) -> pd.DataFrame:
        """Each option's mean outcome in its worst cases, those beyond `level`."""
        if not 0 < level < 1:
            raise BayesnetError(f"level must be between 0 and 1, such as 0.95, but is {level!r}")
        mean, error = risk.worst_mean(self._distributions, 1 - level)
        return pd.DataFrame({"cvar": self.problem.criterion.sign * mean + 0.0, "se": error}, self.options.index)

    @waiting("Weighing the options")
    def dominance(self) -> pd.DataFrame:
        """Among the leading options. All prefer one that dominates to order 1, and all who shun risk, to order 2."""
        kept, outcomes = self.leading(), self._distributions
        weights = (
            outcomes.weights
            if outcomes.weights is None or outcomes.weights.shape[1] == 1
            else outcomes.weights[:, kept]
        )
        orders = risk.dominance(replace(outcomes, gains=outcomes.gains[:, kept], weights=weights))
        rows = [
            (*(self.options.name(int(kept[each])) for each in pair), int(orders[*pair])) for pair in np.argwhere(orders)
        ]
        return pd.DataFrame(rows, columns=["option", "dominates", "order"])

    @property
    def headline(self) -> str:
        def amount(figure: tuple[float, float]) -> str:
            return f"{with_error(*figure)} {self.unit or ''}".strip()

        value = f"expected {'utility' if self.maximise else 'loss'} {amount((self.expected, self.se))}"
        if self.problem.attitude:
            value += f", as good as a sure {amount(self.certainty_equivalent)}"
        steps = [f"choose {describe(self.options[self.solution.position])}"] * bool(self.options.decisions)
        steps += ["follow the policy"] * bool(self.solution.policies)
        if not steps:
            return f"No decision bears on {self.criterion}: {value}."
        text = f"Under {self.criterion}, {', then '.join(steps)}: {value}."
        if ties := [self.options.name(int(each)) for each in np.flatnonzero(self._tied)]:
            more = f"; and {len(ties) - 3} more" * (len(ties) > 3)
            text += f" It is a tie with {'; '.join(ties[:3])}{more}."
        if (gain := self.gain_over_baseline) and gain.value > 0:
            text += f" That gains {amount(gain)} over the baseline."
        return text

    def __repr__(self) -> str:
        return super().__repr__() + (f"\n{self.policy}" if self.solution.policies else "")
