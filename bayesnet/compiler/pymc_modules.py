"""Read a hand-written PyMC model, and evaluate parts of its graph for a batch.

Each of its parameters is drawn from a broad reference on its unconstrained scale, and a factor of the
likelihood turns that into the model's own prior. That serves for any prior that PyMC has a density for.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from bayesnet.arrays import NUMPY, Array, Backend, Named, Values, joint_dims
from bayesnet.errors import BayesnetError, suggestion
from bayesnet.spec.sections.coords import as_typed
from bayesnet.spec.sections.pymc_modules import PymcModel, PymcValue

_FREEDOM, _PRIOR_DRAWS = 4, 400


class _Traced:
    """The user's model, with a symbol for each input. `inputs` gives each one's dimensions and their sizes."""

    def __init__(self, module: PymcModel, inputs: Mapping[str, Mapping[str, int]]) -> None:
        self.name = module.name
        self.inputs = {key: pt.tensor(key, shape=tuple(axes.values())) for key, axes in inputs.items()}
        function = module.code.function
        try:
            with pm.Model(model=None) as outer:
                returned = function(**self.inputs)
        except Exception as error:
            raise BayesnetError(
                f"{self.name}: {module.code.function_name} raised {error!r}. It is called inside a pm.Model, with "
                "each of its inputs as a PyTensor variable"
            ) from error
        self.model = returned if isinstance(returned, pm.Model) else outer
        self.outputs = {each.name: each for each in self.model.deterministics}
        self.outputs |= (
            {key: pt.as_tensor(each) for key, each in returned.items()} if isinstance(returned, Mapping) else {}
        )
        if not (self.model.basic_RVs or self.outputs):
            raise BayesnetError(
                f"{self.name}: {module.code.function_name} made no PyMC variables; make them in it, or return its model"
            )

    def node_name(self, name: str) -> str:
        return f"{self.name}.{re.sub(r'\W+', '_', name.replace('::', '_'))}"


class _Graphs:
    """Each node's graph, in terms of a symbol for each node that it is computed from."""

    def __init__(self, module: PymcModel, interface: Mapping[str, Any]) -> None:
        traced = self.traced = _Traced(module, interface["inputs"])
        model, self.interface = traced.model, interface
        self.symbols = {f"{traced.name}.input.{key}": each for key, each in traced.inputs.items()}
        self.graphs: dict[str, Array] = {}
        known, values, references = {}, {}, []
        for variable in model.free_RVs:
            name, found = traced.node_name(variable.name), interface["variables"][variable.name]
            raw = self.symbols[f"{name}.raw"] = pt.tensor(shape=found["raw_shape"])
            symbol = self.symbols[name] = pt.tensor(shape=found["shape"])
            known[variable] = pt.cast(symbol, variable.dtype)
            if found["is_chance"]:
                continue
            value = model.rvs_to_values[variable]
            if "centre" in found:
                values[value] = pt.as_tensor(np.array(found["centre"])) + pt.as_tensor(np.array(found["scale"])) * raw
                references.append(pm.logp(pm.StudentT.dist(_FREEDOM), raw).sum() - np.log(found["scale"]).sum())
            else:
                values[value] = pt.cast(raw, value.dtype)
                references.append(-np.log(found["upper"] - found["lower"] + 1) * np.prod(found["shape"]))
        parameters = [each for each in model.free_RVs if model.rvs_to_values[each] in values]

        def of_values(graph: Array) -> Array:
            return clone_replace(graph, values, rebuild_strict=False)

        for variable, graph in zip(parameters, model.replace_rvs_by_values(parameters), strict=True):
            self.graphs[traced.node_name(variable.name)] = of_values(graph)
        for variable in (each for each in model.free_RVs if each not in parameters):
            name = traced.node_name(variable.name)
            self.graphs[name] = _cut_at(_quantile(variable, self.symbols[f"{name}.raw"]), known)
        seen = {each: pt.cast(model.rvs_to_values[each], each.dtype) for each in model.observed_RVs}
        self.graphs |= {
            traced.node_name(key): _cut_at(each, known | seen)
            for key, each in traced.outputs.items()
            if traced.node_name(key) not in self.graphs
        }
        if parameters:
            self.graphs[f"{traced.name}.prior"] = of_values(model.logp(parameters)) - sum(references)
        if data := [*model.observed_RVs, *model.potentials]:
            self.graphs[f"{traced.name}.data"] = of_values(model.logp(data))
        # A batch must not lose all its members to one that breaks a rule.
        rule = in2out(local_check_parameter_to_ninf_switch)
        self.graphs = {
            name: rewrite_graph(pt.cast(each, "float64"), include=(), custom_rewrite=rule, clone=False)
            for name, each in self.graphs.items()
        }
        self._compiled: dict[str, Any] = {}

    def inputs_of(self, key: str) -> list[str]:
        used = set(ancestors([self.graphs[key]]))
        return [name for name, symbol in self.symbols.items() if symbol in used]

    def batched(self, key: str, inputs: Mapping[str, Array]) -> Array:
        return (
            vectorize_graph(self.graphs[key], {self.symbols[name]: each for name, each in inputs.items()})
            if inputs
            else self.graphs[key]
        )

    def compiled(self, key: str, names: Sequence[str]) -> Any:
        if key not in self._compiled:
            batches = {name: pt.tensor(shape=(None, *self.symbols[name].type.shape)) for name in names}
            self._compiled[key] = pytensor.function(
                list(batches.values()), self.batched(key, batches), mode="FAST_COMPILE"
            )
        return self._compiled[key]


def _cut_at(graph: Array, known: Mapping[Array, Array]) -> Array:
    return known[graph] if graph in known else clone_replace(graph, dict(known), rebuild_strict=False)


def _quantile(variable: Array, score: Array) -> Array:
    try:
        return pm.icdf(variable, pt.clip(pt.erfc(-score / 2**0.5) / 2, 1e-15, 1 - 1e-15), warn_rvs=False)
    except NotImplementedError:
        raise BayesnetError(
            f"'{variable.name}' in a PyMC module depends on a decision or on chance, and PyMC has no quantile function "
            "for it, which comparing options needs. Return its arguments, and make it a chance node of the spec"
        ) from None


@cache
def _graphs(module: PymcModel) -> _Graphs:
    assert module.interface
    return _Graphs(module, module.interface)


def value_of(xp: Backend, expression: PymcValue, values: Values) -> Named:
    interface = expression.model.interface
    assert interface
    graphs, cores = _graphs(expression.model), {name: interface["axes"][name] for name in expression.names}
    batch = tuple(
        dim for dim in joint_dims(*(values[name] for name in cores)) if not any(dim in each for each in cores.values())
    )
    arrays = {
        name: values[name].over((*batch, *core)) + (xp.number(np.zeros(tuple(core.values()))) if core else 0)
        for name, core in cores.items()
    }
    if xp is not NUMPY:
        return Named(graphs.batched(expression.key, arrays), (*batch, *expression.dims))
    shape = np.broadcast_shapes(*(np.shape(each)[: len(batch)] for each in arrays.values()))
    flat = [
        np.broadcast_to(each, (*shape, *cores[name].values())).reshape(-1, *cores[name].values())
        for name, each in arrays.items()
    ]
    found = graphs.compiled(expression.key, list(cores))(*(np.asarray(each, dtype=float) for each in flat))
    return Named(found.reshape((*shape, *found.shape[1:])) if flat else found, (*batch, *expression.dims))


class _Reading:
    def __init__(
        self, module: PymcModel, coords: Mapping[str, Sequence], inputs: Mapping[str, Named], varying: set[str]
    ) -> None:
        self.module, self.known_coords, self.typical = module, coords, inputs
        self.input_axes = {key: dict(zip(each.dims, np.shape(each.data), strict=True)) for key, each in inputs.items()}
        self.traced = _Traced(module, self.input_axes)
        self.varying = {self.traced.inputs[key] for key in varying}
        self.coords: dict[str, list] = {}

    @cached_property
    def typical_inputs(self) -> dict[Array, Array]:
        return {
            self.traced.inputs[key]: pt.constant(np.array(each.data, dtype=float)) for key, each in self.typical.items()
        }

    def shape(self, graph: Array) -> list[int]:
        return [
            int(each)
            for each in np.shape(pm.draw(_cut_at(pt.zeros_like(graph), self.typical_inputs), mode="FAST_COMPILE"))
        ]

    def dims(self, name: str, shape: Sequence[int], named: Sequence[str | None] = ()) -> list[str]:
        """The model's own names where it gives them. They are the spec's too, so their labels must agree."""
        found = list[str]()
        for axis, size in enumerate(shape):
            dim = named[axis] if axis < len(named) else None
            if dim is None:  # an input's dimension passes through
                matching = {
                    d for axes in self.input_axes.values() for d, length in axes.items() if length == size
                } - set(found)
                dim = matching.pop() if len(matching) == 1 and not name.endswith(".raw") else f"{name}_dim_{axis}"
            own = self.traced.model.coords.get(dim)
            labels = list(as_typed([str(each) for each in (range(size) if own is None else own)]).labels)
            if dim in self.known_coords and (
                len(self.known_coords[dim]) != size or (own is not None and list(self.known_coords[dim]) != labels)
            ):
                raise BayesnetError(
                    f"{self.module.name}: its dimension '{dim}' has other labels than the spec's, or another order"
                )
            self.coords[dim] = list(self.known_coords.get(dim, labels))
            found.append(dim)
        return found

    def reference(self, variable: Array, rng: np.random.Generator) -> dict:
        """Where its prior lies, roughly, on the scale that it is sampled on."""
        model = self.traced.model
        transform = model.rvs_to_transforms.get(variable)
        unconstrained = transform.forward(variable, *variable.owner.inputs) if transform else variable
        try:
            with np.errstate(all="ignore"):
                draws = pm.draw(
                    _cut_at(unconstrained, self.typical_inputs), _PRIOR_DRAWS, random_seed=rng, mode="FAST_COMPILE"
                )
        except NotImplementedError:  # a flat prior, or one below it
            draws = 10 * rng.standard_normal((_PRIOR_DRAWS, *self.shape(unconstrained)))
        if variable.dtype.startswith(("int", "uint", "bool")):
            lower, upper = int(draws.min()), int(draws.max())
            margin = 0 if type(variable.owner.op).__name__.startswith("Bernoulli") else upper - lower + 1
            return {
                "raw_shape": list(draws.shape[1:]),
                "lower": lower - margin,
                "upper": max(upper + margin, lower + 1),
            }
        low, centre, high = np.quantile(np.nan_to_num(draws, nan=0.0, posinf=30, neginf=-30), [0.1, 0.5, 0.9], axis=0)
        return {
            "raw_shape": list(draws.shape[1:]),
            "centre": centre.tolist(),
            "scale": np.where(high > low, (high - low) / 2.56, 1).tolist(),
        }

    def interface(self) -> dict:
        traced, model, rng = self.traced, self.traced.model, np.random.default_rng(0)
        seen = set(ancestors([*model.observed_RVs, *model.potentials]))
        variables, nodes = dict[str, Any](), dict[str, Any]()
        for variable in model.free_RVs:
            name, shape = traced.node_name(variable.name), self.shape(variable)
            is_chance = bool(self.varying.intersection(ancestors([variable])))
            if is_chance and variable in seen:
                raise BayesnetError(
                    f"{traced.name}: '{variable.name}' depends on a decision or on chance, and has data below it. Give "
                    "the data's settings in the function itself, and use the input only for what is to be predicted"
                )
            found: dict = {"shape": shape, "is_chance": is_chance} | (
                {"raw_shape": shape} if is_chance else self.reference(variable, rng)
            )
            variables[variable.name] = found
            dims = self.dims(name, shape, model.named_vars_to_dims.get(variable.name, ()))
            role = "chance" if is_chance else "parameter"
            reference = (
                ["score"]
                if is_chance
                else ["t", _FREEDOM, 1]
                if "centre" in found
                else ["whole", found["lower"], found["upper"]]
            )
            raw_dims = dims if found["raw_shape"] == shape else self.dims(f"{name}.raw", found["raw_shape"])
            nodes[f"{name}.raw"] = {"role": role, "dims": raw_dims, "owner": name, "reference": reference}
            nodes[name] = {
                "role": role,
                "dims": dims,
                "text": f"{type(variable.owner.op).__name__.removesuffix('RV')}, in a PyMC model",
            }
        for key, graph in traced.outputs.items():
            if (name := traced.node_name(key)) not in nodes:
                dims = self.dims(name, self.shape(graph), model.named_vars_to_dims.get(key, ()))
                nodes[name] = {"role": "submodel", "dims": dims, "text": "computed in a PyMC model"}
        if clash := [each for each in ("prior", "data", "input") if f"{traced.name}.{each}" in nodes]:
            raise BayesnetError(
                f"{traced.name}: the name '{clash[0]}' is needed for the module itself; rename that variable"
            )
        interface: dict = {"inputs": self.input_axes, "variables": variables, "coords": self.coords, "nodes": nodes}
        graphs = _Graphs(self.module, interface)
        for name in graphs.graphs:
            factor = {"role": "observation", "dims": [], "text": "a log density", "is_prior": name.endswith(".prior")}
            nodes.setdefault(name, factor)["inputs"] = graphs.inputs_of(name)
        interface["axes"] = {f"{traced.name}.input.{key}": axes for key, axes in self.input_axes.items()}
        interface["axes"] |= {
            name: {dim: len(self.coords[dim]) for dim in each["dims"]} for name, each in nodes.items()
        }
        return interface


def read_interface(
    module: PymcModel,
    coords: Mapping[str, Sequence],
    typical: Mapping[str, Named],
    varying: set[str],
    wanted: Sequence[str],
) -> dict:
    """`typical` holds a value of each input, and `varying` names those that a decision or chance moves."""
    interface = _Reading(module, coords, typical, varying).interface()
    visible = [
        name for name, each in interface["nodes"].items() if each["role"] != "observation" and not each.get("owner")
    ]
    if unknown := [name for name in wanted if name not in visible]:
        raise BayesnetError(f"the PyMC model has no variable '{unknown[0]}'; {suggestion(unknown[0], visible)}")
    return interface
