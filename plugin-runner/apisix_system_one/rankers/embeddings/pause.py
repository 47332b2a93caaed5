"""Tells when a route's prompts have put the event loop behind."""

from __future__ import annotations

import asyncio
import time

LONGEST_PAUSE_SECONDS = 1.0

_NOTABLE_LAG_SECONDS = 0.01
_WINDOW_SECONDS = 0.08
_MANY_PROMPTS = 20  # of one route in a window
_BUSY_SHARE = 0.7  # of its time, above which the event loop has none to spare
_STILL_BUSY_SHARE = 0.55  # during a pause, when each prompt costs it less


class Pause:
    """Keeps a route off the model from when the event loop falls behind until it has time again.

    The cheap stage runs on the loop, so in a flood the model's threads would take its cores.
    """

    def __init__(self) -> None:
        self._until = 0.0
        self._since = 0.0, 0.0
        self._prompts = 0
        self._turn_began: float | None = None

    def note_prompt(self) -> None:
        """A flood is many prompts that keep the loop busy for a while. A burst is over sooner."""
        self._prompts += 1
        now, (began, spent) = time.monotonic(), self._since
        if now - began >= _WINDOW_SECONDS:
            self._since = now, time.thread_time()
            limit = _STILL_BUSY_SHARE if self.holds() else _BUSY_SHARE
            if self._prompts >= _MANY_PROMPTS and self._since[1] - spent > limit * (now - began):
                self._until = max(self._until, now + LONGEST_PAUSE_SECONDS / 4)
            self._prompts = 0

    def note_overflow(self) -> None:
        """The model has no time for a prompt. Those of one turn of the loop wait for each other."""
        if self._turn_began is None:
            self._turn_began = time.monotonic()
            asyncio.get_running_loop().call_soon(setattr, self, "_turn_began", None)
        else:
            self.note(lag=time.monotonic() - self._turn_began)

    def note(self, lag: float) -> None:
        """`lag` is how many seconds the loop is behind. Call all methods on the event loop."""
        if lag > _NOTABLE_LAG_SECONDS:
            self._until = max(self._until, time.monotonic() + min(10 * lag, LONGEST_PAUSE_SECONDS))

    def holds(self) -> bool:
        return time.monotonic() < self._until
