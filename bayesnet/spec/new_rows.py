"""A spec with other data: more rows, less those that it already holds; or fewer observations."""

import math
import os
from collections import Counter
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from fractions import Fraction
from itertools import count, groupby
from pathlib import Path
from typing import Any

from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.document import document_of
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence
from bayesnet.spec.reading import read_spec
from bayesnet.spec.system import TIME

_NO_COINCIDENCE = 1e-3


def _section(data: dict, name: str) -> tuple[dict, str]:
    *modules, own = name.split(".")
    for each in modules:
        data = data["modules"][each]["spec"]
    return data["observations"], own


def _entry(data: dict, name: str) -> dict:
    section, own = _section(data, name)
    return section[own]


def with_only(spec: Spec, observations: Collection[str]) -> Spec:
    if not (
        others := [each.name for each in spec.of_type(Evidence) if not each.owner and each.name not in observations]
    ):
        return spec
    document = spec.document.again()
    for section, own in (_section(document.data, name) for name in others):
        del section[own]
    return read_spec(document)


def _read_with(spec: Spec, tables: Mapping[str, Any], *, is_excerpt: bool = False) -> Spec:
    document = replace(spec.document.again(), is_excerpt=is_excerpt)
    for name, table in tables.items():
        _entry(document.data, name)["data"] = deepcopy(table)
    # An excerpt notes only its own files, which may be the spec's with other contents.
    digests = {} if is_excerpt else dict(document.input_digests)
    return read_spec(replace(document, name="new rows", values_at={}, keys_at={}, lines=[], input_digests=digests))


def _rows_of(spec: Spec, name: str) -> tuple[list[str], list[tuple]]:
    """Its headers, the measurement's first, and each row that holds a measurement."""
    entry = _entry(spec.document.data, name)
    headers = sorted(entry["data"], key=lambda each: (each != entry["column"], each.casefold()))
    return headers, [row for row in zip(*(entry["data"][each] for each in headers), strict=True) if row[0] is not None]


def _levels(values: Collection[Any]) -> int:
    """About how many values a measurement could take, from the span of these and the step that they are written in."""
    if not all(isinstance(each, int | float) and math.isfinite(each) for each in values):
        return len(values)
    exact = [Fraction(str(float(each))) for each in values]
    parts = math.lcm(*(each.denominator for each in exact))
    step = math.gcd(*(int(each * parts) for each in exact))
    steps = int((max(exact) - min(exact)) * parts) // (step if step > 2 else 1)  # a few counts are often all even
    return 1 + steps * (3 if parts > 1 else 1)  # a few readings span only part of a continuous scale


def _chance_of_holding(old: list[tuple], rows: list[tuple]) -> float:
    """Roughly, that a fresh batch would hold every old row as these do. A design can recur, so only values count."""
    from scipy.special import bdtrc

    alike, values, places = Counter(rows), Counter(row[0] for row in rows), Counter(row[1:] for row in rows)
    rare = 1 / _levels(values)
    chances = {
        row: max(values[row[0]] / len(rows) if values[row[0]] > 1 else rare, (n > 1) * n / places[row[1:]])
        for row, n in alike.items()
    }
    is_sorted = len(list(groupby(rows))) == len(alike) < len(rows)  # then their order is no evidence
    if old in (rows[: len(old)], rows[-len(old) :]) and not is_sorted:
        return math.prod(chances[row] for row in old)
    return math.prod(bdtrc(n - 1, places[row[1:]], chances[row]) for row, n in Counter(old).items())


def _unseen(
    name: str, headers: list[str], old: list[tuple], rows: list[tuple], is_timed: bool, whole: bool | None
) -> list[tuple]:
    """A row's time tells whether it is new. Without one, a row that equals an old one could be either."""
    if whole is not None and not whole:
        return rows
    new, missing = list((Counter(rows) - Counter(old)).elements()), Counter(old) - Counter(rows)
    if whole and missing:
        raise BayesnetError(
            f"this is not the whole table: it lacks {missing.total():,} of the rows that '{name}' already has. "
            "To correct or remove a row, mend the spec's data and start again"
        )
    is_open = not (whole or is_timed) and len(new) < len(rows)
    if is_open and (missing or _chance_of_holding(old, rows) > _NO_COINCIDENCE):
        raise BayesnetError(
            f"{len(rows) - len(new):,} of these rows equal rows that '{name}' already has, and may or may not be new, "
            "since values can repeat. If all are new, say whole=False or --no-whole; otherwise give the whole table "
            "so far, with its old rows and its new ones, and say whole=True or --whole"
        )
    places = {row[1:]: row[0] for row in missing} if is_timed else {}
    for row in (row for row in new if row[1:] in places):
        where = ", ".join(
            f"{header} = {each:g}" if isinstance(each, float) else f"{header} = {each}"
            for header, each in zip(headers[1:], row[1:], strict=True)
        )
        raise BayesnetError(
            f"'{name}' already has {places[row[1:]]} at {where}, and the new rows say {row[0]}. If that is a second "
            "measurement, give both rows; if a correction, mend the spec's data and start again"
        )
    return new


def _note_files(digests: dict[str, str], files: Mapping[str, str]) -> None:
    """By name, with a number where a name recurs with other contents, as a daily file's does."""
    for file, digest in files.items():
        keys = (Path(file).name + f" ({number})" * (number > 1) for number in count(1))
        digests[next(key for key in keys if digests.get(key, digest) == digest)] = digest


def with_rows(
    spec: Spec, tables: Mapping[str, Any], whole: bool | None = None
) -> tuple[Spec, dict[str, int], list[str]]:
    """The new spec, how many rows are new at the end of each observation, and notes on that.

    Each table is a file or columns, laid out as the observation's own. `whole` says whether it holds the old rows too.
    """
    known = [each.name for each in spec.of_type(Evidence) if not each.owner]
    if not isinstance(tables, Mapping):
        raise BayesnetError(f"name the observation, as in {{'{min(known, default='gauge')}': 'today.csv'}}")
    for name in (name for name in tables if name not in known):
        raise BayesnetError(f"there is no observation '{name}'; {suggestion(name, known)}")
    if whole not in (None, True, False):
        raise BayesnetError(f"whole is True or False, not {whole!r}")
    if not tables:
        return spec, {}, []
    plain = {
        k: str(Path(v).resolve()) if isinstance(v, str | os.PathLike) else document_of(v, Path(), k).data
        for k, v in tables.items()
    }
    offered, merged, counts, notes = _read_with(spec, plain, is_excerpt=True), {}, {}, []
    for name in tables:
        (headers, old), (own, rows) = _rows_of(spec, name), _rows_of(offered, name)
        if len(own) != len(headers):
            raise BayesnetError(f"the new rows of '{name}' need the columns {', '.join(headers)}")
        new = _unseen(name, headers, old, rows, TIME in getattr(spec[name], "at", ()), whole)
        merged[name], counts[name] = dict(zip(headers, map(list, zip(*old, *new, strict=True)), strict=True)), len(new)
        seen = f" {len(rows) - len(new):,} were there already, and count once." * (len(new) < len(rows))
        notes.append(f"'{name}' has {len(new):,} new row{'s' * (len(new) != 1)}.{seen}")
    longer = _read_with(spec, merged)
    _note_files(longer.document.input_digests, offered.document.input_digests)
    return longer, counts, [*notes, *(each for each in offered.warnings if "left out" in each)]
