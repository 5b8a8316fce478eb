"""History matching: rule out the parameters that cannot have given the data, and run the simulator in what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesnet.arrays import NUMPY
from bayesnet.campaign.implausibility import Implausibility
from bayesnet.campaign.space import Space, find_space
from bayesnet.campaign.stages import Assessment, in_stages
from bayesnet.compiler.noise import stream
from bayesnet.compiler.replay import Model
from bayesnet.decision.options import shown
from bayesnet.emulation.runs import spread_out
from bayesnet.errors import BayesnetError
from bayesnet.inference import emulator_checks
from bayesnet.results import Result
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Observation, Surface
from bayesnet.spec.sources import Source
from bayesnet.threads import single_threaded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEGLIGIBLE_EMULATOR_SHARE = 0.05


@dataclass(kw_only=True, repr=False, eq=False)
class Match(Result):
    exported = ("share", "se", "empty", "cutoff", "table", "limits", "next_runs")

    share: float  # of the prior's probability that is not ruled out
    se: float
    cutoff: float
    table: pd.DataFrame  # a row for the design, and one for each wave
    points: pd.DataFrame  # a sample of the space that is left
    prior: pd.DataFrame  # and one of all of it
    next_runs: dict[str, pd.DataFrame]  # for each simulator that the user runs

    @property
    def empty(self) -> bool:
        return not self.share

    @property
    def limits(self) -> pd.DataFrame:
        """The least and the most that is left of each numeric parameter."""
        numbers = self.points.select_dtypes("number")
        return pd.DataFrame({"lower": numbers.min(), "upper": numbers.max()}).rename_axis("parameter")

    def figure(self) -> "Figure":
        from bayesnet.report import run_figures

        return run_figures.space(self.points, self.prior, self.table)

    @property
    def headline(self) -> str:
        if self.empty:
            return "No part of the space is left: the model and the data are in conflict."
        left = f"{100 * self.share:.2g}% ± {100 * self.se:.1g}%" if self.share < 0.995 else "All"
        helps = self.table["emulator_share"].iloc[-1] > _NEGLIGIBLE_EMULATOR_SHARE
        return f"{left} of the space is left, at an implausibility of {self.cutoff:.3g}. More runs would " + (
            "narrow it." if helps else "hardly change that."
        )


@dataclass
class _Wave(Assessment):
    implausibility: Implausibility = field(kw_only=True)
    space: Space = field(kw_only=True)
    cutoff: float = field(kw_only=True)


@single_threaded()
def _assess(
    model: Model, observations: Sequence[Observation], cutoff: float | None, runs: int | None, seed: int
) -> _Wave:
    implausibility, rng = Implausibility(model, observations, cutoff), stream(seed, "history")
    cutoff = implausibility.cutoff
    space = find_space(lambda noise: implausibility(noise).max(axis=1), cutoff, implausibility.dimension, rng)
    some = space.points[:500]
    variances = (implausibility.moments(some, certain=each)[1] for each in (True, False))
    emulator_share = float(np.clip(np.nan_to_num(1 - np.divide(*variances)).max(axis=1).mean(), 0, 1))
    proposals: dict[Source, np.ndarray] = {}
    if space.share and emulator_share > _NEGLIGIBLE_EMULATOR_SHARE:
        for name, inputs in implausibility.surface_inputs(some, rng).items():
            node, emulator = model.spec[name], model.emulators[name]
            assert isinstance(node, Surface)
            if node.simulator not in proposals:
                places = emulator.axes.to_unit(NUMPY, inputs) / emulator.lengthscales
                count = runs or max(5 * len(node.simulator.arguments), 10)
                chosen = spread_out(places, count, emulator.runs.inputs / emulator.lengthscales)
                proposals[node.simulator] = inputs[chosen, : len(node.simulator.arguments)]
    figures = {"share": space.share, "se": space.se, "emulator_share": emulator_share}
    return _Wave(figures, proposals, implausibility=implausibility, space=space, cutoff=cutoff)


def _conflict(wave: _Wave) -> str:
    by_row = wave.implausibility(wave.space.points)[0]
    (name, row), nearest = (
        wave.implausibility.labels[int(by_row.argmax())],
        wave.implausibility.values(wave.space.points),
    )
    names = dict.fromkeys(
        each for (each, _), miss in zip(wave.implausibility.labels, by_row, strict=True) if miss > 0.9 * by_row.max()
    )
    place = ", ".join(f"{parameter} = {shown(value[0].item())}" for parameter, value in nearest.items())
    return (
        f"The model and the data of {', '.join(map(repr, names))} are in conflict: no values of the parameters can "
        f"have given them. The nearest ({place}) still miss row {row + 1} of '{name}' by {by_row.max():.3g} standard "
        "deviations. Check the data and their units, widen the priors or the noise, or add a discrepancy."
    )


def match(
    spec: Spec,
    pool: Pool,
    observations: Sequence[Observation],
    waves: int,
    runs: int | None,
    cutoff: float | None,
    seed: int,
) -> tuple[Model, Match]:
    if not observations:
        raise BayesnetError("history matching needs observations of numbers, with a noise or a likelihood")
    if cutoff is not None and not 0 < cutoff < np.inf:
        raise BayesnetError(f"the cutoff must be above 0, such as 3, but is {cutoff!r}")
    model, wave, table, left = in_stages(
        spec, pool, "wave", waves, runs, lambda model: _assess(model, observations, cutoff, runs, seed)
    )

    def frame(noise: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(wave.implausibility.values(noise))

    space = wave.space
    return model, Match(
        share=space.share,
        se=space.se,
        cutoff=wave.cutoff,
        table=table,
        points=frame(space.points).iloc[: None if space.share else 0],
        prior=frame(stream(seed, "prior").standard_normal((1_000, space.points.shape[1]))),
        next_runs=left,
        warnings=[*([] if space.share else [_conflict(wave)]), *emulator_checks.check(model).warnings],
    )
