"""Parameters and chance nodes."""

from dataclasses import replace

import numpy as np

from bayesnet.errors import listing
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry, describe
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Random, Role
from bayesnet.spec.sections import given_draws, judgements
from bayesnet.spec.sections.branches import by_state, read_branches
from bayesnet.spec.states import Table


def build(draft: Draft, entry: Entry, role: Role) -> None:
    forms = ("distribution", "states", *(("range", "draws") if role is Role.PARAMETER else ()))
    form = "experts" if entry["experts"] and not any(entry[key] for key in forms) else entry.exactly_one(*forms)
    if form != "draws":
        entry.forbid("column", "together", because="goes only with 'draws'")
    if form not in ("distribution", "experts"):
        entry.forbid("mean", "sd", "quantiles", "experts", because="goes only with 'distribution'")
    if not judgements.is_judged(entry):
        entry.forbid("of", because="goes only with 'quantiles', or with 'mean' and 'sd'")
    if form in ("draws", "states"):
        entry.forbid("correlation", because=f"does not go with '{form}'")
    if form == "states":
        draft.add(Random, entry, role, distribution=_categorical(draft, entry), states=draft.states[str(entry.node)])
        return
    entry.forbid("probs", "by", because="goes only with 'states'")
    if form == "draws":
        given_draws.build(draft, entry)
        return
    if judgements.is_judged(entry) and form != "range":
        distribution = judgements.read(draft, entry)
    elif form == "range":
        lower, upper = read_range(entry["range"])
        distribution = Distribution.of("Uniform", lower=lower, upper=upper)
    else:
        distribution = entry["distribution"].distribution()
    draft.add(Random, entry, role, distribution=distribution, is_range=form == "range", location=entry[form].location)


def read_range(entry: Entry) -> tuple[Formula, Formula]:
    if len(entry.value) != 2:
        raise entry.fault(f"a range is [lower, upper], but this has {len(entry.value)} values")
    return entry[0].formula(), entry[1].formula()


def _categorical(draft: Draft, entry: Entry) -> Distribution:
    name = str(entry.node)
    states = draft.states[name]
    if not entry["probs"]:
        raise entry.fault("'states' needs 'probs', with a probability for each", entry.key_location)
    depth = len(entry.keys) + 1
    by = [draft.states_of(each) for each in entry["by"].one_or_more()]

    def is_leaf(branch: Entry) -> bool:
        if isinstance(branch.value, dict):  # by state, unless the keys are those of the next node in `by`
            next_states = by[len(branch.keys) - depth]
            return all(next_states.find(key) is None and states.find(key) is not None for key in branch.value)
        return not (isinstance(branch.value, list) and any(isinstance(each, list | dict) for each in branch.value))

    def read_leaf(leaf: Entry) -> tuple[Formula, ...]:
        if not isinstance(leaf.value, list | dict):
            raise leaf.fault(
                f"expected a probability for each of {listing(states.labels)}, found {describe(leaf.value)}"
            )
        probabilities = tuple(each.formula() for each in by_state(leaf, name, states))

        def check(spec: Spec) -> None:
            for message, _ in Distribution.of("Categorical", p=probabilities).complaints(spec.fixed_values):
                leaf.fault(message)

        draft.later(entry, check)
        return probabilities

    axes, cells = read_branches(draft, entry["by"], entry["probs"], is_leaf, read_leaf)
    if axes:
        pick = np.frompyfunc(tuple.__getitem__, 2, 1)
        distribution = Distribution.of("Categorical", p=tuple(Table(axes, pick(cells, i)) for i in range(len(states))))
        return replace(distribution, text=f"{listing(states.labels)}, with probabilities by {listing(axes)}")
    shown = ", ".join(f"{label} ({p.text})" for label, p in zip(states.labels, cells.item(), strict=True))
    return replace(Distribution.of("Categorical", p=cells.item()), text=shown)
