"""Progress bars for waits that turn out to be long. They go to a terminal or a notebook, never into a log."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_PATIENCE = 0.5  # seconds
_wanted = ContextVar("progress_wanted", default=True)


@contextmanager
def showing(wanted: bool) -> Iterator[None]:
    token = _wanted.set(wanted and _wanted.get())
    try:
        yield
    finally:
        _wanted.reset(token)


def is_shown() -> bool:
    from rich.console import Console

    console = Console(stderr=True)
    return _wanted.get() and (console.is_terminal or console.is_jupyter)


def tell(message: str) -> None:
    """Say at once what cannot wait for the results, as before a long wait that the user may want to stop."""
    print(message, file=sys.stderr, flush=True)


class Bar:
    """Appears once the work has taken a moment. Bars inside it stay hidden."""

    def __init__(self, description: str, total: float | None) -> None:
        self._description, self._total, self._due = description, total, time.monotonic() + _PATIENCE
        self._display: Any = None

    def __enter__(self) -> "Bar":
        self._wanted = _wanted.get()
        self._token = _wanted.set(False)
        return self

    def update(self, completed: float, *, now: bool = False) -> None:
        if self._wanted and self._display is None and (now or time.monotonic() > self._due):
            from rich.console import Console
            from rich.progress import Progress, TimeElapsedColumn

            console = Console(stderr=True)
            columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
            hidden = not (console.is_terminal or console.is_jupyter)
            self._display = Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False)
            self._task = self._display.add_task(self._description, total=self._total)
            self._display.start()
        if self._display:
            self._display.update(self._task, completed=completed)

    def __exit__(self, *_: object) -> None:
        _wanted.reset(self._token)
        if self._display:
            self._display.stop()


@contextmanager
def waiting(description: str) -> Iterator[None]:
    """For a long step that cannot say how far it is."""
    with Bar(description, None) as bar:
        bar.update(0, now=True)
        yield


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    with Bar(description, len(items)) as bar:
        for done, item in enumerate(items):
            bar.update(done)
            yield item
