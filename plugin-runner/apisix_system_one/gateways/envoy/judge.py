"""Judges how one attempt's answer begins, while Envoy keeps it from the client.

A good answer is only read: Envoy goes on with the bytes that it holds. A bad one is replaced by
what the client should get if no other instance is tried, with headers that tell retry.lua why.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

import orjson

from ...plan import Reply
from ..shared import verdict
from ..shared.answer import AnswerReader
from ..shared.errors import error
from ..shared.forms import in_openais_shape, is_stream
from . import messages
from .contract import CAUSE_HEADER, FAULT_HEADER

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .messages import Message


class Judge:
    def __init__(self, head: Message, terms: Mapping[str, Any]) -> None:
        """`head` has the response's headers, and `terms` is the metadata `judge`."""
        self._headers = messages.headers(head.response_headers)
        self._status = int(self._headers.pop(":status"))
        self._terms = terms
        self._held = bytearray()
        self._reader = AnswerReader()
        self._is_stream = False
        self._now = asyncio.get_running_loop().time
        self._may_be_late = "left_ms" in terms and self._status == 200
        wait = terms["left_ms"] / 1000 if self._may_be_late else verdict.HOLD_SECONDS
        self.deadline: float = self._now() + wait
        """On the event loop's clock. Call `time_out` if the judge is not done by then."""
        is_of_interest = self._status in (200, *verdict.OVERFLOW_STATUSES)
        self.done = not (is_of_interest and messages.is_readable(self._headers))
        self.replacement: Message | None = None
        if head.response_headers.end_of_stream and not self.done:
            self._end()

    def read(self, message: Message) -> None:
        chunk, reader = message.response_body.body, self._reader
        if chunk and not self._held and self._status == 200:
            self._is_stream = is_stream(self._headers, chunk, self._terms["streams"])
            if self._may_be_late and not self._is_stream:  # a whole answer has no first token
                self._may_be_late, self.deadline = False, self._now() + verdict.HOLD_SECONDS
        self._held += chunk
        if self._is_stream:
            reader.feed(chunk)
        if reader.has_output or len(self._held) > verdict.HOLD_BYTES:
            self.done = True
        elif reader.ended or message.response_body.end_of_stream:
            self._end()

    def time_out(self) -> None:
        if self._may_be_late:
            cause = "No answer from the LLM: no token came within first_token_timeout."
            reply = error("instance_timeout", cause)
            self.replacement = messages.immediate(reply, {CAUSE_HEADER: "late"})

    def _end(self) -> None:
        self.done = True
        body, reader = bytes(self._held), self._reader
        if self._status != 200:
            if verdict.is_overflow(body):
                self._as_it_came({CAUSE_HEADER: "overflow"})
            return
        if self._is_stream:
            reader.flush()
        else:
            reader.read_whole(body)
        if reader.has_output:
            return
        if reader.error is None:
            is_empty = self._is_stream or body.lstrip()[:1] in (b"", b"{")
            cause = "its answer was empty" if is_empty else "it sent no JSON"
            reply = error("instance_failed", f"No answer from the LLM: {cause}.")
            self.replacement = messages.immediate(reply)
        elif (status := verdict.status_of(reader.error)) == 400:
            # Clients act on such an event, for one by compacting their history.
            is_overflow = verdict.is_overflow(orjson.dumps(reader.error))
            cause_header = {CAUSE_HEADER: "overflow"} if is_overflow else {}
            self._as_it_came({FAULT_HEADER: str(status), **cause_header})
        else:
            reply = Reply(status, {"error": in_openais_shape(reader.error)})
            self.replacement = messages.immediate(reply)

    def _as_it_came(self, added: Mapping[str, str]) -> None:
        kept = {name: value for name, value in self._headers.items() if name != "content-length"}
        self.replacement = messages.replaced(self._status, {**kept, **added}, bytes(self._held))
