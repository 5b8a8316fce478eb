"""Learn every node's name, section and states, through all modules and with any overrides in place."""

import keyword
from contextlib import suppress
from dataclasses import replace

from bayesnet.errors import suggestion
from bayesnet.spec import schema
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Abandoned, Entry, describe
from bayesnet.spec.parser import NUMBERS
from bayesnet.spec.sections import SECTIONS, coords, dynamics, modules
from bayesnet.spec.sections.branches import read_states

_RESERVED = {"chain": "ArviZ", "draw": "ArviZ", **dict.fromkeys(NUMBERS, "the formula language")}
_KEPT_IN_AN_OVERRIDE = ("description", "unit", "dims")
_REPLACEABLE = ("constants", "parameters", "chances", "submodels", "decisions")
_KEYS_OF_AN_UNKNOWN = {"distribution", "range", "states", "probs", "draws", "quantiles", "experts", "mean", "sd"}


def declare(draft: Draft, root: Entry) -> None:
    _declare_spec(draft, root)
    dynamics.declare_time(draft)
    settings = dict(root["set"].children()) if isinstance(root["set"].value, dict) else {}
    scenarios = root["scenarios"].value if isinstance(root["scenarios"].value, dict) else {}
    if isinstance(name := root["scenario"].value, str):
        if name not in scenarios:
            root["scenario"].fault(f"there is no scenario '{name}'; {suggestion(name, scenarios)}")
        elif isinstance(scenarios[name], dict):
            for key in settings.keys() & scenarios[name].keys():
                draft.warn(settings[key], f"'{key}' is set, which takes the place of its value in the scenario {name}")
            settings = dict(root["scenarios"][name].children()) | settings
    for name, definition in settings.items():
        with suppress(Abandoned):
            _override(draft, str(name), definition, is_wired=False)
    for name, entry in draft.declared.items():
        if name not in draft.abandoned and (states := entry["states"] or entry["options"]):
            try:
                draft.states[name] = read_states(states)
            except Abandoned:
                draft.abandoned.add(name)


def _declare_spec(draft: Draft, root: Entry) -> None:
    mappings = ("coords", "modules", *SECTIONS)
    known = [*schema.Settings.model_fields, *mappings]
    for key, section in root.children():
        if key not in known:
            section.fault(f"unknown section '{key}'; {suggestion(key, known)}", section.key_location)
            names = section.value if isinstance(section.value, dict) else ()
            draft.abandoned.update(root.qualified(str(name)) for name in names)
        elif key in mappings and section and not isinstance(section.value, dict):
            section.fault(f"'{key}' holds a 'name: definition' on each line, but this is {describe(section.value)}")
    with suppress(Abandoned):
        replace(root, value={k: v for k, v in root.value.items() if k in schema.Settings.model_fields}).validate(
            schema.Settings
        )
        draft.roots.append(root)
    # Coordinates first, since they belong to no module; and modules last, since a spec's coordinates hold in them.
    for key in sorted(
        (key for key in root.value if key in mappings), key=lambda key: (key != "coords", key == "modules")
    ):
        for name, entry in root[key].children() if isinstance(root[key].value, dict) else ():
            full = str(name) if key == "coords" else root.scope.prefix + str(name)
            try:
                _declare_name(draft, replace(entry, node=full, section=key), str(name))
            except Abandoned:
                draft.abandoned.add(full)


def _declare_name(draft: Draft, entry: Entry, own_name: str) -> None:
    name = str(entry.node)
    if entry.section == "coords" and name in draft.coords:
        coords.check_agrees(draft, entry)
        return
    if (
        other := draft.declared.get(name)
        or draft.others.get(name)
        or (own_name in draft.coords and draft.others[own_name])
    ):
        entry.fault(f"this name is also used under {other.section}; rename one", entry.key_location)
        return
    (draft.declared if entry.section in SECTIONS else draft.others)[name] = entry
    if own_name in _RESERVED or keyword.iskeyword(own_name):
        raise entry.fault(
            f"{_RESERVED.get(own_name, 'Python')} reserves this name; try {own_name}_", entry.key_location
        )
    if not own_name.isidentifier():
        raise entry.fault("a name is letters, digits and _, and cannot start with a digit", entry.key_location)
    if entry.section == "coords":
        coords.declare(draft, entry)
    elif entry.section == "modules":
        _declare_module(draft, entry.long_form(schema.Module))
    else:
        draft.declared[name] = entry.long_form(SECTIONS[entry.section].schema)


def _declare_module(draft: Draft, entry: Entry) -> None:
    if (root := modules.open_module(draft, entry)) is None:
        return
    _declare_spec(draft, root)
    for key, source in entry["inputs"].children():
        with suppress(Abandoned):
            name = source.value if isinstance(entry["inputs"].value, list) else key
            _override(draft, f"{entry.node}.{name}", source, is_wired=True)


def _override(draft: Draft, name: str, definition: Entry, is_wired: bool) -> None:
    """The new definition is read where it was written, and keeps the node's name, words and dimensions."""
    if name not in draft.declared:
        if draft.is_abandoned(name):
            return
        local = name.rpartition(".")[2] if is_wired else name
        prefix = name.removesuffix(local)
        others = [
            each.removeprefix(prefix)
            for each, old in draft.declared.items()
            if each.startswith(prefix) and old.section in _REPLACEABLE
        ]
        raise definition.fault(
            f"there is no node '{local}' to set; {suggestion(local, others)}", definition.key_location
        )
    old = draft.declared[name]
    if old.section not in _REPLACEABLE:
        raise definition.fault(f"'{name}' is among the {old.section}, which cannot be set", definition.key_location)
    if name in draft.abandoned:
        return
    keys = definition.value.keys() if isinstance(definition.value, dict) else set()
    is_uncertain = definition.holds_distribution() or bool(keys & _KEYS_OF_AN_UNKNOWN)
    if is_wired and not is_uncertain:
        section = "submodels"
    elif old.section == "decisions":
        section = "decisions"
        definition = (
            definition if isinstance(definition.value, list | dict) else replace(definition, value=[definition.value])
        )
    elif is_uncertain:
        section = "chances" if old.section == "chances" else "parameters"
    else:
        section = "submodels" if old.section == "submodels" else "constants"
    if section == "constants" and keys and not keys & schema.Constant.model_fields.keys():  # a value for each label
        definition = replace(definition, value={"value": definition.value})
    if section == "constants" and (old["states"] or old["options"]) and isinstance(definition.value, str | bool):
        definition = replace(
            definition, value=repr(definition.value) if definition.value in old["states"].value else definition.value
        )
    new = replace(definition, node=name, section=section).long_form(SECTIONS[section].schema)
    kept = (
        *_KEPT_IN_AN_OVERRIDE,
        *(("observes", "current") if section == "decisions" else ()),
        *(("states", "by") if "probs" in keys else ()),
    )
    new.value.update({key: old[key].value for key in kept if old[key] and not new[key]})
    if states := old["states"] or old["options"]:  # so that tables can still branch on it
        draft.states[name] = read_states(states)
    draft.declared[name] = new
    draft.overridden[name] = old
    if is_wired:
        draft.wired.add(name)
