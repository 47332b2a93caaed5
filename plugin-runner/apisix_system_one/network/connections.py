"""aiohttp's pool of connections, with a limit on the idle ones."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler

if TYPE_CHECKING:
    from asyncio import TimerHandle

    from aiohttp.connector import Connection

# Idle connections past the limit stay this long. A busy event loop ends many calls in one turn and
# begins as many in the next, and opening connections for those would make it busier still.
SURPLUS_SECONDS = 1.0

_NO_TIMEOUT = aiohttp.ClientTimeout()  # the client has its own


class _Handler(ResponseHandler):
    def set_exception(self, exc: Any, *cause: Any) -> None:
        """aiohttp does not tell a body's reader of a malformed chunk, so it would wait on."""
        body = self._payload
        if body is not None and not body.is_eof() and body.exception() is None:
            body.set_exception(exc)
        super().set_exception(exc, *cause)


class Pool(aiohttp.TCPConnector):
    def __init__(self, idle_seconds: float, idle_limit: int) -> None:
        # Lookups are cached only so that a burst of new connections shares one.
        super().__init__(limit=0, keepalive_timeout=idle_seconds, ttl_dns_cache=1)
        handler: type[ResponseHandler] = _Handler
        self._factory = partial(handler, loop=self._loop)
        self._idle_limit = idle_limit
        self._idle: dict[object, WeakSet[ResponseHandler]] = {}
        self._trimming: TimerHandle | None = None

    async def take(self, request: aiohttp.ClientRequest) -> tuple[Connection, bool]:
        """A connection for the request, and whether it has been used before."""
        connection = await self.connect(request, [], _NO_TIMEOUT)
        protocol, server = connection.protocol, request.connection_key
        assert protocol is not None
        if (idle := self._idle.get(server)) is None:
            idle = self._idle[server] = WeakSet()
        is_reused = protocol in idle
        idle.discard(protocol)
        connection.add_callback(partial(self._keep, idle, protocol))
        return connection, is_reused

    def keep_none(self) -> None:
        """Close the idle connections now, and the others as their calls end."""
        self._idle_limit = 0
        self._trim()

    def _keep(self, idle: WeakSet[ResponseHandler], protocol: ResponseHandler) -> None:
        if not self._idle_limit:
            protocol.force_close()
        elif not protocol.should_close:
            idle.add(protocol)
            if len(idle) > self._idle_limit and self._trimming is None:
                self._trimming = self._loop.call_later(SURPLUS_SECONDS, self._trim)

    def _trim(self) -> None:
        self._trimming = None
        for idle in self._idle.values():
            while len(idle) > self._idle_limit:
                idle.pop().close()

    def __del__(self, _warnings: Any = None) -> None:
        """Close what is left, without aiohttp's warning: a pool is used until its last call."""
        self._close()
