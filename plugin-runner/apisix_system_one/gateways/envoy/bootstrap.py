"""A whole Envoy configuration for one route.

    client ─▶ listener `system_one`: admit.lua, ext_proc, plan.lua, router
                 │ once for each attempt, through retry.lua
                 ▼
              internal listener `attempt`: ext_proc as the judge, attempt.lua, router ─▶ instance

The outer router holds the client's request and retries it unchanged. Only the inner one knows an
instance's address and keys, and it starts from that request each time, so nothing of one attempt
can reach the next.
"""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from ...plan import header_name
from ...route.files import RouteFileError
from ...route.router_conf import RESPONSES
from ..shared.errors import error
from ..shared.limits import CLIENT_TIMEOUT
from ..shared.upstream import USER_AGENT, Unsupported
from ..shared.verdict import HOLD_BYTES, HOLD_SECONDS
from . import clusters, scripts
from .contract import ATTEMPT_HEADERS, BODILESS_HEADER, JUDGED_HEADER, NAMESPACE, RETRY_HEADER
from .route import EnvoyRoute
from .secrets import Secrets
from .xds import Config, duration, extension, lua_filter, set_headers, socket_address, typed

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Reply
    from ...route.files import RouteObject
    from ..shared.upstream import Target

_SERVICE, _ATTEMPT, _HEALTH = "ext_proc", "attempt", "health"
_EXT_PROC, _JUDGE = "envoy.filters.http.ext_proc", "system_one.judge"
_LOOPBACK = "127.0.0.1"
_INNER_HEADERS = (*ATTEMPT_HEADERS.values(), BODILESS_HEADER)
_NEVER = "0s"
_MAX_CONNECTIONS = 50_000
_HAS_FLAG: Config = {"response_flag_filter": {}}  # true of Envoy's failures, not of the judge's
_FAILURE_LINE = (
    "%START_TIME% %ROUTE_NAME% failed: %RESPONSE_CODE% %RESPONSE_CODE_DETAILS%"
    " after %DURATION% ms\n"
)


def bootstrap(
    route: RouteObject,
    *,
    host: str,
    port: int,
    ext_proc: tuple[str, int],
    admin_port: int,
    show_secrets: bool,
) -> Config:
    """Raises RouteFileError for what Envoy cannot express."""
    host = _LOOPBACK if host == "localhost" else host
    if not clusters.is_ip(host):
        raise RouteFileError(f"--host {host}: Envoy listens on an IP address, not on a name")
    if port == admin_port != 0:
        raise RouteFileError(f"--port and --admin-port are both {port}")
    try:
        served = EnvoyRoute(route)
        _check_expressible(served)
        resources = _resources(served, socket_address(host, port), ext_proc, Secrets(show_secrets))
    except Unsupported as lack:
        raise RouteFileError(f"{route.where}: {lack}".removeprefix(": ")) from None
    return {
        "admin": {"address": socket_address(_LOOPBACK, admin_port)},
        "bootstrap_extensions": [
            extension(
                "envoy.bootstrap.internal_listener",
                "bootstrap.internal_listener.v3.InternalListener",
            )
        ],
        "overload_manager": {
            "resource_monitors": [
                extension(
                    "envoy.resource_monitors.global_downstream_max_connections",
                    "resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig",
                    max_active_downstream_connections=_MAX_CONNECTIONS,
                )
            ]
        },
        "static_resources": resources,
    }


def _check_expressible(route: EnvoyRoute) -> None:
    fallback = route.router_conf.fallback
    for name, tier in route.conf.system_one_opts.tiers.items():
        if fallback not in tier.instances:
            raise Unsupported(
                f"system_one_opts.tiers.{name} lacks the fallback {fallback!r}, which Envoy uses"
                " when the service is down. Add it to the tier, or choose a fallback that is in"
                " every tier"
            )
    if route.conf.max_response_bytes is not None:
        raise Unsupported("max_response_bytes: Envoy cannot limit the size of a response")


def _resources(
    route: EnvoyRoute, address: Config, ext_proc: tuple[str, int], secrets: Secrets
) -> Config:
    conf = route.conf
    found = [
        clusters.service(_SERVICE, *ext_proc, conf.system_one_opts.timeout),
        clusters.internal(_ATTEMPT, _ATTEMPT, lua_filter("retry", scripts.retry(route))),
    ]
    routes, health_filters = [], []
    for place, instance in enumerate(conf.instances):
        name = f"{place}_{re.sub(r'[^A-Za-z0-9-]+', '_', instance.name)}"
        targets = route.targets[instance.name]
        url = next(iter(targets.values())).url
        found.append(clusters.instance(f"instance_{name}", url, conf))
        where = f"instance {instance.name!r}: auth.header"
        for protocol, target in targets.items():
            forward = _forward(f"instance_{name}", target, conf.timeout, secrets, where)
            forward["name"] = f"instance {header_name(instance.name)}"
            exact = {"match": {"path": scripts.attempt_path(place, protocol)}}
            rewrite = {"prefix_rewrite": secrets.path(target.url)}
            routes.append(forward | exact | {"route": forward["route"] | rewrite})
            if protocol == RESPONSES:
                routes.append(_below(forward, place, secrets.path(target.url)))
        if instance.checks:
            found.append(clusters.health_check(f"check_{name}", url, instance, secrets))
            health_filters.append(_health_filter(scripts.health_path(place), f"check_{name}"))
    listeners = [_front(route, address), _attempts(route, routes)]
    if health_filters:
        found.append(clusters.internal(_HEALTH, _HEALTH))
        listeners.append(_internal(_HEALTH, _manager(_HEALTH, health_filters, {"routes": []})))
    return {"listeners": listeners, "clusters": found}


def _front(route: EnvoyRoute, address: Config) -> Config:
    conf = route.conf
    # The timeout is for each message, so a request is one message: its body, with metadata.
    modes = {"request_header_mode": "SKIP", "request_body_mode": "BUFFERED"}
    processor = _processor(_EXT_PROC, conf.system_one_opts.timeout, modes, allow_mode_override=True)
    filters = [
        lua_filter("admit", scripts.admit(route)),
        processor,
        lua_filter("plan", scripts.plan(route, _HEALTH)),
    ]
    retry_policy = {
        "retry_on": "retriable-headers",
        "retriable_headers": [{"name": RETRY_HEADER, "present_match": True}],
        "num_retries": len(conf.instances) - 1,
        "retry_back_off": {"base_interval": "0.001s", "max_interval": "0.001s"},
    }
    forward = {"cluster": _ATTEMPT, "timeout": _NEVER, "retry_policy": retry_policy}
    bodiless = {"overrides": {"processing_mode": modes | {"request_header_mode": "SEND"}}}
    routes = [
        {
            "match": {"prefix": "/", "headers": [{"name": BODILESS_HEADER, "present_match": True}]},
            "route": forward,
            "typed_per_filter_config": {
                _EXT_PROC: typed("filters.http.ext_proc.v3.ExtProcPerRoute", **bodiless)
            },
        },
        {"match": {"prefix": "/"}, "route": forward},
    ]
    # The longest silence of a request that is well: its plan, and then each attempt times out.
    attempt_ms = conf.timeout + _hold_ms(route)
    silence_ms = 2 * (conf.system_one_opts.timeout + attempt_ms * len(conf.instances))
    # Envoy goes on past a Lua filter that fails, so this must not rest on one.
    unrouted = extension(
        "envoy.http.early_header_mutation.header_mutation",
        "http.early_header_mutation.header_mutation.v3.HeaderMutation",
        mutations=[{"remove": name} for name in _INNER_HEADERS],
    )
    manager = _manager(
        NAMESPACE,
        filters,
        {"routes": routes},
        early_header_mutation_extensions=[unrouted],
        request_headers_timeout=duration(CLIENT_TIMEOUT * 1000),
        stream_idle_timeout=duration(max(silence_ms, CLIENT_TIMEOUT * 1000)),
        local_reply_config=_as_json({413: route.too_large}),
        access_log=[_log_of_breaks()],
    )
    return {
        "name": NAMESPACE,
        "address": address,
        "enable_reuse_port": False,  # a second Envoy on this port should fail, not take a share
        "per_connection_buffer_limit_bytes": conf.max_req_body_size,
        "filter_chains": [{"filters": [manager]}],
    }


def _log_of_breaks() -> Config:
    """Tells the service of an answer that began well and was broken off; see breaks.py."""
    common = {
        "log_name": NAMESPACE,
        "grpc_service": {"envoy_grpc": {"cluster_name": _SERVICE}},
        "buffer_size_bytes": 0,
    }
    log = extension(
        "envoy.access_loggers.http_grpc",
        "access_loggers.grpc.v3.HttpGrpcAccessLogConfig",
        common_config=common,
    )
    by_instance = {"response_flag_filter": {"flags": ["UC", "UR", "UPE"]}}
    return log | {"filter": _all_of(by_instance, _status_filter("EQ", 200))}


def _processor(name: str, timeout_ms: int, modes: Config, **fields: Any) -> Config:
    return extension(
        name,
        "filters.http.ext_proc.v3.ExternalProcessor",
        grpc_service={"envoy_grpc": {"cluster_name": _SERVICE}},
        failure_mode_allow=True,
        message_timeout=duration(timeout_ms),
        processing_mode=modes,
        metadata_options={
            "forwarding_namespaces": {"untyped": [NAMESPACE]},
            "receiving_namespaces": {"untyped": [NAMESPACE]},
        },
        **fields,
    )


def _hold_ms(route: EnvoyRoute) -> int:
    """The longest that the judge may keep an answer back."""
    options = route.conf.system_one_opts
    return max(HOLD_SECONDS * 1000, options.first_token_timeout or 0) + options.timeout


def _attempts(route: EnvoyRoute, routes: list[Config]) -> Config:
    failed = error("instance_failed", "No answer from the LLM: the connection failed.")
    timed_out = error("instance_timeout", "No answer from the LLM: it timed out.")
    log = extension(
        "envoy.access_loggers.stderr",
        "access_loggers.stream.v3.StderrAccessLog",
        log_format={"text_format_source": {"inline_string": _FAILURE_LINE}},
    )
    script = scripts.attempt(route)
    # Lua cannot keep a response's headers back while it reads some of the body, but ext_proc can.
    modes = {"request_header_mode": "SKIP", "response_body_mode": "STREAMED"}
    judge = _processor(
        _JUDGE, _hold_ms(route), modes, send_body_without_waiting_for_header_response=True
    )
    # A request's filters are chosen by its first route, before attempt.lua sets its path.
    switched_off = {"@type": "type.googleapis.com/envoy.config.route.v3.FilterConfig"}
    unjudged = {
        "match": {"prefix": "/", "headers": [{"name": JUDGED_HEADER, "present_match": False}]},
        "direct_response": {"status": 404},
        "typed_per_filter_config": {_JUDGE: switched_off | {"disabled": True}},
    }
    manager = _manager(
        _ATTEMPT,
        [judge, lua_filter("attempt", script)],
        {
            "routes": [*routes, unjudged],
            "request_headers_to_add": set_headers({"user-agent": USER_AGENT}, "ADD_IF_ABSENT"),
            "request_headers_to_remove": [*_INNER_HEADERS, "x-forwarded-proto"],
        },
        stream_idle_timeout=_NEVER,
        local_reply_config=_as_json({502: failed, 503: failed, 504: timed_out}, _HAS_FLAG),
        access_log=[log | {"filter": _status_filter("GE", 401)}],
    )
    # Shaping may lengthen a body, but only by text that is in the script.
    limit = max(route.conf.max_req_body_size + len(script), 2 * HOLD_BYTES)
    return _internal(_ATTEMPT, manager) | {"per_connection_buffer_limit_bytes": limit}


def _forward(cluster: str, target: Target, timeout_ms: int, secrets: Secrets, where: str) -> Config:
    headers = dict(target.headers)
    return {
        "route": {
            "cluster": cluster,
            "host_rewrite_literal": headers.pop("host", target.url.host_port_subcomponent),
            # A stream may last as long as it keeps coming.
            "timeout": _NEVER,
            "retry_policy": {"num_retries": 0, "per_try_idle_timeout": duration(timeout_ms)},
        },
        "request_headers_to_add": set_headers(secrets.headers(headers, where)),
    }


def _below(forward: Config, place: int, path_and_query: str) -> Config:
    """The route for the paths below a Responses path. A client's query follows the instance's."""
    prefix = scripts.attempt_path(place, scripts.BELOW)
    path, mark, query = path_and_query.partition("?")
    rewrite = {
        "pattern": {"regex": f"^{prefix}([^&]*)(.*)$"},
        "substitution": rf"{path.rstrip('/')}\1{mark}{query}\2",
    }
    route = forward["route"] | {"regex_rewrite": rewrite}
    return forward | {"match": {"prefix": f"{prefix}/"}, "route": route}


def _health_filter(path: str, cluster: str) -> Config:
    return extension(
        f"system_one.{cluster}",
        "filters.http.health_check.v3.HealthCheck",
        pass_through_mode=False,
        headers=[{"name": ":path", "string_match": {"exact": path}}],
        cluster_min_healthy_percentages={cluster: {"value": 100}},
    )


def _internal(name: str, manager: Config) -> Config:
    manager["typed_config"] |= {
        "common_http_protocol_options": {"idle_timeout": _NEVER},  # the calling side closes first
        "delayed_close_timeout": _NEVER,
    }
    return {"name": name, "internal_listener": {}, "filter_chains": [{"filters": [manager]}]}


def _manager(name: str, filters: list[Config], virtual_host: Config, **fields: Any) -> Config:
    router = extension(
        "envoy.filters.http.router", "filters.http.router.v3.Router", suppress_envoy_headers=True
    )
    return extension(
        "envoy.filters.network.http_connection_manager",
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix=name,
        generate_request_id=False,
        **fields,
        route_config={"virtual_hosts": [{"name": name, "domains": ["*"], **virtual_host}]},
        http_filters=[*filters, router],
    )


def _as_json(replies: Mapping[int, Reply], *conditions: Config) -> Config:
    """Replaces the answers that Envoy itself makes with these statuses."""
    return {
        "mappers": [
            {
                "filter": _all_of(_status_filter("EQ", status), *conditions),
                "status_code": reply.status,
                "body": {"inline_string": json.dumps(reply.body)},
                "body_format_override": {
                    "text_format_source": {"inline_string": "%LOCAL_REPLY_BODY%"},
                    "content_type": "application/json",
                },
            }
            for status, reply in replies.items()
        ]
    }


def _all_of(*filters: Config) -> Config:
    return {"and_filter": {"filters": [*filters]}} if filters[1:] else filters[0]


def _status_filter(operator: str, status: int) -> Config:
    value = {"default_value": status, "runtime_key": f"{NAMESPACE}.status_{status}"}
    return {"status_code_filter": {"comparison": {"op": operator, "value": value}}}
