"""The decision cache. It holds rankings, not plans, so tiers and health are applied afresh."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING

from cachetools import LRUCache

from ..plan import Reason
from .base import RankerError, Ranking

if TYPE_CHECKING:
    from collections.abc import Callable

    from .base import Ranker


class RankingStore:
    """What all of a process's cached rankers share, so that one bound covers them."""

    def __init__(self, size: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.flights: dict[bytes, asyncio.Task[Ranking]] = {}
        # A ranking of many options takes the room of several.
        self.rankings: LRUCache[bytes, tuple[float, Ranking]] = LRUCache(
            size, getsizeof=lambda entry: min(1 + len(entry[1].probabilities) // 32, size)
        )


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
        # The call is a task of its own, so that it outlives any caller who leaves.
        flight = store.flights.get(key)
        if flight is None:
            flight = store.flights[key] = asyncio.create_task(self._fetch(key, text, deadline))
            flight.add_done_callback(_retrieve_error)
            return await asyncio.shield(flight)
        done, _ = await asyncio.wait([flight], timeout=deadline - flight.get_loop().time())
        if not done:
            raise RankerError("the ranker did not answer in time", reason=Reason.RANKER_TIMEOUT)
        return _as_cached(flight.result())

    async def _fetch(self, key: bytes, text: str, deadline: float) -> Ranking:
        try:
            ranking = await self._ranker.rank(text, deadline)
        finally:
            del self._store.flights[key]
        if not ranking.degraded:  # the next request may get the better ranking
            self._store.rankings[key] = self._store.clock(), _as_cached(ranking)
        return ranking


def _as_cached(ranking: Ranking) -> Ranking:
    return replace(ranking, tokens=0, cached=True)


def _retrieve_error(flight: asyncio.Task[Ranking]) -> None:
    """Keep asyncio from logging an error that no caller stayed for."""
    if not flight.cancelled():
        flight.exception()
