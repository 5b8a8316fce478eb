"""Keep linear algebra on one thread.

The matrices here are small and many. NumPy and SciPy each bring a pool of threads for them, and
the two pools wait on each other: a simulation took ten times longer with them than without.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401 - its library must be loaded before the controller looks
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def single_threaded() -> Iterator[None]:
    with _controller().limit(limits=1, user_api="blas"):
        yield


@cache
def cores() -> int:
    """Those that this process may use, within any limit on its container."""
    from joblib import cpu_count

    return cpu_count()
