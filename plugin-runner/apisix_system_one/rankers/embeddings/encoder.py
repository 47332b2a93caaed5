"""What the ranker needs of an embedding model, wherever that runs."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from collections.abc import Sequence

Array = NDArray[np.float32]

_LONGEST_INSTRUCTION = 200
_SHORTEST_WITH_MATERIAL = 100
_LEAD_IN = re.compile(r"[^:：\n]{8,120}(?::\s|：)")


class Encoder(Protocol):
    """A text's vector is the mean of its `views`, with length 1. Both methods raise RankerError."""

    model: str

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        """A row for each text. It may take long, and must not hold up any route's prompts."""

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        """The vector, and the tokens that were billed for it."""


def views(text: str) -> list[str]:
    """The text, and apart from it any short instruction that stands beside pasted material.

    Each counts half. Otherwise the material's subject would drown out the task.
    """
    text = text.strip() or text
    if len(text) < _SHORTEST_WITH_MATERIAL:
        return [text]
    most = min(_LONGEST_INSTRUCTION, len(text) // 2)
    first, last = text.partition("\n")[0].strip(), text.rpartition("\n")[2].strip()
    if len(first) > most and (lead_in := _LEAD_IN.match(first)):
        first = lead_in[0].strip()
    edges = " ".join(line for line in (first, last) if len(line) <= most)
    return [text, edges] if edges else [text]


def unit(vectors: Array) -> Array:
    """Scale a vector, or each row, to length 1. Zeros stay zeros."""
    if vectors.ndim == 1:  # in a third of the time
        return vectors / max(math.sqrt(vectors.dot(vectors)), 1e-9)
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Array = vectors / np.maximum(lengths, np.float32(1e-9))
    return scaled


def softmax(log_odds: Array, temperature: float) -> Array:
    """Along the last axis."""
    odds = log_odds - np.maximum.reduce(log_odds, axis=-1, keepdims=True)
    shares: Array = np.exp(odds if temperature == 1 else odds / max(temperature, 1e-6))
    shares /= np.add.reduce(shares, axis=-1, keepdims=True)
    return shares
