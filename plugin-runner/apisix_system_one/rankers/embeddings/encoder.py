"""What the ranker needs of an embedding model, wherever that runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from collections.abc import Sequence

Array = NDArray[np.float32]


class Encoder(Protocol):
    """Vectors have length 1. Both methods raise RankerError."""

    model: str

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        """A row for each text. It may take long, and must not hold up any route's prompts."""

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        """The vector, and the tokens that were billed for it."""


def unit(vectors: Array) -> Array:
    """Scale a vector, or each row, to length 1. Zeros stay zeros."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Array = vectors / np.maximum(lengths, np.float32(1e-9))
    return scaled
