"""The same fit at a label that it has not seen: a new site, say, drawn from the hierarchy that the others inform."""

from collections.abc import Collection
from dataclasses import replace

from bayesnet.compiler.forward import Forward
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.dimensions import Along
from bayesnet.spec.nodes import Computed, Random
from bayesnet.spec.states import States
from bayesnet.spec.system import series_of


def at_new_label(forward: Forward, name: str, dim: str, given: Collection[str]) -> Forward:
    spec = forward.spec
    if dim not in spec.dims[spec[name].name]:
        raise BayesnetError(f"'{name}' does not vary over '{dim}'; {suggestion(dim, spec.dims[name])}")
    for node in spec.of_type(Computed, spec.upstream([name], given)):
        is_across = isinstance(node.expression, Along) and dim in node.expression.axes
        if (
            is_across
            or (series_of(node) and dim in spec.dims[node.name])
            or (dim in spec.dims[node.name] and not node.inputs)
            or (node.role == "decision" and dim in node.dims)
        ):
            shown = node.name if not node.owner or node.owner in spec.coords else node.owner
            raise BayesnetError(
                f"'{name}' depends on '{shown}', which has no value at a new {dim}; "
                + ("add" if is_across or node.owner or node.name == dim else "set it with given=, or add")
                + " the label to 'coords'"
            )
    fresh = {node.name for node in spec.of_type(Random) if dim in node.dims}
    posterior = replace(forward.posterior, values={k: v for k, v in forward.posterior.values.items() if k not in fresh})
    model = replace(forward.model, spec=replace(spec, coords=spec.coords | {dim: States(("new",))}))
    return Forward(model, posterior, forward.noise.seed)
