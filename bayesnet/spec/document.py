"""A spec as plain data, with the line and column of every key and value."""

import datetime as dt
import posixpath
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from hashlib import file_digest
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from bayesnet.errors import Fault, Location, SpecError

type Keys = tuple[Any, ...]

MOST_VALUES, DEEPEST = 2_000_000, 60


@dataclass
class Document:
    data: Any
    name: str
    folder: Path
    faults: list[Fault] = field(default_factory=list)
    values_at: dict[Keys, Location] = field(default_factory=dict)
    keys_at: dict[Keys, Location] = field(default_factory=dict)
    garbled: list[Keys] = field(default_factory=list)  # further faults below these would only mislead
    code_digests: dict[str, str] = field(default_factory=dict)  # of each Python file that the spec names
    lines: list[str] = field(default_factory=list)
    typed: dict[Keys, str] = field(default_factory=dict)  # the text of each value that YAML took for something else
    is_stored: bool = False  # in a saved fit, whose files need no longer be there
    is_excerpt: bool = False  # of the data, which is too little to take defaults from
    input_digests: dict[str, str] = field(default_factory=dict)  # of every file that was read
    interfaces: dict[str, dict] = field(default_factory=dict)  # of each PyMC module, once its code has been run
    prefix: PurePosixPath = field(default_factory=PurePosixPath)  # a module's folder, from that of the outermost spec

    def key_of(self, file: str) -> str:
        """A file's name among the digests."""
        return posixpath.normpath(self.prefix / Path(file).as_posix())

    def note_input(self, file: str) -> None:
        if self.key_of(file) not in self.input_digests:
            with (self.folder / file).open("rb") as opened:
                self.input_digests[self.key_of(file)] = file_digest(opened, "sha256").hexdigest()

    def adopt(self, module: "Document", file: str) -> "Document":
        """A module's document, sharing this one's faults and digests."""
        self.faults += module.faults
        self.note_input(file)
        own = {
            key: getattr(module, key)
            for key in ("data", "name", "folder", "values_at", "keys_at", "garbled", "lines", "typed")
        }
        return replace(self, prefix=self.prefix / Path(file).parent.as_posix(), **own).moved()

    def within(self, keys: Keys, data: dict) -> "Document":
        """The same for a module that is written out at `keys`."""

        def below[T](places: Mapping[Keys, T]) -> dict[Keys, T]:
            return {each[len(keys) :]: value for each, value in places.items() if each[: len(keys)] == keys}

        places = {(): self.locate(keys)} | below(self.values_at)
        return replace(
            self, data=data, values_at=places, keys_at=below(self.keys_at), garbled=[], typed=below(self.typed)
        ).moved()

    def moved(self) -> "Document":
        """With its paths relative to its `folder` key, if it has one."""
        step = self.data.get("folder") if isinstance(self.data, dict) else None
        if isinstance(step, str) and step.isprintable():
            self.folder, self.prefix = (self.folder / step).resolve(), self.prefix / step
        return self

    def outermost(self) -> "Document":
        """Read from its `folder`, which then has done its work."""
        self.moved()
        self.prefix = PurePosixPath()
        if isinstance(self.data, dict) and isinstance(self.data.get("folder"), str):
            del self.data["folder"]
        return self

    def again(self, **sections: Any) -> "Document":
        """A copy to be read afresh, with some sections replaced. It holds its tables, so it needs no file."""
        data = deepcopy(self.data) | {key: _plain(each) for key, each in sections.items()}
        return replace(
            self,
            data=data,
            faults=[],
            values_at=dict(self.values_at),
            code_digests=dict(self.code_digests),
            is_stored=True,
        )

    def locate_within(self, start: Location, text: str, offset: int) -> Location:
        """The place of a character of a value, which YAML may have folded from several lines."""
        ahead = len("".join(text.strip()[:offset].split()))
        for number, line in enumerate(self.lines[start.line - 1 :] if start.line else (), start=start.line):
            column = start.column - 1 if number == start.line else 0
            if number > start.line or line[column : column + 1] not in (">", "|"):
                printed = [at for at in range(column, len(line)) if not line[at].isspace()]
                if ahead < len(printed):
                    return Location(start.file, number, printed[ahead] + 1)
                ahead -= len(printed)
        return start

    def locate(self, keys: Keys, *, key: bool = False) -> Location:
        if key and keys in self.keys_at:
            return self.keys_at[keys]
        places = (self.values_at.get(keys[:length]) for length in range(len(keys), -1, -1))
        return next(filter(None, places), Location(self.name))


def document_of(data: Any, folder: Path, name: str = "spec") -> Document:
    return Document(_plain(data), name, folder)


def _plain(data: Any) -> Any:
    """A copy in lists and dicts, also of arrays, series and data frames."""
    budget = count(MOST_VALUES, -1)

    def plain(value: Any, depth: int) -> Any:
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, dt.date):
            return None if value != value else value.isoformat().removesuffix("T00:00:00")
        if type(value).__name__ == "NAType":
            return None
        if depth > DEEPEST or next(budget) < 0 or (isinstance(value, range) and len(value) > MOST_VALUES):
            raise SpecError([Fault(Location("spec"), None, "the spec is too deep or too large")])
        if hasattr(value, "columns") and any(getattr(getattr(value, "index", None), "names", ())):
            value = value.reset_index()
        if isinstance(value, Mapping) or hasattr(value, "columns"):
            return {plain(key, depth + 1): plain(each, depth + 1) for key, each in value.items()}
        if getattr(getattr(value, "index", None), "name", None):  # a series with named labels
            return plain(value.to_dict(), depth)
        if hasattr(value, "tolist"):
            return plain(
                (
                    value.astype("datetime64[us]") if str(getattr(value, "dtype", "")).endswith("[ns]") else value
                ).tolist(),
                depth,
            )
        if isinstance(value, list | tuple | range):
            return [plain(each, depth + 1) for each in value]
        return float(value) if isinstance(value, Decimal) else str(value) if isinstance(value, Path) else value

    return plain(data, 0)
