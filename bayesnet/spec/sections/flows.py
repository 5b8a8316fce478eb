"""The flows of a dynamic model. Smooths, delays and triggers are written out as stocks and plain flows."""

from dataclasses import replace

from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.formula import Formula
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Block
from bayesnet.spec.parser import combine, not_negative
from bayesnet.spec.sections.computed import read_expression
from bayesnet.spec.sections.coords import read_dims
from bayesnet.spec.system import STEP, Flow, Member, Stock

_MOST_STEPS_DELAYED = 2_000


def read(draft: Draft, entry: Entry, name: str, block: Entry) -> dict[str, Member]:
    form = entry.exactly_one("formula", "table", "python", "lookup", "smooth", "delay", "trigger")
    if form != "trigger":
        entry.forbid("for", "until", because="goes only with 'trigger'")
    if form not in ("smooth", "delay"):
        entry.forbid("time", "order", "initial", because="goes only with 'smooth' or 'delay'")
    elif not entry["time"]:
        raise entry.fault(f"add 'time', the mean length of this {form}", entry.key_location)
    if form == "trigger":
        return _trigger(draft, entry, name)
    if form in ("smooth", "delay"):
        return (_fixed_delay if entry["order"].value == "fixed" else _chain)(draft, entry, name, form, block)
    return {name: Flow(read_expression(draft, entry, form), read_dims(draft, entry))}


def _chain(draft: Draft, entry: Entry, name: str, form: str, block: Entry) -> dict[str, Member]:
    """A smooth follows its input. A delay holds material, which is conserved even where the time varies."""
    order, inflow, time = entry["order"].value or 1, entry[form].formula(), entry["time"].formula()
    first = entry["initial"].formula() if entry["initial"] else inflow
    stay, members = combine(f"time / {order}", time=not_negative(time)), dict[str, Member]()
    for stage in range(1, order + 1):
        key = f"{name}.stage_{stage}"
        terms = {"inflow": inflow, "level": Formula.of_name(key), "stay": stay, "first": first}
        initial, rate, outflow = (
            ("first", "(inflow - level) / stay", "level")
            if form == "smooth"
            else ("first * stay", "inflow - level / stay", "level / stay")
        )
        members[key] = Stock(combine(initial, **terms), combine(rate, **terms), read_dims(draft, entry))
        inflow = combine(outflow, **terms)

    def check(spec: Spec) -> None:
        step, each = block["time"]["step"].value, spec.settle(combine(f"time / {order}", time=time))
        if each is not None and each < step * (1 - 1e-9):
            entry["time"].fault(
                f"each stage of this {form} lasts {each:g}, which is less than a step; shorten the step, or lower "
                "the order"
            )

    draft.later(entry, check)
    return members | {name: Flow(inflow)}


def _fixed_delay(draft: Draft, entry: Entry, name: str, form: str, block: Entry) -> dict[str, Member]:
    source, time, step = entry[form].formula(), entry["time"].formula(), block["time"]["step"].value

    def set_lag(spec: Spec) -> None:
        lag, owner = spec.settle(time), spec[str(block.node)]
        if lag is None or not 0.5 < lag / step <= _MOST_STEPS_DELAYED or abs(lag / step - round(lag / step)) > 1e-6:
            raise entry["time"].fault(
                f"a fixed delay is a constant, and a whole number of steps of {step:g}, up to "
                f"{_MOST_STEPS_DELAYED:,} of them; for any other, give a high 'order'"
            )
        assert isinstance(owner, Block)
        owner.system.members[name] = replace(owner.system.members[name], lag=lag)  # type: ignore[arg-type]
        spec.build_in(name, [time])

    draft.later(entry, set_lag)
    first = entry["initial"].formula() if entry["initial"] else source
    return {name: Stock(first, source, read_dims(draft, entry), is_rate=False)}


def _trigger(draft: Draft, entry: Entry, name: str) -> dict[str, Member]:
    """1 from the first step that starts with the condition met, and met for long enough, until it is released."""
    terms = {key: entry[key].formula() if entry[key] else Formula.of_number(0) for key in ("for", "until")}
    terms = {"met": entry["trigger"].formula(), "wait": terms["for"], "released": terms["until"]}
    terms |= {"since": Formula.of_name(f"{name}.since"), "was": Formula.of_name(f"{name}.was")}
    terms["step"], off, dims = Formula.of_name(STEP), Formula.of_number(0), read_dims(draft, entry)
    return {
        f"{name}.since": Stock(off, combine("since + step if met else 0", **terms), dims, is_rate=False),
        f"{name}.was": Stock(off, Formula.of_name(name), dims, is_rate=False),
        name: Flow(combine("not released and (was or met and since + step / 1e6 >= wait)", **terms), is_held=True),
    }


def definition(entry: Entry, member: Member) -> str:
    if entry.keys[-2] == "stocks":
        assert isinstance(member, Stock)
        change = f"{'changes by' if member.is_rate else 'becomes'} {member.change.text}"
        noise = f", with noise {entry['noise'].value}" if member.noise else ""
        return f"starts at {member.expression.text}, and {change}{noise}"
    keys = [key for key in ("smooth", "delay", "trigger", "time", "order", "for", "until") if entry[key]]
    return ", ".join(f"{key} {entry[key].value}" for key in keys) or member.expression.text
