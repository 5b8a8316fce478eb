"""Text and tables for a terminal. A user's text is shown as it is, never as markup or control codes."""

import re
import sys
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from bayesnet import progress

if TYPE_CHECKING:
    from bayesnet.report.spec_tables import Table


def printable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text).encode(encoding, "replace").decode(encoding)


def write(text: str) -> None:
    progress.clear()
    sys.stdout.write(text)


def say(text: str, style: str = "") -> None:
    progress.clear()
    Console().print(Text(printable(text), style), soft_wrap=True)


def show_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def show(table: "Table", *, with_note: bool = True) -> None:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(table.headers):
        grid.add_column(
            Text(printable(header)), justify="left" if index in table.text_columns else "right", overflow="fold"
        )
    for index, row in enumerate(table.rows):
        grid.add_row(*(Text(printable(cell)) for cell in row), style="bold" if index in table.marked else None)
    say(f"\n{table.title}", "bold")
    Console(width=None if sys.stdout.isatty() else 200).print(grid)
    if with_note and table.note:
        say(table.note, "dim")
