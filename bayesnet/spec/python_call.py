"""A submodel that calls a user's Python function. The file is not run until a value is needed."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bayesnet.arrays import Array, Backend
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear
from bayesnet.spec.user_code import run_file


@dataclass(frozen=True, eq=False)
class PythonCall:
    node: str
    path: Path
    function_name: str
    inputs: Mapping[str, Formula]
    vectorized: bool
    digests: Mapping[Path, str]  # of the file and those that it imports, when the spec was loaded
    runs_code = may_lack_gradient = True

    @property
    def text(self) -> str:
        arguments = ", ".join(f"{key}={formula.text}" for key, formula in self.inputs.items())
        return f"{self.path.name}:{self.function_name}({arguments})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for formula in self.inputs.values() for name in formula.names))

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)

    def evaluate(self, xp: Backend, values: Mapping[str, Array]) -> Array:
        return xp.black_box(self, [formula.evaluate(xp, values) for formula in self.inputs.values()])

    @cached_property
    def _module(self) -> ModuleType:
        return run_file(self.path, self.digests, self.node)

    @cached_property
    def function(self) -> Callable[..., Any]:
        functions = {name: value for name, value in vars(self._module).items() if callable(value)}
        if self.function_name not in functions:
            advice = suggestion(self.function_name, functions)
            raise BayesnetError(f"{self.node}: {self.path.name} has no function '{self.function_name}'; {advice}")
        return functions[self.function_name]

    def symbolic(self, *inputs: Array) -> Array | None:
        """The function's own graph, if it is written in PyTensor."""
        from pytensor.graph import Variable

        libraries = {
            (value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or "").split(".")[
                0
            ]
            for value in vars(self._module).values()
        }
        if not (self.vectorized and libraries & {"pytensor", "pymc"}):
            return None
        try:
            result = self.function(**dict(zip(self.inputs, inputs, strict=True)))
        except Exception:  # a NumPy function in a file that also uses PyTensor
            return None
        return result if isinstance(result, Variable) else None

    @cached_property
    def _compiled(self) -> dict[tuple, Callable[..., Array] | None]:
        return {}

    def _batched(self, inputs: list[np.ndarray]) -> Any:
        function = self.function  # first, since running the file is what imports PyTensor
        if "pytensor" in sys.modules:
            import pytensor

            shapes = tuple(tuple(1 if size == 1 else None for size in each.shape) for each in inputs)
            if shapes not in self._compiled:
                symbols = [pytensor.tensor.tensor(shape=shape) for shape in shapes]
                graph = self.symbolic(*symbols)
                options = {"mode": "FAST_COMPILE", "on_unused_input": "ignore"}
                self._compiled[shapes] = None if graph is None else pytensor.function(symbols, graph, **options)
            if compiled := self._compiled[shapes]:
                return compiled(*inputs)
        # Copies, since a function that writes to its arguments would otherwise change the draws.
        return function(**{key: each.copy() for key, each in zip(self.inputs, inputs, strict=True)})

    def _at_point(self, *numbers: float) -> float:
        arguments = dict(zip(self.inputs, map(float, numbers), strict=True))
        function = self.function
        try:
            if not self.vectorized:
                return float(function(**arguments))
            return np.asarray(self._batched([np.array([each], dtype=float) for each in numbers]), dtype=float).item()
        except Exception as error:
            shown = ", ".join(f"{key}={value:.6g}" for key, value in arguments.items())
            raise BayesnetError(f"{self.node}: {self.function_name}({shown}) raised {error!r}") from error

    def __call__(self, *inputs: Array) -> np.ndarray:
        """Call it once for the whole batch."""
        arrays = [np.asarray(each, dtype=float) for each in inputs]
        shape = np.broadcast_shapes(*(each.shape for each in arrays))
        result = self._at_once(arrays) if self.vectorized else np.vectorize(self._at_point, otypes=[float])(*arrays)
        try:
            spread = np.broadcast_to(result, shape)
        except ValueError:
            raise self._not_elementwise(f"returned the shape {result.shape} for inputs of shape {shape}") from None
        if spread.size > 1 and (result.shape != shape or not self._spot_checks):
            self._spot_check(arrays, spread)
        return spread

    def _not_elementwise(self, what: str) -> BayesnetError:
        return BayesnetError(
            f"{self.node}: {self.function_name} {what}; make it elementwise, or set 'vectorized: false'"
        )

    def _at_once(self, arrays: list[np.ndarray]) -> np.ndarray:
        try:
            return np.asarray(self._batched(arrays), dtype=float)
        except BayesnetError:
            raise
        except Exception as error:
            self._at_point(*self._culprit(arrays))
            raise self._not_elementwise(f"raised {error!r} on arrays, but works on single numbers") from error

    @cached_property
    def _spot_checks(self) -> list[int]:
        return []

    def _spot_check(self, arrays: list[np.ndarray], result: np.ndarray) -> None:
        """A function that mixes the draws, or draws numbers of its own, gives another value for one of them alone."""
        columns = np.broadcast_arrays(*arrays)
        finite = np.flatnonzero(np.isfinite(result))
        for index in (finite[0], finite[-1]) if len(finite) else ():
            point = [each.flat[index] for each in columns]
            alone, among_others = self._at_point(*point), result.flat[index]
            if not np.isclose(alone, self._at_point(*point), rtol=1e-9, atol=0, equal_nan=True):
                raise BayesnetError(
                    f"{self.node}: {self.function_name} gives different values for the same inputs; "
                    "make its random numbers chance nodes, and pass them in"
                )
            # Loose, since a solver may choose its steps for the whole batch.
            if not np.isclose(alone, among_others, rtol=0.02, atol=0.02 * np.median(abs(result.flat[finite]))):
                raise self._not_elementwise(
                    f"gives {alone:.6g} for one set of inputs, but {among_others:.6g} among others"
                )
            self._spot_checks.append(index)

    def _culprit(self, arrays: list[np.ndarray]) -> list[float]:
        """Halve a batch that raises, down to one set of inputs."""
        columns = [each.ravel() for each in np.broadcast_arrays(*arrays)]
        while columns and (half := len(columns[0]) // 2):
            try:
                self._batched([each[:half] for each in columns])
                columns = [each[half:] for each in columns]
            except Exception:
                columns = [each[:half] for each in columns]
        return [each[0] for each in columns]
