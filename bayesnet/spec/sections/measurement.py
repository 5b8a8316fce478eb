"""What observations and studies share: how a row is measured, and which nodes it may set."""

from bayesnet.spec.distribution import Distribution
from bayesnet.spec.draft import Draft, prefixes
from bayesnet.spec.entry import Abandoned, Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Node, Random, Role


def read_likelihood(
    draft: Draft, entry: Entry, own: dict[str, Formula] | None = None
) -> tuple[Distribution, Random | None]:
    """The distribution of one row, and the chance node that it belongs to if that is seen without error."""
    if entry.exactly_one("of", "likelihood") == "likelihood":
        entry.forbid("noise", because="goes with 'of', not with 'likelihood'")
        return entry["likelihood"].distribution(own), None
    of = entry["of"].formula()
    if entry["noise"]:
        return Distribution.of("Normal", mu=of, sigma=draft.fixed_or_learned(entry["noise"], "noise")), None
    node = draft.nodes.get(of.bare_name or "")
    if isinstance(node, Random) and node.role is Role.CHANCE:
        return node.distribution, node
    if (
        node is None
        and of.bare_name
        and (
            draft.is_abandoned(of.bare_name) or not {*prefixes(of.bare_name)} & {*draft.declared, *draft.unread_modules}
        )
    ):
        raise Abandoned
    raise entry["of"].fault(
        f"'{of.text}' is not a chance node, so say how well it is measured: add 'noise', or use 'likelihood'"
    )


def check_given(spec: Spec, entry: Entry, node: Node) -> None:
    """A given node that cannot reach the rows is a mistake that would otherwise pass in silence."""
    reaching = {each.name for each in spec.replayed_in_rows(node.inputs)}
    above = {each.name for each in spec.upstream(node.inputs)}
    in_rows = [each for each in map(spec.__getitem__, reaching) if each.role is not Role.PARAMETER]
    in_rows += map(spec.__getitem__, filter(None, [getattr(node, "of_chance", None)]))
    for key, at in entry["given"].children():
        name = entry.qualified(key)
        if key == entry["of"].value and not entry["noise"]:
            at.fault(f"'{name}' is what is observed, so it cannot be given too", at.key_location)
        elif reason := spec.reason_not_to_set(name, () if spec.document.is_stored else in_rows):
            at.fault(reason, at.key_location)
        elif name in above - reaching:
            at.fault(
                f"'{name}' reaches these rows only through a parameter, which has one value for all of them; "
                "make that parameter a chance node or a submodel",
                at.key_location,
            )
        elif name not in above:
            at.fault(f"these rows do not depend on '{name}', so setting it does nothing; remove it", at.key_location)
