"""Read a YAML file into a document, and say what is wrong with one that is not valid."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml import nodes as yaml_nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from bayesnet.errors import Fault, Location, SpecError
from bayesnet.spec.document import DEEPEST, MOST_VALUES, Document, Keys

MOST_BYTES = 5_000_000
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_SYNTAX_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "'`'": "remove the ``` lines around the spec",
    "mapping values are not allowed": "check the indentation, and quote any text that holds ': '",
    "while scanning an alias": "quote a formula that starts with *",
    "found '<scalar>'": "check the indentation, and wrap a formula that starts with a quoted label in brackets",
}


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
        if re.search(rb"(?:[\[{]\s*){%d}" % DEEPEST, content := path.read_bytes()):
            raise RecursionError
        root = yaml.compose(content)
        if _expanded_size(root, {}) > MOST_VALUES:
            raise stop(f"the spec has more than {MOST_VALUES:,} values once its aliases are expanded")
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
        raise stop(f"the spec is nested more than {DEEPEST} deep") from None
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
        if len(keys) > DEEPEST:
            raise SpecError([self.fault(node, keys, f"the spec is nested more than {DEEPEST} deep")])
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
