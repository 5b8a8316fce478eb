"""A spec as one YAML file, with its modules and the columns of data that it uses written out."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from bayesnet.spec.graph import Spec


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(each) for key, each in value.items()}
    return [_with_numbers(each) for each in value] if isinstance(value, list) else None if value != value else value


def as_yaml(spec: Spec, folder: Path | None) -> str:
    """`folder` is where the text will lie, from which any code and simulator runs must be found."""
    data = {key: each for key, each in spec.document.data.items() if key != "folder"}
    needs_files = spec.document.code_digests or any(each.design for each in spec.sources)
    if (
        folder
        and needs_files
        and (way := Path(os.path.relpath(spec.document.folder, folder.resolve())).as_posix()) != "."
    ):
        data["folder"] = way
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output, yaml.default_flow_style, yaml.width = False, None, 110  # type: ignore[assignment]
    yaml.dump(_with_numbers(data), text)
    return text.getvalue()
