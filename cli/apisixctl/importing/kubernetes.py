"""The routes in the APISIX ingress controller's objects, as the Admin API would have them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..exports import INGRESS_MATCH

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .ledger import Ledger

Value = dict[str, Any]


def routes(document: Value, ledger: Ledger) -> Iterator[Value]:
    """Gateway API's PluginConfig has no paths, so it gives a route for all of /v1."""
    name = str(document.get("metadata", {}).get("name"))
    where, spec = f"{document.get('kind')} {name}", document.get("spec", {})
    if document.get("kind") in ("PluginConfig", "ApisixPluginConfig"):
        ledger.note(f"{where}: the route serves /v1/*; copy only its plugins back")
        yield {"id": name, "uri": "/v1/*", "plugins": _plugins(spec, where, ledger)}
    elif document.get("kind") == "ApisixRoute":
        rules = spec.get("http", ())
        for rule in rules:
            match, own = rule.pop("match", {}), rule.pop("name", "")
            route = {"id": name if len(rules) == 1 else f"{name}-{own}"}
            route |= {ours: match.pop(it) for ours, it in INGRESS_MATCH.items() if it in match}
            route |= {"priority": rule.pop("priority")} if "priority" in rule else {}
            yield route | {"plugins": _plugins(rule, where, ledger)}
            for field in (*match, *rule):
                ledger.lose(f"{where}: {field}")
    else:
        ledger.lose(where, "a route file has no such object; keep it where it is")


def _plugins(holder: Value, where: str, ledger: Ledger) -> Value:
    plugins = [each for each in holder.pop("plugins", ()) if each.get("enable", True)]
    for each in (each for each in plugins if "secretRef" in each):
        ledger.lose(f"{where}: the secretRef of {each['name']}")
    return {each["name"]: each.get("config", {}) for each in plugins}
