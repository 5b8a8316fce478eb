"""A simulator's runs, on a scale that does not depend on their units."""

from dataclasses import dataclass, replace

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend
from bayesnet.simulation.designs import suits_logs


@dataclass(frozen=True)
class Axes:
    """Takes each input from its own units to between -0.5 and 0.5. One that never varies is 0."""

    lower: np.ndarray
    upper: np.ndarray
    logged: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, logged: list[bool] | None = None) -> "Axes":
        """Unless told, an input is logged if it is wide and its runs are much more even on that scale."""
        lower, upper = inputs.min(axis=0), inputs.max(axis=0)
        if logged is not None:
            return cls(lower, upper, np.array(logged))
        with np.errstate(all="ignore"):
            return cls(lower, upper, suits_logs(lower, upper, inputs.mean(axis=0), np.log(inputs).mean(axis=0)))

    @property
    def varying(self) -> np.ndarray:
        return self.upper > self.lower

    def _warped(self, xp: Backend, inputs: Array) -> Array:
        if not self.logged.any():
            return inputs
        # A straight line below the runs, so that a value of 0 or less is merely outside them.
        ratio = inputs / xp.number(np.where(self.logged, self.lower, 1))
        return xp.where(self.logged, xp.log(xp.maximum(ratio, 1)) + xp.minimum(ratio, 1), inputs)

    def to_unit(self, xp: Backend, inputs: Array) -> Array:
        low, high = self._warped(NUMPY, self.lower), self._warped(NUMPY, self.upper)
        per_unit = 1 / np.where(self.varying, high - low, np.inf)
        return (self._warped(xp, inputs) - xp.number((low + high) / 2)) * xp.number(per_unit)

    def outside(self, column: int, values: np.ndarray, runs: int) -> np.ndarray:
        """Which values of an input lie beyond the runs, by more than a space-filling design leaves at its edges."""
        low, high, share = self.lower[column], self.upper[column], np.clip(2 / runs, 0.02, 0.1)
        if self.logged[column]:
            return (values < low * (low / high) ** share) | (values > high * (high / low) ** share)
        margin = share * (high - low) or 1e-9 * abs(high)
        return (values < low - margin) | (values > high + margin)


@dataclass(frozen=True)
class Runs:
    inputs: np.ndarray  # on the scale of `axes`
    outputs: np.ndarray  # mean 0, variance 1
    noise: np.ndarray  # each run's share of the nugget
    axes: Axes
    output_centre: float
    output_scale: float

    @classmethod
    def standardise(cls, axes: Axes, inputs: np.ndarray, outputs: np.ndarray, noise: np.ndarray) -> "Runs":
        scale = float(outputs.std() if np.ptp(outputs) else abs(outputs[0]) or 1)
        return cls(axes.to_unit(NUMPY, inputs), (outputs - outputs.mean()) / scale, noise, axes, outputs.mean(), scale)

    def __len__(self) -> int:
        return len(self.outputs)

    def subset(self, kept: np.ndarray) -> "Runs":
        return replace(self, inputs=self.inputs[kept], outputs=self.outputs[kept], noise=self.noise[kept])

    def trend_directions(self, trend: str, guided: bool) -> np.ndarray:
        """The directions in which the trend has a slope. A guide, which is the last input, always has one."""
        dimensions = self.inputs.shape[1]
        if trend == "constant":
            return np.eye(dimensions)[:, dimensions - (guided and np.ptp(self.inputs[:, -1]) > 0) :]
        _, spread, directions = np.linalg.svd(self.inputs - self.inputs.mean(axis=0), full_matrices=False)
        return directions[spread > 1e-3 * spread[0]].T


def trend_basis(xp: Backend, unit_inputs: Array, directions: np.ndarray) -> Array:
    constant = xp.ones_like(unit_inputs[..., :1])
    return xp.concatenate([constant, unit_inputs @ xp.number(directions)], axis=-1) if directions.size else constant


def spread_out(places: np.ndarray, count: int, taken: np.ndarray | None = None) -> np.ndarray:
    """The positions of some places, each the farthest from those before it and from those already `taken`."""
    chosen, nearest = list[int](), np.sum(places**2, axis=1) + 1e6
    for place in () if taken is None else taken:
        nearest = np.minimum(nearest, np.sum((places - place) ** 2, axis=1))
    while len(chosen) < count and nearest.max() > 0:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.sum((places - places[chosen[-1]]) ** 2, axis=1))
    return np.array(chosen, dtype=int)
