"""One request's walk along its plan: the attempts, the answer to the client, and the outcome."""

from __future__ import annotations

import asyncio
import math
from time import monotonic
from typing import TYPE_CHECKING

import orjson
from aiohttp import web

from ...network.http_client import HttpError
from ...network.retry_after import retry_after
from ...plan import PICKED_HEADER, Attempt, Outcome, Reply, header_name
from ...route.router_conf import CHAT
from ..shared.answer import AnswerReader
from ..shared.errors import CLIENT_LEFT
from ..shared.limits import CLIENT_TIMEOUT
from ..shared.upstream import FORWARDED_HEADERS, RETURNED_HEADERS, USER_AGENT
from ..shared.walk import may_retry, next_instance

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...network.http_client import Response
    from ...plan import Plan
    from ..shared.body import Body
    from .route import LiveRoute

MAX_WHOLE_BYTES = 256 * 1024 * 1024  # of an answer that is no stream, unless the route says

_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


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
        sent = {"user-agent": USER_AGENT}
        for key in FORWARDED_HEADERS:
            if (value := given.get(key)) and value.isprintable():
                sent[key] = value
        sent.update(target.headers)
        headers = dict(self._plan.headers)
        if route.conf.system_one_opts.debugging:
            headers[PICKED_HEADER] = header_name(name)
        try:
            body, patience = self._body.changed(target.body), route.conf.timeout / 1000
            with await route.client.request(
                "POST", target.url, sent, body, patience, verify=route.conf.ssl_verify
            ) as answer:
                return await self._relay(name, answer, dict(headers), started)
        except OSError as error:
            timed_out = isinstance(error, TimeoutError)
            cause = _cause(error)
            route.warn(name, f"gave no answer: {cause}")
            status, code = (504, "instance_timeout") if timed_out else (502, "instance_failed")
            return respond(Reply.error(status, code, f"No answer from the LLM: {cause}."), headers)

    async def _relay(
        self, name: str, answer: Response, headers: dict[str, str], started: float
    ) -> web.StreamResponse:
        status = answer.status
        if status == 429 and (seconds := retry_after(answer.headers)):
            self._route.health[name].rest(seconds)
        if status >= 300 and status not in (400, 413, 422):  # those three are the client's doing
            self._route.warn(name, f"answered {status}")
        for key in RETURNED_HEADERS:
            if (value := answer.headers.get(key.lower())) and value.isprintable():
                headers[key] = value
        chunk = await answer.read()
        self._outcome.first_byte_ms = (monotonic() - started) * 1000
        is_events = headers.get("Content-Type", "").startswith("text/event-stream")
        is_open_ended = self._body.streams and "content-length" not in answer.headers
        if status == 200 and (is_events or is_open_ended):
            if not chunk:
                raise HttpError("its stream was empty")
            response = web.StreamResponse(headers=headers | _STREAM_HEADERS)
            await self._stream(name, answer, chunk, response)
            return response
        limit = self._route.conf.max_response_bytes or MAX_WHOLE_BYTES
        chunks, size = [], 0
        while chunk:
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise HttpError("its answer exceeds max_response_bytes")
            chunk = await answer.read()
        body = b"".join(chunks)
        self._whole = body if status == 200 else b""
        return web.Response(status=status, body=body, headers=headers)

    async def _stream(
        self, name: str, answer: Response, chunk: bytes, response: web.StreamResponse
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
                        raise HttpError("it exceeds max_response_bytes")
                    await self._write(response, reader.feed(chunk))
                    if reader.ended:  # a client may hang up at once, with all that it wanted
                        outcome.status = 200
                    chunk = await answer.read()
            await self._write(response, reader.flush())
            if not (answer.is_framed or reader.ended):
                raise HttpError("the connection closed before its last event")
            outcome.status = 200
        except OSError as error:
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


def _cause(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "it timed out"
    return str(error) if isinstance(error, HttpError) else type(error).__name__
