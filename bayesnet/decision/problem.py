"""One criterion to be optimised, and the samples of it that the solvers ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import Named
from bayesnet.decision.attitudes import Attitude
from bayesnet.decision.montecarlo import Batches
from bayesnet.decision.options import Options
from bayesnet.decision.outcomes import Outcomes
from bayesnet.errors import BayesnetError
from bayesnet.results import distinct
from bayesnet.samples import PLAIN, SAMPLES_PER_ROUND, Sampling, Simulation, Simulator
from bayesnet.spec.callback import Callback
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Constraint, Criterion, Decision, Function, Node, Random, Role, Stage
from bayesnet.spec.states import States
from bayesnet.spec.system import series_of

MOST_OPTIONS = 5_000
UNSETTLED = "The search among the options had not settled when it stopped: a better one may exist."
ON_RANGES = "This averages evenly over the range of"
_MOST_CELLS, _MOST_ROUNDS, _PLAIN_WORK, _LABELS_FOR_FREE = 20_000_000, 16, 300, 12


@dataclass
class Problem:
    simulator: Simulator
    name: str  # of the criterion
    limited_memory: bool = False
    waived: tuple[Constraint, ...] = ()
    fixed_attitude: Attitude | None = None  # so that the scores of two problems can be compared
    also: tuple[str, ...] = ()  # decisions to vary even if the criterion does not depend on them
    ruin: float | None = None  # the score of an outcome that a payment has made undefined, as the log of a debt is
    warnings: list[str] = field(default_factory=list)
    shifts: dict[str, Mapping[str, np.ndarray] | None] = field(default_factory=dict, init=False)  # by constraint

    @property
    def spec(self) -> Spec:
        return self.simulator.spec

    @property
    def criterion(self) -> Criterion:
        node = self.spec[self.name]
        assert isinstance(node, Criterion)
        return node

    def changed(self, *nodes: Node) -> "Problem":
        return replace(self, simulator=self.simulator.with_nodes(*nodes), fixed_attitude=self.attitude, warnings=[])

    def restricted(self, values: Mapping[Decision, float]) -> "Problem":
        """With some decisions already made."""
        made = [replace(each, states=States((each.label_of(value),))) for each, value in values.items()]
        return self.changed(*made)

    @cached_property
    def upstream(self) -> list[Node]:
        return self.spec.upstream([self.name])

    @property
    def unknowns(self) -> list[Node]:
        return [node for node in self.upstream if isinstance(node, Random | Function)]

    @property
    def constraints(self) -> list[Constraint]:
        return [each for each in self.spec.of_type(Constraint) if each not in self.waived]

    @cached_property
    def stages(self) -> list[Stage]:
        """With only the decisions that matter: to the criterion, to a constraint, or to what a later one knows."""
        spec = self.spec
        matter = {each.name for node in (self.criterion, *self.constraints) for each in spec.decisions_above(node)}
        matter.update(self.also)
        kept: list[Stage] = []
        for stage in reversed(spec.stages):
            decisions = tuple(each for each in stage.decisions if each.name in matter)
            if decisions or kept:
                matter |= {each.name for name in stage.observes for each in spec.decisions_above(spec[name])}
                kept.insert(0, Stage(decisions, stage.observes))
        return kept or [Stage(())]

    @property
    def decisions(self) -> list[Decision]:
        return [each for stage in self.stages for each in stage.decisions]

    @property
    def is_sequential(self) -> bool:
        return len(self.stages) > 1

    @cached_property
    def attitude(self) -> Attitude | None:
        if self.fixed_attitude or not self.criterion.risk:
            return self.fixed_attitude
        some = Options.scattered(self.spec.decisions_above(self.criterion), 64)
        values = self._checked(self.simulator.run([self.name], some.given, Sampling(thin=4))).values[self.name]
        return Attitude.of(self.criterion.risk, self.spec, self.criterion.sign * some.columns(values))

    def worth(self, outcomes: Outcomes) -> np.ndarray:
        """Each option's sure gain of equal worth. It keeps its digits far from the attitude's reference."""
        if not self.attitude:
            return outcomes.means
        if outcomes.has_only_means:
            return self.attitude.gain_with(outcomes.means)
        return self.attitude.certainty_equivalent(outcomes.gains, outcomes.weights)

    @cached_property
    def score(self) -> Computed:
        """The node that is maximised: the criterion's gain, or the utility of that."""
        sign, attitude, risk = self.criterion.sign, self.attitude, self.criterion.risk
        text = f"its {risk.attitude} utility" if risk else "its gain"

        def valued(value: np.ndarray) -> np.ndarray:
            score = attitude.utility(sign * value) if attitude else sign * value
            return score if self.ruin is None else np.where(score > self.ruin, score, self.ruin)

        expression = Callback(text, (self.name,), valued)
        return Computed(
            name=f"{self.name}, as valued", role=Role.SUBMODEL, location=self.criterion.location, expression=expression
        )

    @cached_property
    def _scoring(self) -> Simulator:
        return self.simulator.with_nodes(self.score)

    @cached_property
    def dearness(self) -> float:
        """How many times the work of a plain formula one sample takes, by reason of its dynamics."""
        series = [each for each in map(series_of, self.upstream) if each]
        cells = sum(self.spec.size(each.name) for each in self.upstream) if series else 0
        return max((max((each.work for each in series), default=0) + 10 * cells) / _PLAIN_WORK, 1)

    @property
    def rough_thinning(self) -> int:
        """For a search or a first look, where each sample is dear."""
        return int(np.clip(2 ** np.floor(np.log2(self.dearness) - 2), 1, 32))

    def most_rounds(self, options: Options) -> int:
        work = max(self.dearness, max(self.spec.size(each.name) for each in self.upstream) / _LABELS_FOR_FREE)
        return int(np.clip(_MOST_CELLS // (SAMPLES_PER_ROUND * options.count * work), 1, _MOST_ROUNDS))

    def affordable_rounds(self, options: Options, *wanted: int) -> list[int]:
        """Rising numbers of rounds to try, as far as these options allow."""
        return list(dict.fromkeys(min(each, self.most_rounds(options)) for each in wanted))

    def warn(self, *messages: str) -> None:
        self.warnings = distinct([*self.warnings, *messages])

    def _checked(self, simulation: Simulation) -> Simulation:
        for name, cause in simulation.not_finite.items():
            values = simulation.values[name].data
            if simulation.weights is not None:  # what only the stress reaches is too rare to judge the model by
                spoiled = ~np.isfinite(values)
                if spoiled.reshape(len(values), -1).any(axis=1) @ simulation.weights < 1e-4 * len(values):
                    values[spoiled] = np.median(values[~spoiled])
                    continue
            raise BayesnetError(
                f"'{name}' is not a finite number in {1 - np.isfinite(values).mean():.2%} of the samples, so it has no "
                f"expected value: {cause}. Mend that formula, or narrow its inputs"
            )
        return simulation

    def simulate(self, names: Sequence[str], given: Mapping[str, Named], sampling: Sampling = PLAIN) -> Simulation:
        simulation = self._checked(self._scoring.run(list(dict.fromkeys(names)), given, sampling))
        if not sampling.stressed:
            self.warn(*simulation.warnings)
        return simulation

    def sample(self, options: Options, sampling: Sampling = PLAIN) -> Outcomes:
        """Each option, held to in every sample."""
        simulation = self.simulate([*[self.name] * bool(self.attitude), self.score.name], options.given, sampling)
        scores = options.columns(simulation.values[self.score.name])
        gains = self.criterion.sign * options.columns(simulation.values[self.name]) if self.attitude else scores
        weights = None if simulation.weights is None else simulation.weights[:, None]
        return Outcomes(gains, scores, weights, Batches(simulation.batch), sampling)


def range_warnings(upstream: list[Node]) -> list[str]:
    ranges = [node.name for node in upstream if isinstance(node, Random) and node.is_range]
    message = f"{ON_RANGES} {', '.join(ranges)}, for which the spec gives no probabilities."
    return [message] if ranges else []
