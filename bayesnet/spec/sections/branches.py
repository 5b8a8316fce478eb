"""Read lists of states, and the nested `table` and `probs` that branch on them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesnet.errors import listing, suggestion
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.states import States

_MOST_CELLS = 1_000_000


def read_states(entry: Entry) -> States:
    if not entry.value:
        raise entry.fault("the list is empty; give at least one")
    for _, each in entry.children():
        if isinstance(each.value, float) and not math.isfinite(each.value):
            raise each.fault(f"{each.value} is not a finite number")
    states = States.of(entry.value)
    if repeated := [label for label, count in Counter(states.labels).items() if count > 1]:
        raise entry.fault(f"{listing(repeated)} is listed more than once; keep one")
    return states


def by_state(entry: Entry, node: str, states: States) -> list[Entry]:
    """The branch for each state, from a mapping by state or a list in their order."""
    if isinstance(entry.value, list):
        if len(entry.value) != len(states):
            raise entry.fault(f"{len(entry.value)} values for the {len(states)} of {node} ({listing(states.labels)})")
        return entry.one_or_more()
    branches: dict[int, Entry] = {}
    for key, branch in entry.children():
        position = states.find(key)
        if position is None:
            raise branch.fault(
                f"'{key}' is not a value of {node}; {suggestion(key, states.labels)}", branch.key_location
            )
        if position in branches:
            raise branch.fault(f"there are two branches for {node} = {key}; keep one", branch.key_location)
        branches[position] = branch
    if missing := [label for position, label in enumerate(states.labels) if position not in branches]:
        raise entry.fault(f"there is no branch for {node} = {listing(missing)}; add one")
    return [branches[position] for position in range(len(states))]


def read_branches(
    draft: Draft, by: Entry, root: Entry, is_leaf: Callable[[Entry], bool], read_leaf: Callable[[Entry], object]
) -> tuple[dict[str, States], np.ndarray]:
    """An array of leaves, with an axis for each node in `by`. A branch that stops early fills all below it."""
    axes = {name.qualified(name.value): draft.states_of(name) for name in by.one_or_more()}
    if len(axes) < len(by.one_or_more()):
        raise by.fault("a node is listed twice; keep one")
    shape = [len(states) for states in axes.values()]
    if math.prod(shape) > _MOST_CELLS:
        raise by.fault(f"this makes {math.prod(shape):,} combinations, and the limit is {_MOST_CELLS:,}; use a formula")
    cells, whole = np.empty(shape, dtype=object), True
    pending: list[tuple[tuple[int, ...], Entry]] = [((), root)]
    while pending:
        index, entry = pending.pop()
        try:
            if len(index) == len(axes) or is_leaf(entry):
                below: tuple[Any, ...] = (*index, ...)
                cells[below].fill(read_leaf(entry))
            else:
                branches = by_state(entry, *list(axes.items())[len(index)])
                pending += [((*index, position), branch) for position, branch in enumerate(branches)]
        except Abandoned:
            whole = False
    if not whole:
        raise Abandoned
    return axes, cells
