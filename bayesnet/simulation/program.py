"""How a simulator is called, and what tells one version of it from the next."""

import ast
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path

INPUTS_FILE = "inputs.json"
_PLACEHOLDER = re.compile(r"\{([^{}:\s][^{}:]*)(?::([-+ 0<>]?\d*(?:\.\d+)?[eEfgGd]?))?\}")
_INTERPRETERS = re.compile(
    r"(python[\d.]*|Rscript|(ba|z)?sh|julia|node|java|perl|octave|matlab|mpirun|mpiexec)(\.exe)?"
)
_LARGEST_TEXT = 10_000_000

type Value = int | float | str


def fingerprint(code: bytes) -> str:
    """A hash that survives a change of line ends, as on checking out under Windows."""
    return sha256(b"\n".join(code.splitlines())).hexdigest()


def placeholders(text: str) -> set[str]:
    return {found[1] for found in _PLACEHOLDER.finditer(text)}


def filled(text: str, values: Mapping[str, Value]) -> str:
    """Put values in place of {name} and {name:format}. Any other braces are the file's own."""

    def replacement(found: re.Match) -> str:
        value = values.get(found[1])
        if value is None:
            return found[0]
        return format(round(float(value)) if (found[2] or "").endswith("d") else value, found[2] or "")

    return _PLACEHOLDER.sub(replacement, text)


@dataclass(frozen=True)
class Program:
    folder: Path  # of the spec
    outputs: tuple[str, ...]
    timeout: float  # seconds
    python: tuple[str, str] | None = None  # the file and the function
    command: tuple[str, ...] = ()
    templates: Mapping[str, str] = field(default_factory=dict)  # each filled-in file's name, and its template
    files: tuple[str, ...] = ()  # copied into each run's folder
    result: str | None = None  # the file that holds the outputs, if they are not printed
    fixed: Mapping[str, Value] = field(default_factory=dict)
    version: str | None = None  # the user's word for when it has changed, in place of its files' hashes

    def _is_beside_spec(self, word: str) -> bool:
        made = (self.result, INPUTS_FILE, *self.templates, *(Path(each).name for each in self.files))
        with suppress(OSError):  # such as a whole script, given as one argument
            return word not in made and (self.folder / word).is_file()
        return False

    def arguments(self, values: Mapping[str, Value]) -> list[str]:
        """A run starts in its own folder, so files beside the spec are given by their whole paths."""
        special = {"inputs": INPUTS_FILE, "folder": str(self.folder)}
        return [
            str(self.folder / word) if self._is_beside_spec(word) else filled(word, special | dict(values))
            for word in self.command
        ]

    @property
    def call(self) -> dict:
        """All but its files that decides what a run gives."""
        how = self.version or [self.python and list(self.python), list(self.command), dict(self.templates), self.result]
        return {"how": how, "fixed": dict(self.fixed), "outputs": list(self.outputs)}

    def digests(self) -> dict[str, str]:
        """Of each of its files that is here."""
        if self.version:
            return {}
        names = [*filter(self._is_beside_spec, self.command), *self.templates.values(), *self.files]
        names += [word.partition("{folder}/")[2] for word in self.command if "{folder}/" in word]
        paths = {name: self.folder / name for name in (*names, *(self.python or ())[:1])}
        if self.command and _INTERPRETERS.fullmatch(Path(self.command[0]).name):
            paths.pop(self.command[0], None)
        elif self.command and self.command[0] not in paths and (installed := shutil.which(self.command[0])):
            paths[self.command[0]] = Path(installed)
        found, pending = {}, list(paths.items())
        while pending:
            name, path = pending.pop()
            if path.is_dir() and name.startswith(self.files):
                pending += [(f"{name}/{each.name}", each) for each in path.iterdir() if each.name != "__pycache__"]
            elif name not in found and path.is_file():
                found[name] = _digest(path)
                for each in with_imports(path)[1:]:
                    found[(Path(name).parent / each.relative_to(path.parent)).as_posix()] = _digest(each)
        return found


def _digest(path: Path) -> str:
    if path.stat().st_size < _LARGEST_TEXT:
        return fingerprint(path.read_bytes())
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def with_imports(path: Path) -> list[Path]:
    """A Python file, and those beside it that it imports, directly or through others."""
    found = [path]
    for each in found:
        beside = {folder / name for folder in (each.parent, path.parent) for name in _imported(each, folder)}
        found += sorted(beside.difference(found))
    return found


def _imported(path: Path, folder: Path) -> Iterator[str]:
    """The modules and packages in a folder that a Python file imports."""
    if path.suffix != ".py" or not path.is_file():
        return
    with suppress(SyntaxError, ValueError):  # running it will say so
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for module in [node.module] if getattr(node, "module", None) else [each.name for each in node.names]:  # type: ignore[union-attr]
                    top = str(module).split(".")[0]
                    if (folder / f"{top}.py").is_file():
                        yield f"{top}.py"
                    elif (folder / top).is_dir():
                        yield from (each.relative_to(folder).as_posix() for each in (folder / top).rglob("*.py"))
