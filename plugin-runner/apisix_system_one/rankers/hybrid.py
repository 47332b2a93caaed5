"""Embeddings when they are sure, System One otherwise, and each in the other's absence."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from .base import RankerError

if TYPE_CHECKING:
    from .base import Ranker, Ranking

_EMBEDDINGS_SHARE = 1 / 3  # of the time, so that System One can still answer if they hang


class Hybrid:
    def __init__(self, embeddings: Ranker, system_one: Ranker, sure: float) -> None:
        self._embeddings = embeddings
        self._system_one = system_one
        self._sure = sure

    async def prepare(self) -> None:
        await self._system_one.prepare()
        await self._embeddings.prepare()

    async def rank(self, text: str, deadline: float) -> Ranking:
        now = asyncio.get_running_loop().time()
        try:
            quick = await self._embeddings.rank(text, now + (deadline - now) * _EMBEDDINGS_SHARE)
        except RankerError:
            return await self._system_one.rank(text, deadline)
        if max(quick.probabilities.values()) >= self._sure:
            return quick
        try:
            return await self._system_one.rank(text, deadline)
        except RankerError:
            return replace(quick, degraded=True)
