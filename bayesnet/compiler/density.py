"""The log density on NumPy, for a whole batch of draws at once and with nothing to compile.

Each unknown is the quantile function of a standard normal, so in that noise the prior is N(0, I)
and every hierarchy is non-centred.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, ROW, Array, Named, Values, aligned
from bayesnet.compiler.likelihood import Likelihood
from bayesnet.compiler.parts import Part
from bayesnet.compiler.plan import Plan
from bayesnet.compiler.terms import log_probability, row_log_density
from bayesnet.compiler.watch import first_not_finite
from bayesnet.compiler.worlds import from_noise
from bayesnet.errors import BayesnetError
from bayesnet.spec.dimensions import size_of
from bayesnet.spec.nodes import Random
from bayesnet.threads import mapped

_CELLS_AT_ONCE = 400_000


@dataclass
class FromNoise:
    """Takes the columns of `noise` in the order in which they are asked for, and zeros beyond them."""

    noise: np.ndarray
    batch: tuple[str, ...] = (DRAW,)
    states: Mapping[str, int] = field(default_factory=dict)  # of the discrete parameters that are held fixed
    xp = NUMPY

    def __post_init__(self) -> None:
        self.columns: dict[str, slice] = {}
        self.values: dict[str, np.ndarray] = {}
        self.log_prior_of_states: Array = 0.0

    def standard_normal(self, name: str, size: int) -> Array:
        start = next(reversed(self.columns.values())).stop if self.columns else 0
        self.columns[name] = slice(start, start + size)
        beyond = start >= self.noise.shape[-1]
        self.values[name] = np.zeros((*self.noise.shape[:-1], size)) if beyond else self.noise[..., self.columns[name]]
        return self.values[name]

    def variable(
        self, name: str, node: Random, values: Values, axes: Mapping[str, int], plan: Plan | None = None
    ) -> Named:
        if name in self.states:
            value = Named(np.array(float(self.states[name])))
            log_prior = log_probability(NUMPY, node.distribution, values, value)
            self.log_prior_of_states = self.log_prior_of_states + log_prior.over(self.batch)
        else:
            noise = self.standard_normal(name, size_of(axes)).reshape((*self.noise.shape[:-1], *axes.values()))
            value = from_noise(node.distribution, values, Named(noise, (*self.batch, *axes)))
        if extra := [dim for dim in value.dims if dim not in (*self.batch, *axes)]:
            raise BayesnetError(
                f"data see the chance node '{node.name}' at every {extra[0]}, so add that to its 'dims'"
            )
        self.values[name] = np.broadcast_to(value.over((*self.batch, *axes)), (*self.noise.shape[:-1], *axes.values()))
        return value


@dataclass
class FromDraws:
    """Takes stored draws, and notes the noise that would have given each. Other noise comes from `rng`."""

    draws: Mapping[str, np.ndarray]
    rng: np.random.Generator
    count: int
    noise: dict[str, np.ndarray] | None = None
    batch: tuple[str, ...] = (DRAW,)
    xp = NUMPY

    def standard_normal(self, name: str, size: int) -> Array:
        values = self.draws[name] if name in self.draws else self.rng.standard_normal((self.count, size))
        if self.noise is not None:
            self.noise[name] = values
        return values

    def variable(
        self, name: str, node: Random, values: Values, axes: Mapping[str, int], plan: Plan | None = None
    ) -> Named:
        value = Named(self.draws[name].astype(float), (DRAW, *axes))
        if self.noise is not None:
            arrays, dims = aligned(node.inputs, values, value)
            tiebreak = Named(self.rng.random(value.data.shape), value.dims).over(dims)
            noise = Named(node.distribution.law(arrays).to_normal(value.over(dims), tiebreak), dims)
            self.noise[name] = noise.over(value.dims).reshape(self.count, -1)
        return value


def log_likelihoods(likelihood: Likelihood) -> dict[str, np.ndarray]:
    """By observation, or by group of those that share a function."""
    dims = (*likelihood.variables.batch, ROW)
    terms = {rows.plan.name: row_log_density(rows).over(dims).sum(axis=-1) for rows in likelihood.independent}
    return terms | {", ".join(each.plan.name for each in g.members): g.log_density() for g in likelihood.groups}


def chunks(part: Part, count: int, cells_each: int = 1, fewest: int = 1) -> Iterator[slice]:
    """Batches whose arrays stay small, however many rows and sites there are."""
    # Many observations and functions make many small arrays, which only a long batch pays for.
    pieces = max(sum(len(plan.sites) for plan in part.plans) // 4, 1)
    step = max(_CELLS_AT_ONCE * min(pieces, 25) // (part.cells * cells_each), fewest)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@dataclass
class Density:
    """A part's log likelihood as a function of standard normal noise, (..., dimension) to (...)."""

    part: Part
    states: Mapping[str, int] = field(default_factory=dict)
    undefined: str | None = None  # where it first gave NaN, which counts as impossible

    @cached_property
    def columns(self) -> dict[str, slice]:
        with np.errstate(all="ignore"):
            return self._replayed(np.empty((1, 0)))[0].columns

    @property
    def dimension(self) -> int:
        return max((each.stop for each in self.columns.values()), default=0)

    def _replayed(self, noise: np.ndarray) -> tuple[FromNoise, Likelihood]:
        variables = FromNoise(noise, states=self.states)
        return variables, Likelihood(self.part, variables)

    def _in_batches[T](self, work: Callable[[np.ndarray], T], noise: np.ndarray) -> list[T]:
        batches = [noise[which] for which in chunks(self.part, len(noise))]
        with np.errstate(all="ignore"):
            return list(mapped(work, batches, at_once=not self.part.model.spec.has_code))

    def _of_batch(self, noise: np.ndarray) -> tuple[np.ndarray, str | None]:
        variables, likelihood = self._replayed(noise)
        terms = log_likelihoods(likelihood)
        total = np.zeros(len(noise)) + variables.log_prior_of_states + sum(terms.values())
        # Proposals reach far beyond the prior, where overflow says nothing about the model.
        is_news = self.undefined is None and (np.isnan(total) & (abs(noise) < 4).all(axis=-1)).any()
        return total, explain(likelihood, terms) if is_news else None

    def __call__(self, noise: np.ndarray) -> np.ndarray:
        found = self._in_batches(self._of_batch, noise.reshape(math.prod(noise.shape[:-1]), noise.shape[-1]))
        self.undefined = self.undefined or next((cause for _, cause in found if cause), None)
        total = np.concatenate([[], *(each for each, _ in found)])
        return np.where(np.isnan(total) | (total == np.inf), -np.inf, total).reshape(noise.shape[:-1])

    def values(self, noise: np.ndarray) -> dict[str, np.ndarray]:
        """The unknowns that this noise stands for."""
        pieces = self._in_batches(lambda batch: self._replayed(batch)[0].values, noise)
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def noise_of(self, draws: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """The inverse of `values`."""
        pieces = []
        for which in chunks(self.part, len(next(iter(draws.values())))):
            found: dict[str, np.ndarray] = {}
            variables = FromDraws({k: v[which] for k, v in draws.items()}, rng, which.stop - which.start, found)
            with np.errstate(all="ignore"):
                Likelihood(self.part, variables)
            pieces.append(np.hstack([found[name] for name in self.columns]))
        return np.concatenate(pieces)

    def why_impossible(self, noise: np.ndarray) -> str:
        with np.errstate(all="ignore"):
            _, likelihood = self._replayed(noise[next(chunks(self.part, len(noise)))])
            return explain(likelihood, log_likelihoods(likelihood), impossible=True)


def explain(likelihood: Likelihood, terms: Mapping[str, np.ndarray], impossible: bool = False) -> str:
    """Name the node behind a log density that is not finite."""
    spoiled = {name: np.mean(~np.isfinite(term) if impossible else np.isnan(term)) for name, term in terms.items()}
    worst = max(spoiled, key=spoiled.__getitem__)
    for rows in (each for each in likelihood.rows if each.plan.name in worst.split(", ")):
        if found := first_not_finite([*likelihood.part.shared, *rows.plan.order], likelihood.shared | rows.values):
            return found
        distribution = getattr(rows.plan.evidence, "distribution", None)
        arrays, _ = aligned(distribution.names if distribution else (), rows.values)
        for complaint, _ in distribution.complaints(arrays) if distribution else ():
            return f"in '{rows.plan.name}', {complaint}"
        if rows in likelihood.independent and distribution:
            by_row = row_log_density(rows).over((*likelihood.variables.batch, ROW))
            row = int((~np.isfinite(by_row)).reshape(-1, by_row.shape[-1]).sum(axis=0).argmax())
            value = rows.plan.evidence.values[row]
            return f"in '{rows.plan.name}', {distribution.text} cannot give the value {value:g} of row {row + 1}"
    return f"the data of '{worst}' cannot be produced"
