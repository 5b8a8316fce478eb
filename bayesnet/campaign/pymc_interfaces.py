"""Run the code of a spec's PyMC modules, and read the spec again with their variables known."""

from dataclasses import replace

import numpy as np

from bayesnet.arrays import Named
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.posterior import Posterior
from bayesnet.compiler.replay import Model
from bayesnet.samples import Sampling
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Function, Role, Unread
from bayesnet.spec.reading import read_spec


def _typical(spec: Spec, name: str) -> Named:
    """The prior's median, where that needs no emulator."""
    axes = spec.axes(spec.dims[name])
    if spec.of_type(Function, spec.upstream([name])):
        return Named(np.ones(tuple(axes.values())), tuple(axes))
    value = Forward(Model.of(spec, {}), Posterior(1, 1_024), 0).run([name], sampling=Sampling(thin=64)).values[name]
    others = tuple(dim for dim in value.dims if dim not in axes)
    median = np.nanmedian(value.over((*others, *axes)), axis=tuple(range(len(others))))
    return Named(np.broadcast_to(median, tuple(axes.values())), tuple(axes))


def with_modules_read(spec: Spec) -> Spec:
    while unread := spec.of_type(Unread, spec.upstream(spec.nodes)):
        from bayesnet.compiler.pymc_modules import read_interface

        module = next(
            each.pymc for name, each in spec.modules.items() if each.pymc and unread[0].name.startswith(f"{name}.")
        )
        inputs = {key: each.text for key, each in module.code.inputs.items()}
        varying = {
            key
            for key, name in inputs.items()
            if any(
                each.role in (Role.DECISION, Role.CHANCE) or isinstance(each, Function)
                for each in spec.upstream([name])
            )
        }
        wanted = [
            each.name for each in unread if each.name.startswith(f"{module.name}.") and spec.graph.out_degree(each.name)
        ]
        coords = {dim: each.labels for dim, each in spec.coords.items()}
        interface = read_interface(
            module, coords, {key: _typical(spec, name) for key, name in inputs.items()}, varying, wanted
        )
        document = replace(spec.document.again(), interfaces=spec.document.interfaces | {module.name: interface})
        earlier, spec = spec.warnings, read_spec(document)
        spec.warnings = list(dict.fromkeys([*earlier, *spec.warnings]))
    return spec
