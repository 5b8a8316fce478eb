"""The factors of an outcome: its sources of uncertainty, under the names that users know them by."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bayesnet.errors import BayesnetError, as_list, listing, suggestion
from bayesnet.samples import Simulator
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Function, Node, Random, Role, Surface

KINDS = ("model", "parameter", "emulator", "discrepancy", "chance")

type Groups = Mapping[str, Sequence[str]] | Sequence[str | Sequence[str]]


@dataclass
class Factor:
    kind: str
    drawn: list[str] = field(default_factory=list)  # nodes with noise of their own, and unknown functions
    tied: list[str] = field(default_factory=list)  # nodes whose values depend on those of other factors


def _users(spec: Spec, raw: Node, among: Collection[str]) -> list[Node]:
    """The parameters or chance nodes that are computed from some raw randomness."""
    found, pending = dict[str, Node](), [raw.name]
    while pending:
        for node in (spec[name] for name in spec.graph.successors(pending.pop()) if name in among):
            if node.owner:
                pending.append(node.name)
            else:
                found[node.name] = node
    return list(found.values())


def _kind(node: Node) -> str:
    if node.role is Role.CHANCE or getattr(node, "is_process_noise", False):
        return "chance"
    return "model" if node.role is Role.PARAMETER and node.states else str(node.role)


def _home(spec: Spec, node: Node) -> tuple[str, str]:
    """The factor that an unknown belongs to, and its kind."""
    if isinstance(node, Surface):
        return node.simulator.name, "emulator"
    owner = spec.nodes.get(node.owner or "")
    if isinstance(node, Function) or (owner and owner.role is Role.DISCREPANCY):
        return node.owner or node.name, "emulator" if node.role is Role.EMULATOR else "discrepancy"
    return node.owner if node.owner in spec.modules else node.name, _kind(node)  # type: ignore[return-value]


def factors_of(simulator: Simulator, names: Sequence[str], given: Collection[str] = ()) -> dict[str, Factor]:
    spec, factors = simulator.spec, dict[str, Factor]()
    order = spec.upstream(names, given)
    among = {node.name for node in order}
    for node in (each for each in order if isinstance(each, Random | Function)):
        is_informed = node.name in simulator.informed
        is_raw = isinstance(node, Random) and node.is_raw and not node.is_process_noise
        users = _users(spec, node, among) if is_raw and node.owner not in spec.modules else []
        if users and node.role is Role.PARAMETER and (is_informed or len(users) > 1):
            factors |= {each.name: Factor(_kind(each), tied=[each.name]) for each in users}
        elif users and users[0].name in factors and factors[users[0].name].tied:
            continue
        else:
            name, kind = (listing(each.name for each in users), _kind(users[0])) if users else _home(spec, node)
            factor = factors.setdefault(name, Factor(kind))
            (factor.tied if is_informed and isinstance(node, Random) else factor.drawn).append(node.name)
    return factors


def grouped(factors: Mapping[str, Factor], groups: Groups | None) -> dict[str, list[str]]:
    """Each factor alone, or else the groups that were asked for."""
    if groups is None:
        return {name: [name] for name in factors}
    if not isinstance(groups, Mapping):
        lists = [as_list(each) for each in as_list(groups)]
        groups = {", ".join(each): each for each in lists}
    found = {str(key): as_list(names) for key, names in groups.items()}
    for name in (name for names in found.values() for name in names if name not in factors):
        raise BayesnetError(f"'{name}' is not a factor of this outcome; {suggestion(name, factors)}")
    return found


def value_nodes(spec: Spec, names: Sequence[str], given: Collection[str] = ()) -> list[Node]:
    """The parameters and chance nodes above some outcomes, as users wrote them."""
    return [
        node
        for node in spec.upstream(names, given)
        if node.role in (Role.PARAMETER, Role.CHANCE)
        and not (node.is_raw if isinstance(node, Random) else isinstance(node, Computed) and node.owner)
    ]
