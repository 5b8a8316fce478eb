"""Observations: rows of data with a likelihood, or with a statistic and a threshold."""

from dataclasses import replace

import numpy as np

from bayesnet.errors import suggestion
from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Acceptance, Computed, Decision, ErrorCorrelation, Evidence, Observation, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.sections.measurement import check_given, read_likelihood
from bayesnet.spec.sections.rows import Rows
from bayesnet.spec.statistics import STATISTICS
from bayesnet.spec.table_files import folded


def build(draft: Draft, entry: Entry, role: Role) -> None:
    entry.forbid("dims", because="does not apply to data, whose rows are placed by 'at'")
    node = _acceptance(draft, entry, role) if entry["statistic"] else _observation(draft, entry, role)
    draft.later(entry, lambda spec: check_given(spec, entry, node))
    draft.later(entry, lambda spec: set_decisions(spec, entry, node))


def _observation(draft: Draft, entry: Entry, role: Role) -> Evidence:
    entry.forbid("threshold", "weights", because="goes only with 'statistic'")
    distribution, chance = read_likelihood(draft, entry)
    states = chance.states if chance else None
    rows = Rows.read(draft, entry, states)
    given = rows.given(draft, entry["given"])
    if states:
        entry.forbid("truncated", "censored", because="does not apply to states")
    for key in ("truncated", "censored"):
        if entry[key]:
            lower, upper = (_limit(draft, entry[key], side, rows, given) for side in ("lower", "upper"))
            distribution = Distribution.of(key.capitalize(), dist=distribution, lower=lower, upper=upper)
    node = draft.add(
        Observation,
        entry,
        role,
        distribution=distribution,
        of_chance=chance and chance.name,
        states=states,
        values=rows.values,
        table=rows.table,
        given=given,
        at=rows.at(draft, entry["at"], given),
        cut=bool(entry["cut"].value),
        correlation=_correlation(draft, entry["correlation"], rows) if entry["correlation"] else None,
    )
    draft.later(entry, lambda spec: _warn_of_unused_columns(draft, spec, entry, rows, node))
    draft.later(entry, lambda spec: _check_values(spec, node.name, rows), last=True)
    return node


def _limit(draft: Draft, entry: Entry, side: str, rows: Rows, given: dict[str, np.ndarray]) -> Formula:
    """A fixed limit, or in the rows that a column flags, the recorded value itself."""
    open_end = -np.inf if side == "lower" else np.inf
    limit = entry[side].formula() if entry[side] else Formula.of_number(open_end)
    flag = entry["at_most" if side == "lower" else "at_least"]
    if not flag:
        return limit
    flags = rows.beside(flag)
    rows.blame(
        ~np.isin(flags, (0, 1)), "write 1 for a censored row and 0 otherwise", rows.sheet.column(flag.value, flag)
    )
    recorded = draft.add_part(Computed, flag, side, Role.CONSTANT, expression=Formula.of_number(open_end))
    given[recorded.text] = np.where(flags, rows.values, open_end)
    return combine("max(a, b)" if side == "lower" else "min(a, b)", a=limit, b=recorded)


def _correlation(draft: Draft, entry: Entry, rows: Rows) -> ErrorCorrelation:
    def require_normal(spec: Spec) -> None:
        if spec.of_type(Observation, [spec[str(entry.node)]])[0].distribution.name != "Normal":
            entry.fault("only normal errors that are neither censored nor truncated can be correlated")

    draft.later(entry, require_normal)  # an expert's distribution is not known before
    positions = np.column_stack([rows.beside(each) for each in entry["over"].one_or_more()])
    if not entry["share"] and len(np.unique(positions, axis=0)) < len(positions):
        raise entry["over"].fault(
            "two rows are at the same place, so their errors would be equal; add 'share', the part of the "
            "variance that is correlated"
        )
    return ErrorCorrelation(
        positions,
        entry["kernel"].value or "exponential",
        draft.fixed_or_learned(entry["lengthscale"], "lengthscale"),
        draft.fixed_or_learned(entry["share"], "share", within=(0, 1)) if entry["share"] else Formula.of_number(1),
    )


def _acceptance(draft: Draft, entry: Entry, role: Role) -> Evidence:
    unused = ("noise", "likelihood", "censored", "truncated", "correlation")
    entry.forbid(*unused, because="does not go with 'statistic' (to simulate noise, observe a chance node)")
    if not entry["threshold"]:
        raise entry.fault("'statistic' needs 'threshold', the largest value that is accepted", entry.key_location)
    fields = {"threshold": entry["threshold"].formula(), "cut": bool(entry["cut"].value)}
    if not entry["of"]:
        entry.forbid("data", "column", "weights", "at", because="needs 'of', the node that is compared with the data")
        given = {
            value.refer(name, value.key_location): np.array([draft.value_for(value.qualified(name), value)])
            for name, value in entry["given"].children()
        }
        fields |= {"simulated": entry["statistic"].formula(), "statistic": None, "given": given}
        return draft.add(Acceptance, entry, role, values=np.zeros(1), weights=np.ones(1), **fields)
    statistic = entry["statistic"].value
    if statistic not in STATISTICS:
        raise entry["statistic"].fault(f"unknown statistic '{statistic}'; {suggestion(statistic, STATISTICS)}")
    rows = Rows.read(draft, entry, None)
    weights = rows.beside(entry["weights"]) if entry["weights"] else np.ones(len(rows.values))
    if (weights < 0).any() or not weights.any():
        raise entry["weights"].fault("weights must be 0 or more, and not all 0")
    given = rows.given(draft, entry["given"])
    fields |= {"simulated": entry["of"].formula(), "statistic": statistic, "given": given}
    return draft.add(
        Acceptance,
        entry,
        role,
        values=rows.values,
        weights=weights / weights.sum(),
        at=rows.at(draft, entry["at"], given),
        **fields,
    )


def set_decisions(spec: Spec, entry: Entry, node: Evidence) -> None:
    """Data were collected under some setting of each decision above them."""
    given = dict(node.given)
    above = spec.of_type(Decision, spec.replayed_in_rows(node.inputs, given))
    for name, decision in {each.owner or each.name: each for each in above}.items():
        if decision.current is None:
            entry.fault(
                f"these data depend on the decision '{name}', so say what it was: add "
                + f"'given: {{{name}: COLUMN}}' here, or " * (entry.section == "observations")
                + "'current' to the decision",
                entry.key_location,
            )
        else:
            given[name] = np.full(len(node.values), decision.current)
    spec.nodes[node.name] = replace(spec[node.name], given=given)  # type: ignore[call-arg]


def _warn_of_unused_columns(draft: Draft, spec: Spec, entry: Entry, rows: Rows, node: Evidence) -> None:
    used = set(map(folded, rows.sheet.used))
    for above in spec.replayed_in_rows(node.inputs, node.given):
        if (
            above.role in (Role.CONSTANT, Role.DECISION)
            and not spec.dims[above.name]
            and rows.sheet.has(name := above.name.removeprefix(entry.scope.prefix))
            and folded(name) not in used
        ):
            advice = f"add 'given: {{{name}: {name}}}' if it holds each row's value"
            draft.warn(entry["data"], f"the column '{name}' is not used, though that node bears on it; {advice}")


def _check_values(spec: Spec, name: str, rows: Rows) -> None:
    """Refuse data that the model cannot produce."""
    node = spec[name]
    assert isinstance(node, Observation)
    known = spec.known_values(node.inputs, node.given, node.at)
    for message, wrong in node.distribution.complaints(known):
        if np.ndim(wrong):
            rows.blame(wrong, message)
    text = node.of_chance or node.distribution.name
    if node.distribution.discrete:
        rows.blame(node.values != np.round(node.values), f"{{value}} is not a whole number, so {text} cannot give it")
    lower, upper = node.distribution.support(known)
    rows.blame(node.values < lower, f"{{value}} is below what {text} can give; mend the value, or the distribution")
    rows.blame(node.values > upper, f"{{value}} is above what {text} can give; mend the value, or the distribution")
    if node.distribution.name in ("LogNormal", "Gamma", "InverseGamma", "Weibull", "Wald", "Beta", "LogitNormal"):
        at_end = (node.values == lower) | (node.values == upper)
        rows.blame(at_end, f"{text} never gives exactly {{value}}; treat it as censored, or use a hurdle distribution")
