"""NUTS, and where there is no gradient, PyMC's sequential Monte Carlo."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from bayesnet import progress
from bayesnet.compiler.density import Density
from bayesnet.compiler.pymc_model import sampling_model
from bayesnet.compiler.tensors import BlackBox
from bayesnet.errors import BayesnetError
from bayesnet.inference.chains import Chains, Impossible, Request, convergence_trouble
from bayesnet.interrupts import heeding_ctrl_c

_TOLERATED_SHARE_DIVERGENT = 0.001
# Each try is longer and more careful than the last: thinning, and nutpie's settings.
_TRIES: tuple[tuple[int, dict[str, Any]], ...] = (
    (1, {"tune": 600, "target_accept": 0.85}),
    (3, {"tune": 1_500, "target_accept": 0.95, "adaptation": "low_rank"}),
    (8, {"tune": 3_000, "target_accept": 0.99}),
)


@contextmanager
def _quiet() -> Iterator[None]:
    """PyMC's own remarks name variables and remedies that a spec does not have."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def has_gradient(density: Density) -> bool:
    if density.part.has_thresholds:
        return False
    if not density.part.may_lack_gradient:
        return True
    model = sampling_model(density.part, density.states)
    graph = ancestors([*model.basic_RVs, *model.potentials])
    return not any(each.owner and isinstance(each.owner.op, BlackBox) for each in graph)


def sample(density: Density, request: Request, rng: np.random.Generator) -> Chains:
    """Runs longer while the chains have not converged, and says so if they never do."""
    trial = density(rng.standard_normal((200, density.dimension)))  # also to notice NaN, which NUTS would step around
    with _quiet(), heeding_ctrl_c():
        if not has_gradient(density):
            if request.sampler == "nuts":
                raise BayesnetError(
                    f"NUTS needs a gradient, and {density.part.label} has none (from a NumPy function or a threshold); "
                    "use sampler='auto'"
                )
            if density.part.has_only_thresholds and not np.isfinite(trial).any():
                raise Impossible(
                    f"hardly any draws from the prior meet the thresholds of {density.part.label}; raise them, or "
                    "narrow the priors"
                )
            name, run = "smc", _smc(density, request)
        elif (model := sampling_model(density.part, density.states)).discrete_value_vars:
            name, run = "nuts with discrete steps", _compound(model, request)
        else:
            name, run = "nuts", _nutpie(model, density, request)
        results = []
        for thinning, settings in _TRIES:
            trace = run(thinning, settings, int(rng.integers(2**31)))
            chains = _chains(name, trace, density, thinning)
            diverged = float(chains.stats["diverging"].mean()) if "diverging" in chains.stats else 0
            trouble = convergence_trouble(chains.values, request.chains)
            results.append((trouble is not None, diverged, -thinning))
            if not trouble and diverged <= _TOLERATED_SHARE_DIVERGENT:
                return chains
            trouble = trouble or f"{diverged:.1%} of the steps diverged"
            if results[-1] == min(results):
                best = chains
                best.warnings.append(
                    f"The calibration to {density.part.label} has not converged, even when run longer: {trouble}. "
                    "Do not rely on these results. Look for unknowns that the data cannot tell apart, or vague priors."
                )
    return best


def _chains(name: str, trace: Any, density: Density, thinning: int) -> Chains:
    length = trace["posterior"].sizes["draw"]
    # Sequential Monte Carlo leaves copies of a particle side by side, which is right for judging it as a chain.
    kept = slice(thinning - 1, length, thinning)

    def flat(group: str, key: str) -> np.ndarray:
        values = trace[group][key].to_numpy()[:, kept]
        return values.reshape(-1, *values.shape[2:])

    values = {key: flat("posterior", key) for key in density.columns}
    values |= {key: np.full(len(next(iter(values.values()))), float(state)) for key, state in density.states.items()}
    stats = {key: flat("sample_stats", key) for key in ("diverging", "energy") if key in trace["sample_stats"]}
    return Chains(name, values, {key: each for key, each in stats.items() if each.ndim == 1})


type _Run = Callable[[int, dict[str, Any], int], Any]


def _nutpie(model: pm.Model, density: Density, request: Request) -> _Run:
    import nutpie

    with progress.waiting(f"Compiling the model of {density.part.label}"):
        compiled = nutpie.compile_pymc_model(model, freeze_model=False)

    def run(thinning: int, settings: dict[str, Any], seed: int) -> Any:
        draws = request.draws * thinning
        with progress.Bar(f"Calibrating to {density.part.label}", request.chains * (draws + settings["tune"])) as bar:
            try:
                return nutpie.sample(
                    compiled,
                    draws=draws,
                    chains=request.chains,
                    seed=seed,
                    save_warmup=False,
                    progress_bar=False,
                    progress_callback=lambda chains: bar.update(sum(each.finished_draws for each in chains)),
                    **settings,
                )
            except RuntimeError as error:
                noise = np.random.default_rng(seed).standard_normal((200, density.dimension))
                if np.isfinite(density(noise)).all():
                    raise BayesnetError(f"NUTS failed on {density.part.label}: {error}") from error
                raise Impossible(f"NUTS found nowhere to start: {density.why_impossible(noise)}") from error

    return run


def _compound(model: pm.Model, request: Request) -> _Run:
    def run(thinning: int, settings: dict[str, Any], seed: int) -> Any:
        draws, tune = request.draws * thinning, 2 * settings["tune"]
        with progress.Bar("Calibrating, with discrete steps", request.chains * (draws + tune)) as bar:
            return pm.sample(
                draws,
                tune=tune,
                chains=request.chains,
                cores=1,
                model=model,
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
                callback=lambda **_: bar.update(bar.completed + 1),
            )

    return run


def _smc(density: Density, request: Request) -> _Run:
    model = sampling_model(density.part, density.states, numbers_as_data=False)
    return lambda thinning, settings, seed: pm.sample_smc(
        request.draws * thinning,
        chains=request.chains,
        cores=1,  # a user's function may not survive being sent to another process
        model=model,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
