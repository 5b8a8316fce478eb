"""What the graph shows about an observation before any number is drawn.

Which unknowns can be integrated out, which rows are replicates, and where each function is seen.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesnet.compiler.placing import Placing, distinct_rows
from bayesnet.compiler.sites import SitePlan, plan_sites
from bayesnet.spec.formula import Degree, any_use_is_nonlinear
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Computed, Evidence, Function, Node, Observation, Random, Role

_MOST_ENUMERATED_STATES = 64
_NORMAL_ROWS = ("Normal", "LogNormal")


@dataclass(frozen=True)
class Replicates:
    """Rows with equal inputs share a setting, at which the graph is replayed once."""

    setting_of_row: np.ndarray
    values: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.setting_of_row)

    @cached_property
    def means(self) -> np.ndarray:
        return np.bincount(self.setting_of_row, self.values) / self.counts

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        return np.bincount(self.setting_of_row, (self.values - self.means[self.setting_of_row]) ** 2)

    def __len__(self) -> int:
        return len(self.counts)

    def __bool__(self) -> bool:
        return len(self) < len(self.values)


@dataclass(frozen=True)
class Plan:
    evidence: Evidence
    order: list[Node]
    integrated: list[Node]  # functions and normal chance nodes that enter a normal mean linearly
    enumerated: list[Random]  # chance nodes that are summed over their states in each row
    latent: list[Node]  # the other functions and chance nodes, which are sampled
    replicates: Replicates
    placing: Placing  # of the settings
    sites: Mapping[str, SitePlan]
    before_latent: list[Node]  # the part of `order` that the latent nodes need
    _overlaps: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.evidence.name

    @property
    def functions(self) -> list[str]:
        """Those that these data teach about."""
        return [*self.sites, *(node.name for node in self.placing.whole if isinstance(node, Function))]

    @property
    def is_normal(self) -> bool:
        """On its own scale, or on the log scale."""
        return _family(self.evidence) in _NORMAL_ROWS

    @property
    def is_logged(self) -> bool:
        return _family(self.evidence) == "LogNormal"

    @property
    def log_jacobians(self) -> np.ndarray:
        """What takes each row's normal log density to that of the data."""
        return -self.replicates.values * self.is_logged

    @property
    def cells(self) -> int:
        """About how many numbers one draw needs at once."""
        is_dense = isinstance(self.evidence, Observation) and self.evidence.correlation
        rows = len(self.replicates if self.is_normal and not self.enumerated else self.evidence.values)
        states = math.prod(node.distribution.outcomes or 1 for node in self.enumerated)
        varying = sum(map(len, self.sites.values())) if self.has_varying_coefficients else 0
        return rows * (rows if is_dense else states * (len(self.integrated) + 1) + varying) + self.placing.cells

    @cached_property
    def has_varying_coefficients(self) -> bool:
        """Whether the rows may weigh an integrated unknown differently: whether one multiplies what varies by row."""
        varying = {*self.placing.given, *(node.name for node in self.order if node.role is Role.CHANCE), *self.sites}
        varying |= {node.name for node in self.order if self.placing.spec.dims[node.name]}
        for node in self.order:
            if varying.intersection(node.inputs) and node.role is not Role.PARAMETER:
                varying.add(node.name)
        degrees = dict.fromkeys(varying, Degree.LINEAR)
        linear = {node.name for node in self.integrated}
        for node in (*self.order, self.evidence):
            if linear.intersection(node.inputs):
                linear.add(node.name)
                if any(each.degree(degrees) is Degree.NONLINEAR for each in node.expressions):
                    return True
        return False

    def overlap(self, first: str, second: str) -> np.ndarray:
        """Wᵀ W over the rows, for the weights W that take two functions from their sites to the rows."""
        if (first, second) not in self._overlaps:
            weighted = self.sites[first].weights.T * self.replicates.counts
            self._overlaps[first, second] = weighted @ self.sites[second].weights
        return self._overlaps[first, second]


def _family(node: Node) -> str | None:
    return node.distribution.name if isinstance(node, Observation | Random) else None


def plan_rows(spec: Spec, evidence: Evidence, frozen: Collection[str], most_sites: int, collapse: bool = True) -> Plan:
    order = spec.replayed_in_rows(evidence.inputs, evidence.given)
    whole = spec.whole_part(order)  # whose unknowns are all sampled
    functions = [node for node in spec.of_type(Function, order) if node.name not in frozen and node not in whole]
    chances = [node for node in spec.of_type(Random, order) if node.role is Role.CHANCE and node not in whole]
    is_correlated = isinstance(evidence, Observation) and evidence.correlation is not None
    discrete = [node for node in chances if node.distribution.outcomes]
    if is_correlated or not isinstance(evidence, Observation):
        discrete = []
    if math.prod(node.distribution.outcomes or 1 for node in discrete) > _MOST_ENUMERATED_STATES:
        discrete = []

    integrated: list[Node] = []
    if _family(evidence) in _NORMAL_ROWS:
        candidates = {node.name for node in chances if _family(node) == "Normal"}
        candidates |= set() if discrete else {node.name for node in functions}
        for node in reversed(order):
            if node.name in candidates and _enters_linearly(evidence, order, [*integrated, node]):
                integrated.append(node)
    unknown = [node for node in (*functions, *chances) if node not in integrated]
    enumerated: list[Random] = []
    for node in reversed(discrete):  # a sampled value cannot be one value for each state above it
        sampled = [each.name for each in unknown if each is not node and each not in enumerated]
        if node not in spec.replayed_in_rows(sampled, evidence.given):
            enumerated.append(node)
    latent = sorted((node for node in unknown if node not in enumerated), key=order.index)

    rows = len(evidence.values)
    if collapse and not is_correlated and not any(node.role is Role.CHANCE for node in (*latent, *whole)):
        first_rows, setting_of_row = distinct_rows([*evidence.given.values(), *evidence.at.values()], rows)
    else:
        first_rows = setting_of_row = np.arange(rows)
    given, at = ({name: values[first_rows] for name, values in each.items()} for each in (evidence.given, evidence.at))
    placing = Placing(spec, order, given, at, len(first_rows))
    sites = {node.name: plan_sites(spec, node, placing, most_sites) for node in functions}
    before_latent = spec.replayed_in_rows([node.name for node in latent], given)
    replicates = Replicates(
        setting_of_row, np.log(evidence.values) if _family(evidence) == "LogNormal" else evidence.values
    )
    return Plan(evidence, order, integrated, enumerated, latent, replicates, placing, sites, before_latent)


def _enters_linearly(evidence: Evidence, order: Sequence[Node], together: Sequence[Node]) -> bool:
    """Whether the rows are jointly normal with these unknowns: in the mean only, and as a linear form."""
    degrees: dict[str, Degree] = {}
    for node in (*order, evidence):
        if isinstance(node, Computed):
            degrees[node.name] = node.expression.degree(degrees)
        elif node is evidence or (node in together and isinstance(node, Random)):
            mean, *others = node.expressions
            elsewhere = any_use_is_nonlinear([name for each in others for name in each.names], degrees)
            degrees[node.name] = max(Degree.LINEAR, mean.degree(degrees), elsewhere)
        elif any_use_is_nonlinear(node.inputs, degrees):
            return False
        elif node in together:
            degrees[node.name] = Degree.LINEAR
    return degrees[evidence.name] < Degree.NONLINEAR
