"""Silence what a compiled library prints beneath Python."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

OUTPUT, ERRORS = 1, 2


@contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    saved = os.dup(descriptor)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        ctypes.CDLL(None if os.name == "posix" else "ucrtbase").fflush(None)  # or C's buffer would come out later
        os.dup2(saved, descriptor)
        os.close(saved)
