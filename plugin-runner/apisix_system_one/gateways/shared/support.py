"""What of an APISIX route the built-in gateway can serve. The rest is refused, never ignored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...route.plugin import PLUGIN
from .paths import COUNT_TOKENS, FEEDBACK, MODELS, Paths
from .upstream import Unsupported

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    from ...route.files import RouteObject
    from ...route.plugin import PluginConf
    from ...runtime.settings import Settings

__all__ = ["FEEDBACK", "MODELS", "check_alone", "check_supported", "endpoints", "wants_usage"]

BUILTIN = "the built-in gateway"  # Envoy refuses the same things, under its own name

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


def wants_usage(conf: PluginConf, settings: Settings) -> bool:
    """Whether anything uses an answer's token counts: the decision log, or the spend metric."""
    has_prices = any(instance.price is not None for instance in conf.instances)
    return settings.decision_log is not None or (has_prices and settings.metrics_listen is not None)


def endpoints(route: Mapping[str, Any]) -> dict[str, str]:
    """By path: a protocol, MODELS or FEEDBACK. `Paths` has the rest of the API too."""
    return {
        path: each.kind
        for path, each in Paths(route).served.items()
        if each.kind != COUNT_TOKENS and "{id}" not in each.end and not each.tail
    }
