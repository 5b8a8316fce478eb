"""Whether two choices differ, from the words in which a saved fit records them."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

_SLIGHT = 0.01  # of a value on a range, and of the range
_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?"
_THRESHOLD = re.compile(rf"((?<=≤ ){_NUMBER}(?=\)| and )|(?<=[( ]){_NUMBER}(?= ≤))")
_VALUE = re.compile(rf"((?:^|(?<=; )){_NUMBER})")  # alone, or ahead of the labels that it is chosen at


def _apart(pattern: re.Pattern, text: str) -> tuple[list[str], list[Decimal]]:
    """The words of a saved choice, and the numbers between them."""
    parts = pattern.split(text)
    return parts[::2], [Decimal(each.replace(",", "")) for each in parts[1::2]]


def same_rules(before: list[str], after: list[str]) -> bool:
    """Thresholds may differ by ten in their last digit, which is at most a twentieth of the sd of what is observed."""
    old, new = (sorted(_apart(_THRESHOLD, rule) for rule in rules) for rules in (before, after))
    return [words for words, _ in old] == [words for words, _ in new] and all(
        abs(a - b) <= Decimal(10).scaleb(min(int(each.as_tuple().exponent) for each in (a, b)))
        for (_, first), (_, second) in zip(old, new, strict=True)
        for a, b in zip(first, second, strict=True)
    )


def spans_of(spec: dict, prefix: str = "") -> Iterator[tuple[str, float]]:
    """Each decision that is a range, and its width where its ends are plain numbers."""
    for name, each in (spec.get("decisions") or {}).items():
        if isinstance(each, dict) and (ends := each.get("range")):
            yield prefix + name, ends[1] - ends[0] if all(isinstance(end, int | float) for end in ends) else math.inf
    for name, module in (spec.get("modules") or {}).items():
        if isinstance(module, dict) and isinstance(module.get("spec"), dict):
            yield from spans_of(module["spec"], f"{prefix}{name}.")


def _same_value(before: str, after: str, span: float) -> bool:
    (old_words, old), (new_words, new) = _apart(_VALUE, before), _apart(_VALUE, after)
    return old_words == new_words and all(
        abs(a - b) <= _SLIGHT * min(span, float(max(abs(a), abs(b)))) for a, b in zip(old, new, strict=True)
    )


def _first_stage(choice: dict) -> dict[str, str]:
    """With no first decision, the words of a choice are rules of its policy."""
    if any(rule in choice["choice"] for rule in choice.get("rules", ())):
        return {}
    parts = re.split(r"(?:^|, )([\w.]+) = ", choice["choice"])
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def differ(a: dict, b: dict, spans: dict[str, float], is_resampled: bool) -> bool:
    """Values on a range and the thresholds of a policy are estimates, which no two runs give alike."""
    old, new = _first_stage(a), _first_stage(b)
    by_label = {each.partition("[")[0] for each in a["values"]}  # their words follow the order of the labels
    moved = [name for name in old | new if old.get(name) != new.get(name) and name not in by_label]
    if a["values"] != b["values"] or old.keys() != new.keys() or any(name not in spans for name in moved):
        return True
    if is_resampled and abs(a["expected"] - b["expected"]) <= 3.5 * math.hypot(a["se"], b["se"]):
        return False
    return not (
        all(_same_value(old[name], new[name], spans[name]) for name in moved)
        and same_rules(a.get("rules", []), b.get("rules", []))
    )
