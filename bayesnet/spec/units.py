"""Check the units that a spec gives. A node without one is not checked, and a bare number may be any factor."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from bayesnet.errors import Fault
from bayesnet.spec.borrowed import Quantile
from bayesnet.spec.dimensions import Along
from bayesnet.spec.draft import Draft
from bayesnet.spec.formula import Call, Expression, Formula, Leaf, Name
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Distributed, Node
from bayesnet.spec.states import Table
from bayesnet.spec.system import Stock, series_of

type Unit = Mapping[str, float] | None  # the power of each unit as it was written; None where it is not known

_ALIKE = ("+", "-", "%", "min", "max", "clip", "absolute_loss", "quantile_loss")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_SAME = ("negative", "abs", "round", "floor", "ceil")
_IN_THE_OUTCOMES_UNITS = {"mu", "sigma", "lower", "upper", "mode", "c"}
_ON_OTHER_SCALES = ("LogNormal", "LogitNormal", "HurdleLogNormal", "OrderedProbit")
_PERCENT = re.compile(r"%|per ?cent|pct", re.I)
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY"}
_MULTIPLES = {
    "k": 1e3,
    "thousand": 1e3,
    "m": 1e6,
    "mm": 1e6,
    "mn": 1e6,
    "million": 1e6,
    "b": 1e9,
    "bn": 1e9,
    "billion": 1e9,
    "tn": 1e12,
    "trillion": 1e12,
}
_CODES = "USD|EUR|GBP|JPY|CHF|SEK|NOK|DKK|PLN|CAD|AUD|NZD|CNY|INR|BRL|ZAR"
_MONEY = r"[$€£¥]|(?<![A-Z])(?!BTU)[A-Z]{3}(?![A-Z])" + f"|{_CODES}"  # only the codes may touch capitals, as in MEUR
_MULTIPLE = f"(?i:{'|'.join(_MULTIPLES)})"


class Mismatch(Exception):
    def __init__(self, message: str, is_sure: bool) -> None:
        super().__init__(message)
        self.is_sure = is_sure


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _as_amount(found: re.Match) -> str:
    money, multiple = found[1] or found[4], (found[2] or found[3]).lower()
    is_length = multiple in ("m", "mm") and money not in (*_CURRENCIES, *_CODES.split("|"))  # as in mm AOD
    return found[0] if is_length else f" {_MULTIPLES[multiple]} {money} "


def _in_figures(text: str) -> str:
    """With each multiple as a number, ahead of its currency so that `per` divides by both."""
    text = re.sub(r"(?<=\d)[, '’](?=\d{3}(?!\d))", "", text)
    text = re.sub(r"(?<![\d.])[,'’]?((?:000)+)s?\b", r" 1\1 ", text)  # as in £000
    text = re.sub(r"(?<=\d)k\b", "000", text)
    text = re.sub(
        r"\b(thousand|million|billion|trillion)s?\b", lambda m: f" {_MULTIPLES[m[1].lower()]} ", text, flags=re.I
    )
    # Beside money, m is a million, unless it has a power as in USD m^-2.
    text = re.sub(
        rf"(?<![^\W\d])({_MONEY}) ?({_MULTIPLE})\b(?!\s*(?:\^|\*\*|⁻|-\d))|\b({_MULTIPLE}) ?({_MONEY})(?![^\W\d])",
        _as_amount,
        re.sub(r"US\$", "$", text),
    )
    text = re.sub("[$€£¥]", lambda m: f" {_CURRENCIES[m[0]]} ", text)
    return re.sub(r"\b([A-Z]{3})\s+(\d[\d.]*)(?!\w)", r"\2 \1", text)


@cache
def _quantity(text: str) -> Any:
    """Money and other words that pint does not know each count as a dimension of their own."""
    registry, text = _registry(), _in_figures(text)
    text = re.sub(
        r"(?<=[a-zA-Z]{2})([23])\b|(?<=\bm)([23])\b",
        lambda m: f"**{m[0]}",
        re.sub(r"\s(a|an|each|per)\s", " / ", f" {text} "),
    )
    text = re.sub(r"/\s*(\d[\d.e+]*\s+[^\W\d]\w*)", r"/ (\1)", text).replace("%", " percent ").strip()
    if len(text) > 100 or re.search(r"(\*\*|\^)[\s(+-]*(\d{3}|[\d.]+[\s)]*(\*\*|\^))", text):
        raise ValueError("too large a power")
    for word in set(re.findall(r"(?<![\d°])[^\W\d]\w*", re.sub("[²³⁻¹]", " ", text))):
        if word not in registry and word.removesuffix("s") not in registry:
            singular = word.removesuffix("s") if len(word) > 3 else word
            registry.define(f"{singular} = [own_{singular}]")
    if text.replace("°", "deg") in ("degC", "degF", "celsius", "fahrenheit"):
        return registry.Quantity(1, f"delta_{text.replace('°', 'deg')}")
    return registry.Quantity(1) * registry.parse_expression(f"1 {text}" if text.startswith("/") else text)


def shown(unit: Mapping[str, float]) -> str:
    powers = [
        (f"({text})" if " " in text and len(unit) > 1 else text) + f"^{power:g}" * (power != 1)
        for text, power in unit.items()
    ]
    return " × ".join(powers) or "no unit"


def require_alike(found: Unit, wanted: Unit, what: str, other: str) -> None:
    if found is None or wanted is None or found == wanted:
        return
    both = f"{what} is in {shown(found)}, but {other} is in {shown(wanted)}"
    try:
        ratio = _registry().Quantity(1.0)
        for text, power in _product(found, wanted, -1).items():
            ratio = ratio * _quantity(text) ** power
        if not (ratio := ratio.to_base_units()).magnitude:
            raise ValueError("a unit of no size")
    except Exception:  # pint raises many kinds on free text
        raise Mismatch(f"{both}, and these could not be compared; write them alike", is_sure=False) from None
    if dimensions := list(ratio.dimensionality):
        own = [each[5:-1] for each in dimensions if each.startswith("[own_")]
        are_currencies = len(own) == 2 and all(re.fullmatch("[A-Z]{3}", each) for each in own)
        raise Mismatch(f"{both}, and no fixed factor converts between them", is_sure=not own or are_currencies)
    is_temperature = [bool(re.search(r"°|deg[CF]|celsius|fahrenheit", shown(each))) for each in (found, wanted)]
    if (
        len(found) == len(wanted) == 1
        and any(is_temperature)
        and (not all(is_temperature) or abs(ratio.magnitude - 1) > 1e-9)
    ):
        raise Mismatch(
            f"{both}; convert it, minding the zero of each scale, in a submodel that has the new unit", is_sure=True
        )
    if abs(ratio.magnitude - 1) > 1e-9:
        raise Mismatch(f"{both}; multiply it by {ratio.magnitude:.9g}", is_sure=True)


def _product(a: Mapping[str, float], b: Mapping[str, float], power: float) -> Mapping[str, float]:
    total: Any = Counter(a)
    total.update({text: power * each for text, each in b.items()})
    return {text: each for text, each in total.items() if each}


def _common(units: list[Unit], what: str) -> Unit:
    known = [each for each in units if each is not None]
    for each in known[1:]:
        require_alike(each, known[0], f"one term of {what}", "another")
    return known[0] if known else None


def unit_of(expression: Expression, units: Mapping[str, Unit]) -> Unit:
    if isinstance(expression, Table):
        return _common([unit_of(each, units) for each in expression.formulas], "the table")
    if isinstance(expression, Along):
        own = unit_of(expression.argument, units)
        return None if expression.function == "integral" else own
    if not isinstance(expression, Formula):
        return None

    def on_leaf(leaf: Leaf) -> tuple[Unit, float | None]:
        return units.get(leaf.name) if isinstance(leaf, Name) else None, leaf if isinstance(leaf, float) else None

    def on_call(call: Call, arguments: list[tuple[Unit, float | None]]) -> tuple[Unit, None]:
        found, function = [each for each, _ in arguments], call.function.split()[0]
        first, second = found[0], found[-1]
        in_percent = any(each and [*each.values()] == [1] and _PERCENT.match(next(iter(each))) for each in found)
        if function in ("+", "-") and in_percent and any(number == 1 for _, number in arguments):
            raise Mismatch(f"'{expression.text}' takes a percentage for a fraction; divide that by 100", is_sure=True)
        if function in _ALIKE or function == "if":
            compared = found[1:] if function == "if" else found[:2] if function.endswith("loss") else found
            return _common(compared, f"'{expression.text}'"), None
        if function in _COMPARISONS:
            _common(found, f"'{expression.text}'")
            return {}, None
        if function in ("*", "/") and first is not None and second is not None:
            return _product(first, second, 1 if function == "*" else -1), None
        if first is not None and (power := {"sqrt": 0.5, "**": arguments[-1][1]}.get(function)):
            return _product({}, first, power), None
        return first if function in _SAME else None, None

    # A result with no unit left is a ratio, which may well be given any name.
    return expression.fold(on_leaf, on_call)[0] or None


def _check_node(draft: Draft, node: Node, units: dict[str, Unit]) -> None:
    declared: Unit = {node.unit.strip(): 1} if node.unit else None
    units[node.name], expression = declared, getattr(node, "expression", None)
    distribution = (
        node.distribution
        if isinstance(node, Distributed)
        else expression.distribution
        if isinstance(expression, Quantile)
        else None
    )
    if distribution and distribution.name not in _ON_OTHER_SCALES:
        for key in (each for each in distribution.arguments if each in _IN_THE_OUTCOMES_UNITS):
            if isinstance(argument := distribution.arguments[key], Formula):
                found = unit_of(argument, units)
                require_alike(found, units[node.name], f"'{argument.text}'", f"'{node.name}'")
                units[node.name] = units[node.name] or found
    elif isinstance(node, Computed):
        series = series_of(node)
        found = unit_of(series.system.members[series.member].expression if series else node.expression, units)
        if series and isinstance(stock := series.system.members[series.member], Stock):
            unit_of(stock.change, units)  # for the terms of a rate that do not agree
        what = f"'{node.definition}'" if len(node.definition) < 60 else "its formula"
        require_alike(
            found, declared, what, f"the input '{node.name}'" if node.name in draft.wired else f"'{node.name}'"
        )
        units[node.name] = declared or found
    if chance := getattr(node, "of_chance", None):
        require_alike(declared, units.get(chance), "this measurement", f"'{chance}'")
    entry = draft.declared.get(getattr(getattr(node, "simulator", None), "name", node.name))
    inputs = getattr(node, "arguments", None) or getattr(expression, "inputs", {})
    for name, wanted in entry["units"].children() if entry else ():
        if name not in inputs:
            raise Mismatch(f"'{name}' under 'units' is not one of its inputs", is_sure=True)
        require_alike(
            unit_of(inputs[name], units),
            {str(wanted.value).strip(): 1},
            f"'{inputs[name].text}'",
            f"the input '{name}'",
        )


def check(draft: Draft, spec: Spec) -> Iterator[Fault]:
    # The members of a dynamic model read each other in any order.
    units: dict[str, Unit] = {
        name: {node.unit.strip(): 1} for name, node in spec.nodes.items() if node.unit and series_of(node)
    }
    for node in spec.upstream(spec.nodes):
        try:
            _check_node(draft, node, units)
        except Mismatch as mismatch:
            fault = Fault(node.location, node.owner or node.name, str(mismatch))
            if mismatch.is_sure:
                yield fault
            else:
                draft.warnings.append(fault)
