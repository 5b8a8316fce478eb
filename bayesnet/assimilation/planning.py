"""Plans for decisions that repeat: their cost over an ensemble, and the search for the best, for many at once."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, Named, evaluate
from bayesnet.assimilation import listed_plans, ranged_plans
from bayesnet.assimilation.setting import Setting
from bayesnet.assimilation.space import Actions, StateSpace, time_reduction
from bayesnet.compiler.layout import Layout
from bayesnet.errors import BayesnetError
from bayesnet.spec.dimensions import SUMS
from bayesnet.spec.formula import Degree
from bayesnet.spec.nodes import Computed, Constraint, Criterion, Decision
from bayesnet.spec.system import TIME

_LEVELS, _TURNS, _LANES_AT_ONCE, _ENSEMBLES_AT_ONCE = 9, 3, 30_000, 200


def repeated_decisions(space: StateSpace) -> list[str]:
    return [each.name for each in space.decisions if TIME in each.dims]


@dataclass(eq=False)
class Planner:
    """Actions are rows of one table: each repeated decision at each of its other labels."""

    setting: Setting
    criterion: Criterion
    horizon: int
    discount: float

    def __post_init__(self) -> None:
        self.space, spec = self.setting.space, self.setting.space.spec
        if not (names := repeated_decisions(self.space)):
            raise BayesnetError("control needs a decision that repeats; give one 'dims: time'")
        if not 0 <= self.discount < 1:
            raise BayesnetError(f"discount is a rate for each unit of time, such as 0.03, not {self.discount!r}")
        if self.criterion.risk or any(
            d.owner in names for each in spec.of_type(Constraint) for d in spec.decisions_above(each)
        ):
            raise BayesnetError(
                "control takes no attitude to risk and no constraints; put a penalty in each time's cost"
            )
        for gauge in self.setting.gauges:
            if read := [each.name for each in self.space.order(gauge.node.inputs) if each.name in names]:
                raise BayesnetError(
                    f"a label's rows come in before its action, but '{gauge.node.name}' measures something that "
                    f"'{read[0]}' changes at once; keep the last action in a stock, and use that"
                )
        self.layout, degrees = Layout({name: self.space.own_axes(name) for name in names}), dict[str, Degree]()
        for node in spec.of_type(Computed, self.space.order([self.criterion.name])):
            if (along := time_reduction(node)) and node.name not in spec.fixed:
                is_sum = along.function in (*SUMS, "at") and not any(degrees.get(name) for name in node.inputs)
                degrees[node.name] = Degree.LINEAR if is_sum else Degree.NONLINEAR
            else:
                degrees[node.name] = node.expression.degree(degrees)
        if degrees[self.criterion.name] is not Degree.LINEAR:
            raise BayesnetError(
                f"control needs a criterion that adds up over time, and '{self.criterion.name}' does not; build it "
                "as a sum of terms such as sum(...), integral(...) and final(...), with any powers inside their "
                "brackets"
            )

    @cached_property
    def _deadline(self) -> int:
        """The last label that the criterion singles out, as `final` does. No plan may stop short of it."""
        sums = filter(None, map(time_reduction, self.space.order([self.criterion.name])))
        return max((each.positions[list(each.axes).index(TIME)] for each in sums if each.function == "at"), default=0)

    @cached_property
    def choices(self) -> list[list[Decision]]:
        """For each row of actions at each label: labels × rows."""
        spec, found = self.space.spec, []
        for name in self.layout.axes:
            own = np.array([each for each in spec.of_type(Decision) if each.owner == name], dtype=object)
            cube = Named(own.reshape([*spec.axes(spec.dims[name]).values()]), spec.dims[name])
            found.append(cube.over((TIME, *self.layout.axes[name])).reshape(len(self.space.times), -1))
        return np.hstack(found).tolist()

    @cached_property
    def bounds(self) -> np.ndarray:
        """lower or upper × labels × rows."""
        return np.array([[(d.levels(2).min(), d.levels(2).max()) for d in row] for row in self.choices]).transpose(
            2, 0, 1
        )

    def actions(self, label: int, table: np.ndarray) -> Actions:
        """From rows × members."""
        return {**self.setting.actions(label), **self.layout.unpacked(table, {DRAW: -1})}

    def loss(self, state: np.ndarray, label: int, actions: Actions, origin: int) -> np.ndarray:
        """This label's share of the criterion, as a loss that is discounted to the label `origin`."""
        name, values = self.criterion.name, self.space.present(NUMPY, state, label, actions, [self.criterion.name])
        order = self.space.order([name])
        untimed = values | {
            each.name: Named(np.zeros(()))
            for each in order
            if time_reduction(each) and each.name not in self.space.spec.fixed
        }
        for node in self._below_sums:
            untimed[node.name] = evaluate(NUMPY, node.expression, untimed)
        share = values[name].over((DRAW,)) - (label < len(self.space.times) - 1) * untimed[name].over((DRAW,))
        years = self.space.times[label] - self.space.times[origin]
        return -self.criterion.sign * (share + np.zeros(state.shape[1])) / (1 + self.discount) ** years

    @cached_property
    def _below_sums(self) -> list[Computed]:
        """What is computed from the sums over time. With those at zero, it is the part that belongs to no time."""
        reached, found = set[str](), []
        for node in self.space.spec.of_type(Computed, self.space.order([self.criterion.name])):
            if reached.intersection(node.inputs):
                found.append(node)
            if node in found or (time_reduction(node) and node.name not in self.space.spec.fixed):
                reached.add(node.name)
        return found

    def best_plans(
        self,
        states: np.ndarray,
        label: int,
        start: np.ndarray | None,
        rng: np.random.Generator,
        length: int | None = None,
    ) -> np.ndarray:
        """labels × rows × ensembles, as far as the horizon. `start` is the last plan, from this label on."""
        length, (_, ensembles, members) = (
            min(max(length or self.horizon, self._deadline - label) + 1, len(self.space.times) - label),
            states.shape,
        )
        halves = [
            rng.standard_normal((self.space.noise_size(label + each), -(-members // 2))) for each in range(length - 1)
        ]
        noises = [np.hstack([each, -each])[:, :members] for each in halves]
        lower, upper = self.bounds[:, label : label + length, :, None]
        outlook, choices = (
            Outlook(self, states, label, noises),
            list(zip(*self.choices[label : label + length], strict=True)),
        )
        ranged = [row for row, own in enumerate(choices) if not own[0].states]
        levels = {row: [each.levels(_LEVELS) for each in own] for row, own in enumerate(choices)}
        listed = {row: each for row, each in levels.items() if row not in ranged}
        with np.errstate(all="ignore"):
            if start is not None and len(start):
                plans = np.clip(start[np.minimum(np.arange(length), len(start) - 1)], lower, upper)
            else:  # the middle of a wide range can lie far from every sensible plan
                usual = np.array([[each.in_force for each in own] for own in choices]).T[..., None]
                firsts = np.stack([(lower + upper) / 2, usual, np.clip(0, lower, upper)], axis=-1)
                firsts[:, [*listed]] = usual[:, [*listed], :, None]
                plans = outlook.best_start(firsts + np.zeros((ensembles, 1)))
            if len(ranged) == len(choices):
                return ranged_plans.best(outlook, plans, ranged, lower, upper)
            for some in np.array_split(np.arange(ensembles), -(-ensembles // _ENSEMBLES_AT_ONCE)):
                # Ranges start on a coarse grid, since an option may be worth taking only with the right amount.
                plans[..., some] = listed_plans.best(outlook.of(some), plans[..., some], levels)
                for _ in range(_TURNS if ranged else 0):
                    own = ranged_plans.best(outlook.of(some), plans[..., some], ranged, lower, upper)
                    plans[..., some] = listed_plans.best(outlook.of(some), own, listed)
                    if (plans[..., some] == own).all():
                        break
        return plans


@dataclass(eq=False)
class Outlook:
    """Some ensembles, and the noise that every plan for them meets."""

    planner: Planner
    states: np.ndarray  # rows × ensembles × members
    label: int
    noises: list[np.ndarray]

    def of(self, ensembles: slice | np.ndarray) -> "Outlook":
        return replace(self, states=self.states[:, ensembles])

    def step(self, states: np.ndarray, ahead: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One label's mean loss, and the next states. Both arguments are rows × ensembles × candidates, and so on."""
        planner, label = self.planner, self.label + ahead
        shape = np.broadcast_shapes(states.shape[1:], (*table.shape[1:], 1))

        def lanes(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (len(values), *shape)).reshape(len(values), math.prod(shape))

        state, actions = lanes(states), planner.actions(label, lanes(table[..., None]))
        loss = planner.loss(state, label, actions, self.label)
        if ahead < len(self.noises):
            state = planner.space.moved(NUMPY, state, label, actions, lanes(self.noises[ahead][:, None, None]))
        return loss.reshape(shape).mean(axis=-1), state.reshape(-1, *shape)

    def losses(self, plans: np.ndarray) -> np.ndarray:
        """ensembles × candidates, from labels × rows × ensembles × candidates."""
        ensembles, candidates = plans.shape[2:]
        if ensembles * candidates > 1 and ensembles * candidates * self.states.shape[-1] > _LANES_AT_ONCE:
            if ensembles == 1:
                return np.hstack([self.losses(each) for each in np.array_split(plans, 2, axis=3)])
            halves = slice(ensembles // 2), slice(ensembles // 2, None)
            return np.vstack([self.of(each).losses(plans[:, :, each]) for each in halves])
        states, total = self.states[:, :, None], np.zeros((ensembles, candidates))
        for ahead, plan in enumerate(plans):
            loss, states = self.step(states, ahead, plan)
            total += loss
        if not np.isfinite(total).all():
            raise BayesnetError(
                f"'{self.planner.criterion.name}' is not finite under some plan; narrow the decision, or mend the "
                "formula"
            )
        return total

    def best_of(self, plans: np.ndarray) -> np.ndarray:
        return plans[:, :, np.arange(plans.shape[2]), self.losses(plans).argmin(axis=1)]

    def best_start(self, plans: np.ndarray) -> np.ndarray:
        """As `best_of`, but without those that have no finite loss, such as the logarithm of nothing."""
        usable = []
        for index in range(plans.shape[-1]):
            with suppress(BayesnetError):
                self.losses(plans[..., [index]])
                usable.append(index)
        return self.best_of(plans[..., usable or [0]])
