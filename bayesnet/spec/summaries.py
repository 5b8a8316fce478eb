"""What is kept of a study's rows. For the common families these are sufficient, so nothing is lost."""

from collections.abc import Callable

import numpy as np

from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import STUDY_SIZE, Role, Study

_SUMMARIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "value": lambda rows: rows[..., 0],
    "mean": lambda rows: rows.mean(axis=-1),
    "sd": lambda rows: rows.std(axis=-1, ddof=1),
    "mean of logs": lambda rows: np.log(np.maximum(rows, 1e-300)).mean(axis=-1),
    "sd of logs": lambda rows: np.log(np.maximum(rows, 1e-300)).std(axis=-1, ddof=1),
    "median": lambda rows: np.median(rows, axis=-1),
    "least": lambda rows: rows.min(axis=-1),
    "most": lambda rows: rows.max(axis=-1),
}
_SUFFICIENT = {
    "Normal": ("mean", "sd"),
    "LogNormal": ("mean of logs", "sd of logs"),
    "Gamma": ("mean", "mean of logs"),
    "Uniform": ("least", "most"),
    **dict.fromkeys(("Bernoulli", "Binomial", "Poisson", "Exponential", "Geometric"), ("mean",)),
}


def rows_of(study: Study) -> int:
    return 1 if STUDY_SIZE in study.distribution.names else study.size


def has_chance_above(spec: Spec, study: Study) -> bool:
    return any(node.role is Role.CHANCE for node in spec.replayed_in_rows(study.inputs, study.given))


def are_sufficient(spec: Spec, study: Study) -> bool:
    is_simple = study.distribution.name in _SUFFICIENT and not has_chance_above(spec, study)
    return is_simple or rows_of(study) == 1 or bool(study.distribution.outcomes)


def summary_names(spec: Spec, study: Study) -> tuple[str, ...]:
    distribution = study.distribution
    if rows_of(study) == 1:
        return ("value",)
    if distribution.name != "Bernoulli" and distribution.outcomes:
        return tuple(f"share {state}" for state in range(1, distribution.outcomes))
    if not are_sufficient(spec, study):
        logs = ("mean of logs",) * bool(distribution.family.support[0] == 0 and not distribution.discrete)
        return ("mean", "sd", "median", *logs, *(("least", "most") if distribution.name == "Uniform" else ()))
    sigma = distribution.arguments.get("sigma")
    spread_is_known = sigma is not None and all(name in spec.fixed_values for name in sigma.names)
    return _SUFFICIENT[distribution.name][: 1 if spread_is_known else None]


def summarise(name: str, rows: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    return np.mean(rows == int(name.split()[1]), axis=-1) if name.startswith("share") else _SUMMARIES[name](rows)
