"""Directed search: over the factors for the worst and best cases, and over the decisions for robust policies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesnet.arrays import NUMPY, ROW, Named, evaluate
from bayesnet.decision.axes import Axis
from bayesnet.decision.constraints import shortfall_of
from bayesnet.decision.montecarlo import error_from
from bayesnet.decision.options import Options
from bayesnet.errors import BayesnetError, listing
from bayesnet.exploration import evolution
from bayesnet.exploration.ensemble import Ensemble
from bayesnet.exploration.robust import Front, Measure, measure_of, measured
from bayesnet.samples import SAMPLE, Sampling, Simulator
from bayesnet.spec.nodes import Constraint, Decision, Function, Random

_AVERAGED_DRAWS, _FRESH_RUNS = 64, 4_096

type Goals = Mapping[str, tuple[str, int]]  # by what the user wrote: a node, and 1 if less is better or else -1


@dataclass
class Space:
    """Some nodes' elements, as the axes of a search."""

    simulator: Simulator
    names: Sequence[str]

    def _axes_of(self, name: str) -> list[Axis]:
        """A range from end to end, the states that a node has, or else the central 99% of its samples."""
        spec, node = self.simulator.spec, self.simulator.spec[name]
        if reason := spec.reason_not_to_set(name):
            raise BayesnetError(reason)
        if spec.decisions_above(node):
            raise BayesnetError(f"cannot search over '{name}', which depends on a decision; optimise searches those")
        if node.states:
            return [Axis(0, 1, node.states.values)] * spec.size(name)
        if isinstance(node, Random) and node.is_range and all(each in spec.fixed for each in node.inputs):
            shape = [*spec.axes(spec.dims[name]).values()]
            ends = (evaluate(NUMPY, each, spec.fixed).over(spec.dims[name]) for each in node.expressions)
            return list(map(Axis, *(np.broadcast_to(each, shape).ravel() for each in ends)))
        samples, axes = self.simulator.run([name]).values[name].over((*spec.dims[name], SAMPLE)), []
        for values in samples.reshape(spec.size(name), -1):
            lower, upper = np.quantile(values, [0.005, 0.995], method="nearest")
            levels = np.unique(values[(values >= lower) & (values <= upper)])
            axes.append(Axis(lower, upper, levels if (levels % 1 == 0).all() else None))
        return axes

    @cached_property
    def axes(self) -> list[Axis]:
        return [axis for name in self.names for axis in self._axes_of(name)]

    def _split(self, points: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([self.simulator.spec.size(name) for name in self.names], dtype=int)
        return dict(zip(self.names, np.split(points, ends, axis=1), strict=False))

    def given(self, points: np.ndarray) -> dict[str, Named]:
        spec = self.simulator.spec
        return {
            name: Named(each.reshape(-1, *spec.axes(spec.dims[name]).values()), (ROW, *spec.dims[name]))
            for name, each in self._split(points).items()
        }

    def table(self, points: np.ndarray) -> pd.DataFrame:
        spec = self.simulator.spec
        columns = {
            element: spec.readable(name, column)
            for name, each in self._split(points).items()
            for element, column in zip(spec.element_names(name), each.T, strict=True)
        }
        return pd.DataFrame(columns, range(len(points)))


def extremes(simulator: Simulator, goals: Goals, over: Sequence[str], policy: Mapping[str, Named], seed: int) -> Front:
    """What is not searched over is averaged out, in the same worlds at every point."""
    spec, names, signs = simulator.spec, [name for name, _ in goals.values()], [sign for _, sign in goals.values()]
    is_random = any(isinstance(each, Random | Function) for each in spec.upstream(names, [*over, *policy]))
    draws = np.unique(np.linspace(0, simulator.draws - 1, _AVERAGED_DRAWS if is_random else 1).astype(int))

    def outcomes(points: np.ndarray, sampling: Sampling) -> np.ndarray:
        given = {**policy, **space.given(points)}
        values = simulator.run(list(dict.fromkeys(names)), given, sampling).values
        return np.stack([values[name].over((SAMPLE, ROW)) + np.zeros(len(points)) for name in names], axis=-1)

    space = Space(simulator, over)
    few = Sampling(draws=tuple(draws.tolist()), thin=simulator.repeats)
    points = evolution.search(
        space.axes,
        lambda points: (outcomes(points, few).mean(axis=0) * signs, np.zeros(len(points))),
        generations=120,
        size=int(np.clip(6 * len(space.axes), 32, 128)),
        seed=seed,
    )
    if not len(points):
        raise BayesnetError(f"{listing(goals)} gave no finite value anywhere that was tried")
    fresh = outcomes(points, Sampling(range(1, 2), thin=4) if is_random else replace(few, thin=1))
    table = space.table(points)
    found = table.to_dict("records")
    for index, title in enumerate(goals):
        table[title] = fresh[..., index].mean(axis=0)
        if is_random:
            table[f"{title}_se"] = fresh[..., index].std(axis=0) / np.sqrt(len(fresh))
    how = "on average over the other unknowns" if is_random else "within the factors' limits"
    return Front(goals={key: sign for key, (_, sign) in goals.items()}, points=found, table=table, how=how)  # type: ignore[arg-type]


def shortfall(limits: Sequence[Constraint], values: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """How far each policy is from meeting the constraints often enough."""
    shares = [np.nan_to_num(values[each.name]).mean(axis=0) + np.zeros(count) for each in limits]
    return shortfall_of(limits, np.reshape(shares, (len(limits), count)))


def optimise(
    ensemble: Ensemble, goals: Goals, explored: Options, by: Measure, runs: np.ndarray, unseen: int, seed: int
) -> Front:
    """Search on `runs`, and judge what is found on the runs from `unseen` on."""
    spec, measure = ensemble.simulator.spec, measure_of(by)
    limits = spec.of_type(Constraint)
    names = list(dict.fromkeys([*(name for name, _ in goals.values()), *(each.name for each in limits)]))
    if not (levers := spec.of_type(Decision, spec.upstream(names))):
        raise BayesnetError(f"no decision bears on {listing(goals)}")

    def losses(options: Options, among: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        values = ensemble.simulate(names, among, options)
        found = [sign * values[name] + np.zeros(options.count) for name, sign in goals.values()]
        return found, shortfall(limits, values, options.count)

    def objectives(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        different, back = np.unique(points, axis=0, return_inverse=True)
        found, short = losses(Options.listed(levers, different), runs)
        return np.column_stack(list(map(measure, found)))[back], short[back]

    axes = list(map(Axis.of, levers))
    size = int(np.clip(8 * len(levers), 24, 64))
    points = evolution.search(
        axes, objectives, generations=int(np.clip(6 * len(levers), 16, 200)), size=size, seed=seed
    )
    if not len(points):
        raise BayesnetError("no policy that was tried meets the constraints and gives finite results in every scenario")
    fresh = unseen + np.arange(max(_FRESH_RUNS, len(runs)) // (1 if len(goals) == 1 else 4))
    chosen, tables, by_batch, shortfalls = Options.listed(levers, points), [], [], []
    for options in (chosen, explored) if {*levers} <= {*explored.decisions} else (chosen,):
        found, short = losses(options, fresh)
        tables.append(pd.DataFrame(index=options.index))
        shortfalls.append(short)
        for (title, (_, sign)), own in zip(goals.items(), found, strict=True):
            value, batches = measured(by, own, ensemble.worlds(fresh))
            tables[-1][title], tables[-1][f"{title}_se"] = sign * value, error_from(batches)
        by_batch.append((value, batches))
    words = {"mean": "on average", "worst": "at worst"}.get(by) or f"at worst in {by:.0%}"  # type: ignore[arg-type]
    front = Front(
        goals={key: sign for key, (_, sign) in goals.items()},
        points=[chosen[index] for index in range(chosen.count)],
        table=tables[0],
        explored=tables[-1] if len(tables) > 1 else pd.DataFrame(),
        how=f"{words} {'over' if isinstance(by, str) else 'of'} {len(fresh):,} fresh scenarios",
    )
    if len(goals) == 1 and len(tables) > 1 and (usable := (shortfalls[1] == 0) & np.isfinite(by_batch[1][0])).any():
        (ours, our_batches), (theirs, their_batches) = by_batch
        rival = int(np.argmin(np.where(usable, theirs, np.inf)))
        front.gain, front.gain_se = (
            float(theirs[rival] - ours[0]),
            float(error_from(their_batches[:, rival] - our_batches[:, 0])),
        )
    checked = Ensemble(ensemble.simulator)
    checked.simulate(names, runs[:256], chosen)
    front.warnings += checked.warnings
    if shortfalls[0].any():
        front.warnings.append(
            f"On the fresh scenarios, a policy misses a constraint: by up to {shortfalls[0].max():.1%} of them. "
            "Search on more samples."
        )
    if tables[0][list(goals)].isna().any(axis=None):
        front.warnings.append("A policy that was found gives NaN in some fresh scenarios; use stress to find where.")
    return front
