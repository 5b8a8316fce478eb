"""Fits that are made as another was: with more rows, or under other scenarios."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesnet import prediction
from bayesnet.compiler.replay import Model
from bayesnet.diagram import Diagram
from bayesnet.errors import BayesnetError, BayesnetWarning
from bayesnet.inference.updating import Update, reweighed
from bayesnet.progress import track
from bayesnet.scenarios import BASE, Scenarios
from bayesnet.spec.new_rows import with_rows

if TYPE_CHECKING:
    from bayesnet.fit import Fit


def _same_request(base: "Fit") -> dict:
    """What makes another fit as this one was made."""
    posterior, is_laplace = (
        base._calibration.posterior,
        any("laplace" in each.sampler for each in base._calibration.records),
    )
    return {
        "seed": base.seed,
        "draws": posterior.draws,
        "chains": posterior.chains,
        "sampler": "laplace" if is_laplace else "auto",
        "observations": [each.name for each in base._calibration.evidence],
    }


def update(base: "Fit", rows: Mapping[str, Any]) -> Update:
    model = base._calibration.model
    spec, counts, notes = with_rows(model.declared, rows)
    if unused := [name for name in rows if name not in _same_request(base)["observations"]]:
        raise BayesnetError(f"this fit left out '{unused[0]}'; fit again with it")
    fit, longer = base, Model.of(spec, model.surrogates)
    if any(counts.values()) and isinstance(found := reweighed(base._calibration, longer), str):
        fit = Diagram(spec, longer).fit(**_same_request(base))
        notes.append(f"It was fitted again, since {found}.")
    elif any(counts.values()):
        fit = type(base)(found)  # type: ignore[arg-type]
        notes.append("Its draws were reweighed.")
    pairs = {each.name: (base._choice(each.name), fit._choice(each.name)) for each in base._decided}
    notes += ["For today's action, use a filter: see assimilate."] * base._is_controlled
    table = pd.DataFrame(
        [(old.in_words, new.in_words, *new.regret_for(old)) for old, new in pairs.values()],
        pd.Index(pairs, name="criterion"),
        ["before", "after", "regret", "regret_se"],
    )
    return fit._shown(Update(fit=fit, notes=notes, table=table))


def scenarios(base: "Fit", names: Sequence[str] | None, predict: Sequence[str]) -> Scenarios:
    diagram, options = base.diagram, _same_request(base)
    if not (chosen := diagram.scenarios if names is None else names):
        raise BayesnetError("the spec has no 'scenarios'")
    if BASE in chosen:
        raise BayesnetError(f"'{BASE}' stands for the spec as it is; rename that scenario")
    if in_force := base._spec.document.data.get("scenario"):
        raise BayesnetError(f"the scenario {in_force} is in force, and scenarios do not add up; compare from the base")
    choices, predictions, found = {}, {}, {}
    with warnings.catch_warnings(action="ignore", category=BayesnetWarning):
        for name in track([BASE, *chosen], "Comparing scenarios"):
            fit = base if name == BASE else diagram.scenario(name).fit(**options)
            choices[name] = {each.name: fit.decide(each.name) for each in base._spec.criteria}
            samples = {node: fit.predict(node) for node in predict}
            found[name] = [
                *fit.warnings,
                *(each for each in fit._spec.warnings if each not in diagram.warnings),
                *(w for each in choices[name].values() for w in each.warnings),
            ]
            found[name] += [w for each in samples.values() for w in each.attrs["warnings"]]
            if samples:
                predictions[name] = prediction.summarise_several(samples)
    return Scenarios.of(choices, predictions, found).announced()
