"""Fits that are made as another was: with more rows, or under other scenarios."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesnet import prediction
from bayesnet.compiler.replay import Model
from bayesnet.decision.choice import Choice
from bayesnet.diagram import Diagram
from bayesnet.errors import BayesnetError, BayesnetWarning, listing
from bayesnet.inference.updating import reweighed
from bayesnet.progress import track
from bayesnet.results import Result, distinct
from bayesnet.scenarios import BASE, Scenarios
from bayesnet.spec.new_rows import with_rows
from bayesnet.workings import Workings

if TYPE_CHECKING:
    from bayesnet.fit import Fit


@dataclass(kw_only=True, repr=False, eq=False)
class Update(Result):
    exported = ("changed", "notes", "table")

    fit: "Fit"
    notes: list[str]
    table: pd.DataFrame  # for each criterion, the choice before and after

    @property
    def changed(self) -> list[str]:
        return list(self.table.index[self.table["changed"].astype(bool)])

    @property
    def headline(self) -> str:
        verdict = (
            f"The decision changes under {listing(self.changed)}." if self.changed else "The decision does not change."
        )
        return " ".join([*self.notes, *[verdict] * bool(len(self.table))])


def _differ(old: Choice, new: Choice) -> bool:
    return old.in_full != new.in_full or not old.has_rules_of(new)


def update(base: "Fit", workings: Workings, rows: Mapping[str, Any], whole: bool | None) -> Update:
    model = workings.calibration.model
    spec, counts, notes = with_rows(model.declared, rows, whole)
    if unused := [name for name in rows if name not in base.request["observations"]]:
        raise BayesnetError(f"this fit left out '{unused[0]}'; fit again with it")
    fit, longer = base, Model.of(spec, model.surrogates)
    if any(counts.values()) and isinstance(found := reweighed(workings.calibration, longer), str):
        fit = Diagram(spec, longer).fit(**base.request)
        notes.append(f"It was fitted again, since {found}.")
    elif any(counts.values()):
        fit = type(base)(found)  # type: ignore[arg-type]
        notes.append("Its draws were reweighed.")
    with warnings.catch_warnings(action="ignore", category=BayesnetWarning):
        pairs = {each.name: (base.decide(each.name), fit.decide(each.name)) for each in workings.decided}
    notes += ["For today's action, use a filter: see assimilate."] * workings.is_controlled
    table = pd.DataFrame(
        [(old.in_words, new.in_words, _differ(old, new), *new.regret_for(old)) for old, new in pairs.values()],
        pd.Index(pairs, name="criterion"),
        ["before", "after", "changed", "regret", "regret_se"],
    )
    return Update(
        fit=fit,
        notes=notes,
        table=table,
        warnings=distinct([*fit.warnings, *(each for _, new in pairs.values() for each in new.warnings)]),
    ).announced()


def scenarios(base: "Fit", workings: Workings, names: Sequence[str] | None, predict: Sequence[str]) -> Scenarios:
    diagram, options = base.diagram, base.request
    if not (chosen := diagram.scenarios if names is None else names):
        raise BayesnetError("the spec has no 'scenarios'")
    if BASE in chosen:
        raise BayesnetError(f"'{BASE}' stands for the spec as it is; rename that scenario")
    if in_force := workings.spec.document.data.get("scenario"):
        raise BayesnetError(f"the scenario {in_force} is in force, and scenarios do not add up; compare from the base")
    choices, predictions, found = {}, {}, {}
    with warnings.catch_warnings(action="ignore", category=BayesnetWarning):
        for name in track([BASE, *chosen], "Comparing scenarios"):
            fit = base if name == BASE else diagram.scenario(name).fit(**options)
            choices[name] = {each.name: fit.decide(each.name) for each in workings.spec.criteria}
            samples = {node: fit.predict(node) for node in predict}
            found[name] = [
                *fit.warnings,
                *(each for each in fit.diagram.warnings if each not in diagram.warnings),
                *(w for each in choices[name].values() for w in each.warnings),
            ]
            found[name] += [w for each in samples.values() for w in each.attrs["warnings"]]
            if samples:
                predictions[name] = prediction.summarise_several(samples)
    return Scenarios.of(choices, predictions, found).announced()
