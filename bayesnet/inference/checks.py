"""Checks of a fit: against its own data, its priors and its emulators' runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from bayesnet.compiler.forward import Forward
from bayesnet.errors import BayesnetError, listing
from bayesnet.inference.calibration import Calibration, calibrate
from bayesnet.inference.chains import MOST_PARETO_K, Request
from bayesnet.inference.diagnostics import arviz
from bayesnet.inference.groups import by_element, kept_draws, pointwise
from bayesnet.inference.replicates import replicate
from bayesnet.results import Check
from bayesnet.spec.nodes import Computed, Observation, Process, Role

_SURPRISING = 0.005  # a two-sided tail probability
_MOST_OBSERVATIONS_REFITTED = 12


def _check(title: str, reading: str, index: str, rows: dict[str, dict], warnings: list[str]) -> Check:
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(index)
    return Check(title=title, reading=reading, table=table, warnings=warnings)


def _informed(calibration: Calibration) -> set[str]:
    """The parameters that were sampled, or are computed from raw randomness that was."""
    spec, sampled = calibration.model.spec, calibration.posterior.values
    derived = [node.name for node in spec.of_type(Computed, spec.parameters)]
    return {*sampled, *(name for name in derived if any(each.name in sampled for each in spec.upstream([name])))}


@np.errstate(all="ignore")
def convergence(calibration: Calibration, idata: xr.DataTree) -> Check:
    rows, informed = {}, _informed(calibration)
    for name, variable in by_element(idata["posterior"]).data_vars.variables.items():
        draws = variable.to_numpy().astype(float)
        lower, upper = np.quantile(draws, [0.05, 0.95])
        rows[str(name)] = {"mean": draws.mean(), "sd": draws.std(), "lower": lower, "upper": upper}
        if str(name).split("[")[0] in informed and np.ptp(draws):
            r_hat = float(arviz().rhat(draws)) if len(draws) > 1 else np.nan
            rows[str(name)] |= {"effective_draws": int(arviz().ess(draws)), "r_hat": r_hat}
    reading = "Lower and upper bound the central 90%. A parameter with no R-hat was drawn straight from its prior."
    return _check("Parameters and convergence", reading, "parameter", rows, list(calibration.warnings))


def _tail(replicated: np.ndarray, observed: np.ndarray) -> float:
    """The two-sided probability of data as extreme, in their level or in their distance from what is expected."""
    rows = np.vstack([observed, replicated[np.isfinite(replicated).all(axis=1)]])
    scores = special.ndtri(stats.rankdata(rows, axis=0) / (len(rows) + 1))
    level, distance = scores.mean(axis=1), np.square(scores).mean(axis=1)
    tails = [np.mean(level >= level[0]), np.mean(level <= level[0]), np.mean(distance >= distance[0])]
    return min(3 * float(min(tails)), 1)


def _flat(idata: xr.DataTree, group: str, name: str) -> np.ndarray:
    values = idata[group][name].to_numpy().astype(float)
    return values.reshape(-1, *values.shape[2:])


def _observations(calibration: Calibration) -> list[Observation]:
    return calibration.model.spec.of_type(Observation, calibration.evidence)


@np.errstate(all="ignore")
def prior_predictive(calibration: Calibration, idata: xr.DataTree) -> Check:
    rows, warnings = {}, []
    for each in (each for each in _observations(calibration) if each.name in idata["prior_predictive"]):
        replicated = _flat(idata, "prior_predictive", each.name)
        lower, upper = np.nanquantile(replicated.mean(axis=1), [0.05, 0.95])
        tail = _tail(replicated, each.values)
        rows[each.name] = {"mean_of_data": each.values.mean(), "lower": lower, "upper": upper, "tail_probability": tail}
        if tail < max(_SURPRISING, 4 / len(replicated)):
            warnings.append(f"The priors all but rule out the data of '{each.name}'. Check the units, and the priors.")
    reading = (
        "Lower and upper bound the central 90% of the means of data simulated from the priors. A tail probability "
        "near zero says that the priors did not expect such data."
    )
    return _check("The data against the priors", reading, "observation", rows, warnings)


def leave_one_out(calibration: Calibration, idata: xr.DataTree) -> Check:
    rows, warnings = {}, []
    observations = _observations(calibration)
    errors = pointwise(calibration, kept_draws(calibration).ravel())[1] if observations else {}
    for each in observations:
        log_likelihood = _flat(idata, "log_likelihood", each.name).T
        log_weights, k = np.full(log_likelihood.shape, -np.log(log_likelihood.shape[1])), np.zeros(len(log_likelihood))
        if (varies := np.ptp(log_likelihood, axis=1) > 1e-9).any():
            log_weights[varies], k[varies] = _smoothed(log_likelihood[varies])
        scores = special.logsumexp(log_weights + log_likelihood, axis=1)
        if each.name in errors:
            below = special.ndtr(errors[each.name].T)
        else:
            replicated, tiebreak = (
                _flat(idata, "posterior_predictive", each.name),
                np.random.default_rng(0).random(len(k)),
            )
            below = ((replicated < each.values) + tiebreak * (replicated == each.values)).T
        away = abs(np.sum(np.exp(log_weights) * below, axis=1) - 0.5)
        inside, count = int(np.sum(away < 0.45)), len(scores)
        rows[each.name] = {
            "rows": count,
            "log_score": scores.sum(),
            "se": scores.std() * np.sqrt(count),
            "coverage_50": np.mean(away < 0.25),
            "coverage_90": inside / count,
            "unreliable_rows": int(np.sum(k > MOST_PARETO_K)),
        }
        if stats.binom.cdf(inside, count, 0.9) < _SURPRISING / 2 and inside < 0.85 * count:
            warnings.append(
                f"The model does not fit '{each.name}': only {inside} of its {count} rows fall inside their 90% "
                "intervals when left out. The noise may be too small, or a discrepancy may be missing."
            )
    reading = (
        "Each row is predicted from all the others, and a higher log score is better. A row is unreliable if it "
        "sways the fit too much for that."
    )
    return _check("Leave-one-out", reading, "observation", rows, warnings)


def _smoothed(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pareto-smoothed weights that take each row out of the posterior. Few distinct values need no smoothing."""
    log_weights, k = special.log_softmax(-log_likelihood, axis=1), np.zeros(len(log_likelihood))
    if log_weights.shape[1] < 100:  # too few draws to fit a tail to, or to trust
        return log_weights, k + np.inf
    top = np.sort(log_weights, axis=1)[:, -20:]
    if (has_tail := (np.diff(top, axis=1) > 0).sum(axis=1) > 4).any():
        log_weights[has_tail], k[has_tail] = arviz().psislw(log_likelihood[has_tail])
    return special.log_softmax(log_weights, axis=1), k


@np.errstate(all="ignore")
def learning(calibration: Calibration, idata: xr.DataTree) -> Check:
    spec, posterior = calibration.model.spec, calibration.posterior
    draws, priors = (
        {str(k): v.to_numpy().ravel() for k, v in by_element(idata[each]).data_vars.variables.items()}
        for each in ("posterior", "prior")
    )
    rows, informed = {}, _informed(calibration)
    shapes = {}
    for node in spec.of_type(Process):
        if node.name in posterior.sites and node.role is Role.DISCREPANCY:
            values = posterior.sites[node.name].values * np.reshape(draws.get(f"{node.owner}.sd", 1), (-1, 1))
            shapes[node.owner] = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0][:, :20]
    for name in (each for each in priors if each.split("[")[0] in informed):
        after, before, parameter = draws[name], priors[name], spec[name.split("[")[0]]
        is_discrete = parameter.states or len(np.unique(before)) < 50
        widths = [each.std() if is_discrete else np.ptp(np.quantile(each, [0.1, 0.9])) for each in (after, before)]
        centred = after - after.mean()
        explained = {
            owner: np.sum((shape.T @ centred) ** 2) / (centred @ centred)
            for owner, shape in shapes.items()
            if owner != parameter.owner and np.ptp(after)
        }
        confounded = [f"{owner} ({share:.0%})" for owner, share in explained.items() if share > 0.5]
        learned = max(1 - (widths[0] / widths[1]) ** 2, 0) if widths[1] else 0.0
        rows[name] = {"learned": learned, "confounded_with": ", ".join(confounded)}
    reading = (
        "Learned is the share of the prior's variance that the data removed. A parameter is confounded with a "
        "discrepancy that explains over half of what is left: predictions stand, but its value is not a measurement."
    )
    return _check("What the data taught", reading, "parameter", rows, [])


def conflict(calibration: Calibration) -> Check:
    """Predict each observation from a fit to the others that share its unknowns."""
    model, rows = calibration.model, {}
    observations = _observations(calibration)
    sampler = "auto" if all(each.is_quick for each in calibration.records) else "laplace"
    for each in observations if len(observations) <= _MOST_OBSERVATIONS_REFITTED else ():
        informed = model.spec.informed_by(each)
        others = [replace(other, cut=False) for other in calibration.evidence if other is not each]
        if not any(informed & model.spec.informed_by(other) for other in others):
            continue
        try:
            without = calibrate(model, others, Request(2, 1_024, sampler), calibration.seed)
        except BayesnetError:
            rows[each.name] = {"tail_probability": np.nan}
            continue
        draws = np.arange(0, without.posterior.size, 1 + len(each.values) // 2_000)
        replicated = replicate(Forward(model, without.posterior, calibration.seed), each, draws)
        scores = (each.values - np.nanmean(replicated, axis=0)) / np.maximum(np.nanstd(replicated, axis=0), 1e-300)
        rows[each.name] = {
            "tail_probability": _tail(replicated, each.values),
            "typical_miss": np.sqrt(np.mean(scores**2)),
        }
    suspects = sorted(
        (name for name in rows if rows[name]["tail_probability"] < _SURPRISING),
        key=lambda name: -rows[name]["typical_miss"],
    )
    warnings = [
        f"'{name}' is in conflict with the other data, which miss it by {rows[name]['typical_miss']:.1f} standard "
        f"deviations{f' (less so: {listing(suspects[1:])})' if suspects[1:] else ''}. Check them, add a discrepancy, "
        "or make sure that the less trusted data have 'cut: true'."
        for name in suspects[:1]
    ]
    reading = "Each observation is predicted from a fit to the others. The miss is in predictive standard deviations."
    return _check("Conflict between observations", reading, "observation", rows, warnings)
