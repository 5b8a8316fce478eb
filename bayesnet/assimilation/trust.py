"""Tell whether a filter has collapsed or lost track."""

import numpy as np
from scipy.stats import chi2

from bayesnet.assimilation.halving import Halving
from bayesnet.assimilation.setting import MEMBERS_FOR_A_SPREAD, Setting
from bayesnet.spec.nodes import Random

_TIMES_TOGETHER, _FEWEST_EFFECTIVE = 10, 30
_MOST_SKEW = 1.0
_MEMBERS_FOR_A_ROW = 200  # of those at one time, to learn a spread from them
_MOST_MISFIT = 3.0  # the mean square of the standardised misses, which should be 1


def doubts(setting: Setting, history: list[np.ndarray], health: np.ndarray) -> list[str]:
    """`health` has a row for each label, of what the filter noted there."""
    (rows, misfit, effective, replaced, skew), times, method, found = health.T, setting.space.times, setting.method, []
    with_data = np.flatnonzero(rows)
    span = np.ones(min(_TIMES_TOGETHER, len(with_data)) or 1)
    if len(with_data):
        counts, totals = (np.convolve(each[with_data], span, "valid") for each in (rows, misfit))
        if (lost := totals > np.maximum(_MOST_MISFIT * counts, chi2.isf(1e-6, counts))).any():
            worst = np.argmax(lost)
            found.append(
                f"The filter lost track of the data by time {times[with_data[worst + len(span) - 1]]:g}: its forecasts "
                f"missed by {np.sqrt(totals[worst] / counts[worst]):.2g} standard deviations on average, and so for "
                f"{lost.mean():.0%} of the record. Its spread is too small: check the data, or add process noise, "
                "members or inflation."
            )
    if method.name == "particle" and effective.min() < min(_FEWEST_EFFECTIVE, method.members / 4):
        found.append(
            f"The particle filter collapsed at time {times[effective.argmin()]:g}: {effective.min():.2g} of "
            f"{method.members:,} particles held all the weight. Do not rely on it; use more, or the method 'enkf'."
        )
    needed = _MEMBERS_FOR_A_ROW * rows.sum() / max(len(with_data), 1)
    if setting.learns_spreads and (method.members < needed or effective.min() < _FEWEST_EFFECTIVE):
        found.append(
            f"Too few members carry the weight in learning '{min(setting.space.spreads)}', so it is less certain than "
            f"it looks. Use {max(needed, 2 * method.members):,.0f} or more, and check the data for outliers."
        )
    if setting.space.spreads and not setting.learns_spreads and method.name != "particle":
        found.append(
            f"'{min(setting.space.spreads)}' sets a spread, which these settings cannot learn. Use fit, or the method "
            f"'enkf' with no localising and {MEMBERS_FOR_A_SPREAD} members or more for each such value."
        )
    if replaced.any():
        found.append(
            f"Some members gave NaN or an infinity, first at time {times[np.flatnonzero(replaced)[0]]:g}: up to "
            f"{replaced.max():,.0f} of {method.members:,} at once were replaced by copies of others. If an update took "
            "a stock below zero, name it under positive."
        )
    if method.name in ("enkf", "square_root") and len(with_data) and np.mean(skew[with_data] > _MOST_SKEW) > 0.15:
        found.append(
            f"The forecasts are far from normal, as at time {times[skew.argmax()]:g}: a linear update is then rough. "
            "Compare with the method 'particle', or with fit."
        )
    informed = {name for each in setting.gauges for name in setting.space.spec.informed_by(each.node)}  # type: ignore[arg-type]
    unordered = [n.name for n in setting.space.spec.of_type(Random) if n.name in informed and n.distribution.discrete]
    if unordered and method.name != "particle":
        found.append(f"A linear update suits the discrete '{unordered[0]}' badly; use the method 'particle'.")
    with np.errstate(all="ignore"):
        return [*found, *Halving(setting).of_record(history, rows > 0)]
