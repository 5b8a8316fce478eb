"""All that stands in for one simulator: emulators of its outputs, of its scatter and of its internal discrepancy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.emulation.basis import Basis, fit_basis
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.fitting import Wishes
from bayesnet.emulation.scatter import Internal, fit_stochastic, scatter_shape
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.progress import track


@dataclass(frozen=True)
class Surrogate:
    """It holds only numbers and text, and is saved whole with a fit."""

    surfaces: list[Emulator]  # one for each output, or with a basis for each component
    basis: Basis | None = None
    log_variances: list[Emulator] = field(default_factory=list)  # of a stochastic simulator's outputs
    shapes: list[np.ndarray] = field(default_factory=list)  # of their scatter
    internal: Internal | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        values: np.ndarray,
        wishes: Wishes,
        *,
        stochastic: bool = False,
        basis: bool = False,
        guides: Sequence[np.ndarray] = (),
    ) -> "Surrogate":
        """`values` is runs × outputs, with NaN for failures. `guides` are a cheaper simulator's, for each output."""
        if basis:
            inputs, values, noise = _distinct(inputs, values)
            return cls(*fit_basis(inputs, values, wishes, noise))
        surfaces, log_variances, shapes = [], [], []
        for index in track(range(values.shape[1]), "Fitting emulators"):
            own, outputs = np.column_stack([inputs, *guides[index : index + 1]]), values[:, index]
            if stochastic:
                finished = own[~np.isnan(outputs)], outputs[~np.isnan(outputs)]
                mean, log_variance = fit_stochastic(*finished, wishes)
                surfaces.append(mean)
                log_variances.append(log_variance)
                shapes.append(scatter_shape(*finished, mean, log_variance))
            else:
                own, outputs, noise = _distinct(own, outputs[:, None])
                surfaces.append(Emulator.fit(own, outputs[:, 0], wishes, noise))
        return cls(surfaces, log_variances=log_variances, shapes=shapes)

    @cached_property
    def validations(self) -> list[LeaveOneOut]:
        """Of each output."""
        if self.basis:
            return self.basis.validations(self.surfaces)
        if self.log_variances:
            return [replace(each.validation, noise=np.sqrt(each.noise_variance)) for each in self.surfaces]
        return [each.validation for each in self.surfaces]

    def centre(self, inputs: np.ndarray, output: int) -> np.ndarray:
        """The best guess of an output. With a guide, that is the last of the inputs."""
        if self.basis:
            components = np.stack([each.mean(NUMPY, inputs) for each in self.surfaces], axis=-1)
            centre, logged = self.basis.centres[output] + components @ self.basis.loadings[output], self.basis.logged
        else:
            centre, logged = self.surfaces[output].mean(NUMPY, inputs), self.surfaces[output].settings.logged_output
        return np.exp(centre) if logged else centre


def _distinct(inputs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The finished runs, once each: one that is listed twice is not evidence. Those that disagree show noise."""
    table = np.unique(np.hstack([inputs, values])[~np.isnan(values).any(axis=1)], axis=0)
    inputs, values = table[:, : inputs.shape[1]], table[:, inputs.shape[1] :]
    return inputs, values, np.ones(len(table)) if len(np.unique(inputs, axis=0)) < len(table) else None
