"""One line of progress for any wait that turns out to be long. It goes to a terminal or a notebook, never to a log.

A thread draws it, so it appears even while a step is too busy to report.
"""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_PATIENCE, _REFRESH = 0.6, 0.1  # seconds


@dataclass(eq=False)
class Bar:
    """A piece of work, while it lasts. Without a total it cannot say how far it is."""

    description: str
    total: float | None = None
    completed: float = 0
    started: float = field(default_factory=time.monotonic)

    def update(self, completed: float) -> None:
        self.completed = completed

    def __enter__(self) -> "Bar":
        self._display = _current.get() or _Display()
        if self._display is not _current.get():
            _current.set(self._display.opened_by(self))
        self._display.bars.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._display.bars.remove(self)
        if self._display.owner is self:
            self._display.close()
            _current.set(None)


class _Display:
    def __init__(self) -> None:
        self.bars: list[Bar] = []  # the outermost first
        self.owner: Bar | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def opened_by(self, bar: Bar) -> "_Display":
        self.owner = bar
        self._thread.start()
        return self

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _leading(self) -> Bar:
        """The outermost work that can say how far it is, or else the innermost that has lasted a moment."""
        lasting = [each for each in self.bars[:] if time.monotonic() - each.started > 3 * _REFRESH] or [Bar("")]
        return next((each for each in lasting if (each.total or 0) > 1 or each.completed), lasting[-1])

    def _draw(self) -> None:
        if self._closed.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        if not ((console := Console(stderr=True)).is_terminal or console.is_jupyter):
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as line:
            line.add_task("", total=None)
            task = line.tasks[0]
            task.start_time = line.get_time() - _PATIENCE
            while not self._closed.is_set():
                bar = self._leading()
                task.description, task.completed = "".join(filter(str.isprintable, bar.description)), bar.completed
                task.total = bar.total if bar.completed or (bar.total or 0) > 1 else None
                line.refresh()
                self._closed.wait(_REFRESH)


_current: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def waiting(description: str, *, shown: bool = True) -> Iterator[None]:
    """Around any question that a user can ask; also as a decorator. If it is not shown, nor is any work inside it."""
    token = None if shown else _current.set(_Display())
    try:
        with Bar(description):
            yield
    finally:
        if token:
            _current.reset(token)


def clear() -> None:
    """Make way for the results."""
    if display := _current.get():
        display.close()


def tell(message: str) -> None:
    """Say at once what cannot wait for the results, as before a long wait that the user may want to stop."""
    print(message, file=sys.stderr, flush=True)


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    with Bar(description, len(items)) as bar:
        for done, item in enumerate(items):
            bar.update(done)
            yield item
