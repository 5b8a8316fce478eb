"""Choose an emulator's kernel, trend, nugget and transform by cross-validation, and calibrate its variance by it."""

from dataclasses import dataclass, replace

import numpy as np

from bayesnet.emulation.kriging import LEAST_VARIANCE, Form, Kriging, optimise, typical_log_lengthscale
from bayesnet.emulation.runs import Runs

_RUNS_FOR_THE_CHOICE, _RUNS_FOR_THE_SEARCH = 200, 1_000
_FEWEST_RUNS_REFITTED, _MOST_RUNS_CHOSEN_AGAIN, _MOST_RUNS_REFITTED, _FOLDS = 6, 120, 300, 8
_MARGIN = 1.2  # of the variance: new points reach further into the corners than a design does
_MOST_WIDENING = 10  # of the variance; one wild run should not blur all predictions
_NEGLIGIBLE_ERROR = 1e-7
_ROUGHER = {"matern52": "matern32", "matern32": "exponential"}


@dataclass(frozen=True)
class Wishes:
    """What is not left to cross-validation."""

    kernel: str | None = None
    trend: str | None = None
    transform: str | None = None
    guided: bool = False


@dataclass(frozen=True)
class Candidate:
    kriging: Kriging
    logged: bool  # whether its runs hold the output's logarithm
    scores: np.ndarray  # the log density of each run when left out, in the output's own units
    rmse: float

    def beats(self, other: "Candidate") -> bool:
        """By more than chance, and than tuning on the same runs, would give."""
        gains = self.scores - other.scores
        return bool(gains.sum() > len(self.kriging.logs) / 2 + gains.std() * len(gains) ** 0.5)


def _candidate(kriging: Kriging, logged: bool) -> Candidate:
    runs, (errors, variances) = kriging.runs, kriging.left_out()
    variances = variances * np.mean(errors**2 / variances) + _NEGLIGIBLE_ERROR**2
    stretch = np.log(runs.output_scale) + logged * (runs.output_centre + runs.output_scale * runs.outputs)
    # Student's t, so that no single run decides.
    scores = -np.log(variances) / 2 - 3 * np.log1p(errors**2 / variances / 5) - stretch
    return Candidate(
        kriging, logged, scores, float(np.sqrt(np.mean((errors**2 + _NEGLIGIBLE_ERROR**2) * np.exp(2 * stretch))))
    )


def choose(scales: dict[bool, Runs], wishes: Wishes) -> Candidate:
    """Start from a cautious form, and take each change that predicts left-out runs clearly better.

    `scales` holds the runs as they are (False), their logarithms (True), or both.
    """
    kernel, trend = wishes.kernel, wishes.trend
    logged, runs = next(iter(scales.items()))
    dimensions, order = int(runs.axes.varying.sum()), np.random.default_rng(0).permutation(len(runs))
    few, many = np.sort(order[: max(_RUNS_FOR_THE_CHOICE, 15 * dimensions)]), np.sort(order[:_RUNS_FOR_THE_SEARCH])
    has_slopes = len(runs) >= 2 * dimensions + 6

    def fitted(form: Form, logged: bool, logs: np.ndarray, among: np.ndarray = few) -> Candidate:
        start = np.append(logs[:-1], max(logs[-1], np.log(1e-9)))
        return _candidate(optimise(scales[logged].subset(among), form, start, 0.02 + 5e-4 * len(among)), logged)

    def changed(base: Candidate, among: np.ndarray = few, **changes: str) -> Candidate:
        stretch = np.log(0.4) * (changes.get("kernel") == "squared_exponential")
        logs = base.kriging.logs + np.append(np.full(runs.inputs.shape[1], stretch), 0)
        return fitted(replace(base.kriging.form, **changes), base.logged, logs, among)  # type: ignore[arg-type]

    def better(kept: Candidate, rival: Candidate) -> Candidate:
        return rival if rival.beats(kept) else kept

    form = Form(kernel or "matern52", trend or ("linear" if has_slopes else "constant"), wishes.guided)
    starts = [
        np.append(np.full(runs.inputs.shape[1], typical_log_lengthscale(runs) + np.log(stretch)), np.log(nugget))
        for stretch, nugget in ((1, 1e-5), (0.2, 1e-3), (1, 0.1))
    ]
    best = min((fitted(form, logged, start) for start in starts), key=lambda each: each.kriging.misfit)
    if len(scales) > 1:
        best = better(best, fitted(form, True, best.kriging.logs))
    if not trend and has_slopes:
        best = better(best, changed(best, trend="constant"))
    smooth = None if kernel else changed(best, kernel="squared_exponential")
    if len(few) < len(many):  # more runs may show that the surface is smoother than few could
        if smooth and smooth.beats(best):
            best, smooth = smooth, None
        best, smooth = changed(best, many), smooth and changed(smooth, many)
    best = better(best, smooth) if smooth else best
    if len(scales) > 1 and best.kriging.form.kernel != form.kernel:  # what the first kernel needed, this may not
        rival = fitted(best.kriging.form, not best.logged, best.kriging.logs, many)
        best = min(best, rival, key=lambda each: np.log(each.rmse) - each.scores.mean())
    while not kernel and (rougher := _ROUGHER.get(best.kriging.form.kernel)):
        if not (rival := changed(best, many, kernel=rougher)).beats(best):
            break
        best = rival
    return _candidate(_cautious(best.kriging), best.logged)


def _cautious(kriging: Kriging) -> Kriging:
    """Shorten each length scale by half its own uncertainty, since too long a one hides an input."""
    sd = np.sqrt(np.diag(np.linalg.inv(kriging.slope_and_curvature()[1])))
    return Kriging(kriging.runs, kriging.form, kriging.logs - np.append(sd[:-1], 0) / 2)


def _widened(kriging: Kriging, surprises: np.ndarray) -> float:
    # With few runs the variance is an estimate too, which widens predictions as Student's t does.
    least = kriging.freedom / max(kriging.freedom - 2, 0.5) if len(surprises) < _MOST_RUNS_CHOSEN_AGAIN else 0.05
    return float(kriging.variance * np.clip(_MARGIN * np.mean(surprises), least, _MOST_WIDENING)) + LEAST_VARIANCE


def honest_variance(kriging: Kriging, errors: np.ndarray, shares: np.ndarray) -> float:
    """The process variance under which left-out errors, with these shares of it, are as large as it says."""
    return _widened(kriging, errors**2 / (shares * kriging.variance))


def cross_validated_variance(chosen: Candidate, scales: dict[bool, Runs], wishes: Wishes) -> tuple[float, list[float]]:
    """Settings that were chosen on few runs flatter them, so each run is judged by settings chosen without it.

    Also gives each run's standardised error under those settings.
    """
    kriging, count = chosen.kriging, len(chosen.kriging.runs)
    if not _FEWEST_RUNS_REFITTED <= count <= _MOST_RUNS_REFITTED:
        return honest_variance(kriging, *kriging.left_out()), []
    surprises = np.empty(count)
    for fold in np.array_split(np.random.default_rng(1).permutation(count), min(_FOLDS, count)):
        kept = np.setdiff1d(np.arange(count), fold)
        if count < _MOST_RUNS_CHOSEN_AGAIN:
            again = choose({logged: runs.subset(kept) for logged, runs in scales.items()}, wishes)
            others, runs = again.kriging, scales[again.logged]
        else:
            others, runs = optimise(kriging.runs.subset(kept), kriging.form, kriging.logs, 0.05), kriging.runs
        errors, shares = Kriging(runs, others.form, others.logs).left_out()
        surprises[fold] = (errors**2 / shares)[fold] / others.variance
    return _widened(kriging, surprises), np.sqrt(surprises).round(2).tolist()
