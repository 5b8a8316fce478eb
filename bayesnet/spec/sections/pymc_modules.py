"""A hand-written PyMC model as nodes. Until its code is run, only the names that the spec uses are known."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesnet.arrays import Backend, Named, Shaping, Values
from bayesnet.spec.dimensions import Dims
from bayesnet.spec.distribution import STANDARD_NORMAL, Distribution
from bayesnet.spec.draft import Draft, prefixes
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.formula import Degree, Formula, any_use_is_nonlinear
from bayesnet.spec.nodes import Computed, Factor, Random, Role, Unread
from bayesnet.spec.python_call import PythonCall
from bayesnet.spec.sections import coords
from bayesnet.spec.sections.computed import digests_of, read_function, read_inputs
from bayesnet.spec.sections.observations import set_decisions
from bayesnet.spec.states import States


@dataclass(frozen=True, eq=False)
class PymcModel:
    """`interface` is what running the code showed. It is plain data, and is saved with a fit."""

    name: str
    code: PythonCall
    interface: Mapping[str, Any] | None
    evaluator: list[Callable[..., Named]] = field(default_factory=list)  # from the compiler, which knows PyMC


@dataclass(frozen=True, eq=False)
class PymcValue(Shaping):
    """A part of a PyMC model's graph."""

    text: str
    model: PymcModel
    key: str
    names: tuple[str, ...]
    dims: Dims
    runs_code = True

    def on(self, xp: Backend, values: Values) -> Named:
        return self.model.evaluator[0](xp, self, values)

    def dims_from(self, inputs: Dims) -> Dims:
        return self.dims

    def degree(self, of: Mapping[str, Degree]) -> Degree:
        return any_use_is_nonlinear(self.names, of)


def build(draft: Draft) -> None:
    for entry in draft.pymc_modules:
        name, document = str(entry.node), entry.document
        with suppress(Abandoned):
            draft.abandoned.add(name)
            file, function = read_function(entry["pymc"])
            inputs = {
                key: draft.add_part(Computed, entry, f"input.{key}", Role.SUBMODEL, expression=formula)
                for key, formula in read_inputs(entry["inputs"]).items()
            }
            code = PythonCall(name, document.folder / file, function, inputs, True, digests_of(entry, file))
            model = draft.modules[name].pymc = PymcModel(name, code, document.interfaces.get(name))
            if model.interface:
                _add_nodes(draft, entry, model, model.interface)
            draft.abandoned.remove(name)


def _add_nodes(draft: Draft, entry: Entry, model: PymcModel, interface: Mapping[str, Any]) -> None:
    for dim, labels in interface["coords"].items():
        if dim not in draft.coords:
            coords.add(draft, entry, dim, States(tuple(labels)))
    for name, found in interface["nodes"].items():
        dims, place = tuple(found["dims"]), {"location": entry.key_location, "owner": found.get("owner")}
        role = Role(found["role"])
        if "reference" in found:
            kind, *arguments = found["reference"]
            draft.nodes[name] = Random(
                name=name, role=role, dims=dims, distribution=_reference(kind, arguments), is_raw=True, **place
            )
            continue
        value = PymcValue(found["text"], model, name, tuple(found["inputs"]), dims)
        if role is Role.OBSERVATION:
            term = f"{name}.log_density"
            draft.nodes[term] = Computed(
                name=term, role=Role.SUBMODEL, expression=value, location=entry.key_location, owner=name
            )
            node = draft.nodes[name] = Factor(
                name=name,
                role=role,
                values=np.zeros(1),
                log_density=Formula.of_name(term),
                is_prior=found["is_prior"],
                **place,
            )
            draft.finishers.append((name, lambda spec, node=node: set_decisions(spec, entry, node)))  # type: ignore[misc]
        else:
            draft.nodes[name] = Computed(name=name, role=role, expression=value, **place)


def _reference(kind: str, arguments: list) -> Distribution:
    """What a variable is drawn from before the model's own prior is weighed in."""
    if kind == "score":
        return STANDARD_NORMAL
    first, second = (Formula.of_number(each) for each in arguments)
    if kind == "whole":
        return Distribution.of("DiscreteUniform", lower=first, upper=second)
    return Distribution.of("StudentT", nu=first, mu=Formula.of_number(0), sigma=second)


def add_unread(draft: Draft, root: Entry) -> None:
    unread = {name: entry for name, entry in draft.unread_modules.items() if name not in draft.abandoned}
    used = [name for name, _, _ in root.scope.references if name not in draft.nodes]
    for module, entry in unread.items():
        wired = tuple(name for name in draft.nodes if name.startswith(f"{module}.input."))
        for name in [each for each in used if module in prefixes(each)[:-1]] or [f"{module}.model"]:
            draft.nodes[name] = Unread(name=name, role=Role.SUBMODEL, location=entry.key_location, wired=wired)
