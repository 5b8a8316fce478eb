"""Search for the best plan within ranges, for many ensembles at once. Plans are labels × rows × ensembles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize

from bayesnet.errors import BayesnetError

if TYPE_CHECKING:
    from bayesnet.assimilation.planning import Outlook

_MOST_KNOTS, _MOST_ITERATIONS, _MOST_NEWTON_STEPS, _ENSEMBLES_CHECKED = 22, 21, 100, 4
_NUDGE = 1e-3  # of an action's scale
_SLIGHT, _SLIGHT_ALONE = 3e-3, 1e-5  # gains, as shares of the loss
_SHARES_OF_A_STEP = np.array([0, 3, 2, 1, 1 / 2, 1 / 4, 1 / 16, 1 / 64])


def scales(plans: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """How large each row's actions are: their range, unless the plan keeps to a small corner of it."""
    return np.clip(10 * abs(plans).max(axis=0), 1e-5 * widths, widths)


def best(outlook: "Outlook", plans: np.ndarray, rows: list[int], lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """With the other rows held. A long plan runs in straight lines between knots, which lie closest at its start."""
    search = _Search(outlook, plans, rows, lower[:, rows], upper[:, rows], plans.shape[-1] == 1)
    units = search.by_gradient()
    # Newton's method is dear, so a few ensembles tell whether the rest need it.
    few = slice(_ENSEMBLES_CHECKED)
    if search.is_alone or not search.of(few).newton_step(units[few], _NUDGE)[1].all():
        # Wide differences see past a kink, and narrow ones are right where the loss is steep.
        units = search.by_newton(search.by_newton(units, _NUDGE), _NUDGE / 30)
    return search.whole(units[:, None])[..., 0]


@dataclass(eq=False)
class _Search:
    """Its points are ensembles × the actions at the knots, as shares of their ranges."""

    outlook: "Outlook"
    plans: np.ndarray
    rows: list[int]
    lower: np.ndarray
    upper: np.ndarray
    is_alone: bool  # the one plan that a user will see, and not those of many twins

    def of(self, ensembles: slice | np.ndarray) -> "_Search":
        return replace(self, outlook=self.outlook.of(ensembles), plans=self.plans[..., ensembles])

    @cached_property
    def _knots(self) -> np.ndarray:
        if len(self.plans) <= _MOST_KNOTS:
            return np.arange(len(self.plans))
        return np.unique(np.round(np.linspace(0, 1, _MOST_KNOTS) ** 2 * (len(self.plans) - 1))).astype(int)

    @cached_property
    def _between(self) -> np.ndarray:
        labels = np.arange(len(self.plans))
        return np.column_stack([np.interp(labels, self._knots, each) for each in np.eye(len(self._knots))])

    def _flat(self, values: np.ndarray) -> np.ndarray:
        return values[self._knots].reshape(-1, values.shape[-1]).T

    def whole(self, units: np.ndarray) -> np.ndarray:
        """From ensembles × candidates × actions, to plans with a last axis of candidates."""
        knots = units.transpose(2, 0, 1).reshape(len(self._knots), len(self.rows), *units.shape[:2])
        plans, widths = np.repeat(self.plans[..., None], units.shape[1], axis=-1), self.upper - self.lower
        plans[:, self.rows] = self.lower[..., None] + widths[..., None] * np.tensordot(self._between, knots, axes=1)
        return plans

    def _losses(self, units: np.ndarray) -> np.ndarray:
        return self.outlook.losses(self.whole(units))

    def by_gradient(self) -> np.ndarray:
        """One search for the sum over the ensembles, which are independent. Differences stay inside the ranges."""
        start, scale = self._flat((self.plans[:, self.rows] - self.lower) / (self.upper - self.lower)), list[float]()
        count = start.shape[1]
        nudges = np.eye(count) * _NUDGE

        def total(flat: np.ndarray) -> tuple[float, np.ndarray]:
            unit = flat.reshape(len(start), 1, count)
            up, down = np.minimum(unit + nudges, 1), np.maximum(unit - nudges, 0)
            found = self._losses(np.concatenate([unit, up, down], axis=1))
            slopes = (found[:, 1 : count + 1] - found[:, count + 1 :]) / (up - down).sum(axis=-1)
            scale[:] = scale or [abs(slopes).max() * 4 + 1e-300]
            return found[:, 0].sum() / scale[0], slopes.ravel() / scale[0]

        iterations = _MOST_ITERATIONS * (2 if self.is_alone else 1)
        options = {"maxiter": iterations, "maxfun": 2 * iterations, "gtol": 2e-4, "ftol": 1e-9}
        found = minimize(total, start.ravel(), jac=True, method="L-BFGS-B", bounds=Bounds(0, 1), options=options)
        return found.x.reshape(start.shape)

    def by_newton(self, units: np.ndarray, nudge: float) -> np.ndarray:
        """Gradients alone stall where early actions count for far more than late ones, as in an unstable system."""
        units, left = units.copy(), np.arange(len(units))
        for _ in range(_MOST_NEWTON_STEPS):
            units[left], is_settled = self.of(left).newton_step(units[left], nudge)
            if not len(left := left[~is_settled]):
                return units
        raise BayesnetError("the search for a plan did not settle; shorten the horizon, or narrow the decision's range")

    def newton_step(self, units: np.ndarray, nudge: float) -> tuple[np.ndarray, np.ndarray]:
        """Toward the least of a quadratic through nearby points; and whether each ensemble had settled already."""
        widths, eye = self.upper - self.lower, np.eye(units.shape[1])
        sizes = self._flat(scales(self.whole(units[:, None])[..., 0][:, self.rows], widths) / widths)
        nudges, (first, second) = nudge * sizes, np.triu_indices(len(eye), 1)
        centres, points = units.clip(nudges, 1 - nudges), np.vstack([eye[:1] * 0, eye, -eye, eye[first] + eye[second]])
        found = self._losses(centres[:, None] + nudges[:, None] * points)
        up, down, both = np.split(found[:, 1:] - found[:, :1], [len(eye), 2 * len(eye)], axis=1)
        curvatures = (up + down)[:, None] * eye
        curvatures[:, first, second] = curvatures[:, second, first] = both - up[:, first] - up[:, second]
        limits = -centres / nudges, (1 - centres) / nudges
        least = np.array([_least(*each) for each in zip((up - down) / 2, curvatures, *limits, strict=True)])
        steps = (centres + nudges * least - units)[:, None] * _SHARES_OF_A_STEP[:, None]
        losses = self._losses(tried := (units[:, None] + steps).clip(0, 1))
        moved, gains = tried[np.arange(len(units)), losses.argmin(axis=1)], losses[:, 0] - losses.min(axis=1)
        is_slight = gains <= (_SLIGHT_ALONE if self.is_alone else _SLIGHT) * abs(losses[:, 0])
        return moved, is_slight | (abs(moved - units) <= nudges / 10).all(axis=1)


def _least(slope: np.ndarray, curvature: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Of a quadratic within bounds. Where it curves downward, it is turned over."""
    sizes, axes = np.linalg.eigh(curvature)
    scale = abs(sizes).max() + abs(slope).max() + 1e-300
    roots = np.sqrt(abs(sizes) / scale + 1e-15)
    return lsq_linear(roots[:, None] * axes.T, -(slope / scale) @ axes / roots, (lower, upper), "bvls", 1e-15).x
