"""Twin experiments: made-up truths, each followed by its own filter and steered by a policy that sees only that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Named, evaluate
from bayesnet.assimilation import updates
from bayesnet.assimilation.measuring import Gauge
from bayesnet.assimilation.planning import Planner
from bayesnet.errors import BayesnetError
from bayesnet.progress import track
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import STUDY_SIZE, Study

# From a label and the ensembles (rows × truths × members) to the actions (rows × truths).
type Policy = Callable[[int, np.ndarray], np.ndarray]

_MOST_MEMBERS_PLANNED_ON = 16


@dataclass(frozen=True)
class Schedule:
    """When and how well one observation or study is measured."""

    gauge: Gauge
    sizes: np.ndarray  # how many rows are taken of each kind, at a time
    every: int = 1  # labels
    spread: float = 0.0  # only when the ensemble's sd of what is measured is above this

    @classmethod
    def always(cls, gauge: Gauge) -> "Schedule":
        return cls(gauge, np.full(len(gauge.kinds), getattr(gauge.node, "size", 1)))


@dataclass
class Outcome:
    losses: np.ndarray  # of each truth, with the measurements' cost
    measuring: np.ndarray  # that cost alone
    actions: np.ndarray  # labels × rows × truths
    spreads: dict[str, float]  # the greatest sd of what each gauge measures


@dataclass(eq=False)
class Twins:
    planner: Planner
    label: int  # at which they start
    truths: np.ndarray  # rows × truths
    ensembles: np.ndarray  # rows × truths × members
    purpose: str  # twins with one purpose share their random numbers
    copies: int = 1  # of each truth, for several candidates at once

    def _normal(self, label: int, what: str, rows: int, *members: int) -> np.ndarray:
        rng, distinct = (
            self.planner.setting.rng("twins", self.purpose, what, label),
            self.truths.shape[1] // self.copies,
        )
        return np.tile(rng.standard_normal((rows, distinct, *members)), (1, self.copies, *[1] * len(members)))

    def repeated(self, copies: int) -> "Twins":
        return Twins(
            self.planner,
            self.label,
            np.tile(self.truths, copies),
            np.tile(self.ensembles, (1, copies, 1)),
            self.purpose,
            copies,
        )

    def _measured(
        self, schedule: Schedule, truths: np.ndarray, ensembles: np.ndarray, label: int, last: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The ensembles with the rows taken in, how many were taken of each truth, and their greatest spread."""
        gauge, planner, (rows, count, members) = schedule.gauge, self.planner, ensembles.shape
        kinds, name, rng = gauge.kinds, gauge.node.name, planner.setting.rng("twin rows", self.purpose, label)
        actual = gauge.arguments(NUMPY, truths, label, planner.actions(label, last), kinds, None, rng)
        value = gauge.on_scale(gauge.node.distribution.law(actual).from_normal(self._normal(label, name, len(kinds))))
        centre = gauge.moments(actual)[0]
        flat, actions = ensembles.reshape(rows, -1), planner.actions(label, np.repeat(last, members, axis=1))
        predicted, variance = (
            np.broadcast_to(each, (len(kinds), count * members)).reshape(-1, count, members)
            for each in gauge.moments(gauge.arguments(NUMPY, flat, label, actions, kinds, None, rng))
        )
        spread = predicted.std(axis=-1)
        sizes = schedule.sizes[:, None] * (spread >= schedule.spread)
        # A likelihood that uses the study's size already stands for that many rows.
        worth = sizes / (
            gauge.node.size if isinstance(gauge.node, Study) and STUDY_SIZE in gauge.node.distribution.names else 1
        )
        data = centre + (value - centre) / np.sqrt(np.maximum(worth, 1e-9))
        weights = np.sqrt(worth / np.maximum(variance.mean(axis=-1), 1e-18 * spread**2 + 1e-300))
        own = ensembles.transpose(1, 0, 2), (predicted * weights[..., None]).transpose(1, 0, 2), (data * weights).T
        moved = updates.square_root(*own).transpose(1, 0, 2)
        return (
            np.where(planner.space.adjustable[:, None, None], moved, ensembles),
            sizes.sum(axis=0),
            float(spread.max()),
        )

    def run(self, policy: Policy, schedules: Sequence[Schedule]) -> Outcome:
        planner, space, truths, ensembles = self.planner, self.planner.space, self.truths, self.ensembles
        (rows, count, members), end = ensembles.shape, len(space.times) - 1
        losses, measuring, taken, spreads = np.zeros(count), np.zeros(count), list[np.ndarray](), dict[str, float]()
        has_paid = {each: np.zeros(count, dtype=bool) for each in range(len(schedules))}
        with np.errstate(all="ignore"):
            for label in track(range(self.label, end + 1), "Twin experiments"):
                for index, each in enumerate(schedules):
                    if label == self.label or (label - self.label) % each.every:
                        continue
                    ensembles, sizes, spread = self._measured(each, truths, ensembles, label, taken[-1])
                    spreads[each.gauge.node.name] = max(spread, spreads.get(each.gauge.node.name, 0))
                    if isinstance(study := each.gauge.node, Study):
                        cost = study.cost_each * sizes + study.fixed_cost * ((sizes > 0) & ~has_paid[index])
                        measuring += cost / (1 + planner.discount) ** (space.times[label] - space.times[self.label])
                        has_paid[index] |= sizes > 0
                taken.append(policy(label, ensembles) + np.zeros(count))
                losses += planner.loss(truths, label, planner.actions(label, taken[-1]), self.label)
                if label < end:
                    size, each_member = (
                        space.noise_size(label),
                        planner.actions(label, np.repeat(taken[-1], members, axis=1)),
                    )
                    truths = space.moved(
                        NUMPY, truths, label, planner.actions(label, taken[-1]), self._normal(label, "truth", size)
                    )
                    noise = updates.anomalies(self._normal(label, "members", size, members)).reshape(
                        size, count * members
                    )
                    ensembles = space.moved(NUMPY, ensembles.reshape(rows, -1), label, each_member, noise).reshape(
                        ensembles.shape
                    )
        if not np.isfinite(losses).all():
            raise BayesnetError(
                f"'{planner.criterion.name}' is not finite in {np.mean(~np.isfinite(losses)):.1%} of the twin "
                "experiments"
            )
        return Outcome(losses + measuring, measuring, np.array(taken), spreads)


def open_loop(plan: np.ndarray, first: int) -> Policy:
    return lambda label, _: plan[label - first]


def predictive(planner: Planner) -> Policy:
    """Plan to the horizon over each ensemble, and take the first step."""
    last: list[np.ndarray | None] = [None]

    def policy(label: int, ensembles: np.ndarray) -> np.ndarray:
        few = ensembles[..., :_MOST_MEMBERS_PLANNED_ON]
        few = np.where(
            planner.space.adjustable[:, None, None],
            updates.anomalies(few) + ensembles.mean(axis=-1, keepdims=True),
            few,
        )
        plans = planner.best_plans(few, label, last[0], planner.setting.rng("plan", label))
        last[0] = plans[1:]
        return plans[0]

    return policy


def by_rule(planner: Planner, rules: Mapping[str, Formula], settings: Mapping[str, np.ndarray]) -> Policy:
    """Each action is a formula of the ensemble's means, and of settings that may differ by truth."""
    space, names = planner.space, sorted({name for each in rules.values() for name in each.names} - settings.keys())

    def policy(label: int, ensembles: np.ndarray) -> np.ndarray:
        rows, count, members = ensembles.shape
        values = space.present(NUMPY, ensembles.reshape(rows, -1), label, planner.setting.actions(label), names)
        means = {name: Named(each, (DRAW,)) for name, each in settings.items()}
        for name in names:
            each = space.whole(values[name], name, count * members)
            means[name] = Named(
                each.reshape(count, members, *each.shape[1:]).mean(axis=1), (DRAW, *space.own_axes(name))
            )
        wanted = planner.layout.packed(
            {name: evaluate(NUMPY, each, means) for name, each in rules.items()}, {DRAW: count}, count
        )
        for row, choice in enumerate(planner.choices[label]):
            levels = choice.levels(2)
            wanted[row] = (
                levels[abs(wanted[row, :, None] - levels).argmin(axis=1)]
                if choice.states
                else np.clip(wanted[row], *levels)
            )
        return wanted

    return policy
