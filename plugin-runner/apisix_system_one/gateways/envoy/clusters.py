"""The bootstrap's clusters: the service, each instance, each health check, and Envoy itself."""

from __future__ import annotations

import ipaddress
import os
from typing import TYPE_CHECKING

from yarl import URL

from ..shared.upstream import Unsupported
from .xds import Config, duration, extension, set_headers, socket_address, typed

if TYPE_CHECKING:
    from ...route.checks import ActiveCheck
    from ...route.plugin import Instance, PluginConf
    from .secrets import Secrets

SYSTEM_CA_FILE = "/etc/ssl/certs/ca-certificates.crt"  # as in Envoy's image, Debian and Alpine

# Envoy's defaults, 1024 requests and 3 retries at a time, are soon reached by long streams.
_AT_A_TIME = 100_000
_LIMITS = ("max_connections", "max_pending_requests", "max_requests", "max_retries")
_BODY_METHODS = ("POST", "PUT", "PATCH", "OPTIONS")
_CHECK_METHODS = (*_BODY_METHODS, "GET", "HEAD", "DELETE", "TRACE")


def service(name: str, host: str, port: int, timeout_ms: int) -> Config:
    """Its checks only choose among replicas: Envoy still calls a service that has no other."""
    check = {
        "timeout": "2s",
        "interval": "2s",
        "no_traffic_interval": "2s",
        "unhealthy_threshold": 2,
        "healthy_threshold": 1,
        "grpc_health_check": {},
    }
    return (
        _remote(name, host, port, timeout_ms, discovery="STRICT_DNS")
        | _http(explicit_http_config={"http2_protocol_options": {}})
        | {"health_checks": [check]}
    )


def internal(name: str, listener: str, *filters: Config) -> Config:
    """Leads to one of Envoy's own listeners, through `filters` on each attempt."""
    address = {"envoy_internal_address": {"server_listener_name": listener}}
    cluster = _cluster(name, "STATIC", address)
    if not filters:
        return cluster
    codec = extension(
        "envoy.filters.http.upstream_codec", "filters.http.upstream_codec.v3.UpstreamCodec"
    )
    return cluster | _http(
        explicit_http_config={"http_protocol_options": {}}, http_filters=[*filters, codec]
    )


def instance(name: str, url: URL, conf: PluginConf) -> Config:
    host, port = _address(url)
    reuse: Config = {"idle_timeout": duration(conf.keepalive_timeout)}
    if not conf.keepalive:
        reuse["max_requests_per_connection"] = 1
    return (
        _remote(name, host, port, conf.timeout)
        | _http(
            explicit_http_config={"http_protocol_options": {}}, common_http_protocol_options=reuse
        )
        | (_tls(host, verify=conf.ssl_verify) if url.scheme == "https" else {})
    )


def health_check(name: str, url: URL, of: Instance, secrets: Secrets) -> Config:
    """A cluster that only probes, since a check has its own port and TLS. Raises Unsupported."""
    assert of.checks is not None
    check = of.checks.active
    host, port = _address(url)
    well, ill = (duration(each.interval * 1000) for each in (check.healthy, check.unhealthy))
    probe: Config = {
        "timeout": duration(max(check.timeout * 1000, 1)),
        "interval": well,
        "no_traffic_healthy_interval": well,
        "no_traffic_interval": ill,
        "healthy_threshold": check.healthy.successes,
        "reuse_connection": False,
    }
    if check.type == "tcp":
        probe |= {"unhealthy_threshold": check.unhealthy.tcp_failures, "tcp_health_check": {}}
    else:
        probe["unhealthy_threshold"] = check.unhealthy.http_failures
        probe["http_health_check"] = _http_check(check, url, of, secrets)
    # A probe carries the instance's key, so an https instance is never probed in the clear.
    secure = check.type == "https" or (check.type == "http" and url.scheme == "https")
    return (
        _remote(name, host, check.port or port, max(check.timeout * 1000, 1))
        | (_tls(host, verify=check.https_verify_certificate) if secure else {})
        | {"health_checks": [probe]}
    )


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _http_check(check: ActiveCheck, url: URL, of: Instance, secrets: Secrets) -> Config:
    where = f"instance {of.name!r}: checks.active"
    method = check.http_method.upper()
    if method not in (_BODY_METHODS if check.http_req_body else _CHECK_METHODS):
        with_body = " and a body" if check.http_req_body else ""
        raise Unsupported(f"{where}.http_method: Envoy cannot probe with {method}{with_body}")
    lines = (line.partition(":") for line in check.req_headers)
    headers = {name.lower(): value.strip() for name, _, value in lines}
    headers |= {name.lower(): value for name, value in of.auth.header.items()}
    host = headers.pop("host", check.host or url.host_port_subcomponent)
    path = URL(f"/{check.http_path.lstrip('/')}").extend_query(of.auth.query)
    # In APISIX a status that neither list names leaves an instance as it is: at first, healthy.
    failing = set(check.unhealthy.http_statuses) - set(check.healthy.http_statuses)
    config = {
        "host": host,
        "method": method,
        "path": secrets.path(path),
        "request_headers_to_add": set_headers(secrets.headers(headers, where)),
        "expected_statuses": _ranges(set(range(200, 600)) - failing),
        "retriable_statuses": _ranges(failing),
    }
    if check.http_req_body:
        config["send"] = {"text": check.http_req_body.encode().hex()}
    return config


def _ranges(statuses: set[int]) -> list[Config]:
    starts = sorted(status for status in statuses if status - 1 not in statuses)
    ends = sorted(status + 1 for status in statuses if status + 1 not in statuses)
    return [{"start": start, "end": end} for start, end in zip(starts, ends, strict=True)]


def _address(url: URL) -> tuple[str, int]:
    assert url.raw_host is not None
    assert url.port is not None
    return url.raw_host, url.port


def _remote(
    name: str, host: str, port: int, connect_ms: float, discovery: str = "LOGICAL_DNS"
) -> Config:
    cluster = _cluster(name, "STATIC" if is_ip(host) else discovery, socket_address(host, port))
    cluster["connect_timeout"] = duration(connect_ms)
    return cluster if is_ip(host) else cluster | {"dns_lookup_family": "V4_PREFERRED"}


def _cluster(name: str, discovery: str, address: Config) -> Config:
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": address}}]}]
    return {
        "name": name,
        "type": discovery,
        "load_assignment": {"cluster_name": name, "endpoints": endpoints},
        "circuit_breakers": {"thresholds": [dict.fromkeys(_LIMITS, _AT_A_TIME)]},
    }


def _http(**options: object) -> Config:
    kind = "upstreams.http.v3.HttpProtocolOptions"
    return {
        "typed_extension_protocol_options": {f"envoy.extensions.{kind}": typed(kind, **options)}
    }


def _tls(host: str, *, verify: bool) -> Config:
    common: Config = {"tls_params": {"tls_maximum_protocol_version": "TLSv1_3"}}
    if verify:
        name = {"san_type": "IP_ADDRESS" if is_ip(host) else "DNS", "matcher": {"exact": host}}
        common["validation_context"] = {
            "trusted_ca": {"filename": os.environ.get("SSL_CERT_FILE") or SYSTEM_CA_FILE},
            "match_typed_subject_alt_names": [name],
        }
    return {
        "transport_socket": extension(
            "envoy.transport_sockets.tls",
            "transport_sockets.tls.v3.UpstreamTlsContext",
            common_tls_context=common,
            **({} if is_ip(host) else {"sni": host}),
        )
    }
