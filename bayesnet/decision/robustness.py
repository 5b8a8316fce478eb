"""Whether a choice survives weaker and stronger priors (power-scaling: Kallioinen et al. 2024)."""

import numpy as np
import pandas as pd

from bayesnet.decision.choice import Choice, Outcomes
from bayesnet.decision.options import describe
from bayesnet.results import Check
from bayesnet.samples import Simulator

_POWERS = (0.8, 1.25)


def _log_priors(simulator: Simulator, samples: int) -> dict[str, np.ndarray]:
    """Of the parameters at the top of each hierarchy, whose priors are the analyst's own judgement."""
    spec = simulator.spec
    roots = [node for node in spec.parameters if all(name in spec.fixed_values for name in node.inputs)]
    names = [node.name for node in roots]
    per_round = len(simulator.run([]).batch)
    values = simulator.run(names, rounds=range(max(samples // per_round, 1))).values
    with np.errstate(divide="ignore"):
        return {
            node.name: node.distribution.law(spec.fixed_values).logpdf(node.outcome_of(values[node.name].data))
            for node in roots
        }


def power_scaling(simulator: Simulator, choices: list[Choice]) -> Check:
    rows, warnings = [], []
    log_priors = _log_priors(simulator, max((len(each.outcomes.gains) for each in choices), default=0))
    for choice in choices:
        gains, batches = choice.outcomes.gains, choice.outcomes.batches
        scaled = {name: each[: len(gains)] for name, each in log_priors.items() if np.isfinite(each).all()}
        changes = []
        for name, log_prior in ({"all": sum(scaled.values())} | scaled if len(scaled) > 1 else scaled).items():
            for power in _POWERS:
                weights = np.exp((power - 1) * (log_prior - np.mean(log_prior)))
                if np.mean(weights) ** 2 < 0.05 * np.mean(weights**2):
                    continue  # too far from the samples to be judged by them
                advantage = (gains - gains[:, [choice.position]]) * (weights / weights.mean())[:, None]
                reweighted = Outcomes(advantage, batches)
                best = int(reweighted.means.argmax())
                if best != choice.position and not reweighted.tied_with(best)[choice.position]:
                    which = "all priors are" if name == "all" else f"the prior of {name} is"
                    changes.append(
                        f"{describe(choice.options[best])} if {which} {'weaker' if power < 1 else 'stronger'}"
                    )
        rows.append({"criterion": choice.criterion, "survives": not changes, "becomes": "; ".join(changes[:3])})
        if changes:
            warnings.append(f"The choice under '{choice.criterion}' rests on the priors: it becomes {changes[0]}.")
    return Check(
        title="Sensitivity of the choice to the priors",
        table=pd.DataFrame(rows, columns=["criterion", "survives", "becomes"]).set_index("criterion"),
        reading="Each prior, and all of them together, were raised to the powers 0.8 (weaker) and 1.25 (stronger).",
        warnings=warnings,
    )
