"""The value of an emulator or a discrepancy in each sample: one function, wherever it is asked."""

import math
from itertools import pairwise

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, REPEAT, Named, Values, evaluate, joint_dims
from bayesnet.compiler.noise import BLOCK, Noise, Selection, stream
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model, stacked
from bayesnet.emulation.paths import evaluate_paths
from bayesnet.emulation.processes import FREQUENCIES, Conditioned, Stationary
from bayesnet.spec.nodes import Function

_BATCH = (DRAW, REPEAT)
_POINTS_SERVED, _MOST_SETS, _POINTS_COMPARED = 4, 48, 64


def frequencies_for(model: Model, node: Function, values: Values) -> int:
    """A path that spans many length scales within one sample needs as many more, or its values would move together."""
    arguments = [evaluate(NUMPY, each, values) for each in node.expressions]
    inputs = stacked(NUMPY, arguments, (*_BATCH, *(dim for dim in joint_dims(*arguments) if dim not in _BATCH)))
    inputs = inputs.reshape(*inputs.shape[:2], -1, len(arguments))
    some = inputs[..., :: max(inputs.shape[2] // _POINTS_COMPARED, 1), :]
    alike = np.square(model.process(NUMPY, node, values, _BATCH).prior_covariance(some, inputs)).mean(axis=(-1, -2))
    independent = np.nan_to_num(np.median(1 / alike))
    return FREQUENCIES * int(np.clip(round(independent / _POINTS_SERVED), 1, _MOST_SETS))


def draw_function(
    model: Model,
    posterior: Posterior,
    noise: Noise,
    samples: Selection,
    node: Function,
    arguments: list[Named],
    shared: Values,
    frequencies: int,
) -> Named:
    """`shared` holds the length scales, which no `given` alters."""
    point_dims = tuple(dim for dim in joint_dims(*arguments) if dim not in _BATCH)
    inputs = stacked(NUMPY, arguments, (*_BATCH, *point_dims))
    point_shape = inputs.shape[2:-1]
    inputs = inputs.reshape(*inputs.shape[:2], math.prod(point_shape), len(arguments))
    frozen, sites = node.name in posterior.frozen, posterior.sites.get(node.name)

    def in_block(here: slice) -> np.ndarray:
        draws = samples.draws[here]
        scales = {name: shared[name].take(DRAW, here) for name in node.shared_parents}
        process = model.process(NUMPY, node, scales, _BATCH)
        if isinstance(process, Stationary):
            process.frequencies = frequencies
        if sites:
            at = sites.inputs[draws] if len(sites.inputs) > 1 else sites.inputs
            process = Conditioned(process, at[:, None], values=sites.values[draws, None])
        rng = stream(noise.seed, "path", node.name, 0 if frozen else samples.round, int(draws[0] // BLOCK))

        def weights(count: int) -> np.ndarray:
            return noise.path_weights(rng, 1 if frozen else noise.repeats, count)[draws % BLOCK, : samples.repeats]

        found = evaluate_paths(process, inputs[here] if len(inputs) > 1 else inputs, rng, weights)
        return np.broadcast_to(found, (len(draws), samples.repeats, inputs.shape[2]))

    edges = [*np.unique(samples.draws // BLOCK, return_index=True)[1], len(samples.draws)]
    values = np.concatenate([in_block(slice(*ends)) for ends in pairwise(edges)])
    return Named(values.reshape(*values.shape[:2], *point_shape), (*_BATCH, *point_dims))
