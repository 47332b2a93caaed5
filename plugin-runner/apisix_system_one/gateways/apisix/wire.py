"""The bytes of APISIX's plugin runner protocol: a type, a 24-bit length, and a FlatBuffer.

The FlatBuffers library costs more than a cached decision does. So for the two messages that each
request needs, it builds a template once, and the few fields that are read are looked up directly.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, NamedTuple

import flatbuffers
from A6.Err import Resp as ErrorReply
from A6.Err.Code import Code
from A6.HTTPReqCall import Resp as CallReply
from A6.HTTPReqCall import Stop
from A6.HTTPReqCall.Action import Action
from A6.PrepareConf import Req as ConfRequest
from A6.PrepareConf import Resp as ConfReply

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = ["Code"]

ERROR, PREPARE_CONF, HTTP_REQ_CALL = 0, 1, 2
MAX_SIZE = 2**24 - 1
PLUGIN_NAME = "system-one"

_UINT32, _INT32, _UINT16 = struct.Struct("<I"), struct.Struct("<i"), struct.Struct("<H")
_ID, _ARGS, _VALUE = 0, 4, 1  # the fields' places in HTTPReqCall.Req and TextEntry


class Malformed(Exception):
    """The message is safe to log."""


class Frame(NamedTuple):
    type: int
    data: bytes


class Frames:
    """Cuts a stream of bytes into whole frames."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._needed = 4
        self.buffered = 0

    def feed(self, data: bytes) -> None:
        self._chunks.append(data)
        self.buffered += len(data)

    def take(self) -> Frame | None:
        if self.buffered < self._needed:
            return None
        data = b"".join(self._chunks)
        end = 4 + int.from_bytes(data[1:4])
        if len(data) < end:
            self._chunks, self._needed = [data], end
            return None
        self._chunks = [data[end:]] if len(data) > end else []
        self._needed, self.buffered = 4, len(data) - end
        return Frame(data[0], data[4:end])


def read_conf(data: bytes) -> bytes | None:
    """Our plugin's configuration; None if the frame has none at all, as in a ping."""
    try:
        request = ConfRequest.Req.GetRootAs(data)
        if not request.ConfLength():
            return None
        name, value = request.Conf(0).Name(), request.Conf(0).Value()
    except (struct.error, TypeError, IndexError):
        raise Malformed("a malformed PrepareConf frame") from None
    if name != PLUGIN_NAME.encode():
        raise Malformed(f"this runner has no plugin but {PLUGIN_NAME}")
    return bytes(value or b"")


def read_call(data: bytes) -> tuple[int, bytes]:
    """A call's id, and its one argument."""
    try:
        root = _follow(data, 0)
        id_at = _field(data, root, _ID)
        entry = _follow(data, _follow(data, _field(data, root, _ARGS) or len(data)) + 4)
        start = _follow(data, _field(data, entry, _VALUE) or len(data)) + 4
        size = _UINT32.unpack_from(data, start - 4)[0]
        return id_at and _UINT32.unpack_from(data, id_at)[0], data[start : start + size]
    except struct.error:
        raise Malformed("a call that is not the overlay's") from None


def ping() -> bytes:
    """A PrepareConf with no configuration, to which every runner replies."""
    return _frame(PREPARE_CONF, _one_field(ConfRequest, ConfRequest.AddKey, 0))


def token_reply(token: int) -> bytes:
    return _frame(PREPARE_CONF, _one_field(ConfReply, ConfReply.AddConfToken, token))


def error_reply(code: int) -> bytes:
    return _frame(ERROR, _one_field(ErrorReply, ErrorReply.AddCode, code))


def stop_reply(id: int, body: bytes) -> bytes:
    parts = _BEFORE_ID, _UINT32.pack(id), _AFTER_ID, _UINT32.pack(len(body)), body
    return _frame(HTTP_REQ_CALL, b"".join(parts))


def _follow(data: bytes, at: int) -> int:
    offset: int = _UINT32.unpack_from(data, at)[0]
    return at + offset


def _field(data: bytes, table: int, index: int) -> int:
    """Where a table's field is; 0 if it has its default value."""
    vtable, slot = table - _INT32.unpack_from(data, table)[0], 4 + 2 * index
    if slot >= _UINT16.unpack_from(data, vtable)[0]:
        return 0
    offset: int = _UINT16.unpack_from(data, vtable + slot)[0]
    return offset and table + offset


def _frame(type: int, data: bytes) -> bytes:
    return (type << 24 | len(data)).to_bytes(4) + data


def _one_field(table: Any, add: Callable[[Any, int], None], value: int) -> bytes:
    builder = flatbuffers.Builder(32)
    table.Start(builder)
    add(builder, value)
    builder.Finish(table.End(builder))
    return bytes(builder.Output())


def _stop_template() -> tuple[bytes, bytes]:
    """What comes before a reply's id, and between that and its body, which ends the buffer."""
    builder = flatbuffers.Builder(128)
    body = builder.CreateByteVector(b"")
    Stop.Start(builder)
    Stop.AddStatus(builder, 200)
    Stop.AddBody(builder, body)
    stop = Stop.End(builder)
    CallReply.Start(builder)
    CallReply.AddId(builder, 1)
    CallReply.AddActionType(builder, Action.Stop)
    CallReply.AddAction(builder, stop)
    builder.Finish(CallReply.End(builder))
    data = bytes(builder.Output())
    id_at = _field(data, _follow(data, 0), _ID)
    return data[:id_at], data[id_at + 4 : -4]


_BEFORE_ID, _AFTER_ID = _stop_template()
