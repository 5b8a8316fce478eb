"""How the runs behave as a whole: their envelopes, their clusters, and a few that stand for all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayesnet.errors import BayesnetError, listing
from bayesnet.numbers import percent
from bayesnet.progress import track
from bayesnet.results import BANDS, Result

LEVELS = {"min": 0, **BANDS, "max": 1}
_MOST_CLUSTERS = 6


@dataclass(kw_only=True, repr=False, eq=False)
class Envelope(Result):
    exported = ("of", "runs", "table")

    of: str
    runs: int
    bands: xr.DataArray  # over `statistic`, `policy` and the node's dimensions

    @classmethod
    def of_runs(cls, values: xr.DataArray, warnings: list[str]) -> "Envelope":
        data = values.to_numpy()
        found = np.concatenate([np.quantile(data, [*LEVELS.values()], axis=0), data.mean(axis=0, keepdims=True)])
        coords = {"statistic": [*LEVELS, "mean"], **{dim: values[dim] for dim in values.dims[1:]}}
        bands = xr.DataArray(found, coords, list(coords), values.name, values.attrs)
        return cls(of=str(values.name), runs=len(data), bands=bands, warnings=warnings)

    @property
    def table(self) -> pd.DataFrame:
        return self.bands.to_dataset("statistic").to_dataframe()[[*LEVELS, "mean"]]

    @property
    def headline(self) -> str:
        return f"The envelope of {self.of}, over {self.runs:,} runs."


@dataclass(kw_only=True, repr=False, eq=False)
class Clusters(Result):
    exported = ("of", "table")

    of: str
    labels: pd.Series  # the cluster of each run, counted from the largest
    table: pd.DataFrame  # each cluster's share of the runs, and its most typical run
    series: xr.DataArray | None = None

    @property
    def headline(self) -> str:
        shares = listing(map(percent, self.table["share"]))
        return f"By {self.of}, the runs fall into {len(self.table)} groups, which hold {shares} of them."


def shapes(series: np.ndarray, by: str) -> np.ndarray:
    """Runs × features. By shape, each run is scaled to its own range, unless it hardly moves."""
    if by not in ("shape", "level"):
        raise BayesnetError(f"by is 'shape' or 'level', not {by!r}")
    if by == "level":
        return series
    spans = np.ptp(series, axis=1, keepdims=True)
    return (series - series[:, :1]) / np.maximum(spans, 0.02 * spans.mean() + 1e-300)


def grouped(features: np.ndarray, runs: np.ndarray, count: int | None) -> tuple[pd.Series, pd.DataFrame]:
    """By k-means. With no count, the one whose groups stand apart best."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import silhouette_score

    if (different := len(np.unique(features[:2_000], axis=0))) < (count or 3):
        raise BayesnetError(f"there are only {different} different runs, which is too few to group")
    points = PCA(min(*features.shape, 16), random_state=0).fit_transform(features)
    counts = [count] if count else range(2, min(_MOST_CLUSTERS, different - 1) + 1)
    fits = [KMeans(each, n_init=3, random_state=0).fit(points) for each in track(counts, "Grouping the runs")]
    best = fits[0] if count else max(fits, key=lambda fit: silhouette_score(points[:1_500], fit.labels_[:1_500]))
    sizes = np.bincount(best.labels_)
    order = np.argsort(-sizes, kind="stable")
    distances = np.where(best.labels_[:, None] == order, best.transform(points)[:, order], np.inf)
    shares = sizes[order] / len(runs)
    columns = {"share": shares, "se": np.sqrt(shares * (1 - shares) / len(runs)), "run": runs[distances.argmin(axis=0)]}
    labels = pd.Series(np.argsort(order)[best.labels_], pd.Index(runs, name="run"), name="cluster")
    return labels, pd.DataFrame(columns).rename_axis("cluster")
