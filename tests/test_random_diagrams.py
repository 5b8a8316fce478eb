"""A random diagram's forward draws agree with its log density."""

import numpy as np
import pytest
from scipy import stats

import bayesnet as bn

FAMILIES = [
    "Normal({m}, {s})",
    "Laplace({m}, {s})",
    "Gumbel({m}, {s})",
    "LogNormal(tanh({m}), {s} / 3)",
    "Gamma(3, {s})",
]
TERMS = ["{a} / 2", "tanh({a}) - {b} / 3", "sin({a} * {b})", "max({a}, {b}) / 2"]


def random_spec(rng):
    parameters, scalars, vectors = {}, ["one"], ["weight"]
    for index in range(5):
        has_dims = rng.random() < 0.5
        usable = [*scalars, *(vectors if has_dims else (f"mean({each})" for each in vectors))]
        mean, scale = (rng.choice(TERMS).format(a=rng.choice(usable), b=rng.choice(usable)) for _ in range(2))
        distribution = rng.choice(FAMILIES).format(m=mean, s=f"(1 + expit({scale}))")
        parameters[f"p{index}"] = {"distribution": distribution, "dims": ["site"] * has_dims}
        (vectors if has_dims else scalars).append(f"p{index}")
    constants = {"one": 1, "weight": {"value": [0.5, -1, 2], "dims": "site"}}
    return {"coords": {"site": list("abc")}, "constants": constants, "parameters": parameters}


@pytest.mark.parametrize("seed", range(6))
def test_the_score_of_the_density_has_mean_zero_over_the_draws(seed):
    """That holds for the true density, and for hardly any other (Stein's identity)."""
    spec = random_spec(np.random.default_rng(seed))
    diagram = bn.Diagram.from_dict(spec)
    fitted, model = diagram.fit(seed=seed), diagram.to_pymc()
    draws = {name: fitted.predict(name).to_numpy()[::16] for name in spec["parameters"]}
    free = [each.name.split(".")[0] for each in model.free_RVs]
    outputs = model.compile_fn(
        model.replace_rvs_by_values([model[name] for name in free]), inputs=model.value_vars, mode="FAST_COMPILE"
    )
    gradient, scores = model.compile_dlogp(mode="FAST_COMPILE"), []
    for index in range(400):
        point = {
            value.name: np.zeros(draws[name].shape[1:]) for name, value in zip(free, model.value_vars, strict=True)
        }
        # Each variable is linear in its value, or the exponential of something that is, given those before it.
        for at, (name, value) in enumerate(zip(free, model.value_vars, strict=True)):
            scale = (
                np.log if spec["parameters"][name]["distribution"].startswith(("LogNormal", "Gamma")) else np.asarray
            )
            low, high = (scale(outputs(point | {value.name: point[value.name] + step})[at]) for step in (0, 1))
            point[value.name] = np.asarray((scale(draws[name][index]) - low) / (high - low))
        scores.append(np.append(found := gradient(point), found * np.hstack(list(point.values())) + 1))
    assert stats.ttest_1samp(np.array(scores), 0).pvalue.min() > 1e-5
