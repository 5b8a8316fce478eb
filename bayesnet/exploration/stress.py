"""Find the inputs that give impossible results: among the runs, and at the corners of the factors' limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesnet.arrays import ROW
from bayesnet.decision.axes import points_at
from bayesnet.decision.options import Options
from bayesnet.exploration.cases import Cases
from bayesnet.exploration.directed import Space
from bayesnet.exploration.discovery import FEWEST_CASES, discover
from bayesnet.numbers import percent
from bayesnet.results import Result
from bayesnet.samples import SAMPLE, Sampling, Simulator
from bayesnet.simulation.designs import extremes

_CORNERS = 257


@dataclass(kw_only=True, repr=False, eq=False)
class Stress(Result):
    exported = ("passed", "table", "corners")

    table: pd.DataFrame  # for each check: how many runs and corners fail it, a run to replay, and where they lie
    corners: pd.DataFrame  # the inputs at each corner that fails one

    @property
    def passed(self) -> bool:
        return not (self.table["runs"].any() or self.table["corners"].any())

    @property
    def headline(self) -> str:
        failed = self.table[self.table["runs"] + self.table["corners"] > 0]
        return (
            "No run or corner gives an impossible result."
            if self.passed
            else f"{len(failed)} of {len(self.table)} checks fail."
        )


def located(cases: Cases) -> str:
    """Where the rows lie whose outcome is 1, in words."""
    if not cases.factors or not FEWEST_CASES <= cases.outcome.sum() <= len(cases.outcome) - FEWEST_CASES:
        return ""
    box = discover(cases, "", 0.9)
    if not box.density > 1.5 * box.share and not box.density > 0.9:
        return "with no pattern"
    return f"{percent(box.coverage)} of them where {box.in_words}"


def at_corners(
    simulator: Simulator, names: Sequence[str], over: Sequence[str], options: Options
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The corners, and each node there as corners × whatever else it varies over."""
    space = Space(simulator, over)
    units = extremes(_CORNERS, max(len(space.axes), 1))
    points = points_at(space.axes, units)
    given = options.given | space.given(points)
    values, found = simulator.run(names, given, Sampling(draws=(0,))).values, {}
    for name, each in values.items():
        data = each.over((ROW, SAMPLE, *(dim for dim in each.dims if dim not in (ROW, SAMPLE))))
        found[name] = np.broadcast_to(data.reshape(len(data), -1), (len(units), data[0].size))
    return space.table(points), found
