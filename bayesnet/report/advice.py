"""The recommendation under each criterion, in plain sentences, and the caveats that matter most to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesnet.assimilation.acting import Action
from bayesnet.assimilation.control import Control
from bayesnet.decision.choice import Choice
from bayesnet.decision.options import describe
from bayesnet.errors import listing
from bayesnet.numbers import percent, rounded, with_error
from bayesnet.spec.nodes import Role

if TYPE_CHECKING:
    from bayesnet.report.findings import Findings

# The IPCC's scale (Mastrandrea et al. 2010), by the least probability of each term.
LIKELIHOODS = {
    "virtually certain": 0.99, "very likely": 0.9, "likely": 0.66, "about as likely as not": 0.33,
    "unlikely": 0.1, "very unlikely": 0.01, "exceptionally unlikely": 0,
}  # fmt: skip
_MOST_CAVEATS = 3


def likelihood(chance: float) -> str:
    return f"{percent(chance)} ({next(words for words, least in LIKELIHOODS.items() if chance >= least)})"


def scale_in_words() -> str:
    ends = zip(LIKELIHOODS.items(), [1, *LIKELIHOODS.values()], strict=False)
    return "; ".join(f"{words}, {100 * least:g} to {100 * most:g}%" for (words, least), most in ends)


@dataclass
class Advice:
    criterion: str
    action: str
    reasons: list[str]
    caveats: list[str]


def _reasons(choice: Choice) -> Iterator[str]:
    def amount(value: float, error: float) -> str:
        return f"{with_error(value, error)} {choice.unit or ''}".strip()

    text = f"The expected {'utility' if choice.maximise else 'loss'} is {amount(choice.expected, choice.se)}"
    yield text + (
        f", which is as good as a sure {amount(*choice.certainty_equivalent)}." if choice.problem.attitude else "."
    )
    position, (gaps, errors) = choice.solution.position, choice.gaps
    if rivals := [each for each in np.argsort(gaps) if each != position and choice.solution.allowed.mask[each]]:
        which = (
            "The next best"
            if all(each.states for each in choice.options.decisions)
            else "The nearest other option tried"
        )
        margin = f"is worse by {amount(gaps[rivals[0]], errors[rivals[0]])}" if gaps[rivals[0]] else "is as good"
        yield f"{which}, {choice.options.name(int(rivals[0]))}, {margin}."
        if np.isfinite(chance := float(choice.chance_best[position])):
            yield (
                f"The probability that it is, on average, the best option is {likelihood(chance)}."
                if all(each.states for each in choice.options.decisions)
                else f"No one point of a range is likely to be exactly best; among {len(gaps)} that were compared, "
                f"the probability for this one is {likelihood(chance)}."
            )
    if (gain := choice.gain_over_baseline) and gain.value:
        yield f"It gains {amount(*gain)} over the baseline."


def _caveats(findings: "Findings", choice: Choice) -> Iterator[str]:
    """The gravest first."""
    name, spec = choice.criterion, findings.spec
    if failed := [each.title.lower() for each in findings.checks.values() if not each.passed]:
        yield f"It rests on a fit that failed a check: {listing(failed)}. See the warnings above."
    if choice.ties:
        yield "The simulation cannot tell it from the next best."
    if findings.scenarios and (others := findings.scenarios.changing(name)):
        yield f"Another option is best in the scenario {listing(others)}."
    yield from (each.headline for each in findings.sweeps if each.criterion == name and len(each.switches))
    for ranking in (each for each in findings.rankings if each.criterion == name and each.table.index.name == "known"):
        if ranking.best is not None and (row := ranking.table.loc[ranking.best]).net > 2 * row.net_se:
            worth = f"{with_error(row.net, row.net_se)} {choice.unit or ''}".strip()
            worth += f" over {rounded(ranking.population)} such decisions" * (ranking.population != 1)
            yield (
                f"It may pay to find out more first: {ranking.best} is worth "
                f"{worth}{', net of its cost' * bool(row.cost)}."
            )
    for each in (each for each in spec.assumptions if each["effect"] == "high" and not each["cautious"]):
        yield f"It assumes, with a high effect: {each['text'].rstrip('.')}."
    if not spec.with_role(Role.DISCREPANCY):
        yield "The model is taken to be right: the spec makes no allowance for a gap between it and the world."


def advice_on(findings: "Findings", choice: Choice) -> Advice:
    if not choice.problem.decisions:
        return Advice(choice.criterion, "No decision bears on this.", list(_reasons(choice)), [])
    first = [f"choose {describe(choice.options[choice.solution.position])}"] * bool(choice.options.decisions)
    action = ", and then ".join([*first, *["follow the policy below"] * bool(choice.solution.policies)])
    caveats = [each for each, _ in zip(_caveats(findings, choice), range(_MOST_CAVEATS), strict=False)]
    return Advice(choice.criterion, f"{action[0].upper()}{action[1:]}.", list(_reasons(choice)), caveats)


def advice_on_control(action: Action, control: Control) -> Advice:
    caveats = ["Only this action is recommended. Take in each new row, and decide again."]
    return Advice(control.criterion, action.headline, [control.headline], caveats)
