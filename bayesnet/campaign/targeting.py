"""Runs for a decision: drop the options that cannot win, and run where that would most change the choice."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from bayesnet.arrays import DRAW, NUMPY, REPEAT, Named, joint_dims
from bayesnet.campaign.stages import Assessment, in_stages
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.noise import Selection, stream
from bayesnet.compiler.replay import Model, replay, stacked
from bayesnet.compiler.worlds import Worlds
from bayesnet.decision.options import Options, describe
from bayesnet.decision.problem import MOST_OPTIONS, Problem
from bayesnet.decision.solving import solve_among
from bayesnet.emulation.paths import HeldPaths
from bayesnet.errors import BayesnetError
from bayesnet.inference import emulator_checks
from bayesnet.inference.calibration import calibrate
from bayesnet.inference.chains import Request
from bayesnet.numbers import percent
from bayesnet.progress import track
from bayesnet.results import Result
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence, Function, Surface
from bayesnet.spec.sources import Source
from bayesnet.spec.states import State
from bayesnet.threads import single_threaded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PATH = "@path"
_SETS, _PATHS_IN_A_SET = 16, 24
_WORLDS, _MOST_CELLS, _CANDIDATES = 512, 16_000, 600
_COVERAGE = 0.99  # between an option's worst case and its best


@dataclass(kw_only=True, repr=False, eq=False)
class Refinement(Result):
    exported = ("criterion", "best", "chance_best", "settled", "table", "stages", "next_runs")

    criterion: str
    best: dict[str, State]
    chance_best: float  # that it would stay the best if the simulators were known everywhere
    table: pd.DataFrame  # a row for each option
    stages: pd.DataFrame  # a row for the design, and one for each stage
    next_runs: dict[str, pd.DataFrame]  # for each simulator that the user runs

    @property
    def settled(self) -> bool:
        return self.chance_best >= _COVERAGE

    def figure(self) -> "Figure":
        from bayesnet.report import run_figures

        return run_figures.contest(self.table, self.criterion)

    @property
    def headline(self) -> str:
        text = f"After {self.stages['runs'].iloc[-1]} runs, {describe(self.best)} is best under {self.criterion}"
        if self.settled:
            return f"{text}, and more runs would not change that."
        return (
            f"{text}. {self.table['alive'].sum()} options are still alive, and the chance that more runs would change "
            f"the choice is {percent(1 - self.chance_best)}."
        )


@dataclass
class _HeldWorlds(Worlds):
    """Each path of an emulator is held over all the worlds, so their mean is an expected value if that path is true."""

    paths: dict[str, HeldPaths] = field(default_factory=dict)
    inputs: dict[str, Named] = field(default_factory=dict)

    def function(self, node: Function, arguments: list[Named]) -> Named:
        if node.name not in self.paths:
            return super().function(node, arguments)
        dims = (*(dim for dim in joint_dims(*arguments) if dim != _PATH), _PATH)
        inputs = stacked(NUMPY, arguments, dims)
        self.inputs[node.name] = Named(inputs[..., 0, :], (*dims[:-1], "@argument"))
        return Named(self.paths[node.name](inputs), dims)


@dataclass
class _Stage(Assessment):
    table: pd.DataFrame = field(kw_only=True)
    best: dict[str, State] = field(kw_only=True)
    warnings: list[str] = field(kw_only=True)


def _if_known(problem: Problem, forward: Forward, options: Options, seed: int) -> tuple[np.ndarray, dict, dict]:
    """For many paths of the emulators: each option's expected score, and the paths at inputs that could be run."""
    forward = forward.with_nodes(problem.score)
    order = forward.spec.upstream([problem.score.name], options.given)
    surfaces, rng = forward.spec.of_type(Surface, order), stream(seed, "targeting")
    count = int(np.clip(_MOST_CELLS // options.count, 32, _WORLDS))
    scores, candidates, seen = [], dict[Source, np.ndarray](), {node.name: list[np.ndarray]() for node in surfaces}
    for index in track(range(_SETS), "Weighing where to run"):
        # Consecutive draws would be alike, and the same few in every set would leave their error in all.
        draws = np.sort(rng.choice(forward.draws, max(count // forward.noise.repeats, 1), replace=False))
        paths = {n.name: HeldPaths(forward.model.emulators[n.name].process(), rng, _PATHS_IN_A_SET) for n in surfaces}
        worlds = _HeldWorlds(forward, Selection(0, draws, forward.noise.repeats), paths=paths)
        with np.errstate(all="ignore"):
            score = replay(NUMPY, order, options.given, worlds)[problem.score.name]
        means = np.nanmean(score.over((DRAW, REPEAT, _PATH, *options.dims)), axis=(0, 1))
        means = np.broadcast_to(means, (_PATHS_IN_A_SET, *options.shape)).reshape(_PATHS_IN_A_SET, -1)
        scores.append(means - means.mean(axis=0))
        for node in surfaces:
            if not index and node.simulator not in candidates:
                inputs = np.unique(worlds.inputs[node.name].data.reshape(-1, len(node.arguments)), axis=0)
                candidates[node.simulator] = rng.permutation(inputs)[:_CANDIDATES]
            values = paths[node.name](candidates[node.simulator][:, None])
            seen[node.name].append((values - values.mean(axis=1, keepdims=True)).T)
    return np.vstack(scores), candidates, {forward.spec[name]: np.vstack(each) for name, each in seen.items()}


def _most_telling(model: Model, gaps: np.ndarray, means: np.ndarray, seen: dict, count: int) -> dict[Source, list[int]]:
    """Choose runs one by one, by how much of the variance of the close gaps each would remove."""
    chosen: dict[Source, list[int]] = {}
    noise = {}
    for node, values in seen.items():
        emulator, repeats = model.emulators[node.name], node.simulator.design.repeats if node.simulator.design else 1
        own = 0 if emulator.settings.roughness else np.median(emulator.noise_variance) / repeats
        noise[node] = own + 1e-4 * values.var(axis=0).max() + np.finfo(float).tiny
    sd = gaps.std(axis=0) + np.finfo(float).tiny
    # What a unit of a gap's variance is worth: the slope of the value of knowing it.
    worth = stats.norm.pdf(np.minimum(means / sd, 30)) / sd * (sd > 1e-9 * sd.max())
    for _ in range(count):
        gains: dict[Source, np.ndarray] = {}
        for node, values in seen.items():
            gain = worth @ (gaps.T @ values) ** 2 / (values.var(axis=0) + noise[node])
            gains[node.simulator] = gains.get(node.simulator, 0) + gain
        source = max(gains, key=lambda each: gains[each].max())
        chosen.setdefault(source, []).append(at := int(gains[source].argmax()))
        for node in (each for each in seen if each.simulator is source):
            run = seen[node][:, at]
            known = run / np.sqrt(run @ run + len(run) * noise[node])
            gaps, seen[node] = (each - np.outer(known, known @ each) for each in (gaps, seen[node]))
    return chosen


@single_threaded()
def _assess(model: Model, criterion: str, runs: int | None, seed: int) -> _Stage:
    calibration = calibrate(model, model.spec.of_type(Evidence), Request(4, 1_024, "auto"), seed)
    forward = Forward(model, calibration.posterior, seed)
    problem = Problem(forward, criterion)
    if problem.is_sequential or not problem.decisions:
        raise BayesnetError(
            f"runs can be aimed only at a choice that is made at once, and '{criterion}' has no such choice"
        )
    if not model.spec.of_type(Surface, problem.upstream):
        raise BayesnetError(f"'{criterion}' depends on no emulator, so no run could change the choice")
    if (options := Options.grid(problem.decisions)).count > MOST_OPTIONS:
        raise BayesnetError(
            f"there are {options.count:,} options, and runs can be aimed at no more than {MOST_OPTIONS:,}"
        )
    solution = solve_among(problem, options)
    means, allowed, best = solution.outcomes.means, solution.allowed.mask, solution.position
    scores, candidates, seen = _if_known(problem, forward, options, seed)
    worst_case, best_case = means + np.outer(stats.norm.interval(_COVERAGE), scores.std(axis=0))
    alive = allowed & (best_case >= worst_case[allowed].max())
    chances = np.bincount(np.where(allowed, means + scores, -np.inf).argmax(axis=1), minlength=options.count) / len(
        scores
    )
    proposals = {}
    if alive.sum() > 1 and chances[best] < _COVERAGE:
        count = runs or max(len(each.arguments) + 1 for each in candidates)
        chosen = _most_telling(model, (scores[:, [best]] - scores)[:, alive], (means[best] - means)[alive], seen, count)
        proposals = {source: candidates[source][at, : len(source.arguments)] for source, at in chosen.items()}

    def shown(score: np.ndarray) -> np.ndarray:
        sure = (
            problem.attitude.certainty_equivalent(solution.outcomes.gains, solution.outcomes.weights)
            if problem.attitude
            else means
        )
        slope = problem.attitude.slope(sure) if problem.attitude else 1
        return problem.criterion.sign * (sure + (score - means) / slope)

    columns = {"expected": shown(means), "worst_case": shown(worst_case), "best_case": shown(best_case)}
    return _Stage(
        {"best": describe(options[best]), "chance_best": float(chances[best]), "alive": int(alive.sum())},
        proposals,
        table=pd.DataFrame(columns | {"chance_best": chances, "alive": alive}, options.index),
        best=options[best],
        warnings=[*calibration.warnings, *problem.warnings],
    )


def refine(
    spec: Spec, pool: Pool, criterion: str, stages: int, runs: int | None, seed: int
) -> tuple[Model, Refinement]:
    model, stage, table, left = in_stages(
        spec, pool, "stage", stages, runs, lambda model: _assess(model, criterion, runs, seed)
    )
    return model, Refinement(
        criterion=criterion,
        best=stage.best,
        chance_best=stage.figures["chance_best"],
        table=stage.table,
        stages=table,
        next_runs=left,
        warnings=[*emulator_checks.check(model).warnings, *stage.warnings],
    )
