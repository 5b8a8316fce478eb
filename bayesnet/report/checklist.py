"""Which of Goldstein's nine sources of uncertainty in a computer model a spec puts numbers on."""

from collections.abc import Iterable

import pandas as pd

from bayesnet.errors import listing
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block, Node, Random, Role
from bayesnet.spec.system import TIME

_MOST_NAMED = 5


def _conditions(spec: Spec) -> list[Node]:
    """The unknowns in the dynamic models' first values, and in their inputs over time."""
    systems = [each.system for each in spec.of_type(Block)]
    stocks = [m for s in systems for m in s.members.values() if hasattr(m, "change")]
    first = [
        name for each in stocks for name in each.expression.names if name in spec.nodes and name not in spec.series
    ]
    over_time = [each for each in spec.of_type(Random) if TIME in each.dims and systems]
    return [*spec.of_type(Random, spec.upstream(first)), *over_time]


def checklist(spec: Spec) -> pd.DataFrame:
    parameters, chances = spec.with_role(Role.PARAMETER), spec.with_role(Role.CHANCE)
    noisy = [
        each for each in spec.of_type(Random) if each.is_process_noise or (each.role is Role.CHANCE and each.owner)
    ]
    discrepancies, stepped = (
        spec.with_role(Role.DISCREPANCY),
        [b for b in spec.of_type(Block) if b.system.method != "discrete"],
    )
    sources: dict[str, tuple[str, Iterable[Node]]] = {
        "Parametric": ("The models' inputs are not known.", parameters),
        "Condition": ("First values and forcing are not known.", _conditions(spec)),
        "Functional": ("A slow simulator is known only where it was run.", spec.with_role(Role.EMULATOR)),
        "Stochastic": ("The world, or the model, is partly random.", [*chances, *noisy]),
        "Solution": ("The equations are solved only approximately.", stepped),
        "Structural": ("The model is not the world.", discrepancies),
        "Measurement": ("The data have errors.", spec.with_role(Role.OBSERVATION)),
        "Multi-model": ("Other models might be used instead.", [each for each in parameters if each.states]),
        "Decision": (
            "An action may not have the effect that is modelled.",
            [each for each in (*chances, *discrepancies) if spec.decisions_above(each)],
        ),
    }
    rows = {}
    for source, (meaning, nodes) in sources.items():
        names = list(dict.fromkeys(each.owner or each.name for each in nodes))
        names = (
            names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
        )
        status = "no" if not names else "checked by halving the step" if source == "Solution" else "yes"
        rows[source] = meaning, status, listing(names or [""])
    return pd.DataFrame(rows.values(), pd.Index(rows, name="source"), ["meaning", "quantified", "through"])
