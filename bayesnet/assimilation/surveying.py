"""Choose when, where and how well to measure, through an emulator of the twin experiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesnet.assimilation.control import Trial, verdict
from bayesnet.assimilation.twins import Policy, Schedule
from bayesnet.emulation.emulator import Emulator
from bayesnet.emulation.fitting import Wishes
from bayesnet.errors import BayesnetError
from bayesnet.progress import track
from bayesnet.results import Result
from bayesnet.simulation.designs import latin_hypercube, sobol
from bayesnet.spec.nodes import Study
from bayesnet.spec.system import TIME

_MOST_TIMES_THE_SIZE, _MOST_PLACES = 8, 12


@dataclass(kw_only=True, repr=False, eq=False)
class Survey(Result):
    exported = ("study", "criterion", "truths", "design", "table", "tried")

    study: str
    criterion: str
    truths: int
    design: dict  # `every` so many labels or when the `spread` is above a level, and the rows to take at each place
    table: pd.DataFrame  # judged on fresh truths
    tried: pd.DataFrame  # on the training truths

    @property
    def headline(self) -> str:
        if not any(self.design["rows"].values()):
            return f"No way of measuring {self.study} that was tried is worth its cost under {self.criterion}."
        when = (
            f"at one label of time in {self.design['every']}"
            if "every" in self.design
            else f"when its sd is above {self.design['spread']:.3g}"
        )
        sizes = ", ".join(
            f"{count} row{'s' * (count != 1)} {place}".strip() for place, count in self.design["rows"].items()
        )
        return (
            f"The design that was found measures {self.study} {when}, taking {sizes}. "
            f"{verdict(self.table, self.criterion, self.truths)}"
        )


def _least(
    losses: Callable[[np.ndarray], float],
    snapped: Callable[[np.ndarray], np.ndarray],
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A design first, and then always the untried point whose emulated loss could be lowest."""
    tried = {tuple(each): np.nan for each in snapped(latin_hypercube(4 + 3 * size, size, rng))}
    candidates = np.unique(snapped(sobol(2_048, size, rng)), axis=0)
    for turn in track(range(len(tried) + 2 + 2 * size), "Trying designs"):
        if not (waiting := [point for point, loss in tried.items() if np.isnan(loss)]):
            mean, sd = _emulator(tried).moments(candidates)
            fresh = [
                tuple(each) for each in candidates[np.argsort(mean - (turn % 2) * 2 * sd)] if tuple(each) not in tried
            ]
            waiting = fresh[:1]
        for point in waiting[:1]:
            tried[point] = losses(np.array(point))
    points = np.array(list(tried))
    return points[_emulator(tried).moments(points)[0].argmin()]


def _emulator(tried: dict[tuple, float]) -> Emulator:
    """Of the log of the excess loss, which spends its detail near the best."""
    points, losses = np.array(list(tried)), np.array(list(tried.values()))
    excess = np.log(losses - losses.min() + 0.1 * losses.std() + 1e-300)
    return Emulator.fit(points, excess, Wishes("matern52", "constant", "none"), np.ones(len(points)))


def choose(trial: Trial, name: str, by: str, policy: Callable[[], Policy], others: Sequence[Schedule]) -> Survey:
    (always,), spec = trial.schedules([name]), trial.planner.space.spec
    if not isinstance(study := always.gauge.node, Study) or not (study.cost_each or study.fixed_cost):
        raise BayesnetError(f"'{name}' must be a study with a cost, or more measurement is always better")
    if by not in ("schedule", "spread") or len(kinds := always.gauge.kinds) > _MOST_PLACES:
        raise BayesnetError(f"by is 'schedule' or 'spread', for a study at up to {_MOST_PLACES} places")
    places = [
        ", ".join(f"at {dim} {spec.coords[dim].labels[at[row]]}" for dim, at in study.at.items() if dim != TIME)
        for row in kinds
    ]
    places = places if len(set(places)) == len(places) else [f"in arm {row + 1}" for row in kinds]
    longest, most = max((len(trial.planner.space.times) - 1 - trial.label) // 2, 1), _MOST_TIMES_THE_SIZE * study.size
    unmeasured = trial.training.run(policy(), [*others, replace(always, sizes=0 * always.sizes)])
    widest, fewest, rows = unmeasured.spreads[name], int(len(kinds) == 1), list[dict]()

    def snapped(units: np.ndarray) -> np.ndarray:
        """Onto whole numbers of labels and rows, which are spaced by their logs."""
        when = (
            np.log(np.round(longest ** units[:, :1])) / np.log(max(longest, 2))
            if by == "schedule"
            else units[:, :1].round(2)
        )
        sizes = np.round(np.expm1(units[:, 1:] * np.log1p(most)).clip(fewest))
        return np.hstack([when, np.log1p(sizes) / np.log1p(most)])

    def design(unit: np.ndarray) -> dict:
        when = {"every": round(longest ** unit[0])} if by == "schedule" else {"spread": float(widest * unit[0] ** 2)}
        return when | {
            "rows": {
                place: round(np.expm1(each * np.log1p(most))) for place, each in zip(places, unit[1:], strict=True)
            }
        }

    def schedule(chosen: dict) -> Schedule:
        return Schedule(
            always.gauge, np.array([*chosen["rows"].values()]), chosen.get("every", 1), chosen.get("spread", 0)
        )

    def loss(unit: np.ndarray) -> float:
        found = trial.training.run(policy(), [*others, schedule(own := design(unit))]).losses.mean()
        sizes = {f"rows {place}".strip(): each for place, each in own.pop("rows").items()}
        rows.append(own | sizes | {"expected": -trial.planner.criterion.sign * found})
        return float(found)

    best = design(_least(loss, snapped, 1 + len(kinds), trial.planner.setting.rng("designs")))
    sign = -trial.planner.criterion.sign
    if unmeasured.losses.mean() <= min(sign * each["expected"] for each in rows):
        best["rows"] = dict.fromkeys(places, 0)
    plans = {"that design": [schedule(best)], "measuring at every label": [always], "never measuring": []}
    if not any(best["rows"].values()):
        del plans["that design"]
    table = trial.judged({key: trial.judging.run(policy(), [*others, *each]) for key, each in plans.items()}, "design")
    return Survey(
        study=name,
        criterion=trial.planner.criterion.name,
        truths=trial.truths,
        design=best,
        table=table,
        tried=pd.DataFrame(rows),
    )
