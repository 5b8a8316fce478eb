"""A JSON Schema of the language, for completion and checks in editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from bayesnet.spec import schema
from bayesnet.spec.sections import SECTIONS


def json_schema() -> dict[str, Any]:
    models: dict[str, Any] = {name: each.schema for name, each in SECTIONS.items()}
    models |= {"modules": schema.Module, "coords": schema.Coordinate}
    definitions = models_json_schema(
        [(each, "validation") for each in dict.fromkeys([*models.values(), schema.Settings])]
    )[1]["$defs"]
    whole = definitions.pop("Settings")
    for section, model in models.items():
        forms = [{"$ref": f"#/$defs/{model.__name__}"}]
        if short := getattr(model, "short_form", None):
            bare = definitions[model.__name__]["properties"][short]
            forms.append({"allOf": [bare, {"not": {"type": ["object", "null"]}}]})  # type: ignore[dict-item]
        forms += [{"type": "array"}] * (section == "coords")
        whole["properties"][section] = {"type": ["object", "null"], "additionalProperties": {"anyOf": forms}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **whole,
        "title": "A bayesnet spec",
        "$defs": definitions,
    }
