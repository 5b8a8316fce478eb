"""Utilities, losses and constraints."""

from dataclasses import replace

from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Call, Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Constraint, Criterion, Risk, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.sections.computed import read_expression

_SETTINGS = {"exponential": ("tolerance",), "logarithmic": ("wealth",), "power": ("aversion", "wealth")}


def build(draft: Draft, entry: Entry, role: Role) -> None:
    form = entry.exactly_one("formula", "table", "attributes")
    expression = _weighted(entry["attributes"], role) if form == "attributes" else read_expression(draft, entry, form)
    if entry.scope.prefix:  # what a module values is only a quantity to the spec that uses it
        draft.add(Computed, entry, Role.SUBMODEL, expression=expression)
        return
    risk = _risk(draft, entry["risk"]) if entry["risk"] else None
    draft.add(Criterion, entry, role, expression=expression, risk=risk)


def _weighted(attributes: Entry, role: Role) -> Formula:
    """Each attribute runs from 0 at its worst to 1 at its best, and for a loss the other way."""
    if not attributes.value:
        raise attributes.fault("give at least one attribute")
    total, texts = Formula.of_number(0), []
    zero, one = ("worst", "best") if role is Role.UTILITY else ("best", "worst")
    for name, each in attributes.children():
        value = Formula.of_name(each.refer(name, each.key_location))
        if each["worst"].value == each["best"].value:
            each.fault("'worst' and 'best' must differ")
        weight, low, high = (each[key].formula() for key in ("weight", zero, one))
        total = combine("total + w * (x - low) / (high - low)", total=total, w=weight, x=value, low=low, high=high)
        texts.append(f"{weight.text} × {name} (from {low.text} to {high.text})")
    return replace(total, text=" + ".join(texts))


def _risk(draft: Draft, entry: Entry) -> Risk:
    attitude = entry["attitude"].value
    needed = _SETTINGS[attitude]
    entry.forbid(
        *{"tolerance", "wealth", "aversion"}.difference(needed), because=f"does not apply to the {attitude} attitude"
    )
    if missing := [key for key in needed if not entry[key]]:
        raise entry.fault(f"the {attitude} attitude needs '{missing[0]}'; add it")
    settings = {key: entry[key].formula() for key in needed}

    def check(spec: Spec) -> None:
        for key, formula in settings.items():
            value = spec.settle(formula)
            if value is None or (key == "tolerance" and value == 0):
                entry[key].fault(f"{key} must be a number or a constant{', and not 0' * (key == 'tolerance')}")

    draft.later(entry, check)
    return Risk(attitude, settings)


def build_constraint(draft: Draft, entry: Entry, role: Role) -> None:
    formula = entry["formula"].formula()
    last = formula.steps[-1]
    is_claim = getattr(last, "function", None) in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "if")
    if not is_claim and not formula.bare_name and formula.names:
        entry["formula"].fault("a constraint is something that holds or not; write a comparison, such as cost <= 100")
    steps = [
        replace(s, function=f"{s.function} roughly") if isinstance(s, Call) and s.function in ("<=", ">=", "==") else s
        for s in formula.steps
    ]
    formula = replace(formula, steps=tuple(steps))
    draft.add(Constraint, entry, role, expression=formula, probability=entry["probability"].value or 1)
