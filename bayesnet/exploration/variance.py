"""Shares of an outcome's variance: Sobol's indices, and the error budget."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayesnet.decision.montecarlo import Batches, domination_warning, error_from, share_of_few
from bayesnet.exploration.factors import KINDS
from bayesnet.exploration.target import PairedWorlds, Target, varies
from bayesnet.progress import Bar
from bayesnet.samples import SAMPLES_PER_ROUND
from bayesnet.spec.system import series_of

_WANTED_ERROR, _MOST_ROUNDS, _MOST_SHARE_OF_FEW = 0.002, 16, 0.25
_MOST_WORK = 2e8  # values computed, over all rounds beyond the first
_WORK_OF_A_PATH = 100  # at each label, since an unknown function is drawn at every one

type Terms = Callable[[PairedWorlds, np.ndarray, Callable[[], None]], list[np.ndarray]]


def _rounds(target: Target, runs_in_round: int, samples: int | None) -> range:
    if samples is not None:
        return range(-(-samples // SAMPLES_PER_ROUND))
    spec = target.simulator.spec
    cost = sum(
        spec.size(node.name) * (1 + _WORK_OF_A_PATH * bool(spec.functions_of(node)))
        for node in spec.upstream([target.name], target.given)
    )
    cost += (
        max((each.work for each in map(series_of, spec.upstream([target.name], target.given)) if each), default=0) // 10
    )
    affordable = _MOST_WORK // (cost * runs_in_round * SAMPLES_PER_ROUND)
    return range(1 if target.is_rough else int(np.clip(affordable, 1, _MOST_ROUNDS)))


def _shares(target: Target, terms: Terms, runs: int, samples: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each term over the variance, and its standard error. Rounds are added until that is small."""
    simulator, sums, rounds = target.simulator.paired(), [], _rounds(target, runs, samples)
    with Bar(f"Sensitivity of {target.title}", runs * len(rounds)) as bar:
        done = iter(range(1, 10**9))
        for turn in rounds:
            worlds = PairedWorlds(target, simulator, turn)
            if not turn:
                centre, has_varied = worlds.values.mean(axis=0), False
            if not has_varied and (has_varied := varies(worlds.values)):
                squares = ((worlds.values - centre) ** 2).sum(axis=1)
                if share_of_few(squares) > _MOST_SHARE_OF_FEW:
                    target.warnings.append(domination_warning(f"the variance of {target.title}", squares))
            if not has_varied and (samples is None or turn == rounds[-1]):  # more samples may meet a rare event
                target.require_spread(worlds.values, (turn + 1) * len(worlds.values))
            by_sample = np.column_stack(terms(worlds, centre, lambda: bar.update(next(done))))
            sums.append([by_sample[each].mean(axis=0) for each in Batches(worlds.batch).members])
            if not has_varied:
                continue
            variance, *parts = np.mean(sums, axis=0).T
            shares = np.mean(parts, axis=1) / variance.mean()
            errors = error_from(np.transpose(parts) - np.outer(variance, shares)) / variance.mean()
            if samples is None and errors.max() < _WANTED_ERROR:
                break
    return np.clip(shares, 0, 1), errors


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("se,se->s", a, b)


def sobol(target: Target, groups: Mapping[str, Sequence[str]], samples: int | None = None) -> pd.DataFrame:
    """Saltelli's (2010) and Jansen's estimators; for dependent factors, the indices of Kucherenko et al. (2012)."""

    def terms(worlds: PairedWorlds, centre: np.ndarray, tick: Callable[[], None]) -> list[np.ndarray]:
        own, other = worlds.values - centre, worlds.keeping([]) - centre
        found = [(_dot(own, own) + _dot(other, other)) / 2]
        for names in groups.values():
            change = worlds.renewing(names) - worlds.values
            first = _dot(own, worlds.keeping(names) - centre) if worlds.are_tied(names) else _dot(other, change)
            found += [first, _dot(change, change) / 2]
            tick()
        return found

    shares, errors = _shares(target, terms, len(groups), samples)
    columns = {"first": shares[::2], "first_se": errors[::2], "total": shares[1::2], "total_se": errors[1::2]}
    return pd.DataFrame(columns, pd.Index(groups, name="factor")).sort_values("total", ascending=False, kind="stable")


def budget(target: Target, samples: int | None = None) -> pd.DataFrame:
    """The law of total variance, taken one source at a time. That holds for dependent sources too."""
    sources: dict[str, list[str]] = {}
    for name, factor in sorted(target.factors.items(), key=lambda each: KINDS.index(each[1].kind)):
        together = {"model": "choice of model", "parameter": "parameters", "chance": "chance"}
        sources.setdefault(together.get(factor.kind, f"{factor.kind} {name}"), []).append(name)

    def terms(worlds: PairedWorlds, centre: np.ndarray, tick: Callable[[], None]) -> list[np.ndarray]:
        own, before, known = worlds.values - centre, worlds.keeping([]), list[str]()
        found = []
        for names in sources.values():
            known += names
            after = worlds.keeping(known)
            found.append(_dot(own, after - before))
            before = after
            tick()
        return [np.sum(found, axis=0), *found]

    shares, errors = _shares(target, terms, len(sources), samples)
    return pd.DataFrame({"share": shares, "se": errors}, pd.Index(sources, name="source"))
