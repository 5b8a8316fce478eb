"""Plans for decisions that repeat: their cost over an ensemble, and the search for the best, for many at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import Bounds, minimize

from bayesnet.arrays import DRAW, NUMPY, Named, evaluate
from bayesnet.assimilation.setting import Setting
from bayesnet.assimilation.space import Actions, StateSpace, time_reduction
from bayesnet.compiler.layout import Layout
from bayesnet.errors import BayesnetError
from bayesnet.spec.dimensions import SUMS
from bayesnet.spec.formula import Degree
from bayesnet.spec.nodes import Computed, Constraint, Criterion, Decision
from bayesnet.spec.system import TIME

_MOST_KNOTS = 22
_NUDGE, _MOST_ITERATIONS, _SWEEPS, _LEVELS, _LANES_AT_ONCE = 1e-3, 25, 3, 9, 30_000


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

    def expected_loss(self, states: np.ndarray, label: int, plans: np.ndarray, noises: list[np.ndarray]) -> np.ndarray:
        """States are rows × ensembles × members, and plans are labels × rows × ensembles × candidates."""
        (_, ensembles, members), candidates = states.shape, plans.shape[-1]
        if ensembles > 1 and ensembles * candidates * members > _LANES_AT_ONCE:
            halves = zip(np.array_split(states, 2, axis=1), np.array_split(plans, 2, axis=2), strict=True)
            return np.concatenate([self.expected_loss(own, label, plan, noises) for own, plan in halves])
        shape = (ensembles, candidates, members)

        def lanes(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (len(values), *shape)).reshape(len(values), ensembles * candidates * members)

        state, total = lanes(states[:, :, None]), np.zeros(ensembles * candidates * members)
        for ahead, plan in enumerate(plans):
            actions = self.actions(label + ahead, lanes(plan[..., None]))
            total += self.loss(state, label + ahead, actions, label)
            if ahead + 1 < len(plans):
                state = self.space.moved(NUMPY, state, label + ahead, actions, lanes(noises[ahead][:, None, None]))
        return total.reshape(shape).mean(axis=-1)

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
        plans = (lower + upper) / 2 + np.zeros(ensembles)
        if start is not None and len(start):
            plans = np.clip(start[np.minimum(np.arange(length), len(start) - 1)], lower, upper)

        def losses(candidates: np.ndarray) -> np.ndarray:
            if not np.isfinite(found := self.expected_loss(states, label, candidates, noises)).all():
                raise BayesnetError(
                    f"'{self.criterion.name}' is not finite under some plan; narrow the decision, or mend the formula"
                )
            return found

        choices = [each for row in self.choices[label : label + length] for each in row]
        with np.errstate(all="ignore"):
            if any(each.states for each in choices):
                return _by_coordinates(losses, plans, [each.levels(_LEVELS) for each in choices])
            return _by_gradient(losses, plans, lower, upper)


def _by_gradient(
    losses: Callable[[np.ndarray], np.ndarray], plans: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """One search for the sum over the ensembles, which are independent. Differences are central, and stay inside.

    A long plan runs in straight lines between knots, which lie closest at its start.
    """
    labels, is_alone = np.arange(len(plans)), plans.shape[-1] == 1
    knots = (
        labels
        if len(plans) <= _MOST_KNOTS
        else np.unique(np.round(np.linspace(0, 1, _MOST_KNOTS) ** 2 * labels[-1])).astype(int)
    )
    between = np.column_stack([np.interp(labels, knots, each) for each in np.eye(len(knots))])
    start = ((plans - lower) / (upper - lower))[knots]
    count, scale = start[..., 0].size, list[float]()
    nudges = np.eye(count).reshape(*start.shape[:2], 1, count) * _NUDGE

    def whole(units: np.ndarray) -> np.ndarray:
        return lower[..., None] + (upper - lower)[..., None] * np.tensordot(between, units, axes=1)

    def total(flat: np.ndarray) -> tuple[float, np.ndarray]:
        unit = flat.reshape(*start.shape, 1)
        up, down = np.minimum(unit + nudges, 1), np.maximum(unit - nudges, 0)
        found = losses(whole(np.concatenate([unit, up, down], axis=-1)))
        slopes = (found[:, 1 : count + 1] - found[:, count + 1 :]) / (up - down).sum(axis=(0, 1))
        scale[:] = scale or [abs(slopes).max() * 4 + 1e-300]
        return found[:, 0].sum() / scale[0], slopes.T.ravel() / scale[0]

    iterations = _MOST_ITERATIONS * (3 if is_alone else 1)
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "gtol": 1e-5 if is_alone else 2e-4, "ftol": 1e-9}
    found = minimize(total, start.ravel(), jac=True, method="L-BFGS-B", bounds=Bounds(0, 1), options=options)
    return whole(found.x.reshape(*start.shape, 1))[..., 0]


def _by_coordinates(
    losses: Callable[[np.ndarray], np.ndarray], plans: np.ndarray, levels: list[np.ndarray]
) -> np.ndarray:
    """Each action in turn takes its best option, with the others held."""
    flat = plans.reshape(len(levels), -1)
    flat = np.array([each[abs(own[:, None] - each).argmin(axis=1)] for own, each in zip(flat, levels, strict=True)])
    for _ in range(_SWEEPS):
        before = flat.copy()
        for index, each in enumerate(levels):
            candidates = np.repeat(flat[..., None], len(each), axis=-1)
            candidates[index] = each
            flat[index] = each[losses(candidates.reshape(*plans.shape, -1)).argmin(axis=1)]
        if (flat == before).all():
            break
    return flat.reshape(plans.shape)
