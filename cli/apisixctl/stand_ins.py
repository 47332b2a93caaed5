"""Instances for the demo: they hold no model, and say so in every answer."""

from __future__ import annotations

import dataclasses
import json
import time
import uuid
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from aiohttp import web

from apisix_system_one.plan import Reply
from apisix_system_one.route.plugin import InstanceAuth, Override

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Collection

    from apisix_system_one.route.files import RouteObject

_PATH = "/v1/chat/completions"


@asynccontextmanager
async def serving() -> AsyncIterator[str]:
    """Serve on a free loopback port, and yield the URL."""
    app = web.Application(client_max_size=2**27)
    app.add_routes([web.post(f"/up{_PATH}", _answer), web.post(f"/down{_PATH}", _fail)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def standing_in(route: RouteObject, url: str, names: Collection[str], state: str) -> RouteObject:
    """The route with stand-ins for the named instances. `state` is `up`, or `down` for a 503."""
    assert route.conf is not None
    override = Override(endpoint=f"{url}/{state}{_PATH}")
    changes = {"override": override, "auth": InstanceAuth(), "checks": None}
    instances = [
        each.model_copy(update=changes) if each.name in names else each
        for each in route.conf.instances
    ]
    return dataclasses.replace(route, conf=route.conf.model_copy(update={"instances": instances}))


async def _fail(_: web.Request) -> web.Response:
    reply = Reply.error(503, "stand_in", "This stand-in is down on purpose.")
    return web.json_response(reply.body, status=reply.status)


async def _answer(request: web.Request) -> web.Response:
    body = await request.json()
    text = (
        f"I am a stand-in for {body['model']}, not a model. The routing that led here is real."
        " Set BLABLADOR_API_KEY for real answers."
    )
    head = {
        "id": f"stand-in-{uuid.uuid4().hex}",
        "created": int(time.time()),
        "model": body["model"],
    }

    def reply(kind: str, field: str) -> str:
        message = {"role": "assistant", "content": text}
        choice: dict[str, Any] = {"index": 0, field: message, "finish_reason": "stop"}
        return json.dumps({**head, "object": kind, "choices": [choice]})

    if body.get("stream") is True:
        events = f"data: {reply('chat.completion.chunk', 'delta')}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")
    return web.json_response(text=reply("chat.completion", "message") + "\n")
