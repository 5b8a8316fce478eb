"""How rare a case can be and still not show in any sample."""

from collections.abc import Collection

from bayesnet.samples import Simulator
from bayesnet.spec.nodes import Function, Random


def trials(simulator: Simulator, name: str, given: Collection[str], samples: int) -> int:
    """How many chances the samples give a node to take another value: none, if it is certain."""
    spec = simulator.spec
    unknowns = [each.name for each in spec.upstream([name], given) if isinstance(each, Random | Function)]
    if any(each in simulator.informed for each in unknowns):
        return min(simulator.draws, samples)
    return samples if unknowns else 0


def unseen_warning(what: str, trials: int) -> str:
    """By the rule of three: a case with a chance of 3 / n is missed by n trials one time in 20."""
    return (
        f"{what} does not vary in the samples: none met any other value. A case with a chance of up to about 1 in "
        f"{float(f'{trials / 3:.2g}'):,.0f} could hide from them."
    )
