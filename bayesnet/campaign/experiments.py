"""Plan a simulator's runs, and make those that are missing."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bayesnet.campaign.ranges import ranges_of
from bayesnet.compiler.noise import stream
from bayesnet.compiler.replay import Model
from bayesnet.emulation.runs import spread_out
from bayesnet.errors import BayesnetError
from bayesnet.simulation import designs
from bayesnet.simulation.designs import Range
from bayesnet.simulation.ledger import Ledger, Plan, Record
from bayesnet.simulation.pool import Pool
from bayesnet.simulation.program import Value
from bayesnet.spec.sources import RunTable, Source

STRESS, DESIGN = "stress", "design"


def rows_for(
    source: Source, ranges: Mapping[str, Range], points: np.ndarray, first_run: int, repeats: int
) -> list[list[Value]]:
    """As the simulator takes them: whole numbers as such, and each repeat with a seed of its own."""
    whole = [
        each.scale == "whole" or (bool(each.levels) and not np.mod(each.levels, 1).any()) for each in ranges.values()
    ]
    return [
        [
            *(int(value) if is_whole else value for value, is_whole in zip(point, whole, strict=True)),
            *[run] * bool(source.seed),
        ]
        for run, point in enumerate(np.repeat(points, repeats, axis=0).tolist(), start=first_run)
    ]


def in_unit_cube(ranges: Mapping[str, Range], points: np.ndarray) -> np.ndarray:
    return np.column_stack([each.unit(column) for each, column in zip(ranges.values(), points.T, strict=False)])


def stress_points(source: Source, ranges: Mapping[str, Range]) -> np.ndarray:
    assert source.design
    count = source.design.stress
    count = min(1 + 2 * max(source.design.size // 20, 1), 17) if count is None else count
    return designs.scaled(designs.extremes(count, len(ranges)), list(ranges.values()))


def design_points(source: Source, ranges: Mapping[str, Range], made: np.ndarray) -> np.ndarray:
    """Those that bring the design up to its size. Beside earlier ones, they go into the widest gaps."""
    assert source.design
    count, rng = source.design.size - len(made), stream(0, "design", len(made))
    if count <= 0:
        return made[:0]
    if not len(made):
        points = designs.scaled(designs.METHODS[source.design.method](count, len(ranges), rng), list(ranges.values()))
        return designs.distinct_rows(points)
    points = designs.scaled(designs.sobol(max(8 * count, 512), len(ranges), rng), list(ranges.values()))
    return points[spread_out(in_unit_cube(ranges, points), count, in_unit_cube(ranges, made))]


def planned(ledger: Ledger, label: str | None = None) -> np.ndarray:
    """The distinct inputs of some batches, or of all."""
    count = len(ledger.plan.ranges)
    rows = [row[:count] for batch in ledger.plan.batches if label in (None, batch.label) for row in batch.rows]
    return np.unique(np.array(rows, dtype=float).reshape(-1, count), axis=0)


def add_runs(ledger: Ledger, source: Source, label: str, points: np.ndarray, remark: Mapping | None = None) -> None:
    assert source.design
    first = 1 + sum(len(each.rows) for each in ledger.plan.batches)
    repeats = 1 if label == STRESS else source.design.repeats
    ledger.add(label, rows_for(source, ledger.plan.ranges, points, first, repeats), remark)


@contextmanager
def ledger_of(model: Model, source: Source) -> Iterator[Ledger]:
    assert source.program
    assert source.path
    ranges = ranges_of(model, source)
    wanted = Plan(source.program.call, source.program.digests(), [*ranges, *filter(None, [source.seed])], ranges)
    with Ledger.open(source.path, source.program, wanted) as ledger:
        if wider := [name for name, each in ranges.items() if str(each) != str(ledger.plan.ranges[name])]:
            ledger.notes.append(
                f"The runs were planned for {wider[0]} from {ledger.plan.ranges[wider[0]]}. They still cover the "
                f"{ranges[wider[0]]} that is needed now, and are kept."
            )
        yield ledger


def _all_failed(record: Record) -> bool:
    return bool(len(record.numbers) and np.isnan(record.outputs).all())


def standard_runs(ledger: Ledger, source: Source, pool: Pool) -> Record:
    """The stress test, then the design, and any later batches that were cut off."""
    if not ledger.plan.batches and len(points := stress_points(source, ledger.plan.ranges)):
        add_runs(ledger, source, STRESS, points)
    # Where nothing has worked yet, the fault may have been this machine's.
    pool = replace(pool, retry=pool.retry or _all_failed(ledger.read()))
    if not len(planned(ledger, DESIGN)):
        ledger.run_missing(pool, f"the stress test of {source.name}")
        pool = replace(pool, retry=False)
        if _all_failed(record := ledger.read()):
            raise BayesnetError(
                f"{source.name}: the simulator failed every run of its stress test, so the design was not begun. At "
                f"the centre of its ranges, {record.errors[0]}. The errors are in {ledger.table}, and each run's "
                f"files in {ledger.workspace}"
            )
    if len(points := design_points(source, ledger.plan.ranges, planned(ledger, DESIGN))) and not _is_exhausted(ledger):
        add_runs(ledger, source, DESIGN, points)
    ledger.run_missing(pool, source.name)
    return ledger.read()


def _is_exhausted(ledger: Ledger) -> bool:
    """Whether inputs that each take a few values have been run in every combination."""
    return len(planned(ledger, DESIGN)) >= math.prod(len(each.levels) or np.inf for each in ledger.plan.ranges.values())


def varied_runs(
    model: Model, source: Source, ledger: Ledger, standard: RunTable, pool: Pool
) -> tuple[RunTable, np.ndarray]:
    """Repeat a few standard runs with what they hold fixed varied, alike at each. Also gives each run's repeat."""
    variation, ranges = source.variation, ledger.plan.ranges
    assert variation
    rng = stream(0, "internal")
    normal = ndtri(
        (rng.permuted(np.tile(np.arange(variation.repeats), (len(variation.vary), 1)), axis=1) + 0.5)
        / variation.repeats
    )
    normal /= normal.std(axis=1, keepdims=True)
    laws = [each.law(model.declared.fixed_values) for each in variation.vary.values()]
    settings = [
        [float(f"{law.from_normal(np.array(z)):.9g}") for law, z in zip(laws, column, strict=True)]
        for column in normal.T
    ]
    call = ledger.plan.call | {"varied": settings, "points": variation.points}
    wanted = replace(ledger.plan, call=call, columns=[*ranges, *variation.vary], batches=[])
    with Ledger.open(ledger.table.with_stem(f"{ledger.table.stem}_internal"), ledger.program, wanted) as own:
        if not own.plan.batches:
            finished = standard.inputs[~np.isnan(standard.outputs).any(axis=1)]
            points = finished[spread_out(in_unit_cube(ranges, finished), variation.points)]
            own.add("internal", [[*row, *each] for row in rows_for(source, ranges, points, 1, 1) for each in settings])
        own.run_missing(pool, f"the internal discrepancy of {source.name}")
        record = own.read()
    ledger.notes += own.notes
    return RunTable(record.inputs[:, : len(ranges)], record.outputs), (record.numbers - 1) % variation.repeats
