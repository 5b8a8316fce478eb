"""Bring the record of a saved fit from each earlier format to the next."""

from copy import deepcopy

import numpy as np

from bayesnet.emulation.emulator import Emulator, Settings
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.inference.packing import pack


def from_format_1(record: dict) -> tuple[dict, np.ndarray]:
    """It held only each emulator's settings, beside the runs in the spec, and a stochastic emulator was the mean."""
    record, numbers = deepcopy(record), list[np.ndarray]()
    stored, record["emulators"] = record["emulators"], {}
    for name, entry in (record["spec"].get("emulators") or {}).items():
        entry.pop("stochastic", None)
        columns = {" ".join(header.casefold().split()): values for header, values in entry["runs"].items()} | entry[
            "runs"
        ]
        is_listed, surfaces = isinstance(entry["output"], list), []
        for output in entry["output"] if is_listed else [entry["output"]]:
            headers = [str(each) for each in (*entry["inputs"], output)]
            table = np.array(
                [columns.get(h) or columns[" ".join(h.casefold().split())] for h in headers], dtype=float
            ).T
            table, old = (
                np.unique(table[~np.isnan(table[:, -1])], axis=0),
                stored[f"{name}.{output}" if is_listed else name],
            )
            settings = Settings(
                old["lengthscales"],
                old["variance"],
                old["nugget"],
                roughness=old["nugget"] if old["nugget"] > 1e-9 and not old["nugget_is_noise"] else 0,
                kernel="matern52",
                trend="linear" if old["linear_trend"] else "constant",
                logged_inputs=[False] * len(entry["inputs"]),
            )
            surfaces.append(Emulator(table[:, :-1], table[:, -1], np.ones(len(table)), settings))
        record["emulators"][name] = pack(Surrogate(surfaces), numbers)
    return record, np.concatenate([[], *numbers])
