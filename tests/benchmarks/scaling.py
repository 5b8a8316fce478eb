"""Time each feature at a usual size and at ten times that, through Python and through the command line.

Each is a whole process at a terminal, which also shows how long it goes without a sign of life. The larger command
is then run again and stopped halfway with Ctrl-C. With names as arguments, only those are timed.
"""

import compileall
import os
import pty
import select
import shlex
import signal
import sys
import time
import warnings
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from ruamel.yaml import YAML
from tables import row, table
from workloads import WORKLOADS

import bayesnet as bn


@dataclass
class Timing:
    seconds: float
    gigabytes: float
    silence: float
    status: int
    output: str


@contextmanager
def prepared(workload, size):
    """In a new folder with the job's files: its arguments to Python, by each route."""
    with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        if spec := workload.prepare(size):
            YAML().dump(spec, Path("spec.yaml"))
        slots = {"size": size, "counted": ",".join(map(str, range(size)))}
        yield {
            "python": ["-c", f"import bayesnet as bn; {workload.python.format(**slots)}"],
            "command": ["-m", "bayesnet", *shlex.split(workload.command.format(**slots))],
        }


def at_terminal(arguments, stop_after=np.inf):
    screen, terminal = pty.openpty()
    started, signs, output, memory = time.perf_counter(), [0.0], b"", 0
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    child = psutil.Popen(
        [sys.executable, *arguments], stdout=terminal, stderr=terminal, env=environment, start_new_session=True
    )
    os.close(terminal)
    signals = chain([signal.SIGINT], repeat(signal.SIGKILL))
    with suppress(OSError):  # how a terminal says that its last writer has gone
        while True:
            if time.perf_counter() - started > stop_after:
                os.killpg(child.pid, next(signals))
                stop_after += 10
            memory = max(memory, child.memory_info().rss)
            if select.select([screen], [], [], 0.01)[0]:
                output += os.read(screen, 65_536)
                signs.append(time.perf_counter() - started)
    child.wait()
    os.close(screen)
    seconds = time.perf_counter() - started
    silence = np.diff([*signs, seconds]).max()
    return Timing(seconds, memory / 1e9, silence, child.returncode, output.decode(errors="replace"))


def timed(workload, size, route):
    with prepared(workload, size) as arguments:
        timing = at_terminal(arguments[route])
    assert timing.status == 0, timing.output
    return timing


def stopped(workload, size, after):
    """How long Ctrl-C takes. It must leave no traceback and no scratch files."""
    with prepared(workload, size) as arguments:
        timing = at_terminal(arguments["command"], after)
        is_clean = timing.status == 130 and "Traceback" not in timing.output and not [*Path().rglob(".bayesnet-*")]
    return f"{timing.seconds - after:.1f} s" if is_clean else "not clean"


def main(names):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job it is ignored, by children too
    compileall.compile_dir(Path(bn.__file__).parent, quiet=1)  # as installing does
    table("Feature", "Usual size", "Python / command", "Ten times that", "Memory", "Longest silence", "Ctrl-C")
    for name in names or WORKLOADS:
        job = WORKLOADS[name]
        small, large = ([timed(job, job.usual * k, route) for route in ("python", "command")] for k in (1, 10))
        row(
            name,
            f"{job.usual:,} {job.unit}",
            *(f"{python.seconds:.1f} / {command.seconds:.1f} s" for python, command in (small, large)),
            " to ".join(f"{max(each.gigabytes for each in pair):.1f}" for pair in (small, large)) + " GB",
            f"{max(each.silence for each in (*small, *large)):.1f} s",
            stopped(job, job.usual * 10, large[1].seconds / 2),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
