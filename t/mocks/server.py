"""What the mock servers share: a loopback port, a record of requests, one background loop.

Tests are synchronous. They script a mock by setting its attributes, at any time.
"""

import asyncio
import functools
import json
import socket
import struct
import threading
from dataclasses import dataclass

import uvloop
from aiohttp import web
from multidict import CIMultiDict


@functools.cache
def _loop():
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mocks", daemon=True).start()
    return loop


@dataclass
class Received:
    method: str
    path: str
    query: dict
    headers: CIMultiDict
    body: bytes
    peer: tuple = ()
    """The caller's address, which is the same for the requests of one connection."""

    @functools.cached_property
    def json(self):
        return json.loads(self.body)

    def __contains__(self, text):
        """Whether the text is anywhere in the request."""
        head = f"{self.path} {self.query} {list(self.headers.items())}"
        return text in head or text.encode() in self.body


class MockServer:
    """Subclasses implement `answer`. Use it as a context manager, or `start` and `close` it."""

    def __init__(self):
        self.requests = []
        self.abandoned = 0
        """Requests whose caller hung up before the answer was complete."""
        self._runner = None
        self._socket = bind(0)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    async def answer(self, request, received):
        raise NotImplementedError

    def record(self, received):
        self.requests.append(received)

    @property
    def calls(self):
        return len(self.requests)

    @property
    def last(self):
        return self.requests[-1]

    def start(self, ssl_context=None):
        asyncio.run_coroutine_threadsafe(self._listen(ssl_context), _loop()).result()
        return self

    def stop(self):
        """Drop all connections and refuse new ones, but keep the port for `start`."""
        self.close()
        self._socket = bind(self.port)

    def close(self):
        if self._runner:
            asyncio.run_coroutine_threadsafe(self._shut_down(), _loop()).result()
        self._socket.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    async def _listen(self, ssl_context):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(
            self._runner, self._socket, backlog=2048, ssl_context=ssl_context
        ).start()

    async def _shut_down(self):
        runner, self._runner = self._runner, None
        await runner.cleanup()

    async def _handle(self, request):
        received = Received(
            request.method,
            request.path,
            dict(request.query),
            CIMultiDict(request.headers),
            await request.content.read(),
            request.transport.get_extra_info("peername") if request.transport else (),
        )
        self.record(received)
        try:
            return await self.answer(request, received)
        except asyncio.CancelledError:
            self.abandoned += 1
            raise
        except ConnectionError:
            self.abandoned += 1
            return web.Response()


def bind(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(("127.0.0.1", port))
    return bound


def reset(request):
    """End the connection with a TCP reset."""
    connection = request.transport.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.transport.abort()
    return web.Response()


async def hang():
    await asyncio.Event().wait()
