"""The HTTP front: check a client's request, ask the router, and hand the plan to an Exchange."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from aiohttp import web

from ...plan import Reply, Request
from ..shared.body import BadBody, Body
from ..shared.support import FEEDBACK, MODELS
from .exchange import CLIENT_TIMEOUT, Exchange, respond

if TYPE_CHECKING:
    from .route import LiveRoute


class _Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.reply = Reply.error(status, code, message)


async def handle(route: LiveRoute, request: web.BaseRequest) -> web.StreamResponse:
    endpoint = route.endpoints.get(request.path)
    if endpoint is None:
        message = f"No such path. This route serves {', '.join(route.endpoints)}."
        return respond(Reply.error(404, "not_found", message))
    method = "GET" if endpoint == MODELS else "POST"
    if route.methods and method not in route.methods:
        return respond(Reply.error(404, "not_found", f"The route's methods leave out {method}."))
    if request.method != method:
        reply = Reply.error(405, "method_not_allowed", f"This path takes {method}.")
        return respond(reply, {"Allow": method})
    tier = request.headers.get(route.tier_header) if route.tier_header else None
    if endpoint == MODELS:
        return respond(route.router.models(tier))
    try:
        raw = await _read(request, route.conf.max_req_body_size)
        if endpoint == FEEDBACK:
            return respond(route.router.feedback(raw, ""))
        body = Body(raw)
    except _Refused as refused:
        response = respond(refused.reply)
        response.force_close()  # some of the body may be unread
        return response
    except BadBody as error:
        return respond(Reply.error(400, "invalid_json", str(error)))
    plan = await route.router.plan(Request(raw, endpoint, tier=tier))
    if plan.refusal is not None:
        return respond(plan.refusal, plan.headers)
    return await Exchange(route, request, endpoint, body, plan).run()


async def _read(request: web.BaseRequest, limit: int) -> bytes:
    headers = request.headers
    # A browser sends any site's form to localhost unasked, which would spend the route's keys.
    # For JSON it asks first, and gets no leave.
    if "Origin" in headers and request.content_type != "application/json":
        raise _Refused(415, "unsupported_media_type", "Send Content-Type: application/json.")
    _check_size(request.content_length or 0, limit)
    if headers.get("Expect", "").lower() == "100-continue" and request.transport is not None:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    content = request.content
    chunks, size = [], 0
    try:
        while not content.at_eof():
            chunk = content.read_nowait()
            if not chunk:
                async with asyncio.timeout(CLIENT_TIMEOUT):
                    chunk = await content.readany()
            chunks.append(chunk)
            _check_size(size := size + len(chunk), limit)
    except TimeoutError:
        raise _Refused(408, "request_timeout", "The request body stopped arriving.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise _Refused(400, "invalid_body", "The request body could not be read.") from None
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        message = f"The request body is over max_req_body_size, {limit} bytes."
        raise _Refused(413, "request_too_large", message)
