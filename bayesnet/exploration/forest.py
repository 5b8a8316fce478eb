"""Rank factors by a random forest: by how much worse it predicts held-out runs when one is shuffled."""

import numpy as np
import pandas as pd

from bayesnet.errors import BayesnetError
from bayesnet.exploration.cases import Cases
from bayesnet.progress import track, waiting
from bayesnet.threads import cores

_MOST_RUNS, _MOST_HELD_OUT, _TREES = 20_000, 3_000, 64


def importances(cases: Cases) -> tuple[pd.DataFrame, float]:
    """Each as a share of the outcome's variance, and the share that the forest explains."""
    from sklearn.ensemble import ExtraTreesRegressor

    if len(cases.outcome) < 30 or not np.ptp(cases.outcome):
        raise BayesnetError("ranking needs 30 runs or more, and an outcome that varies among them")
    rng = np.random.default_rng(0)
    keys, numbers = cases.as_numbers()
    numbers = (numbers - numbers.mean(axis=0)) / (numbers.std(axis=0) + 1e-300)
    outcome = (cases.outcome - cases.outcome.mean()) / cases.outcome.std()
    train, test = (rng.permutation(np.flatnonzero(each)) for each in (~cases.held_out, cases.held_out))
    train, test = train[:_MOST_RUNS], test[:_MOST_HELD_OUT]
    forest = ExtraTreesRegressor(_TREES, max_features=0.6, min_samples_leaf=3, n_jobs=cores(), random_state=0)
    with waiting("Growing a forest"):
        forest.fit(numbers[train], outcome[train]).set_params(n_jobs=1)
    errors, rows = (forest.predict(numbers[test]) - outcome[test]) ** 2, {}
    for name in track(list(cases.factors), "Ranking the factors"):
        shuffled, own = numbers[test], [key == name for key, _ in keys]
        shuffled[:, own] = rng.permutation(shuffled[:, own])
        rise = ((forest.predict(shuffled) - outcome[test]) ** 2 - errors) / 2
        rows[name] = max(rise.mean(), 0), rise.std() / np.sqrt(len(rise))
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="factor"), ["importance", "se"])
    return table.sort_values("importance", ascending=False, kind="stable"), float(
        1 - errors.mean() / outcome[test].var()
    )
