"""Accepts a listener's connections, all that wait at once.

uvloop's own server accepts one in each turn of the event loop. A busy loop has long turns, so new
clients would wait for seconds while those who have a connection are served again and again.
"""

from __future__ import annotations

import asyncio
import fcntl
import logging
import os
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

log = logging.getLogger(__name__)

_MOST_A_TURN = 512
_REST_SECONDS = 0.5
_FILES_AHEAD = 4095


class Acceptor:
    def __init__(
        self,
        listener: socket.socket,
        protocol: Callable[[], asyncio.Protocol],
        *,
        is_shared: bool = False,
    ) -> None:
        """With `is_shared`, other processes accept too, and each must get its part of a burst."""
        self._most = 1 if is_shared else _MOST_A_TURN
        self._listener = listener
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._opening: set[asyncio.Task[None]] = set()
        self._rest: asyncio.TimerHandle | None = None
        listener.setblocking(False)
        # Each time a process with threads outgrows its table of files, Linux stops it for 10 to
        # 20 ms. So the table grows now, and not in the first burst of clients.
        with suppress(OSError):  # the process may not open that many
            os.close(fcntl.fcntl(listener, fcntl.F_DUPFD_CLOEXEC, _FILES_AHEAD))
        self._listen()

    async def close(self) -> None:
        """Closes the listener. Each connection that was accepted has its protocol by the end."""
        if self._rest is not None:
            self._rest.cancel()
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        await asyncio.gather(*self._opening)

    def _listen(self) -> None:
        self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            for _ in range(self._most):
                task = self._loop.create_task(self._open(self._listener.accept()[0]))
                self._opening.add(task)
                task.add_done_callback(self._opening.discard)
        except (BlockingIOError, ConnectionError):
            pass  # none is left, or this client has gone
        except OSError as error:  # as when no file can be opened; trying again at once would spin
            log.warning("cannot accept a connection: %s", error.strerror)
            self._loop.remove_reader(self._listener.fileno())
            self._rest = self._loop.call_later(_REST_SECONDS, self._listen)

    async def _open(self, connection: socket.socket) -> None:
        try:
            await self._loop.connect_accepted_socket(self._protocol, connection)
        except OSError:  # the client has gone
            connection.close()
