"""Normal rows that see unknown functions linearly, with those functions integrated out.

At each setting, the mean of its replicates is `mean + Σ coefficient × function + error`.
Arrays have batch axes first, and an axis of length one where they do not vary.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from bayesnet.arrays import Array, Backend
from bayesnet.compiler.plan import Plan
from bayesnet.compiler.sites import SitePlan


@dataclass(frozen=True)
class NormalRows:
    """One observation, by setting."""

    plan: Plan
    mean: Array
    variance: Array  # of one row's error
    coefficients: Mapping[str, Array]  # by function
    error_covariance: Array = None  # off the diagonal


def spread(xp: Backend, sites: SitePlan, at_sites: Array) -> Array:
    """From a function's values at its sites to its values at the settings."""
    if sites.interpolation is None:
        return at_sites[..., sites.site_of_setting]
    return at_sites @ xp.number(sites.interpolation.T)


def join(xp: Backend, pieces: Sequence[Array], axis: int = -1) -> Array:
    """Concatenate arrays whose batch axes broadcast."""
    if len(pieces) == 1:
        return pieces[0]
    zero = sum(xp.zeros_like(piece[(..., *[slice(1)] * -axis)]) for piece in pieces)
    return xp.concatenate([piece + zero for piece in pieces], axis=axis)


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _interpolates(members: Sequence[NormalRows]) -> bool:
    return any(each.plan.sites[name].interpolation is not None for each in members for name in each.coefficients)


class NormalGroup:
    """Observations that are jointly normal. This base class is for rows that are independent."""

    def __init__(self, xp: Backend, members: Sequence[NormalRows], covariances: Mapping[str, Array]) -> None:
        """`covariances` holds each function's covariance over the sites of all members, in their order."""
        self.xp, self.members, self.covariances = xp, members, covariances
        self.settings = _slices([len(each.plan.replicates) for each in members])
        self.site_slices = {
            name: _slices([len(each.plan.sites[name]) if name in each.coefficients else 0 for each in members])
            for name in covariances
        }
        self.residual = join(xp, [xp.number(each.plan.replicates.means) - each.mean for each in members])
        self.error_variance = join(xp, [each.variance / xp.number(each.plan.replicates.counts) for each in members])

    @property
    def interpolates(self) -> bool:
        return _interpolates(self.members)

    def solve(self, vector: Array) -> Array:
        return vector / self.error_variance

    def precision_diagonal(self) -> Array:
        return 1 / self.error_variance

    def _misfit(self) -> Array:
        """log |Σ| + rᵀ Σ⁻¹ r."""
        return (self.xp.log(self.error_variance) + self.xp.square(self.residual) / self.error_variance).sum(axis=-1)

    def log_density(self) -> Array:
        xp, total = self.xp, self._misfit()
        for each in self.members:
            replicates = each.plan.replicates
            constant = np.sum(math.log(2 * math.pi) - 2 * each.plan.log_jacobians) + np.log(replicates.counts).sum()
            total = total + xp.number(constant)
            if replicates:
                scatter = xp.number(replicates.sums_of_squares) / each.variance
                total = total + (scatter + xp.number(replicates.counts - 1) * xp.log(each.variance)).sum(axis=-1)
        return -total / 2

    def left_out(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The mean and sd of each row given all the others, by observation."""
        precision = self.precision_diagonal()
        # First without the row's whole setting, then with the row's fellow replicates put back.
        miss, doubt = self.solve(self.residual) / precision, 1 / precision - self.error_variance
        moments = {}
        for each, here in zip(self.members, self.settings, strict=True):
            replicates = each.plan.replicates
            at = replicates.setting_of_row
            centre, spread_ = (replicates.means - miss[..., here])[..., at], doubt[..., here][..., at]
            variance, fellows = (each.variance * np.ones(len(replicates)))[..., at], replicates.counts[at] - 1
            fellows_total = (replicates.means * replicates.counts)[at] - replicates.values
            gain = spread_ / (variance + spread_ * fellows)
            moments[each.plan.name] = centre + gain * (fellows_total - fellows * centre), np.sqrt(variance * (1 + gain))
        return moments

    def _load(self, name: str, at_sites: Array) -> Array:
        """What a function's values at its sites add to each setting."""
        return join(
            self.xp,
            [
                each.coefficients[name] * spread(self.xp, each.plan.sites[name], at_sites[..., here])
                if name in each.coefficients
                else self.xp.zeros_like(self.residual[..., settings])
                for each, here, settings in zip(self.members, self.site_slices[name], self.settings, strict=True)
            ],
        )

    def _unload(self, name: str, at_settings: Array) -> Array:
        """The transpose of `_load`."""
        return join(
            self.xp,
            [
                (each.coefficients[name] * at_settings[..., here]) @ self.xp.number(each.plan.sites[name].weights)
                for each, here in zip(self.members, self.settings, strict=True)
                if name in each.coefficients
            ],
        )

    def _errors(self, noise: Array) -> Array:
        return self.xp.sqrt(self.error_variance) * noise

    @cached_property
    def _factors(self) -> dict[str, Array]:
        return {name: self.xp.cholesky(covariance) for name, covariance in self.covariances.items()}

    @property
    def noise_sizes(self) -> list[int]:
        return [self.settings[-1].stop, *(slices[-1].stop for slices in self.site_slices.values())]

    def recover(self, noise: Array) -> dict[str, Array]:
        """Draw each function at its sites, less its mean there, jointly and given the data (Matheron's rule)."""
        for_errors, *for_functions = (noise[..., here] for here in _slices(self.noise_sizes))
        before = {name: _times(self._factors[name], z) for name, z in zip(self.covariances, for_functions, strict=True)}
        simulated = self._errors(for_errors) + sum(self._load(name, values) for name, values in before.items())
        pull = self.solve(self.residual - simulated)
        return {
            name: values + _times(self.covariances[name], self._unload(name, pull)) for name, values in before.items()
        }


def _times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def _log_determinant(xp: Backend, factor: Array) -> Array:
    return 2 * xp.log(xp.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def _solve_factored(xp: Backend, factor: Array, vector: Array) -> Array:
    half = xp.solve_lower(factor, vector[..., None])
    # An upper triangle is a lower one read backwards.
    return xp.solve_lower(factor.mT[..., ::-1, ::-1], half[..., ::-1, :])[..., ::-1, 0]


class DenseGroup(NormalGroup):
    """Factorises the covariance of the settings."""

    @cached_property
    def _error_covariance(self) -> Array:
        xp, size = self.xp, self.settings[-1].stop
        total = self.error_variance[..., None] * xp.eye(size)
        for each, here in zip(self.members, self.settings, strict=True):
            if each.error_covariance is not None:
                inside = np.zeros(size)
                inside[here] = 1
                at = np.clip(np.arange(size) - here.start, 0, here.stop - here.start - 1)
                total = total + each.error_covariance[..., at, :][..., at] * xp.number(np.outer(inside, inside))
        return total

    @cached_property
    def factor(self) -> Array:
        xp, total = self.xp, self._error_covariance
        for name, covariance in self.covariances.items():
            site_of_setting = np.concatenate(
                [
                    here.start + each.plan.sites[name].site_of_setting
                    if name in each.coefficients
                    else np.zeros(len(each.plan.replicates), int)
                    for each, here in zip(self.members, self.site_slices[name], strict=True)
                ]
            )
            if not np.array_equal(site_of_setting, np.arange(self.site_slices[name][-1].stop)):
                covariance = covariance[..., site_of_setting, :][..., site_of_setting]
            coefficient = self._load(name, xp.ones_like(self.covariances[name][..., 0]))
            total = total + coefficient[..., :, None] * covariance * coefficient[..., None, :]
        return xp.cholesky(total)

    def _errors(self, noise: Array) -> Array:
        if all(each.error_covariance is None for each in self.members):
            return super()._errors(noise)
        return _times(self.xp.cholesky(self._error_covariance), noise)

    def _misfit(self) -> Array:
        whitened = self.xp.solve_lower(self.factor, self.residual[..., None])[..., 0]
        return _log_determinant(self.xp, self.factor) + self.xp.square(whitened).sum(axis=-1)

    def solve(self, vector: Array) -> Array:
        return _solve_factored(self.xp, self.factor, vector)

    def precision_diagonal(self) -> Array:
        return np.square(self.xp.solve_lower(self.factor, np.eye(self.settings[-1].stop))).sum(axis=-2)


class LowRankGroup(NormalGroup):
    """Works among the sites, by Woodbury's identity, where they are far fewer than the settings."""

    def _link(self, first: str, second: str) -> Array:
        """C₁ᵀ D⁻¹ C₂, where C loads a function onto the settings and D is the errors' variance."""
        xp, total = self.xp, None
        for index, each in enumerate(self.members):
            if first not in each.coefficients or second not in each.coefficients:
                continue
            weight = each.coefficients[first] * each.coefficients[second] / each.variance
            left, right = each.plan.sites[first].weights, each.plan.sites[second].weights
            if xp.static_shape(weight)[-1] == 1:
                block = weight[..., None] * xp.number(each.plan.overlap(first, second))
            else:
                block = (xp.number(left.T * each.plan.replicates.counts) * weight[..., None, :]) @ xp.number(right)
            if len(self.members) > 1:
                rows, columns = (
                    np.eye(s[-1].stop)[s[index]] for s in (self.site_slices[first], self.site_slices[second])
                )
                block = xp.number(rows.T) @ block @ xp.number(columns)
            total = block if total is None else total + block
        if total is None:
            return xp.number(np.zeros((self.site_slices[first][-1].stop, self.site_slices[second][-1].stop)))
        return total

    @cached_property
    def _inner_factor(self) -> Array:
        xp, factors = self.xp, self._factors
        blocks = [[factors[a].mT @ self._link(a, b) @ factors[b] for b in factors] for a in factors]
        zero = sum(xp.zeros_like(block[..., :1, :1]) for row in blocks for block in row)
        inner = join(xp, [join(xp, [block + zero for block in row]) for row in blocks], axis=-2)
        return xp.cholesky(inner + xp.eye(sum(self.noise_sizes[1:])))

    def _to_sites(self, vector: Array) -> Array:
        scaled = vector / self.error_variance
        return join(self.xp, [_times(factor.mT, self._unload(name, scaled)) for name, factor in self._factors.items()])

    def _misfit(self) -> Array:
        explained = self.xp.solve_lower(self._inner_factor, self._to_sites(self.residual)[..., None])[..., 0]
        return (
            super()._misfit() + _log_determinant(self.xp, self._inner_factor) - self.xp.square(explained).sum(axis=-1)
        )

    def _to_settings(self, weights: Array) -> Array:
        pieces = zip(self._factors.items(), _slices(self.noise_sizes[1:]), strict=True)
        return sum(self._load(name, _times(factor, weights[..., here])) for (name, factor), here in pieces)

    def solve(self, vector: Array) -> Array:
        weights = _solve_factored(self.xp, self._inner_factor, self._to_sites(vector))
        return (vector - self._to_settings(weights)) / self.error_variance

    def precision_diagonal(self) -> Array:
        root = self.xp.solve_lower(self._inner_factor, np.eye(sum(self.noise_sizes[1:])))
        pieces = zip(self._factors.items(), _slices(self.noise_sizes[1:]), strict=True)
        loaded = sum(
            self._load(name, np.moveaxis(root[..., here] @ factor.mT, -2, 0)) for (name, factor), here in pieces
        )
        return (1 - np.square(loaded).sum(axis=0) / self.error_variance) / self.error_variance


def normal_group(xp: Backend, members: Sequence[NormalRows], covariances: Mapping[str, Array]) -> NormalGroup:
    """The cheapest form for these observations."""
    if any(each.error_covariance is not None for each in members):
        return DenseGroup(xp, members, covariances)
    if not covariances:
        return NormalGroup(xp, members, covariances)
    sites = sum(len(each.plan.sites[name]) for each in members for name in each.coefficients)
    settings = sum(len(each.plan.replicates) for each in members)
    return (LowRankGroup if 2 * sites < settings or _interpolates(members) else DenseGroup)(xp, members, covariances)
