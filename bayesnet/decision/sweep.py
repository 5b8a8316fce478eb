"""Vary a constant, and see where the choice switches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesnet.decision.choice import Choice
from bayesnet.decision.options import describe, shown
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError, SpecError
from bayesnet.progress import track
from bayesnet.results import Result, distinct
from bayesnet.samples import Simulator
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import Computed, Evidence, Role

_HALVINGS = 10


@dataclass(kw_only=True, repr=False, eq=False)
class Sweep(Result):
    exported = ("criterion", "constant", "table", "switches", "acceptability")

    criterion: str
    constant: str
    table: pd.DataFrame  # the choice at each value
    switches: pd.DataFrame  # where it changes, from which option to which
    acceptability: pd.DataFrame  # each option's chance of being best, at each value

    @property
    def headline(self) -> str:
        changes = [
            f"{row['from']} gives way to {row['to']} at {shown(float(f'{row["at"]:.4g}'))}"
            for _, row in self.switches.iterrows()
        ]
        varies = self.table["choice"].nunique() > 1
        otherwise = "the choice moves" if varies else "the first choice stays"
        return f"Under {self.criterion}, as {self.constant} rises, {'; '.join(changes) or otherwise}."


def sweep(
    problem: Problem,
    constant: str,
    values: Sequence[float],
    fitted: Sequence[Evidence],
    read_with: Callable[[float], Simulator],
) -> Sweep:
    """`read_with` gives the same fit, with its spec read again at another value of the constant."""
    spec, node = problem.spec, problem.spec[constant]
    if node.role is not Role.CONSTANT or not isinstance(node, Computed) or constant in spec.labels:
        raise BayesnetError(
            f"'{constant}' is not a numeric constant; to sweep a number, give it a name under constants"
        )
    shaped = spec.shaped_by(constant)
    for each in fitted:
        if any(
            spec.bears_on(own, each) or own.name == getattr(each, "of_chance", None)
            for own in (node, *shaped)
            if own.role is not Role.DECISION
        ):
            raise BayesnetError(
                f"'{constant}' bears on the calibration to '{each.name}', so each value needs a fit of its own"
            )
    try:
        values = sorted({float(each) for each in values})
    except (TypeError, ValueError):
        values = []
    if len(values) < 2 or not np.isfinite(values).all():
        raise BayesnetError("give a list of at least two numbers to sweep over")

    asked = [
        problem.name,
        *(each.name for each in problem.constraints),
        *(n for s in problem.stages for n in s.observes),
    ]
    needs_reading = not {*shaped}.isdisjoint(spec.upstream(asked))

    def choice_at(value: float) -> Choice:
        plain = replace(node, expression=Formula.of_number(value))
        simulator = read_with(value) if needs_reading else problem.simulator.with_nodes(plain)
        return Choice.of(Problem(simulator, problem.name, problem.limited_memory))

    choices = {value: choice_at(value) for value in track(values, f"Sweeping {constant}")}
    is_listed = all(each.states for each in problem.stages[0].decisions)

    def listed(choice: Choice) -> dict:
        return {name: value for name, value in choice.best.items() if spec[name].states}

    switches = []
    pending = [(low, listed(choices[low]), high, listed(choices[high]), 0) for low, high in pairwise(values)]
    while pending:
        low, before, high, after, depth = pending.pop()
        if before == after:
            continue
        middle, between = (low + high) / 2, None
        with suppress(SpecError):  # such as a delay between two whole steps
            between = listed(choice_at(middle)) if depth < _HALVINGS else None
        if between is None:
            switches.append({"at": high, "from": describe(before), "to": describe(after)})
        else:
            pending += [(low, before, middle, between, depth + 1), (middle, between, high, after, depth + 1)]

    index = pd.Index(values, name=constant)
    rows = [{"choice": c.in_words, "expected": c.expected, "se": c.se, "tied": bool(c.ties)} for c in choices.values()]
    first = choices[values[0]].options
    curves = {
        first.name(i): [c.chance_best[i] for c in choices.values()]
        for i in range(
            first.count if is_listed and first.count <= 200 and not choices[values[0]].solution.is_partial else 0
        )
    }
    return Sweep(
        criterion=problem.name,
        constant=constant,
        table=pd.DataFrame(rows, index),
        switches=pd.DataFrame(switches, columns=["at", "from", "to"]).sort_values("at", ignore_index=True),
        acceptability=pd.DataFrame(curves, index),
        warnings=distinct(each for c in choices.values() for each in c.warnings),
    )
