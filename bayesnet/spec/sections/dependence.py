"""Unknowns that are not independent: rank correlations, correlation along a dimension, and another team's draws."""

from dataclasses import fields
from itertools import combinations, product
from typing import Any

import networkx as nx
import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.errors import listing, suggestion
from bayesnet.kernels import KERNELS
from bayesnet.spec.derived import GivenDraws, Quantile
from bayesnet.spec.dimensions import Along, Dims
from bayesnet.spec.distribution import STANDARD_NORMAL, Distribution
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.formula import Formula, weighted_sum
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Node, Random, Role
from bayesnet.spec.sections.coords import dimension, position_node, read_dims
from bayesnet.spec.sheet import read_sheet
from bayesnet.spec.states import element_name
from bayesnet.spec.table_files import input_file

_MOST_LABELS_CORRELATED, _FEWEST_DRAWS = 2_000, 100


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
        matrix = np.eye(len(names))
        for i, j in combinations(range(len(names)), 2):
            matrix[i, j] = matrix[j, i] = _of_scores(pairs.get((names[i], names[j]), (0,))[0])
        stated = next((entry for pair, (_, entry) in pairs.items() if pair[0] in names), None)
        if len({repr(draft.declared[name]["correlation"].value) for name in names}) > 1 and stated:
            stated.fault(f"{listing(names)} must have the same 'correlation' along their dimension, or none")
        elif (root := _root(matrix)) is None and stated:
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


def _from_arviz(draft: Draft, entry: Entry, variable: str, dims: Dims) -> np.ndarray:
    import xarray as xr

    source = entry["draws"]
    try:
        with xr.open_dataset(input_file(source, source.value), group="posterior", engine="h5netcdf") as opened:
            posterior = opened.load()
    except (OSError, KeyError, ValueError):
        raise source.fault(f"'{source.value}' is not an ArviZ file with a posterior group") from None
    if variable not in posterior:
        raise (entry["column"] or source).fault(
            f"'{source.value}' has no variable '{variable}'; {suggestion(variable, posterior)}"
        )
    array = posterior[variable]
    if set(array.dims) != {"chain", "draw", *dims}:
        own = [str(dim) for dim in array.dims if dim not in ("chain", "draw")]
        raise source.fault(f"'{variable}' has the dims [{', '.join(own)}] there; give this node the same")
    for dim in dims:
        found = {draft.coords[dim].find(label): at for at, label in enumerate(array[dim].to_numpy().tolist())}
        if missing := [label for at, label in enumerate(draft.coords[dim].labels) if at not in found]:
            raise source.fault(f"'{variable}' has no {dim} = {missing[0]} there")
        array = array.isel({dim: [found[at] for at in range(len(draft.coords[dim]))]})
    if not np.isfinite(values := array.transpose("chain", "draw", *dims).to_numpy().astype(float)).all():
        raise source.fault(f"some draws of '{variable}' are not finite numbers")
    return values.reshape(values.shape[0] * values.shape[1], -1)


def _headers(draft: Draft, variable: str, dims: Dims) -> list[str]:
    return [element_name(variable, place) for place in product(*(draft.coords[dim].labels for dim in dims))]


def _from_table(draft: Draft, entry: Entry, variable: str, dims: Dims) -> np.ndarray:
    headers = _headers(draft, variable, dims)
    sheet = read_sheet(entry["draws"], headers[:20])
    is_plain = isinstance(entry["draws"].value, list) and not dims
    columns = [0 if is_plain else sheet.column(header, entry["column"] or entry["draws"]) for header in headers]
    values = np.column_stack([sheet.numbers(each) for each in columns])
    for column, own in zip(columns, values.T, strict=True):
        sheet.blame(
            column,
            dict.fromkeys(
                np.flatnonzero(np.isnan(own)).tolist(), "this draw is missing; fill it in, or delete its row"
            ),
        )
    return values


def given_draws(draft: Draft, entry: Entry) -> None:
    """Parameters from one file take the same row of it."""
    name, source, dims = str(entry.node), entry["draws"], read_dims(draft, entry)
    variable, is_file = str(entry["column"].value or entry.own_name), isinstance(source.value, str)
    values = (_from_arviz if is_file and source.value.endswith(".nc") else _from_table)(draft, entry, variable, dims)
    group = entry["together"].value or (
        entry.document.key_of(source.value) if is_file else f"table {hash(repr(source.value))}"
    )
    if not is_file and isinstance(source.value, list) and not entry["together"]:
        group = name
    members = draft.given_draws.setdefault(entry.scope.prefix + group, {})
    if members and len(first := next(iter(members.values()))) != len(values):
        raise source.fault(
            f"this has {len(values)} draws, and '{next(iter(members))}', whose rows it shares, has {len(first)}"
        )
    if len(values) < _FEWEST_DRAWS and not members:
        draft.warn(source, f"there are only {len(values)} draws, so results will be coarse, and tails missed")
    members[name] = values
    headers = _headers(draft, variable, dims)
    entry.value.update(
        draws=dict(zip(headers, values.T.tolist(), strict=True)),
        column=variable,
        together=f"with {next(iter(members)).removeprefix(entry.scope.prefix)}",
    )
    row = f"{next(iter(members))}.row"
    if row not in draft.nodes:
        uniform = Distribution.of("Uniform", lower=Formula.of_number(0), upper=Formula.of_number(1))
        draft.add_part(Random, entry, "row", Role.PARAMETER, distribution=uniform, is_raw=True)
    text = f"{len(values):,} given draws"
    draft.add(
        Computed,
        entry,
        Role.PARAMETER,
        expression=GivenDraws(text, (row, *([position_node(draft, dims)] if dims else [])), values),
    )


def order_given_draws(draft: Draft) -> None:
    """Along their main direction, so that an even spread of rows is an even spread of values."""
    for members in draft.given_draws.values():
        table = np.hstack(list(members.values()))
        standard = (table - table.mean(axis=0)) / np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
        main = standard @ np.linalg.svd(standard[:: 1 + len(table) // 2_000], full_matrices=False)[2][0]
        order = np.argsort(main * np.copysign(1, main @ standard[:, 0]), kind="stable")
        for values in members.values():
            values[:] = values[order]
