"""Values as they are typed on a command line."""

import re
from typing import Any

from bayesnet.errors import BayesnetError


def assignments(texts: list[str]) -> dict[str, str]:
    if wrong := [text for text in texts if "=" not in text]:
        raise BayesnetError(f"'{wrong[0]}' should be NAME=VALUE")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def listed(text: str) -> list[str]:
    if re.search(r"\d,0\d\d", text):
        raise BayesnetError(f"'{text}': commas part the values, so write numbers without them")
    return [each.strip() for each in re.split(r",(?![^\[]*\])", text)]


def number(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _state(text: str) -> Any:
    """A whole number stays one, since an option may be a label that is spelt so."""
    return int(text) if re.fullmatch(r"-?(0|[1-9]\d*)", text) else number(text)


def option_of(text: str | None) -> dict[str, Any] | None:
    return {name: _state(value.strip()) for name, value in assignments(listed(text)).items()} if text else None
