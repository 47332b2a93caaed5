"""The memory of conversations in Redis, with the process's own memory behind it."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

import orjson
from pydantic import TypeAdapter, ValidationError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from .logs import Throttle
from .memory import Memory, Pick

if TYPE_CHECKING:
    from prometheus_client import Counter

_PREFIX = "system_one:1:"  # the number is the format of the values
_READ_SECONDS = 0.25
_WRITE_SECONDS = 1.0
_REST_SECONDS = 1.0  # after a failure, so that an outage costs few requests any time
_MAX_UNWRITTEN = 10_000
_PICK = TypeAdapter(Pick)


class RedisMemory(Memory):
    """Writes happen off the request path. A read that fails uses what this process knows."""

    def __init__(self, url: str, size: int, ttl: int, errors: Counter) -> None:
        super().__init__(size, ttl)
        self._redis = Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=32))
        self._ttl = ttl
        self._errors = errors
        self._log = Throttle(logging.getLogger(__name__))
        self._loop = asyncio.get_running_loop()
        self._rest_until = 0.0
        self._unwritten: dict[str, Pick] = {}
        self._writing: dict[str, Pick] = {}
        self._writer: asyncio.Task[None] | None = None

    def put(self, key: str, pick: Pick) -> None:
        super().put(key, pick)
        if len(self._unwritten) < _MAX_UNWRITTEN:
            self._unwritten[key] = pick
        if self._writer is None or self._writer.done():
            self._writer = self._loop.create_task(self._write())

    async def get(self, key: str, deadline: float) -> Pick | None:
        now = self._loop.time()
        if key not in self._unwritten and key not in self._writing and now >= self._rest_until:
            try:
                async with asyncio.timeout_at(min(deadline, now + _READ_SECONDS)):
                    if stored := await self._redis.get(_PREFIX + key):
                        return _PICK.validate_json(stored)
            except (RedisError, OSError, ValidationError) as error:
                self._failed(error)
        return await super().get(key, deadline)

    async def close(self) -> None:
        if self._writer is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._writer, _WRITE_SECONDS)
        with suppress(RedisError, OSError):
            await asyncio.wait_for(self._redis.aclose(), _WRITE_SECONDS)

    async def _write(self) -> None:
        """One writer, so that a correction never lands before the pick that it corrects."""
        while self._unwritten:
            await asyncio.sleep(max(self._rest_until - self._loop.time(), 0))
            self._writing, self._unwritten = self._unwritten, {}
            pipeline = self._redis.pipeline(transaction=False)
            for key, pick in self._writing.items():
                pipeline.set(_PREFIX + key, orjson.dumps(tuple(pick)), ex=self._ttl)
            try:
                async with asyncio.timeout(_WRITE_SECONDS):
                    await pipeline.execute()
            except (RedisError, OSError) as error:
                self._failed(error)
            finally:
                self._writing = {}

    def _failed(self, error: Exception) -> None:
        self._errors.inc()
        self._rest_until = self._loop.time() + _REST_SECONDS
        self._log.warning(
            "redis", "Redis failed (%s); using this process's memory", type(error).__name__
        )
