"""The bootstrap's Lua filters: each file of `lua/`, with the part of the route that it needs.

They hold no key and no routing rule. What they do without the service is worked out here, by the
router's own functions.
"""

from __future__ import annotations

import json
import re
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from ...plan import PICKED_HEADER, REASON_HEADER, Reason, Reply, header_name
from ...route.router_conf import AUTO
from ...runtime.endpoints import list_models
from ..shared.support import FEEDBACK, MODELS
from ..shared.upstream import FORWARDED_HEADERS, RETURNED_HEADERS, Unsupported
from ..shared.walk import offline_plan, retries_status
from .contract import NAMESPACE, PROTOCOL_HEADER, RETRY_HEADER, ROUTE_HEADER
from .route import EMPTY_BODY, method_of

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ...route.plugin import PluginConf
    from ..shared.upstream import BodyChanges
    from .route import EnvoyRoute

_NO_TIER = ""  # the one tier of a route that has none
_UNSAFE = re.compile(rb"[^ -~]|['\\]")
_HEADERS = {"route_header": ROUTE_HEADER, "protocol_header": PROTOCOL_HEADER}


def attempt_path(place: int, protocol: str) -> str:
    """The inner listener's route to the instance at this place in the file."""
    return f"/instance/{place}/{protocol}"


def health_path(place: int) -> str:
    return f"/health/{place}"


def admit(route: EnvoyRoute) -> str:
    def endpoint(name: str) -> dict[str, Any]:
        method = method_of(name)
        wrong = _reply(Reply.error(405, "method_not_allowed", f"This path takes {method}."))
        return {"name": name, "method": method, "wrong_method": wrong | {"allow": method}}

    not_found = f"No such path. This route serves {', '.join(route.endpoints)}."
    not_json = "Send Content-Type: application/json."
    compressed = "Send the body without Content-Encoding: this gateway does not decompress."
    settings = {
        "namespace": NAMESPACE,
        "endpoints": {path: endpoint(name) for path, name in route.endpoints.items()},
        "not_found": _reply(Reply.error(404, "not_found", not_found)),
        "not_json": _reply(Reply.error(415, "unsupported_media_type", not_json)),
        "compressed": _reply(Reply.error(415, "unsupported_media_type", compressed)),
        "too_large": _reply(route.too_large),
        "max_body_bytes": route.conf.max_req_body_size,
        "tier_header": route.tier_header,
        "default_tier": route.conf.system_one_opts.default_tier or _NO_TIER,
        "models": {tier: _reply(list_models(route.router_conf, tier)) for tier in _tiers(route)},
        # Envoy matches no route without x-forwarded-proto.
        "forwarded": _set([*FORWARDED_HEADERS, "x-forwarded-proto"]),
    }
    return _script("admit", settings, "messages")


def plan(route: EnvoyRoute, health_cluster: str) -> str:
    endpoints = [name for name in dict.fromkeys(route.endpoints.values()) if name != MODELS]
    settings = {
        "namespace": NAMESPACE,
        "empty": _reply(EMPTY_BODY),
        "too_large": _reply(route.too_large),
        "max_body_bytes": route.conf.max_req_body_size,
        "offline": {
            tier: {endpoint: _offline(route, tier, endpoint) for endpoint in endpoints}
            for tier in _tiers(route)
        },
        "health_cluster": health_cluster,
        "health_paths": {
            header_name(instance.name): health_path(place)
            for place, instance in enumerate(route.conf.instances)
            if instance.checks
        },
    }
    return _script("plan", settings, "messages", "walk")


def retry(route: EnvoyRoute) -> str:
    settings = _HEADERS | {
        "namespace": NAMESPACE,
        "rules": retry_rules(route.conf),
        "retry_header": RETRY_HEADER,
        "debugging": route.conf.system_one_opts.debugging,
        "picked_header": PICKED_HEADER,
        "reason_header": REASON_HEADER,
        "offline_reason": Reason.RUNNER_UNAVAILABLE.value,
    }
    return _script("retry", settings, "walk")


def attempt(route: EnvoyRoute) -> str:
    """Raises Unsupported."""
    stream_ms = route.conf.max_stream_duration_ms
    read = {"stream": {"key": _json("stream")}} if stream_ms else {}
    refusal = Reply.error(400, "invalid_json", "The request body must be a JSON object.")
    settings = _HEADERS | {
        "targets": {
            header_name(name): {
                protocol: {
                    "path": attempt_path(place, protocol),
                    "changes": read | body_changes(name, target.body),
                }
                for protocol, target in targets.items()
            }
            for place, (name, targets) in enumerate(route.targets.items())
        },
        "max_stream_ms": stream_ms,
        "not_an_object": _reply(refusal),
        "returned": _set(name.lower() for name in (*RETURNED_HEADERS, "content-length")),
    }
    return _script("attempt", settings, "messages", "body")


def retry_rules(conf: PluginConf) -> dict[str, Any]:
    """For `may_retry` in walk.lua."""
    return {
        "statuses": _set(status for status in range(400, 600) if retries_status(conf, status)),
        "max_retries": conf.max_retries,
        "within_ms": conf.retry_on_failure_within_ms,
    }


def body_changes(instance: str, changes: BodyChanges) -> dict[str, Any]:
    """For `changed` in body.lua. Raises Unsupported."""

    def key(name: str) -> dict[str, Any]:
        if not name.isascii():
            raise Unsupported(f"instance {instance!r}: Envoy sets only ASCII fields, not {name!r}")
        return {"key": _json(name)}

    def merged(patch: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        return {
            name: key(name)
            | {"merge": _json(value), "force": changes.force}
            | ({"inner": merged(value)} if isinstance(value, dict) else {})
            for name, value in patch.items()
        }

    fields = merged(changes.merge)
    for name, value in changes.assign.items():
        fields.setdefault(name, key(name))["assign"] = _json(value)
    # An instance with no model of its own gets the client's, but `auto` is ours.
    fields.setdefault("model", key("model") | {"remove": _json(AUTO)})
    for name in changes.remove:
        fields[name] = key(name) | {"remove": True}
    return fields


def source(name: str) -> str:
    return (files(__package__) / "lua" / f"{name}.lua").read_text(encoding="utf-8")


def literal(value: object, indent: str = "") -> str:
    """Plain data as Lua, in ASCII. No text in it can end its quotes."""
    if isinstance(value, str):
        escaped = _UNSAFE.sub(lambda found: b"\\%03d" % ord(found[0]), value.encode())
        return f"'{escaped.decode()}'"
    if not isinstance(value, dict | list):
        return "nil" if value is None else json.dumps(value)
    deeper = indent + "  "
    if isinstance(value, dict):
        items = [f"[{literal(key)}] = {literal(each, deeper)}" for key, each in value.items()]
    else:
        items = [literal(each, deeper) for each in value]
    if sum(map(len, items)) < 80:
        return f"{{{', '.join(items)}}}"
    return "{\n" + "".join(f"{deeper}{item},\n" for item in items) + indent + "}"


def _script(name: str, settings: Mapping[str, Any], *modules: str) -> str:
    """The file as a chunk, called with its settings and then the modules that it uses."""
    arguments = [literal(settings), *(f"(function()\n{source(each)}end)()" for each in modules)]
    return f"local function filter(...)\n{source(name)}end\n\nfilter({', '.join(arguments)})\n"


def _offline(route: EnvoyRoute, tier: str, endpoint: str) -> dict[str, Any]:
    if endpoint == FEEDBACK:
        refusal = Reply.error(503, "runner_unavailable", "The ext_proc service did not answer.")
        return {"allowed": {}, "refusal": _reply(refusal)}
    offline = offline_plan(route.router_conf, tier, endpoint)
    names = offline.instances + offline.reserves
    refusal = Reply.error(400, "no_capable_instance", f"No instance speaks {endpoint}.")
    return {
        "instances": [header_name(name) for name in offline.instances],
        "reserves": [header_name(name) for name in offline.reserves],
        "spill": offline.spill,
        "allowed": _set(map(header_name, names)),
        "refusal": None if names else _reply(refusal),
    }


def _tiers(route: EnvoyRoute) -> list[str]:
    return [*route.conf.system_one_opts.tiers] or [_NO_TIER]


def _reply(reply: Reply) -> dict[str, str]:
    return {"status": str(reply.status), "body": _json(reply.body)}


def _set(members: Iterable[object]) -> dict[object, bool]:
    return dict.fromkeys(members, True)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
