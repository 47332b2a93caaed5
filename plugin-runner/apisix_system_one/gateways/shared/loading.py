"""Loading a route file into a running gateway, reloading it, and stopping."""

from __future__ import annotations

import asyncio
import logging
import signal
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Protocol

from ...rankers.base import RankerError
from ...route.files import RouteFileError
from .upstream import Unsupported

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from pathlib import Path

    from ...route.files import RouteObject

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


class BadRoute(Exception):
    """The route cannot be served. The message is written for the user."""


class _Route(Protocol):
    id: str


class Reloadable(Protocol):
    @property
    def route(self) -> _Route: ...

    async def load(self, read: Callable[[], RouteObject]) -> None:
        """Serve the route that `read` returns, or raise BadRoute and change nothing."""


@contextmanager
def loading() -> Iterator[None]:
    """Turns every reason why a route cannot be read, served or ranked into BadRoute."""
    try:
        yield
    except (RouteFileError, Unsupported, RankerError) as error:
        raise BadRoute(str(error)) from None


def until_stopped() -> asyncio.Future[None]:
    """Done at the first SIGTERM or Ctrl-C from now on. A second one ends the process at once."""
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[None] = loop.create_future()
    numbers = (signal.SIGTERM, signal.SIGINT)

    def stop() -> None:
        for number in numbers:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        log.info("stopping, once the requests in flight have ended")
        stopped.set_result(None)

    for number in numbers:
        loop.add_signal_handler(number, stop)
    return stopped


class Follower:
    """Reloads the route on SIGHUP, and when `path` changes. Make it before the first load."""

    def __init__(self, path: Path | None, read: Callable[[], RouteObject]) -> None:
        self._path = path
        self._read = read
        self._loaded = self._stamp()
        self._hangup = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._hangup.set)

    async def follow(self, gateway: Reloadable) -> None:
        seen = self._loaded
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hangup.wait(), POLL_SECONDS)
            before, seen = seen, self._stamp()
            # A file that is still changing may be half written, and valid all the same.
            if self._hangup.is_set() or before == seen != self._loaded:
                self._hangup.clear()
                self._loaded = seen
                try:
                    await gateway.load(self._read)
                except BadRoute as error:
                    log.error("keeping the old route: %s", error)
                else:
                    log.info("reloaded route %r", gateway.route.id)

    def _stamp(self) -> tuple[int, ...] | None:
        if self._path is None:
            return None
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
