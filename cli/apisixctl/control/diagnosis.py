"""`doctor`'s checks of APISIX, the overlay and the runner."""

from __future__ import annotations

import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any

import requests
from yarl import URL

from apisix_system_one.gateways.apisix import wire
from apisix_system_one.route.files import RouteObject
from apisix_system_one.route.files.checks import plugin_conf, plugins_of
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.schema import overlay_schema

from . import overlaps
from .admin import Rejected, Unreachable
from .finding import Finding
from .probes import probe
from .steps import OURS, has_labels

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .admin import Admin

LEAST_VERSION = (3, 18)
TESTED_VERSIONS = ("3.18.0",)

_START = "Start it: system-one-runner --listen {} --socket-group GROUP_OF_THE_WORKERS"
_RUNNER_FIXES = {
    "no runner is configured": "Add the lines that `apisixctl overlay` prints to config.yaml",
    "permission denied": "Restart the runner with --socket-group GROUP_OF_THE_WORKERS, and let that"
    " group enter the socket's folder",
    "time": "The runner is frozen or overloaded. Restart it, or raise --workers",
}


def diagnose(
    admin: Admin, objects: list[RouteObject] | None, control: str | None, path: str | None
) -> Iterator[Finding]:
    live: list[RouteObject] = []
    unreadable: list[Finding] = []
    stored: overlaps.Objects | None = None
    try:
        stored = admin.everything()
        for (kind, id), value in stored.items():
            conf = plugin_conf(plugins_of(value).get(PLUGIN), admin.stock_fields)
            if isinstance(conf, list):
                fix = "Correct and apply it"
                unreadable.append(Finding(f"{kind}/{id}", "failed", str(conf[0]), fix))
            else:
                live.append(RouteObject(kind, id, value, conf))
        yield Finding("Admin API", "ok", admin.name)
        yield _version(admin.version)
        yield _overlay(admin)
    except (Unreachable, Rejected) as error:
        cause, _, fix = error.message.partition(". ")
        yield Finding("Admin API", "failed", cause, fix or "Check that APISIX reaches its etcd")
        for check in ("APISIX version", "overlay"):
            yield Finding(check, "skipped", "it needs the Admin API")

    if path is not None:
        yield _socket(Path(path.removeprefix("unix:")))
    if control is not None or path is None:
        default = str(URL.build(scheme="http", host=admin.host or "127.0.0.1", port=9090))
        status = _status(control or default)
        # A data plane can be of another version than the Admin API, which can also hide its own.
        if status.get("apisix_version", admin.version) != admin.version:
            yield _version(str(status["apisix_version"]))._replace(check="the node's version")
        yield _runner(status, control or default, is_named=control is not None)

    if objects is None:
        yield from unreadable
    if stored is not None:
        yield from _access(stored, objects)
    routes = [each for each in (live if objects is None else objects) if each.conf is not None]
    if not routes:
        yield Finding("ranker", "skipped", "no system_one route was found", "Name a route file")
    for route in routes:
        yield from probe(route)


def _access(stored: overlaps.Objects, objects: list[RouteObject] | None) -> Iterator[Finding]:
    """Of the files' routes as they would stand on the server, or else of our stored ones."""
    routes = overlaps.routes_of(stored | {(o.kind, o.id): o.value for o in objects or ()})
    named = set(map(str, objects or ()))
    for route in routes.values():
        if objects is not None:
            is_ours = not named.isdisjoint(route.parts)
        else:
            is_managed = has_labels(stored["routes", route.id], OURS)
            is_ours = is_managed or "system_one_opts" in route.plugins.get(PLUGIN, ())
        if not is_ours:
            continue
        check, fix = f"{route} authentication", "Add key-auth, or another authentication plugin"
        if route.guard:
            yield Finding(check, "ok", route.guard)
        else:
            yield Finding(check, "warning", "it has none, so anyone who reaches it can use it", fix)
        for each in overlaps.overlaps(route, routes.values()):
            check = f"{route} overlap with {each.other}"
            if each.is_open_door:
                yield Finding(check, "failed", str(each), fix)
            else:
                yield Finding(check, "warning", str(each), "Give one of them other paths or hosts")


def _version(version: str | None) -> Finding:
    check = "APISIX version"
    if version is None:
        return Finding(check, "skipped", "the server does not tell it (enable_server_tokens)")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < LEAST_VERSION:
        return Finding(
            check, "failed", f"{version} is too old", f"Upgrade to {TESTED_VERSIONS[-1]}"
        )
    if version not in TESTED_VERSIONS:
        detail = f"{version} is untested; the tests have run on {', '.join(TESTED_VERSIONS)}"
        return Finding(check, "warning", detail, "Run `make test` with this APISIX on PATH")
    return Finding(check, "ok", version)


def _overlay(admin: Admin) -> Finding:
    fields = admin.plugin_schema(PLUGIN).get("properties")
    install = "Run `apisixctl overlay FOLDER`, put its lines in config.yaml, and reload APISIX"
    if not fields:
        fix = f"List {PLUGIN} and prometheus, which it needs, under `plugins` in config.yaml"
        return Finding("overlay", "failed", f"the plugin {PLUGIN} is not loaded", fix)
    if "system_one_opts" not in fields:
        fix = f"{install}. If they are there, APISIX's error log says why system_one is off"
        return Finding("overlay", "failed", f"{PLUGIN} does not know system_one", fix)
    known = fields["system_one_opts"].get("properties", {})
    if lacking := overlay_schema()["options"]["properties"].keys() - known.keys():
        cause = f"it is older than apisixctl, and lacks {', '.join(sorted(lacking))}"
        return Finding("overlay", "failed", cause, install)
    return Finding("overlay", "ok", "loaded")


def _status(control: str) -> dict[str, Any]:
    """What the overlay tells the Control API. Empty if it does not answer."""
    try:
        status = requests.get(f"{control.rstrip('/')}/v1/system_one", timeout=5).json()
    except (requests.RequestException, ValueError):
        return {}
    return status if isinstance(status, dict) else {}


def _runner(status: dict[str, Any], control: str, *, is_named: bool) -> Finding:
    where, error = status.get("socket"), status.get("error")
    if error:
        start = _START.format(str(where).removeprefix("unix:"))
        fix = next((fix for text, fix in _RUNNER_FIXES.items() if text in error), start)
        return Finding("runner", "failed", error.partition(";")[0], fix)
    if where:
        return Finding("runner", "ok", f"answers APISIX's workers on {where}")
    return Finding(
        "runner",
        "failed" if is_named else "skipped",
        f"no Control API with the overlay answers at {control}",
        "Name it with --control, or run this beside the runner with --socket",
    )


def _socket(path: Path) -> Finding:
    check = "runner's socket"
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(2)
            connection.connect(str(path))
            connection.sendall(wire.ping())
            answered = connection.recv(4)
        mode = path.stat().st_mode
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        fix = next((f for text, f in _RUNNER_FIXES.items() if text in cause), _START.format(path))
        return Finding(check, "failed", f"{path}: {cause}", fix)
    if not answered:
        return Finding(check, "failed", f"{path}: what listens is no runner", _START.format(path))
    if mode & 0o002:
        return Finding(check, "failed", f"every local user can use {path}", f"chmod 660 {path}")
    return Finding(check, "ok", f"a runner answers on {path}")
