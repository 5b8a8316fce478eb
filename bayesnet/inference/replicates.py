"""Simulate an observation's rows again, each with fresh chance values and fresh errors."""

from collections.abc import Mapping

import numpy as np

from bayesnet.arrays import DRAW, NUMPY, REPEAT, ROW, Named, evaluate
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.likelihood import error_correlation
from bayesnet.compiler.noise import stream
from bayesnet.compiler.placing import Placing
from bayesnet.compiler.rows import replay_rows
from bayesnet.compiler.worlds import Worlds, from_noise
from bayesnet.progress import track
from bayesnet.spec.nodes import Acceptance, Evidence, Observation
from bayesnet.threads import single_threaded


@single_threaded()
def replicate(forward: Forward, evidence: Evidence, draws: np.ndarray) -> np.ndarray:
    """draws × rows."""
    rows, rng = len(evidence.values), stream(forward.noise.seed, "replicates", evidence.name)
    order = forward.spec.replayed_in_rows(evidence.inputs, evidence.given)
    placing = Placing(forward.spec, order, evidence.given, evidence.at, rows)
    is_correlated = isinstance(evidence, Observation) and evidence.correlation
    pieces = []
    for samples in track(
        list(forward.chunks(range(1), draws, 1, rows * (rows if is_correlated else 1) + placing.cells)), "Replicating"
    ):
        shape = (len(samples.draws), rows)

        def noise(axes: Mapping[str, int], count: int = shape[0]) -> Named:
            return Named(rng.standard_normal((count, *axes.values())), (DRAW, *axes))

        with np.errstate(all="ignore"):
            values = {k: v.take(REPEAT, 0) for k, v in replay_rows(Worlds(forward, samples), placing, noise).items()}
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
