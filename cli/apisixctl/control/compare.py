"""What differs between an object in a file and on the server. It does no I/O.

A field that only one side has is a difference, unless its value is the default in the server's
schema. So a field that was removed from the file is reported, as is one added on the server.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from apisix_system_one.route.files.checks import FIELDS
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.schema import Schema, plugin_schema

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from apisix_system_one.route.base import FieldPath

ABSENT: Any = object()

_ROUTE_DEFAULTS = {"properties": {"status": {"default": 1}, "priority": {"default": 0}}}
_STOCK_DEFAULTS = {"properties": {"balancer": {"properties": {"hash_on": {"default": "vars"}}}}}


class Change(NamedTuple):
    path: FieldPath
    live: Any
    wanted: Any
    """Either may be ABSENT."""


def changes(
    kind: str,
    wanted: dict[str, Any],
    live: dict[str, Any],
    object_schema: Schema,
    schema_of_plugin: Callable[[str], Schema],
) -> list[Change]:
    def own_fields(value: dict[str, Any]) -> dict[str, Any]:
        skipped = ("id", "plugins", "create_time", "update_time")
        known = FIELDS[kind].keys() | object_schema.get("properties", {}).keys()
        return {k: v for k, v in value.items() if k in known and k not in skipped}

    found = list(_walk((), own_fields(live), own_fields(wanted), [object_schema, _ROUTE_DEFAULTS]))
    old, new = live.get("plugins") or {}, wanted.get("plugins") or {}
    for name in {**new, **old}:
        if name not in old or name not in new:
            found.append(Change(("plugins", name), old.get(name, ABSENT), new.get(name, ABSENT)))
        elif list(_walk((), old[name], new[name], [])):
            schemas = [schema_of_plugin(name)]
            if name == PLUGIN and "system_one_opts" in new[name]:
                schemas += [plugin_schema(), _STOCK_DEFAULTS]
            found += _walk(("plugins", name), old[name], new[name], schemas)
    return found


def is_learned(path: FieldPath) -> bool:
    """Whether this is a block that `tune` wrote, which changes only as a whole."""
    holders = ("system_one_opts",), ("system_one_opts", "variants")
    above = tuple(key for key in path[2:-1] if isinstance(key, str))
    return path[-1:] == ("quality",) and above in holders


def _walk(path: FieldPath, live: Any, wanted: Any, schemas: list[Schema]) -> Iterator[Change]:
    if live is ABSENT or wanted is ABSENT:
        if not _is_default(wanted if live is ABSENT else live, schemas):
            yield Change(path, live, wanted)
    elif is_learned(path):
        if any(_walk((), live, wanted, schemas)):
            yield Change(path, live, wanted)
    elif isinstance(live, dict) and isinstance(wanted, dict):
        for key in {**wanted, **live}:
            members = live.get(key, ABSENT), wanted.get(key, ABSENT)
            yield from _walk((*path, key), *members, _inside(schemas, key))
    elif isinstance(live, list) and isinstance(wanted, list):
        for index, members in enumerate(zip(live, wanted, strict=False)):
            yield from _walk((*path, index), *members, _inside(schemas, index))
        yield from (Change((*path, i), live[i], ABSENT) for i in range(len(wanted), len(live)))
        yield from (Change((*path, i), ABSENT, wanted[i]) for i in range(len(live), len(wanted)))
    elif not _same(live, wanted):
        yield Change(path, live, wanted)


def _same(one: Any, other: Any) -> bool:
    if type(one) in (int, float) and type(other) in (int, float):
        return math.isclose(one, other, rel_tol=1e-13)  # APISIX stores 14 digits
    if one in ({}, []):
        return other in ({}, [])  # Lua has one empty table
    return type(one) is type(other) and bool(one == other)


def _is_default(value: Any, schemas: list[Schema]) -> bool:
    if any("default" in each and _same(value, each["default"]) for each in _branches(schemas)):
        return True
    return (
        isinstance(value, dict)
        and any("properties" in each for each in _branches(schemas))
        and all(_is_default(each, _inside(schemas, key)) for key, each in value.items())
    )


def _inside(schemas: list[Schema], key: str | int) -> list[Schema]:
    found = (
        each.get("items") if isinstance(key, int) else (each.get("properties") or {}).get(key)
        for each in _branches(schemas)
    )
    return [each for each in found if isinstance(each, dict)]


def _branches(schemas: list[Any]) -> Iterator[Schema]:
    """The schemas, and those that apply to the same value under some condition."""
    for schema in schemas:
        if isinstance(schema, dict):
            yield schema
            yield from _branches([schema.get("then"), schema.get("else")])
            yield from _branches(list((schema.get("dependencies") or {}).values()))
            for keyword in ("allOf", "anyOf", "oneOf"):
                yield from _branches(schema.get(keyword) or [])
