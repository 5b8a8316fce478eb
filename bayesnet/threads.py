"""Use the cores for whole batches at once, and keep linear algebra on one thread.

The matrices here are small and many. NumPy and SciPy each bring a pool of threads for them, and
the two pools wait on each other: a simulation took ten times longer with them than without.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

import scipy.linalg  # noqa: F401 - its library must be loaded before the controller looks
from threadpoolctl import ThreadpoolController

_MOST_THREADS = 4  # beyond which they only queue for Python's lock, and hold more batches
_controller = cache(ThreadpoolController)
_is_worker = ContextVar("is_worker", default=False)


@contextmanager
def single_threaded() -> Iterator[None]:
    with _controller().limit(limits=1, user_api="blas"):
        yield


@cache
def cores() -> int:
    """Those that this process may use, within any limit on its container."""
    from joblib import cpu_count

    return cpu_count()


def mapped[T, U](work: Callable[[T], U], items: Sequence[T], *, at_once: bool = True) -> Iterator[U]:
    """As `map`, with a few items in hand at once. Results come in order, so they do not depend on the cores."""
    if not at_once or len(items) < 2 or _is_worker.get() or (threads := min(cores(), _MOST_THREADS)) < 2:
        yield from map(work, items)
        return
    pool, pending = ThreadPoolExecutor(threads), deque[Future[U]]()
    try:
        for item in items:
            (context := copy_context()).run(_is_worker.set, True)
            pending.append(pool.submit(context.run, work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
