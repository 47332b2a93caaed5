"""A text's character n-grams and words, hashed. They see what an embedding blurs: names, syntax."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

import numpy as np

from .encoder import Array, unit

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

_BITS = 16
BUCKETS = 1 << _BITS
_SURPLUS = np.uint64(64 - _BITS)
_EDGE = np.ones(1, dtype=bool)
_LONGEST = 4
_WORD_WEIGHT = 2
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: it spreads the top bits
_DIGIT = re.compile("[1-9]")
# In Chinese, Japanese and Korean each character counts as a word, and so does any punctuation.
_WORD = re.compile(r"[^\W\d\u2e80-\ud7ff]+|[^\s\d]")


class Counts(NamedTuple):
    buckets: NDArray[np.intp]
    values: Array


def count(text: str) -> Counts:
    """Words and runs of 2 to 4 characters, without regard to case, spacing or a digit's value."""
    parts = _DIGIT.sub("0", unicodedata.normalize("NFC", text).lower()).split()
    plain = f" {' '.join(parts)} "
    characters = np.frombuffer(plain.encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    hashes, runs = characters * _MIX, []
    for length in range(2, _LONGEST + 1):
        hashes = ((hashes ^ (hashes >> np.uint64(29)))[:-1] + characters[length - 1 :]) * _MIX
        runs.append(hashes)
    sums = [*map(crc32, map(str.encode, set(_WORD.findall(plain))))]
    words = np.array(sums, dtype=np.uint32).astype(np.uint16)  # the low _BITS bits
    found = np.concatenate([(np.concatenate(runs) >> _SURPLUS).astype(np.uint16), words])
    found.sort()
    # As np.unique would, in a third of its time.
    edges = np.concatenate([_EDGE, found[1:] != found[:-1], _EDGE]).nonzero()[0]
    buckets, times = found[edges[:-1]], edges[1:] - edges[:-1]
    values = 1 + np.log(times, dtype=np.float32)
    values[buckets.searchsorted(words)] += _WORD_WEIGHT - 1
    return Counts(buckets.astype(np.intp), values)


def merged(parts: Sequence[Counts]) -> Counts:
    """Their sum, with length 1."""
    if len(parts) == 1:
        return parts[0]
    buckets, at = np.unique(np.concatenate([each.buckets for each in parts]), return_inverse=True)
    values = np.bincount(at, np.concatenate([each.values for each in parts]))
    return Counts(buckets, unit(values.astype(np.float32)))


class Rarity:
    """Weighs each n-gram by how few of the texts have it (TF-IDF)."""

    def __init__(self, texts: Sequence[Counts]) -> None:
        found = np.bincount(np.concatenate([each.buckets for each in texts]), minlength=BUCKETS)
        self.weights = (1 + np.log((1 + len(texts)) / (1 + found))).astype(np.float32)

    @classmethod
    def of(cls, weights: Array) -> Rarity:
        rarity = cls.__new__(cls)
        rarity.weights = weights
        return rarity

    def weigh(self, counts: Counts) -> Counts:
        return Counts(counts.buckets, unit(counts.values * self.weights[counts.buckets]))
