"""The router as a plugin of Apache's apisix-python-plugin-runner.

A file in that runner's `apisix/plugins/` needs one line:

    import apisix_system_one.gateways.apisix.apache

That runner has a thread for each connection, so the router gets a loop in a thread of its own.
"""

from __future__ import annotations

import asyncio
import atexit
import threading
from contextlib import AsyncExitStack
from typing import Any

import click
from apisix.runner.plugin.core import PluginBase

from ...runtime import logs
from ...runtime.services import open_services
from ...runtime.settings import Settings, settings_options
from .calls import Calls, UnknownConf
from .wire import PLUGIN_NAME

_loop = asyncio.new_event_loop()
_stack = AsyncExitStack()


def _settings_from_environment() -> Settings:
    found: list[Settings] = []
    command = click.command(settings_options(lambda settings: found.append(settings)))
    command([], standalone_mode=False)
    return found[0]


async def _open() -> Calls:
    return Calls(await _stack.enter_async_context(open_services(_settings_from_environment())))


async def _answer(conf: bytes, call: bytes) -> bytes:
    _calls.prepare(conf)
    try:
        return await _calls.answer(call)
    except UnknownConf:  # that runner's tokens are a counter, and this one was for another route
        return b"unknown conf"


class SystemOne(PluginBase):  # type: ignore[misc]
    def name(self) -> str:
        return PLUGIN_NAME

    def config(self, conf: str) -> bytes:
        return conf.encode()

    def filter(self, conf: bytes, request: Any, response: Any) -> None:
        work = _answer(conf, request.get_arg("call").encode())
        response.set_body(asyncio.run_coroutine_threadsafe(work, _loop).result().decode())


logs.configure()
threading.Thread(target=_loop.run_forever, daemon=True).start()
_calls = asyncio.run_coroutine_threadsafe(_open(), _loop).result()
atexit.register(lambda: asyncio.run_coroutine_threadsafe(_stack.aclose(), _loop).result(5))
