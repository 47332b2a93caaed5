"""One attempt: the call to an instance, and its answer on the way to the client."""

from __future__ import annotations

import asyncio
import math
from time import monotonic
from typing import TYPE_CHECKING

import orjson
from aiohttp import web

from ...network.http_client import HttpError
from ...network.retry_after import retry_after
from ...plan import PICKED_HEADER, Reply, header_name
from ..shared import verdict
from ..shared.answer import AnswerReader
from ..shared.errors import CLIENT_LEFT, error
from ..shared.forms import in_openais_shape, is_stream
from ..shared.limits import CLIENT_TIMEOUT
from ..shared.upstream import FORWARDED_HEADERS, RETURNED_HEADERS, USER_AGENT

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...network.http_client import Response
    from ...plan import Plan
    from ..shared.upstream import Target
    from ..shared.walk import Cause
    from .route import LiveRoute

MAX_WHOLE_BYTES = 256 * 1024 * 1024  # of an answer that is no stream, unless the route says

_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
_CLIENTS_FAULTS = (400, 413, 422)
_NEVER_WAITS_BYTES = 8 * 1024  # well below the size from which a full buffer makes a write wait


def respond(reply: Reply, headers: Mapping[str, str] | None = None) -> web.Response:
    body = orjson.dumps(reply.body)
    return web.Response(
        status=reply.status, body=body, headers=headers, content_type="application/json"
    )


class Relay:
    def __init__(self, route: LiveRoute, request: web.BaseRequest, plan: Plan, name: str) -> None:
        self.name = name
        self.reader = AnswerReader()
        self.status = CLIENT_LEFT
        """What the outcome says of this attempt. The client may have got another status."""
        self.is_no_answer = False
        """The instance said 200, and then gave no output."""
        self.cause: Cause | None = None
        self.is_stream = False
        self.first_byte_ms: float | None = None
        self.started = monotonic()
        self._route = route
        self._request = request
        self._headers = dict(plan.headers)
        if route.conf.system_one_opts.debugging:
            self._headers[PICKED_HEADER] = header_name(name)

    async def run(
        self, target: Target, body: bytes, *, streams: bool = False, is_judged: bool = True
    ) -> web.StreamResponse:
        """A response that is `prepared` has reached the client, and cannot be taken back.

        `streams` says that the client asked for a stream. Unless `is_judged`, any 200 is an answer.
        """
        conf, client = self._route.conf, self._route.client
        wait = conf.system_one_opts.first_token_timeout if streams else None
        deadline = asyncio.get_running_loop().time() + wait / 1000 if wait else None
        patience = conf.timeout / 1000
        method, sent = self._request.method, self._sent_headers(target)
        first_token = asyncio.timeout_at(deadline)
        try:
            async with first_token:
                with await client.request(
                    method, target.url, sent, body, patience, verify=conf.ssl_verify
                ) as answer:
                    headers = self._take_head(answer)
                    chunk = await answer.read()
                    self.first_byte_ms = (monotonic() - self.started) * 1000
                    if answer.status != 200 or not is_stream(answer.headers, chunk, streams):
                        first_token.reschedule(None)
                        return await self._whole(answer, chunk, headers, is_judged)
                    headers |= _STREAM_HEADERS
                    ready = self.reader.feed(chunk)
                    size = len(chunk)
                    if is_judged and not self.reader.has_output:
                        ready, size, is_over = await self._hold(answer, ready, size, bool(wait))
                        if is_over:
                            return self._no_answer(ready, headers)
                    first_token.reschedule(None)
                    return await self._stream(answer, ready, size, headers)
        except OSError as failure:
            if first_token.expired():
                self.cause = "late"
            cause = "no token came within first_token_timeout" if self.cause else _cause(failure)
            kind = "instance_timeout" if isinstance(failure, TimeoutError) else "instance_failed"
        self._route.warn(self.name, f"gave no answer: {cause}")
        reply = error(kind, f"No answer from the LLM: {cause}.")
        self.status = reply.status
        return respond(reply, self._headers)

    def _sent_headers(self, target: Target) -> dict[str, str]:
        given, sent = self._request.headers, {"user-agent": USER_AGENT}
        for key in FORWARDED_HEADERS:
            if (value := given.get(key)) and value.isprintable():
                sent[key] = value
        sent.update(target.headers)
        return sent

    def _take_head(self, answer: Response) -> dict[str, str]:
        """Act on the status, and return the headers for the client."""
        status, headers = answer.status, dict(self._headers)
        if status == 429 and (seconds := retry_after(answer.headers)):
            self._route.router.rest(self.name, seconds)
        if status >= 300 and status not in _CLIENTS_FAULTS:
            self._route.warn(self.name, f"answered {status}")
        for key in RETURNED_HEADERS:
            if (value := answer.headers.get(key.lower())) and value.isprintable():
                headers[key] = value
        return headers

    async def _whole(
        self, answer: Response, chunk: bytes, headers: dict[str, str], is_judged: bool
    ) -> web.Response:
        limit = self._route.conf.max_response_bytes or MAX_WHOLE_BYTES
        chunks, size = [], 0
        while chunk:
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise HttpError("its answer exceeds max_response_bytes")
            chunk = await answer.read()
        body = b"".join(chunks)
        self.status = answer.status
        if answer.status == 200 and is_judged:
            self.reader.read_whole(body)
            if not self.reader.has_output:
                return self._no_answer(body, headers)
        elif answer.status in verdict.OVERFLOW_STATUSES and verdict.is_overflow(body):
            self.cause = "overflow"
        return web.Response(status=answer.status, body=body, headers=headers)

    async def _hold(
        self, answer: Response, ready: bytes, size: int, has_deadline: bool
    ) -> tuple[bytes, int, bool]:
        """Read on until there is output, or the hold reaches a bound.

        Returns the bytes for the client, how many were read, and whether no output can come now.
        """
        conf, reader, held = self._route.conf, self.reader, bytearray(ready)
        seconds = math.inf if has_deadline else verdict.HOLD_SECONDS
        seconds = min(seconds, (conf.max_stream_duration_ms or math.inf) / 1000)
        is_over = False
        try:
            async with asyncio.timeout(None if seconds == math.inf else seconds) as hold:
                while not (reader.has_output or is_over) and size <= verdict.HOLD_BYTES:
                    chunk = b"" if reader.ended else await answer.read()
                    held += reader.feed(chunk) if chunk else reader.flush()
                    size, is_over = size + len(chunk), not (chunk or reader.has_output)
        except TimeoutError:
            if not hold.expired():
                raise
        return bytes(held), size, is_over

    def _no_answer(self, body: bytes, headers: dict[str, str]) -> web.Response:
        """What the client gets if no other instance is tried after this 200."""
        told = self.reader.error
        if told is None:
            is_empty = _is_events(headers) or body.lstrip().startswith(b"{")
            raise HttpError("its answer was empty" if is_empty else "it sent no JSON")
        self.is_no_answer, self.status = True, verdict.status_of(told)
        if verdict.is_overflow(orjson.dumps(told)):
            self.cause = "overflow"
        if self.status == 400:  # clients act on such an event, for one by compacting their history
            return web.Response(body=body, headers=headers)
        self._route.warn(self.name, "sent an error with status 200")
        headers = {name: value for name, value in headers.items() if name != "Content-Type"}
        return respond(Reply(502, {"error": in_openais_shape(told)}), headers)

    async def _stream(
        self, answer: Response, ready: bytes, size: int, headers: dict[str, str]
    ) -> web.StreamResponse:
        conf, reader = self._route.conf, self.reader
        response, self.is_stream = web.StreamResponse(headers=headers), True
        left = None
        if conf.max_stream_duration_ms is not None:
            so_far = (monotonic() - self.started) * 1000 - (self.first_byte_ms or 0)
            left = (conf.max_stream_duration_ms - so_far) / 1000
        try:
            await response.prepare(self._request)
            async with asyncio.timeout(left):
                while True:
                    if size > (conf.max_response_bytes or size):
                        raise HttpError("it exceeds max_response_bytes")
                    await self._write(response, ready)
                    if reader.ended:  # a client may hang up at once, with all that it wanted
                        self.status = self._status_of_stream()
                    if not (chunk := await answer.read()):
                        break
                    ready, size = reader.feed(chunk), size + len(chunk)
            await self._write(response, reader.flush())
            if not (answer.is_framed or reader.ended):
                raise HttpError("the connection closed before its last event")
            self.status = self._status_of_stream()
        except OSError as failure:
            transport = self._request.transport
            if transport is not None and not transport.is_closing():
                self.status = 504 if isinstance(failure, TimeoutError) else 502
                self._route.warn(self.name, f"broke off a stream: {_cause(failure)}")
                transport.close()  # without the last chunk, so the client sees the break
        return response

    def _status_of_stream(self) -> int:
        reader = self.reader
        if reader.has_output and reader.error is None and not reader.is_unfinished:
            return 200
        self._route.warn(self.name, "ended a stream early, or with an error")
        return verdict.status_of(reader.error)

    async def _write(self, response: web.StreamResponse, chunk: bytes) -> None:
        if not chunk:
            return None
        transport = self._request.transport
        if transport is None or transport.get_write_buffer_size() + len(chunk) < _NEVER_WAITS_BYTES:
            return await response.write(chunk)  # a timer would cost more than the write
        try:
            async with asyncio.timeout(CLIENT_TIMEOUT):
                await response.write(chunk)
        except TimeoutError:
            transport.abort()
            raise


def _is_events(headers: Mapping[str, str]) -> bool:
    return headers.get("Content-Type", "").startswith("text/event-stream")


def _cause(failure: OSError) -> str:
    if isinstance(failure, TimeoutError):
        return str(failure) or "it timed out"
    return str(failure) if isinstance(failure, HttpError) else type(failure).__name__
