"""The outcome that a sensitivity analysis is about, and pairs of worlds that share only some of its factors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.problem import range_warnings
from bayesnet.decision.unseen import trials, unseen_warning
from bayesnet.errors import BayesnetError
from bayesnet.exploration.factors import Factor, factors_of
from bayesnet.exploration.redrawing import JointDraws
from bayesnet.results import distinct
from bayesnet.samples import SAMPLE, Renewal, Sampling, Simulation, Simulator

PAIR = "@pair"  # two options, whose gap is the outcome


def varies(values: np.ndarray) -> bool:
    return bool((np.ptp(values, axis=0) > 1e-12 * abs(values).max(axis=0)).any())


@dataclass
class Target:
    simulator: Simulator
    name: str
    given: Mapping[str, Named]
    title: str
    is_rough: bool = False  # a quarter of one round
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        spec = self.simulator.spec
        if self.name in spec.labels:
            example = f'{self.name} == "{spec.labels[self.name].labels[0]}"'
            raise BayesnetError(f"'{self.name}' is a label, not a number; ask about a formula such as {example}")
        self.warnings = [*self.warnings, *range_warnings(spec.upstream([self.name], self.given))]

    @cached_property
    def factors(self) -> dict[str, Factor]:
        if not (found := factors_of(self.simulator, [self.name], self.given)):
            raise BayesnetError(f"nothing uncertain bears on {self.title}")
        return found

    def rough(self) -> "Target":
        return replace(self, simulator=self.simulator.lighter(), is_rough=True)

    def sampling(self, turn: int) -> Sampling:
        return Sampling(range(turn, turn + 1), thin=min(self.simulator.repeats, 4) if self.is_rough else 1)

    def read(self, simulation: Simulation) -> np.ndarray:
        """samples × elements."""
        if cause := simulation.not_finite.get(self.name):
            share = 1 - np.isfinite(simulation.values[self.name].data).mean()
            raise BayesnetError(
                f"{self.title} is not a finite number in {share:.2%} of the samples, so it has no variance: {cause}. "
                "Use explore to find where"
            )
        self.warnings = distinct([*self.warnings, *simulation.warnings])
        value = simulation.values[self.name]
        if any(PAIR in each.dims for each in self.given.values()):
            first = value.take(PAIR, 0)
            value = Named(first.data - value.take(PAIR, 1).data, first.dims)
        return value.data.reshape(len(value.data), -1)

    def require_spread(self, values: np.ndarray, samples: int | None = None) -> None:
        """`values` are all the samples, or the last of so many that were all alike."""
        if varies(values):
            return
        if not (count := trials(self.simulator, self.name, self.given, samples or len(values))):
            raise BayesnetError(f"nothing uncertain bears on {self.title}")
        raise BayesnetError(
            f"{unseen_warning(self.title, count)} For a rare event, ask about the quantity that sets it off, or raise "
            f"'{'draws' if count < (samples or len(values)) else 'samples'}'"
        )


class PairedWorlds:
    """One round of samples, and the same again with some factors drawn afresh given the others."""

    def __init__(self, target: Target, simulator: Simulator, turn: int) -> None:
        self._target, self._simulator, self._turn = target, simulator, turn
        self._sampling, factors = target.sampling(turn), target.factors.values()
        tied = [name for each in factors for name in each.tied]
        first = simulator.run(tied, {}, self._sampling)
        self.batch, self._repeats = first.batch, len(first.batch) // simulator.draws
        self._tied = first.values
        self._informed = [name for each in factors for name in each.drawn if name in simulator.informed]
        values = {name: each.data[:: self._repeats].reshape(simulator.draws, -1) for name, each in self._tied.items()}
        seen = {name: each for name in self._informed if (each := simulator.at_sites(name)) is not None}
        self._joint = JointDraws(values, seen, simulator.draws)
        self.values = self.renewing([])

    def are_tied(self, factors: Collection[str]) -> bool:
        """Whether these depend on any other factor."""
        tied = {name for name, each in self._target.factors.items() if each.tied or {*each.drawn} & {*self._informed}}
        return bool(tied & {*factors} and tied - {*factors})

    def keeping(self, factors: Collection[str]) -> np.ndarray:
        return self.renewing([name for name in self._target.factors if name not in factors])

    def renewing(self, factors: Collection[str]) -> np.ndarray:
        target, joint = self._target, self._joint
        renewed = {name for key in factors for name in (*target.factors[key].drawn, *target.factors[key].tied)}
        kept = {*joint.values, *joint.functions} - renewed
        is_moved = not renewed.isdisjoint([*joint.values, *self._informed])
        partner, redrawn = joint.redrawn(kept, self._turn) if is_moved else (np.arange(joint.size), {})
        given = dict(target.given)
        for name, own in self._tied.items():
            values = np.repeat(redrawn.get(name, joint.values[name]), self._repeats, axis=0)
            given[name] = Named(values.reshape(own.data.shape), (SAMPLE, *own.dims[1:]))
        sites = {name: each for name, each in redrawn.items() if name in joint.functions}
        renewal = Renewal(frozenset(renewed - given.keys()), partner, sites) if factors else None
        return target.read(self._simulator.run([target.name], given, replace(self._sampling, renewal=renewal)))
