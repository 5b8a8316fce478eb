"""What changed between two saved fits, and whether the decision did. It reads their records, and runs no code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet import briefs
from bayesnet.errors import BayesnetError, listing
from bayesnet.files import PathLike
from bayesnet.inference import groups, storage
from bayesnet.inference.diagnostics import arviz
from bayesnet.progress import waiting
from bayesnet.results import Result

_LONGEST_SHOWN = 8
_SAMPLING = ("seed", "chains", "draws")


@dataclass(kw_only=True, repr=False, eq=False)
class Difference(Result):
    exported = ("decision_changed", "table", "parameters", "decisions")

    table: pd.DataFrame  # the changes in the spec, its files, the seed and the versions
    parameters: pd.DataFrame  # those that moved by more than their Monte Carlo error
    decisions: pd.DataFrame  # a row for each criterion

    @property
    def decision_changed(self) -> bool:
        return bool(self.decisions["changed"].any())

    def _frame(self) -> pd.DataFrame | None:
        return self.table if len(self.table) else None

    @property
    def headline(self) -> str:
        count = len(self.table)
        text = (
            f"{count} thing{'s' * (count != 1)} changed."
            if count
            else "Nothing changed in the spec, its files or the software."
        )
        changed, known = self.decisions[self.decisions["changed"]], self.decisions.dropna(subset=["before", "after"])
        for name, row in changed.iterrows():
            what = f"the choice went from {row.before} to {row.after}"
            if row.before == row.after:
                what = "the choice changed at a later stage or at some label"
            text += f" Under {name}, {what}" + ", though these are a tie" * row.tied + "."
        text += " The decision did not." * bool(count and len(known) and changed.empty)
        for name, row in known[~known["changed"] & (known["before"] != known["after"])].iterrows():
            text += f" Under {name}, {row.before} and {row.after} count as the same."
        return text


def _shown(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, list) and len(value) > _LONGEST_SHOWN:
        return f"{len(value):,} values"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_shown, value))}]" if isinstance(value, list) else str(value)


def _changes(place: str, before: Any, after: Any) -> Iterator[tuple[str, str, str]]:
    if isinstance(before, dict) and isinstance(after, dict):
        if place.endswith("decisions") and [k for k in before if k in after] != [k for k in after if k in before]:
            yield f"the order of {place}", listing(before), listing(after)
        for key in before | after:
            yield from _changes(f"{place}.{key}".lstrip("."), before.get(key), after.get(key))
    elif (
        before != after
        and isinstance(before, list)
        and isinstance(after, list)
        and max(len(before), len(after)) > _LONGEST_SHOWN
    ):
        rows = [row for row, (a, b) in enumerate(zip(before, after, strict=False)) if a != b]
        if len(before) != len(after):
            yield (
                place,
                f"{len(before):,} values",
                f"{len(after):,} values" + f", of which {len(rows):,} earlier ones differ" * bool(rows),
            )
        else:
            yield (
                f"{place}, row {rows[0] + 1}" + f" (and {len(rows) - 1:,} more)" * (len(rows) > 1),
                _shown(before[rows[0]]),
                _shown(after[rows[0]]),
            )
    elif before != after:
        yield place, _shown(before), _shown(after)


def _moves(before: xr.DataTree, after: xr.DataTree) -> pd.DataFrame:
    first, second, rows = groups.by_element(before["posterior"]), groups.by_element(after["posterior"]), {}
    for name in (each for each in first if each in second):
        old, new = first[name].to_numpy().astype(float), second[name].to_numpy().astype(float)
        noise = math.hypot(*(each.std() / np.sqrt(arviz().ess(each)) if np.ptp(each) else 0 for each in (old, new)))
        if max(abs(new.mean() - old.mean()), abs(new.std() - old.std()) / 2) > 3.5 * noise:
            rows[name] = (old.mean(), new.mean(), old.std(), new.std())
    columns = ["mean_before", "mean_after", "sd_before", "sd_after"]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="parameter"), columns)


def _decisions(path: Path, record: dict, warnings: list[str]) -> dict:
    """As they were when the fit was saved. Format 1 did not hold them."""
    if "decisions" not in record:
        from bayesnet.fit import open_fit

        record["decisions"] = open_fit(path).decisions_in_brief
    warnings += [f"In {path}, {each['error']}" for each in record["decisions"].values() if "error" in each]
    return record["decisions"]


@waiting("Comparing the fits")
def diff(first: PathLike, second: PathLike) -> Difference:
    """Compare two saved fits, or folders that `run` wrote."""
    paths = [storage.fit_file(each) for each in (first, second)]
    if wrong := [each for each in paths if each.suffix.lower() in (".yaml", ".yml")]:
        raise BayesnetError(f"{wrong[0]} is a spec; diff takes saved fits, which `bayesnet fit` writes")
    (old, old_tree), (new, new_tree) = map(storage.read_record, paths)
    changes = list(_changes("", old["spec"], new["spec"]))
    for title, key in (("file", "inputs"), ("file", "code"), ("version of", "versions")):
        short = [{name: each[:12] for name, each in record.get(key, {}).items()} for record in (old, new)]
        changes += [(f"{title} {name}", a, b) for name, a, b in _changes("", *short) if key in old and key in new]
    for key in _SAMPLING:
        changes += _changes(key, old[key], new[key])
    for title, key in (("observations fitted", "observations"), ("samplers", "sampler")):
        changes += _changes(title, *([part[key] for part in record["parts"]] for record in (old, new)))
    is_resampled = bool(changes) and all(what in _SAMPLING for what, *_ in changes)
    warnings, rows, spans = list[str](), {}, dict(briefs.spans_of(new["spec"]))
    before, after = (_decisions(path, record, warnings) for path, record in zip(paths, (old, new), strict=True))
    for name in before | after:
        a, b = before.get(name, {}), after.get(name, {})
        is_changed = "choice" in a and "choice" in b and briefs.differ(a, b, spans, is_resampled)
        changes += _changes(f"under {name}, the choice", a.get("values", {}), b.get("values", {}))
        changes += (
            _changes(f"under {name}, the policy", a.get("rules"), b.get("rules"))
            if a.get("rules") or b.get("rules")
            else ()
        )
        is_tie = is_changed and (b["choice"] in a["ties"] or a["choice"] in b["ties"])
        figures = (each.get(key, np.nan) for each in (a, b) for key in ("expected", "se"))
        rows[name] = (a.get("choice"), b.get("choice"), is_changed, is_tie, *figures)
    columns = ["before", "after", "changed", "tied", "expected_before", "se_before", "expected_after", "se_after"]
    return Difference(
        table=pd.DataFrame(dict.fromkeys(changes).keys(), columns=["what", "before", "after"]).set_index("what"),
        parameters=_moves(old_tree, new_tree),
        decisions=pd.DataFrame(rows.values(), pd.Index(list(rows), name="criterion"), columns).astype(
            {"changed": bool}
        ),
        warnings=warnings,
    )
