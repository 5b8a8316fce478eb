"""Spread runs over this machine's cores or over a cluster, through Dask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayesnet.errors import BayesnetError, whole_number
from bayesnet.simulation.running import Job, Outcome, dismiss, run


def connected(scheduler: str) -> Any:
    from distributed import Client

    try:
        return Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise BayesnetError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


@dataclass(frozen=True)
class Pool:
    workers: int | None = None  # runs at once on this machine; by default one for each core
    scheduler: str | None = None  # the address of a Dask cluster's
    retry: bool = False  # try again the runs that failed before

    def __post_init__(self) -> None:
        whole_number("workers", 1 if self.workers is None else self.workers, 1)
        if self.workers and self.scheduler:
            raise BayesnetError("a cluster has its own workers; give either workers or a scheduler")

    def run(self, jobs: Sequence[Job], keep: Callable[[Outcome], None]) -> None:
        """Hand each outcome to `keep` as soon as it is there."""
        (self._on_cluster if self.scheduler else self._here)(jobs, keep)

    def _here(self, jobs: Sequence[Job], keep: Callable[[Outcome], None]) -> None:
        """Each of Dask's threads tends one process. That opens no port, and asks nothing of the caller's script."""
        from dask.system import CPU_COUNT
        from dask.threaded import get

        tasks = {("run", job.number): (partial(run, job),) for job in jobs}
        threads = ThreadPoolExecutor(self.workers or CPU_COUNT)
        try:
            get(
                tasks,
                list(tasks),
                pool=threads,
                callbacks=[(None, None, None, lambda _, found, *__: keep(found), None)],
            )
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            dismiss(jobs[0].campaign)

    def _on_cluster(self, jobs: Sequence[Job], keep: Callable[[Outcome], None]) -> None:
        from distributed import as_completed

        lost = []
        with connected(str(self.scheduler)) as client:
            futures = client.map(run, jobs, key=[f"run-{job.campaign}-{job.number}" for job in jobs])
            try:
                for future in as_completed(futures, loop=client.loop):
                    try:
                        outcome = future.result()
                    except Exception as error:  # of the cluster; a simulator's own failure is an outcome
                        lost.append(error)
                    else:
                        keep(outcome)
            finally:
                with suppress(Exception):
                    client.cancel(futures)
                    client.run(dismiss, jobs[0].campaign, on_error="ignore")
        if lost:
            raise BayesnetError(
                f"the cluster could not make {len(lost)} of {len(jobs)} runs ({lost[0]!r}). The others are stored, so "
                "try again. Its workers need bayesnet, and must see the spec's folder at the same path"
            )
