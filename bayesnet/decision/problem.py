"""One criterion to be optimised, and the samples of it that the solvers ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.errors import BayesnetError
from bayesnet.samples import HALF, SAMPLES_PER_ROUND, Simulation, Simulator
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Decision, Node, Random, Role

MOST_OPTIONS = 5_000
_MOST_CELLS, _MOST_ROUNDS = 20_000_000, 16


@dataclass
class Problem:
    simulator: Simulator
    criterion: Node
    warnings: list[str] = field(default_factory=list)

    @property
    def spec(self) -> Spec:
        return self.simulator.spec

    @property
    def sign(self) -> int:
        """Solvers maximise the gain, which is the criterion times this."""
        return 1 if self.criterion.role is Role.UTILITY else -1

    @cached_property
    def upstream(self) -> list[Node]:
        return self.spec.upstream([self.criterion.name])

    @cached_property
    def decisions(self) -> list[Decision]:
        """Those that bear on the criterion, in the spec's order."""
        return [each for each in self.spec.of_type(Decision) if each in self.upstream]

    @property
    def has_chance(self) -> bool:
        return any(node.role is Role.CHANCE for node in self.upstream)

    @cached_property
    def options(self) -> Options:
        options = Options.all_of(self.decisions)
        if options.count > MOST_OPTIONS:
            sizes = " × ".join(map(str, options.shape))
            raise BayesnetError(
                f"the decisions make {sizes} = {options.count:,} options, and the limit is {MOST_OPTIONS:,}"
            )
        return options

    def most_rounds(self, options: Options) -> int:
        return int(np.clip(_MOST_CELLS // (SAMPLES_PER_ROUND * options.count), 1, _MOST_ROUNDS))

    def warn(self, *messages: str) -> None:
        # A warning that is found again in more samples differs only in its figures.
        known = {each.partition(":")[0] for each in self.warnings}
        self.warnings += [each for each in messages if each.partition(":")[0] not in known]

    def simulate(self, names: list[str], given: Mapping[str, Named], **which: object) -> Simulation:
        simulation = self.simulator.run(names, given, **which)  # type: ignore[arg-type]
        for name, cause in simulation.not_finite.items():
            share = 1 - np.isfinite(simulation.values[name].data).mean()
            raise BayesnetError(
                f"'{name}' is not a finite number in {share:.2%} of the samples, so it has no expected value: {cause}. "
                "Mend that formula, or narrow its inputs"
            )
        self.warn(*simulation.warnings)
        return simulation

    def gains(self, options: Options, **which: object) -> tuple[np.ndarray, Batches]:
        """samples × options. With `inner`, two of those."""
        simulation = self.simulate([self.criterion.name], options.given, **which)
        leading = (HALF,) if which.get("inner") else ()
        return self.sign * options.columns(simulation.values[self.criterion.name], *leading), Batches(simulation.batch)


def range_warnings(upstream: list[Node]) -> list[str]:
    ranges = [node.name for node in upstream if isinstance(node, Random) and node.is_range]
    return [
        f"This averages evenly over the range of {', '.join(ranges)}, for which the spec gives no probabilities."
    ] * bool(ranges)
