"""What of an APISIX route the built-in gateway can serve. The rest is refused, never ignored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...route.plugin import PLUGIN
from .upstream import CLIENT_PATHS, Unsupported

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    from ...route.files import RouteObject
    from ...route.plugin import PluginConf

MODELS = "models"
FEEDBACK = "feedback"
BUILTIN = "the built-in gateway"  # Envoy refuses the same things, under its own name

_ENDPOINTS = {path: protocol for protocol, path in CLIENT_PATHS.items()} | {
    "/v1/models": MODELS,
    "/v1/feedback": FEEDBACK,
}
_SERVED_FIELDS = {"id", "uri", "uris", "methods", "plugins", "status"}
# These say nothing about a request, or only rank the route among others.
_INERT_FIELDS = {"name", "desc", "labels", "create_time", "update_time", "priority"}


def check_alone(
    route: RouteObject, objects: Iterable[RouteObject], *, chosen: bool, gateway: str = BUILTIN
) -> None:
    """Raise Unsupported if the file holds more than the route. If `chosen`, other routes may."""
    if route.kind != "routes":
        raise Unsupported(f"system_one is in {route.kind}; {gateway} serves a route")
    others = [
        f"{each.kind}/{each.id}"
        for each in objects
        if each.kind != "routes" or not (chosen or each.id == route.id)
    ]
    if others:
        raise Unsupported(
            f"{gateway} serves one route, and the file also holds {', '.join(others)}."
            " Run the file on APISIX, or choose among several routes with --route"
        )


def check_supported(route: Mapping[str, Any], conf: PluginConf, gateway: str = BUILTIN) -> None:
    """Raise Unsupported, naming everything in the route that only APISIX can do."""
    if lacking := list(_lacking(route, conf)):
        raise Unsupported(
            f"{gateway} lacks {', '.join(lacking)}."
            " Remove that from the file, or run the route on APISIX"
        )
    if route.get("status") == 0:
        raise Unsupported("the route is switched off (status: 0)")


def _lacking(route: Mapping[str, Any], conf: PluginConf) -> Iterator[str]:
    for plugin in route["plugins"]:
        if plugin != PLUGIN:
            yield f"the plugin {plugin}"
    for field in route:
        if field not in _SERVED_FIELDS | _INERT_FIELDS:
            yield f"the route field {field}"
    if conf.meta:
        yield f"{PLUGIN}._meta"
    if conf.logging and (conf.logging.summaries or conf.logging.payloads):
        yield f"{PLUGIN}.logging (see --decision-log)"


def endpoints(route: Mapping[str, Any]) -> dict[str, str]:
    """By path: a protocol, MODELS or FEEDBACK. As in APISIX, a path's end tells which."""
    found: dict[str, str] = {}
    for uri in route.get("uris") or [route.get("uri", "/*")]:
        if "*" in uri[:-1] or "/:" in uri:
            raise Unsupported(f"uri {uri}: only APISIX matches parameters in a path")
        matched = _under(uri[:-1]) if uri.endswith("*") else {uri: _endpoint(uri)}
        if not matched:
            raise Unsupported(f"uri {uri}: covers none of {', '.join(_ENDPOINTS)}")
        found.update(matched)
    return found


def _under(prefix: str) -> dict[str, str]:
    """The known paths that a wildcard covers, below its own folder too."""
    base = prefix.rpartition("/")[0].partition("/v1")[0]
    paths = {base + end: endpoint for end, endpoint in _ENDPOINTS.items()}
    return {path: endpoint for path, endpoint in paths.items() if path.startswith(prefix)}


def _endpoint(path: str) -> str:
    if path.endswith(("/embeddings", "/v1/completions")):
        raise Unsupported(f"uri {path}: only APISIX speaks that protocol")
    known = (endpoint for end, endpoint in _ENDPOINTS.items() if path.endswith(end))
    return next(known, _ENDPOINTS["/v1/chat/completions"])
