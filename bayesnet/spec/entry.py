"""A place in a spec that can be read as a formula or a distribution, or blamed for a fault."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import getitem
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from bayesnet.errors import Fault, Location, suggestion
from bayesnet.spec.dimensions import Along
from bayesnet.spec.distribution import Distribution, is_distribution, parse_distribution
from bayesnet.spec.document import Document, Keys
from bayesnet.spec.formula import Formula, Name
from bayesnet.spec.parser import FormulaError, Source, parse_formula
from bayesnet.spec.schema import Described
from bayesnet.spec.states import spelling

_EXPECTED = {
    "string_type": "text", "int_type": "a whole number", "float_type": "a number", "bool_type": "true or false",
    "list_type": "a list", "dict_type": "a mapping", "model_type": "a mapping",
}  # fmt: skip


class Abandoned(Exception):
    """This node cannot be built. Its fault is already on the list."""


@dataclass(frozen=True)
class Scope:
    """Where names are looked up. All but the prefix is shared by a spec and its modules."""

    prefix: str = ""
    coords: set[str] = field(default_factory=set)
    members: dict[str, str] = field(default_factory=dict)  # inside a dynamic model, its own whole names
    # Every use of a name, to be checked once all nodes are known.
    references: list[tuple[str, Location, "Entry"]] = field(default_factory=list)
    hoisted: dict[str, tuple[Along, Location, "Entry"]] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    document: Document
    keys: Keys
    value: Any
    node: str | None = None
    section: str = ""
    scope: Scope = field(default_factory=Scope)

    def __getitem__(self, key: Any) -> "Entry":
        present = (
            key in self.value if isinstance(self.value, dict) else isinstance(self.value, list) and type(key) is int
        )
        return replace(self, keys=(*self.keys, key), value=self.value[key] if present else None)

    def __bool__(self) -> bool:
        return self.value is not None

    def children(self) -> Iterator[tuple[Any, "Entry"]]:
        keys = self.value if isinstance(self.value, dict) else range(len(self.value or ()))
        return ((key, self[key]) for key in keys)

    def one_or_more(self) -> list["Entry"]:
        return [child for _, child in self.children()] if isinstance(self.value, list | None) else [self]

    @property
    def as_typed(self) -> str:
        """A value as text, so that 010 and 1.50 stay as they were written."""
        return self.document.typed.get(self.keys, spelling(self.value))

    def replace_with(self, value: Any) -> None:
        """Change the document, as a saved fit is to hold it."""
        reduce(getitem, self.keys[:-1], self.document.data)[self.keys[-1]] = value

    @property
    def location(self) -> Location:
        return self.document.locate(self.keys)

    @property
    def key_location(self) -> Location:
        return self.document.locate(self.keys, key=True)

    def fault(self, message: str, location: Location | None = None) -> Abandoned:
        """List a fault. Raise the result where the node cannot be read any further."""
        if not any(
            self.keys[: len(keys)] == keys or keys[: len(self.keys)] == self.keys for keys in self.document.garbled
        ):
            self.document.faults.append(Fault(location or self.location, self.node, message))
        return Abandoned()

    def refer(self, name: str, location: Location | None = None) -> str:
        """The whole name of a node that is named here."""
        self.scope.references.append((self.qualified(name), location or self.location, self))
        return self.qualified(name)

    def qualified(self, name: str) -> str:
        return name if name in self.scope.coords else self.scope.members.get(name, f"{self.scope.prefix}{name}")

    @property
    def own_name(self) -> str:
        return str(self.node).rpartition(".")[2]

    def hoist(self, along: Along, location: Location) -> str:
        name = f"{self.node}.{along.function}_{len(self.scope.hoisted) + 1}"
        self.scope.hoisted[name] = along, location, self
        return name

    def _within(self, offset: int) -> Location:
        return self.document.locate_within(self.location, str(self.value), offset)

    def _parse[T](self, read: Callable[[Source], T]) -> T | None:
        def hoist(along: Along, offset: int) -> str:
            self._refer_all([along.argument, *along.settings.values()], {})
            return self.hoist(along, self._within(offset))

        try:
            return read(replace(Source.parse(str(self.value)), qualify=self.qualified, hoist=hoist))
        except FormulaError as error:
            self.fault(str(error), self._within(error.offset))
            return None

    def _refer_all(self, formulas: list[Any], own: dict[str, Formula]) -> None:
        for step in (step for formula in formulas for step in formula.steps):
            if isinstance(step, Name) and step.name not in own:
                self.scope.references.append((step.name, self._within(step.offset), self))

    def formula(self) -> Formula:
        """A fault gives a stand-in, so that the rest of the node is checked too."""
        if isinstance(self.value, bool | int | float):
            if self.value != self.value:
                self.fault("NaN is not a value; give a number")
            return Formula.of_number(self.value)
        if not isinstance(self.value, str):
            self.fault(f"expected a number or a formula, found {describe(self.value)}")
            return parse_formula("1")
        formula = self._parse(lambda source: source.formula(source.tree)) or parse_formula("1")
        self._refer_all([formula], {})
        return formula

    def holds_distribution(self) -> bool:
        try:
            return is_distribution(Source.parse(str(self.value)))
        except FormulaError:
            return False

    def distribution(self, own: dict[str, Formula] | None = None, *, partial: bool = False) -> Distribution:
        """`own` gives names that mean something only here. A `partial` one has only the arguments that are written."""
        own = {self.qualified(name): each for name, each in (own or {}).items()}
        distribution = self._parse(lambda source: parse_distribution(source, source.tree, partial))
        if distribution is None:
            raise Abandoned
        self._refer_all(distribution.expressions, own)
        return distribution.substitute(own) if own else distribution

    def exactly_one(self, *keys: str) -> str:
        present = [key for key in keys if self[key]]
        if len(present) != 1:
            found = f"; found {' and '.join(present)}" if present else ""
            raise self.fault(f"give one of {', '.join(keys)}{found}", self.key_location)
        return present[0]

    def forbid(self, *keys: str, because: str) -> None:
        for key in keys:
            if self[key]:
                self.fault(f"'{key}' {because}; remove it", self[key].key_location)

    def long_form(self, model: type[Described]) -> "Entry":
        """Check its keys and their types."""
        if self.value is None:
            raise self.fault("this node has no definition", self.key_location)
        entry = self
        if model.short_form and not isinstance(self.value, dict):
            entry = replace(self, value={model.short_form: self.value})
            for keys in [(), *((i,) for i in range(len(self.value) if isinstance(self.value, list) else 0))]:
                self.document.values_at[*self.keys, model.short_form, *keys] = self.document.locate((*self.keys, *keys))
        entry.validate(model)
        return entry

    def validate(self, model: type[BaseModel]) -> None:
        try:
            model.model_validate(self.value)
        except ValidationError as error:
            self._explain(error, model)
            raise Abandoned from None

    def _explain(self, error: ValidationError, model: type[BaseModel]) -> None:
        """One fault for each place, though pydantic reports each member of a union."""
        expected: dict[Keys, tuple[Entry, list[str]]] = {}
        blamed: list[Keys] = []
        for detail in error.errors():
            entry, owner = self, model
            for key in detail["loc"][: -1 if detail["type"] in ("missing", "extra_forbidden") else None]:
                if (isinstance(entry.value, dict) and key in entry.value) or isinstance(key, int):
                    entry = entry[key]
                    annotation = owner.model_fields[key].annotation if key in owner.model_fields else None
                    owner = next(_models_in(annotation), owner)
            key = detail["loc"][-1] if detail["loc"] else ""
            blamed.append((*entry.keys, key) if detail["type"] in ("missing", "extra_forbidden") else entry.keys)
            if detail["type"] == "missing":
                entry.fault(f"'{key}' is missing; add it", entry.key_location)
            elif detail["type"] == "extra_forbidden":
                known = [each.alias or name for name, each in owner.model_fields.items()]
                entry[key].fault(f"unknown key '{key}'; {suggestion(key, known)}", entry[key].key_location)
            else:
                words = _EXPECTED.get(detail["type"]) or detail["msg"].removeprefix("Input should be ")
                expected.setdefault(entry.keys, (entry, []))[1].append(words)
        for keys, (entry, options) in expected.items():
            if not any(len(other) > len(keys) and other[: len(keys)] == keys for other in blamed):
                options = [each for each in options if each != "a whole number" or "a number" not in options]
                entry.fault(f"expected {' or '.join(dict.fromkeys(options))}, found {describe(entry.value)}")


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if hasattr(annotation, "model_fields"):
        yield annotation
    for member in get_args(annotation):
        yield from _models_in(member)


def describe(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    return "nothing" if value is None else f"'{spelling(value)}'"
