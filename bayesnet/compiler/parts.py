"""Observations that are fitted together, and what their likelihood will take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from bayesnet.compiler.plan import Plan, plan_rows
from bayesnet.compiler.replay import Model
from bayesnet.emulation.emulator import Emulator
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Acceptance, Evidence, Function, Node, Observation, Random, Role

FEWEST_SITES, _MOST_NODES_COMPILED_SOON = 128, 100


@dataclass(frozen=True)
class Part:
    """Observations that are fitted together, and the unknowns that they inform."""

    model: Model
    evidence: Sequence[Evidence]
    frozen: Collection[str] = ()  # parameters and functions that an earlier stage has settled
    most_sites: int = FEWEST_SITES
    collapse: bool = True

    @cached_property
    def plans(self) -> list[Plan]:
        spec = self.model.spec
        is_dense = any(isinstance(each, Observation) and each.correlation for each in self.evidence)
        most_sites = 10**9 if is_dense else self.most_sites
        return [plan_rows(spec, each, self.frozen, most_sites, self.collapse) for each in self.evidence]

    @cached_property
    def shared(self) -> list[Node]:
        """The nodes that are the same in every row."""
        spec = self.model.spec
        informed = [name for each in self.evidence for name in spec.informed_by(each)]
        names = [name for name in informed if not isinstance(spec[name], Function)]
        names += [parent for name in informed for parent in spec[name].shared_parents]
        names += [node.name for plan in self.plans for node in plan.order if node.role is Role.PARAMETER]
        return spec.upstream(names)

    @property
    def parameters(self) -> list[Random]:
        return [node for node in self.model.spec.of_type(Random, self.shared) if node.name not in self.frozen]

    @cached_property
    def cells(self) -> int:
        """About how many numbers the likelihood of one draw takes."""
        plans = [each for plan in self.plans for each in plan.sites.values()]
        sites = sum({each.key or index: len(each) for index, each in enumerate(plans)}.values())
        runs = max((len(each.solution.anchors) for each in self.emulators), default=0)
        sites += sum(plan.placing.cells for plan in self.plans if self.model.spec.of_type(Function, plan.placing.whole))
        return sites * (sites + runs) + sum(plan.cells for plan in self.plans)

    @property
    def emulators(self) -> list[Emulator]:
        return [
            each for name, each in self.model.emulators.items() if any(name in plan.functions for plan in self.plans)
        ]

    @property
    def is_costly(self) -> bool:
        return self.cells > 10_000

    @property
    def interpolates(self) -> bool:
        return any(each.interpolation is not None for plan in self.plans for each in plan.sites.values())

    @property
    def may_lack_gradient(self) -> bool:
        nodes = [*self.shared, *(node for plan in self.plans for node in plan.order)]
        return any(getattr(each, "may_lack_gradient", False) for node in nodes for each in node.expressions)

    @property
    def is_slow_to_compile(self) -> bool:
        return len({*self.shared, *(node for plan in self.plans for node in plan.order)}) > _MOST_NODES_COMPILED_SOON

    @property
    def has_thresholds(self) -> bool:
        return any(isinstance(each, Acceptance) for each in self.evidence)

    @property
    def has_only_thresholds(self) -> bool:
        return all(isinstance(each, Acceptance) for each in self.evidence)

    @property
    def label(self) -> str:
        return ", ".join(each.name for each in self.evidence)


def independent_sets(spec: Spec, evidence: Sequence[Evidence], frozen: Collection[str] = ()) -> list[list[Evidence]]:
    return linked(evidence, [spec.informed_by(each) - set(frozen) for each in evidence])


def linked[T](items: Sequence[T], keys: Sequence[Collection[str]]) -> list[list[T]]:
    """Group the items that share a key, directly or through others."""
    sets = nx.utils.UnionFind()
    for index, own in enumerate(keys):
        sets.union(index, *own)
    groups: dict[object, list[T]] = {}
    for index, item in enumerate(items):
        groups.setdefault(sets[index], []).append(item)
    return list(groups.values())
