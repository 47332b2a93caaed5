"""Scores a short turn by a table of word pieces, in any of some fifty languages.

Each piece has one weight for "this leans on what came before" and one for "this is a greeting".
"Again" and "那" count towards a follow-up, and "volcano" and "火山" against it. Order counts too: a
turn's first piece has a further weight ("And ..."), and so has each pair of neighbours ("what
about"). The table is made by training/follow_ups.py. It is read here with no model, in a few
microseconds a word.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from functools import cache, lru_cache
from itertools import pairwise
from math import sqrt
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Container, Iterable

TABLE = Path(__file__).with_name("lexicon.npz")
WORD_START = "▁"
PAIR_SLOTS = 524_287  # a prime, so far above the number of learned pairs that few share a slot

_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0e31-\u0e4e"  # `\w` lacks combining marks
_WORD = re.compile(rf"(?:[^\W\d_]|[{_MARKS}])+|\d+|[?:=+*^!,]")
_DENSE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")  # kana, Han and Hangul
_NAME = re.compile(r"\w [A-ZА-Я]")
_LONGEST_PIECE = 16
_SIZES = (0, 1, 2, 3, 4, 6, 8, 11, 15, 20)
_LENGTHS = {script: [f"#{script}>{size}" for size in _SIZES] for script in ("dense", "spaced")}
SHAPES = ("#any", "#name", *_LENGTHS["dense"], *_LENGTHS["spaced"])


class Scores(NamedTuple):
    """Above 0 means yes. A clear case is near 1 or -1."""

    follow_up: float
    greeting: float


def scores_of(text: str) -> Scores:
    table = _table()
    pieces = [piece for word in words_in(text) for piece in _known_pieces(word)]
    follow_up = greeting = 0.0
    if pieces:
        for row in pieces:
            follow_up += table.follow_up[row]
            greeting += table.greeting[row]
        for slot in pair_slots(map(table.keys.__getitem__, pieces)):
            follow_up += table.pairs[slot]
        scale = sqrt(len(pieces))
        follow_up, greeting = follow_up / scale + table.opening[pieces[0]], greeting / scale
    for shape in shape_of(text, len(pieces)):
        row = table.shapes[shape]
        follow_up += table.follow_up[row]
        greeting += table.greeting[row]
    return Scores(follow_up * table.unit, greeting * table.unit)


def words_in(text: str) -> list[str]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).lower())
    return ["0" if word.isdigit() else word for word in words]


def pieces_of(word: str, known: Container[str]) -> list[str]:
    """Split a word from its start, into the longest pieces that are known."""
    word, start, pieces = WORD_START + word, 0, []
    while start < len(word):
        ends = range(min(len(word), start + _LONGEST_PIECE), start, -1)
        piece = next((word[start:end] for end in ends if word[start:end] in known), "")
        pieces += [piece] if piece else []
        start += len(piece) or 1
    return pieces


def shape_of(text: str, pieces: int) -> list[str]:
    """Those of SHAPES that describe a text."""
    script = "dense" if _DENSE.search(text) else "spaced"
    shapes = ["#any", "#name"] if _NAME.search(text) else ["#any"]
    return shapes + _LENGTHS[script][: bisect_left(_SIZES, pieces)]


def pair_slots(keys: Iterable[int]) -> list[int]:
    """Where each pair of neighbouring pieces has its weight. A turn's two ends count as pieces."""
    return [(left * 31 + right) % PAIR_SLOTS for left, right in pairwise((0, *keys, 0))]


def key_of(piece: str) -> int:
    return crc32(piece.encode())


class _Table:
    """Sorted checksums stand for the pieces: a dict of them would take twenty times the memory."""

    def __init__(self) -> None:
        with np.load(TABLE) as arrays:
            self.keys = memoryview(arrays["key_gaps"].cumsum(dtype=np.uintc))
            rows = [memoryview(row) for row in arrays["weights"]]
            self.follow_up, self.greeting, self.opening = rows
            self.pairs = memoryview(arrays["pairs"])
            self.unit = float(arrays["unit"])
        self.shapes = {shape: self.row(shape) for shape in SHAPES}

    def row(self, piece: str) -> int:
        return bisect_left(self.keys, key_of(piece), hi=len(self.keys) - 1)

    def __contains__(self, piece: object) -> bool:
        return isinstance(piece, str) and self.keys[self.row(piece)] == key_of(piece)


_table = cache(_Table)


@lru_cache(maxsize=4096)
def _known_pieces(word: str) -> tuple[int, ...]:
    table = _table()
    return tuple(map(table.row, pieces_of(word, table)))
