"""A text's character n-grams, hashed. They see what an embedding blurs: names, syntax, script."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .encoder import Array, unit

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

_BITS = 13
BUCKETS = 1 << _BITS
_LONGEST = 4
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: it spreads the top bits
_DIGITS = str.maketrans("123456789", "0" * 9)


class Counts(NamedTuple):
    buckets: NDArray[np.intp]
    values: Array


def count(text: str) -> Counts:
    """Runs of 2 to 4 characters, without regard to case, spacing or the value of a digit."""
    words = unicodedata.normalize("NFC", text).lower().translate(_DIGITS).split()
    plain = f" {' '.join(words)} "
    characters = np.frombuffer(plain.encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    hashes, runs = characters * _MIX, []
    for length in range(2, _LONGEST + 1):
        hashes = ((hashes ^ (hashes >> np.uint64(29)))[:-1] + characters[length - 1 :]) * _MIX
        runs.append(hashes >> np.uint64(64 - _BITS))
    buckets, times = np.unique(np.concatenate(runs), return_counts=True)
    return Counts(buckets.astype(np.intp), (1 + np.log(times)).astype(np.float32))


class Rarity:
    """Weighs each n-gram by how few of a route's texts have it (TF-IDF)."""

    def __init__(self, texts: Sequence[Counts]) -> None:
        found = np.bincount(np.concatenate([each.buckets for each in texts]), minlength=BUCKETS)
        self._weights = (1 + np.log((1 + len(texts)) / (1 + found))).astype(np.float32)

    def weigh(self, counts: Counts) -> Counts:
        return Counts(counts.buckets, unit(counts.values * self._weights[counts.buckets]))
