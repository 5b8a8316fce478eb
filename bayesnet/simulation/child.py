"""The process in which a simulator runs, so that it can crash, hang or change folder and harm nothing.

It takes one job on each line of its input, and answers on its output. When its input closes, its
parent has gone or given up, and it takes down with it all that it started. It is run as a script,
and imports nothing of the package.
"""

import json
import os
import queue
import runpy
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from functools import cache
from typing import IO, Any


def _listen(requests: IO[str], jobs: queue.Queue) -> None:
    for line in requests:
        jobs.put(json.loads(line))
    kill_all(os.getpid())


def kill_all(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True, check=False)
    else:
        os.killpg(leader, signal.SIGKILL)


@cache
def _function(path: str, name: str) -> Callable[..., Any]:
    os.chdir(os.path.dirname(path))
    sys.path.insert(0, os.path.dirname(path))
    module = runpy.run_path(path, run_name=os.path.splitext(os.path.basename(path))[0])
    if not callable(module.get(name)):
        raise NameError(f"{os.path.basename(path)} has no function '{name}'")
    return module[name]


def _plain(value: Any) -> Any:
    return value.to_dict() if hasattr(value, "to_dict") else value.tolist() if hasattr(value, "tolist") else repr(value)


def _run(job: dict) -> dict:
    for descriptor, name in ((1, "stdout.txt"), (2, "stderr.txt")):
        with open(os.path.join(job["folder"], name), "wb") as log:
            os.dup2(log.fileno(), descriptor)
    try:
        if job["python"]:
            function = _function(*job["python"])
            os.chdir(job["folder"])
            return {"returned": function(**job["values"])}
        with open(job["stdin"], "rb") as stdin:
            return {"exit": subprocess.run(job["command"], cwd=job["folder"], stdin=stdin, check=False).returncode}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    jobs: queue.Queue = queue.Queue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        print(json.dumps(_run(jobs.get()), default=_plain, skipkeys=True), file=answers, flush=True)


if __name__ == "__main__":
    main()
