"""What the routers of one process share: connections, memory, the log, metrics and limits."""

from __future__ import annotations

import asyncio
import logging
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from ..network.http_client import Client
from ..rankers.pool import RankerPool
from .decision_log import DecisionLog
from .logs import Throttle
from .memory import Memory
from .metrics import Metrics, serving

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Coroutine

    from ..policy.health import Health
    from ..policy.latency import Latencies
    from .settings import Settings


class SetupError(Exception):
    """A setting cannot be used. The message says which, and why."""


@dataclass
class Services:
    settings: Settings
    metrics: Metrics
    client: Client
    rankers: RankerPool
    memory: Memory
    decision_log: DecisionLog | None
    log: Throttle = field(default_factory=lambda: Throttle(logging.getLogger(__name__)))
    latencies: LRUCache[str, Latencies] = field(default_factory=lambda: LRUCache(1024))
    """By route, so that they outlast a change to it."""
    in_flight: int = 0
    shadows_in_flight: int = 0
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)
    health: LRUCache[str, Health] = field(default_factory=lambda: LRUCache(4096))
    """By route."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` off the request path, until the services close."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def forget(self, route: str) -> None:
        """Free all that is kept for a route whose last router has gone."""
        self.rankers.forget(route)
        self.metrics.forget(route)
        self.latencies.pop(route, None)
        self.health.pop(route, None)

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.rankers.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        metrics = Metrics()
        if settings.metrics_listen is not None:
            host, port = settings.metrics_listen
            try:
                await stack.enter_async_context(serving(metrics, host, port))
            except OSError as error:
                raise SetupError(f"--metrics-listen {host}:{port}: {error.strerror}") from None

        decision_log = None
        if settings.decision_log is not None:
            try:
                decision_log = DecisionLog(settings.decision_log, metrics.log_lines_lost)
            except OSError as error:
                message = f"--decision-log {settings.decision_log}: {error.strerror}"
                raise SetupError(message) from None
            stack.callback(decision_log.close)

        memory = _open_memory(settings, metrics)
        stack.push_async_callback(memory.close)

        # max_in_flight bounds the connections, and each decision's deadline bounds its calls.
        client = Client(proxy=settings.proxy)
        stack.callback(client.close)

        rankers = RankerPool(client, metrics, settings.cache_size)
        services = Services(settings, metrics, client, rankers, memory, decision_log)
        stack.push_async_callback(services._stop)
        yield services


def _open_memory(settings: Settings, metrics: Metrics) -> Memory:
    if settings.redis is None:
        return Memory(settings.memory_size, settings.memory_ttl)
    try:
        from .redis_memory import RedisMemory
    except ImportError:
        raise SetupError("--redis needs an extra: in a clone, run pip install '.[redis]'") from None
    try:
        return RedisMemory(
            settings.redis, settings.memory_size, settings.memory_ttl, metrics.memory_errors
        )
    except ValueError:
        raise SetupError(
            "--redis must be a redis://, rediss://, unix:// or redis+sentinel:// URL"
        ) from None
