"""The memory of conversations in Redis, with the process's own memory behind it."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import orjson
from pydantic import TypeAdapter, ValidationError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.sentinel import Sentinel
from redis.exceptions import RedisError

from .logs import Throttle
from .memory import Memory, Pick

if TYPE_CHECKING:
    from collections.abc import Sequence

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
        self._redis = _connect(url)
        self._ttl = ttl
        self._errors = errors
        self._log = Throttle(logging.getLogger(__name__))
        self._loop = asyncio.get_running_loop()
        self._rest_until = 0.0
        self._unwritten: dict[str, Pick] = {}
        self._writing: dict[str, Pick] = {}
        self._writer: asyncio.Task[None] | None = None

    def put(self, key: str, pick: Pick, owner: str = "") -> None:
        super().put(key, pick, owner)
        if len(self._unwritten) < _MAX_UNWRITTEN:
            self._unwritten[key] = pick
        if self._writer is None or self._writer.done():
            self._writer = self._loop.create_task(self._write())

    async def get_all(self, keys: Sequence[str], deadline: float) -> list[Pick | None]:
        now, shared = self._loop.time(), {}
        asked = [key for key in keys if key not in self._unwritten and key not in self._writing]
        if asked and now >= self._rest_until:
            try:
                async with asyncio.timeout_at(min(deadline, now + _READ_SECONDS)):
                    values = await self._redis.mget([_PREFIX + key for key in asked])
                found = zip(asked, values, strict=True)
                shared = {key: _PICK.validate_json(value) for key, value in found if value}
            except (RedisError, OSError, ValidationError) as error:
                self._failed(error)
        return [shared.get(key) or self.at_hand(key) for key in keys]

    async def close(self) -> None:
        if self._writer is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._writer, _WRITE_SECONDS)
        with suppress(RedisError, OSError):
            await asyncio.wait_for(self._redis.aclose(), _WRITE_SECONDS)

    async def _write(self) -> None:
        """One writer, so that a correction never lands before the pick that it corrects."""
        is_first_try = True
        while self._unwritten:
            await asyncio.sleep(max(self._rest_until - self._loop.time(), 0))
            self._writing, self._unwritten = self._unwritten, {}
            pipeline = self._redis.pipeline(transaction=False)
            for key, pick in self._writing.items():
                pipeline.set(_PREFIX + key, _dumps(pick), ex=self._ttl)
            try:
                async with asyncio.timeout(_WRITE_SECONDS):
                    await pipeline.execute()
            except (RedisError, OSError) as error:
                self._failed(error)
                # After a failover, open connections still lead to the server that was the primary.
                with suppress(RedisError, OSError):
                    await asyncio.wait_for(self._redis.connection_pool.disconnect(), _WRITE_SECONDS)
                if is_first_try:
                    self._unwritten = self._writing | self._unwritten
                is_first_try = False
            else:
                is_first_try = True
            finally:
                self._writing = {}

    def _failed(self, error: Exception) -> None:
        self._errors.inc()
        self._rest_until = self._loop.time() + _REST_SECONDS
        self._log.warning(
            "redis", "Redis failed (%s); using this process's memory", type(error).__name__
        )


def _dumps(pick: Pick) -> bytes:
    """Without the empty fields at its end, so that runners that know only three can read it."""
    fields = list(pick)
    while len(fields) > 3 and not fields[-1]:
        fields.pop()
    return orjson.dumps(fields)


def _connect(url: str) -> Redis:
    """Raises ValueError. Sentinel's form is redis+sentinel://[USER:PASSWORD@]HOSTS/NAME[/DB]."""
    parts = urlsplit(url)
    if parts.scheme not in ("redis+sentinel", "rediss+sentinel"):
        return Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=32))
    name, _, database = parts.path.strip("/").partition("/")
    hosts = [urlsplit(f"//{each}") for each in parts.netloc.rpartition("@")[2].split(",")]
    if not name or not all(host.hostname for host in hosts):
        raise ValueError("no Sentinel, or no name of a primary")
    is_secure = parts.scheme == "rediss+sentinel"
    sentinel = Sentinel(
        [(host.hostname or "", host.port or 26379) for host in hosts],
        sentinel_kwargs={"ssl": is_secure, "socket_timeout": _READ_SECONDS, "retry": None},
    )
    primary: Redis = sentinel.master_for(
        unquote(name),
        db=int(database or 0),
        ssl=is_secure,
        username=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
    )
    return primary
