"""Scenario discovery: a plain description of where some runs lie. It is judged on runs that were held out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesnet.errors import BayesnetError, listing, suggestion
from bayesnet.exploration import prim
from bayesnet.exploration.cases import Cases
from bayesnet.exploration.prim import Limits
from bayesnet.numbers import percent, rounded
from bayesnet.results import Result
from bayesnet.trees import leaves

METHODS = ("prim", "rotated", "cart")
FEWEST_CASES = 15
_MOST_LEAVES = 12


@dataclass(kw_only=True, repr=False, eq=False)
class Scenario(Result):
    """A box of factors or, from a tree, several."""

    exported = ("condition", "method", "share", "coverage", "coverage_se", "density", "density_se", "boxes")
    exported += ("table", "trajectory", "rotation")  # type: ignore[assignment]

    condition: str
    method: str
    cases: Cases
    found: list[Limits]
    steps: list[Limits] = field(default_factory=list)
    rotation: pd.DataFrame | None = None  # each component's weight on each factor, and a constant to add

    def __post_init__(self) -> None:
        self._is_case = self.cases.outcome.astype(bool)
        self.inside = np.any([prim.inside(self.cases.factors, each) for each in self.found], axis=0)
        self.share = float(self._is_case.mean())
        self.coverage, self.coverage_se = self.cases.share(self.inside, self._is_case)
        self.density, self.density_se = self.cases.share(self._is_case, self.inside)

    def _readable(self, limits: Limits) -> dict[str, tuple[float, float] | list]:
        found: dict[str, tuple[float, float] | list] = {}
        for name, limit in limits.items():
            if isinstance(limit, frozenset):
                labels = self.cases.labels[name]
                found[name] = [label for label, code in zip(labels.labels, labels.values, strict=True) if code in limit]
            else:
                values = self.cases.factors[name]
                found[name] = float(max(limit[0], values.min())), float(min(limit[1], values.max()))
        return found

    @property
    def boxes(self) -> list[dict]:
        return list(map(self._readable, self.found))

    @property
    def limits(self) -> dict:
        """Of the first box: the ends of each factor that it restricts, or its labels."""
        return self._readable(self.found[0])

    def _phrase(self, name: str, limit: prim.Limit) -> str:
        if isinstance(limit, frozenset):
            return f"{name} is {' or '.join(map(str, self._readable({name: limit})[name]))}"
        lower, upper = (rounded(each, np.ptp(self.cases.factors[name]) / 100) for each in limit)
        return f"{name} ≥ {lower}" if limit[1] == np.inf else f"{lower} ≤ " * (limit[0] > -np.inf) + f"{name} ≤ {upper}"

    @property
    def in_words(self) -> str:
        return "; or ".join(
            listing([self._phrase(*each) for each in box.items()] or ["anything"]) for box in self.found
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each limit, and the density that its box would have without it."""
        rows = []
        for number, box in enumerate(self.found, start=1):
            for name, limit in box.items():
                wider = prim.inside(self.cases.factors, {key: each for key, each in box.items() if key != name})
                rows.append((number, name, self._phrase(name, limit), self.cases.share(self._is_case, wider)[0]))
        table = pd.DataFrame(rows, columns=["box", "factor", "limit", "density_without"])
        return table.sort_values(["box", "density_without"]).set_index(["box", "factor"])

    @cached_property
    def trajectory(self) -> pd.DataFrame:
        """Each step of the peeling, on the held-out runs."""
        held = self.cases.where(self.cases.held_out)
        masks, cases = [prim.inside(held.factors, each) for each in self.steps], held.outcome.astype(bool)
        rows = [
            (mask[cases].mean(), cases[mask].mean() if mask.any() else np.nan, mask.mean(), len(box))
            for mask, box in zip(masks, self.steps, strict=True)
        ]
        return pd.DataFrame(rows, columns=["coverage", "density", "mass", "factors"]).rename_axis("step")

    def at(self, step: int) -> "Scenario":
        """The box at another step of the trajectory."""
        if step not in range(len(self.steps)):
            raise BayesnetError(f"the trajectory has {len(self.steps)} steps, counted from 0, and no step {step!r}")
        return replace(self, found=[self.steps[step]])

    @property
    def headline(self) -> str:
        return (
            f"{self.condition} in {percent(self.share)} of the runs. Where {self.in_words}, it holds in "
            f"{percent(self.density)} (density), and those are {percent(self.coverage)} of all such runs (coverage)."
        )


def _rotated(cases: Cases) -> tuple[Cases, pd.DataFrame]:
    """By the principal components of the cases of interest (Dalal et al. 2013). Labels stay as they are."""
    names = [name for name, each in cases.factors.items() if name not in cases.labels and np.ptp(each)]
    values = np.column_stack([cases.factors[name] for name in names])
    centre, scale = values.mean(axis=0), values.std(axis=0)
    chosen = (values - centre)[cases.outcome.astype(bool) & ~cases.held_out] / scale
    weights = np.linalg.eigh(np.atleast_2d(np.cov(chosen.T)))[1].T / scale
    rotation = pd.DataFrame(weights, [f"component_{k + 1}" for k in range(len(names))], names)
    factors = dict(zip(rotation.index, weights @ (values - centre).T, strict=True))
    factors |= {name: each for name, each in cases.factors.items() if name in cases.labels}
    rotation["(constant)"] = -weights @ centre
    return replace(cases, factors=factors), rotation


def _leaves(training: Cases, density: float) -> list[Limits]:
    """The leaves of a small tree that are dense enough, the largest first; or else the densest."""
    (keys, numbers), found = training.as_numbers(), []
    fewest = max(int(min(0.02 * len(numbers), training.outcome.sum() / 10)), 5)
    for inside, limits in leaves(numbers, training.outcome, max_leaf_nodes=_MOST_LEAVES, min_samples_leaf=fewest):
        box: dict[str, Any] = {}
        for (name, label), ends in ((keys[column], each) for column, each in limits.items()):
            if label is None:
                box[name] = ends
            else:  # a column that is 1 for this label
                left = frozenset(box.get(name, training.labels[name].values))
                box[name] = left & {label} if np.isfinite(ends[0]) else left - {label}
        found.append((training.outcome[inside].mean(), inside.sum(), box))
    dense = sorted((each for each in found if each[0] >= density), key=lambda each: -each[0] * each[1])
    return [box for *_, box in dense or [max(found, key=lambda each: each[0])]]


def discover(cases: Cases, condition: str, density: float, method: str = "prim") -> Scenario:
    if method not in METHODS:
        raise BayesnetError(f"unknown method '{method}'; {suggestion(method, METHODS)}")
    if not isinstance(density, int | float) or not 0 < density <= 1:
        raise BayesnetError(f"density is a share, above 0 and at most 1, not {density!r}")
    if not np.isin(cases.outcome, (0, 1)).all():
        raise BayesnetError(f"'{condition}' is not true or false; compare it with something, as in {condition} > 1")
    if not FEWEST_CASES <= (count := int(cases.outcome.sum())) <= len(cases.outcome) - FEWEST_CASES:
        raise BayesnetError(
            f"{condition} in {count:,} of {len(cases.outcome):,} runs, and discovery needs at least {FEWEST_CASES} "
            "where it holds and as many where it does not; move the threshold, or make more runs"
        )
    cases, rotation = _rotated(cases) if method == "rotated" else (cases, None)
    training = cases.where(~cases.held_out)
    factors, hits, steps = training.factors, training.outcome.astype(bool), []
    if method == "cart":
        found = _leaves(training, density)
    else:
        steps, mask, chosen = prim.peel(factors, training.labels, hits), np.ones(len(hits), dtype=bool), {}
        for chosen in steps:
            mask = prim.inside(factors, chosen)
            if np.count_nonzero(hits & mask) >= density * np.count_nonzero(mask):
                break
        found = [prim.pasted(factors, hits, chosen, density)]
    scenario = Scenario(condition=condition, method=method, cases=cases, found=found, steps=steps, rotation=rotation)
    if not scenario.density >= density - 2 * scenario.density_se - 0.02:
        scenario.warnings.append(
            f"No box reaches a density of {percent(density)} on the held-out runs: this one has "
            f"{percent(scenario.density)}. The cases may not lie in a box, or may be down to chance."
        )
    return scenario
