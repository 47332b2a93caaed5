"""The runner's connections: each carries one call at a time, and each call gets a reply."""

from __future__ import annotations

import asyncio
import gc
import logging
import multiprocessing
import signal
from typing import TYPE_CHECKING, cast

from ...network.accepting import Acceptor
from ...runtime.services import open_services
from . import wire
from .calls import BadCall, Calls, UnknownConf

if TYPE_CHECKING:
    import socket

    from ...runtime.settings import Settings

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5


class Connection(asyncio.Protocol):
    def __init__(self, calls: Calls, live: set[Connection]) -> None:
        self._calls = calls
        self._live = live
        self._frames = wire.Frames()
        self._loop = asyncio.get_running_loop()
        self._news = self._loop.create_future()
        self._is_ending = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._live.add(self)
        self.task = asyncio.create_task(self._answer_all())

    def data_received(self, data: bytes) -> None:
        self._frames.feed(data)
        if self._frames.buffered > 2 * wire.MAX_SIZE:  # no client sends ahead like this
            self._transport.abort()
        elif not self._news.done():
            self._news.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end()

    def end(self) -> None:
        """Close, once the call in flight has its reply."""
        self._is_ending = True
        if not self._news.done():
            self._news.set_result(None)

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    async def _answer_all(self) -> None:
        while not self._is_ending:
            if frame := self._frames.take():
                reply = await respond(self._calls, frame)
                if not self._transport.is_closing():
                    self._transport.write(reply)
                del frame  # it may hold megabytes, and the connection may now be idle for long
            else:
                self._news = self._loop.create_future()
                await self._news
        self._transport.close()
        self._live.discard(self)


async def respond(calls: Calls, frame: wire.Frame) -> bytes:
    try:
        if frame.type == wire.PREPARE_CONF:
            conf = wire.read_conf(frame.data)
            return wire.token_reply(0 if conf is None else calls.prepare(conf))
        if frame.type == wire.HTTP_REQ_CALL:
            id, call = wire.read_call(frame.data)
            return wire.stop_reply(id, await calls.answer(call))
        raise BadCall(f"frames of type {frame.type} are not served")
    except UnknownConf:
        return wire.error_reply(wire.Code.CONF_TOKEN_NOT_FOUND)
    except (BadCall, wire.Malformed) as error:
        calls.log.warning(str(error), "refused: %s", error)
        return wire.error_reply(wire.Code.BAD_REQUEST)
    except Exception as error:  # its own words may quote a prompt
        kind = type(error).__name__
        calls.log.warning(kind, "a call failed with %s", kind)
        return wire.error_reply(wire.Code.SERVICE_UNAVAILABLE)


async def serve(listener: socket.socket, settings: Settings) -> None:
    """Until SIGTERM, Ctrl-C or the parent's end. Raises SetupError."""
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    if parent := multiprocessing.parent_process():
        loop.add_reader(parent.sentinel, stop.set)

    async with open_services(settings) as services:
        calls, live = Calls(services), set[Connection]()
        acceptor = Acceptor(
            listener.dup(), lambda: Connection(calls, live), is_shared=parent is not None
        )
        # Reference counts free nearly all that a call makes; look for cycles less often.
        gc.freeze()
        gc.set_threshold(20_000)
        log.info("listening on %s", listener.getsockname())
        await stop.wait()
        if parent:
            loop.remove_reader(parent.sentinel)
        await acceptor.close()
        for connection in live:
            connection.end()
        if live:
            await asyncio.wait([connection.task for connection in live], timeout=DRAIN_SECONDS)
