"""Reading an instance's answer as it passes: whether it is one, and what the outcome needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from ...plan import MAX_STATE_IDS
from . import verdict

if TYPE_CHECKING:
    from ...plan import Outcome

MAX_LINE_BYTES = 16 * 1024 * 1024  # a longer line of a stream is passed on unread

_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")
_TOKEN_EVENTS = ("content_block_delta", "response.output_text.delta")
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")  # of a server-sent event


class AnswerReader:
    """Reads all three protocols, whole or streamed. What it cannot read, it leaves unknown."""

    def __init__(self, *, hide_usage: bool = False) -> None:
        self.response_id: str | None = None
        self.input_tokens: int | None = None
        """Including those that the provider's cache had, or took."""
        self.output_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.cache_write_tokens: int | None = None
        self.ended = False
        """The stream has said, in its own protocol, that it is over."""
        self.has_output = False
        """More than a preamble has come, and no error came before it."""
        self.error: Any = None
        """The first error that the answer reports, as the instance wrote it."""
        self._state_ids: dict[str, None] = {}
        self._hide_usage = hide_usage
        self._unfinished = bytearray()
        self._is_error_event = self._has_events = False

    @property
    def is_unfinished(self) -> bool:
        """It is a stream of server-sent events whose last event has not come."""
        return self._has_events and not self.ended

    def read_whole(self, body: bytes) -> None:
        answer = _parsed(body)
        if answer is None:
            # Clients read what this parser refuses, such as the -Infinity of a log probability.
            self.has_output = body.lstrip().startswith(b"{") and body.rstrip().endswith(b"}")
        elif (found := verdict.of_whole(answer)) == "error":
            self.error = verdict.error_of(answer)
        elif found == "output":
            self.has_output = True
            self._note(answer)

    def feed(self, chunk: bytes) -> bytes:
        """Read a stream's next bytes, and return those that the client should get.

        They are the same bytes, unless the gateway asked for usage by itself: a client that did
        not ask may fail on a chunk with no choices, so that line is left out.
        """
        cut = chunk.rfind(b"\n") + 1
        if cut:
            lines = b"".join((self._unfinished, chunk[:cut])).splitlines(keepends=True)
            self._unfinished = bytearray(chunk[cut:])
            kept = [line for line in lines if not self._read_line(line)]
            ready = b"".join(kept) if self._hide_usage else b""
        else:
            self._unfinished += chunk
            ready = self.flush() if len(self._unfinished) > MAX_LINE_BYTES else b""
        return ready if self._hide_usage else chunk

    def flush(self) -> bytes:
        """Read the last line, and return whatever `feed` has kept from the client."""
        rest, self._unfinished = bytes(self._unfinished), bytearray()
        data = rest.removeprefix(b"data:").strip()
        is_cut = data.startswith(b"{") and len(rest) <= MAX_LINE_BYTES and _parsed(data) is None
        if rest and not is_cut:  # half an event is no output
            self._read_line(rest)
        return rest if self._hide_usage else b""

    def fill(self, outcome: Outcome) -> None:
        outcome.response_id, outcome.state_ids = self.response_id, tuple(self._state_ids)
        outcome.input_tokens, outcome.output_tokens = self.input_tokens, self.output_tokens
        outcome.cached_tokens = self.cached_tokens
        outcome.cache_write_tokens = self.cache_write_tokens

    def _read_line(self, line: bytes) -> bool:
        """Returns whether the line holds usage and nothing else."""
        if line.startswith(b"data:"):
            self._has_events = True
            return self._read_data(line[5:].strip())
        if line.isspace():
            self._is_error_event = False
        elif line.startswith(_OTHER_FIELDS):
            self._is_error_event |= line.startswith(b"event:") and line[6:].strip() == b"error"
        elif line.startswith(b"error:"):  # as llama.cpp has written it
            self._is_error_event = True
            self._read_data(line[6:].strip())
        elif not self.has_output:
            self._read_data(line)
        return False

    def _read_data(self, data: bytes) -> bool:
        if data in (b"", b"[DONE]"):
            self.ended |= bool(data)
            return False
        event = _parsed(data)
        if not isinstance(event, dict):
            self._judge(event, data)
            return False
        kind, choices = event.get("type"), event.get("choices")
        last = choices[-1] if choices and isinstance(choices, list) else None
        is_last = kind in _LAST_EVENTS or (isinstance(last, dict) and last.get("finish_reason"))
        is_token = (last or kind in _TOKEN_EVENTS) and not (is_last or event.get("usage"))
        if is_token and self.has_output and not (self._is_error_event or event.get("error")):
            return False  # nearly every event ends here
        self._judge(event, data)
        self._note_event(kind, event)
        self.ended |= bool(is_last)
        return choices == [] and bool(event.get("usage"))

    def _judge(self, event: Any, data: bytes) -> None:
        if self.error is not None:
            return
        found = "error" if self._is_error_event else verdict.of_event(event)
        if found == "error":
            self.error, self.ended = verdict.error_of(event) or data.decode(errors="replace"), True
        elif found == "output":
            self.has_output = True

    def _note_event(self, kind: Any, event: dict[str, Any]) -> None:
        if kind == "response.output_item.added":
            self._note_state(event.get("item"))
        elif kind == "message_delta":
            self._note_state(_member(event, "delta").get("container"))
        self._note(_member(event, "response") or _member(event, "message") or event)

    def _note(self, answer: dict[str, Any]) -> None:
        if not self.response_id and isinstance(answer.get("id"), str):
            self.response_id = answer["id"]
        if isinstance(usage := answer.get("usage"), dict):
            self._note_usage(usage)
        if isinstance(items := answer.get("output"), list):
            for state in (answer.get("conversation"), *items):
                self._note_state(state)
        elif answer.get("type") == "message":
            self._note_state(answer.get("container"))
            self._note_state(answer)  # a thread is continued by naming its last message

    def _note_state(self, state: Any) -> None:
        name = state.get("id") if isinstance(state, dict) else state
        if name and isinstance(name, str) and len(self._state_ids) < MAX_STATE_IDS:
            self._state_ids[name] = None

    def _note_usage(self, usage: dict[str, Any]) -> None:
        """A stream may count several times, and its counts only grow."""
        details = _member(usage, "prompt_tokens_details") or _member(usage, "input_tokens_details")
        read = _count(usage, "cache_read_input_tokens")
        written = _count(usage, "cache_creation_input_tokens")
        hits = _count(details, "cached_tokens"), _count(usage, "prompt_cache_hit_tokens")
        self.cached_tokens = _most(self.cached_tokens, read, *hits)
        self.cache_write_tokens = _most(
            self.cache_write_tokens, written, _count(details, "cache_write_tokens")
        )
        total = _count(usage, "prompt_tokens")
        if total is None and (total := _count(usage, "input_tokens")) is not None and not details:
            total += (read or 0) + (written or 0)  # Anthropic counts these apart
        self.input_tokens = _most(self.input_tokens, total)
        self.output_tokens = _most(
            self.output_tokens, _count(usage, "completion_tokens"), _count(usage, "output_tokens")
        )


def _parsed(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _member(value: dict[str, Any], name: str) -> dict[str, Any]:
    return member if isinstance(member := value.get(name), dict) else {}


def _count(usage: dict[str, Any], name: str) -> int | None:
    return value if type(value := usage.get(name)) is int and value >= 0 else None


def _most(*counts: int | None) -> int | None:
    known = [count for count in counts if count is not None]
    return max(known) if known else None
