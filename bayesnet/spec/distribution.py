"""A distribution as a spec gives it: a family, with formulas for its arguments."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.errors import listing, suggestion
from bayesnet.spec.families import FAMILIES, PROBABILITIES, Domain, Family
from bayesnet.spec.formula import Expression, Formula
from bayesnet.spec.laws import Law
from bayesnet.spec.parser import Source, combine, parse_formula

type Argument = Any  # an Expression, a Distribution, or a tuple of either


@dataclass(frozen=True)
class Distribution:
    name: str
    arguments: Mapping[str, Argument]
    text: str

    @classmethod
    def of(cls, name: str, **arguments: Argument) -> "Distribution":
        shown = ", ".join(f"{key}={getattr(value, 'text', '...')}" for key, value in arguments.items())
        return cls(name, arguments, f"{name}({shown})")

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    def _parts(self) -> Iterator[Any]:
        for argument in self.arguments.values():
            yield from argument if isinstance(argument, tuple) else [argument]

    @property
    def _inner(self) -> list["Distribution"]:
        return [part for part in self._parts() if isinstance(part, Distribution)]

    @property
    def expressions(self) -> list[Expression]:
        return [e for part in self._parts() for e in (part.expressions if isinstance(part, Distribution) else [part])]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self._parts() for name in part.names))

    @property
    def discrete(self) -> bool:
        return all(inner.discrete for inner in self._inner) if self._inner else self.family.discrete

    @property
    def outcomes(self) -> int | None:
        """How many values it has, where they are 0, 1, ... and the spec itself says how many."""
        if self.name == "Categorical":
            return len(self.arguments["p"])
        if "cutpoints" in self.arguments:
            return len(self.arguments["cutpoints"]) + 1
        return 2 if self.name == "Bernoulli" else None

    def substitute(self, formulas: Mapping[str, Formula]) -> "Distribution":
        def each(argument: Argument) -> Argument:
            return tuple(map(each, argument)) if isinstance(argument, tuple) else argument.substitute(formulas)

        return Distribution(self.name, {key: each(value) for key, value in self.arguments.items()}, self.text)

    def swapped(self, old: "Distribution", new: "Distribution") -> "Distribution":
        """With another in the place of `old`, which is this one or lies inside its limits."""
        if self is old:
            return new
        return Distribution.of(self.name, **{**self.arguments, "dist": self.arguments["dist"].swapped(old, new)})

    def filled(self, xp: Backend, values: Mapping[str, Array], make: Callable[..., Any]) -> dict[str, Any]:
        """The value of each argument. `make(name, **arguments)` builds the distributions among them."""

        def fill(argument: Argument) -> Any:
            if isinstance(argument, tuple):
                return [fill(each) for each in argument]
            if isinstance(argument, Distribution):
                return make(argument.name, **argument.filled(xp, values, make))
            return argument.evaluate(xp, values)

        return {key: fill(argument) for key, argument in self.arguments.items()}

    def law(self, values: Mapping[str, Array]) -> Law:
        return self.family.law(**self.filled(NUMPY, values, lambda name, **arguments: FAMILIES[name].law(**arguments)))

    def support(self, known: Mapping[str, Array]) -> tuple[Array, Array]:
        """Limits on its values, as far as the `known` nodes settle them."""

        def limit(bound: float | str, widest: float) -> Array:
            value = _settle(self.arguments[bound], known) if isinstance(bound, str) else bound
            return widest if value is None else value

        lower, upper = limit(self.family.support[0], -np.inf), limit(self.family.support[1], np.inf)
        if "dist" in self.arguments:
            inner_lower, inner_upper = self.arguments["dist"].support(known)
            return np.maximum(lower, inner_lower), np.minimum(upper, inner_upper)
        return lower, self.outcomes - 1 if self.outcomes else upper

    def complaints(self, known: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
        """What is wrong with the arguments that the `known` nodes settle, and in which of their elements."""
        settled = {}
        for key, domain in self.family.arguments.items():
            if domain.is_distribution:
                continue
            values = [
                _settle(each, known) for each in (self.arguments[key] if domain.is_list else [self.arguments[key]])
            ]
            for value in values:
                if value is not None and (wrong := ~domain.holds(value)).any():
                    yield f"{key} of {self.name} must be {domain.words}, but is {value[wrong].flat[0]:g}", wrong
            if any(value is None for value in values):
                continue
            settled[key] = values[0]
            if domain is PROBABILITIES and (wrong := np.asarray(abs(sum(values) - 1) > 1e-6)).any():
                yield f"probabilities must add up to 1, but add up to {np.asarray(sum(values))[wrong].flat[0]:g}", wrong
        if self.family.requires:
            holds = _settle(parse_formula(self.family.requires), settled)
            if holds is not None and not holds.all():
                yield f"{self.name}({', '.join(self.family.arguments)}) needs {self.family.requires}", holds == 0
        for inner in self._inner:
            yield from inner.complaints(known)


STANDARD_NORMAL = Distribution.of("Normal", mu=Formula.of_number(0), sigma=Formula.of_number(1))


def _settle(expression: Expression, known: Mapping[str, Array]) -> Any:
    return np.asarray(expression.evaluate(NUMPY, known)) if all(name in known for name in expression.names) else None


def is_distribution(source: Source) -> bool:
    """Distributions are capitalised, and functions are not."""
    return isinstance(source.tree, ast.Call) and ast.unparse(source.tree.func).split(".")[-1][0].isupper()


def parse_distribution(source: Source, call: ast.expr, partial: bool = False) -> Distribution:
    if partial and isinstance(call, ast.Name):
        call = ast.copy_location(ast.Call(call, [], []), call)
    if isinstance(call, ast.Name) and call.id in FAMILIES:
        raise source.error(call, f"give the arguments of {call.id}, or set it by 'mean' and 'sd' or by 'quantiles'")
    if not isinstance(call, ast.Call):
        raise source.error(
            call, f"expected a distribution such as Normal(mu=0, sigma=1), found '{source.segment(call)}'"
        )
    name = source.segment(call.func)
    if name in ("Flat", "HalfFlat"):
        raise source.error(call, f"{name} cannot be drawn from; give a wide but proper distribution")
    if name not in FAMILIES:
        raise source.error(call, f"unknown distribution '{name}'; {suggestion(name, FAMILIES)}")
    family = FAMILIES[name]
    usage = f"write {name}({', '.join(f'{key}=...' for key in family.arguments)})"
    domains = {key: domain for other in family.alternatives for key, domain in other.arguments.items()}
    domains |= family.arguments

    if len(call.args) > len(family.arguments):
        raise source.error(call, f"too many arguments; {usage}")
    given = dict(zip(family.arguments, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg not in domains:
            raise source.error(keyword, f"{name} has no argument '{keyword.arg}'; {usage}")
        if keyword.arg in given:
            raise source.error(keyword, f"'{keyword.arg}' is given twice; {usage}")
        given[keyword.arg] = keyword.value
    arguments = {
        key: _parse_argument(source, node, key, domains[key])
        for key, node in given.items()
        if not (isinstance(node, ast.Constant) and node.value is None)
    }

    for other in family.alternatives:
        if other.arguments.keys() <= arguments.keys() and not other.gives.keys() & arguments.keys():
            formulas = {key: arguments.pop(key) for key in other.arguments}
            arguments |= {key: combine(template, **formulas) for key, template in other.gives.items()}
    if extra := arguments.keys() - family.arguments.keys():
        raise source.error(call, f"{listing(sorted(extra))} cannot be combined with the other arguments; {usage}")
    if partial:
        return Distribution(name, arguments, source.segment(call))
    arguments = {key: Formula.of_number(value) for key, value in family.defaults.items()} | arguments
    if missing := [key for key in family.arguments if key not in arguments]:
        raise source.error(call, f"{name} needs {listing(missing)}; {usage}")
    if len({len(each) for each in arguments.values() if isinstance(each, tuple)}) > 1:
        raise source.error(call, f"the lists of {name} must have the same length")
    return Distribution(name, {key: arguments[key] for key in family.arguments}, source.segment(call))


def _parse_argument(source: Source, node: ast.expr, key: str, domain: Domain) -> Argument:
    def one(each: ast.expr) -> Argument:
        return parse_distribution(source, each) if domain.is_distribution else source.formula(each)

    if not domain.is_list:
        return one(node)
    if not isinstance(node, ast.List | ast.Tuple) or not node.elts:
        raise source.error(node, f"{key} must be a list, such as [a, b]")
    return tuple(map(one, node.elts))
