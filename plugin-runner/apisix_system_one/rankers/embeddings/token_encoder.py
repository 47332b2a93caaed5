"""Vectors for the quality ranker, from the default model's shipped token vectors alone.

They tell a subject about as well as the model does, in a small part of the time, and no request
waits for a thread. Route files hold weights for them, so they must never change.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from .encoder import unit
from .hub import DEFAULT_MODEL
from .local import LocalEncoder
from .threads import FITS

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .encoder import Array
    from .static import Tokens

_DIRECTIONS = 2048


class TokenEncoder:
    model = DEFAULT_MODEL

    def __init__(self) -> None:
        self._local = LocalEncoder(self.model)

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        tokens = await self._tokens()
        return await FITS.run(id(self), lambda: np.stack([_vector(tokens, it) for it in texts]))

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        return _vector(await self._tokens(), text), 0

    async def _tokens(self) -> Tokens:
        model = await self._local.load()
        return (await model.made_static()).tokens


def _vector(tokens: Tokens, text: str) -> Array:
    """How far the text lies out in each of many directions, so that a regression can bend."""
    mean = tokens.encode_whole(text)
    return unit(np.maximum(np.einsum("d,dk->k", mean, _directions(len(mean))) - 1, 0))


@cache
def _directions(width: int) -> Array:
    # NumPy promises the same numbers for ever from this generator only.
    return np.random.RandomState(0).standard_normal((width, _DIRECTIONS)).astype(np.float32)
