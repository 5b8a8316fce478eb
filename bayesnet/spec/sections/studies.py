"""Studies: data that could be collected."""

import numpy as np

from bayesnet.errors import suggestion
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import STUDY_SIZE, Role, Study
from bayesnet.spec.sections.coords import dimension
from bayesnet.spec.sections.measurement import check_given, read_likelihood
from bayesnet.spec.states import States


def build(draft: Draft, entry: Entry, role: Role) -> None:
    entry.forbid("dims", because="does not apply to a study, which is placed by 'at'")
    distribution, chance = read_likelihood(draft, entry, {"size": Formula.of_name(STUDY_SIZE)})
    if STUDY_SIZE in distribution.names and entry.qualified("size") in draft.declared:
        entry["likelihood"].fault("'size' here is the study's size, but a node has that name too; rename the node")
    given = {
        values.refer(name, values.key_location): [
            draft.value_for(entry.qualified(name), each) for each in values.one_or_more()
        ]
        for name, values in entry["given"].children()
    }
    at = {
        dimension(draft, labels, dim): [_position(draft.coords[dim], dim, each) for each in labels.one_or_more()]
        for dim, labels in entry["at"].children()
    }
    lengths = {*map(len, given.values()), *map(len, at.values())} - {1}
    if len(lengths) > 1 or 0 in lengths:
        raise entry["given"].fault("each list gives a value for every arm, so the lists must have the same length")
    arms = max(lengths, default=1)
    cost = entry["cost"].value if isinstance(entry["cost"].value, dict) else {"fixed": entry["cost"].value or 0}
    if cost.get("fixed", 0) < 0:
        entry["cost"].fault("a cost cannot be negative")
    study = draft.add(
        Study,
        entry,
        role,
        distribution=distribution,
        of_chance=chance and chance.name,
        states=chance and chance.states,
        size=entry["size"].value or 1,
        sizes=tuple(entry["sizes"].value or ()),
        fixed_cost=cost.get("fixed", 0),
        cost_each=cost.get("each", 0),
        given={name: np.broadcast_to(values, arms) for name, values in given.items()},
        at={dim: np.broadcast_to(positions, arms) for dim, positions in at.items()},
    )
    draft.later(entry, lambda spec: check_given(spec, entry, study))


def _position(labels: States, dim: str, entry: Entry) -> int:
    if (position := labels.find(entry.as_typed)) is None:
        raise entry.fault(f"'{entry.as_typed}' is not a label of {dim}; {suggestion(entry.as_typed, labels.labels)}")
    entry.replace_with(labels.labels[position])
    return position
