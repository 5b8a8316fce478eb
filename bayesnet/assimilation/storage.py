"""A filter as one netCDF file of numbers and JSON, written whole or not at all."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import xarray as xr

from bayesnet.assimilation.running import Record
from bayesnet.assimilation.scoring import Forecasts
from bayesnet.assimilation.setting import Method, Setting
from bayesnet.assimilation.space import StateSpace
from bayesnet.errors import BayesnetError
from bayesnet.files import staged
from bayesnet.records import arrays_in, record_in, variables_of
from bayesnet.spec import stored

FORMAT = 1
GROUP = "bayesnet_filter"


def write(setting: Setting, record: Record, path: Path) -> None:
    arrays = {"history": np.array(record.history), "health": np.array(record.health)}
    arrays |= {f"taken {name}": each for name, each in setting.taken.items()}
    arrays |= {f"{key} {name}": values for name, each in record.forecasts.items() for key, values in vars(each).items()}
    notes = stored.record_of(setting.space.spec, path.parent) | {
        "method": asdict(setting.method),
        "warnings": record.warnings,
        "forecasts": list(record.forecasts),
    }
    variables = variables_of(notes, arrays)
    with staged(path.parent) as scratch:
        xr.Dataset(variables, attrs={"format": FORMAT}).to_netcdf(scratch / path.name, group=GROUP, engine="h5netcdf")


def is_filter(path: Path) -> bool:
    import h5netcdf

    try:
        with h5netcdf.File(path) as file:
            return GROUP in file.groups
    except OSError:
        return False


def read(path: Path, code_folder: Path | None) -> tuple[Setting, Record]:
    if not is_filter(path):
        raise BayesnetError(
            f"{path}: "
            + ("this is not a saved filter, or it is damaged" if path.is_file() else "there is no such file")
        )
    saved = xr.load_dataset(path, group=GROUP, engine="h5netcdf")
    if saved.attrs["format"] > FORMAT:
        raise BayesnetError(f"{path}: this filter has format {saved.attrs['format']}, and needs a later bayesnet")
    notes = record_in(saved)
    arrays = arrays_in(saved, notes)
    space = StateSpace(stored.spec_of(notes, path, code_folder))
    method = Method(**notes["method"] | {"positive": tuple(notes["method"]["positive"])})
    forecasts = {
        name: Forecasts(*(arrays[f"{each.name} {name}"] for each in fields(Forecasts))) for name in notes["forecasts"]
    }
    setting = Setting(space, method, {each.name: arrays[f"taken {each.name}"] for each in space.decisions})
    return setting, Record(list(arrays["history"]), list(arrays["health"]), forecasts, notes["warnings"])
