"""A calibration as an ArviZ DataTree."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from bayesnet.arrays import DRAW, NUMPY, REPEAT, ROW
from bayesnet.compiler.density import FromDraws
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.noise import Selection
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.terms import row_log_density
from bayesnet.inference.calibration import Calibration
from bayesnet.inference.replicates import replicate
from bayesnet.spec.laws import Normal
from bayesnet.spec.nodes import Acceptance, Distributed, Node, Observation
from bayesnet.threads import single_threaded

_MOST_CELLS = 2_000_000  # draws × rows in one group
_FEWEST_DRAWS = 100  # in each chain


def kept_draws(calibration: Calibration) -> np.ndarray:
    """chains × draws: those that the groups with a value for each row are thinned to."""
    posterior = calibration.posterior
    rows = sum(len(each.values) for each in calibration.evidence)
    step = np.clip(-(-posterior.size * rows // _MOST_CELLS), 1, max(posterior.draws // _FEWEST_DRAWS, 1))
    return np.arange(posterior.size).reshape(posterior.chains, -1)[:, ::step]


def parameter_draws(forward: Forward) -> dict[str, np.ndarray]:
    """Every parameter in every draw. One with labels for states gives their positions."""
    spec, size = forward.spec, forward.posterior.size
    order = spec.upstream(node.name for node in spec.parameters)
    values = forward.replay(order, {}, Selection(0, np.arange(size), 1))
    draws = {node.name: values[node.name].take(REPEAT, 0).data for node in spec.parameters}
    return {
        name: spec.labels[name].positions(NUMPY, draws[name]) if name in spec.labels else draws[name]
        for name in spec.nodes
        if name in draws
    }


@single_threaded()
def pointwise(calibration: Calibration, draws: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each row's log likelihood and, where it is normal, its standardised error; both given all other rows.

    Rows that share an integrated-out function are not independent, and this is the form in which
    leave-one-out remains valid for them (Bürkner, Gabry and Vehtari 2021).
    """
    log_likelihood: dict[str, list[np.ndarray]] = {}
    errors: dict[str, list[np.ndarray]] = {}
    for part in calibration.parts:
        plans = {each.name: each for each in part.plans}
        for likelihood in calibration.replays(part, draws):
            assert isinstance(likelihood.variables, FromDraws)
            count = likelihood.variables.count
            for rows in likelihood.independent:
                if not isinstance(rows.plan.evidence, Acceptance):
                    by_row = row_log_density(rows).over((DRAW, ROW))
                    log_likelihood.setdefault(rows.plan.name, []).append(by_row + np.zeros((count, 1)))
            for group in likelihood.groups:
                for name, moments in group.left_out().items():
                    law, data = Normal(*moments), plans[name].replicates.values + np.zeros((count, 1))
                    log_likelihood.setdefault(name, []).append(law.logpdf(data) + plans[name].log_jacobians)
                    errors.setdefault(name, []).append(law.to_normal(data))
    return _joined(log_likelihood), _joined(errors)


def _joined(pieces: Mapping[str, list[np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate(each) for name, each in pieces.items()}


def prior_of(forward: Forward) -> Forward:
    return Forward(forward.model, Posterior(forward.posterior.chains, forward.posterior.draws), forward.noise.seed + 1)


def _typed(node: Node | None, values: np.ndarray) -> np.ndarray:
    """ArviZ tells a discrete variable by its type."""
    is_discrete = isinstance(node, Distributed) and node.distribution.discrete
    return values.astype(np.int64) if is_discrete and np.array_equal(values, np.round(values)) else values


def to_datatree(calibration: Calibration, forward: Forward) -> xr.DataTree:
    spec, posterior = forward.spec, calibration.posterior
    all_draws, some_draws = np.arange(posterior.size).reshape(posterior.chains, -1), kept_draws(calibration)
    observed = [
        each for each in calibration.evidence if isinstance(each, Observation) or getattr(each, "statistic", None)
    ]

    def attributes(name: str) -> dict[str, object]:
        node = spec.nodes.get(name)
        states = {"states": list(node.states.labels)} if node and node.states and node.states.are_text else {}
        return states | ({"units": node.unit} if node and node.unit else {})

    def dataset(values: Mapping[str, np.ndarray], draws: np.ndarray, typed: bool = True) -> xr.Dataset:
        variables = {
            name: xr.Variable(
                ("chain", "draw", f"{name.split('.')[0]}_row")[: each.ndim + 1],
                (_typed(spec.nodes.get(name), each) if typed else each).reshape(*draws.shape, *each.shape[1:]),
                attributes(name) if typed else {},
            )
            for name, each in values.items()
        }
        rows = {each.dims[2]: np.arange(each.shape[2]) for each in variables.values() if each.ndim > 2}
        coords = {"chain": np.arange(posterior.chains), "draw": draws[0], **rows}
        return xr.Dataset(variables, coords, {"inference_library": "bayesnet", "sample_dims": ["chain", "draw"]})

    prior = prior_of(forward)
    groups = {
        "posterior": dataset(parameter_draws(forward), all_draws),
        "prior": dataset(parameter_draws(prior), all_draws),
    }
    if calibration.stats:
        groups["sample_stats"] = dataset(calibration.stats, all_draws, typed=False)
    latent = {name: each for name, each in posterior.values.items() if each.ndim > 1 and not name.endswith(".whitened")}
    if latent:
        groups["latent"] = dataset({name: each[some_draws.ravel()] for name, each in latent.items()}, some_draws)
    if observed:
        for group, source in (("posterior_predictive", forward), ("prior_predictive", prior)):
            groups[group] = dataset(
                {each.name: replicate(source, each, some_draws.ravel()) for each in observed}, some_draws
            )
        groups["observed_data"] = xr.Dataset(
            {each.name: (f"{each.name}_row", _typed(each, each.values), attributes(each.name)) for each in observed},
            {f"{each.name}_row": np.arange(len(each.values)) for each in observed},
        )
        given = {
            f"{e.name}.{name}": (f"{e.name}_row", values)
            for e in observed
            for name, values in e.given.items()
            if name not in spec.labels
        }
        if given:
            groups["constant_data"] = xr.Dataset(given)
    if log_likelihood := pointwise(calibration, some_draws.ravel())[0]:
        groups["log_likelihood"] = dataset(log_likelihood, some_draws, typed=False)
    return xr.DataTree.from_dict(groups)
