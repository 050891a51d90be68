"""Tool arguments as clients can take them: flat schemas out, and loosely typed values in."""

import json
from contextlib import suppress
from typing import Any

from athena.model.input import Input

Schema = dict[str, Any]

_KEPT = ("type", "enum", "description", "required")


def flat_schema(model: type[Input]) -> Schema:
    """One type for each property, and no anyOf, $ref or default: clients drop or reject those."""
    schema = model.model_json_schema()
    return _flatten(schema, schema.get("$defs", {}), described=False)


def coerce(value: Any, schema: Schema) -> Any:
    """Undo what clients do to values: lists, objects and null sent as strings, and one item sent without its list."""
    kind = schema["type"]
    if isinstance(value, str) and kind != "string":
        with suppress(ValueError, RecursionError):
            value = json.loads(value.strip() or "null")
    if kind == "array" and isinstance(value, str):
        return [value]
    if kind == "object" and isinstance(value, dict) and (known := schema.get("properties")):
        required = schema.get("required", ())
        given = {name: item for name, item in value.items() if item != "" or name in required or name not in known}
        return {name: coerce(item, known[name]) if name in known else item for name, item in given.items()}
    return value


def _flatten(schema: Schema, definitions: Schema, *, described: bool = True) -> Schema:
    if "anyOf" in schema:
        schema = next(option for option in schema["anyOf"] if option.get("type") != "null") | schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | {"description": None} | schema
    flat = {key: schema[key] for key in _KEPT if schema.get(key) and (described or key != "description")}
    if "properties" in schema:
        flat["properties"] = {name: _flatten(each, definitions) for name, each in schema["properties"].items()}
    if "items" in schema:
        flat["items"] = _flatten(schema["items"], definitions)
    return flat
