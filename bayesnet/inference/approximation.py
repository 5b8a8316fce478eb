"""How much is lost where an unknown function is interpolated between some of the rows."""

import numpy as np

from bayesnet.arrays import DRAW, ROW
from bayesnet.compiler.likelihood import Likelihood
from bayesnet.emulation.processes import Conditioned

MOST_SITES = 512
MOST_INTERPOLATION_ERROR = 0.02
_ROWS_CHECKED = 500


def interpolation_error(likelihood: Likelihood) -> float:
    """The variance that interpolation leaves out, as a share of the noise's, at its worst over the observations.

    Where the function is not integrated out there is no such noise to compare with, and the share is
    of the function's own prior variance, counted ten times over.
    """
    shares = [0.0]
    for rows in likelihood.rows:
        checked = slice(None, None, max(len(rows.plan.replicates) // _ROWS_CHECKED, 1))
        for name, sites in rows.plan.sites.items():
            if sites.interpolation is None:
                continue
            process, inputs, weights = (
                likelihood.processes[name],
                rows.function_inputs[name],
                sites.interpolation[checked],
            )
            while isinstance(process, Conditioned):
                process = process.base
            at_rows, at_sites = process.at(inputs[:, checked]), process.at(inputs[:, sites.settings])
            across = weights @ process.covariance(at_sites, at_sites) - 2 * process.covariance(at_rows, at_sites)
            lost = process.variance(at_rows) + np.vecdot(across, weights)
            if name in rows.coefficients:
                coefficient, noise = (
                    each.over((DRAW, ROW)) for each in (rows.coefficients[name], rows.values["@variance"])
                )
                shares.append(np.mean(lost * (coefficient**2 / noise * np.ones(len(rows.plan.replicates)))[:, checked]))
            else:
                shares.append(10 * np.mean(lost) / process.prior_variance)
    return float(max(shares))
