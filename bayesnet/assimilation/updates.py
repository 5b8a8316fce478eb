"""Move an ensemble toward some data. Arrays are (..., rows, members), so many ensembles go at once.

Data come divided by their errors' sd, so nothing here depends on their units.
"""

import numpy as np
from scipy.linalg import orth

from bayesnet.weights import effective_size, normalised, systematic

_MOST_MEMBERS_ROTATED = 128


def anomalies(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=-1, keepdims=True)


def perturbed(state: np.ndarray, predicted: np.ndarray, data: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each member aims at the data plus its own errors (Burgers, van Leeuwen and Evensen 1998)."""
    (rows, members), spread = predicted.shape[-2:], anomalies(predicted)
    misses = data[..., None] + errors - predicted
    if rows <= members:
        return state + anomalies(state) @ spread.mT @ np.linalg.solve(
            spread @ spread.mT + (members - 1) * np.eye(rows), misses
        )
    return state + anomalies(state) @ np.linalg.solve(
        spread.mT @ spread + (members - 1) * np.eye(members), spread.mT @ misses
    )


def square_root(state: np.ndarray, predicted: np.ndarray, data: np.ndarray) -> np.ndarray:
    """The symmetric transform, which gives the Kalman mean and covariance exactly (Hunt et al. 2007)."""
    rows, members = predicted.shape[-2:]
    spread = anomalies(predicted) / np.sqrt(members - 1)
    miss = (data - predicted.mean(axis=-1))[..., None] / np.sqrt(members - 1)
    sizes, axes = np.linalg.eigh(spread @ spread.mT if rows <= members else spread.mT @ spread)
    root = np.sqrt(1 + np.maximum(sizes, 0))[..., None]
    if rows <= members:
        along = axes.mT @ spread
        return state + anomalies(state) @ along.mT @ (axes.mT @ miss / root**2 - along / (root * (1 + root)))
    return state + anomalies(state) @ axes @ (axes.mT @ (spread.mT @ miss) / root**2 + (1 / root - 1) * axes.mT)


def _variances(squares: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each member's expected square, by a gamma regression on the orthonormal rows of `basis`."""
    squares = squares + 1e-9 * squares.mean() + 1e-300
    fitted = np.exp(basis @ np.log(squares) @ basis)
    for _ in range(2):
        fitted *= (squares / fitted).mean()
        fitted *= np.exp(np.clip(basis @ (squares / fitted - 1) @ basis, -1, 1))
    return fitted


def _given_spreads(
    state: np.ndarray, predicted: np.ndarray, datum: float, errors: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's Kalman update by one row, given its own spreads; and the log likelihood of those.

    The moments given the spreads come from regressions over the ensemble.
    """
    scores = anomalies(state[spreads]) / (state[spreads].std(axis=1, keepdims=True) + 1e-300)
    lines = np.vstack([np.ones(len(predicted)), scores.clip(-3, 3)])
    basis = orth(np.vstack([lines, lines[1:] ** 2]).T, 1e-8).T
    mean = basis @ predicted @ basis
    offset, miss = predicted - mean, datum - mean
    own, error = _variances(offset**2, basis), _variances(errors, basis)
    total = own + error
    change = own / total * miss + (np.sqrt(error / total) - 1) * offset
    slopes = (state - state @ basis.T @ basis) / own**0.5 @ np.linalg.pinv(lines * offset / own**0.5, 1e-8)
    slopes[spreads] = 0
    return state + slopes @ (lines * change), -(miss**2 / total + np.log(total)) / 2


def with_spreads(
    state: np.ndarray,
    predicted: np.ndarray,
    data: np.ndarray,
    errors: np.ndarray,
    spreads: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """A particle filter for the rows `spreads`, and a Kalman filter for the rest. `errors` are each member's variances.

    Rows go in one at a time (Anderson 2003), so that many do not put all the weight on a few members. Also gives the
    member that each new one comes from, and the fewest that were effective.
    """
    size, members = state.shape
    parents, log_weights, fewest = np.arange(members), np.zeros(members), float(members)
    state, errors = np.vstack([state, predicted]), errors + 1e-18 * predicted.var(axis=1, keepdims=True) + 1e-300
    for datum in data[::-1]:
        state, own = _given_spreads(state[:-1], state[-1], datum, errors[-1], spreads)
        errors, log_weights = errors[:-1], log_weights + own
        if len(state) == size or effective_size(log_weights) < members / 2:
            chosen, effective = resampled(log_weights, rng)
            copies = 1 - len(np.unique(chosen)) / members
            parted = jittered(np.vstack([state, errors])[:, chosen], rng, copies**0.5 / 2)
            state, errors = np.split(parted, [len(state)])
            parents, log_weights, fewest = parents[chosen], np.zeros(members), min(fewest, effective)
    return state, parents, fewest


def rotated(state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With the same mean and covariance. It stops a small ensemble from bunching around one outlier."""
    if (members := state.shape[-1]) > _MOST_MEMBERS_ROTATED:
        return state
    turn, signs = np.linalg.qr(rng.standard_normal((members - 1, members - 1)))
    mirror = np.full(members, members**-0.5) - np.eye(members)[0]
    basis = (np.eye(members) - 2 * np.outer(mirror, mirror) / (mirror @ mirror))[1:]  # of all that sums to zero
    return state.mean(axis=-1, keepdims=True) + state @ basis.T @ (turn * np.sign(np.diag(signs))) @ basis


def taper(distance: np.ndarray, radius: float) -> np.ndarray:
    """Gaspari and Cohn's: about 0.6 at the radius, and zero beyond 3.64 of them."""
    r = np.minimum(distance / (1.82 * radius), 2)
    near = np.polyval([-1 / 4, 1 / 2, 5 / 8, -5 / 3, 0, 1], r)
    far = np.polyval([1 / 12, -1 / 2, 5 / 8, 5 / 3, -5, 4], r) - 2 / (3 * np.maximum(r, 1))
    return np.clip(np.where(r <= 1, near, far), 0, 1)


def resampled(log_weights: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """In random order, and the effective number of members."""
    return rng.permutation(systematic(normalised(log_weights), rng)), float(effective_size(log_weights))


def jittered(state: np.ndarray, rng: np.random.Generator, widest: float = 0.5) -> np.ndarray:
    """Part the copies, keeping the mean and covariance (Liu and West 2001); of the logs, where all are positive."""
    (rows, members), is_positive = state.shape, (state > 0).all(axis=1, keepdims=True)
    values = np.where(is_positive, np.log(np.where(is_positive, state, 1)), state)
    width = min((4 / (members * (rows + 2))) ** (1 / (rows + 4)), widest)
    spread = anomalies(values)
    scale = spread.std(axis=1, keepdims=True) + 1e-300
    axes, sizes, _ = np.linalg.svd(spread / scale, full_matrices=False)
    noise = scale * (axes * sizes / np.sqrt(members)) @ rng.standard_normal((len(sizes), members))
    values = values + (np.sqrt(1 - width**2) - 1) * spread + width * noise
    return np.where(is_positive, np.exp(np.where(is_positive, values, 0)), values)
