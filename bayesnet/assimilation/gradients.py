"""PyTensor's gradients of one move and of one set of rows, which a smoother chains backward through time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError

from bayesnet.arrays import Array, Named
from bayesnet.assimilation.measuring import Gauge
from bayesnet.assimilation.setting import Setting
from bayesnet.assimilation.space import Actions
from bayesnet.compiler.tensors import TensorBackend
from bayesnet.errors import BayesnetError
from bayesnet.progress import waiting


class Gradients:
    def __init__(self, setting: Setting) -> None:
        self._setting, self._space, self._xp = setting, setting.space, TensorBackend()
        self._compiled: dict[Any, Callable] = {}

    def _actions(self, label: Array) -> Actions:
        taken = self._setting.taken
        return {
            name: Named(self._xp.number(each)[label], tuple(self._space.own_axes(name))) for name, each in taken.items()
        }

    def _pulled_back(
        self, key: Any, build: Callable, along: Sequence[np.ndarray], others: Sequence[Any], pull: np.ndarray
    ) -> list[np.ndarray]:
        """The gradient of sum(pull × output) by each of `along`."""
        if key not in self._compiled:
            inputs, weights = [pt.dmatrix() for _ in along], pt.dmatrix()
            rest = [pt.tensor(dtype="int64", shape=(None,) * np.ndim(each)) for each in others]
            try:
                slopes = pt.grad((weights * build(*inputs, *rest)).sum(), inputs, disconnected_inputs="ignore")
            except NullTypeGradError:
                raise BayesnetError(
                    "this method needs gradients, and a Python function or a prior here has none; use 'ies' or 'enkf'"
                ) from None
            with waiting("Compiling gradients"):
                self._compiled[key] = pytensor.function([*inputs, *rest, weights], slopes, on_unused_input="ignore")
        return self._compiled[key](*along, *others, pull)

    def of_start(self, scores: np.ndarray, pull: np.ndarray) -> np.ndarray:
        def build(own: Array) -> Array:
            return self._space.start(self._xp, own, self._actions(0))

        return self._pulled_back("start", build, [scores], [], pull)[0]

    def of_move(self, state: np.ndarray, noise: np.ndarray, label: int, pull: np.ndarray) -> list[np.ndarray]:
        def build(own: Array, shocks: Array, at: Array) -> Array:
            return self._space.moved(self._xp, own, at, self._actions(at), shocks, like=label)

        steps = tuple(each.system.kept[label + 1] - each.system.kept[label] for each in self._space.steppers)
        return self._pulled_back(steps, build, [state, noise], [label], pull)

    def of_rows(
        self, gauge: Gauge, state: np.ndarray, before: np.ndarray, label: int, rows: np.ndarray, pull: np.ndarray
    ) -> list[np.ndarray]:
        def build(own: Array, earlier: Array, at: Array, which: Array) -> Array:
            last = earlier, self._actions(pt.maximum(at - 1, 0))
            return gauge.centre(self._xp, gauge.arguments(self._xp, own, at, self._actions(at), which, last))

        return self._pulled_back(gauge, build, [state, before], [label, rows], pull)
