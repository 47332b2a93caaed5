"""From files and the server's state to a step for each object, and the carrying out of them."""

from __future__ import annotations

import hashlib
import re
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeGuard

from apisix_system_one.route.base import Problem
from apisix_system_one.route.files.objects import ADDED_PATHS
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.schema import KINDS

from ..masking import masked_fields
from . import overlaps
from .admin import Rejected, Unreachable
from .compare import ABSENT, Change, changes

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from apisix_system_one.route.files import RouteObject

    from .admin import Admin, Value
    from .overlaps import Overlap, Route

OURS = {"managed-by": "apisixctl"}
NOT_OURS = "it lacks the label managed-by=apisixctl; --force {} it all the same"

KEY_DIGEST = "client-key-sha256"
CATCH_UP_SECONDS = 3

_REFERENCES = {
    "service_id": "services",
    "plugin_config_id": "plugin_configs",
    "upstream_id": "upstreams",
}
_NO_OVERLAY = ". This APISIX has not loaded the overlay; see `apisixctl overlay --help`"
_OLD_OVERLAY = ". Its overlay is older than apisixctl; upgrade it on every node first"

Result = Literal["created", "updated", "unchanged", "deleted", "absent", "failed", "skipped"]


@dataclass
class Step:
    kind: str
    id: str
    result: Result
    """What will happen, and afterwards what did."""
    value: Value = field(default_factory=dict, repr=False)
    changes: list[Change] = field(default_factory=list, repr=False)
    is_foreign: bool = False
    message: str | None = None
    warnings: list[str] = field(default_factory=list)
    opens: str | None = None
    """How it would let callers past another route's authentication."""

    def __str__(self) -> str:
        return f"{self.kind}/{self.id}"

    def fail(self, message: str) -> None:
        self.result, self.message = "failed", message


def has_labels(value: Value, labels: Mapping[str, str]) -> bool:
    return dict(value.get("labels") or {}).items() >= labels.items()


def writes(admin: Admin, objects: list[RouteObject]) -> list[Step]:
    """A step for each object, with services and plugin configs before the routes that use them."""
    ordered = sorted(objects, key=lambda each: -KINDS.index(each.kind))
    return [_write(admin, each) for each in ordered]


def _write(admin: Admin, source: RouteObject) -> Step:
    wanted: dict[str, Any] = {
        key: each for key, each in source.value.items() if key not in ("create_time", "update_time")
    }
    wanted["labels"] = wanted.get("labels", {}) | OURS
    kind, live = source.kind, admin.get(source.kind, source.id)
    if _is_pem(key := _tls(wanted).get("client_key")):
        # APISIX hands this key back encrypted, so a label stands in for it.
        digest = wanted["labels"][KEY_DIGEST] = hashlib.sha256(key.encode()).hexdigest()[:32]
        if live and has_labels(live, {KEY_DIGEST: digest}) and "client_key" in _tls(live):
            _tls(live)["client_key"] = key

    def differences(value: Value) -> list[Change]:
        if live is None:
            return [Change((), ABSENT, value)]
        return changes(kind, value, live, admin.object_schema(kind), admin.plugin_schema)

    if source.has_default_paths:
        # A new apisixctl alone is no reason to change a stored route.
        fewer = wanted | {"uris": [path for path in wanted["uris"] if path not in ADDED_PATHS]}
        if not differences(fewer) or _overlay_is_older(admin):
            wanted = fewer
    found = differences(wanted)
    if live is None:
        return Step(kind, source.id, "created", wanted, found)
    result: Result = "updated" if found else "unchanged"
    return Step(kind, source.id, result, wanted, found, is_foreign=not has_labels(live, OURS))


def _overlay_is_older(admin: Admin) -> bool:
    """An overlay from before `affinity` would run a real completion on each of ADDED_PATHS."""
    options = admin.plugin_schema(PLUGIN).get("properties", {}).get("system_one_opts")
    return options is not None and "affinity" not in options.get("properties", {})


def _tls(value: Value) -> Value:
    tls = (value.get("upstream") or {}).get("tls")
    return tls if isinstance(tls, dict) else {}


def _is_pem(key: object) -> TypeGuard[str]:
    return isinstance(key, str) and key.startswith("---")


def prunes(admin: Admin, objects: list[RouteObject], selector: Mapping[str, str]) -> list[Step]:
    kept = {(each.kind, each.id) for each in objects}
    return [
        Step(kind, str(live["id"]), "deleted", live, [Change((), live, ABSENT)])
        for kind in KINDS
        for live in admin.list(kind)
        if has_labels(live, OURS)
        and has_labels(live, selector)
        and (kind, str(live["id"])) not in kept
    ]


def removal(admin: Admin, kind: str, id: str) -> Step:
    live = admin.get(kind, id)
    if live is None:
        return Step(kind, id, "absent")
    return Step(kind, id, "deleted", live, is_foreign=not has_labels(live, OURS))


def find_overlaps(admin: Admin, steps: list[Step]) -> None:
    """Give each step its `warnings` and `opens`, from the routes as they will be."""
    stored = admin.everything()
    planned = stored | {(step.kind, step.id): step.value for step in steps}
    for step in steps:
        if step.result == "deleted":
            del planned[step.kind, step.id]
    before, after = overlaps.routes_of(stored), overlaps.routes_of(planned)
    # A route that is pruned or moved still says which paths were meant to be guarded.
    guards = [each for each in (*after.values(), *before.values()) if each.guard]
    by_name = {str(step): step for step in steps}
    for route in after.values():
        own = [by_name[part] for part in route.parts if part in by_name]
        if not own:
            continue
        changed = next((step for step in own if step.changes), None)
        doors = (each for each in overlaps.overlaps(route, guards) if each.is_open_door)
        door = next((each for each in doors if _is_new(each, before.get(route.id))), None)
        if changed and door:
            changed.opens = _about(changed, door)
        own[0].warnings += [
            _about(own[0], each)
            for each in overlaps.overlaps(route, after.values())
            if each != door or not changed
        ]


def _is_new(door: Overlap, stored: Route | None) -> bool:
    earlier = next(overlaps.overlaps(stored, [door.other]), None) if stored else None
    return not (earlier and earlier.is_open_door and set(door.paths) <= set(earlier.paths))


def _about(step: Step, overlap: Overlap) -> str:
    return str(overlap) if step.kind == "routes" else f"for {overlap.route}: {overlap}"


def check(admin: Admin, steps: list[Step], *, force: bool) -> bool:
    """Fail each step that cannot work, before anything is written. True if all can."""
    exists = {str(step): step.result != "deleted" for step in steps}
    for step in steps:
        if step.is_foreign and not force:
            step.fail(NOT_OURS.format("deletes" if step.result == "deleted" else "overwrites"))
        elif step.opens and not force:
            step.fail(f"{step.opens}. Add authentication to it, or give --force")
        elif step.result in ("deleted", "absent"):
            continue
        elif message := next(_objections(admin, step, exists), None):
            step.fail(message)
    if all(step.result != "failed" for step in steps):
        return True
    for step in steps:
        if step.result in ("created", "updated", "deleted"):
            step.result, step.message = "skipped", "another object failed, so nothing was written"
    return False


def _objections(admin: Admin, step: Step, exists: dict[str, bool]) -> Iterator[str]:
    for path in masked_fields(step.value):
        yield str(Problem(path, "is a mask, not the secret. Write ${{VAR}} there"))
    for name, kind in _REFERENCES.items():
        if name in step.value:
            target = f"{kind}/{step.value[name]}"
            if target not in exists:
                exists[target] = admin.get(kind, str(step.value[name])) is not None
            if not exists[target]:
                yield f"{name}: there would be no {target}"
    if step.result != "unchanged" and (message := admin.objection(step.kind, step.value)):
        lacks_overlay = '"algorithm"' in message and "system_one_opts" in str(step.value)
        is_older = "system_one_opts" in message and "additional properties" in message
        yield message + _NO_OVERLAY * lacks_overlay + _OLD_OVERLAY * is_older


def carry_out(admin: Admin, steps: list[Step]) -> Iterator[Step]:
    """Yields each step when it is done. After a failed write, nothing is deleted."""
    halted, write_failed = None, False
    for step in steps:
        if step.result not in ("created", "updated", "deleted"):
            pass
        elif halted or (write_failed and step.result == "deleted"):
            step.result, step.message = "skipped", halted or "a write failed, so nothing is pruned"
        else:
            try:
                if step.result == "deleted":
                    _delete(admin, step, steps)
                else:
                    admin.put(step.kind, step.value)
            except (Rejected, Unreachable) as error:
                write_failed |= step.result != "deleted"
                halted = "APISIX stopped answering" if isinstance(error, Unreachable) else None
                step.fail(error.message)
        yield step


def _delete(admin: Admin, step: Step, steps: list[Step]) -> None:
    """Retries while APISIX says that a route uses the object, if we just changed that route."""
    changed = {str(each) for each in steps if each.result in ("updated", "deleted")}
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while True:
        try:
            return admin.delete(step.kind, step.id)
        except Rejected as error:
            user = re.search(r" route \[(.+)\] is still using it", error.message)
            if not (user and f"routes/{user[1]}" in changed and time.monotonic() < deadline):
                raise
        time.sleep(0.05)
