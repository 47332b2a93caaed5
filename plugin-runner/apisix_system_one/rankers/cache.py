"""The decision cache. It holds rankings, not plans, so tiers and health are applied afresh."""

from __future__ import annotations

import asyncio
import time
from dataclasses import fields
from hashlib import blake2b
from operator import attrgetter
from typing import TYPE_CHECKING

from cachetools import LRUCache

from ..plan import Reason
from .base import RankerError, Ranking

if TYPE_CHECKING:
    from collections.abc import Callable

    from .base import Ranker

_fields = attrgetter(*(each.name for each in fields(Ranking)))


class RankingStore:
    """What all of a process's cached rankers share, so that one bound covers them."""

    def __init__(self, size: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.flights: dict[bytes, tuple[asyncio.Task[None], list[asyncio.Future[Ranking]]]] = {}
        """The calls under way, each with those who wait for it."""
        # A ranking of many options takes the room of several.
        self.rankings: LRUCache[bytes, tuple[float, Ranking]] = LRUCache(
            size, getsizeof=lambda entry: min(1 + len(entry[1].probabilities) // 32, size)
        )

    def close(self) -> None:
        for call, callers in self.flights.values():
            call.cancel()
            for caller in callers:
                caller.cancel()


class Cached:
    def __init__(self, ranker: Ranker, store: RankingStore, policy: bytes, ttl: float) -> None:
        """`policy` is a digest of all that the ranker's answers depend on besides the text."""
        self._ranker = ranker
        self._store = store
        self._policy = policy
        self._ttl = ttl

    async def prepare(self) -> None:
        await self._ranker.prepare()

    async def rank(self, text: str, deadline: float) -> Ranking:
        store = self._store
        key = blake2b(self._policy + text.encode(), digest_size=16).digest()
        entry = store.rankings.get(key)
        if entry is not None and store.clock() - entry[0] < self._ttl:
            return entry[1]
        loop = asyncio.get_running_loop()
        caller: asyncio.Future[Ranking] = loop.create_future()
        if (flight := store.flights.get(key)) is None:
            # The call is a task of its own, so that it outlives any caller who leaves.
            store.flights[key] = loop.create_task(self._fetch(key, text, deadline)), [caller]
            return await caller
        flight[1].append(caller)
        try:
            async with asyncio.timeout_at(deadline):
                return _as_cached(await caller)
        except TimeoutError:
            message = "the ranker did not answer in time"
            raise RankerError(message, reason=Reason.RANKER_TIMEOUT) from None

    async def _fetch(self, key: bytes, text: str, deadline: float) -> None:
        """Tells the callers itself, which saves a turn of the event loop over `asyncio.shield`."""
        store = self._store
        callers = store.flights[key][1]
        try:
            ranking = await self._ranker.rank(text, deadline)
            if not ranking.degraded:  # the next request may get the better ranking
                store.rankings[key] = store.clock(), _as_cached(ranking)
            for caller in callers:
                if not caller.done():
                    caller.set_result(ranking)
        except Exception as error:
            for caller in callers:
                if not caller.done():
                    caller.set_exception(error)
        finally:
            for caller in store.flights.pop(key)[1]:
                caller.cancel()  # if the call itself was


def _as_cached(ranking: Ranking) -> Ranking:
    """`dataclasses.replace` would take several times as long."""
    copy = Ranking(*_fields(ranking))
    copy.tokens, copy.cached = 0, True
    return copy
