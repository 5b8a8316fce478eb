"""Rank correlations between unknowns, and along a dimension of one."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.errors import listing
from bayesnet.kernels import KERNELS
from bayesnet.spec.borrowed import Quantile
from bayesnet.spec.dimensions import Along, Dims
from bayesnet.spec.distribution import STANDARD_NORMAL
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.formula import Formula, weighted_sum
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Node, Random, Role
from bayesnet.spec.sections.coords import dimension

_MOST_LABELS_CORRELATED = 2_000


def _of_scores(rank: float) -> float:
    """The correlation of normal scores that gives this rank correlation."""
    return float(np.clip(2 * np.sin(np.pi * rank / 6), -1, 1))


def _root(matrix: np.ndarray) -> np.ndarray | None:
    """The symmetric square root, which a correlation of 1 has too."""
    values, vectors = np.linalg.eigh(matrix)
    return None if values.min() < -1e-9 else vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T


def _along(draft: Draft, entry: Entry, dims: Dims) -> tuple[str, np.ndarray]:
    if not dims or (not entry["over"] and len(dims) > 1):
        raise entry.fault(
            "this correlates the labels of one of the node's 'dims'; name it with 'over'", entry.key_location
        )
    dim = dimension(draft, entry["over"]) if entry["over"] else dims[0]
    labels = draft.coords[dim]
    if dim not in dims or len(labels) > _MOST_LABELS_CORRELATED:
        raise entry.fault(f"{dim} must be among this node's dims, with at most {_MOST_LABELS_CORRELATED:,} labels")
    if entry.exactly_one("rank", "lengthscale") == "rank":
        entry.forbid("kernel", because="goes with 'lengthscale'")
        matrix = np.where(np.eye(len(labels)), 1, _of_scores(entry["rank"].value))
    elif labels.are_text:
        raise entry["lengthscale"].fault(f"the labels of {dim} are not numbers, so they have no distances; give 'rank'")
    else:
        apart = abs(labels.values[:, None] - labels.values) / entry["lengthscale"].value
        matrix = KERNELS[entry["kernel"].value or "exponential"].of_distance(NUMPY, apart)
    if (root := _root(matrix)) is None:
        raise entry["rank"].fault(f"{len(labels)} values cannot all have so negative a correlation with each other")
    return dim, root


def _pairs(draft: Draft) -> dict[tuple[str, ...], tuple[float, Entry]]:
    pairs: dict[tuple[str, ...], tuple[float, Entry]] = {}
    for entry in (each for root in draft.roots for each in root["correlations"].one_or_more()):
        names = [each.qualified(each.value) for each in entry["between"].one_or_more()]
        # A scenario may have fixed one of them.
        nodes = [
            draft.nodes[name]
            for name in names
            if name in draft.nodes and (isinstance(draft.nodes[name], Random) or name not in draft.overridden)
        ]
        if wrong := [each.name for each in nodes if not isinstance(each, Random)]:
            entry["between"].fault(f"'{wrong[0]}' has no distribution of its own to be correlated")
        elif len({(each.role, frozenset(each.dims)) for each in nodes}) > 1 or len(set(names)) < len(names):
            entry["between"].fault(
                "list different nodes that are all parameters or all chance nodes, with the same dims"
            )
        elif with_states := [each.name for each in nodes if each.states]:
            entry["between"].fault(f"'{with_states[0]}' has states; make its 'probs' depend on the other")
        else:
            for pair in combinations(sorted(each.name for each in nodes), 2):
                if pair in pairs:
                    entry["between"].fault(f"the correlation of {listing(pair)} is given twice; keep one")
                pairs[pair] = entry["rank"].value, entry
    return pairs


def _mixing(pairs: Mapping[tuple[str, ...], tuple[float, Entry]], names: Sequence[str]) -> np.ndarray | None:
    matrix = np.eye(len(names))
    for i, j in combinations(range(len(names)), 2):
        matrix[i, j] = matrix[j, i] = _of_scores(pairs.get(tuple(sorted((names[i], names[j]))), (0,))[0])
    return _root(matrix)


def mixing_of(draft: Draft, names: Sequence[str]) -> np.ndarray | None:
    """What makes independent normal scores into those of these nodes, if their correlations can all hold."""
    return _mixing(_pairs(draft), names)


def correlate(draft: Draft, spec: Spec) -> None:
    """Make each correlated node a quantile of normal scores (a Gaussian copula), so that it keeps its distribution."""
    pairs = _pairs(draft)
    links = nx.Graph(list(pairs))
    links.add_nodes_from(
        name
        for name, each in draft.declared.items()
        if each["correlation"] and isinstance(spec.nodes.get(name), Random)
    )
    for names in map(sorted, nx.connected_components(links)):
        stated = next((entry for pair, (_, entry) in pairs.items() if pair[0] in names), None)
        if len({repr(draft.declared[name]["correlation"].value) for name in names}) > 1 and stated:
            stated.fault(f"{listing(names)} must have the same 'correlation' along their dimension, or none")
        elif (root := _mixing(pairs, names)) is None and stated:
            stated.fault(
                f"the correlations among {listing(names)} cannot all hold, with 0 for the pairs not given; weaken "
                "them, or give the rest"
            )
        elif root is not None and all(name in spec.nodes for name in names):
            try:
                scores = [_score(draft, spec, name) for name in names]
            except Abandoned:
                continue
            for name, weights in zip(names, root, strict=True):
                node = spec[name]
                assert isinstance(node, Random)
                how = [f"with {listing(each for each in names if each != name)}"] if len(names) > 1 else []
                how += [f"along {listing(node.dims)}"] if draft.declared[name]["correlation"] else []
                quantile = Quantile(
                    node.distribution,
                    weighted_sum(0, weights, scores),
                    f"{node.definition}, correlated {' and '.join(how)}",
                )
                spec.nodes[name] = Computed(
                    **{each.name: getattr(node, each.name) for each in fields(Node)}, expression=quantile
                )
    spec.forget_structure()


def _score(draft: Draft, spec: Spec, name: str) -> Formula:
    node, along = spec[name], draft.declared[name]["correlation"]
    assert isinstance(node, Random)
    part: dict[str, Any] = {"location": node.location, "owner": name, "dims": node.dims}
    score = Random(
        name=f"{name}.score", role=node.role, distribution=STANDARD_NORMAL, is_raw=True, is_range=node.is_range, **part
    )
    spec.nodes[score.name] = score
    if not along:
        return Formula.of_name(score.name)
    dim, root = _along(draft, along, node.dims)
    mixed = Along(
        f"scores correlated along {dim}",
        "mix",
        Formula.of_name(score.name),
        (dim,),
        axes={dim: draft.coords[dim]},
        matrix=root,
    )
    spec.nodes[f"{name}.mixed"] = Computed(name=f"{name}.mixed", role=Role.SUBMODEL, expression=mixed, **part)
    return Formula.of_name(f"{name}.mixed")
