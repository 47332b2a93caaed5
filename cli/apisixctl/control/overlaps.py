"""Which routes match the same requests, and which of them ask who is calling. It does no I/O.

Conditions that only a request can settle, such as `vars`, are taken to hold.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

Objects = dict[tuple[str, str], dict[str, Any]]
"""By kind and id."""

# Besides these, a plugin authenticates if `auth` or `authz` is a word of its name.
_OTHER_AUTHENTICATORS = {"jwe-decrypt", "opa", "openid-connect", "wolf-rbac"}


@dataclass(frozen=True)
class Route:
    id: str
    paths: tuple[str, ...]
    hosts: tuple[str, ...]
    methods: frozenset[str]
    """Empty for all, as `hosts` is."""
    priority: int
    parts: tuple[str, ...]
    """The route itself, and its plugin config and service, each as KIND/ID."""
    plugins: Mapping[str, Any]
    """From all its parts, without those that are switched off."""
    guard: str | None
    """The plugin that authenticates its callers."""

    def __str__(self) -> str:
        return f"routes/{self.id}"


@dataclass(frozen=True)
class Overlap:
    route: Route
    other: Route
    paths: tuple[tuple[str, str], ...]
    """Pairs of the route's path and the other's."""

    @property
    def is_open_door(self) -> bool:
        return self.route.guard is None and self.other.guard is not None

    def __str__(self) -> str:
        if self.is_open_door:
            return (
                f"it has no authentication, and {self.other} guards {_listed(self.paths)} with"
                f" {self.other.guard}"
            )
        by_winner: dict[str, list[tuple[str, str]]] = {}
        for ours, theirs in self.paths:
            own, other = _precedence(self.route, ours), _precedence(self.other, theirs)
            winner = "either" if own == other else str(self.route if own > other else self.other)
            by_winner.setdefault(winner, []).append((ours, theirs))
        return "; ".join(
            f"{self.other} also matches {_listed(paths)}, where "
            + ("either route may get a request" if winner == "either" else f"{winner} wins")
            for winner, paths in by_winner.items()
        )


def routes_of(objects: Objects) -> dict[str, Route]:
    """The routes that are switched on, by id."""
    rules = (value for (kind, _), value in objects.items() if kind == "global_rules")
    everywhere = _guard(_plugins(rules))
    routes = {}
    for (kind, id), value in objects.items():
        if kind != "routes" or value.get("status") == 0:
            continue
        config = "plugin_configs", str(value.get("plugin_config_id"))
        service = "services", str(value.get("service_id"))
        parts = [key for key in ((kind, id), config, service) if key in objects]
        plugins = _plugins(objects[key] for key in reversed(parts))
        hosts = _all_of(value, "host") or _all_of(objects.get(service, {}), "host")
        routes[id] = Route(
            id,
            _all_of(value, "uri"),
            tuple(host.lower() for host in hosts),
            frozenset(value.get("methods") or ()),
            value.get("priority", 0),
            tuple("/".join(key) for key in parts),
            plugins,
            _guard(plugins) or everywhere,
        )
    return routes


def overlaps(route: Route, others: Iterable[Route]) -> Iterator[Overlap]:
    for other in others:
        if other.id == route.id:
            continue
        if route.methods and other.methods and route.methods.isdisjoint(other.methods):
            continue
        hosts = ((a, b) for a in route.hosts or "*" for b in other.hosts or "*")
        if not any(_meet(a[::-1], b[::-1]) for a, b in hosts):  # a host's wildcard leads
            continue
        if paths := tuple((a, b) for a in route.paths for b in other.paths if _paths_meet(a, b)):
            yield Overlap(route, other, paths)


def _all_of(value: Mapping[str, Any], field: str) -> tuple[str, ...]:
    return tuple(value.get(f"{field}s") or ([value[field]] if field in value else ()))


def _plugins(holders: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A later holder's plugin replaces an earlier one's."""
    merged = {name: conf for each in holders for name, conf in (each.get("plugins") or {}).items()}
    return {
        name: conf or {}
        for name, conf in merged.items()
        if not ((conf or {}).get("_meta") or {}).get("disable")
    }


def _guard(plugins: Mapping[str, Any]) -> str | None:
    for name, conf in plugins.items():
        authenticates = name in _OTHER_AUTHENTICATORS or {"auth", "authz"} & set(name.split("-"))
        if authenticates and not _admits_anyone(conf):
            return name
    return None


def _admits_anyone(conf: Mapping[str, Any]) -> bool:
    members = (each for plugin in conf.get("auth_plugins") or () for each in plugin.values())
    return (
        "anonymous_consumer" in conf
        or conf.get("unauth_action") == "pass"  # openid-connect
        or conf.get("strict") is False  # jwe-decrypt
        or any(map(_admits_anyone, members))  # multi-auth
    )


def _meet(one: str, other: str) -> bool:
    """Whether some text matches both patterns. A `*` matches the whole rest."""
    one, is_open, _ = one.partition("*")
    other, is_other_open, _ = other.partition("*")
    return (
        one == other
        or (bool(is_open) and other.startswith(one))
        or (bool(is_other_open) and one.startswith(other))
    )


def _paths_meet(one: str, other: str) -> bool:
    """A `:name` in one path can stand for whatever the other has in its place."""
    if "/:" in one or "/:" in other:
        ours, theirs = one.split("/"), other.split("/")
        for place, (a, b) in enumerate(zip(ours, theirs, strict=False)):
            if a.startswith(":"):
                ours[place] = b.partition("*")[0]
            elif b.startswith(":"):
                theirs[place] = a.partition("*")[0]
        one, other = "/".join(ours), "/".join(theirs)
    return _meet(one, other)


def _precedence(route: Route, path: str) -> tuple[bool, bool, int, int]:
    """APISIX's default router tries a host first, then an exact path, then the longest prefix."""
    fixed = path.partition("*")[0].partition("/:")[0]
    return bool(route.hosts), fixed == path, len(fixed), route.priority


def _listed(paths: Iterable[tuple[str, str]]) -> str:
    """Of each pair, the narrower path."""
    narrower = (max(pair, key=lambda path: ("*" not in path, len(path))) for pair in paths)
    return ", ".join(dict.fromkeys(narrower))
