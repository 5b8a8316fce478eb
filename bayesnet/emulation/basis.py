"""Emulate many outputs through their leading singular vectors, and keep what those leave out as an error."""

from dataclasses import dataclass, replace

import numpy as np

from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.fitting import Wishes
from bayesnet.emulation.validation import LeaveOneOut

_MOST_COMPONENTS = 24
_NEGLIGIBLE = 1e-8  # of an output's variance


@dataclass(frozen=True)
class Basis:
    """Each output, or its logarithm, is its centre + loadings @ components + truncation × a unit process."""

    values: np.ndarray  # runs × outputs
    centres: np.ndarray
    loadings: np.ndarray  # outputs × components
    truncation: np.ndarray
    logged: bool

    def left_out(self, components: list[Emulator]) -> tuple[np.ndarray, np.ndarray]:
        """The errors (runs × outputs), and the part of their variance that is the components'."""
        results = [each.validation for each in components]
        predicted = self.centres + np.column_stack([each.predicted for each in results]) @ self.loadings.T
        variances = np.column_stack([each.sd**2 for each in results]) @ self.loadings.T**2
        return (np.log(self.values) if self.logged else self.values) - predicted, variances

    def validations(self, components: list[Emulator]) -> list[LeaveOneOut]:
        errors, variances = self.left_out(components)
        sd = np.sqrt(variances + self.truncation**2) + np.finfo(float).tiny
        columns = zip(self.values.T, errors.T, sd.T, strict=True)
        return [LeaveOneOut.of(components[0].inputs, *each, self.logged) for each in columns]


def fit_basis(
    inputs: np.ndarray, values: np.ndarray, wishes: Wishes, noise: np.ndarray | None
) -> tuple[list[Emulator], Basis]:
    """Take components until what is left of the outputs is small beside the error in emulating those taken."""
    logged = wishes.transform == "log"
    outputs = np.log(values) if logged else values
    varies = np.ptp(outputs, axis=0) > 0
    centres, scales = np.where(varies, outputs.mean(axis=0), outputs[0]), outputs.std(axis=0) * varies
    scores, sizes, directions = np.linalg.svd((outputs - centres) / np.where(varies, scales, 1), full_matrices=False)
    scores, loadings = scores * len(values) ** 0.5, directions.T * sizes / len(values) ** 0.5
    components: list[Emulator] = []
    error = np.full(len(centres), _NEGLIGIBLE)
    for index in range(min(len(sizes), _MOST_COMPONENTS)):
        components.append(Emulator.fit(inputs, scores[:, index], replace(wishes, transform="none"), noise))
        error += (loadings[:, index] * components[-1].validation.rmse) ** 2
        left = np.sum(loadings[:, index + 1 :] ** 2, axis=1)
        if np.mean(left / error) < 0.25:
            break
    basis = Basis(values, centres, loadings[:, : len(components)] * scales[:, None], np.sqrt(left) * scales, logged)
    # The components' errors are taken as independent. Where an output shows them to add up to more, that is kept too.
    errors, variances = basis.left_out(components)
    return components, replace(
        basis, truncation=np.sqrt(np.maximum(basis.truncation**2, np.mean(errors**2 - variances, axis=0)))
    )
