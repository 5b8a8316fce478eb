"""Tables of sensitivity, exploration and assimilation, whose columns carry their errors beside them."""

from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from bayesnet.numbers import percent, rounded
from bayesnet.report.spec_tables import Table
from bayesnet.report.tables import of_estimates

_MOST_ROWS = 40
_ERRORS = "± is one standard error."
_OF_A_SPREAD = ("mean", "sd", "min", "5%", "25%", "50%", "75%", "95%", "max")
_HEADINGS = {
    "density_without": "density without it", "coverage_90": "inside 90%", "worst_10%": "90% no worse than",
    "worst_case": "worst case", "regret_90%": "regret, in 90%", "greatest_regret": "greatest regret",
    "mean_of_worst_10%": "mean of the worst 10%", "log_score": "log score", "crps": "CRPS",
    "interval_score": "interval score", "measuring": "cost of measuring",
}  # fmt: skip
_METHODS = {
    "sobol": (
        "Sobol indices of",
        "First is the share of the variance that knowing the factor would remove, and total the share that would be "
        "left if all the others were known.",
    ),
    "morris": ("Morris screening of", "mu_star is the mean size of a factor's effect, and sigma its sd."),
    "delta": ("Delta indices of", "0 if the factor tells nothing about the outcome, and 1 if it tells all."),
    "budget": ("The error budget of", "Each source's share of the variance, once those above it are known."),
    "forest": ("Factors ranked by a random forest, for", "About each factor's total share of the variance."),
    "forecast": ("The forecast of", ""),
    "risk": ("The risk envelope of", "The value that is exceeded in each share of the runs."),
}


def of_figures(title: str, frame: pd.DataFrame, note: str = "", *, evenly: bool = False) -> Table:
    """A long table is cut short or, with `evenly`, thinned."""
    shown = frame.iloc[:: -(-len(frame) // _MOST_ROWS) or 1] if evenly else frame.iloc[:_MOST_ROWS]
    errors = {name: f"{name}_se" for name in frame if f"{name}_se" in frame}
    errors |= {frame.columns[list(frame).index("se") - 1]: "se"} if "se" in frame else {}
    shown = shown.astype(dict.fromkeys(shown.select_dtypes("Int64"), float))
    if {"5%", "95%"} <= {*frame}:  # no finer than a fiftieth of the spread
        steps = (shown["95%"] - shown["5%"]) / 50
        shown = shown.assign(
            **{
                name: [rounded(value, step or None) for value, step in zip(shown[name], steps, strict=True)]
                for name in shown
                if name in _OF_A_SPREAD and name not in errors
            }
        )
    shares = {name: shown[name].map(percent) for name in ("density_without", "coverage_90") if name in shown}
    shown = shown.assign(**shares)
    table = of_estimates(title, shown if any(shown.index.names) else shown.rename_axis(""), errors)
    texts = [
        i for i, name in enumerate(table.headers) if name in frame and not pd.api.types.is_numeric_dtype(frame[name])
    ]
    notes = [
        note,
        _ERRORS * bool(errors),
        f"{len(shown)} of {len(frame):,} rows are shown." * (len(shown) < len(frame)),
    ]
    headers = [_HEADINGS.get(each, each) for each in table.headers]
    return replace(
        table, headers=headers, note=" ".join(filter(None, notes)), text_columns=[*table.text_columns, *texts]
    )


def of_indices(frame: pd.DataFrame) -> Table:
    title, note = _METHODS[frame.attrs["method"]]
    if frame.attrs.get("dependent") and frame.attrs["method"] == "sobol":
        note += " These factors depend on each other, so first can be above total, and they need not add up."
    return of_figures(f"{title} {frame.attrs['of']}", frame, note, evenly=frame.attrs["method"] in ("risk", "forecast"))


def _of_one_run(values: xr.Dataset) -> Table:
    rows = []
    for name, each in values.items():
        flat = each.to_numpy().ravel()
        ends = [flat[0], flat.min(), flat.max(), flat[-1]] if each.ndim and flat.dtype.kind == "f" else [flat[0]]
        rows.append(
            [str(name), *(cell if isinstance(cell, str) else rounded(cell) for cell in ends), *[""] * (4 - len(ends))]
        )
    return Table("One run", ["Node", "Value, or first", "Least", "Greatest", "Last"], rows)


def of_result(name: str, result: Any) -> list[Table]:
    """A result's own tables, which are those of its exported attributes that are data frames."""
    if isinstance(result, pd.DataFrame):
        return [of_indices(result)]
    if isinstance(result, xr.Dataset):
        return [_of_one_run(result)]
    frames = {
        key: each for key in result.exported if isinstance(each := getattr(result, key), pd.DataFrame) and len(each)
    }
    title = name.replace("_", " ").capitalize()
    return [
        of_figures(
            title if key == "table" else f"{title}: {key}",
            frame,
            "Lower scores are better." * ("crps" in frame),
            evenly=key == "trajectory" or "time" in frame.index.names,
        )
        for key, frame in frames.items()
    ]
