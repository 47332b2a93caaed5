"""The memory of conversations: which instances a turn, a session or a response belongs to."""

from __future__ import annotations

import time
from collections import OrderedDict
from hashlib import blake2b
from typing import TYPE_CHECKING

from ..policy.past import Pick

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["Memory", "Pick", "memory_key"]

_EVICTIONS_A_SURVEY = 256


def memory_key(*parts: str) -> str:
    """A digest, so that neither the process nor Redis holds anyone's words."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


class Memory:
    """Bounded, expiring, and in this process alone.

    When it is full, the owner with the most picks loses its oldest. So a busy consumer cannot
    push out those of a quiet one.
    """

    def __init__(self, size: int, ttl: int) -> None:
        self._size = size
        self._seconds = ttl
        self._picks: dict[str, tuple[Pick, float, str]] = {}
        self._keys: dict[str, OrderedDict[str, None]] = {}
        """By owner, the oldest first."""
        self._largest = ""
        self._evictions = 0

    def put(self, key: str, pick: Pick, owner: str = "") -> None:
        if key in self._picks:
            self._remove(key)
        self._picks[key] = pick, time.monotonic() + self._seconds, owner
        if (keys := self._keys.get(owner)) is None:
            keys = self._keys[owner] = OrderedDict()
        keys[key] = None
        if len(self._picks) > self._size:
            self._make_room(owner)

    def at_hand(self, key: str) -> Pick | None:
        """What this process knows itself."""
        entry = self._picks.get(key)
        return entry[0] if entry is not None and time.monotonic() < entry[1] else None

    async def get(self, key: str, deadline: float) -> Pick | None:
        return (await self.get_all([key], deadline))[0]

    async def get_all(self, keys: Sequence[str], deadline: float) -> list[Pick | None]:
        return [*map(self.at_hand, keys)]

    async def close(self) -> None:
        """There is nothing to hand over."""

    def _make_room(self, newcomer: str) -> None:
        self._evictions += 1
        if self._evictions % _EVICTIONS_A_SURVEY == 0 or self._largest not in self._keys:
            self._drop_expired()
            self._largest = max(self._keys, key=lambda owner: len(self._keys[owner]))
        if len(self._keys[newcomer]) >= len(self._keys[self._largest]):
            self._largest = newcomer
        if len(self._picks) > self._size:
            self._remove(next(iter(self._keys[self._largest])))

    def _drop_expired(self) -> None:
        for keys in list(self._keys.values()):
            while keys and self.at_hand(oldest := next(iter(keys))) is None:
                self._remove(oldest)

    def _remove(self, key: str) -> None:
        owner = self._picks.pop(key)[2]
        del self._keys[owner][key]
        if not self._keys[owner]:
            del self._keys[owner]
