"""Distributions that are set by an expert's quantiles or by a mean and sd, and pools of several experts'."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Named, aligned, evaluate
from bayesnet.errors import listing
from bayesnet.spec import elicitation
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft, Finisher
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula, weighted_sum
from bayesnet.spec.graph import Spec
from bayesnet.spec.laws import Law
from bayesnet.spec.nodes import Computed, Distributed, Random
from bayesnet.spec.parser import combine, not_negative
from bayesnet.spec.sections.correlations import mixing_of

_TOLERATED_MISS = 0.15  # standard deviations
_SAMPLES = 8_192
_MOST_FROM_ONE_SAMPLE = 0.03  # standard deviations; a moment that one sample moves by more has not settled


@dataclass
class _Judgement:
    entry: Entry
    expert: str | None
    partial: Distribution
    stated: dict[float | str, Formula]  # by probability, or 'mean' and 'sd'


def is_judged(entry: Entry) -> bool:
    return any(entry[key] for key in ("mean", "sd", "quantiles", "experts"))


def read(draft: Draft, entry: Entry) -> Distribution:
    """A stand-in, where the constants must be known first; the fitted one is put in its place then."""
    if entry["experts"]:
        entry.forbid("mean", "sd", "quantiles", because="goes under each expert")
    voices = dict(entry["experts"].children()) if entry["experts"] else {None: entry}
    judgements = [
        _judgement(each, name, each["distribution"] or entry["distribution"]) for name, each in voices.items()
    ]
    weights = np.array([each["weight"].value or 1 for each in voices.values()], dtype=float)
    target = entry["of"].refer(entry["of"].value) if entry["of"] else None
    parts = [_closed_form(each) if not target else None for each in judgements]
    if all(parts):
        return _pooled([each for each in parts if each], weights)

    def fit(spec: Spec) -> None:
        if target and target not in spec.nodes:
            return
        through = _through(draft, spec, entry, target) if target else None
        fitted = [part or _fitted(draft, spec, each, through) for part, each in zip(parts, judgements, strict=True)]
        pooled = _pooled(fitted, weights)
        for node in spec.of_type(Distributed):  # also the data and studies that see this node without error
            if entry.node in (node.name, getattr(node, "of_chance", None)):
                spec.nodes[node.name] = replace(node, distribution=node.distribution.swapped(stand_in, pooled))
        between = spec.upstream([target], [str(entry.node)]) if target else []
        held = [name for each in between for name in ([each.name] if each.name in spec.fixed else each.built_in)]
        spec.build_in(str(entry.node), [*written, *map(Formula.of_name, held)])

    draft.priors[str(entry.node)] = target, fit
    written: list = [formula for each in judgements for formula in (*each.stated.values(), *each.partial.expressions)]
    stand_in = Distribution.of("Normal", mu=weighted_sum(0, [1] * len(written), written), sigma=Formula.of_number(1))
    return stand_in


def in_fitting_order(draft: Draft, spec: Spec) -> list[tuple[str, Finisher]]:
    """A prior that is stated through a downstream node comes after the others that bear on that node."""
    needs = nx.DiGraph()
    needs.add_nodes_from(name for name in draft.priors if name in spec.nodes)
    for name in list(needs):
        if (target := draft.priors[name][0]) in spec.nodes:
            needs.add_edges_from(
                (each.name, name) for each in spec.upstream([str(target)], [name]) if each.name in needs
            )
    groups = nx.condensation(needs)
    ordered = [sorted(groups.nodes[each]["members"]) for each in nx.topological_sort(groups)]
    for names in (each for each in ordered if len(each) > 1 and not spec.document.is_stored):
        draft.declared[names[0]]["of"].fault(
            f"{listing(names)} are each stated through a node that depends on the others; state one of them directly"
        )
    return [(name, draft.priors[name][1]) for names in ordered for name in names]


def _judgement(entry: Entry, expert: object, family: Entry) -> _Judgement:
    if not family:
        raise entry.fault("add 'distribution', with the name of a family such as LogNormal", entry.key_location)
    stated: dict[float | str, Formula] = {key: entry[key].formula() for key in ("mean", "sd") if entry[key]}
    if stated and entry["quantiles"]:
        raise entry.fault("give either 'quantiles', or 'mean' and 'sd'", entry.key_location)
    for key, each in entry["quantiles"].children():
        try:
            level = float(str(key).removesuffix("%")) / (100 if str(key).endswith("%") else 1)
        except ValueError:
            level = -1
        if not 0 < level < 1:
            raise each.fault(f"'{key}' is not a probability between 0 and 1; write 0.05 or 5%", each.key_location)
        stated[level] = each.formula()
    partial = family.distribution(partial=bool(stated))
    if not stated:
        return _Judgement(entry, str(expert), partial, {})
    free = elicitation.free_arguments(partial)
    if not free or len(free) > len(stated):
        advice = "give more quantiles, or fix some of them in brackets" if free else "write only its name"
        raise family.fault(
            f"{partial.name} has {listing(free or ['nothing'])} left to be set, from {len(stated)} figures; {advice}"
        )
    return _Judgement(entry, None if expert is None else str(expert), partial, dict(sorted(stated.items())))


def _closed_form(judgement: _Judgement) -> Distribution | None:
    partial, stated = judgement.partial, {str(key): each for key, each in judgement.stated.items()}
    templates = elicitation.FROM_MOMENTS.get(partial.name, {})
    if not stated:
        return partial
    if partial.arguments or list(stated) != ["mean", "sd"][: len(templates)]:
        return None
    if "sd" in stated:  # a negative one must not be squared away
        stated["sd"] = not_negative(stated["sd"])
    text = f"{partial.name} with " + " and ".join(f"{key} {each.text}" for key, each in stated.items())
    return Distribution(partial.name, {key: combine(each, **stated) for key, each in templates.items()}, text)


def _pooled(parts: list[Distribution], weights: np.ndarray) -> Distribution:
    if len(parts) == 1:
        return parts[0]
    shares = weights / weights.sum()
    pool = Distribution.of("Mixture", w=tuple(map(Formula.of_number, shares)), comp_dists=tuple(parts))
    return replace(
        pool, text=" + ".join(f"{share:.3g} × {each.text}" for share, each in zip(shares, parts, strict=True))
    )


def _through(draft: Draft, spec: Spec, entry: Entry, target: str) -> Callable:
    """A downstream node's prior samples, as a function of this node's quantile function."""
    from bayesnet.simulation.designs import sobol

    name, order = str(entry.node), spec.upstream([target], [str(entry.node)])
    if not any(name in each.inputs for each in order):
        raise entry["of"].fault(f"'{target}' does not depend on '{name}', so its quantiles say nothing of it")
    for each in order:
        if not isinstance(each, Random | Computed) or getattr(getattr(each, "expression", None), "runs_code", False):
            raise entry["of"].fault(
                f"'{target}' depends on the {each.role} '{each.name}'; choose a node that formulas alone give"
            )
    if spec.dims[target] or spec.dims[name] or any(each.dims for each in spec.of_type(Random, order)):
        raise entry["of"].fault("quantiles of a downstream node cannot pass through unknowns with dimensions")
    others = [each.name for each in spec.of_type(Random, order)]
    normals = NUMPY.ndtri(sobol(_SAMPLES, 1 + len(others), 0)).T
    mixing = mixing_of(draft, [name, *others])
    scores = dict(zip([name, *others], normals if mixing is None else mixing @ normals, strict=True))

    def samples(own: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        values = {name: Named(own(scores[name]), (DRAW,))}
        for each in order:
            if isinstance(each, Random):
                arrays, dims = aligned(each.inputs, values, noise := Named(scores[each.name], (DRAW,)))
                drawn = each.distribution.law(arrays).from_normal(noise.over(dims))
                values[each.name] = Named(each.states.at(NUMPY, drawn) if each.states else drawn, dims)
            elif isinstance(each, Computed):
                values[each.name] = evaluate(NUMPY, each.expression, values)
        return values[target].data

    return samples


@np.errstate(all="ignore")
def _implied(through: Callable, values: np.ndarray, positive: bool) -> np.ndarray:
    """Roughly, the values of the node itself that give these downstream ones."""
    sizes = np.geomspace(1e-12, 1e12, 145)
    tried = sizes if positive else np.concatenate([-sizes[::-1], sizes])
    medians = np.array([np.median(through(lambda z, at=at: at + 0 * z)) for at in tried])
    sound = np.isfinite(medians)
    order = np.argsort(medians[sound], kind="stable")
    return np.interp(values, medians[sound][order], tried[sound][order]) if sound.any() else values


def _fitted(draft: Draft, spec: Spec, judgement: _Judgement, through: Callable | None) -> Distribution:
    entry, partial, keys = judgement.entry, judgement.partial, list(judgement.stated)
    written: list = [*judgement.stated.values(), *partial.expressions]
    figures = [spec.settle(each) for each in written]
    if not elicitation.can_fit(partial):
        raise entry.fault(
            f"{partial.name} cannot be set by {listing(keys)}; give its arguments, or use a continuous family",
            entry.key_location,
        )
    if not all(each is not None and not np.isnan(each) for each in figures):
        raise entry.fault("these figures must be single numbers or constants", entry.key_location)
    stated, are_quantiles = np.array(figures[: len(keys)], dtype=float), bool(entry["quantiles"])
    place = entry["quantiles"] or entry["sd"] or entry["mean"]
    if not np.isfinite(stated).all() or (
        (np.diff(stated) <= 0).any() if are_quantiles else entry["sd"] and stated[-1] <= 0
    ):
        raise place.fault(
            "quantiles must be finite, and rise with their probabilities" if are_quantiles else "an sd must be above 0"
        )
    lower, upper = (each if isinstance(each, float | int) else np.nan for each in partial.family.support)
    if not through and (stated[0] <= lower or stated[-1 if are_quantiles else 0] >= upper):
        raise place.fault(f"{partial.name} lies between {lower:g} and {upper:g}, and these figures do not")
    spread = (
        elicitation.local_spread(np.array(keys), stated) if are_quantiles else np.full(len(keys), abs(stated[-1]) or 1)
    )

    def of_samples(samples: np.ndarray) -> np.ndarray:
        if are_quantiles:
            return np.quantile(samples, np.array(keys, dtype=float))
        return np.array([samples.std() if key == "sd" else samples.mean() for key in keys])

    @np.errstate(all="ignore")
    def reached(law: Law) -> np.ndarray:
        if through:
            return of_samples(through(law.from_normal))
        return law.ppf(np.array(keys)) if are_quantiles else law.moments()[[int(key == "sd") for key in keys]]

    about = (
        np.median(stated) + np.median(spread) * np.array([-0.5, 0, 0.5])
        if are_quantiles
        else stated[0] + spread[0] * np.array([-0.5, 0, 0.5])
    )
    if through:
        about = _implied(through, np.array([stated[0], about[1], stated[-1]]) if are_quantiles else about, lower == 0)
    width = float(np.ptp(about)) or abs(about[1]) or 1.0
    fitted = elicitation.fit_arguments(
        partial, spec.fixed_values, lambda law: (reached(law) - stated) / spread, about[1], width
    )
    if fitted is None and not are_quantiles:
        raise place.fault(f"no {partial.text} has a finite {keys[-1]}; give 'quantiles', or choose another family")
    if fitted is None:
        raise place.fault(f"no {partial.name} comes near these figures; choose another family")
    found = reached(fitted.law(spec.fixed_values))
    if through and not are_quantiles:
        samples = through(fitted.law(spec.fixed_values).from_normal)
        others = np.delete(samples, abs(samples - samples.mean()).argmax())
        if (abs(of_samples(others) - found) > _MOST_FROM_ONE_SAMPLE * spread).any():
            raise place.fault(
                f"the downstream node has tails too heavy for its {keys[-1]} to be found, if it has one; "
                "give 'quantiles'"
            )
    for key, wanted, got in zip(keys, stated.tolist(), found.tolist(), strict=True):
        figure = f"{100 * key:g}%" if isinstance(key, float) else key
        figure += f" of {draft.declared[str(entry.node)]['of'].value}" if through else ""
        draft.elicited.append(
            {"node": entry.node, "expert": judgement.expert or "", "figure": figure, "stated": wanted, "fitted": got}
        )
    if (misses := abs(found - stated) / spread).max() > _TOLERATED_MISS:
        worst = int(misses.argmax())
        words = f"the nearest {partial.name} has {found[worst]:.4g} where {stated[worst]:.4g} was stated"
        if misses.max() > 1:
            raise place.fault(f"{words}; check the figures, or choose another family")
        draft.warn(place, f"{words}; another family may suit these figures better")
    return fitted
