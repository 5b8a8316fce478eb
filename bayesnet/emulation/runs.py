"""A simulator's runs, on a scale that does not depend on their units."""

from dataclasses import dataclass, replace

import numpy as np

from bayesnet.arrays import Array, Backend


@dataclass(frozen=True)
class Runs:
    inputs: np.ndarray  # each from -0.5 to 0.5; one that never varies is 0
    outputs: np.ndarray  # mean 0, variance 1
    input_centre: np.ndarray
    input_span: np.ndarray  # infinite for an input that never varies
    output_centre: float
    output_scale: float

    @classmethod
    def standardise(cls, inputs: np.ndarray, outputs: np.ndarray) -> "Runs":
        # A run that is listed twice is not evidence that the simulator has no noise.
        table = np.unique(np.column_stack([inputs, outputs]), axis=0)
        inputs, outputs = table[:, :-1], table[:, -1]
        centre, span = (inputs.min(axis=0) + inputs.max(axis=0)) / 2, np.ptp(inputs, axis=0)
        span = np.where(span > 0, span, np.inf)
        scale = float(outputs.std() if np.ptp(outputs) else abs(outputs[0]) or 1)
        return cls((inputs - centre) / span, (outputs - outputs.mean()) / scale, centre, span, outputs.mean(), scale)

    def __len__(self) -> int:
        return len(self.outputs)

    def subset(self, kept: np.ndarray) -> "Runs":
        return replace(self, inputs=self.inputs[kept], outputs=self.outputs[kept])

    @property
    def varying(self) -> np.ndarray:
        return np.isfinite(self.input_span)

    @property
    def disagree(self) -> bool:
        """Whether equal inputs gave different outputs."""
        return len(np.unique(self.inputs, axis=0)) < len(self)

    def to_unit(self, xp: Backend, inputs: Array) -> Array:
        return (inputs - xp.number(self.input_centre)) * xp.number(1 / self.input_span)

    def trend_directions(self, linear: bool) -> np.ndarray:
        """The directions of the input space in which the runs can determine a slope."""
        if not linear:
            return np.zeros((self.inputs.shape[1], 0))
        _, spread, directions = np.linalg.svd(self.inputs - self.inputs.mean(axis=0), full_matrices=False)
        return directions[spread > 1e-3 * spread[0]].T

    def limits(self, column: int) -> tuple[float, float]:
        half = self.input_span[column] / 2 if self.varying[column] else 0
        return self.input_centre[column] - half, self.input_centre[column] + half

    def outside(self, column: int, values: np.ndarray) -> np.ndarray:
        """Which values of an input lie beyond the runs, by more than a space-filling design leaves at its edges."""
        low, high = self.limits(column)
        margin = np.clip(2 / len(self), 0.02, 0.1) * (high - low) or 1e-9 * abs(high)
        return (values < low - margin) | (values > high + margin)


def trend_basis(xp: Backend, unit_inputs: Array, directions: np.ndarray) -> Array:
    constant = xp.ones_like(unit_inputs[..., :1])
    return xp.concatenate([constant, unit_inputs @ xp.number(directions)], axis=-1) if directions.size else constant
