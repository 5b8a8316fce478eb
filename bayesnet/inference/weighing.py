"""The posterior probability of each state of the calibrated discrete parameters, and their Bayes factors."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesnet.compiler.forward import Forward
from bayesnet.decision.montecarlo import Batches
from bayesnet.inference.calibration import Calibration
from bayesnet.inference.groups import prior_of
from bayesnet.spec.nodes import Random

_COLUMNS = ["parameter", "state", "prior", "posterior", "se", "bayes_factor"]


def _shares(forward: Forward, node: Random) -> tuple[np.ndarray, np.ndarray]:
    """Of each state among the samples, with standard errors."""
    simulation = forward.run([node.name])
    hits = node.outcome_of(simulation.values[node.name].data)[:, None] == np.arange(node.distribution.outcomes or 0)
    return hits.mean(axis=0), Batches(simulation.batch).error_of_mean(hits.astype(float))


def weigh(calibration: Calibration, forward: Forward) -> pd.DataFrame:
    """Each Bayes factor is against the parameter's first state."""
    spec, rows = forward.spec, []
    for node in (
        each for each in spec.of_type(Random, spec.parameters) if each.outcomes and each.name in forward.informed
    ):
        states = np.arange(node.distribution.outcomes or 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            if all(name in spec.fixed_values for name in node.inputs):
                prior = np.exp(node.distribution.law(spec.fixed_values).logpdf(states))
            else:
                prior = _shares(prior_of(forward), node)[0]
            fits = [fit for record in calibration.records for fit in record.states if node.name in fit["states"]]
            if fits:
                state, log_evidence, error = np.array(
                    [(f["states"][node.name], f["log_evidence"], f["se"]) for f in fits]
                ).T
                log_shares = log_evidence - logsumexp(log_evidence)
                belongs = state == states[:, None]
                log_posterior = logsumexp(np.where(belongs, log_shares, -np.inf), axis=1)
                errors = np.linalg.norm((belongs - np.exp(log_posterior)[:, None]) * np.exp(log_shares) * error, axis=1)
            else:
                shares, errors = _shares(forward, node)
                log_posterior = np.log(shares)
            support = log_posterior - np.log(prior)
            labels = node.states.labels if node.states else states
            with np.errstate(over="ignore"):
                columns = (labels, prior, np.exp(log_posterior), errors, np.exp(support - support[0]))
        rows += [(node.name, *row) for row in zip(*columns, strict=True)]
    return pd.DataFrame(rows, columns=_COLUMNS).set_index(_COLUMNS[:2])
