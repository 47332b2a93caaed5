"""The shapes that a route file can have, and the APISIX objects that they stand for."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base import FieldPath, did_you_mean
from ..plugin import PLUGIN, PluginConf
from ..schema import KINDS, Schema
from . import checks, variables
from .source import RouteFileError, Source
from .values import Document, read, refuse

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models"]
ADDED_PATHS = ["/v1/messages/count_tokens", "/v1/models/*", "/v1/responses/*"]
"""Default paths too, which a stored route and an older overlay may lack."""
FEEDBACK_PATH = "/v1/feedback"
UNNAMED = "system-one"

OTHER_KINDS = (
    *("upstreams", "consumers", "consumer_groups", "credentials", "global_rules", "ssls"),
    *("secrets", "protos", "stream_routes", "plugin_metadata"),
)


def _holder(fields: Mapping[str, Schema]) -> Schema:
    return {"properties": fields, "additionalProperties": False}


_FILE = _holder(
    checks.FIELDS["routes"] | {kind: {"items": _holder(checks.FIELDS[kind])} for kind in KINDS}
)


@dataclass(frozen=True)
class RouteObject:
    kind: str
    """One of KINDS."""
    id: str
    value: dict[str, Any] = field(repr=False)
    """As the Admin API takes it."""
    conf: PluginConf | None = field(default=None, repr=False)
    """None unless it carries a `system_one` block."""
    where: str = ""
    """File and line."""
    warnings: tuple[str, ...] = ()
    has_default_paths: bool = False

    def __str__(self) -> str:
        return f"{self.kind}/{self.id}"


def read_documents(path: Path | str, *, expand: bool = True) -> list[Any]:
    """A file's plain documents, unchecked. Without `expand`, `${{VAR}}` stays as written."""
    return [document.value for document in read(Source.read(Path(path)), _FILE, expand=expand)]


def read_values(path: Path) -> dict[str, Any]:
    """A file of values for templates. A `${{VAR}}` in it is filled in where the value is used."""
    documents = read(Source.read(path), {}, expand=False)
    if len(documents) > 1 or not all(isinstance(each.value, dict) for each in documents):
        raise RouteFileError(f"{path}: must hold one mapping of names to values")
    return dict(documents[0].value) if documents else {}


def load_objects(path: Path | str, values: Mapping[str, Any] | None = None) -> list[RouteObject]:
    return parse_objects([Source.read(Path(path))], values)


def load_route(
    path: Path | str, route_id: str | None = None, values: Mapping[str, Any] | None = None
) -> RouteObject:
    """The file's one object with a `system_one` block, or the one with this id."""
    return choose_route(load_objects(path, values), route_id, str(path))


def choose_route(objects: list[RouteObject], route_id: str | None, name: str) -> RouteObject:
    routes = [each for each in objects if each.conf is not None]
    chosen = [each for each in routes if route_id in (None, each.id)]
    if len(chosen) == 1:
        return chosen[0]
    if not routes:
        raise RouteFileError(f"{name}: no {PLUGIN} here has balancer.algorithm: system_one")
    known = ", ".join(each.id for each in routes)
    raise RouteFileError(f"{name}: choose one of its routes with --route: {known}")


def parse_objects(
    sources: list[Source],
    values: Mapping[str, Any] | None = None,
    *,
    expand: bool = True,
    stock: checks.Stock | None = None,
    keep: Callable[[FieldPath], bool] | None = None,
) -> list[RouteObject]:
    """Every object of the sources, or RouteFileError with every fault. `values` are for templates.

    Without `expand`, only the objects' kinds and ids are checked, and no key need be set.
    With `stock`, a field that only the server knows is accepted. For `keep`, see `read`.
    """
    objects: dict[str, RouteObject] = {}
    faults: list[str] = []
    for source in sources:
        try:
            documents = read(source, _FILE, values, expand=expand, keep=keep)
            entries = [(each, entry) for each in documents for entry in _entries(each, faults)]
        except RouteFileError as error:
            faults.append(str(error))
            continue
        if not documents:
            faults.append(f"{source.name}: is empty")
        for document, entry in entries:
            if len(entries) == 1 or not entry.path:
                entry.value = {"id": _stem(source)} | entry.value
            found = _checked(document, entry, faults, stock, whole=expand)
            first = objects.setdefault(str(found), found)
            if first is not found and found.id:
                faults.append(f"{found.where}: {found} is defined already, at {first.where}")
    refuse(faults)
    return list(objects.values())


@dataclass
class _Entry:
    kind: str
    path: FieldPath
    value: dict[str, Any]
    is_bare: bool = False

    def in_file(self, path: FieldPath) -> FieldPath:
        return path[1:] if self.is_bare else self.path + path


def _entries(document: Document, faults: list[str]) -> Iterator[_Entry]:
    top = document.value
    if not isinstance(top, dict):
        faults.append(document.fault((), f"expected a route, `routes:` or `{PLUGIN}:`"))
    elif "model_list" in top:
        command = f"apisixctl import {shlex.quote(document.source.name)}"
        faults.append(
            document.fault((), f"this is a LiteLLM config; `{command}` makes a route of it")
        )
    elif any(key in KINDS + OTHER_KINDS for key in top):
        yield from _listed(document, faults)
    elif any(key in checks.FIELDS["routes"] for key in top):
        yield _Entry("routes", (), top)
    elif PLUGIN in top:
        options = top[PLUGIN].get("system_one_opts") if isinstance(top[PLUGIN], dict) else None
        feedback = isinstance(options, dict) and options.get("feedback") is True
        route = {"uris": PATHS + ADDED_PATHS + [FEEDBACK_PATH] * feedback, "plugins": top}
        yield _Entry("routes", (), route, is_bare=True)
    elif top:
        key = next(iter(top))
        hint = did_you_mean(key, [PLUGIN, *KINDS])
        faults.append(document.fault((key,), f"expected a route, `routes:` or `{PLUGIN}:`{hint}"))


def _listed(document: Document, faults: list[str]) -> Iterator[_Entry]:
    for kind, items in document.value.items():
        if kind not in KINDS:
            hint = "" if kind in OTHER_KINDS else did_you_mean(kind, KINDS)
            message = f"this kind is not supported, only {', '.join(KINDS)} are{hint}"
            faults.append(document.fault((kind,), message))
        elif not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            faults.append(document.fault((kind,), "must be a list of mappings"))
        else:
            yield from (_Entry(kind, (kind, index), item) for index, item in enumerate(items))


def _checked(
    document: Document, entry: _Entry, faults: list[str], stock: checks.Stock | None, *, whole: bool
) -> RouteObject:
    value = entry.value
    if not whole and isinstance(value.get("id"), str):
        try:
            value = value | {"id": variables.expand(variables.shield(value["id"]))}
        except variables.VariableError as error:
            refuse([document.fault(entry.in_file(("id",)), str(error))])
    found = [
        (problem.path, problem.message)
        for problem in checks.object_problems(entry.kind, value, stock)
        if whole or problem.path == ("id",)
    ]
    conf = checks.plugin_conf(checks.plugins_of(value).get(PLUGIN), stock) if whole else None
    if isinstance(conf, list):
        found += [(("plugins", PLUGIN, *problem.path), problem.message) for problem in conf]
        conf = None
    found.sort(key=lambda fault: document.line(entry.in_file(fault[0])))
    faults += [document.fault(entry.in_file(path), message) for path, message in found]
    doubts = list(checks.warnings(value))
    if conf is not None and not found:
        doubts += checks.unusable_instances(value, conf)
        doubts += checks.stale_grades(conf)
    warnings = tuple(document.fault(entry.in_file(each.path), each.message) for each in doubts)
    where = f"{document.source.name}:{document.line(entry.path)}"
    id, has_default_paths = str(value.get("id", "")), entry.is_bare and conf is not None
    return RouteObject(entry.kind, id, value, conf, where, warnings, has_default_paths)


def _stem(source: Source) -> str:
    if source.path is None:
        return UNNAMED
    stem = Path(source.path.stem if source.suffixes[-1:] == [".j2"] else source.path.name).stem
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", stem).strip("-")[:64] or UNNAMED
