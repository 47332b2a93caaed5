"""Chance that stays the same throughout a conversation, in every process."""

from __future__ import annotations

import math
from hashlib import blake2b
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping


def uniform(seed: str, purpose: str) -> float:
    """A number strictly between 0 and 1 that depends on the arguments alone."""
    digest = blake2b(f"{purpose}\0{seed}".encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48


def draw(weights: Mapping[str, float], seed: str, purpose: str) -> list[str]:
    """The names in an order in which each is first in proportion to its weight.

    Each name has its own lot, so a small change of one weight moves few conversations.
    Names of weight 0 come last, in the order given.
    """

    def lot(name: str) -> float:
        weight = weights[name]
        return -math.log(uniform(seed, f"{purpose}\0{name}")) / weight if weight > 0 else math.inf

    return sorted(weights, key=lot)
