"""What a filter or a smoother is run with: its method, its data, and the decisions that were taken."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY, Named
from bayesnet.assimilation.measuring import Gauge, stated_decisions
from bayesnet.assimilation.space import Actions, StateSpace
from bayesnet.compiler.noise import stream
from bayesnet.errors import BayesnetError, suggestion, whole_number
from bayesnet.exploration.policies import value_in
from bayesnet.spec.nodes import Decision, Evidence, Node
from bayesnet.spec.system import BETWEEN, TIME

FILTERS, SMOOTHERS = ("enkf", "square_root", "particle", "variational"), ("ies", "rml")
MEMBERS_FOR_A_SPREAD = 100
_MOST_CELLS = 300_000_000

type Seen = list[tuple[Gauge, np.ndarray, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class Method:
    """It is plain data, and is saved with the filter."""

    name: str
    members: int
    seed: int
    inflation: float = 1.0
    localise: dict[str, float] = field(default_factory=dict)  # a radius along each dimension
    wrap: bool = False  # those dimensions are rings
    window: int = 3  # times with data that a variational analysis spans
    positive: tuple[str, ...] = ()  # stocks that an update must not take below zero

    def __post_init__(self) -> None:
        if self.name not in (*FILTERS, *SMOOTHERS):
            raise BayesnetError(f"unknown method '{self.name}'; {suggestion(self.name, (*FILTERS, *SMOOTHERS))}")
        for name, least in (("members", 3), ("seed", 0), ("window", 1)):
            whole_number(name, getattr(self, name), least)
        if not isinstance(self.inflation, Real) or not 1 <= self.inflation <= 2:
            raise BayesnetError(f"inflation multiplies the spread, and is from 1 to 2, not {self.inflation!r}")
        if self.localise and self.name not in ("enkf", "square_root"):
            raise BayesnetError("only the methods 'enkf' and 'square_root' can be localised")
        if self.inflation != 1 and self.name not in ("enkf", "square_root", "variational"):
            raise BayesnetError(f"the method '{self.name}' takes no inflation")


def _as_rows_state(space: StateSpace, node: Node, was_told: bool) -> tuple[float, np.ndarray]:
    """The one value that the data were collected under, if they state it; and the labels at which it held."""
    evidence, held = (
        [each for each in space.spec.of_type(Evidence) if node.name in each.given],
        np.zeros(len(space.times), bool),
    )
    if node.name not in space.steering or not any(node.name in stated_decisions(space, each) for each in evidence):
        return np.nan, held
    if len(values := np.unique(np.concatenate([each.given[node.name] for each in evidence]))) > 1 and not was_told:
        raise BayesnetError(
            f"the rows were collected under {len(values)} values of '{node.name}', but a filter follows one history; "
            "say what it was at each time with actions=, or use fit"
        )
    last = max(Gauge(space, each).labels.max() for each in evidence) if TIME in node.dims else len(held)  # type: ignore[arg-type]
    held[: last + 1] = len(values) == 1
    return float(values[0]), held


def taken_so_far(
    space: StateSpace, actions: Mapping[str, Any] | None, earlier: Mapping[str, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Each decision at every label: as given, as it was earlier, as the rows state, or else current or baseline."""
    spec, taken = space.spec, {}
    for name in (name for name in actions or () if name not in [each.name for each in space.decisions]):
        raise BayesnetError(f"there is no decision '{name}'; {suggestion(name, [d.name for d in space.decisions])}")
    for node in space.decisions:
        own = [each for each in spec.of_type(Decision) if node.name in (each.name, each.owner)]
        asked: Any = (actions or {}).get(node.name)
        asked = dict(asked.items()) if hasattr(asked, "items") else asked
        if isinstance(asked, dict):
            places = {each.place if len(each.place) > 1 else each.place[0] for each in own if each.place}
            if unknown := [key for key in asked if key not in places]:
                raise BayesnetError(f"{unknown[0]!r} is not a label of '{node.name}'")
        told = _over_time(space, node, [value_in({node.name: asked}, each) for each in own])
        usual = _over_time(space, node, [each.baseline if each.current is None else each.current for each in own])
        before = earlier[node.name] if earlier else usual
        is_untold = np.isclose(before, usual, rtol=0, atol=0, equal_nan=True)
        stated, held = _as_rows_state(space, node, asked is not None or not is_untold.all())
        before = np.where(is_untold & held.reshape(-1, *[1] * (usual.ndim - 1)), stated, before)
        taken[node.name] = np.where(np.isnan(told), before, told)
    return taken


def _over_time(space: StateSpace, node: Node, values: list[float | None]) -> np.ndarray:
    """From a value for each of a decision's choices, to time × its other dimensions. None becomes NaN."""
    own = Named(np.array(values, dtype=float).reshape([*space.spec.axes(node.dims).values()]), node.dims)
    axes = {TIME: len(space.times), **space.own_axes(node.name)}
    return np.broadcast_to(own.over(tuple(axes)), tuple(axes.values()))


@dataclass(eq=False)
class Setting:
    space: StateSpace
    method: Method
    taken: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        spec = self.space.spec
        if (cells := (self.last + 1) * self.space.layout.size * self.method.members) > _MOST_CELLS:
            raise BayesnetError(
                f"the history would hold {cells:,} values, and the limit is {_MOST_CELLS:,}; use fewer members"
            )
        for dim, radius in self.method.localise.items():
            if (
                dim not in spec.coords
                or spec.coords[dim].are_text
                or not isinstance(radius, Real)
                or not float(radius) > 0
            ):
                raise BayesnetError(
                    f"localise gives a radius above 0 along a dimension of numbers, and '{dim}' has none"
                )
        for name in (name for name in self.method.positive if (name, 0) not in self.space.layout.axes):
            raise BayesnetError(f"'{name}' is not a stock; {suggestion(name, spec.series)}")

    @cached_property
    def gauges(self) -> list[Gauge]:
        return [Gauge.of(self.space, each) for each in self.space.spec.of_type(Evidence)]

    @cached_property
    def last(self) -> int:
        """The label of the latest data."""
        return max((int(each.labels.max()) for each in self.gauges), default=0)

    @cached_property
    def learns_spreads(self) -> bool:
        """Whether a Kalman filter also weighs its members, which takes many for each value that sets a spread."""
        method, count = self.method, sum(each.stop - each.start for each in self.space.spreads.values())
        is_able = method.name in ("enkf", "square_root") and not method.localise
        return is_able and 0 < count <= method.members / MEMBERS_FOR_A_SPREAD

    def rows(self, label: int) -> Iterator[tuple[Gauge, np.ndarray]]:
        return ((each, each.rows_at[label]) for each in self.gauges if label in each.rows_at)

    def actions(self, label: int) -> Actions:
        return {name: Named(each[label], tuple(self.space.own_axes(name))) for name, each in self.taken.items()}

    def rng(self, *purpose: object) -> np.random.Generator:
        """Each label has its own numbers, so an update gives what a run over all the data would."""
        return stream(self.method.seed, "assimilation", *purpose)

    def first_state(self) -> np.ndarray:
        scores = self.rng("start").standard_normal((self.space.unknown, self.method.members))
        return self.space.start(NUMPY, scores, self.actions(0))

    def noise(self, label: int, members: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((self.space.noise_size(label), members))

    def moved(self, state: np.ndarray, label: int, rng: np.random.Generator) -> np.ndarray:
        return self.space.moved(NUMPY, state, label, self.actions(label), self.noise(label, state.shape[1], rng))

    @property
    def reads_steps(self) -> bool:
        """Whether rows between labels meet the state at their own time. Fits of whole paths keep only the labels."""
        return self.method.name not in ("variational", *SMOOTHERS)

    def seen(
        self, label: int, state: np.ndarray, before: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> Seen:
        """The rows that are taken in at a label. `noise` took the state there from the one `before`."""
        actions, earlier, found = self.actions(label), self.actions(max(label - 1, 0)), []
        for gauge, rows in self.rows(label):
            if self.reads_steps and BETWEEN in gauge.given:
                own = gauge.given[BETWEEN][rows]
                shares = np.unique(own[own > 0])
                states = self.space.partway(before, label - 1, earlier, noise, shares) if len(shares) else ()
                for share, then in zip(shares, states, strict=True):
                    some = rows[own == share]
                    time = gauge.times[some[0]]
                    found.append((gauge, some, gauge.arguments(NUMPY, then, label - 1, earlier, some, None, rng, time)))
                rows = rows[own == 0]
            if len(rows):
                found.append((gauge, rows, gauge.arguments(NUMPY, state, label, actions, rows, (before, earlier), rng)))
        return found

    def why_not_finite(self, label: int) -> BayesnetError:
        unset = [name for name, each in self.taken.items() if np.isnan(each[: label + 1]).any()]
        advice = (
            f"say what '{unset[0]}' was, with actions= or its 'current'" if unset else "look at the model with explore"
        )
        return BayesnetError(
            f"nearly every member gives NaN or an infinity by time {self.space.times[label]:g}; {advice}"
        )
