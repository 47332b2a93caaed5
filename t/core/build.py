"""Routes, requests and a router, in few words."""

import asyncio
import json
from contextlib import asynccontextmanager

from apisix_system_one.plan import Request
from apisix_system_one.route.router_conf import CHAT, RouterConf
from apisix_system_one.router import Router
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings


def conf(instances="a b f", endpoint="http://127.0.0.1:1", route="chat", **options):
    """`instances` is names, or {name: fields}. The last one is the fallback."""
    if isinstance(instances, str):
        instances = {name: {} for name in instances.split()}
    options = {"endpoint": endpoint, "model": "m", "fallback": [*instances][-1], **options}
    listed = [{"name": n, "description": f"All about {n}.", **f} for n, f in instances.items()]
    return RouterConf.model_validate(
        {"route": route, "system_one_opts": options, "instances": listed}
    )


def user(content):
    return {"role": "user", "content": content}


def chat(*messages, protocol=CHAT, consumer="", tier=None, **fields):
    """A string stands for a user's message and an answer to the one before."""
    listed = []
    for message in messages:
        if isinstance(message, str):
            listed += [{"role": "assistant", "content": "An answer."}] * bool(listed)
            message = user(message)
        listed.append(message)
    body = {"model": "auto", "messages": listed, **fields}
    return Request(json.dumps(body).encode(), protocol, consumer, tier)


def tool_result(call="call_1", content="42"):
    return {"role": "tool", "tool_call_id": call, "content": content}


@asynccontextmanager
async def routing(conf, **settings):
    async with open_services(Settings(**settings)) as services:
        yield Router(conf, services), services


async def until(condition):
    """Wait for an awaitable or plain condition, letting the router's own tasks run."""
    async with asyncio.timeout(20):
        while not (await met if asyncio.iscoroutine(met := condition()) else met):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
