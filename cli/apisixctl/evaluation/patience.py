"""Rankers for a batch of cases. Where a gateway would fall back on a 429, these wait."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from cachetools import LRUCache

from apisix_system_one.plan import Reason
from apisix_system_one.rankers.base import RankerError, Ranking
from apisix_system_one.rankers.pool import RankerPool, build

from ..console import say

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from apisix_system_one.rankers.base import Ranker
    from apisix_system_one.rankers.grouping import Grouping
    from apisix_system_one.rankers.table import Kind
    from apisix_system_one.route.router_conf import RouterConf

T = TypeVar("T")

MOST_PAUSES = 6  # with no answer between them
FAILURES_TO_GIVE_UP = 25
FIRST_PAUSE_SECONDS = 0.5

_RANKERS_KEPT = 3
_LOCAL_SECONDS = 3600


class Patience:
    """Shared by all calls to one provider, so that one 429 pauses them all."""

    def __init__(self) -> None:
        self._resume_at = 0.0
        self._pauses = 0
        self._failures = 0
        self._given_up: RankerError | None = None

    async def call(self, work: Callable[[], Awaitable[T]]) -> T:
        clock = asyncio.get_running_loop().time
        while True:
            while (wait := self._resume_at - clock()) > 0:  # noqa: ASYNC110 - it may be extended
                await asyncio.sleep(wait)
            if self._given_up is not None:
                raise RankerError(f"not asked, since again and again {self._given_up}")
            try:
                result = await work()
            except RankerError as error:
                if error.status != 429:
                    self._failures += not error.blames_prompt
                    if self._failures >= FAILURES_TO_GIVE_UP:
                        self._given_up = error
                    raise
                self._pause(error, clock())
            else:
                self._pauses = self._failures = 0
                return result

    def _pause(self, error: RankerError, now: float) -> None:
        is_new = now >= self._resume_at  # else it answers a call that left before the pause
        if is_new and self._pauses == MOST_PAUSES:
            self._given_up = error
            raise error
        self._pauses += is_new
        seconds = error.retry_after or FIRST_PAUSE_SECONDS * 2 ** (self._pauses - 1)
        self._resume_at = max(self._resume_at, now + seconds)
        if is_new and seconds >= 5:
            say(f"{error}; waiting {seconds:.0f} s")


class _Patient:
    """Each try gets the route's whole `timeout`. A text is paid for once."""

    def __init__(self, ranker: Ranker, seconds: float) -> None:
        self._ranker = ranker
        self._seconds = seconds
        self._patience = Patience()
        self._known: dict[str, Ranking] = {}

    async def prepare(self) -> None:
        await self._patience.call(self._ranker.prepare)

    async def rank(self, text: str, deadline: float) -> Ranking:
        if text not in self._known:
            self._known[text] = await self._patience.call(lambda: self._try(text))
        return self._known[text]

    async def _try(self, text: str) -> Ranking:
        deadline = asyncio.get_running_loop().time() + self._seconds
        try:
            async with asyncio.timeout_at(deadline):
                return await self._ranker.rank(text, deadline)
        except TimeoutError:
            message = "the ranker did not answer in time"
            raise RankerError(message, reason=Reason.RANKER_TIMEOUT) from None


class PatientPool(RankerPool):
    """For one route. A remote ranker that is asked the same question again answers from memory."""

    @cached_property
    def _made(self) -> LRUCache[str, Ranker]:
        return LRUCache(_RANKERS_KEPT)

    def part(self, kind: Kind, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        options = conf.system_one_opts
        # Only a ranker that is fitted reads examples.
        asked = [
            each if kind.is_fitted else (each.name, each.description)
            for each in grouping.flat_options()
        ]
        key = options.model_dump_json(include={*kind.fields, *kind.wording}) + repr(asked)
        if key not in self._made:
            ranker = build(kind, conf, grouping, self.client)
            # With little time left, a busy local model would let its cheap first stage answer.
            seconds = _LOCAL_SECONDS if kind.is_local(options) else options.timeout / 1000
            self._made[key] = _Patient(ranker, seconds)
        return self._made[key]


@dataclass
class _Blind:
    ranking: Ranking

    async def prepare(self) -> None:
        """There is nothing to load."""

    async def rank(self, text: str, deadline: float) -> Ranking:
        return self.ranking


class BlindPool(RankerPool):
    """Its rankers look at nothing, and favour no option."""

    def part(self, kind: Kind, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        return _Blind(Ranking(dict.fromkeys(grouping.option_of.values(), 0), "none", "none"))
