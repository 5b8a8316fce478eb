"""One run of a simulator, in its own folder and a process apart, with a time limit."""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bayesnet.simulation import child, results
from bayesnet.simulation.program import INPUTS_FILE, Program, Value, filled

_ERROR_LENGTH = 400


@dataclass(frozen=True)
class Job:
    program: Program
    campaign: str  # jobs of one campaign may follow each other in one process
    workspace: Path
    number: int
    values: Mapping[str, Value]


@dataclass(frozen=True)
class Outcome:
    number: int
    outputs: list[float]  # NaN where it failed
    error: str
    seconds: float


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def ask(self, request: dict, timeout: float) -> dict:
        assert self.process.stdin
        assert self.process.stdout
        alarm = threading.Timer(timeout, self.kill)
        alarm.daemon = True
        alarm.start()
        started = time.monotonic()
        try:
            print(json.dumps(request), file=self.process.stdin, flush=True)
        except BrokenPipeError:
            with suppress(BrokenPipeError):  # or Python would complain of what is left unsent, on its way out
                self.process.stdin.close()
        answer = self.process.stdout.readline()
        alarm.cancel()
        if answer:
            return json.loads(answer)
        self.kill()
        if time.monotonic() - started >= timeout:
            return {"error": f"it was stopped at its time limit of {timeout:g} s"}
        return {"exit": self.process.wait() or "0, with no result"}

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            child.kill_all(self.process.pid)
        self.process.wait()


_children: dict[tuple[str, int], _Child] = {}  # by campaign and thread
_dismissed: set[str] = set()


def dismiss(campaign: str) -> None:
    """Stop the processes of a campaign, and whatever they are running."""
    _dismissed.add(campaign)
    for key in [key for key in list(_children) if key[0] == campaign]:
        _children.pop(key).kill()


def _prepare(job: Job, values: Mapping[str, Value]) -> Path:
    # A new name for each attempt, since an earlier one that was cut off may have left its files.
    folder, program = Path(tempfile.mkdtemp(prefix=f"{job.number:05d}-", dir=job.workspace)), job.program
    for source in (program.folder / each for each in program.files):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    if program.result:  # one that came with the files is from some earlier run
        (folder / program.result).unlink(missing_ok=True)
    if program.command:
        (folder / INPUTS_FILE).write_text(json.dumps(values), encoding="utf-8")
    for name, template in program.templates.items():
        # As bytes, so that a template keeps its encoding and its line ends.
        text = (program.folder / template).read_bytes().decode(errors="surrogateescape")
        (folder / name).write_bytes(filled(text, values).encode(errors="surrogateescape"))
    return folder


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _outputs(program: Program, answer: dict, folder: Path) -> list[float]:
    if "error" in answer:
        raise results.Unreadable(answer["error"])
    if "returned" in answer:
        return results.from_value(answer["returned"], program.outputs)
    if code := answer["exit"]:
        how = f"it was killed by signal {-code}" if str(code).startswith("-") else f"it exited with code {code}"
        said = (_text(folder / "stderr.txt") or _text(folder / "stdout.txt")).strip()[-_ERROR_LENGTH:]
        raise results.Unreadable(f"{how}: {said}" if said else how)
    if program.result and not (folder / program.result).is_file():
        raise results.Unreadable(f"it wrote no {program.result}")
    return results.from_text(_text(folder / (program.result or "stdout.txt")), program.outputs)


def run(job: Job) -> Outcome:
    program, key = job.program, (job.campaign, threading.get_ident())
    values = {**program.fixed, **job.values}
    folder, started = _prepare(job, values), time.monotonic()
    if key not in _children or _children[key].process.poll() is not None:
        _children[key] = _Child()
    tending = _children[key]
    if job.campaign in _dismissed:  # while this run was being prepared
        tending.kill()
    request = {
        "folder": str(folder),
        "values": values,
        "python": program.python and [str(program.folder / program.python[0]), program.python[1]],
        "command": program.arguments(values),
        "stdin": str(folder / INPUTS_FILE),
    }
    answer = tending.ask(request, program.timeout)
    try:
        outputs = _outputs(program, answer, folder)
        error = results.complaint(outputs, program.outputs)
    except results.Unreadable as reason:
        outputs, error = [math.nan] * len(program.outputs), str(reason)[: 2 * _ERROR_LENGTH]
    with suppress(OSError):
        if not any(each.is_dir() or each.stat().st_size for each in folder.iterdir()):
            shutil.rmtree(folder)
    outputs = [each if math.isfinite(each) else math.nan for each in outputs]
    return Outcome(job.number, outputs, error, time.monotonic() - started)
