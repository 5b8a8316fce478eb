"""The runs of one simulator on disk: a table that is only ever added to, and beside it the plan that it follows."""

import csv
import io
import json
import math
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from bayesnet.errors import BayesnetError, listing
from bayesnet.files import write_whole
from bayesnet.progress import Bar, tell
from bayesnet.simulation.designs import Range
from bayesnet.simulation.pool import Pool
from bayesnet.simulation.program import Program, Value
from bayesnet.simulation.running import Job, Outcome

FORMAT = 1
_PLAN = ".plan.json"


@dataclass
class Batch:
    label: str
    rows: list[list[Value]]
    remark: dict = field(default_factory=dict)  # what was known when it was planned


@dataclass
class Plan:
    call: dict
    digests: dict[str, str]
    columns: list[str]
    ranges: dict[str, Range]
    batches: list[Batch] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Plan":
        try:
            data = json.loads(path.read_bytes())
            if data["format"] > FORMAT:
                raise BayesnetError(f"{path}: these runs have format {data['format']}, and need a later bayesnet")
            ranges = {name: Range(**each) for name, each in data["ranges"].items()}
            return cls(data["call"], data["digests"], data["columns"], ranges, [Batch(**b) for b in data["batches"]])
        except (json.JSONDecodeError, KeyError, TypeError):
            raise BayesnetError(f"{path}: this plan of runs is damaged; put back a copy of it") from None

    def changes_to(self, wanted: "Plan") -> list[str]:
        """What keeps its runs from serving. A file that is not on this machine is not taken to have changed."""
        if (self.call, self.columns) != (wanted.call, wanted.columns):
            return ["the way the simulator is called"]
        files = [name for name, digest in wanted.digests.items() if self.digests.get(name) != digest]
        ranges = [name for name, each in wanted.ranges.items() if not self.ranges[name].covers(each)]
        return [*files, *(f"the range of {name}" for name in ranges)]


@dataclass(frozen=True)
class Record:
    """The latest attempt at each run, in the order of the plan."""

    numbers: np.ndarray
    labels: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    errors: np.ndarray

    def where(self, kept: np.ndarray) -> "Record":
        return Record(*(each[kept] for each in vars(self).values()))


class Ledger:
    def __init__(self, table: Path, program: Program, plan: Plan) -> None:
        self.table, self.program, self.plan = table, program, plan
        self.header = ["run_number", "run_batch", *plan.columns, *program.outputs, "run_error", "run_seconds"]
        self.notes: list[str] = []

    @classmethod
    @contextmanager
    def open(cls, table: Path, program: Program, wanted: Plan) -> Iterator["Ledger"]:
        """The runs that were made for this simulator and these ranges. Any others are set aside."""
        if table.exists() and not table.with_suffix(_PLAN).exists():
            raise BayesnetError(
                f"{table} is there already, and no {table.with_suffix(_PLAN).name} says that this simulator made it, "
                "so it is left alone. To make new runs, give 'runs' another name; to use these, remove the simulator"
            )
        ledger = cls(table, program, wanted)
        ledger.workspace.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(ledger.workspace / "lock").acquire(blocking=False)
        except Timeout:
            tell(f"Waiting for another process that is working on {table}.")
            lock = FileLock(ledger.workspace / "lock").acquire()
        with lock:
            ledger._adopt()
            yield ledger

    @property
    def workspace(self) -> Path:
        return self.table.with_name(f"{self.table.stem}.work")

    def _move(self, source: Path, target: Path) -> None:
        """Never so that a table stands without its plan, wherever this is cut off."""
        write_whole(target.with_suffix(_PLAN), source.with_suffix(_PLAN).read_bytes())
        if source.exists():
            source.rename(target)
        source.with_suffix(_PLAN).unlink()

    def _adopt(self) -> None:
        wanted, aside = self.plan, f"{self.table.stem}.old-"
        if self.table.with_suffix(_PLAN).exists():
            if not (changes := (stored := Plan.read(self.table.with_suffix(_PLAN))).changes_to(wanted)):
                self.plan = stored
                return
            target = self.table.with_name(f"{aside}{secrets.token_hex(3)}{self.table.suffix}")
            self._move(self.table, target)
            self.notes.append(
                f"Since the earlier runs, {listing(changes)} changed. They are not used, and are kept as {target.name}."
            )
            tell(self.notes[-1])
        for path in sorted(each for each in self.table.parent.glob(f"*{_PLAN}") if each.name.startswith(aside)):
            source = path.with_name(path.name.removesuffix(_PLAN) + self.table.suffix)
            if source.exists() and not (stored := Plan.read(path)).changes_to(wanted):
                self._move(source, self.table)
                self.plan = stored
                self.notes.append(f"The runs that were kept as {source.name} fit again, and are back in use.")
                return

    def add(self, label: str, rows: Sequence[Sequence[Value]], remark: Mapping | None = None) -> None:
        self.plan.batches.append(Batch(label, [list(row) for row in rows], dict(remark or {})))
        write_whole(self.table.with_suffix(_PLAN), json.dumps({"format": FORMAT, **asdict(self.plan)}))

    def _lines(self) -> list[list[str]]:
        text = self.table.read_text(encoding="utf-8-sig", errors="replace") if self.table.exists() else ""
        header, *lines = [cells for line in text.splitlines() for cells in csv.reader([line]) if any(cells)] or [
            self.header
        ]
        if header[: len(self.header)] != self.header:
            raise BayesnetError(
                f"{self.table} has been saved with other columns or separators, so runs cannot be added to it. Save it "
                f"with commas, and with any columns of your own after {','.join(self.header)}; or remove the "
                "simulator, to use the table as it is"
            )
        if wide := [line for line in lines if len(line) > len(header)]:
            raise BayesnetError(f"{self.table}: run {wide[0][0]} has too many cells; delete it to have it run again")
        # A short one was cut off as it was written.
        return [line[: len(self.header)] for line in lines if len(line) >= len(self.header)]

    def read(self) -> Record:
        latest = {}
        for cells in self._lines():
            try:
                given, found = cells[2 : 2 + len(self.plan.columns)], cells[2 + len(self.plan.columns) : -2]
                latest[int(cells[0])] = (
                    cells[1],
                    list(map(float, given)),
                    [float(c or "nan") for c in found],
                    cells[-2],
                )
            except ValueError as error:
                raise BayesnetError(
                    f"{self.table}: cannot read run '{cells[0]}' ({error}); delete that row, and it will be run again"
                ) from None
        numbers = sorted(latest)
        labels, inputs, outputs, errors = ([latest[number][part] for number in numbers] for part in range(4))
        return Record(
            np.array(numbers, dtype=int),
            np.array(labels, dtype=str),
            np.reshape(inputs, (len(numbers), len(self.plan.columns))),
            np.reshape(outputs, (len(numbers), len(self.program.outputs))),
            np.array(errors, dtype=object),
        )

    def _append(self, cells: Sequence[object]) -> None:
        with self.table.open("a+b") as file:
            text, size = io.StringIO(), file.tell()
            file.seek(max(size - 1, 0))
            text.write("" if file.read(1) in (b"", b"\n") else "\n")
            csv.writer(text, lineterminator="\n").writerows([self.header] * (not size) + [list(cells)])
            file.write(text.getvalue().encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())

    def run_missing(self, pool: Pool, name: str) -> None:
        record = self.read()
        done = set(record.numbers[~np.isnan(record.outputs).any(axis=1)] if pool.retry else record.numbers)
        planned = dict(enumerate(((batch.label, row) for batch in self.plan.batches for row in batch.rows), start=1))
        campaign = secrets.token_hex(8)
        jobs = [
            Job(self.program, campaign, self.workspace, number, dict(zip(self.plan.columns, row, strict=True)))
            for number, (_, row) in planned.items()
            if number not in done
        ]
        kept: list[int] = []

        def keep(outcome: Outcome) -> None:
            label, row = planned[outcome.number]
            outputs = ["" if math.isnan(each) else each for each in outcome.outputs]
            # On one line, and with no semicolon after which a spreadsheet could take the rest for a formula.
            error = re.sub(r"[\s;\x00-\x1f]+", " ", outcome.error)
            self._append([outcome.number, label, *row, *outputs, error, f"{outcome.seconds:.3f}"])
            kept.append(outcome.number)
            bar.update(len(kept))

        if jobs:
            with Bar(f"Running {name}", len(jobs)) as bar:
                pool.run(jobs, keep)
