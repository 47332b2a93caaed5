"""A deadline and a circuit breaker around any ranker."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Protocol

from ..plan import Reason
from .base import REFUSES_ALL, RankerError

if TYPE_CHECKING:
    from collections.abc import Callable

    from .base import Ranker, Ranking

FAILURES_TO_OPEN = 5
COOLDOWN_SECONDS = 2.0
PLAIN_TEXT = "What is the capital of France?"

_STALL_SECONDS = 0.25  # a timer that fires this late shows that our own process was overloaded


class Observer(Protocol):
    def opened(self, error: RankerError) -> None: ...
    def closed(self) -> None: ...
    def ranked(self, ranking: Ranking) -> None: ...


class Breaker:
    """Opens after failures in a row, or for a Retry-After. Then one probe at a time goes out.

    A prompt that the ranker turns down is no failure. But after several in a row the ranker gets a
    plain text, and if it turns that down too, the breaker opens.

    Our own overload is no failure either: a request that had no time left, a timeout while the
    event loop stood still, or the timeout of a ranker that runs here (it has `is_local` set).
    """

    def __init__(
        self, ranker: Ranker, observer: Observer, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._ranker = ranker
        self._observer = observer
        self._clock = clock
        self._is_local = getattr(ranker, "is_local", False)
        self._failures = 0
        self._refusals = 0
        self._open_until: float | None = None
        self._probing = False
        self._succeeded_at = float("-inf")

    async def prepare(self) -> None:
        await self._ranker.prepare()

    async def rank(self, text: str, deadline: float) -> Ranking:
        if asyncio.get_running_loop().time() >= deadline:
            raise RankerError("no time was left to rank", reason=Reason.RANKER_TIMEOUT)
        is_probe = self._admit(self._clock())
        try:
            return await self._call(text, deadline, is_probe)
        except RankerError as error:
            if error.blames_prompt:
                self._refusals += 1
                if is_probe or self._refusals >= FAILURES_TO_OPEN:
                    await self._try_plain_text(deadline, is_probe)
            raise
        finally:
            if is_probe:
                self._probing = False

    async def _try_plain_text(self, deadline: float, is_probe: bool) -> None:
        self._refusals = 0
        try:
            await self._call(PLAIN_TEXT, deadline, is_probe)
        except RankerError as error:
            if error.blames_prompt:
                fault = RankerError(
                    f"{error}. {REFUSES_ALL}", status=error.status, refuses_all=True
                )
                self._open(fault)
                raise fault from None

    async def _call(self, text: str, deadline: float, is_probe: bool) -> Ranking:
        started = self._clock()
        try:
            ranking = await self._rank_in_time(text, deadline)
        except RankerError as error:
            if not (error.blames_prompt or self._is_overload(error, deadline)):
                self._failed(error, started, is_probe)
            raise
        self._failures, self._refusals, self._succeeded_at = 0, 0, self._clock()
        if is_probe:  # a call that left before the breaker opened proves nothing
            self._open_until = None
            self._observer.closed()
        self._observer.ranked(ranking)
        return ranking

    def _admit(self, now: float) -> bool:
        """Whether this call is the probe. Raises if it may not go out at all."""
        if self._open_until is None:
            return False
        if self._probing or now < self._open_until:
            raise RankerError(
                "the ranker's breaker is open",
                reason=Reason.BREAKER_OPEN,
                retry_after=max(self._open_until - now, 0),
            )
        self._probing = True
        return True

    async def _rank_in_time(self, text: str, deadline: float) -> Ranking:
        try:
            async with asyncio.timeout_at(deadline):
                return await self._ranker.rank(text, deadline)
        except TimeoutError:
            message = "the ranker did not answer in time"
            raise RankerError(message, reason=Reason.RANKER_TIMEOUT) from None

    def _is_overload(self, error: RankerError, deadline: float) -> bool:
        stalled = asyncio.get_running_loop().time() - deadline > _STALL_SECONDS
        return error.reason is Reason.RANKER_TIMEOUT and (self._is_local or stalled)

    def _failed(self, error: RankerError, started: float, is_probe: bool) -> None:
        if self._succeeded_at <= started:  # else the ranker has answered others meanwhile
            self._failures += 1
        was_closed = self._open_until is None
        if error.retry_after or is_probe or (was_closed and self._failures >= FAILURES_TO_OPEN):
            self._open(error)

    def _open(self, error: RankerError) -> None:
        was_closed = self._open_until is None
        until = self._clock() + (error.retry_after or COOLDOWN_SECONDS)
        self._open_until = max(until, self._open_until or until)
        if was_closed:
            self._observer.opened(error)
