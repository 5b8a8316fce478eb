"""A spec inside a saved file: with its data, and with the hashes by which its Python files are found again."""

import os
from pathlib import Path

from bayesnet.spec.document import document_of
from bayesnet.spec.graph import Spec
from bayesnet.spec.reading import read_spec


def record_of(spec: Spec, final_folder: Path) -> dict:
    """`final_folder` is where the file will lie."""
    document, there = spec.document, final_folder.resolve()
    folder = os.path.relpath(document.folder, there) if document.folder.drive == there.drive else str(document.folder)
    return {
        "spec": document.data,
        "spec_warnings": spec.warnings,
        "code": document.code_digests,
        "code_folder": folder if document.code_digests else ".",
        "inputs": document.input_digests,
        "interfaces": document.interfaces,
    }


def spec_of(record: dict, path: Path, code_folder: Path | None) -> Spec:
    document = document_of(record["spec"], (code_folder or path.parent / record["code_folder"]).resolve(), str(path))
    document.code_digests, document.is_stored = record["code"], True
    document.input_digests, document.interfaces = record.get("inputs", {}), record.get("interfaces", {})
    spec = read_spec(document)
    spec.warnings = record["spec_warnings"]
    return spec
