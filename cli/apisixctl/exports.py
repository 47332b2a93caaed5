"""Routes in the forms that ADC and the APISIX ingress controller take.

Each route comes out whole, with the plugins of its service and plugin config merged in. A field
that the form lacks is refused, never dropped. Secrets arrive with their `${{VAR}}` as written.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from .console import Failure

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from apisix_system_one.route.files import RouteObject

Value = dict[str, Any]

INGRESS_MATCH = {
    "uris": "paths",
    "hosts": "hosts",
    "methods": "methods",
    "remote_addrs": "remoteAddrs",
    "filter_func": "filter_func",
}
_SHARED = {"id", "name", "desc", "labels", "plugins", "priority", "timeout", "enable_websocket"}
_HEADER_LINE = re.compile(r"[\w-]+: ")
_VARIABLE = re.compile(r"\$\{\{\s*(\w+)\s*(?::=.*?)?\}\}")


def without_defaults(value: Value) -> Any:
    """Neither tool has defaults for variables, and a key's default may itself be a key."""
    return _with_texts(value, lambda text: _VARIABLE.sub(r"${{\1}}", text))


def for_adc(objects: list[RouteObject]) -> tuple[Value, list[str]]:
    """ADC's file, and what to tell the operator. ADC fills in `${VAR}` itself."""
    needed: dict[str, None] = {}

    def in_adc_syntax(text: str) -> str:
        needed.update(dict.fromkeys(_VARIABLE.findall(text)))
        return _VARIABLE.sub(r"${\1}", re.sub(r"\$\{\w+\}", r"\\\g<0>", text))

    services = []
    for route in _whole_routes(objects, "ADC", {"vars"}):
        route = {"name": route["id"]} | _with_texts(route, in_adc_syntax)
        if "desc" in route:
            route["description"] = route.pop("desc")
        labels = {"labels": route["labels"]} if "labels" in route else {}
        services.append({"name": route["id"], **labels, "routes": [route]})
    notes = [f"set {name} when you run adc, which sends an unset one as empty" for name in needed]
    return {"services": services}, notes


def for_ingress(objects: list[RouteObject]) -> tuple[list[Value], list[str]]:
    """An ApisixRoute for each route, and the variables that APISIX's pods need.

    The controller's `secretRef` cannot reach into a list of instances, so keys are `$ENV://`.
    """
    needed: dict[str, str] = {}

    def as_reference(text: str) -> str:
        if not (names := _VARIABLE.findall(text)):
            return text
        if _HEADER_LINE.match(text):
            raise Failure(
                f"the variable {names[0]} is in a header line, as in checks.active.req_headers,"
                " where APISIX does not resolve $ENV://. Remove that line, or add --show-secrets"
            )
        # APISIX resolves only a whole value, so "Bearer KEY" needs a variable of its own.
        value = _VARIABLE.sub(r"$(\1)", text)
        name = names[0] if value == f"$({names[0]})" else f"{names[0]}_VALUE"
        while needed.setdefault(name, value) != value:
            name += "_"
        return f"$ENV://{name}"

    documents: list[Value] = []
    for route in _whole_routes(objects, "the ingress controller", set()):
        name = re.sub(r"[^a-z0-9]+", "-", route["id"].lower()).strip("-") or "route"
        if any(each["metadata"]["name"] == name for each in documents):
            raise Failure(f"routes/{route['id']}: another route's id is {name} in Kubernetes too")
        metadata = {"name": name} | ({"labels": route["labels"]} if "labels" in route else {})
        rule = _rule(route, _with_texts(route["plugins"], as_reference))
        spec = {"ingressClassName": "apisix", "http": [rule]}
        head = {"apiVersion": "apisix.apache.org/v2", "kind": "ApisixRoute"}
        documents.append(head | {"metadata": metadata, "spec": spec})
    notes = [
        f"give APISIX's pods the variable {name}"
        + f", with the value {value!r}" * (value != f"$({name})")
        + ", and list it in nginx_config.envs"
        for name, value in needed.items()
    ]
    return documents, notes


def _rule(route: Value, plugins: Value) -> Value:
    match = {theirs: route[ours] for ours, theirs in INGRESS_MATCH.items() if ours in route}
    rule: Value = {"name": "route", "match": match}
    for ours, theirs in (("priority", "priority"), ("enable_websocket", "websocket")):
        if ours in route:
            rule[theirs] = route[ours]
    if "timeout" in route:
        rule["timeout"] = {phase: f"{seconds}s" for phase, seconds in route["timeout"].items()}
    listed = [{"name": name, "enable": True, "config": conf} for name, conf in plugins.items()]
    return rule | {"plugins": listed}


def _whole_routes(objects: list[RouteObject], tool: str, more: set[str]) -> Iterator[Value]:
    unused = {str(each): each for each in objects if each.kind != "routes"}
    parts = dict(unused)
    for each in (each for each in objects if each.kind == "routes"):
        route = _with_lists(each.value)
        for field, kind in (("plugin_config_id", "plugin_configs"), ("service_id", "services")):
            if field not in route:
                continue
            name = f"{kind}/{route.pop(field)}"
            if name not in parts:
                raise Failure(f"{each}: for {tool}, {name} must be in the files too")
            unused.pop(name, None)
            part = parts[name].value
            plugins = part.get("plugins", {}) | route.get("plugins", {})
            inherited = {key: part[key] for key in part.keys() - {"name", "desc", "labels"}}
            route = inherited | route | {"plugins": plugins}
        for field in ("create_time", "update_time", *["status"] * (route.get("status") == 1)):
            route.pop(field, None)
        if lacking := sorted(route.keys() - _SHARED - INGRESS_MATCH.keys() - more):
            raise Failure(f"{each}: {', '.join(lacking)} cannot be rendered for {tool}")
        yield route
    if unused:
        raise Failure(f"{', '.join(unused)}: for {tool}, a route in the files must use it")


def _with_lists(route: Value) -> Value:
    single = ("uri", "host", "remote_addr")
    return dict((f"{k}s", [v]) if k in single else (k, v) for k, v in route.items())


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
