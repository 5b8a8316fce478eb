"""Where a simulator fails."""

from collections.abc import Sequence

import numpy as np
from scipy import special

_FEWEST_FAILURES = 3


def regions(inputs: np.ndarray, failed: np.ndarray, names: Sequence[str]) -> list[str]:
    """The boxes in which failures gather beyond what chance would give, in words."""
    if not _FEWEST_FAILURES <= failed.sum() < len(failed):
        return []
    from sklearn.tree import DecisionTreeClassifier

    lower, span = inputs.min(axis=0), np.where(np.ptp(inputs, axis=0) > 0, np.ptp(inputs, axis=0), 1)
    model = DecisionTreeClassifier(
        max_depth=3, min_samples_leaf=2, min_impurity_decrease=0.1 * failed.mean(), random_state=0
    )
    tree, found = model.fit((inputs - lower) / span, failed).tree_, []
    pending: list[tuple[int, np.ndarray, dict]] = [(0, np.ones(len(failed), bool), {})]
    while pending:
        node, inside, limits = pending.pop()
        column = tree.feature[node]
        if column >= 0:
            cut = lower[column] + span[column] * tree.threshold[node]
            below, digits = inputs[:, column] <= cut, 3 + max(int(np.log10(abs(cut) / span[column] + 1)), 0)
            for child, side, sign in ((tree.children_left, below, "<"), (tree.children_right, ~below, ">")):
                pending.append((child[node], inside & side, limits | {f"{names[column]} {sign}": f"{cut:.{digits}g}"}))
            continue
        hits, count = int(failed[inside].sum()), int(inside.sum())
        # The chance of so many in a box of this size, allowing for the boxes that were searched.
        chance = special.bdtrc(hits - 1, count, failed.mean()) if hits else 1.0
        if limits and hits >= max(_FEWEST_FAILURES, count / 2) and chance * (4 * len(names)) ** len(limits) < 0.1:
            where = " and ".join(f"{rule} {cut}" for rule, cut in limits.items())
            found.append(f"{hits} of the {count} runs with {where}")
    return found
