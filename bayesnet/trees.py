"""Boxes in which one class prevails, as the leaves of a small tree."""

from typing import Any, NamedTuple

import numpy as np

OPEN = (-np.inf, np.inf)


class Leaf(NamedTuple):
    inside: np.ndarray  # of each point
    limits: dict[int, tuple[float, float]]  # for each column that bounds it


def leaves(points: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None, **settings: Any) -> list[Leaf]:
    """`settings` are those of scikit-learn's tree."""
    from scipy.stats import rankdata
    from sklearn.tree import DecisionTreeClassifier

    ranks = rankdata(points, axis=0)  # the tree works in single precision, which would merge close values
    tree = DecisionTreeClassifier(random_state=0, **settings).fit(ranks, classes, weights).tree_
    found, pending = [], [(0, Leaf(np.ones(len(points), bool), {}))]
    while pending:
        node, leaf = pending.pop()
        if (column := int(tree.feature[node])) < 0:
            found.append(leaf)
            continue
        below = ranks[:, column] <= tree.threshold[node]
        left, right, (lower, upper) = leaf.inside & below, leaf.inside & ~below, leaf.limits.get(column, OPEN)
        cut = float(points[left, column].max() + points[right, column].min()) / 2
        pending.append((tree.children_right[node], Leaf(right, leaf.limits | {column: (cut, upper)})))
        pending.append((tree.children_left[node], Leaf(left, leaf.limits | {column: (lower, cut)})))
    return found
