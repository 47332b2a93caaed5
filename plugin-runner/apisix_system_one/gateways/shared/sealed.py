"""Leaving out the blocks of a conversation that another instance has signed or encrypted.

Whatever stays goes on as the bytes that the client wrote. `t/cases/bodies.json` tests these rules
and their Lua twins.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from ...conversation.messages import signature_in
from ...conversation.shapes import CALL_STAND_INS, SEALED, SEALED_LISTS, SIGNED

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

HISTORIES = ("messages", "input")  # the fields of a body that hold the conversation

# A message that has lost a block is left out too, unless one of these still holds something.
SUBSTANCE = ("content", "tool_calls", "function_call")

# OpenAI refuses an item whose `id` it remembers together with reasoning that is now missing. So the
# items after left-out reasoning lose their ids, except these, which mean nothing without one.
NEEDS_ID = ("item_reference", "mcp_approval_request", "compaction")

_CALLS = "tool_calls"
_Object = dict[str, Any]


class _Block(NamedTuple):
    value: str
    item: int
    """The place in the history of the block, or of the message that holds it."""
    field: str = ""
    """The message's list that holds it; empty if the block is an item itself."""
    place: int = 0
    signed: str = ""
    """Set if the block is this field of SIGNED: of the message, or of the call at `place`."""


def without_sealed(fields: Mapping[str, Any], up_to: str = "") -> _Object:
    """A body's fields without any sealed block.

    With `up_to`, only the last block whose value ends so is left out, and those before it.
    """
    changed = dict(fields)
    for name in HISTORIES:
        items = [_object(raw) or raw for raw in _list(fields.get(name))]
        blocks = list(_sealed_blocks(items))
        while blocks and not blocks[-1].value.endswith(up_to):
            blocks.pop()
        if blocks:
            changed[name] = list(_without(items, blocks))
    return changed


def _sealed_blocks(items: list[Any]) -> Iterator[_Block]:
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            continue
        if value := _seal(item):
            yield _Block(value, index)
            continue
        for field in SEALED_LISTS:
            for place, block in enumerate(_list(item.get(field))):
                if value := _seal(_object(block)):
                    yield _Block(value, index, field, place)
        calls = map(_object, _list(item.get(_CALLS)))
        for place, holder in enumerate((item, *calls), -1):
            for name in SIGNED:
                if name in holder and (value := signature_in(_whole_object(holder[name]), name)):
                    yield _Block(value, index, _CALLS if place >= 0 else "", place, name)


def _unsign(message: _Object, block: _Block) -> None:
    if not block.field:
        del message[block.signed]
        return
    calls = _list(message[_CALLS])
    call = _object(calls[block.place])
    del call[block.signed]
    if block.signed in CALL_STAND_INS:
        call[block.signed] = CALL_STAND_INS[block.signed]
    calls[block.place] = call
    message[_CALLS] = msgspec.Raw(msgspec.json.encode(calls))


def _without(items: list[Any], blocks: list[_Block]) -> Iterator[Any]:
    gone: dict[int, dict[str, set[int]]] = {}
    for block in blocks:
        lost = gone.setdefault(block.item, {})
        if block.signed:
            _unsign(items[block.item], block)
        else:
            lost.setdefault(block.field, set()).add(block.place)
    is_orphaned = False
    for index, item in enumerate(items):
        lost = gone.get(index, {})
        if "" in lost:
            is_orphaned = True
            continue
        for field, places in lost.items():
            item[field] = [raw for at, raw in enumerate(_list(item[field])) if at not in places]
            if not item[field]:
                del item[field]
        if index in gone and not any(_holds_something(item.get(field)) for field in SUBSTANCE):
            continue
        if is_orphaned and isinstance(item, dict):
            kind, role = _string(item.get("type")), _string(item.get("role"))
            if role == "user" or kind == "reasoning":
                is_orphaned = False
            elif (kind or role) and kind not in NEEDS_ID:  # with neither, it is a reference
                item.pop("id", None)
        yield item


def _seal(block: _Object) -> str:
    field = SEALED.get(_string(block.get("type")))
    return _string(block.get(field)) if field else ""


def _holds_something(value: Any) -> bool:
    return bool(
        value if isinstance(value, list) else _string(value) or _list(value) or _object(value)
    )


def _reader(kind: Any, empty: type) -> Any:
    """A function that parses one level of raw JSON, or gives `empty()` for any other kind."""
    decode = msgspec.json.Decoder(kind).decode

    def read(raw: msgspec.Raw | None) -> Any:
        try:
            return empty() if raw is None else decode(raw)
        except ValueError:
            return empty()

    return read


_object = _reader(dict[str, msgspec.Raw], dict)
_whole_object = _reader(dict[str, Any], dict)  # all its levels
_list = _reader(list[msgspec.Raw], list)
_string = _reader(str, str)
