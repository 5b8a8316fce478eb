"""Ctrl-C, inside libraries that would not pass it on."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Stop(BaseException):
    pass


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """PyMC and nutpie take it as a wish for the draws so far, and Numba turns it into another error."""
    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = []

    def stop(*_: object) -> None:
        pressed.append(True)
        raise _Stop

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt from None
