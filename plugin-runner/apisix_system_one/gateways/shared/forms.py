"""The form of an instance's answer: whether it is a stream, and its error as a client gets it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from .errors import error

if TYPE_CHECKING:
    from collections.abc import Mapping


def is_stream(headers: Mapping[str, str], first: bytes, was_asked_for: bool) -> bool:
    """Some servers label a stream wrongly, and some answer a request for one with a whole body."""
    kind = headers.get("content-type", "")
    if kind.startswith("text/event-stream") or first.startswith((b"data:", b"event:", b":")):
        return True
    is_open_ended = was_asked_for and "content-length" not in headers
    return is_open_ended and not kind.startswith(("application/json", "text/html"))


def in_openais_shape(told: Any) -> Any:
    if isinstance(told, dict):
        return told
    message = told if isinstance(told, str) else orjson.dumps(told).decode()
    return error("instance_failed", message).body["error"]
