"""Numbered runs of a diagram. A run's number settles its world, so any run can be made again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.options import Options
from bayesnet.progress import Bar
from bayesnet.results import distinct
from bayesnet.samples import SAMPLE, Sampling, Simulation, Simulator
from bayesnet.simulation.pool import connected

_CELLS_AT_ONCE = 8_000_000


def _part(
    simulator: Simulator, names: Sequence[str], given: Mapping[str, Named], job: tuple[Sampling, np.ndarray]
) -> Simulation:
    simulation = simulator.run(names, given, job[0])
    return replace(simulation, values={name: each.take(SAMPLE, job[1]) for name, each in simulation.values.items()})


@dataclass
class Ensemble:
    simulator: Simulator
    scheduler: str | None = None
    checks_step: bool = True
    warnings: list[str] = field(default_factory=list)
    causes: dict[str, str] = field(default_factory=dict)  # of each node's first NaN

    @property
    def per_round(self) -> int:
        return self.simulator.draws * self.simulator.repeats

    @cached_property
    def _order(self) -> np.ndarray:
        """Of the posterior draws, so that the first few runs are spread over all of them."""
        return np.random.default_rng(0).permutation(self.simulator.draws)

    def worlds(self, runs: np.ndarray) -> np.ndarray:
        """Runs in one world share a posterior draw, and so must not be split between training and testing."""
        return runs % self.per_round // self.simulator.repeats if self.simulator.informed else runs

    def _jobs(self, runs: np.ndarray, cells: int) -> Iterator[tuple[Sampling, np.ndarray]]:
        repeats, step = self.simulator.repeats, max(_CELLS_AT_ONCE // cells, 1)
        for same_round in np.split(runs, np.flatnonzero(np.diff(runs // self.per_round)) + 1):
            turn = int(same_round[0] // self.per_round)
            for piece in np.array_split(same_round, -(-len(same_round) // step)):
                draws, position = np.unique(self._order[piece % self.per_round // repeats], return_inverse=True)
                yield (
                    Sampling(
                        range(turn, turn + 1),
                        draws=tuple(draws.tolist()),
                        checks_step=self.checks_step and piece[0] == runs[0],
                    ),
                    position * repeats + piece % repeats,
                )

    def _map(self, work: Callable, jobs: list) -> Iterator[Simulation]:
        if not self.scheduler or len(jobs) == 1:
            yield from map(work, jobs)
            return
        with connected(self.scheduler) as client:
            futures = client.map(work, jobs, pure=False)
            while futures:
                yield futures.pop(0).result()

    def simulate(
        self, names: Sequence[str], runs: np.ndarray, options: Options, given: Mapping[str, Named] | None = None
    ) -> dict[str, np.ndarray]:
        """Each node as runs × options × its own dimensions, with one for all options where they make no difference."""
        spec, found, done = self.simulator.spec, dict[str, np.ndarray](), 0
        jobs = list(self._jobs(runs, options.count * sum(map(spec.size, names))))
        work = partial(_part, self.simulator, names, {**options.given, **(given or {})})
        with Bar("Running the ensemble", len(runs)) as bar:
            for simulation, (_, positions) in zip(self._map(work, jobs), jobs, strict=True):
                for name, value in simulation.values.items():
                    shape, sizes = options.shape if {*options.dims} & {*value.dims} else (), spec.axes(spec.dims[name])
                    data = value.over((SAMPLE, *(options.dims if shape else ()), *sizes))
                    data = np.broadcast_to(data, (len(data), *shape, *sizes.values())).reshape(
                        len(data), -1, *sizes.values()
                    )
                    if name not in found:
                        found[name] = np.empty((len(runs), *data.shape[1:]))
                    found[name][done : done + len(data)] = data
                self.warnings[:] = distinct([*self.warnings, *simulation.warnings])
                self.causes |= simulation.not_finite | self.causes
                bar.update(done := done + len(positions))
        return found
