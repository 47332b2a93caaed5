"""One request's walk along its plan: the attempts, the answer to the client, and the outcome."""

from __future__ import annotations

import asyncio
import logging
import math
from time import monotonic
from typing import TYPE_CHECKING

import aiohttp
import orjson
from aiohttp import web

from ...plan import PICKED_HEADER, Attempt, Outcome, Reply, header_name
from ...retry_after import retry_after
from ...route.router_conf import CHAT
from ...walk import may_retry, next_instance
from ..upstream import FORWARDED_HEADERS
from .answer import AnswerReader

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Plan
    from .body import Body
    from .route import LiveRoute

log = logging.getLogger(__name__)

MAX_WHOLE_BYTES = 256 * 1024 * 1024  # of an answer that is no stream, unless the route says
CLIENT_TIMEOUT = 60  # seconds for which a client may send nothing, or read nothing
CLIENT_LEFT = 499  # as nginx logs it

# The others describe the instance's connection, or the operator's account with its provider.
_RETURNED_HEADERS = ("Content-Type", "Retry-After", "retry-after-ms", "x-request-id", "request-id")
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class _Broken(Exception):
    """The instance's answer cannot be passed on. The message is safe to log and to send."""


_FAILURES = (aiohttp.ClientError, OSError, _Broken)


def respond(reply: Reply, headers: Mapping[str, str] | None = None) -> web.Response:
    body = orjson.dumps(reply.body)
    return web.Response(
        status=reply.status, body=body, headers=headers, content_type="application/json"
    )


class Exchange:
    def __init__(
        self, route: LiveRoute, request: web.BaseRequest, protocol: str, body: Body, plan: Plan
    ) -> None:
        self._route = route
        self._request = request
        self._protocol = protocol
        self._body = body
        self._plan = plan
        asked = route.wants_usage and protocol == CHAT and body.ask_for_usage()
        self._reader = AnswerReader(hide_usage=asked)
        self._outcome = Outcome(plan.ticket, None, CLIENT_LEFT)
        self._whole = b""
        self._began = monotonic()

    async def run(self) -> web.StreamResponse:
        try:
            response = await self._walk()
            if not response.prepared:
                self._outcome.status = response.status
            return response
        finally:
            # This runs once the answer is written, and before the client's next turn is read.
            asyncio.get_running_loop().call_soon(self._report)

    async def _walk(self) -> web.StreamResponse:
        route, outcome = self._route, self._outcome
        tried: list[str] = []
        name = next_instance(self._plan, tried, route.state)
        if name is None:
            return self._all_resting()
        while True:
            outcome.instance = name
            started = monotonic()
            response = await self._attempt(name, started)
            elapsed_ms = (monotonic() - started) * 1000
            if response.prepared or not may_retry(
                route.conf, response.status, len(tried), elapsed_ms
            ):
                return response
            tried.append(name)
            following = next_instance(self._plan, tried, route.state)
            if following is None:
                return response
            outcome.failed += (Attempt(name, response.status),)
            outcome.first_byte_ms = None
            name = following

    async def _attempt(self, name: str, started: float) -> web.StreamResponse:
        """A response that is `prepared` has reached the client, and cannot be taken back."""
        route = self._route
        target = route.targets[name][self._protocol]
        given = self._request.headers
        sent = {key: given[key] for key in FORWARDED_HEADERS if key in given}
        sent = {key: value for key, value in sent.items() if value.isprintable()}
        sent.update(target.headers)
        headers = dict(self._plan.headers)
        if route.conf.system_one_opts.debugging:
            headers[PICKED_HEADER] = header_name(name)
        try:
            # The session's own limits begin only when the whole request is written.
            async with asyncio.timeout(route.conf.timeout / 1000):
                answer = await route.session.post(
                    target.url,
                    data=self._body.changed(target.body),
                    headers=sent,
                    allow_redirects=False,
                )
            async with answer:
                return await self._relay(name, answer, dict(headers), started)
        except _FAILURES as error:
            timed_out = isinstance(error, TimeoutError)
            cause = _cause(error)
            route.warn(name, f"gave no answer: {cause}")
            status, code = (504, "instance_timeout") if timed_out else (502, "instance_failed")
            return respond(Reply.error(status, code, f"No answer from the LLM: {cause}."), headers)

    async def _relay(
        self, name: str, answer: aiohttp.ClientResponse, headers: dict[str, str], started: float
    ) -> web.StreamResponse:
        status = answer.status
        if status == 429 and (seconds := retry_after(answer.headers)):
            self._route.health[name].rest(seconds)
        if status >= 300 and status not in (400, 413, 422):  # those three are the client's doing
            self._route.warn(name, f"answered {status}")
        for key in _RETURNED_HEADERS:
            if (value := answer.headers.get(key)) and value.isprintable():
                headers[key] = value
        chunk = await _read(answer)
        self._outcome.first_byte_ms = (monotonic() - started) * 1000
        is_events = headers.get("Content-Type", "").startswith("text/event-stream")
        if status == 200 and (is_events or (self._body.streams and not answer.content_length)):
            if not chunk:
                raise _Broken("its stream was empty")
            response = web.StreamResponse(headers=headers | _STREAM_HEADERS)
            await self._stream(name, answer, chunk, response)
            return response
        limit = self._route.conf.max_response_bytes or MAX_WHOLE_BYTES
        chunks, size = [], 0
        while chunk:
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise _Broken("its answer exceeds max_response_bytes")
            chunk = await _read(answer)
        body = b"".join(chunks)
        self._whole = body if status == 200 else b""
        return web.Response(status=status, body=body, headers=headers)

    async def _stream(
        self, name: str, answer: aiohttp.ClientResponse, chunk: bytes, response: web.StreamResponse
    ) -> None:
        conf, reader, outcome = self._route.conf, self._reader, self._outcome
        outcome.stream = True
        duration = conf.max_stream_duration_ms
        room = conf.max_response_bytes or math.inf
        try:
            await response.prepare(self._request)
            async with asyncio.timeout(duration and duration / 1000):
                while chunk:
                    if (room := room - len(chunk)) < 0:
                        raise _Broken("it exceeds max_response_bytes")
                    await self._write(response, reader.feed(chunk))
                    if reader.ended:  # a client may hang up at once, with all that it wanted
                        outcome.status = 200
                    chunk = await _read(answer)
            await self._write(response, reader.flush())
            # With neither header, a closed connection is all that marks the end, or a crash.
            framed = "Transfer-Encoding" in answer.headers or "Content-Length" in answer.headers
            if not (framed or reader.ended):
                raise _Broken("the connection closed before its last event")
            outcome.status = 200
        except _FAILURES as error:
            transport = self._request.transport
            if transport is not None and not transport.is_closing():
                outcome.status = 504 if isinstance(error, TimeoutError) else 502
                self._route.warn(name, f"broke off a stream: {_cause(error)}")
                transport.close()  # without the last chunk, so the client sees the break

    async def _write(self, response: web.StreamResponse, chunk: bytes) -> None:
        try:
            async with asyncio.timeout(CLIENT_TIMEOUT):
                await response.write(chunk)
        except TimeoutError:
            if self._request.transport is not None:
                self._request.transport.abort()
            raise

    def _all_resting(self) -> web.Response:
        names = self._plan.instances + self._plan.reserves
        seconds = math.ceil(min(self._route.health[name].rest_left for name in names))
        reply = Reply.error(429, "rate_limit_exceeded", "Every instance is rate limited.")
        return respond(reply, {**self._plan.headers, "Retry-After": str(max(seconds, 1))})

    def _report(self) -> None:
        outcome, reader = self._outcome, self._reader
        if self._whole:
            reader.read_whole(self._whole)
        outcome.duration_ms = (monotonic() - self._began) * 1000
        outcome.response_id = reader.response_id
        outcome.input_tokens, outcome.output_tokens = reader.input_tokens, reader.output_tokens
        self._route.router.report(outcome)


async def _read(answer: aiohttp.ClientResponse) -> bytes:
    try:
        return await answer.content.readany()
    except aiohttp.ClientPayloadError:
        # aiohttp reports a break ahead of the bytes that came before it, and has no public way
        # to get them. The next read raises again.
        if before := answer.content._read_nowait(-1):
            return before
        raise


def _cause(error: Exception) -> str:
    """aiohttp's own messages quote the URL, which may hold a key."""
    if isinstance(error, _Broken):
        return str(error)
    if isinstance(error, TimeoutError):
        return "it timed out"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake or its certificate failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name did not resolve"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "could not connect"
    return f"the connection broke ({type(error).__name__})"
