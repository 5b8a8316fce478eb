"""Named arrays and a JSON record as the variables of a netCDF group, as saved fits and filters hold them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def variables_of(record: dict, arrays: Mapping[str, np.ndarray]) -> dict:
    """The arrays are numbered, since netCDF does not take every name. The record lists their names."""
    variables = {
        f"array_{i}": ([f"array_{i}_{axis}" for axis in range(a.ndim)], a) for i, a in enumerate(arrays.values())
    }
    text = json.dumps(record | {"arrays": list(arrays)})
    return variables | {"record": (["byte"], np.frombuffer(text.encode(), np.uint8))}


def record_in(group: Any) -> dict:
    return json.loads(group["record"].to_numpy().tobytes())


def arrays_in(group: Any, record: dict) -> dict[str, np.ndarray]:
    return {key: group[f"array_{index}"].to_numpy() for index, key in enumerate(record["arrays"])}
