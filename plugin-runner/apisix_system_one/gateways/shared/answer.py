"""What an instance's answer tells the outcome: its id, its token counts, and whether it ended."""

from __future__ import annotations

from typing import Any

import orjson

MAX_LINE_BYTES = 16 * 1024 * 1024  # a longer line of a stream is passed on unread

_LAST_EVENTS = (
    "response.completed",
    "response.incomplete",
    "response.failed",
    "message_stop",
    "error",
)


class AnswerReader:
    """Reads all three protocols, whole or streamed. What it cannot read, it leaves unknown."""

    def __init__(self, *, hide_usage: bool = False) -> None:
        self.response_id: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.ended = False
        """The stream has said, in its own protocol, that it is over."""
        self._hide_usage = hide_usage
        self._unfinished = bytearray()

    def read_whole(self, body: bytes) -> None:
        self._note(_object(body))

    def feed(self, chunk: bytes) -> bytes:
        """Read a stream's next bytes, and return those that the client should get now.

        They are the same bytes, unless the gateway asked for usage by itself: a client that did
        not ask may fail on a chunk with no choices, so that line is left out.
        """
        cut = chunk.rfind(b"\n") + 1
        if cut:
            lines = b"".join((self._unfinished, chunk[:cut])).splitlines(keepends=True)
            self._unfinished = bytearray(chunk[cut:])
            ready = b"".join([line for line in lines if not self._read_line(line)])
        else:
            self._unfinished += chunk
            ready = self.flush() if len(self._unfinished) > MAX_LINE_BYTES else b""
        return ready if self._hide_usage else chunk

    def flush(self) -> bytes:
        """Whatever `feed` has kept from the client."""
        rest, self._unfinished = bytes(self._unfinished), bytearray()
        self._read_line(rest)
        return rest if self._hide_usage else b""

    def _read_line(self, line: bytes) -> bool:
        """Returns whether the line holds usage and nothing else."""
        if not line.startswith(b"data:"):
            return False
        data = line[5:].strip()
        if data == b"[DONE]":
            self.ended = True
            return False
        event = _object(data)
        inner = event.get("response") or event.get("message")
        self._note(inner if isinstance(inner, dict) else event)
        choices = event.get("choices")
        last = choices[-1] if choices and isinstance(choices, list) else None
        if (
            event.get("type") in _LAST_EVENTS
            or event.get("error")
            or (isinstance(last, dict) and last.get("finish_reason"))
        ):
            self.ended = True
        return choices == [] and bool(event.get("usage"))

    def _note(self, answer: dict[str, Any]) -> None:
        if not self.response_id and isinstance(answer.get("id"), str):
            self.response_id = answer["id"]
        usage = answer.get("usage")
        if not isinstance(usage, dict):
            return
        if (count := _count(usage, "prompt_tokens", "input_tokens")) is not None:
            self.input_tokens = max(count, self.input_tokens or 0)
        if (count := _count(usage, "completion_tokens", "output_tokens")) is not None:
            self.output_tokens = max(count, self.output_tokens or 0)


def _object(text: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def _count(usage: dict[str, Any], *names: str) -> int | None:
    for name in names:
        if type(value := usage.get(name)) is int:
            return value
    return None
