"""Lets an edited route's old ranker answer until the new one is fitted."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from .base import RankerError

if TYPE_CHECKING:
    from .base import Ranker, Ranking


class Relay:
    def __init__(self, ranker: Ranker, predecessor: Relay | None = None) -> None:
        self._ranker = ranker
        self._is_ready = False
        self._stand_in: Ranker | None = None
        if predecessor is not None:
            self._stand_in = predecessor._ranker if predecessor._is_ready else predecessor._stand_in
        self._attempt: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        await self._ranker.prepare()
        self._is_ready, self._stand_in = True, None

    async def rank(self, text: str, deadline: float) -> Ranking:
        if self._stand_in is None:
            return await self._ranker.rank(text, deadline)
        if self._attempt is None or self._attempt.done():
            self._attempt = asyncio.create_task(self._try_to_prepare())
        return await self._stand_in.rank(text, deadline)

    async def _try_to_prepare(self) -> None:
        with suppress(RankerError):  # the router's warm-up has logged it
            await self.prepare()
