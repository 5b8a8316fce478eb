"""Add runs in stages, each placed by what the emulators say after the one before."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesnet.campaign import experiments
from bayesnet.campaign.building import build
from bayesnet.compiler.replay import Model
from bayesnet.errors import whole_number
from bayesnet.simulation.designs import Range, distinct_rows
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.sources import Source


@dataclass
class Assessment:
    figures: dict  # plain data, which is stored with the runs that it led to
    proposals: Mapping[Source, np.ndarray] = field(default_factory=dict)  # none where more runs would not help


def as_table(source: Source, ranges: Mapping[str, Range], points: np.ndarray, first_run: int = 1) -> pd.DataFrame:
    """Runs for a user to make, with empty columns for the outputs."""
    rows = experiments.rows_for(source, ranges, points, first_run, source.design.repeats if source.design else 1)
    table = pd.DataFrame(rows, columns=[*source.arguments, *filter(None, [source.seed])])
    return table.reindex(columns=[*table.columns, *source.outputs])


def _tidied(ranges: Mapping[str, Range], points: np.ndarray) -> np.ndarray:
    tidy = np.column_stack([each.tidy(column) for each, column in zip(ranges.values(), points.T, strict=True)])
    return distinct_rows(tidy)


def _for_user(source: Source, points: np.ndarray) -> pd.DataFrame:
    assert source.table
    every = np.vstack([source.table.inputs, points])
    ranges = {
        name: Range(np.nanmin(each), np.nanmax(each)) for name, each in zip(source.arguments, every.T, strict=True)
    }
    return as_table(source, ranges, _tidied(ranges, points), len(source.table.inputs) + 1)


def in_stages[T: Assessment](
    spec: Spec, pool: Pool, label: str, stages: int, runs: int | None, assess: Callable[[Model], T]
) -> tuple[Model, T, pd.DataFrame, dict[str, pd.DataFrame]]:
    """The last model and its assessment, each stage's figures, and the runs that are left to the user.

    Stages that earlier calls made count toward `stages`, so a call that was cut off can be repeated.
    """
    whole_number(f"{label}s", stages, 0)
    whole_number("runs", 1 if runs is None else runs, 1)
    while True:
        model, earlier = build(spec, pool), dict[str, dict]()
        for source in (each for each in spec.sources if each.program):
            with experiments.ledger_of(model, source) as ledger:
                earlier |= {
                    each.label: each.remark for each in ledger.plan.batches if each.label.startswith(f"{label} ")
                }
        found = assess(model)
        counts = {"runs": sum(len(each.surfaces[0].outputs) for each in model.surrogates.values())}
        added = False
        for source, points in found.proposals.items() if len(earlier) < stages else ():
            if source.program:
                with experiments.ledger_of(model, source) as ledger:
                    points = _tidied(ledger.plan.ranges, points)
                    if not source.stochastic:
                        points = points[~(points[:, None] == experiments.planned(ledger)).all(axis=2).any(axis=1)]
                    if len(points):
                        experiments.add_runs(
                            ledger, source, f"{label} {len(earlier) + 1}", points, counts | found.figures
                        )
                        added = True
        if not added:
            table = pd.DataFrame([*earlier.values(), counts | found.figures]).rename_axis(label)
            left = {each.name: _for_user(each, points) for each, points in found.proposals.items() if not each.program}
            return model, found, table, left
        pool = Pool(pool.workers, pool.scheduler)
