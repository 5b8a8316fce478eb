"""Posterior draws in the form that the forward function takes them."""

from dataclasses import dataclass, field, replace

import numpy as np

from bayesnet.arrays import Named


@dataclass(frozen=True)
class Sites:
    """What an unknown function was, in each draw, at the inputs where the data saw it."""

    inputs: np.ndarray  # (draws or 1) × sites × arguments
    values: np.ndarray  # draws × sites


@dataclass
class Posterior:
    """Chains lie end to end along the first axis. Whatever no data inform is absent, and is drawn as noise."""

    chains: int
    draws: int  # in each chain
    values: dict[str, np.ndarray] = field(default_factory=dict)  # for a node with states, their position
    sites: dict[str, Sites] = field(default_factory=dict)
    frozen: frozenset[str] = frozenset()  # functions that a cut has tied to the draw, everywhere
    joint_states: list[Named] = field(default_factory=list)  # probabilities, for each part's discrete parameters
    exact: list[Named] = field(default_factory=list)  # those of them that have no Monte Carlo error

    def at(self, draws: np.ndarray) -> "Posterior":
        """Some of its draws, as many in each chain."""
        sites = {
            name: Sites(each.inputs[draws] if len(each.inputs) > 1 else each.inputs, each.values[draws])
            for name, each in self.sites.items()
        }
        values = {name: each[draws] for name, each in self.values.items()}
        return replace(self, draws=len(draws) // self.chains, values=values, sites=sites)

    @property
    def size(self) -> int:
        return self.chains * self.draws
