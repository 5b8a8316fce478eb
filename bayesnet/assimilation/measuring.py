"""What an observation or a study would measure, for each member of an ensemble."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, ROW, Array, Backend, Named, Values, apply, evaluate, picked
from bayesnet.assimilation.space import Actions, StateSpace, drawn
from bayesnet.errors import BayesnetError
from bayesnet.spec.formula import Formula
from bayesnet.spec.nodes import STUDY_SIZE, Computed, Decision, Evidence, Node, Observation, Random, Role, Study
from bayesnet.spec.system import BETWEEN, TIME, series_of

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_NAMING_THEIR_MEAN = ("Normal", "LogNormal", "StudentT", "Poisson", "NegativeBinomial", "Laplace", "Logistic")


def stated_decisions(space: StateSpace, node: Evidence | Study) -> dict[str, np.ndarray]:
    """Those that some rows set to other than their current value."""
    current = {each.owner or each.name: each.current for each in space.spec.of_type(Decision)}
    return {name: each for name, each in node.given.items() if name in current and (each != current[name]).any()}


@dataclass(eq=False)
class Gauge:
    space: StateSpace
    node: Observation | Study

    @classmethod
    def of(cls, space: StateSpace, node: Evidence | Study) -> "Gauge":
        if (
            not isinstance(node, Observation | Study)
            or getattr(node, "correlation", None)
            or getattr(node, "cut", False)
        ):
            raise BayesnetError(f"'{node.name}' has a statistic, correlated errors or a cut, which only fit can use")
        gauge = cls(space, node)
        space.require_present(gauge.whole)
        reaching = {each.name for each in space.spec.upstream(gauge.whole, gauge._decisions)}
        if clash := sorted(reaching & gauge.given.keys()):
            raise BayesnetError(f"the rows of '{node.name}' set '{clash[0]}', but a filter follows one history")
        return gauge

    @property
    def _decisions(self) -> list[str]:
        return [each.name for each in self.space.decisions]

    @cached_property
    def given(self) -> dict[str, np.ndarray]:
        """A decision is as it was taken, unless it bears only on the measuring and the rows state it."""
        own = stated_decisions(self.space, self.node).keys() - self.space.steering
        return {name: each for name, each in self.node.given.items() if name not in self._decisions or name in own}

    @cached_property
    def _order(self) -> list[Node]:
        return self.space.spec.replayed_in_rows(self.node.inputs, [*self.given, *self._decisions])

    @cached_property
    def whole(self) -> list[str]:
        """What the rest reads from the state: the parameters, and all that has to be seen at every label."""
        whole = {each.name for each in self.space.spec.whole_part(self._order)}
        whole |= {each.name for each in self._order if each.role is Role.PARAMETER}
        read = {name for each in (self.node, *self._order) if each.name not in whole for name in each.inputs}
        return sorted(whole & read)

    @cached_property
    def rest(self) -> list[Node]:
        outside = {each.name for each in self.space.spec.whole_part(self._order)}
        rest = [each for each in self._order if each.name not in outside and each.role is not Role.PARAMETER]
        self.space.order([each.name for each in rest])  # to refuse unknown functions
        return rest

    @cached_property
    def labels(self) -> np.ndarray:
        """At which each row is taken in: its own, or the next if it lies between two."""
        count = len(self.node.values) if isinstance(self.node, Observation) else self.node.arms
        return self.node.at.get(TIME, np.zeros(count, dtype=int)) + (self.given.get(BETWEEN, 0) > 0)

    @cached_property
    def times(self) -> np.ndarray:
        times, share = self.space.times, self.given.get(BETWEEN, np.zeros(1))
        return times[self.labels] - (share > 0) * (1 - share) * (times[self.labels] - times[self.labels - 1])

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        """What tells one kind of row from another, apart from its time."""
        return [each for name, each in (*self.node.at.items(), *self.given.items()) if name not in (TIME, BETWEEN)]

    @cached_property
    def rows_at(self) -> Mapping[int, np.ndarray]:
        """In an order that does not depend on that of the table."""
        order = np.lexsort([getattr(self.node, "values", self.labels), *self._keys, self.times, self.labels])
        labels, starts = np.unique(self.labels[order], return_index=True)
        return dict(zip(labels.tolist(), np.split(order, starts[1:]), strict=True))

    @property
    def kinds(self) -> np.ndarray:
        """One row of each kind that would be measured again: a study's arms, or a typical time's at each place."""
        keys = np.column_stack([0 * self.labels, *self._keys]).tolist()
        places = np.column_stack([0 * self.labels, *(at for dim, at in self.node.at.items() if dim != TIME)]).tolist()
        times = self.times.tolist() if isinstance(self.node, Observation) else [0] * len(keys)
        found: dict[tuple, dict[float, dict[tuple, int]]] = {}
        for row, (place, time, key) in enumerate(zip(places, times, keys, strict=True)):
            found.setdefault(tuple(place), {}).setdefault(time, {}).setdefault(tuple(key), row)
        medians = (sorted(each.values(), key=sorted)[len(each) // 2] for each in found.values())
        return np.sort([row for each in medians for row in each.values()])

    def arguments(
        self,
        xp: Backend,
        state: Array,
        label: Any,
        actions: Actions,
        rows: Array,
        before: tuple[Array, Actions] | None = None,
        rng: np.random.Generator | None = None,
        time: float | None = None,
    ) -> dict[str, Array]:
        """What its distribution needs, as rows × members.

        Rows between two labels need the state at their own `time`, or else `before`, the last label's, for a line.
        """

        def column(values: np.ndarray) -> Array:
            return values[rows] if xp is NUMPY else xp.constant(values)[rows]

        places = {dim: column(each) for dim, each in self.node.at.items() if dim != TIME}

        def seen(members: Array, at: Any, taken: Actions) -> Values:
            found = self.space.present(xp, members, at, taken, self.whole, time=time)
            return {name: picked(found[name], places) for name in (*self.whole, *actions)}

        values = seen(state, label, actions)
        if before and BETWEEN in self.given:
            share, earlier = (
                Named(column(self.given[BETWEEN]), (ROW,)),
                seen(before[0], xp.maximum(label - 1, 0), before[1]),
            )
            for name in values:
                is_smooth = float(bool(series_of(self.space.spec[name])) or name == TIME)
                values[name] = apply(
                    lambda w, a, b, on=is_smooth: xp.where(w > 0, a + on * w * (b - a), b),
                    share,
                    earlier[name],
                    values[name],
                )
        values |= {name: Named(column(each), (ROW,)) for name, each in self.given.items()}
        values[STUDY_SIZE] = Named(xp.number(getattr(self.node, "size", 1)))
        for node in self.rest:
            if isinstance(node, Computed):
                values[node.name] = evaluate(xp, node.expression, values)
            elif rng is None:
                raise BayesnetError(f"the rows of '{self.node.name}' have the chance node '{node.name}'; use a filter")
            else:
                assert isinstance(node, Random)
                values[node.name] = drawn(
                    xp, node, values, Named(rng.standard_normal((len(rows), state.shape[1])), (ROW, DRAW))
                )
        return {name: values[name].over((ROW, DRAW)) for name in self.node.distribution.names}

    @property
    def is_normal(self) -> bool:
        """On its own scale, or on the log scale."""
        return self.node.distribution.name in ("Normal", "LogNormal")

    def on_scale(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.node.distribution.name == "LogNormal" else values

    def centre(self, xp: Backend, arguments: Mapping[str, Array]) -> Array:
        """The mean, for the distributions that name it."""
        distribution = self.node.distribution
        if (
            not isinstance(mean := distribution.arguments.get("mu"), Formula)
            or distribution.name not in _NAMING_THEIR_MEAN
        ):
            raise BayesnetError(f"this method cannot use the {distribution.name} rows of '{self.node.name}'; try 'ies'")
        return mean.evaluate(xp, arguments)

    def moments(self, arguments: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of a row, given each member."""
        if self.is_normal:
            mean, sd = (each.evaluate(NUMPY, arguments) for each in self.node.distribution.expressions)
            return mean, sd**2
        if self.node.distribution.name in ("Poisson", "NegativeBinomial") and "mu" in self.node.distribution.arguments:
            mean, alpha = self.centre(NUMPY, arguments), self.node.distribution.arguments.get("alpha")
            return mean, abs(mean) + (mean**2 / alpha.evaluate(NUMPY, arguments) if isinstance(alpha, Formula) else 0)
        law = self.node.distribution.law({name: np.asarray(each)[..., None] for name, each in arguments.items()})
        values, weights = law.from_normal(_NODES), _WEIGHTS / _WEIGHTS.sum()
        return values @ weights, (values - (values @ weights)[..., None]) ** 2 @ weights
