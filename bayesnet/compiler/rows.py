"""Simulate rows of data: fresh chance values in each, and the same parameters and functions in all."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, REPEAT, ROW, Named, Values, aligned, apply, joint_dims
from bayesnet.compiler.memory import lineages
from bayesnet.compiler.placing import Placing
from bayesnet.compiler.replay import replay, stacked
from bayesnet.compiler.worlds import Worlds, from_noise
from bayesnet.samples import SUMMARY
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import STUDY_SIZE, Function, Random, Role, Study
from bayesnet.spec.summaries import has_chance_above, rows_of, summarise, summary_names

# The family of the sum of n rows, with its arguments.
_SUMS: dict[str, Callable[..., tuple[str, dict]]] = {
    "Bernoulli": lambda rows, p: ("Binomial", {"n": rows, "p": p}),
    "Binomial": lambda rows, n, p: ("Binomial", {"n": rows * n, "p": p}),
    "Poisson": lambda rows, mu: ("Poisson", {"mu": rows * mu}),
    "Exponential": lambda rows, lam: ("Gamma", {"alpha": rows, "beta": lam}),
}


def replay_rows(
    worlds: Worlds,
    placing: Placing,
    noise: Callable[[Mapping[str, int]], Named],
    also: Mapping[str, Named] | None = None,
) -> Values:
    """The nodes above an observation or a study. `noise` is for its chance nodes, and `also` holds for all rows."""
    spec, order, also = placing.spec, placing.order, also or {}
    shared = worlds.untouched([each.name for each in order if each.role is Role.PARAMETER])
    chances = [each for each in spec.of_type(Random, order) if each.role is Role.CHANCE]
    own_noise = {each.name: partial(noise, placing.axes_of(each)) for each in chances}
    unknowns = Worlds(worlds.source, worlds.samples, worlds.watch, own_noise)
    start = placing.start(NUMPY, shared, unknowns, also)
    # The outputs of one simulator share their components, so those are remembered wherever no chance moves them.
    functions = [each for each in spec.of_type(Function, order) if each.name not in start]
    keys = lineages([each for each in order if each.name not in start], start, {}) if functions else {}
    steady = {
        each.name: keys[each.name]
        for each in functions
        if not any(above.name in own_noise for above in spec.replayed_in_rows(each.inputs, placing.given))
    }
    return replay(NUMPY, order, start, replace(unknowns, lineages=steady))


def rows_drawn(spec: Spec, study: Study) -> int:
    """One where the summaries have distributions of their own, whatever the study's size."""
    has_shortcut = study.distribution.name in ("Normal", "LogNormal", *_SUMS) and not has_chance_above(spec, study)
    return 1 if has_shortcut else rows_of(study)


def study_summaries(worlds: Worlds, study: Study, decisions: Mapping[str, Named]) -> Named:
    """What the study would find in each sample, along SUMMARY: each summary of each arm in turn."""
    spec, noise, samples = worlds.source.spec, worlds.source.noise, worlds.samples
    names, rows, found = summary_names(spec, study), rows_of(study), []
    purposes = (f"rows of {study.name}, part {index}" for index in count())

    def fresh(axes: Mapping[str, int]) -> Named:
        drawn = noise.plain(next(purposes), samples, tuple(axes.values()), np.random.Generator.standard_normal)
        return Named(drawn, (REPEAT, DRAW, *axes))

    for arm in range(study.arms):
        settings = {name: Named(np.asarray(values[arm])) for name, values in study.given.items()}
        also = {**decisions, **settings, STUDY_SIZE: Named(np.asarray(float(study.size)))}
        order, at = spec.replayed_in_rows(study.inputs, also), {dim: each[arm] for dim, each in study.at.items()}
        values = replay_rows(worlds, Placing(spec, order, {}, at, rows), fresh, also)
        common = noise.normal(f"{study.name} {arm}", samples)
        if rows == 1:
            found.append(from_noise(study.distribution, values, common).take(ROW, 0))
        elif rows_drawn(spec, study) == 1:
            squares = noise.plain(next(purposes), samples, (), lambda rng, size: rng.chisquare(rows - 1, size))
            found += _drawn_directly(study, values, common, squares)[: len(names)]
        else:
            # The rows' mean noise is the Sobol coordinate, which is most of what a study's result depends on.
            by_row = apply(lambda z, e: z / rows**0.5 + e, common, _centred(fresh({ROW: rows})))
            drawn = from_noise(study.distribution, values, by_row)
            others = tuple(dim for dim in drawn.dims if dim != ROW)
            found += [Named(summarise(name, drawn.over((*others, ROW))), others) for name in names]
    dims = joint_dims(*found)
    return Named(stacked(NUMPY, found, dims), (*dims, SUMMARY))


def _centred(noise: Named) -> Named:
    return Named(noise.data - noise.data.mean(axis=-1, keepdims=True), noise.dims)


def _drawn_directly(study: Study, values: Values, noise: Named, squares: np.ndarray) -> list[Named]:
    rows, (arrays, dims) = rows_of(study), aligned(study.distribution.names, values, noise)
    arguments = {key: each.evaluate(NUMPY, arrays) for key, each in study.distribution.arguments.items()}
    if study.distribution.name in _SUMS:
        family, of_sum = _SUMS[study.distribution.name](rows, **arguments)
        return [Named(FAMILIES[family].law(**of_sum).from_normal(noise.over(dims)) / rows, dims)]
    spread = Named(np.sqrt(squares / (rows - 1)), noise.dims).over(dims)
    mean = FAMILIES["Normal"].law(arguments["mu"], arguments["sigma"] / rows**0.5).from_normal(noise.over(dims))
    return [Named(mean, dims), Named(arguments["sigma"] * spread, dims)]
