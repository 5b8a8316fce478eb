"""The parts of a spec's formulas that known nodes settle. They are the best terms that a regression could have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.decision.features import Feature
from bayesnet.decision.problem import Problem
from bayesnet.spec.formula import Call, Degree, Formula, Leaf, Name
from bayesnet.spec.nodes import Computed, Function, Study

_MOST_DERIVED, _MOST_STEPS = 4, 500


@dataclass(frozen=True)
class Derived:
    rows: dict[str, int]  # of each known node, among the features
    formulas: Sequence[Formula]

    @classmethod
    def of(cls, problem: Problem, known: Sequence[Feature]) -> "Derived":
        spec = problem.spec
        rows = {
            f.node: i
            for i, f in enumerate(known)
            if not f.states and not spec.dims[f.node] and not isinstance(spec[f.node], Study | Function)
        }
        settled: dict[str, tuple] = {name: (Name(name),) for name in rows}
        settled |= {
            name: (float(value),) for name, value in spec.fixed_values.items() if name not in rows and not value.ndim
        }
        found: dict[tuple, None] = {}

        def on_leaf(leaf: Leaf) -> tuple | None:
            return settled.get(leaf.name) if isinstance(leaf, Name) else (leaf,)

        def on_call(call: Call, arguments: list[tuple | None]) -> tuple | None:
            parts = [each for each in arguments if each]
            if len(parts) == len(arguments) and sum(map(len, parts)) < _MOST_STEPS:
                return (*(step for each in parts for step in each), call)
            found.update(dict.fromkeys(parts))
            return None

        for node in spec.upstream([problem.name], rows):
            for formula in (
                f for each in node.expressions for f in getattr(each, "formulas", [each]) if isinstance(f, Formula)
            ):
                if steps := formula.fold(on_leaf, on_call):
                    if isinstance(node, Computed) and formula is node.expression:
                        settled[node.name] = steps
                    else:
                        found[steps] = None
        linear = dict.fromkeys(rows, Degree.LINEAR)
        formulas = [Formula("", steps) for steps in sorted(found, key=len, reverse=True)]
        return cls(
            rows,
            [each for each in formulas if len(each.names) > 1 or each.degree(linear) is Degree.NONLINEAR][
                :_MOST_DERIVED
            ],
        )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = {name: features[row] for name, row in self.rows.items()}
        with np.errstate(all="ignore"):
            derived = np.reshape([each.evaluate(NUMPY, values) for each in self.formulas], (-1, features.shape[1]))
        return np.where(abs(derived) < 1e100, derived, 0)
