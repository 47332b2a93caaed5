"""The memory of conversations: which instances a turn, or a response, belongs to."""

from __future__ import annotations

from hashlib import blake2b
from typing import NamedTuple

from cachetools import TTLCache


class Pick(NamedTuple):
    instances: tuple[str, ...]
    """The plan's list, with the instance that answered first."""
    spill: bool
    variant: str


def memory_key(*parts: str) -> str:
    """A digest, so that neither the process nor Redis holds anyone's words."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


class Memory:
    """Bounded, expiring, and in this process alone."""

    def __init__(self, size: int, ttl: int) -> None:
        self._picks: TTLCache[str, Pick] = TTLCache(size, ttl)

    def put(self, key: str, pick: Pick) -> None:
        self._picks[key] = pick

    def at_hand(self, key: str) -> Pick | None:
        """What this process knows itself."""
        return self._picks.get(key)

    async def get(self, key: str, deadline: float) -> Pick | None:
        return self.at_hand(key)

    async def close(self) -> None:
        """There is nothing to hand over."""
