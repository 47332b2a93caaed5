"""Whether an object is sound, as far as that can be told without APISIX."""

from __future__ import annotations

import copy
import re
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ..base import FieldPath, Problem, did_you_mean, problems
from ..plugin import PLUGIN, PluginConf
from ..schema import Schema, child, plugin_schema
from .variables import is_reference

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    Stock = Callable[[str], Schema]
    """A server's own schema for a kind of object or a plugin, which may be newer than ours."""

ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT, "minItems": 1}
_METHODS = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "PURGE"]
_COMMON: dict[str, Schema] = {
    "id": _TEXT,
    "name": _TEXT,
    "desc": _TEXT,
    "labels": {"type": "object", "additionalProperties": _TEXT},
    "plugins": {"type": "object"},
    "create_time": {},
    "update_time": {},
}
_SERVING: dict[str, Schema] = {
    "hosts": _TEXTS,
    "enable_websocket": {"type": "boolean"},
    "upstream": {"type": "object"},
    "upstream_id": {},
    "script": _TEXT,
}
_MATCHING: dict[str, Schema] = {
    **dict.fromkeys(("uri", "host", "remote_addr", "filter_func"), _TEXT),
    **dict.fromkeys(("uris", "remote_addrs"), _TEXTS),
    "methods": {"type": "array", "items": _TEXT | {"enum": _METHODS}},
    **{name: {} for name in ("service_id", "plugin_config_id", "script_id")},
    **{name: {"type": "integer"} for name in ("priority", "status")},
    "vars": {"type": "array"},
    "timeout": {"type": "object"},
}
FIELDS = {
    "routes": _COMMON | _SERVING | _MATCHING,
    "services": _COMMON | _SERVING,
    "plugin_configs": _COMMON,
}
_DESTINATIONS = {"plugins", "upstream", "upstream_id", "service_id", "script"}
_TYPES = {"string": str, "object": dict, "array": list, "boolean": bool, "integer": int}
_UNKNOWN = "Extra inputs are not permitted"
_OTHER_ALGORITHMS = {("semantic_opts",), ("balancer", "key")}
_LITERAL_REFERENCE = re.compile(r"\$(env|secret)://", re.IGNORECASE)


def object_problems(
    kind: str, value: dict[str, Any], stock: Stock | None = None
) -> Iterator[Problem]:
    fields = FIELDS[kind]
    for name, member in value.items():
        if name not in fields:
            if stock and name in stock(kind).get("properties", ()):
                continue
            hint = did_you_mean(name, [*fields, PLUGIN])
            yield Problem(
                (name,), "belongs under plugins" if name == PLUGIN else f"unknown field{hint}"
            )
        else:
            yield from _misfits(member, fields[name], (name,))
    if "id" not in value:
        yield Problem(("id",), "is required")
    for name in ("id", "service_id", "plugin_config_id", "upstream_id"):
        if name in value and not (ID.fullmatch(str(value[name])) and str(value[name]).strip(".")):
            yield Problem((name,), "takes 1 to 64 letters, digits, dots, hyphens and underscores")
    if kind == "routes" and ("uri" in value) == ("uris" in value):
        yield Problem((), "a route needs either uri or uris")
    if kind == "routes" and not value.keys() & _DESTINATIONS:
        yield Problem((), "a route needs plugins, even if only `plugins: {}`, or an upstream")
    for name, conf in plugins_of(value).items():
        if not isinstance(conf, dict):
            yield Problem(("plugins", name), "must be a mapping; write {} for no options")
        elif name != PLUGIN and "system_one_opts" in conf:
            yield Problem(("plugins", name), f"system_one_opts belongs to the plugin {PLUGIN}")


def _misfits(value: Any, schema: Schema, path: FieldPath) -> Iterator[Problem]:
    if "type" in schema and not isinstance(value, _TYPES[schema["type"]]):
        yield Problem(path, f"must be of type {schema['type']}")
    elif "enum" in schema and value not in schema["enum"]:
        yield Problem(path, f"must be one of {', '.join(schema['enum'])}")
    elif "minItems" in schema and not value:
        yield Problem(path, "must not be empty")
    elif inner := schema.get("items") or schema.get("additionalProperties"):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _misfits(member, inner, (*path, key))


def plugins_of(value: dict[str, Any]) -> dict[str, Any]:
    plugins = value.get("plugins")
    return plugins if isinstance(plugins, dict) else {}


def plugin_conf(block: Any, stock: Stock | None = None) -> PluginConf | list[Problem] | None:
    """None for a block with a stock algorithm, which is APISIX's to check."""
    if not isinstance(block, dict):
        return None
    balancer = block.get("balancer", {})
    algorithm = balancer.get("algorithm", "roundrobin") if isinstance(balancer, dict) else None
    is_stock = algorithm in ("roundrobin", "chash", "semantic") and "instances" in block
    keys = block.keys() - {"semantic_opts"}  # which is close enough to pass for a misspelling
    if is_stock and not any(did_you_mean(key, ["system_one_opts"]) for key in keys):
        return None
    try:
        return PluginConf.model_validate(block)
    except ValidationError as error:
        found = problems(error)
    if stock and (known := _without_newer(block, found, stock(PLUGIN))) != block:
        return _with_providers(plugin_conf(known), block)
    return list(dict.fromkeys(map(_reworded, found)))


def _without_newer(block: dict[str, Any], found: list[Problem], server: Schema) -> dict[str, Any]:
    """A copy without the stock fields and providers that only the server knows."""
    known = copy.deepcopy(block)
    for problem in found:
        is_provider = problem.path[::2] == ("instances", "provider")
        if not (is_provider or problem.message == _UNKNOWN) or problem.path in _OTHER_ALGORITHMS:
            continue
        *above, name = problem.path
        holder: Any = known
        schema = server
        for key in above:
            holder, schema = holder[key], child(schema, key)
        field = schema.get("properties", {}).get(name)
        if field is None or above[:1] == ["system_one_opts"] or name not in holder:
            continue
        if not is_provider:
            del holder[name]
        elif holder["provider"] in field.get("enum", ()):
            holder["provider"] = "openai-compatible"
    return known


def _with_providers(
    conf: PluginConf | list[Problem] | None, block: dict[str, Any]
) -> PluginConf | list[Problem] | None:
    if not isinstance(conf, PluginConf):
        return conf
    instances = [
        instance.model_copy(update={"provider": written["provider"]})
        for instance, written in zip(conf.instances, block["instances"], strict=True)
    ]
    return conf.model_copy(update={"instances": instances})


def _reworded(problem: Problem) -> Problem:
    path, message = problem.path, problem.message
    if path[:1] == ("fallback_strategy",):  # pydantic reports each branch of the union
        return Problem(path[:1], "takes a list of http_429, http_5xx and rate_limiting")
    if message == "Field required":
        return Problem(path, "is required")
    if message == _UNKNOWN:
        schema = plugin_schema()
        for key in path[:-1]:
            schema = child(schema, key)
        hint = did_you_mean(str(path[-1]), schema.get("properties", ()))
        return Problem(path, f"unknown field{hint}")
    if message.startswith("String should match pattern '^https?"):
        return Problem(path, "must be an http:// or https:// URL")
    message = re.sub(r" or instance of \w+", "", message).replace("valid dictionary", "mapping")
    return Problem(path, re.sub(r"^(Input|String|List) should", "should", message))


def unusable_instances(value: dict[str, Any], conf: PluginConf) -> Iterator[Problem]:
    if all(path.endswith("/converse") for path in value.get("uris") or [value.get("uri", "")]):
        return
    for index, instance in enumerate(conf.instances):
        if instance.provider == "bedrock":
            yield Problem(
                ("plugins", PLUGIN, "instances", index, "provider"),
                "a bedrock instance cannot serve chat completions, Responses or Anthropic"
                " messages, since APISIX sends it only /converse requests. Use provider"
                " openai-compatible with Bedrock's OpenAI endpoint",
            )


def stale_grades(conf: PluginConf) -> Iterator[Problem]:
    """Instances that were added, renamed or made replicas after `quality` was learned."""
    options = conf.system_one_opts
    group_of = {name: key for key, group in options.groups.items() for name in group.instances}
    kinds = {
        each.name: (group_of.get(each.name), each.description.strip()) for each in conf.instances
    }
    for policy in (options, *options.variants):
        if policy.quality is None:
            continue
        graded = [each.name for each in policy.quality.instances if each.name in kinds]
        for index, (name, kind) in enumerate(kinds.items()):
            place = ("plugins", PLUGIN, "instances", index)
            alike = [other for other in graded if kinds[other] == kind]
            if not alike:
                yield Problem(
                    place,
                    f"{name} has no grades in `quality`, so it stands last. Grade and tune again"
                    " to let it compete",
                )
            elif name in alike[:-1]:
                yield Problem(
                    (*place, "description"),
                    f"is also that of {alike[-1]}, so the two count as replicas and the grades of"
                    f" {name} are ignored. Give each its own description",
                )


def warnings(value: Any, path: FieldPath = ()) -> Iterator[Problem]:
    """What is valid, and most likely not meant."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("description", "examples"):
                yield from warnings(member, (*path, key))
    elif not isinstance(value, str):
        return
    elif _LITERAL_REFERENCE.search(value) and not is_reference(value):
        yield Problem(
            path,
            "APISIX resolves $ENV:// and $secret:// only as a whole value, and will send this one"
            " as it is written. Put all of it, `Bearer ` too, in the variable",
        )
    elif path[-2:] == ("override", "endpoint") and value.rstrip("/").endswith("/v1"):
        yield Problem(
            path, "requests will go to /v1 itself. Give the scheme and host alone, or the full path"
        )
    elif "auth" in path and value.strip() in ("", "Bearer"):
        yield Problem(path, "holds no key; is its variable empty?")
