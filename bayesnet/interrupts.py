"""Ctrl-C, inside libraries that would not pass it on."""

import signal
import sys
import threading
from _thread import interrupt_main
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
    pressed, is_running, usual_hook, usual_printer = False, True, sys.unraisablehook, sys.excepthook

    def stop(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise _Stop

    def press_again() -> None:
        if is_running:
            interrupt_main()

    def dropped(report: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser, and importing runs many of those."""
        if report.exc_type is _Stop:
            threading.Timer(0.01, press_again).start()
        else:
            usual_hook(report)

    signal.signal(signal.SIGINT, stop)
    sys.unraisablehook = dropped
    # Cython prints what it is about to drop.
    sys.excepthook = lambda kind, *rest: None if kind is _Stop else usual_printer(kind, *rest)
    try:
        yield
    finally:
        is_running, sys.unraisablehook, sys.excepthook = False, usual_hook, usual_printer
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt from None
