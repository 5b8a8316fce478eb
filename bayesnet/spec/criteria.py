"""Find a criterion by its name, or read one that was typed in Python after the fit."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np

from bayesnet.arrays import NUMPY
from bayesnet.errors import BayesnetError, SpecError, listing, suggestion
from bayesnet.spec.callback import Callback, on_arrays
from bayesnet.spec.graph import Spec
from bayesnet.spec.labels import labels_of
from bayesnet.spec.nodes import Block, Computed, Criterion, Evidence, Node, Study
from bayesnet.spec.reading import read_spec
from bayesnet.spec.states import States

type Definition = str | Mapping[str, Any] | Callable[..., Any]


def named_criterion(spec: Spec, name: str | None) -> Criterion:
    criteria = {each.name: each for each in spec.criteria}
    if not criteria:
        raise BayesnetError("the spec has no utilities or losses to decide by; add one")
    if name is None and len(criteria) > 1:
        raise BayesnetError(f"name the criterion: the spec has {listing(criteria)}")
    if name is not None and (not isinstance(name, str) or name not in criteria):
        raise BayesnetError(f"there is no utility or loss '{name}'; {suggestion(name, criteria)}")
    return criteria[name or next(iter(criteria))]


def _read_again(spec: Spec, section: str, name: str, written: Any, place: str) -> list[Node]:
    """A new node, after its parts."""
    document = spec.document.again(**{section: {**(spec.document.data.get(section) or {}), name: written}})
    read = read_spec(replace(document, name=place, values_at={}, keys_at={}, lines=[]))
    return [each for each in read.upstream([name]) if each.owner == name or each.name not in spec.nodes]


def outcome_nodes(spec: Spec, text: str) -> list[Node]:
    """A node by its name or with a label, as in `level[north]`, or else a formula as a new node, after its parts."""
    if not isinstance(text, str) or re.fullmatch(r"[^\W\d][\w.]*(\[[^\[\]\"']*\])?", text):
        if isinstance(node := spec.element(text), Evidence | Study | Block):
            raise BayesnetError(f"the {node.role} '{text}' is not a value; name a node that has one")
        return [node]
    name = f"outcome_{blake2b(text.encode(), digest_size=4).hexdigest()}"
    try:
        *parts, node = _read_again(
            replace(spec, nodes={k: v for k, v in spec.nodes.items() if k != name}), "submodels", name, text, "formula"
        )
    except SpecError as error:
        raise BayesnetError(f"in '{text}': {error.faults[0].message}") from None
    assert isinstance(node, Computed)
    labels = dict(spec.labels)
    for part in spec.of_type(Computed, parts):
        labels |= {part.name: States(found)} if (found := labels_of(part.expression, labels)) else {}
    if labels_of(node.expression, labels):
        raise BayesnetError(f"'{text}' gives a label, not a number")
    return [*parts, replace(node, name=f"({text})")]


def typed_criterion(spec: Spec, section: str, name: str, definition: Definition) -> list[Node]:
    """With its parts, as the spec would read it; or from a function whose arguments are named after nodes."""
    arguments = []
    if callable(definition):
        parameters = inspect.signature(definition).parameters.values()
        arguments = [
            spec[each.name].name for each in parameters if each.default is each.empty or each.name in spec.nodes
        ]
        if shaped := [each for each in arguments if spec.dims[each]]:
            raise BayesnetError(f"'{shaped[0]}' has dimensions, and a function here is elementwise; write a formula")
    written = " + ".join(f"({each} == {each})" for each in arguments) or "0" if callable(definition) else definition
    if name in spec.nodes:
        raise BayesnetError(f"the spec already has a node '{name}'; give this criterion another name")
    *parts, node = _read_again(spec, section, name, written, "typed criterion")
    assert isinstance(node, Criterion)
    if not callable(definition):
        return [*parts, node]

    def call(*arrays: np.ndarray) -> np.ndarray:
        value = on_arrays(
            definition,
            **{each: spec.readable(each, array.copy()) for each, array in zip(arguments, arrays, strict=True)},
        )
        if np.shape(value) != (shape := np.broadcast_shapes(*map(np.shape, arrays))) and np.ndim(value) != len(shape):
            raise BayesnetError(
                f"'{name}' must be elementwise: it returned the shape {np.shape(value)} for inputs of shape {shape}"
            )
        return NUMPY.number(value)

    return [replace(node, expression=Callback(f"a function of {', '.join(arguments)}", tuple(arguments), call))]
