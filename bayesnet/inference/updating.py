"""Take new rows into a calibration by weighing its draws, where that is as good as fitting again."""

from dataclasses import replace

import numpy as np

from bayesnet.compiler.density import Density
from bayesnet.compiler.noise import stream
from bayesnet.compiler.parts import independent_sets
from bayesnet.compiler.replay import Model
from bayesnet.inference.calibration import Calibration, keep_sites
from bayesnet.inference.chains import convergence_trouble
from bayesnet.threads import single_threaded
from bayesnet.weights import effective_size, normalised, systematic

_LEAST_SHARE_EFFECTIVE = 0.4


@single_threaded()
def reweighed(old: Calibration, model: Model) -> Calibration | str:
    """The calibration to the model's longer data, or why it must be made afresh."""
    new, posterior = replace(old, model=model, posterior=replace(old.posterior, sites={})), old.posterior
    if any(each.frozen or each.states for each in old.records):
        return "it has cuts or rival models"
    if any(each.definition != model.spec[each.name].definition for each in old.model.spec.parameters):
        return "the new rows widen the span from which a length scale has its prior"
    if len(independent_sets(model.spec, new.evidence)) != len(old.records) or any(
        before.interpolates or after.interpolates or Density(before).columns != Density(after).columns
        for before, after in zip(old.parts, new.parts, strict=True)
    ):
        return "the new rows bring unknowns of their own"
    log_weights = sum(new.log_likelihood(b) - old.log_likelihood(a) for a, b in zip(old.parts, new.parts, strict=True))
    log_weights = np.nan_to_num(log_weights + np.zeros(posterior.size), nan=-np.inf, neginf=-np.inf)
    if not np.isfinite(log_weights).any() or effective_size(log_weights) < _LEAST_SHARE_EFFECTIVE * posterior.size:
        return "the new rows move the posterior too far"
    # Copies lie side by side within their chain, so that the errors of later results count them as one.
    rng = stream(old.seed, "update", sum(len(each.values) for each in new.evidence))
    chains = np.arange(posterior.size).reshape(posterior.chains, -1)
    kept = np.concatenate([chain[systematic(normalised(log_weights[chain]), rng)] for chain in chains])
    new.posterior.values = {name: each[kept] for name, each in posterior.values.items()}
    if convergence_trouble(new.posterior.values, posterior.chains):
        return "too few different draws would be left"
    new.stats, new.warnings = {name: each[kept] for name, each in old.stats.items()}, [*old.warnings]
    new.records = [
        replace(each, sampler=f"{each.sampler.removesuffix(', reweighed')}, reweighed") for each in old.records
    ]
    for part in new.parts:
        keep_sites(new, part)
    return new
