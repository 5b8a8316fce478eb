"""Take many steps of a dynamic model: in the machine where it can be traced, and otherwise in the backend's loop."""

from collections.abc import Sequence

import numpy as np

from bayesnet.arrays import NUMPY, Array, Backend, Named, Values, apply
from bayesnet.compiler.stepping import WHEN, State, Stepper
from bayesnet.compiler.tracing import traced
from bayesnet.spec.system import TIME, System


def solve(xp: Backend, system: System, wanted: Sequence[str], values: Values) -> Values:
    """Some members at every label of time."""
    stepper, steps = Stepper.of(system, wanted), np.arange(len(system.grid))
    inputs = stepper.gathered(values, steps)
    series = advance(xp, stepper, stepper.start(xp, inputs), inputs, steps, system.kept)[1]
    return {name: Named(each.data, (TIME, *each.dims[1:])) for name, each in series.items()}


def advance(
    xp: Backend, stepper: Stepper, state: State, inputs: Values, steps: np.ndarray, kept: np.ndarray
) -> tuple[State, Values]:
    """The state after some consecutive steps, and the wanted members at the start of those that `kept` counts off."""
    if xp is NUMPY and (program := traced(stepper, inputs)):
        return program.run(state, inputs, steps, kept)
    system, batch = stepper.system, stepper.batch_dims(*inputs.values(), *state.values())
    nothing = Named(xp.number(0))
    for value in (*inputs.values(), *state.values()):
        for dim in set(value.dims) - set(batch):
            value = value.take(dim, 0)
        nothing = apply(lambda zero, each: zero + xp.zeros_like(each), nothing, value)

    def dims_of(name: str) -> tuple[str, ...]:
        return (*system.dims[name], *batch)

    def whole(name: str, value: Named, nothing: Named) -> Array:
        """A loop needs the same shape in every step."""
        own = Named(xp.number(np.zeros([*stepper.axes(name).values()])), system.dims[name])
        return apply(lambda a, b, c: a + b + c, value, own, nothing).over(dims_of(name))

    moving = {name: [dim for dim in each.dims if dim != WHEN] for name, each in inputs.items() if WHEN in each.dims}
    steady = [name for name in inputs if name not in moving]

    def one_step(
        now: Sequence[Array], levels: Sequence[Array], fixed: Sequence[Array]
    ) -> tuple[list[Array], list[Array]]:
        present = {name: Named(each, tuple(dims)) for (name, dims), each in zip(moving.items(), now[1:], strict=True)}
        before = {key: Named(each, dims_of(key[0])) for key, each in zip(state, levels, strict=True)}
        present |= {name: Named(each, inputs[name].dims) for name, each in zip(steady, fixed[1:], strict=True)}
        after, members = stepper.step(xp, before, present, Named(now[0]))
        zeros = Named(fixed[0], nothing.dims)
        return [whole(key[0], after[key], zeros) for key in state], [
            whole(name, members[name], zeros) for name in stepper.wanted
        ]

    sequences = [xp.number(system.grid)[steps], *(inputs[name].over((WHEN, *dims)) for name, dims in moving.items())]
    first, fixed = [whole(key[0], each, nothing) for key, each in state.items()], [inputs[name].data for name in steady]
    levels, series = xp.scan(one_step, sequences, first, [nothing.data, *fixed], kept)
    return (
        {key: Named(each, dims_of(key[0])) for key, each in zip(state, levels, strict=True)},
        {name: Named(each, (WHEN, *dims_of(name))) for name, each in zip(stepper.wanted, series, strict=True)},
    )
