"""Separates text from bytes in a body, so that all text is counted and searched, and only text."""

from __future__ import annotations

import binascii
import re
from typing import TYPE_CHECKING, Any

from .shapes import PAYLOADS

if TYPE_CHECKING:
    from .messages import Messages

_HEAD = 1024  # characters of base64 that tell a text file from a binary one
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,")
_BASE64 = re.compile(r"[\w+/=\r\n-]*")
_BINARY = re.compile(rb"\A%PDF|[\x00-\x08\x0e-\x1a]")
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")


def drop_payloads(messages: Messages) -> int:
    """Edit the body that `messages` was read from, and return the length of what was sealed.

    Images, binary files and sealed values are emptied. A text file in base64 is decoded.
    """
    for block in messages.images:
        for holder, name in _payloads(block):
            if _file_in(holder[name]):
                holder[name] = ""
    for block in messages.files:
        for holder, name in _payloads(block):
            if encoded := _file_in(holder[name]):
                holder[name] = text_in(encoded)
    return sum(len(block.pop(name)) for block, name in messages.sealed if _base64_of(block[name]))


def text_in(encoded: str) -> str:
    """The text of a file in base64. Empty if the file is binary."""
    head = _decoded(encoded[:_HEAD])
    if head.startswith(_UTF_16):
        return _decoded(encoded).decode("utf-16", "replace")
    return "" if _BINARY.search(head) else _decoded(encoded).decode(errors="replace")


def _payloads(block: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    holders = [block, *(inner for inner in block.values() if isinstance(inner, dict))]
    names = (*PAYLOADS, "content") if "file_type" in block else PAYLOADS
    return [(each, name) for each in holders for name in names if isinstance(each.get(name), str)]


def _file_in(value: str) -> str:
    """As `_base64_of`, but empty too for a file's path, and for a file that was not encoded."""
    encoded = _base64_of(value)
    return encoded if _BASE64.fullmatch(encoded, 0, _HEAD) else ""


def _base64_of(value: str) -> str:
    """The base64 in a field's value. Empty for a link, and for prose that poses as bytes."""
    if prefix := _DATA_URL.match(value):
        value = value[prefix.end() :]
    return value if value.isascii() and " " not in value and ":" not in value else ""


def _decoded(encoded: str) -> bytes:
    encoded = encoded.replace("-", "+").replace("_", "/")
    try:
        return binascii.a2b_base64(encoded + "==")
    except binascii.Error:  # it was cut one character after a whole group
        return binascii.a2b_base64(encoded + "A==")
