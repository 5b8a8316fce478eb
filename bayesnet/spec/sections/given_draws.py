"""Parameters that come as another team's draws."""

from itertools import product

import numpy as np

from bayesnet.errors import suggestion
from bayesnet.spec.borrowed import FEWEST_DRAWS, GivenDraws
from bayesnet.spec.dimensions import Dims
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import Computed, Random, Role
from bayesnet.spec.sections.coords import position_node, read_dims
from bayesnet.spec.sheet import read_sheet
from bayesnet.spec.states import element_name
from bayesnet.spec.table_files import input_file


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


def build(draft: Draft, entry: Entry) -> None:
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
    if len(values) < FEWEST_DRAWS and not members:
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


def put_in_order(draft: Draft) -> None:
    """Along their main direction, so that an even spread of rows is an even spread of values."""
    for members in draft.given_draws.values():
        table = np.hstack(list(members.values()))
        standard = (table - table.mean(axis=0)) / np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
        main = standard @ np.linalg.svd(standard[:: 1 + len(table) // 2_000], full_matrices=False)[2][0]
        order = np.argsort(main * np.copysign(1, main @ standard[:, 0]), kind="stable")
        for values in members.values():
            values[:] = values[order]
