"""The spelling of Envoy's configuration: typed extensions, durations, addresses and headers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping

Config = dict[str, Any]


def typed(kind: str, **fields: Any) -> Config:
    """`kind` is the message's name below `envoy.extensions`."""
    return {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **fields}


def extension(name: str, kind: str, **fields: Any) -> Config:
    return {"name": name, "typed_config": typed(kind, **fields)}


def lua_filter(name: str, script: str) -> Config:
    source = {"inline_string": script}
    return extension(f"system_one.{name}", "filters.http.lua.v3.Lua", default_source_code=source)


def duration(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.6f}".rstrip("0").rstrip(".") + "s"


def socket_address(host: str, port: int) -> Config:
    return {"socket_address": {"address": host, "port_value": port}}


def set_headers(headers: Mapping[str, str], action: str = "OVERWRITE_IF_EXISTS_OR_ADD") -> Any:
    # In a value, Envoy reads % as the start of a variable.
    return [
        {"header": {"key": name, "value": value.replace("%", "%%")}, "append_action": action}
        for name, value in headers.items()
    ]
