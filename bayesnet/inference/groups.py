"""A calibration as an ArviZ DataTree."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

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
from bayesnet.spec.graph import Spec
from bayesnet.spec.laws import Normal
from bayesnet.spec.nodes import Distributed, Evidence, Factor, Node, Observation, Random
from bayesnet.spec.states import element_name
from bayesnet.threads import single_threaded

_MOST_CELLS = 2_000_000  # draws × rows in one group
_FEWEST_DRAWS = 100  # in each chain


def kept_draws(calibration: Calibration) -> np.ndarray:
    """chains × draws: those that the groups with a value for each row are thinned to."""
    posterior = calibration.posterior
    rows = sum(len(each.values) for each in calibration.evidence)
    step = np.clip(-(-posterior.size * rows // _MOST_CELLS), 1, max(posterior.draws // _FEWEST_DRAWS, 1))
    return np.arange(posterior.size).reshape(posterior.chains, -1)[:, ::step]


def has_own_prior(spec: Spec, names: Iterable[str]) -> bool:
    """The priors of a PyMC module enter as a likelihood does, so what lies below them cannot be drawn beforehand."""
    weighed = {name for each in spec.of_type(Factor) if each.is_prior for name in spec.informed_by(each)}
    return not weighed or not any(node.name in weighed and node.owner for node in spec.upstream(names))


def parameter_draws(forward: Forward, *, with_priors: bool = False) -> dict[str, np.ndarray]:
    """Every parameter in every draw, or those that have their own priors. Labels are given as their positions."""
    spec, size = forward.spec, forward.posterior.size
    parameters = [node for node in spec.parameters if not with_priors or has_own_prior(spec, [node.name])]
    order = spec.upstream(node.name for node in parameters)
    values = forward.replay(order, {}, Selection(0, np.arange(size), 1))
    draws = {
        node.name: np.broadcast_to(
            values[node.name].take(REPEAT, 0).over((DRAW, *spec.dims[node.name])),
            (size, *spec.axes(spec.dims[node.name]).values()),
        )
        for node in parameters
    }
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
                if isinstance(rows.plan.evidence, Observation):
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

    latent_dims = {
        f"{plan.name}.{node.name}": (f"{plan.name}_row", *list(plan.placing.axes_of(node))[1:])
        for part in calibration.parts
        for plan in part.plans
        for node in spec.of_type(Random, plan.order)
        if f"{plan.name}.{node.name}" in posterior.values
    }

    def dims_of(name: str) -> tuple[str, ...]:
        is_data = isinstance(spec.nodes.get(name), Evidence)
        return (f"{name}_row",) if is_data else latent_dims.get(name) or spec.dims[name]

    def dataset(values: Mapping[str, np.ndarray], draws: np.ndarray, typed: bool = True) -> xr.Dataset:
        variables = {
            name: xr.Variable(
                ("chain", "draw", *dims_of(name)),
                (_typed(spec.nodes.get(name), each) if typed else each).reshape(*draws.shape, *each.shape[1:]),
                attributes(name) if typed else {},
            )
            for name, each in values.items()
        }
        sizes = {str(dim): size for each in variables.values() for dim, size in list(each.sizes.items())[2:]}
        rows = {
            dim: list(spec.coords[dim].labels) if dim in spec.coords else np.arange(size) for dim, size in sizes.items()
        }
        coords = {"chain": np.arange(posterior.chains), "draw": draws[0], **rows}
        return xr.Dataset(variables, coords, {"inference_library": "bayesnet", "sample_dims": ["chain", "draw"]})

    prior = prior_of(forward)
    groups = {
        "posterior": dataset(parameter_draws(forward), all_draws),
        "prior": dataset(parameter_draws(prior, with_priors=True), all_draws),
    }
    if calibration.stats:
        groups["sample_stats"] = dataset(calibration.stats, all_draws, typed=False)
    latent = {name: posterior.values[name] for name in latent_dims}
    if latent:
        groups["latent"] = dataset({name: each[some_draws.ravel()] for name, each in latent.items()}, some_draws)
    if observed:
        for group, source in (("posterior_predictive", forward), ("prior_predictive", prior)):
            shown = [each for each in observed if source is forward or has_own_prior(spec, each.inputs)]
            groups[group] = dataset(
                {each.name: replicate(source, each, some_draws.ravel()) for each in shown}, some_draws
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
        given |= {
            f"{e.name}.{dim}": (f"{e.name}_row", np.array(spec.coords[dim].labels)[at])
            for e in observed
            for dim, at in e.at.items()
        }
        if given:
            groups["constant_data"] = xr.Dataset(given)
    if log_likelihood := pointwise(calibration, some_draws.ravel())[0]:
        groups["log_likelihood"] = dataset(log_likelihood, some_draws, typed=False)
    return xr.DataTree.from_dict(groups)


def by_element(group: Any) -> xr.Dataset:
    """With a variable such as `level[north]` for each element of one that has dimensions."""
    variables: dict[str, tuple] = {}
    for name, each in group.data_vars.variables.items():
        places = product(*(group.variables[dim].to_numpy().tolist() for dim in each.dims[2:]))
        columns = np.moveaxis(each.to_numpy().reshape(*each.shape[:2], -1), -1, 0)
        variables |= {
            element_name(str(name), at): (each.dims[:2], own) for at, own in zip(places, columns, strict=True)
        }
    return xr.Dataset(variables, {dim: group[dim] for dim in ("chain", "draw")})
