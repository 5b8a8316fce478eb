"""A fit as one netCDF file: ArviZ's groups, and beside them all that is needed to answer new questions.

Only numbers and JSON are stored, so opening a file runs no code.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import xarray as xr

from bayesnet.compiler.posterior import Posterior, Sites
from bayesnet.compiler.replay import Model
from bayesnet.errors import BayesnetError
from bayesnet.files import PathLike
from bayesnet.inference.calibration import Calibration, PartRecord
from bayesnet.inference.migrations import from_format_1
from bayesnet.inference.packing import pack, unpack
from bayesnet.records import arrays_in, record_in, variables_of
from bayesnet.spec import stored

FORMAT = 2
_GROUP = "bayesnet"


def write(calibration: Calibration, idata: xr.DataTree, decisions: dict, path: Path, final_folder: Path) -> None:
    """`final_folder` is where the file will lie. A user's Python files are found again from there."""
    spec, posterior = calibration.model.declared, calibration.posterior
    arrays = {f"values {name}": values for name, values in posterior.values.items()}
    for name, sites in posterior.sites.items():
        arrays |= {f"inputs {name}": sites.inputs, f"sites {name}": sites.values}
    arrays |= {f"stats {name}": values for name, values in calibration.stats.items()}
    numbers: list[np.ndarray] = []
    record = stored.record_of(spec, final_folder) | {
        "emulators": {name: pack(each, numbers) for name, each in calibration.model.surrogates.items()},
        "seed": calibration.seed,
        "chains": posterior.chains,
        "draws": posterior.draws,
        "frozen": sorted(posterior.frozen),
        "parts": [asdict(each) for each in calibration.records],
        "notes": calibration.notes,
        "warnings": calibration.warnings,
        "versions": calibration.versions,
        "decisions": decisions,
    }
    variables = variables_of(record, arrays) | {"emulators": (["number"], np.concatenate([[], *numbers]))}
    tree = idata.copy()
    tree[_GROUP] = xr.DataTree(xr.Dataset(variables, attrs={"format": FORMAT}))
    for node in tree.subtree:
        group = node.to_dataset(inherit=False)
        # Coordinates go first, or each is detached from every variable before it, in quadratic time.
        group[[*group.coords, *group.data_vars]].to_netcdf(
            path, "w" if node.is_root else "a", group=node.path, engine="h5netcdf"
        )


def fit_file(path: PathLike) -> Path:
    return Path(path, "fit.nc") if Path(path).is_dir() else Path(path)


def read_record(path: Path) -> tuple[dict, xr.DataTree]:
    if not path.is_file():
        raise BayesnetError(f"{path}: there is no such file")
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False, decode_timedelta=False) as opened:
            tree = opened.load()
        saved = tree[_GROUP]
    except (OSError, KeyError, ValueError):
        raise BayesnetError(f"{path}: this is not a saved fit, or it is damaged") from None
    if saved.attrs["format"] > FORMAT:
        raise BayesnetError(f"{path}: this fit has format {saved.attrs['format']}, and needs a later bayesnet")
    return record_in(saved), tree


def read(path: Path, code_folder: Path | None) -> tuple[Calibration, xr.DataTree]:
    record, tree = read_record(path)
    saved = tree[_GROUP]
    record, numbers = from_format_1(record) if saved.attrs["format"] == 1 else (record, saved["emulators"].to_numpy())
    arrays: dict[str, dict[str, np.ndarray]] = {kind: {} for kind in ("values", "inputs", "sites", "stats")}
    for key, values in arrays_in(saved, record).items():
        kind, name = key.split(" ", 1)
        arrays[kind][name] = values

    spec = stored.spec_of(record, path, code_folder)
    model = Model.of(spec, {name: unpack(each, numbers) for name, each in record["emulators"].items()})
    sites = {name: Sites(arrays["inputs"][name], values) for name, values in arrays["sites"].items()}
    posterior = Posterior(record["chains"], record["draws"], arrays["values"], sites, frozenset(record["frozen"]))
    parts = [PartRecord(**each) for each in record["parts"]]
    calibration = Calibration(
        model, record["seed"], posterior, parts, arrays["stats"], record["notes"], record["warnings"]
    )
    calibration.versions = record["versions"]
    calibration.note_state_probabilities()
    return calibration, tree.drop_nodes(_GROUP)
