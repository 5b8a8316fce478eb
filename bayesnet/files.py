"""Write output so that a failure leaves what was there before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bayesnet.errors import BayesnetError

type PathLike = str | os.PathLike[str]

_OTHER_KINDS = {".yaml", ".yml", ".csv", ".tsv", ".py", ".json", ".pdf", ".xlsx", ".html", ".nc"}


def output_path(path: PathLike, what: str, suffix: str) -> Path:
    """Refuse a name that belongs to something else, so that a slip cannot overwrite a spec or its data."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in _OTHER_KINDS - {suffix}:
        raise BayesnetError(f"{path}: {what} is one file, whose name should end in {suffix}")
    return path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace their namesakes in `folder` once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".bayesnet-") as scratch:
        yield Path(scratch)
        written = sorted(Path(scratch).iterdir())
        if blocked := [each.name for each in written if (folder / each.name).is_dir()]:
            raise IsADirectoryError(21, "Is a directory", str(folder / blocked[0]))
        for each in written:
            each.replace(folder / each.name)


def require_new(path: Path) -> Path:
    if path.exists():
        raise BayesnetError(f"{path} is there already, and is left alone; name another file")
    return path


def write_whole(path: PathLike, content: str | bytes) -> Path:
    path = Path(path)
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def looks_like_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def write_table(path: PathLike, table: Any) -> Path:
    """A data frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if looks_like_formula(cell) else cell

    texts = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
    return write_whole(path, table.assign(**texts).rename(columns=as_text).to_csv(index=False))
