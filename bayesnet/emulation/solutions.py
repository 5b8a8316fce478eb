"""Condition a unit process on runs: exactly, or through a few of them that stand for all.

Both give one form. With `link` the whitened correlation of a point with the anchors, and `basis`
its trend terms, the covariance is the prior's, less link², plus (link, basis) @ doubt squared.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesnet.arrays import NUMPY
from bayesnet.kernels import Kernel

_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Solution:
    anchors: np.ndarray  # divided by the length scales
    factor: np.ndarray  # of their covariance
    weights: np.ndarray  # of the correlation with each, in the mean
    coefficients: np.ndarray  # of the trend
    link_doubt: np.ndarray
    trend_doubt: np.ndarray


def _factor(correlation: np.ndarray, nuggets: np.ndarray | float) -> np.ndarray:
    covariance = correlation.copy()
    covariance.flat[:: len(covariance) + 1] += nuggets
    return linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


class Exact:
    """Generalised least squares on all the runs."""

    def __init__(self, correlation: np.ndarray, basis: np.ndarray, outputs: np.ndarray, nuggets: np.ndarray) -> None:
        self.factor, self._outputs = _factor(correlation, nuggets), outputs
        self.trend_span, self.triangle = np.linalg.qr(self.whiten(basis))
        self.residual = self.detrended(outputs)

    def whiten(self, values: np.ndarray, trans: str = "N") -> np.ndarray:
        return linalg.solve_triangular(self.factor, values, lower=True, trans=trans, check_finite=False)

    def detrended(self, values: np.ndarray) -> np.ndarray:
        whitened = self.whiten(values)
        return whitened - self.trend_span @ (self.trend_span.T @ whitened)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.whiten(self.residual, "T")

    @cached_property
    def inverse(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower triangle of the covariance's inverse, and the root of what the trend takes from it."""
        return linalg.lapack.dpotri(self.factor, lower=True)[0], self.whiten(self.trend_span, "T")

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The error in predicting each run from the others, and its variance as a share of the process's."""
        lower, along_trend = self.inverse
        variance = 1 / np.maximum(np.diag(lower) - np.sum(along_trend**2, axis=1), 1e-12)
        return self.weights * variance, variance

    def solution(self, anchors: np.ndarray) -> Solution:
        whitener = np.linalg.inv(self.triangle)
        coefficients = whitener @ (self.trend_span.T @ self.whiten(self._outputs))
        return Solution(anchors, self.factor, self.weights, coefficients, -self.trend_span, whitener)


class Sparse:
    """The projected process: regress all the runs on their correlations with the anchors."""

    def __init__(
        self,
        kernel: Kernel,
        scaled: np.ndarray,
        basis: np.ndarray,
        outputs: np.ndarray,
        nuggets: np.ndarray,
        anchors: np.ndarray,
    ) -> None:
        count, factor = len(anchors), _factor(kernel.correlation(NUMPY, anchors, anchors), 1e-11)
        pieces = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(scaled), _ROWS_AT_ONCE)]

        def terms(rows: slice) -> np.ndarray:
            link = NUMPY.solve_lower(factor, kernel.correlation(NUMPY, scaled[rows], anchors).T).T
            return np.hstack([link, basis[rows]])

        # What the anchors cannot express counts as noise in the regression.
        some = terms(slice(None, None, len(pieces)))[:, :count]
        self.unexplained = float(np.mean(np.maximum(1 - np.sum(some**2, axis=1), 0)))
        noise = nuggets + self.unexplained
        # By QR, a piece at a time: the normal equations would square a condition that is already large.
        triangle = np.asfortranarray(np.diag(np.arange(count + basis.shape[1] + 1) < count), dtype=float)
        for rows in pieces:
            block = np.column_stack([terms(rows), outputs[rows]]) / np.sqrt(noise[rows, None])
            triangle = linalg.lapack.dtpqrt(0, min(64, len(triangle)), triangle, block, overwrite_a=True)[0]
        doubt = linalg.lapack.dtrtri(triangle[:-1, :-1])[0]
        mean = doubt @ triangle[:-1, -1]
        weights = linalg.solve_triangular(factor, mean[:count], lower=True, trans="T")
        self.solution = Solution(anchors, factor, weights, mean[count:], doubt[:count], doubt[count:])
        self._terms, self._pieces, self._outputs, self._noise = terms, pieces, outputs, noise
        self._mean, self._doubt = mean, doubt

    @cached_property
    def left_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The error in each run when it is left out, the variance of that, and the variance beyond the anchors."""
        found = []
        for rows in self._pieces:
            terms = self._terms(rows)
            doubt = np.sum(linalg.blas.dtrmm(1, self._doubt, terms.T, trans_a=True) ** 2, axis=0)
            kept = np.maximum(1 - doubt / self._noise[rows], 1e-6)
            beyond = np.maximum(1 - np.sum(terms[:, : len(self.solution.anchors)] ** 2, axis=1), 0)
            found.append([(self._outputs[rows] - terms @ self._mean) / kept, doubt / kept, beyond])
        errors, doubt, beyond = np.hstack(found)
        return errors, doubt, beyond
