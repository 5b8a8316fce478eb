"""Fitted emulators as JSON and one array of numbers, and back."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bayesnet.emulation.basis import Basis
from bayesnet.emulation.emulator import Emulator, Settings
from bayesnet.emulation.scatter import Internal
from bayesnet.emulation.surrogate import Surrogate

_KINDS = {each.__name__: each for each in (Surrogate, Emulator, Settings, Basis, Internal)}


def pack(surrogate: Surrogate, numbers: list[np.ndarray]) -> dict:
    """Its arrays are added to `numbers`, whose pieces are to be stored end to end."""
    starts: dict[int, int] = {}

    def packed(value: Any) -> Any:
        if is_dataclass(value):
            return {
                "kind": type(value).__name__,
                **{each.name: packed(getattr(value, each.name)) for each in fields(value)},
            }
        if isinstance(value, np.ndarray):
            if id(value) not in starts:
                starts[id(value)] = sum(map(len, numbers))
                numbers.append(value.ravel())
            return {"kind": "array", "start": starts[id(value)], "shape": value.shape}
        return [packed(each) for each in value] if isinstance(value, list) else value

    return packed(surrogate)


def unpack(data: Any, numbers: np.ndarray) -> Any:
    if not isinstance(data, dict):
        return [unpack(each, numbers) for each in data] if isinstance(data, list) else data
    if data["kind"] == "array":
        return numbers[data["start"] :][: int(np.prod(data["shape"]))].reshape(data["shape"])
    return _KINDS[data["kind"]](**{key: unpack(each, numbers) for key, each in data.items() if key != "kind"})
