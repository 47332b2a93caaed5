"""The spending cap. A call is booked at its highest possible cost before it is sent."""

from __future__ import annotations

import asyncio
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import AsyncIterator

    from .journal import Journal


class Halted(Exception):
    """No further call may start."""


class Halt:
    """Ends a run early. Calls that are under way still finish, since they are paid for."""

    def __init__(self) -> None:
        self.cause: str | None = None
        self._is_set = asyncio.Event()

    def set(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._is_set.set()

    async def sleep(self, seconds: float) -> None:
        """Raises Halted."""
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_set.wait(), seconds)
        if self.cause:
            raise Halted


CAPPED = "the next calls could pass --max-spend"


class Budget:
    def __init__(self, journal: Journal, cap: float | None, halt: Halt) -> None:
        self.spent = self.earlier = journal.get("spent", float) or 0.0
        """In all runs that share the journal."""
        self._journal = journal
        self._cap = cap
        self._halt = halt
        self._held: list[float] = []
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def hold(self, most: float) -> AsyncIterator[None]:
        """Wait until all calls for one prompt fit, so that none is left half done. Raises Halted.

        Prompts that are under way nearly always cost less than they hold, which makes room.
        """
        async with self._changed:
            await self._changed.wait_for(
                lambda: not self._held or self._fits(most + sum(self._held))
            )
            self._check(most)
            self._held.append(most)
        try:
            yield
        finally:
            async with self._changed:
                self._held.remove(most)
                self._changed.notify_all()

    def book(self, most: float) -> None:
        """Raises Halted. If the process dies before `correct`, the booking stands."""
        self._check(most)
        self.correct(most)

    def correct(self, difference: float) -> None:
        if difference:
            self.spent = max(self.spent + difference, 0.0)
            self._journal.put("spent", self.spent)

    def _fits(self, amount: float) -> bool:
        return self._cap is None or not amount or self.spent + amount <= self._cap

    def _check(self, amount: float) -> None:
        if not self._fits(amount):
            self._halt.set(CAPPED)
            raise Halted
