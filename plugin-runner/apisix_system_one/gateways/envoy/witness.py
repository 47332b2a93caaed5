"""Watches the response that the client gets, for as long as the outcome needs, and reports it."""

from __future__ import annotations

import asyncio
import re
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ...network.retry_after import retry_after
from ...plan import Attempt, Outcome
from ...route.router_conf import CHAT, MESSAGES, RESPONSES
from ..shared import verdict
from ..shared.answer import AnswerReader
from ..shared.errors import CLIENT_LEFT
from ..shared.forms import is_stream
from . import messages
from .contract import ROUTE_HEADER

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Plan
    from .live import LiveRoute
    from .messages import Message

MAX_WHOLE_BYTES = 16 * 1024 * 1024  # of an answer that is no stream; a longer one is not read
BREAK_SECONDS = 0.5  # for which the outcome of an answer that stops short waits for the access log

# The ids of an answer's state may come at its very end, and every chunk that is read costs a round
# trip. So the request's bytes are searched for a sign of such state. A quote in text is escaped.
_NOT_STORED = re.compile(rb'"store"\s*:\s*false')
_MESSAGES_STATE = re.compile(rb'"(?:container"|thread"|code_execution)')


class Witness:
    def __init__(self, route: LiveRoute, plan: Plan, protocol: str, request: bytes) -> None:
        self.plan = plan
        self.instance = (plan.instances + plan.reserves)[0]
        """The one that answered, as far as is known."""
        self._route = route
        self._outcome = Outcome(plan.ticket, None, CLIENT_LEFT)
        self._began = self._attempt_began = monotonic()
        self._reader = AnswerReader()
        self._whole = bytearray()
        self._protocol = protocol
        self._headers: dict[str, str] = {}
        self._is_reading = self._is_reported = False
        self._wants_all = route.wants_usage or _may_leave_state(protocol, request)

    def begin(self, part: Message, attempts: list[dict[str, Any]] | None) -> bool:
        """Take the response's headers. Returns whether its body is wanted."""
        outcome = self._outcome
        headers = self._headers = messages.headers(part)
        outcome.status = int(headers[":status"])
        if attempts:
            self._note_attempts(attempts)
        else:
            named = unquote(headers.get(ROUTE_HEADER, ""))
            if named in self._route.targets:
                self.instance = named
            self._note_status(self.instance, outcome.status, headers)
        if outcome.status != 200:
            outcome.duration_ms = _ms_since(self._began)
            return False
        outcome.stream = headers.get("content-type", "").startswith("text/event-stream")
        wanted = self._wants_more() or (outcome.stream and self._route.wants_latency)
        self._is_reading = wanted and messages.is_readable(headers) and not part.end_of_stream
        if self._is_reading and attempts:
            self._route.watched[self.plan.ticket] = self
        return self._is_reading

    def read(self, part: Message) -> bool:
        """Take a chunk, and return whether more are wanted. It never changes one."""
        self._is_reading = self._take(part)
        return self._is_reading

    def end(self) -> None:
        """Nothing more will come."""
        if self._is_reading and not self._reader.ended and self.plan.ticket in self._route.watched:
            asyncio.get_running_loop().call_later(BREAK_SECONDS, self.report)
        else:
            self.report()

    def report(self, *, is_broken: bool = False) -> None:
        if self._is_reported:
            return
        self._is_reported = True
        self._route.watched.pop(self.plan.ticket, None)
        outcome, reader = self._outcome, self._reader
        outcome.instance = self.instance
        if reader.error is not None or is_broken:
            outcome.status = verdict.status_of(reader.error)
        reader.fill(outcome)
        self._route.router.report(outcome)

    def _take(self, part: Message) -> bool:
        outcome, reader = self._outcome, self._reader
        if outcome.first_byte_ms is None:
            outcome.first_byte_ms = _ms_since(self._attempt_began)
            outcome.stream = is_stream(self._headers, part.body, was_asked_for=False)
        if outcome.stream:
            reader.feed(part.body)
        else:
            self._whole += part.body
        if part.end_of_stream or reader.ended:
            outcome.duration_ms = _ms_since(self._began)
        if not part.end_of_stream:
            return self._wants_more()
        if outcome.stream:
            reader.flush()
        else:
            reader.read_whole(bytes(self._whole))
        if reader.is_unfinished or not reader.has_output:
            outcome.status = 502
        return False

    def _note_attempts(self, attempts: list[dict[str, Any]]) -> None:
        made = [Attempt(unquote(each["instance"]), int(each["status"])) for each in attempts]
        for attempt, told in zip(made, attempts, strict=True):
            waits = {"retry-after": "retry_after", "retry-after-ms": "retry_after_ms"}
            self._note_status(*attempt, {name: told[k] for name, k in waits.items() if k in told})
        self._outcome.failed = tuple(made[:-1])
        self.instance, self._outcome.status = made[-1]
        self._attempt_began = monotonic() - attempts[-1]["ms"] / 1000

    def _note_status(self, instance: str, status: int, headers: Mapping[str, str]) -> None:
        if status == 429 and (seconds := retry_after(headers)):
            self._route.rest(instance, seconds)

    def _wants_more(self) -> bool:
        if len(self._whole) > MAX_WHOLE_BYTES:
            return False
        if self._reader.ended and self._protocol != CHAT:  # a chat's usage follows its last choice
            return False
        return self._wants_all or (self._protocol == RESPONSES and not self._reader.response_id)


def _may_leave_state(protocol: str, request: bytes) -> bool:
    if protocol == RESPONSES:
        return _NOT_STORED.search(request) is None
    return protocol == MESSAGES and _MESSAGES_STATE.search(request) is not None


def _ms_since(moment: float) -> float:
    return (monotonic() - moment) * 1000
