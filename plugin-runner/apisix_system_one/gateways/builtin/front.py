"""The HTTP front: check a client's request, ask the router, and hand the plan to an Exchange."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from aiohttp import web

from ...plan import Request
from ...route.router_conf import MESSAGES, RESPONSES
from ..shared.body import BadBody, Body
from ..shared.errors import error
from ..shared.limits import CLIENT_TIMEOUT
from ..shared.paths import COUNT_TOKENS, FEEDBACK, MODELS, STORED, STORED_QUERY
from .browsers import is_form
from .exchange import Exchange
from .relay import Relay, respond

if TYPE_CHECKING:
    from ..shared.headers import Caller
    from ..shared.paths import Match
    from .route import LiveRoute


class _Refused(Exception):
    def __init__(self, kind: str, message: str) -> None:
        self.reply = error(kind, message)


async def handle(route: LiveRoute, request: web.BaseRequest) -> web.StreamResponse:
    match = route.paths.match(request.path)
    if match is None:
        message = f"No such path. This route serves {', '.join(route.paths.served)}."
        return respond(error("not_found", message))
    if (refusal := _check_method(route, match, request.method)) is not None:
        return refusal
    kind, router = match.endpoint.kind, route.router
    caller = route.inputs.read(request.headers.items())
    if kind == MODELS:
        return respond(router.models(caller.tier, caller.variables, match.id or None))
    if kind == STORED:
        return await _stored(route, request, match, caller)
    try:
        raw = await _read(request, route.conf.max_req_body_size)
        if kind == FEEDBACK:
            return respond(router.feedback(raw, ""))
        body = Body(raw)
    except _Refused as refused:
        response = respond(refused.reply)
        response.force_close()  # some of the body may be unread
        return response
    except BadBody as bad:
        return respond(error(bad.kind, str(bad)))
    if kind == COUNT_TOKENS:
        return respond(await router.count_tokens(_for_router(raw, MESSAGES, caller)))
    plan = await router.plan(_for_router(raw, kind, caller))
    if plan.refusal is not None:
        return respond(plan.refusal, plan.headers)
    return await Exchange(route, request, kind, body, plan, match.endpoint.tail).run()


def _check_method(route: LiveRoute, match: Match, method: str) -> web.Response | None:
    known = match.endpoint.methods
    allowed = [each for each in known if each in route.methods] if route.methods else known
    if method in allowed:
        return None
    if not allowed or method in known:
        missing = method if allowed else known[0]
        return respond(error("not_found", f"The route's methods leave out {missing}."))
    reply = error("method_not_allowed", f"This path takes {' or '.join(allowed)}.")
    return respond(reply, {"Allow": ", ".join(allowed)})


def _for_router(raw: bytes, protocol: str, caller: Caller) -> Request:
    tier, session, variables = caller
    return Request(raw, protocol, tier=tier, session=session, variables=variables)


async def _stored(
    route: LiveRoute, request: web.BaseRequest, match: Match, caller: Caller
) -> web.StreamResponse:
    """Only the instance that made a response has it, so there is no retry, and no outcome."""
    plan = await route.router.locate(match.id, _for_router(b"", RESPONSES, caller))
    if plan.refusal is not None:
        return respond(plan.refusal, plan.headers)
    [name] = plan.instances
    if RESPONSES not in route.targets[name]:  # the route has changed since
        return respond(error("not_found", "The instance that made this response is gone."))
    query = [(key, value) for key, value in request.query.items() if key in STORED_QUERY]
    target = route.targets[name][RESPONSES].below(f"/{match.id}{match.endpoint.tail}", query)
    return await Relay(route, request, plan, name).run(target, b"", is_judged=False)


async def _read(request: web.BaseRequest, limit: int) -> bytes:
    headers = request.headers
    if is_form(request):
        raise _Refused("unsupported_media_type", "Send Content-Type: application/json.")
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
        raise _Refused("request_timeout", "The request body stopped arriving.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise _Refused("invalid_body", "The request body could not be read.") from None
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        message = f"The request body is over max_req_body_size, {limit} bytes."
        raise _Refused("request_too_large", message)
