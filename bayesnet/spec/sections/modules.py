"""Modules: a spec inside another, or a hand-written PyMC model."""

import os
from dataclasses import replace
from pathlib import Path

from bayesnet.errors import SpecError
from bayesnet.spec.document import Document
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.graph import Module, Spec
from bayesnet.spec.nodes import Evidence, Role
from bayesnet.spec.yaml_file import read_document

DEEPEST, MOST_USES = 16, 1_000


def _uses(draft: Draft, entry: Entry, data: object, folder: Path, above: tuple[Path, ...]) -> int:
    """How many modules a spec holds in all. Each file is read once, so a few that multiply are refused at once."""
    if len(above) > DEEPEST:
        raise entry.fault(f"modules are nested more than {DEEPEST} deep")
    listed = data.get("modules") if isinstance(data, dict) else None
    count = 0
    for module in listed.values() if isinstance(listed, dict) else ():
        inner = module.get("spec") if isinstance(module, dict) else module
        if isinstance(inner, str) and inner.isprintable() and (path := (folder / inner).resolve()).is_file():
            if path in above:
                raise entry.fault(f"a module cannot hold itself: {' -> '.join(each.name for each in (*above, path))}")
            if path not in draft.module_sizes:
                draft.module_sizes[path] = _uses(draft, entry, _read(entry, path).data, path.parent, (*above, path))
            count += draft.module_sizes[path]
        elif isinstance(inner, dict):
            count += _uses(
                draft, entry, inner, folder / str(inner.get("folder", "")), (*above, Path(f"spec {len(above)}"))
            )
        count += 1
    if count > MOST_USES:
        raise entry.fault(f"this holds {count:,} modules in all, and the limit is {MOST_USES:,}")
    return count


def _read(entry: Entry, path: Path) -> Document:
    try:
        return read_document(path)
    except SpecError as error:
        entry.document.faults += error.faults
        raise Abandoned from None


def open_module(draft: Draft, entry: Entry) -> Entry | None:
    """The root of a module's spec. A PyMC model has none."""
    name, outer = str(entry.node), entry.document
    draft.modules[name] = Module(name, entry["description"].value, bool(entry["cut"].value))
    if entry["cut"].value:
        draft.later_for_all(lambda spec: _check_cut(spec, entry))
    if entry.exactly_one("spec", "pymc") == "pymc":
        draft.pymc_modules.append(entry)
        return None
    source = entry["spec"]
    if not entry.scope.prefix:
        _uses(draft, source, {"modules": {name: source.value}}, outer.folder, ())
    if isinstance(source.value, dict):
        document = outer.within(source.keys, source.value)
    else:
        if not source.value.isprintable() or not (outer.folder / source.value).is_file():
            raise source.fault(f"there is no file '{source.value}'; paths are relative to the spec")
        document = outer.adopt(
            _read(source, Path(outer.name).parent / source.value if outer.lines else outer.folder / source.value),
            source.value,
        )
        if not isinstance(document.data, dict):
            raise source.fault(f"'{source.value}' is {describe(document.data)}, not a spec")
        # A saved fit holds the module whole.
        document.data["folder"] = Path(os.path.relpath(document.folder, outer.folder)).as_posix()
        entry.value["spec"] = document.data
        entry.replace_with(entry.value)
    return Entry(document, (), document.data, scope=replace(entry.scope, prefix=f"{name}."))


def _check_cut(spec: Spec, entry: Entry) -> None:
    own = spec.unknowns_in(str(entry.node))
    outside = [each for each in spec.of_type(Evidence) if not each.name.startswith(f"{entry.node}.")]
    if not any(own & spec.informed_by(each) for each in outside):
        spec.warnings.append(
            f"{entry['cut'].location}: {entry.node}: no data outside this module bear on it, so its cut does nothing"
        )


def warn_of_rewired_data(draft: Draft, spec: Spec) -> None:
    """A module's data were gathered under its own constants, whatever is wired in their place."""
    for node in spec.of_type(Evidence):
        for above in spec.replayed_in_rows(node.inputs, node.given):
            old = draft.overridden.get(above.name) if above.name in draft.wired else None
            if not (old and old.section == "constants" and node.name.startswith(old.scope.prefix)):
                continue
            if not any(each.role is Role.PARAMETER for each in spec.upstream([above.name])):
                draft.warn(
                    draft.declared.get(node.name, old),
                    f"these data are now read with '{above.name}' as it is wired from outside; if they were gathered "
                    f"under the module's own value, add 'given: {{{old.own_name}: {old['value'].value or 'COLUMN'}}}'",
                )
