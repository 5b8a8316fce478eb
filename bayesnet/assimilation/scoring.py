"""Score each forecast before its data are used. Every score here is better when it is lower."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesnet.assimilation.measuring import Gauge
from bayesnet.compiler.noise import stream
from bayesnet.errors import BayesnetError, listing
from bayesnet.numbers import percent, with_error
from bayesnet.results import Result

SCORES = ("log_score", "crps", "interval_score")
COVERAGE = 0.9
_MOST_MEMBERS_SCORED, _MOST_KEPT, _CELLS_AT_ONCE, _BINS = 4_000, 200, 1_000_000, 10


@dataclass
class Forecasts:
    """Of one observation's rows, in the order in which they were taken in."""

    labels: np.ndarray
    times: np.ndarray
    values: np.ndarray
    log_scores: np.ndarray
    simulated: np.ndarray  # rows × evenly spaced order statistics of what might have been measured

    def joined(self, other: "Forecasts") -> "Forecasts":
        return Forecasts(
            *(np.concatenate(each) for each in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def before(self, label: int) -> "Forecasts":
        return Forecasts(*(each[self.labels < label] for each in vars(self).values()))


@dataclass
class Scorer:
    """Rows wait until they make a batch."""

    _done: dict[str, Forecasts] = field(default_factory=dict)
    _waiting: dict[Gauge, list] = field(default_factory=dict)
    _cells: int = 0
    _seed: int = 0

    def note(
        self, gauge: Gauge, rows: np.ndarray, arguments: Mapping[str, np.ndarray], members: int, seed: int
    ) -> None:
        self._waiting.setdefault(gauge, []).append(
            (rows, {k: v[:, :_MOST_MEMBERS_SCORED] for k, v in arguments.items()})
        )
        self._members, self._seed = min(members, _MOST_MEMBERS_SCORED), seed
        self._cells += len(rows) * members
        if self._cells > _CELLS_AT_ONCE:
            self._work_off()

    def _work_off(self) -> None:
        for gauge, waiting in self._waiting.items():
            rows, name = np.concatenate([own for own, _ in waiting]), gauge.node.name
            arguments = {
                key: np.concatenate(
                    [np.broadcast_to(each[key], (len(own), each[key].shape[1])) for own, each in waiting]
                )
                for key in waiting[0][1]
            }
            law, values, count = gauge.node.distribution.law(arguments), gauge.node.values[rows], self._members  # type: ignore[union-attr]
            noise = stream(self._seed, "scores", name, int(gauge.labels[rows[0]])).standard_normal((len(rows), count))
            with np.errstate(all="ignore"):
                densities, simulated = law.logpdf(values[:, None]), np.sort(law.from_normal(noise), axis=1)
            kept = ((np.arange(min(count, _MOST_KEPT)) + 0.5) * count / min(count, _MOST_KEPT)).astype(int)
            log_scores = np.log(densities.shape[1]) - logsumexp(densities, axis=1)
            new = Forecasts(gauge.labels[rows], gauge.times[rows], values, log_scores, simulated[:, kept])
            self._done[name] = self._done[name].joined(new) if name in self._done else new
        self._waiting, self._cells = {}, 0

    @property
    def forecasts(self) -> dict[str, Forecasts]:
        self._work_off()
        return self._done


def _by_row(forecasts: Forecasts, cost: Callable[[np.ndarray], np.ndarray] | None) -> pd.DataFrame:
    values, simulated = (forecasts.values, forecasts.simulated)
    if cost:
        values, simulated = cost(values), np.sort(cost(simulated), axis=1)
    count, miss = simulated.shape[1], 1 - COVERAGE
    apart = simulated @ (2 * np.arange(count) - count + 1) / (count * (count - (count < _MOST_KEPT)))
    lower, upper = np.quantile(simulated, [miss / 2, 1 - miss / 2], axis=1, method="hazen")
    below, ties = (simulated < values[:, None]).sum(axis=1), (simulated == values[:, None]).sum(axis=1)
    columns = {
        "value": values,
        "forecast": simulated.mean(axis=1),
        "lower": lower,
        "upper": upper,
        "rank": (below + np.random.default_rng(0).random(len(values)) * (ties + 1)) / (count + 1),
        "log_score": np.nan if cost else forecasts.log_scores,
        "crps": abs(simulated - values[:, None]).mean(axis=1) - apart,
        "interval_score": upper - lower + 2 / miss * (np.maximum(lower - values, 0) + np.maximum(values - upper, 0)),
    }
    return pd.DataFrame(columns, pd.Index(forecasts.times, name="time"))


def mean_over_time(values: pd.Series) -> tuple[float, float]:
    """And its standard error, from blocks of times, since neighbours are correlated."""
    position = np.unique(values.index.get_level_values("time"), return_inverse=True)[1]
    times = int(position.max()) + 1
    blocks = max(int(1.5 * times**0.5), min(times, 4))
    sums = np.bincount(position * blocks // times, values - values.mean())
    return values.mean(), float(
        np.linalg.norm(sums) * np.sqrt(blocks / (blocks - 1)) / len(values)
    ) if blocks > 1 else np.nan


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    found = {
        name: {
            f"{score}{end}": each
            for score in SCORES
            if own[score].notna().any()
            for end, each in zip(("", "_se"), mean_over_time(own[score]), strict=True)
        }
        for name, own in rows.groupby("observation", sort=False)
    }
    return pd.DataFrame.from_dict(found, orient="index").rename_axis("observation")


@dataclass(kw_only=True, repr=False, eq=False)
class Scores(Result):
    exported = ("table", "histogram")

    rows: pd.DataFrame  # by observation and time

    @classmethod
    def of(
        cls, forecasts: Mapping[str, Forecasts], costs: Mapping[str, Callable | None], since: float | None
    ) -> "Scores":
        rows = pd.concat({name: _by_row(forecasts[name], cost) for name, cost in costs.items()}, names=["observation"])
        if since is not None and (rows := rows[rows.index.get_level_values("time") >= since]).empty:
            raise BayesnetError(f"no rows lie at or after time {since:g}")
        return cls(rows=rows)

    @property
    def table(self) -> pd.DataFrame:
        groups = self.rows.assign(inside=self.rows["value"].between(self.rows["lower"], self.rows["upper"])).groupby(
            "observation", sort=False
        )
        return _means(self.rows).assign(coverage_90=groups["inside"].mean(), rows=groups.size())

    @property
    def histogram(self) -> pd.DataFrame:
        """The share of the data in each tenth of their forecasts. It is flat if the forecasts are honest."""
        counts = {
            name: np.histogram(own, _BINS, (0, 1))[0] / len(own)
            for name, own in self.rows["rank"].groupby("observation", sort=False)
        }
        return pd.DataFrame(counts, pd.RangeIndex(1, _BINS + 1, name="tenth"))

    @property
    def headline(self) -> str:
        shares = [f"{percent(row.coverage_90)} of {row.rows:,} rows of {row.Index}" for row in self.table.itertuples()]
        return f"The {percent(COVERAGE)} forecast intervals held {listing(shares)}."

    def against(self, other: "Scores") -> "Contest":
        """These forecasts beside another's of the same rows."""
        shared = [name for name in self.table.index if name in other.table.index]
        ours, theirs = (each.rows.loc[shared].sort_values(["observation", "time", "value"]) for each in (self, other))
        if (
            not shared
            or not ours.index.equals(theirs.index)
            or not np.allclose(ours["value"], theirs["value"], rtol=1e-9, atol=0)
        ):
            raise BayesnetError("scores can be compared only on the same rows of an observation with the same name")
        gaps = ours[list(SCORES)] - theirs[list(SCORES)].to_numpy()
        running = gaps.groupby(["observation", "time"]).sum(min_count=1).groupby("observation").cumsum()
        return Contest(table=_means(gaps), running=running, warnings=[*self.warnings, *other.warnings])


@dataclass(kw_only=True, repr=False, eq=False)
class Contest(Result):
    exported = ("table",)

    table: pd.DataFrame  # the first's mean score less the second's
    running: pd.DataFrame  # the sum of that gap so far

    @property
    def headline(self) -> str:
        sentences = []
        for name, row in self.table.iterrows():
            score = "log_score" if "log_score" in row else "crps"
            gap, error = row[score], row[f"{score}_se"]
            verdict = (
                f"the {'first' if gap < 0 else 'second'} is better"
                if abs(gap) > 2.2 * error
                else "neither is clearly better"
            )
            sentences.append(
                f"For {name}, {verdict}: the gap in mean {score.replace('_', ' ')} is {with_error(gap, error)}."
            )
        return " ".join(sentences)
