"""YAML as plain data, with the line and column of every key and value."""

import datetime as dt
import posixpath
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from hashlib import file_digest
from itertools import count, pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml import nodes as yaml_nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from bayesnet.errors import Fault, Location, SpecError

type Keys = tuple[Any, ...]

MOST_BYTES, _MOST_VALUES, _DEEPEST = 5_000_000, 2_000_000, 60
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_SYNTAX_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "'`'": "remove the ``` lines around the spec",
    "mapping values are not allowed": "check the indentation, and quote any text that holds ': '",
    "while scanning an alias": "quote a formula that starts with *",
    "found '<scalar>'": "check the indentation, and wrap a formula that starts with a quoted label in brackets",
}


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
    budget = count(_MOST_VALUES, -1)

    def plain(value: Any, depth: int) -> Any:
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, dt.date):
            return None if value != value else value.isoformat().removesuffix("T00:00:00")
        if type(value).__name__ == "NAType":
            return None
        if depth > _DEEPEST or next(budget) < 0 or (isinstance(value, range) and len(value) > _MOST_VALUES):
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


def _expanded_size(node: yaml_nodes.Node | None, sizes: dict[int, float]) -> float:
    if not isinstance(node, yaml_nodes.CollectionNode):
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = float("inf")  # if it holds itself
        members = [each for item in node.value for each in (item if isinstance(item, tuple) else [item])]
        sizes[id(node)] = 1 + sum(_expanded_size(each, sizes) for each in members)
    return sizes[id(node)]


def read_document(path: Path) -> Document:
    def stop(message: str, line: int = 0, column: int = 0) -> SpecError:
        return SpecError([Fault(Location(str(path), line, column), None, message)])

    yaml = YAML(typ="safe", pure=True)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise stop(f"a spec has at most {MOST_BYTES:,} bytes; move its data to files of their own")
        # The scanner would take minutes over brackets that the parser is going to refuse.
        if re.search(rb"(?:[\[{]\s*){%d}" % _DEEPEST, content := path.read_bytes()):
            raise RecursionError
        root = yaml.compose(content)
        if _expanded_size(root, {}) > _MOST_VALUES:
            raise stop(f"the spec has more than {_MOST_VALUES:,} values once its aliases are expanded")
    except OSError as error:
        raise stop(f"cannot read the spec: {error.strerror}") from None
    except MarkedYAMLError as error:
        hint = next(
            (hint for sign, hint in _SYNTAX_HINTS.items() if sign in str(error)), "check indentation and brackets"
        )
        mark = error.problem_mark
        if any("\xa0".encode() in line for line in content.splitlines()[max(mark.line - 1, 0) : mark.line + 1]):
            hint = "a no-break space stands here or just above; type a plain one"
        raise stop(f"this is not valid YAML: {error.problem}; {hint}", mark.line + 1, mark.column + 1) from None
    except YAMLError as error:
        raise stop(f"this is not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8") from None
    except RecursionError:
        raise stop(f"the spec is nested more than {_DEEPEST} deep") from None
    if root is None:
        raise stop("the spec is empty; begin with a section such as 'parameters:'", 1, 1)
    document = Document(None, str(path), path.resolve().parent)
    document.lines = content.decode("utf-8", "replace").lstrip("\ufeff").splitlines()
    document.data = _Converter(yaml, document).convert(root, ())
    return document


@dataclass
class _Converter:
    yaml: YAML
    document: Document

    def place(self, node: yaml_nodes.Node) -> Location:
        quoted = getattr(node, "style", None) in ("'", '"')
        return Location(self.document.name, node.start_mark.line + 1, node.start_mark.column + 1 + quoted)

    def fault(self, node: yaml_nodes.Node, keys: Keys, message: str) -> Fault:
        fault = Fault(self.place(node), str(keys[1]) if len(keys) > 1 else None, message)
        self.document.faults.append(fault)
        self.document.garbled.append(keys)
        return fault

    def convert(self, node: yaml_nodes.Node, keys: Keys) -> Any:
        self.document.values_at[keys] = self.place(node)
        if len(keys) > _DEEPEST:
            raise SpecError([self.fault(node, keys, f"the spec is nested more than {_DEEPEST} deep")])
        if isinstance(node, yaml_nodes.MappingNode):
            return self.mapping(node, keys)
        if isinstance(node, yaml_nodes.SequenceNode):
            if node.flow_style:
                self.check_commas(node.value, keys)
            return [self.convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(value := self.scalar(node, keys), str):
            self.document.typed[keys] = node.value
        return value

    def scalar(self, node: yaml_nodes.Node, keys: Keys) -> Any:
        if not isinstance(node, yaml_nodes.ScalarNode) or not str(node.tag).startswith("tag:yaml.org,2002:"):
            raise SpecError([self.fault(node, keys, "expected plain text here; quote it")])
        try:
            return self.yaml.constructor.construct_object(node) if str(node.tag) in _TYPED_TAGS else node.value
        except (ValueError, KeyError, IndexError):
            return node.value

    def mapping(self, node: yaml_nodes.MappingNode, keys: Keys) -> dict:
        own: dict = {}
        merged: dict = {}
        if node.flow_style:
            self.check_commas([part for pair in node.value for part in pair], keys)
        for key_node, value_node in node.value:
            key = self.scalar(key_node, keys)
            if key == "<<":
                for base in value_node.value if isinstance(value_node, yaml_nodes.SequenceNode) else [value_node]:
                    if not isinstance(base, yaml_nodes.MappingNode):
                        raise SpecError([self.fault(base, keys, "'<<' merges mappings only")])
                    merged = self.convert(base, (*keys, key)) | merged
            elif key in own:
                first = self.document.keys_at[*keys, key].line
                message = f"'{key}' was already given on line {first}; merge the two, or rename one"
                self.document.faults.append(Fault(self.place(key_node), None, message))
            else:
                self.document.keys_at[*keys, key] = self.place(key_node)
                own[key] = self.convert(value_node, (*keys, key))
        return merged | own

    def check_commas(self, items: list[yaml_nodes.Node], keys: Keys) -> None:
        """Inside [] and {}, YAML splits at every comma, also one that was meant as part of a value."""
        plain = [item for item in items if isinstance(item, yaml_nodes.ScalarNode) and not item.style]
        for item in plain:
            if item.value.count("(") > item.value.count(")"):
                self.fault(item, keys, f"YAML cut '{item.value}' at a comma; inside {{}} or [], put it in quotes")
                return
        gaps = [(a, b, b.start_mark.index - a.end_mark.index) for a, b in pairwise(items)]
        spaced = any(gap > 1 for *_, gap in gaps)
        for a, b, gap in gaps:
            joined = (
                f"{a.value},{b.value}" if gap == 1 and isinstance(a.value, str) and isinstance(b.value, str) else ""
            )
            if re.search(r"\d,0\d+$", joined) or (spaced and re.fullmatch(r"-?\d+,\d+(\.\d+)?", joined)):
                message = (
                    f"YAML reads '{joined}' as two values; write a number with no comma, and a space after each comma"
                )
                self.fault(a, keys, message)
                return
