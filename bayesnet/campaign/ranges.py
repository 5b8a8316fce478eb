"""The range that each input of a simulator must be run over, to cover the priors, the data and the options."""

from collections.abc import Mapping

import numpy as np

from bayesnet.arrays import ROW, Named
from bayesnet.campaign.reach import stressed_input, tolerated_outside
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model
from bayesnet.errors import BayesnetError
from bayesnet.simulation.designs import Range, suits_logs
from bayesnet.spec.nodes import Decision, Evidence, Study
from bayesnet.spec.sources import Source

_MOST_LEVELS, _ROWS_TRIED = 12, 16


def _uses(model: Model, source: Source) -> list[Mapping[str, np.ndarray]]:
    """What is given in each use of the simulator: nothing in the future, and the rows of data and studies."""
    spec, uses = model.declared, list[Mapping[str, np.ndarray]]([{}])
    for node in (*spec.of_type(Evidence), *spec.of_type(Study)):
        assert isinstance(node, Evidence | Study)
        above = spec.replayed_in_rows(node.inputs, node.given)
        if node.given and any(getattr(each, "simulator", None) is source for each in above):
            columns = list(node.given.values())
            ends = [pick(each) for each in columns for pick in (np.argmin, np.argmax)]
            levels = [np.unique(each, return_index=True)[1][: _MOST_LEVELS + 1] for each in columns]
            rows = np.unique(
                [*ends, *np.concatenate(levels), *np.linspace(0, len(columns[0]) - 1, _ROWS_TRIED)]
            ).astype(int)
            uses.append({name: each[rows] for name, each in node.given.items()})
    return uses


def _samples(model: Model, source: Source, name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each use, samples × cases of the input, and weights that let them reach far into its tails."""
    forward = Forward(model, Posterior(1, 1_024), seed=0)
    return [
        stressed_input(forward, source, name, {key: Named(each, (ROW,)) for key, each in given.items()})
        for given in _uses(model, source)
    ]


def _quantiles(values: np.ndarray, weights: np.ndarray, levels: list[float]) -> np.ndarray:
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")


def _found_range(model: Model, source: Source, name: str) -> Range:
    samples = _samples(model, source, name)
    tail = tolerated_outside(model.declared, source)[0] / 5  # on each side, so that it draws no warning
    ends = [
        _quantiles(np.nan_to_num(values, nan=np.inf), weights, [tail, 0.5, 1 - tail]) for values, weights in samples
    ]
    lows, medians, highs = np.hstack(ends)
    lower, median, upper = lows.min(), np.median(medians), highs.max()
    if not upper - lower < 1e300:
        raise BayesnetError(
            f"{source.name}: its input '{name}' is not always a finite number, so no range follows for it; "
            f"mend its formula, or give 'design: {{ranges: {{{name}: [LOWER, UPPER]}}}}'"
        )
    values = np.unique(np.concatenate([values.ravel() for values, _ in samples]))
    values = values[np.isfinite(values)]
    decisions = model.spec.of_type(Decision, model.spec.upstream(source.arguments[name].names))
    if len(values) <= _MOST_LEVELS and all(each.states for each in decisions):
        return Range(float(values[0]), float(values[-1]), levels=values.tolist())
    if np.array_equal(values, np.round(values)) and all(each.states for each in decisions):
        return Range(float(lower), float(upper), "whole")
    if lower > 0 and suits_logs(lower, upper, median, np.log(median)):
        return Range(float(f"{lower:.3g}"), float(f"{upper:.3g}"), "log")
    # Where the values end just beyond these quantiles, there is a bound, and the range goes right up to it.
    span = upper - lower
    lower, upper = (
        far if abs(far - near) < 0.02 * span else near for far, near in ((values[0], lower), (values[-1], upper))
    )
    return Range(*Range(lower - span, upper + span).tidy(np.array([lower, upper])).tolist())


def ranges_of(model: Model, source: Source) -> dict[str, Range]:
    """`model` must hold the emulators that feed this one."""
    assert source.design
    ranges, logged = {}, source.design.log
    for name in source.arguments:
        if name in source.design.ranges:
            lower, upper = (model.declared.settle(each) or 0.0 for each in source.design.ranges[name])
            found = Range(lower, upper, stated=True)
        else:
            found = _found_range(model, source, name)
        if logged is not None and name in logged:
            if not 0 < found.lower < found.upper:
                raise BayesnetError(f"{source.name}: '{name}' runs from {found}, so it has no log scale")
            found = Range(found.lower, found.upper, "log", stated=found.stated)
        elif logged is not None and found.scale == "log":
            found = Range(found.lower, found.upper)
        ranges[name] = found
    return ranges
