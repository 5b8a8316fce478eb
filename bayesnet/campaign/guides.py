"""A cheaper simulator as a guide to a dearer one."""

from collections.abc import Mapping

import numpy as np

from bayesnet.compiler.replay import Model
from bayesnet.spec.nodes import Emulator
from bayesnet.spec.sources import Source


def with_guide(model: Model, source: Source, output: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """The inputs of an output's surface: its own, and the best guess of any cheaper simulator."""
    inputs = [columns[name] for name in source.arguments]
    if source.cheaper:
        node = model.declared[source.cheaper[output]]
        assert isinstance(node, Emulator)
        theirs = with_guide(model, node.simulator, node.output, columns)
        inputs.append(
            model.surrogates[node.simulator.name].centre(theirs, list(node.simulator.outputs).index(node.output))
        )
    return np.column_stack(inputs)
