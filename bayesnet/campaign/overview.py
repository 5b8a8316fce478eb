"""A spec's designs and its fitted emulators, as users see them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesnet.campaign import experiments
from bayesnet.campaign.building import build
from bayesnet.campaign.ranges import ranges_of
from bayesnet.campaign.stages import as_table
from bayesnet.compiler.replay import Model
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.inference import emulator_checks
from bayesnet.results import Result
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.sources import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class Emulation(Result):
    exported = ("table", "notes")

    table: pd.DataFrame  # a row for each output
    reading: str
    notes: list[str]
    validations: dict[str, LeaveOneOut]

    @classmethod
    def of(cls, model: Model) -> "Emulation":
        check, notes = emulator_checks.check(model), [note for each in model.surrogates.values() for note in each.notes]
        validations = emulator_checks.validations(model)
        return cls(
            table=check.table, reading=check.reading, notes=notes, validations=validations, warnings=check.warnings
        )

    def figure(self) -> "Figure":
        from bayesnet.report import run_figures

        return run_figures.validation(self.validations)

    @property
    def headline(self) -> str:
        worst = self.table["relative_rmse"].max()
        return " ".join([*self.notes, f"Left-out runs are missed by at most {100 * worst:.2g}% of an output's sd."])


def designed_source(spec: Spec, name: str | None) -> Source:
    names = {each.name: each for each in spec.sources if each.design}
    if name is None and len(names) == 1:
        return next(iter(names.values()))
    if name not in names:
        if not names:
            raise BayesnetError("no emulator has a design; add one, as in 'design: 40' for 40 runs")
        raise BayesnetError(f"name an emulator that has a 'design'; {suggestion(name, names)}")
    return names[name]


def design(spec: Spec, source: Source, pool: Pool) -> pd.DataFrame:
    """The runs that are still to be made. A stress test is among them only if it is asked for."""
    assert source.design
    ranges = ranges_of(build(spec, pool, before=source), source)
    made = (
        source.table.inputs[~np.isnan(source.table.inputs).any(axis=1)] if source.table else np.empty((0, len(ranges)))
    )
    points = experiments.design_points(source, ranges, np.unique(made, axis=0))
    if not len(made) and source.design.stress:
        points = np.vstack([experiments.stress_points(source, ranges), points])
    return as_table(source, ranges, points, len(made) + 1)
