"""The runner's routers, one for each configuration that APISIX uses, and when each is freed.

The overlay says when a configuration is gone. That news reaches only one of a runner's processes,
and an older overlay never sends it, so a router that is not used is freed too. Freeing one too
early costs little: the overlay sends its configuration again.
"""

from __future__ import annotations

import asyncio
import ctypes
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...router import Router

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...route.router_conf import RouterConf
    from ...runtime.services import Services

MAX_ROUTERS = 4096
IDLE_SECONDS = 3600
REPLACED_SECONDS = 60  # of disuse, for a router whose route has a newer configuration
GRACE_SECONDS = 30  # for which a route outlasts its last router, since an edit retires one too
SWEEP_SECONDS = 5


@dataclass(slots=True)
class _Entry:
    router: Router
    used: float


class Routers:
    def __init__(self, services: Services, clock: Callable[[], float] = time.monotonic) -> None:
        self._services = services
        self._clock = clock
        self._entries: dict[str, _Entry] = {}
        """By the configuration's digest, in the order in which they came."""
        self._orphans: dict[str, float] = {}
        """The routes that have lost a router, with the time of that."""
        services.spawn(self._sweep_for_ever())

    def get(self, digest: str) -> Router | None:
        if (entry := self._entries.get(digest)) is None:
            return None
        entry.used = self._clock()
        return entry.router

    def add(self, digest: str, conf: RouterConf) -> None:
        if len(self._entries) >= MAX_ROUTERS:
            self.retire(min(self._entries, key=lambda each: self._entries[each].used))
        self._entries[digest] = _Entry(Router(conf, self._services), self._clock())

    def retire(self, digest: str) -> None:
        if entry := self._entries.pop(digest, None):
            entry.router.close()
            self._orphans[entry.router.conf.route] = self._clock()

    def sweep(self) -> None:
        now = self._clock()
        newest = {entry.router.conf.route: entry for entry in self._entries.values()}
        for digest, entry in list(self._entries.items()):
            is_newest = newest[entry.router.conf.route] is entry
            if now - entry.used > (IDLE_SECONDS if is_newest else REPLACED_SECONDS):
                self.retire(digest)
        for route, since in list(self._orphans.items()):
            if now - since > GRACE_SECONDS:
                del self._orphans[route]
                if route not in newest:
                    self._services.forget(route)

    async def _sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            orphans = len(self._orphans)
            self.sweep()
            if len(self._orphans) < orphans:
                await asyncio.to_thread(_give_back_memory)


def _give_back_memory() -> None:
    """glibc keeps freed memory for the process unless it is asked to return it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
