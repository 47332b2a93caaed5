"""`doctor`'s checks of APISIX, the overlay and the runner."""

from __future__ import annotations

import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING

import requests
from yarl import URL

from apisix_system_one.gateways.apisix import wire
from apisix_system_one.route.files import RouteObject
from apisix_system_one.route.files.checks import plugin_conf, plugins_of
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.schema import KINDS, overlay_schema

from .admin import Rejected, Unreachable
from .finding import Finding
from .probes import probe

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .admin import Admin

LEAST_VERSION = (3, 18)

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
    try:
        for kind in KINDS:
            for value in admin.list(kind):
                conf = plugin_conf(plugins_of(value).get(PLUGIN))
                if isinstance(conf, list):
                    name = f"{kind}/{value['id']}"
                    unreadable.append(Finding(name, "failed", str(conf[0]), "Correct and apply it"))
                else:
                    live.append(RouteObject(kind, str(value["id"]), value, conf))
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
        yield _runner(control or default, is_named=control is not None)

    if objects is None:
        yield from unreadable
    routes = [each for each in (live if objects is None else objects) if each.conf is not None]
    if not routes:
        yield Finding("ranker", "skipped", "no system_one route was found", "Name a route file")
    for route in routes:
        yield from probe(route)


def _version(version: str | None) -> Finding:
    check = "APISIX version"
    if version is None:
        return Finding(check, "skipped", "the server does not tell it (enable_server_tokens)")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < LEAST_VERSION:
        return Finding(check, "failed", f"{version} is too old", "Upgrade to 3.18 or later")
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


def _runner(control: str, *, is_named: bool) -> Finding:
    try:
        status = requests.get(f"{control.rstrip('/')}/v1/system_one", timeout=5).json()
        where, error = status.get("socket"), status.get("error")
    except (requests.RequestException, AttributeError, ValueError):
        where = error = None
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
