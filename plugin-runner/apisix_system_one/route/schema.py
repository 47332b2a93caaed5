"""The route's model as JSON Schema: for the file reader, for the overlay and for editors."""

from __future__ import annotations

from functools import cache
from typing import Any

from .plugin import PLUGIN, PluginConf
from .router_conf import Routable

Schema = dict[str, Any]

KINDS = ("routes", "services", "plugin_configs")
"""The APISIX objects that can carry the plugin."""

_STOCK_INSTANCE_FIELDS = {"name", "weight"}
_VARIABLE: Schema = {"type": "string", "pattern": r"\$\{\{.+\}\}"}


@cache
def plugin_schema() -> Schema:
    """Without `$ref`s or unions with null, since APISIX's errors name no field inside them."""
    schema = PluginConf.model_json_schema()
    return _inlined(schema, schema["$defs"])


def child(schema: Schema, key: str | int) -> Schema:
    """The schema of one member of a value; empty where nothing is known of it."""
    if key == PLUGIN:
        return plugin_schema()
    if isinstance(key, int):
        found = schema.get("items")
    else:
        found = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
    return found if isinstance(found, dict) else {}


def overlay_schema() -> Schema:
    """What the overlay adds to the stock schema. Defaults stay out, so that none is stored."""
    fields = _without(plugin_schema(), {"default", "description"})["properties"]
    instance = fields["instances"]["items"]["properties"]
    added = [name for name in Routable.model_fields if name not in _STOCK_INSTANCE_FIELDS]
    return {
        "options": fields["system_one_opts"],
        "instance": {
            "type": "object",
            "properties": {name: instance[name] for name in added},
            "required": ["description"],
        },
        "default_timeout": child(child(plugin_schema(), "system_one_opts"), "timeout")["default"],
    }


def file_schema() -> Schema:
    """A whole route file, in which any scalar may be a variable."""
    balancer = {"required": ["algorithm"], "properties": {"algorithm": {"const": "system_one"}}}
    is_ours = [
        {"required": ["system_one_opts"]},
        {"required": ["balancer"], "properties": {"balancer": balancer}},
    ]
    plugins = {
        "type": "object",
        "properties": {PLUGIN: {"if": {"anyOf": is_ours}, "then": {"$ref": "#/$defs/plugin"}}},
    }
    holders = {"type": "array", "items": {"type": "object", "properties": {"plugins": plugins}}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "apisix-system-one route file",
        "type": "object",
        "properties": {
            PLUGIN: {"$ref": "#/$defs/plugin"},
            "plugins": plugins,
            **dict.fromkeys(KINDS, holders),
        },
        "$defs": {"plugin": _as_written(plugin_schema())},
    }


def _members(schema: Schema, change: Any) -> Schema:
    """A copy with `change` applied to each schema directly inside."""
    changed = dict(schema)
    for keyword in ("items", "additionalProperties", "propertyNames"):
        if isinstance(schema.get(keyword), dict):
            changed[keyword] = change(schema[keyword])
    if "anyOf" in schema:
        changed["anyOf"] = [change(each) for each in schema["anyOf"]]
    if "properties" in schema:
        changed["properties"] = {name: change(each) for name, each in schema["properties"].items()}
    return changed


def _inlined(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    schema = {key: value for key, value in schema.items() if key not in ("title", "$defs")}
    if schema.get("default", 0) is None or isinstance(schema.get("default"), dict):
        del schema["default"]
    choices = [each for each in schema.pop("anyOf", ()) if each != {"type": "null"}]
    if len(choices) == 1:
        return _inlined(choices[0] | schema, definitions)
    if choices:
        schema["anyOf"] = choices
    if reference := schema.pop("$ref", None):
        return _inlined(definitions[reference.rpartition("/")[2]] | schema, definitions)
    return _members(schema, lambda each: _inlined(each, definitions))


def _without(schema: Schema, keywords: set[str]) -> Schema:
    kept = {key: value for key, value in schema.items() if key not in keywords}
    return _members(kept, lambda each: _without(each, keywords))


def _as_written(schema: Schema) -> Schema:
    if schema.get("anyOf", [schema])[0].get("type") in ("string", "number", "integer", "boolean"):
        notes = {key: schema[key] for key in ("description", "default") if key in schema}
        return notes | {"anyOf": [_without(schema, set(notes)), _VARIABLE]}
    schema = _members(schema, _as_written)
    if schema.get("additionalProperties") is False:
        schema["patternProperties"] = {"^x-": {}}
    return schema
