"""Simulate an observation's rows again, each with fresh chance values and fresh errors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, REPEAT, ROW, Named
from bayesnet.compiler.forward import Forward, Worlds, from_noise
from bayesnet.compiler.likelihood import error_correlation
from bayesnet.compiler.noise import Selection, stream
from bayesnet.compiler.replay import Values, evaluate, replay
from bayesnet.progress import track
from bayesnet.spec.nodes import Acceptance, Evidence, Node, Observation, Role
from bayesnet.threads import single_threaded


def replay_rows(
    forward: Forward, node: Node, given: dict[str, Named], samples: Selection, noise: Callable[[str], Named]
) -> Values:
    """The nodes above an observation or a study. `noise` is for its chance nodes, row by row."""
    order = forward.spec.replayed_in_rows(node.inputs, given)
    worlds = Worlds(
        forward, samples, own_noise={each.name: partial(noise, each.name) for each in order if each.role is Role.CHANCE}
    )
    parameters = [each.name for each in order if each.role is Role.PARAMETER]
    shared = worlds.untouched(parameters)
    return replay(NUMPY, order, {name: shared[name] for name in parameters} | given, worlds)


@single_threaded()
def replicate(forward: Forward, evidence: Evidence, draws: np.ndarray) -> np.ndarray:
    """draws × rows."""
    rows, rng = len(evidence.values), stream(forward.noise.seed, "replicates", evidence.name)
    given = {name: Named(values, (ROW,)) for name, values in evidence.given.items()}
    is_correlated = isinstance(evidence, Observation) and evidence.correlation
    pieces = []
    for samples in track(
        list(forward.chunks(range(1), draws, 1, rows * (rows if is_correlated else 1))), "Replicating"
    ):
        shape = (len(samples.draws), rows)

        def noise(_: str, shape: tuple[int, int] = shape) -> Named:
            return Named(rng.standard_normal(shape), (DRAW, ROW))

        with np.errstate(all="ignore"):
            values = {k: v.take(REPEAT, 0) for k, v in replay_rows(forward, evidence, given, samples, noise).items()}
            if isinstance(evidence, Acceptance):
                simulated = evaluate(NUMPY, evidence.simulated, values)
            else:
                assert isinstance(evidence, Observation)
                errors = rng.standard_normal(shape)
                if evidence.correlation:
                    correlation = error_correlation(NUMPY, evidence.correlation, values, (DRAW,)) + np.eye(rows)
                    errors = (NUMPY.cholesky(correlation) @ errors[..., None])[..., 0]
                simulated = from_noise(evidence.distribution, values, Named(errors, (DRAW, ROW)))
        pieces.append(np.broadcast_to(simulated.over((DRAW, ROW)), shape))
    return np.concatenate(pieces)
