"""Writing Lua: plain data as literals, and a file of `lua/` as a chunk with its modules."""

from __future__ import annotations

import json
import re
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ...plan import Reply

_UNSAFE = re.compile(rb"[^ -~]|['\\]")
_NEEDS_JSON = ("body", "sealed")  # these modules are called with json.lua


def source(name: str) -> str:
    return (files(__package__) / "lua" / f"{name}.lua").read_text(encoding="utf-8")


def script(name: str, settings: Mapping[str, Any], *modules: str) -> str:
    """The file as a chunk, called with its settings and then the modules that it uses."""
    loaded = dict.fromkeys(["json"] * any(each in _NEEDS_JSON for each in modules) + [*modules])
    lines = [
        f"local {each} = (function(...)\n{source(each)}end)({'json' * (each in _NEEDS_JSON)})\n"
        for each in loaded
    ]
    call = f"filter({', '.join([literal(settings), *modules])})\n"
    return "\n".join([*lines, f"local function filter(...)\n{source(name)}end\n", call])


def literal(value: object, indent: str = "") -> str:
    """Plain data as Lua, in ASCII. No text in it can end its quotes."""
    if isinstance(value, str):
        escaped = _UNSAFE.sub(lambda found: b"\\%03d" % ord(found[0]), value.encode())
        return f"'{escaped.decode()}'"
    if not isinstance(value, dict | list):
        return "nil" if value is None else json.dumps(value)
    deeper = indent + "  "
    if isinstance(value, dict):
        items = [f"[{literal(key)}] = {literal(each, deeper)}" for key, each in value.items()]
    else:
        items = [literal(each, deeper) for each in value]
    if sum(map(len, items)) < 80:
        return f"{{{', '.join(items)}}}"
    return "{\n" + "".join(f"{deeper}{item},\n" for item in items) + indent + "}"


def as_reply(reply: Reply) -> dict[str, str]:
    """For `respond` in messages.lua."""
    return {"status": str(reply.status), "body": as_json(reply.body)}


def as_set(members: Iterable[object]) -> dict[object, bool]:
    return dict.fromkeys(members, True)


def as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
