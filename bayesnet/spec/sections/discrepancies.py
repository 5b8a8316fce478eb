"""A discrepancy is a formula over a unit Gaussian process: `of + sd × process`."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bayesnet.errors import listing, suggestion
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Evidence, Process, Random, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.sections.coords import position_node, read_dims


def build(draft: Draft, entry: Entry, role: Role) -> None:
    of, sd = entry["of"].formula(), draft.fixed_or_learned(entry["sd"], "sd")
    over = {each.refer(each.value): each for each in entry["over"].one_or_more()}
    if over:
        arguments = {name: Formula.of_name(name) for name in over}
        lengthscales = _lengthscales(draft, entry, over)
    else:
        entry.forbid("kernel", "lengthscale", because="needs 'over', the nodes that the discrepancy varies with")
        arguments = {"nothing": Formula.of_number(0)}
        lengthscales = draft.add_part(
            Computed, entry, "lengthscale", Role.CONSTANT, expression=Formula.of_number(1)
        ).names
    for dim in (each for each in read_dims(draft, entry) if each not in over):  # a function of its own for each label
        arguments[f"{dim}.position"] = Formula.of_name(position_node(draft, (dim,)))
        apart = draft.add_part(Computed, entry, f"lengthscale.{dim}", Role.CONSTANT, expression=Formula.of_number(0.01))
        lengthscales += apart.names
    kernel = entry["kernel"].value or "matern52"
    unit = draft.add_part(
        Process, entry, "process", role, arguments=arguments, kernel=kernel, lengthscales=lengthscales
    )
    if entry["correlated"]:
        unit = _mixed(draft, entry, unit)
    template = "of * (1 + sd * unit)" if entry["relative"].value else "of + sd * unit"
    gap = f"an unknown function of {listing(over)}" if over else "an unknown offset"
    text = f"{of.text} × (1 + {gap})" if entry["relative"].value else f"{of.text} + {gap}"
    expression = replace(combine(template, of=of, sd=sd, unit=unit), text=f"{text}, with sd {entry['sd'].value}")
    draft.add(Computed, entry, role, expression=expression)
    draft.flexible.add(str(entry.node))


def _mixed(draft: Draft, entry: Entry, own: Formula) -> Formula:
    """Share a part of another discrepancy's process, keeping the variance at one."""
    other = entry["correlated"]["with"]
    candidates = draft.siblings(entry)
    if other.value not in candidates:
        raise other.fault(f"'{other.value}' is not another discrepancy; {suggestion(other.value, candidates)}")
    if further := candidates[other.value]["correlated"]:
        raise other.fault(
            f"'{other.value}' follows '{further['with'].value}' itself; correlate both with one that does not"
        )
    correlation = draft.fixed_or_learned(entry["correlated"]["correlation"], "correlation", within=(-1, 1))
    shared = Formula.of_name(other.refer(f"{other.value}.process"))
    return combine("r * shared + sqrt(1 - r ** 2) * own", r=correlation, shared=shared, own=own)


def _lengthscales(draft: Draft, entry: Entry, over: dict[str, Entry]) -> tuple[str, ...]:
    given = entry["lengthscale"]
    if isinstance(given.value, list) and len(given.value) != len(over):
        raise given.fault(f"{len(given.value)} length scales for the {len(over)} nodes in 'over'; give one for each")
    over = {each.value: each for each in over.values()}
    if isinstance(given.value, dict):
        for key in given.value.keys() - over.keys():
            given[key].fault(f"'{key}' is not in 'over'; {suggestion(key, over)}", given[key].key_location)
    for index, name in enumerate(over):
        part = f"lengthscale.{name}"
        own = given[name] if isinstance(given.value, dict) else given[index] if isinstance(given.value, list) else given
        if not own:
            _learn_from_span(draft, over[name], part)
            continue
        formula = draft.fixed_or_learned(own, part)
        if not own.holds_distribution():
            draft.add_part(Computed, own, part, Role.SUBMODEL, expression=formula)
        draft.later(own, partial(_check_lengthscale, entry=own, part=part))
    return tuple(f"{entry.node}.lengthscale.{name}" for name in over)


def _check_lengthscale(spec: Spec, entry: Entry, part: str) -> None:
    name = f"{entry.node}.{part}"
    allowed = (Role.CONSTANT, Role.PARAMETER, Role.SUBMODEL)
    if varying := [node.owner or node.name for node in spec.upstream([name]) if node.role not in allowed]:
        entry.fault(f"a length scale is one number for the whole function, so it cannot depend on {varying[0]}")
    if spec.dims[name]:
        entry.fault(f"a length scale is one number for the whole function, so it cannot vary over {spec.dims[name][0]}")
    if spec.settle(Formula.of_name(name)) == 0:
        entry.fault(f"{part} must be above 0, but is 0")


def _learn_from_span(draft: Draft, over: Entry, part: str) -> None:
    def prior(span: float) -> Distribution:
        return Distribution.of("LogNormal", mu=Formula.of_number(math.log(0.6 * span)), sigma=Formula.of_number(0.5))

    name = draft.add_part(Random, over, part, Role.PARAMETER, distribution=prior(1)).text
    above = over.qualified(over.value)

    def set_prior(spec: Spec) -> None:
        seen = [
            spec.known_values([above], node.given, node.at).get(above)
            for node in spec.of_type(Evidence)
            if spec[f"{over.node}.process"] in spec.replayed_in_rows(node.inputs, node.given)
        ]
        values = [np.ravel(each) for each in seen if each is not None]
        if values and (span := np.ptp(np.concatenate(values))) > 0:
            spec.nodes[name] = replace(spec.nodes[name], distribution=prior(span))  # type: ignore[call-arg]
        elif not (draft.abandoned or spec.document.is_excerpt):
            over.fault(
                f"no data for {over.node} are given at different values of {over.value}, so its length scale has no "
                f"default; add 'lengthscale', in the units of {over.value}"
            )

    draft.later(over, set_prior, last=True)
