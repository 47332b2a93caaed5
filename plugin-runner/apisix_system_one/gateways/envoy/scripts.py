"""The bootstrap's Lua filters: each file of `lua/`, with the part of the route that it needs.

They hold no key. What they do without the service is worked out here and in restrictions.py, by
the router's own functions.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from ...conversation.shapes import (
    ALLOWANCES,
    CALL_STAND_INS,
    SEALED,
    SEALED_LISTS,
    SIGNED,
    UNSIGNED,
)
from ...plan import PICKED_HEADER, REASON_HEADER, RULES_HEADER, SESSION_HEADERS, Reason, header_name
from ...policy.pinning import UNKNOWN_MODEL
from ...route.router_conf import AUTO, RESPONSES
from ...runtime.endpoints import list_models
from ..shared import limits, parameters, sealed
from ..shared.errors import error
from ..shared.paths import COUNT_TOKENS, MODELS, RESPONSE_ID, STORED, STORED_QUERY
from ..shared.upstream import FORWARDED_HEADERS, RETURNED_HEADERS
from ..shared.verdict import HOLDER_STATUSES
from ..shared.walk import retries_status
from . import contract
from .chunks import as_json, as_reply, as_set, literal, script, source
from .restrictions import NO_TIER
from .route import BODILESS, EMPTY_BODY, OUT_OF_STEP

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ...route.plugin import PluginConf
    from ..shared.paths import Endpoint
    from ..shared.upstream import BodyChanges, Target
    from .route import EnvoyRoute

__all__ = [
    "BELOW",
    "admit",
    "attempt",
    "attempt_path",
    "body_changes",
    "health_path",
    "literal",
    "plan",
    "retry",
    "retry_rules",
    "sealed_shapes",
    "source",
]

BELOW = "below"  # in place of a protocol: the paths below an instance's Responses path

_HEADERS = contract.ATTEMPT_HEADERS | {
    "retry": contract.RETRY_HEADER,
    "fault": contract.FAULT_HEADER,
    "cause": contract.CAUSE_HEADER,
}


def attempt_path(place: int, protocol: str) -> str:
    """The inner listener's route to the instance at this place in the file."""
    return f"/instance/{place}/{protocol}"


def health_path(place: int) -> str:
    return f"/health/{place}"


def admit(route: EnvoyRoute) -> str:
    options = route.conf.system_one_opts
    served = {path: each for path, each in route.paths.served.items() if route.methods_of(each)}
    not_found = f"No such path. This route serves {', '.join(served)}."
    not_json = "Send Content-Type: application/json."
    compressed = "Send the body without Content-Encoding: this gateway does not decompress."
    variable_headers = as_set(route.inputs.variable_headers.values())
    settings = {
        "namespace": contract.NAMESPACE,
        "bodiless_header": contract.BODILESS_HEADER,
        "endpoints": {
            path: _endpoint(route, match.endpoint) | {"id": match.id or None}
            for path in served
            if "{id}" not in path and (match := route.paths.match(path))
        },
        "patterns": [
            _endpoint(route, each) | {"pattern": _pattern(path, each)}
            for path, each in served.items()
            if "{id}" in path
        ],
        "stored_query": as_set(STORED_QUERY),
        "not_found": as_reply(error("not_found", not_found)),
        "not_json": as_reply(error("unsupported_media_type", not_json)),
        "compressed": as_reply(error("unsupported_media_type", compressed)),
        "too_large": as_reply(route.too_large),
        "unknown_model": as_reply(UNKNOWN_MODEL),
        "max_body_bytes": route.conf.max_req_body_size,
        "tier_header": route.tier_header,
        "default_tier": options.default_tier or NO_TIER,
        "models": {tier: _models(route, tier) for tier in options.tiers or [NO_TIER]},
        "read_headers": dict.fromkeys(SESSION_HEADERS, False) | variable_headers,
        "rules": route.restrictions.rule_tables(),
        "restrictions": sorted(route.restrictions.digests),
        # Envoy matches no route without x-forwarded-proto.
        "forwarded": as_set([*FORWARDED_HEADERS, "x-forwarded-proto"]),
    }
    return script("admit", settings, "messages", "offline")


def plan(route: EnvoyRoute, health_cluster: str) -> str:
    settings = {
        "namespace": contract.NAMESPACE,
        "bodiless": as_set(BODILESS),
        "stored_protocol": RESPONSES,
        "empty": as_reply(EMPTY_BODY),
        "too_large": as_reply(route.too_large),
        "no_service": as_reply(error("runner_unavailable", "The ext_proc service did not answer.")),
        "out_of_step": as_reply(OUT_OF_STEP),
        "max_body_bytes": route.conf.max_req_body_size,
        "limits": {"depth": limits.MAX_DEPTH, "values": limits.MAX_VALUES},
        "too_complex": {
            "depth": as_reply(error("too_complex", limits.TOO_DEEP)),
            "values": as_reply(error("too_complex", limits.TOO_MANY)),
        },
        "offline": route.restrictions.tables(),
        "debugging": route.conf.system_one_opts.debugging,
        "reason_header": REASON_HEADER,
        "rules_header": RULES_HEADER,
        "offline_reason": Reason.RUNNER_UNAVAILABLE.value,
        "health_cluster": health_cluster,
        "health_paths": {
            header_name(instance.name): health_path(place)
            for place, instance in enumerate(route.conf.instances)
            if instance.checks
        },
    }
    return script("plan", settings, "messages", "json", "offline", "walk")


def retry(route: EnvoyRoute) -> str:
    settings = {
        "namespace": contract.NAMESPACE,
        "headers": _HEADERS,
        "rules": retry_rules(route.conf),
        "windows": {
            header_name(each.name): each.capabilities.context_window
            for each in route.conf.instances
        },
        "debugging": route.conf.system_one_opts.debugging,
        "picked_header": PICKED_HEADER,
    }
    return script("retry", settings, "walk")


def attempt(route: EnvoyRoute) -> str:
    refusal = error("invalid_json", "The request body must be a JSON object.")
    settings = {
        "namespace": contract.NAMESPACE,
        "headers": _HEADERS,
        "targets": {
            header_name(name): _targets(place, name, targets)
            for place, (name, targets) in enumerate(route.targets.items())
        },
        "shapes": sealed_shapes(),
        "max_stream_ms": route.conf.max_stream_duration_ms,
        "first_token_ms": route.conf.system_one_opts.first_token_timeout or None,
        "not_an_object": as_reply(refusal),
        "returned": as_set(name.lower() for name in (*RETURNED_HEADERS, "content-length")),
    }
    return script("attempt", settings, "messages", "body", "sealed")


def retry_rules(conf: PluginConf) -> dict[str, Any]:
    """For `may_retry` in walk.lua."""
    return {
        "statuses": as_set(status for status in range(400, 600) if retries_status(conf, status)),
        "holder_statuses": as_set(HOLDER_STATUSES),
        "max_retries": conf.max_retries,
        "within_ms": conf.retry_on_failure_within_ms,
    }


def body_changes(instance: str, changes: BodyChanges) -> dict[str, Any]:
    """For `changed` in body.lua. They do not depend on the instance's name."""

    def merged(patch: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        return {
            name: {"key": as_json(name), "merge": as_json(value), "force": changes.force}
            | ({"inner": merged(value)} if isinstance(value, dict) else {})
            for name, value in patch.items()
        }

    def field(name: str) -> dict[str, Any]:
        return fields.setdefault(name, {"key": as_json(name)})

    fields = merged(changes.merge)
    for name, value in changes.assign.items():
        field(name)["assign"] = as_json(value)
    if "model" not in fields:  # the instance gets the client's, but `auto` is ours
        field("model")["remove"] = as_json(AUTO)
    for name in changes.remove:
        field(name)["remove"] = True
    for name in changes.drop:
        field(name)["drop"] = True
    for old, new in changes.rename.items():
        field(old)
        field(new).setdefault("replaces", []).append(old)
    if (ceiling := changes.ceiling) is not None:
        for name in ALLOWANCES:
            field(name)["ceiling"] = as_json(ceiling)
        # What the rule makes of a budget that is too large.
        body: dict[str, Any] = {"max_tokens": ceiling, "thinking": {"budget_tokens": ceiling}}
        parameters.lower(body, ceiling)
        budget = as_json(body["thinking"]["budget_tokens"]) if "thinking" in body else None
        field("thinking")["fit"] = {"ceiling": ceiling, "budget": budget}
    return fields


def sealed_shapes() -> dict[str, Any]:
    """For sealed.lua."""
    return {
        "histories": _keys(sealed.HISTORIES),
        "fields": _keys(
            ["type", "role", "id", *SEALED.values(), *SEALED_LISTS, *SIGNED, *sealed.SUBSTANCE]
        ),
        "sealed": SEALED,
        "lists": [*SEALED_LISTS],
        "signed": [
            {"name": name, "paths": [[*path] for path in paths]} for name, paths in SIGNED.items()
        ],
        "unsigned": UNSIGNED,
        "call_stand_ins": {name: as_json(value) for name, value in CALL_STAND_INS.items()},
        "substance": [*sealed.SUBSTANCE],
        "needs_id": as_set(sealed.NEEDS_ID),
    }


def _keys(names: Iterable[str]) -> dict[str, Any]:
    return {name: {"key": as_json(name)} for name in names}


def _targets(place: int, name: str, targets: Mapping[str, Target]) -> dict[str, Any]:
    def shaped(path: str, target: Target) -> dict[str, Any]:
        changes = _keys(["stream"]) | body_changes(name, target.body)
        return {"path": attempt_path(place, path), "changes": changes}

    found = {protocol: shaped(protocol, target) for protocol, target in targets.items()}
    if target := targets.get(RESPONSES):
        found[RESPONSES]["below"] = shaped(BELOW, target.below(""))
        # An instance's own query is written by its route, and the client's follows it.
        mark = "&" if target.url.query else "?"
        found[STORED] = {"path": attempt_path(place, BELOW), "query_mark": mark}
    return found


def _endpoint(route: EnvoyRoute, endpoint: Endpoint) -> dict[str, Any]:
    methods = route.methods_of(endpoint)
    wrong = error("method_not_allowed", f"This path takes {' or '.join(methods)}.")
    return {
        "kind": endpoint.kind,
        "tail": endpoint.tail or None,
        "methods": as_set(methods),
        "wrong_method": as_reply(wrong) | {"allow": ", ".join(methods)},
        "has_body": endpoint.kind not in BODILESS,
        "is_for_any_service": endpoint.kind != COUNT_TOKENS,
    }


def _pattern(path: str, endpoint: Endpoint) -> str:
    """A Lua pattern that captures the path's id. RESPONSE_ID means the same in Lua."""
    parts = (re.sub(r"[][^$()%.*+?-]", r"%\g<0>", part) for part in path.split("{id}"))
    return "^" + ("(.+)" if endpoint.kind == MODELS else f"({RESPONSE_ID})").join(parts) + "$"


def _models(route: EnvoyRoute, tier: str) -> dict[str, Any]:
    listed = list_models(route.router_conf, tier)
    each = {entry["id"]: as_reply(listed._replace(body=entry)) for entry in listed.body["data"]}
    return {"all": as_reply(listed), "each": each}
