"""The inputs at which an observation sees an unknown function."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesnet.arrays import NUMPY
from bayesnet.compiler.placing import Placing, distinct_rows
from bayesnet.emulation.runs import spread_out
from bayesnet.kernels import KERNELS
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Function, Role


@dataclass(frozen=True)
class SitePlan:
    """The function's value at each setting is its value at one site, or is interpolated between the sites."""

    settings: np.ndarray  # the setting at which each site lies
    site_of_setting: np.ndarray | None = None
    interpolation: np.ndarray | None = None  # settings × sites
    key: tuple | None = None  # equal for two observations that surely see the function at the same inputs

    def __len__(self) -> int:
        return len(self.settings)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.eye(len(self))[self.site_of_setting] if self.interpolation is None else self.interpolation


def plan_sites(spec: Spec, node: Function, placing: Placing, most: int) -> SitePlan:
    """Exact for up to twice `most` distinct inputs. Beyond that, `most` of them stand for the rest."""
    given, settings = placing.given, placing.rows
    known = spec.known_values(node.inputs, given, placing.at)
    columns = []
    for argument in node.expressions:
        if all(name in known for name in argument.names):
            columns.append(argument.evaluate(NUMPY, known))
            continue
        above = spec.replayed_in_rows(argument.names, given)
        if any(each.role is Role.CHANCE for each in above):
            return SitePlan(np.arange(settings), np.arange(settings))
        used = {*argument.names, *(name for each in above for name in each.inputs)}
        columns += [values for name, values in given.items() if name in used]
        columns += [each for dim, each in placing.at.items() if any(dim in spec.dims[name] for name in argument.names)]
    first, site_of_setting = distinct_rows(columns, settings)
    if len(first) <= 2 * most:
        above = spec.replayed_in_rows(node.inputs, given)
        used = {*node.inputs, *(name for each in above for name in each.inputs)}
        key = node.name, *((name, given[name][first].tobytes()) for name in sorted(used & given.keys()))
        key += tuple((dim, each[first].tobytes()) for dim, each in placing.at.items() if dim in spec.dims[node.name])
        return SitePlan(first, site_of_setting, key=None if spec.of_type(Function, above) else key)

    places = np.column_stack([each * 1.0 for each in columns if np.ptp(each) > 0])
    places = (places - places.mean(axis=0)) / (0.5 * np.ptp(places, axis=0))
    chosen = np.sort(spread_out(places, most))
    cross = KERNELS["matern52"].correlation(NUMPY, places[chosen], places)
    return SitePlan(
        chosen, interpolation=linalg.solve(cross[:, chosen] + 1e-10 * np.eye(most), cross, assume_a="pos").T
    )
