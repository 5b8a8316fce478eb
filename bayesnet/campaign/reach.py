"""How far into the tails of its inputs a simulator must have been run, for the constraints that rest on it."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesnet.arrays import Named
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model
from bayesnet.compiler.watch import TOLERATED_SHARE_OUTSIDE
from bayesnet.samples import SAMPLES_PER_ROUND, Sampling
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Constraint, Role, Surface
from bayesnet.spec.sources import Source


def tolerated_outside(spec: Spec, source: Source) -> tuple[float, str | None]:
    """The share of an input's values that may lie beyond the runs, and the constraint that makes it so small."""
    shares: dict[str | None, float] = {None: TOLERATED_SHARE_OUTSIDE}
    for each in spec.of_type(Constraint):
        if any(getattr(node, "simulator", None) is source for node in spec.upstream([each.name])):
            # One that must always hold is settled by the farthest sample.
            shares[each.name] = round(1 - each.probability or 1 / SAMPLES_PER_ROUND, 15) / 10
    rarest = min(shares, key=shares.__getitem__)
    return shares[rarest], rarest


def stressed_input(
    forward: Forward, source: Source, name: str, given: Mapping[str, Named]
) -> tuple[np.ndarray, np.ndarray]:
    """Samples × cases of an input, and weights that let them reach far into its tails."""
    location = forward.model.declared[source.core(next(iter(source.outputs)))].location
    node = Computed(
        name=f"{source.name}'s input {name}", role=Role.SUBMODEL, location=location, expression=source.arguments[name]
    )
    simulation = forward.with_nodes(node).run([node.name], given, Sampling(stressed=True))
    values = simulation.values[node.name].data
    assert simulation.weights is not None
    return values.reshape(len(values), -1), simulation.weights


def short_runs(model: Model, posterior: Posterior, seed: int) -> Iterator[str]:
    """Warnings of runs that stop short of a rare constraint's cases, which plain samples are too few to show."""
    surfaces = {node.simulator: model.emulators[node.name] for node in reversed(model.spec.of_type(Surface))}
    for source, emulator in surfaces.items():
        tolerated, constraint = tolerated_outside(model.declared, source)
        for column, name in enumerate(source.arguments if constraint else ()):
            values, weights = stressed_input(Forward(model, posterior, seed), source, name, {})
            if np.average(emulator.outside(column, values), axis=0, weights=weights).max() > tolerated:
                low, high = np.quantile(
                    values, [tolerated / 2, 1 - tolerated / 2], axis=0, weights=weights, method="inverted_cdf"
                )
                yield (
                    f"The constraint '{constraint}' turns on rare cases that may lie outside the runs of "
                    f"'{source.name}': they have '{name}' from {emulator.axes.lower[column]:.4g} to "
                    f"{emulator.axes.upper[column]:.4g}, and it needs {low.min():.4g} to {high.max():.4g}. Add runs "
                    "there, or a choice may break it far more often than it allows."
                )
