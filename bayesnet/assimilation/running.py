"""Bring a record of states up to the latest data, by whichever method was chosen."""

from dataclasses import dataclass, field

import numpy as np

from bayesnet.assimilation import smoothing, trust
from bayesnet.assimilation.filtering import HEALTH, Filter
from bayesnet.assimilation.scoring import Forecasts, Scorer
from bayesnet.assimilation.setting import SMOOTHERS, Setting
from bayesnet.assimilation.smoothing import Stretch
from bayesnet.threads import single_threaded


@dataclass
class Record:
    history: list[np.ndarray] = field(default_factory=list)  # states × members, at each label so far
    health: list[np.ndarray] = field(default_factory=list)
    forecasts: dict[str, Forecasts] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def before(self, label: int) -> "Record":
        forecasts = {name: each.before(label) for name, each in self.forecasts.items()}
        return Record(self.history[:label], self.health[:label], forecasts)


def _unsettled_warning(shares: list[float]) -> list[str]:
    if max(shares, default=0) < 0.05:
        return []
    return [f"The search for a minimum did not settle: for up to {max(shares):.0%} of the members. Try a filter."]


def _smoothed(setting: Setting) -> Record:
    stretch, rng, unsettled = Stretch(setting, 0, setting.last), setting.rng("smoother"), list[float]()
    if not setting.gauges:
        unknowns = stretch.prior(rng)
    elif setting.method.name == "ies":
        unknowns = smoothing.by_ensemble(stretch, rng)
    else:
        from bayesnet.assimilation.gradients import Gradients

        unknowns, *unsettled = smoothing.by_gradients(stretch, Gradients(setting), rng)
    history, health = stretch.path(unknowns), np.zeros((setting.last + 1, len(HEALTH)))
    if setting.gauges:
        predicted, data, sd = stretch.moments(history)
        seen, labels = stretch.seen(history)
        at = np.repeat(labels, [len(rows) for _, rows, _ in seen])
        health[:, 0] = np.bincount(at, minlength=len(health))
        health[:, 1] = np.bincount(at, ((data - predicted.mean(axis=1)) / sd) ** 2, len(health))
    warnings = [*trust.doubts(setting, history, health), *_unsettled_warning(unsettled)]
    if setting.method.name == "ies" and len(unknowns) > setting.method.members / 4:
        warnings.append(
            f"The smoother has few members for its unknowns: {setting.method.members:,} for {len(unknowns):,}. Its "
            "spread will be too small; use ten times as many members as unknowns."
        )
    return Record(history, list(health), {}, warnings)


@single_threaded()
def brought_up(setting: Setting, record: Record) -> Record:
    """A filter goes on from the record. A smoother starts again, since new data change the past."""
    if setting.method.name in SMOOTHERS:
        with np.errstate(all="ignore"):
            return _smoothed(setting)
    run, unsettled = Filter(setting, [*record.history], [*record.health], Scorer(dict(record.forecasts))), []
    if setting.method.name == "variational":
        from bayesnet.assimilation.gradients import Gradients

        gradients, with_data = Gradients(setting), sorted({label for each in setting.gauges for label in each.rows_at})

        def analyse(history: list[np.ndarray], _: np.ndarray) -> np.ndarray:
            """From the filter's own state before the window, so that no row counts twice."""
            label = len(history)
            first = with_data[back] if (back := with_data.index(label) - setting.method.window) >= 0 else None
            stretch = Stretch(setting, first or 0, label, None if first is None else history[first])
            unknowns, share = smoothing.by_gradients(stretch, gradients, setting.rng("window", label))
            unsettled.append(share)
            return stretch.path(unknowns)[-1]

        run.analyse = analyse
    run.run()
    warnings = [*trust.doubts(setting, run.history, np.array(run.health)), *_unsettled_warning(unsettled)]
    return Record(run.history, run.health, run.scorer.forecasts, warnings)
