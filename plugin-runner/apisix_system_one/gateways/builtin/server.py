"""The gateway's life: listen, follow the route file, and drain at the end."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import socket
import traceback
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from aiohttp import web

from ...network.accepting import Acceptor
from ...runtime.services import open_services
from ..shared.errors import error
from ..shared.loading import BadRoute, Follower, loading, until_stopped
from .browsers import is_rebound
from .front import handle
from .relay import respond
from .route import LiveRoute

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable

    from ...route.files import RouteObject
    from ...runtime.services import Services
    from ...runtime.settings import Settings

__all__ = ["BadRoute", "Follower", "Gateway", "listen", "serving", "until_stopped"]

log = logging.getLogger(__name__)

BACKLOG = 2048


class Gateway:
    """Serves one route at a time. A request stays with the route that it began on."""

    route: LiveRoute

    def __init__(self, services: Services, *, is_on_loopback: bool = False) -> None:
        self._is_on_loopback = is_on_loopback
        self._services = services
        self._current: LiveRoute | None = None

    async def load(self, read: Callable[[], RouteObject]) -> None:
        """Serve the route that `read` returns, or raise BadRoute and change nothing."""
        with loading():
            route = LiveRoute(await asyncio.to_thread(read), self._services)
            await route.prepare()
        route.start(self._current)
        if self._current is not None:
            self._current.retire()
        self.route = self._current = route

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response = await self._answer(request)
        if "Content-Encoding" in request.headers and not request.content.is_eof():
            # aiohttp would read the rest of the body, and inflate it without letting another
            # request run. A megabyte of gzip can take seconds.
            response.force_close()
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
            request.protocol.force_close()
        return response

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._is_on_loopback and is_rebound(request):
            message = "A browser must call this gateway as localhost, or by its loopback address."
            return respond(error("foreign_host", message))
        try:
            return await handle(self.route, request)
        except Exception as bug:
            # An error's own text may quote a key or a prompt; its type and place cannot.
            place = "".join(traceback.format_tb(bug.__traceback__))
            log.error("a request failed with %s:\n%s", type(bug).__name__, place)
            if request.writer.output_size and request.transport is not None:
                request.transport.close()
            return respond(error("internal_error", "The gateway failed; see its log."))


class _Quiet(logging.Filter):
    """aiohttp logs a malformed request with the bytes at fault, which may be a key."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.exc_info = None
        return True


def listen(host: str, port: int) -> socket.socket:
    """Raises OSError. Clients that connect while the model loads wait, and are then served."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)


@asynccontextmanager
async def serving(
    read: Callable[[], RouteObject], listener: socket.socket, settings: Settings, drain: float
) -> AsyncIterator[Gateway]:
    """Serve on `listener`. On the way out, requests in flight get `drain` seconds to end.

    Raises BadRoute or SetupError.
    """
    async with open_services(settings) as services:
        address = ipaddress.ip_address(listener.getsockname()[0])
        gateway = Gateway(services, is_on_loopback=address.is_loopback)
        await gateway.load(read)
        http_log = logging.getLogger(f"{__name__}.http")
        http_log.addFilter(_Quiet())
        server = web.Server(
            gateway.handle, handler_cancellation=True, access_log=None, logger=http_log
        )
        # aiohttp waits this long twice before it cancels a handler.
        runner = web.ServerRunner(server, shutdown_timeout=drain / 2)
        await runner.setup()
        acceptor = Acceptor(listener, server)
        try:
            yield gateway
        finally:
            await acceptor.close()
            await runner.cleanup()
            gateway.route.retire()
