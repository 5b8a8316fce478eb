"""Two emulators in a chain, beside dgpsi's linked Gaussian process.

uv run --with dgpsi python tests/benchmarks/chains.py
"""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import qmc
from tables import missed, row, table

import bayesnet as bn

warnings.simplefilter("ignore")
CHAINS = {
    "waves": (lambda x: np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]), lambda u: np.cos(4 * u) + u, 20, 12),
    "threshold": (lambda x: x[:, 0] ** 2 + np.sin(6 * x[:, 1]) / 2, lambda u: np.tanh(6 * (u - 0.4)), 15, 15),
    "growth": (lambda x: np.exp(-3 * x[:, 0]) + x[:, 0] * x[:, 1] - 1, lambda u: u * np.exp(2 * u), 12, 8),
}


def bayesnet(x, u, v, y, new):
    diagram = bn.Diagram.from_dict(
        {
            "constants": {"a": 0, "b": 0},
            "emulators": {
                "u": {"runs": {"a": x[:, 0], "b": x[:, 1], "u": u}, "inputs": ["a", "b"], "output": "u", "gate": False},
                "y": {"runs": {"u": v, "y": y}, "inputs": ["u"], "output": "y", "gate": False},
            },
        }
    )
    samples = diagram.fit(seed=1).predict("y", {"a": new[:, 0], "b": new[:, 1]}).to_numpy()
    return samples.mean(axis=0), *np.quantile(samples, [0.025, 0.975], axis=0)


def dgpsi(x, u, v, y, new):
    from dgpsi import container, gp, kernel, lgp

    layers = []
    for inputs, outputs in ((x, u), (v[:, None], y)):
        model = gp(inputs, outputs[:, None], kernel(length=np.ones(inputs.shape[1]), name="matern2.5", scale_est=True))
        model.train()
        layers.append([container(model.export(), local_input_idx=np.arange(inputs.shape[1]))])
    mean, variance = (np.ravel(each) for each in lgp(layers).predict(new))
    return mean, mean - 1.96 * abs(variance) ** 0.5, mean + 1.96 * abs(variance) ** 0.5


table("Chain", "bayesnet", "dgpsi", "Missed")
for name, (first, second, runs, second_runs) in CHAINS.items():
    rows = []
    for seed in range(10):
        x, new = qmc.LatinHypercube(2, rng=seed).random(runs), np.random.default_rng(seed).random((60, 2))
        reach = first(qmc.Sobol(2, rng=0).random(1_024))
        v, truth = np.linspace(reach.min(), reach.max(), second_runs), second(first(new))
        for method in (bayesnet, dgpsi):
            mean, lower, upper = method(x, first(x), v, second(v), new)
            error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
            rows.append((method.__name__, error, np.mean((lower <= truth) & (truth <= upper))))
    means = pd.DataFrame(rows, columns=["method", "error", "coverage"]).groupby("method").mean()
    ours, theirs = means.loc["bayesnet"], means.loc["dgpsi"]
    misses = missed(error=ours.error <= theirs.error, coverage=0.9 <= round(ours.coverage, 2) <= 0.98)
    row(name, *(f"{each.error:.3f}, {each.coverage:.0%}" for each in (ours, theirs)), misses)
