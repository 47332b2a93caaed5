"""A token count that errs high, without any instance's tokenizer."""

from __future__ import annotations

import numpy as np

ASSUMED_OUTPUT_TOKENS = 1000  # where neither the request nor the instance sets an allowance
MEDIA_TOKENS = 1600  # about the most that providers charge for one image
_TOKENS_PER_OMITTED_BYTE = 0.5  # as if all that a gateway cut out were CJK
_TOKENS_PER_SEALED_BYTE = 0.25  # base64 of prose, at three characters of it to a token
_TOKENS_PER_NUMBER = 0.8  # for the space or the letter before it, which joins no digit's token
_SCALE = 50

# Tokens for one byte of UTF-8. A character's whole weight is on its first byte.
_KINDS = (
    (b" ", 0.2),
    (range(ord("a"), ord("z") + 1), 0.26),
    (range(ord("A"), ord("Z") + 1), 0.8),  # many of them mean base64, a key or a sequence
    (b"0123456789", 1),  # many tokenizers split numbers into digits
    (range(0x80, 0xC0), 0),
    (range(0xC3, 0xCA), 1.6),  # an accent splits its word, and marks a language with few tokens
    ((0xCE, 0xCF, *range(0xD4, 0xE0)), 1.1),  # Greek, Armenian, Hebrew, Arabic
    (range(0xE0, 0xF0), 1.5),  # CJK, and the scripts of South Asia
    (range(0xF0, 0x100), 3),
)
_OTHER = 0.7  # punctuation and Cyrillic
_WEIGHTS = bytes(
    round(next((weight for kind, weight in _KINDS if byte in kind), _OTHER) * _SCALE)
    for byte in range(256)
)
_DIGIT = _WEIGHTS[ord("0")]  # no other kind has this weight


def estimate_tokens(text: bytes, media: int = 0, omitted: int = 0, sealed: int = 0) -> int:
    weights = np.frombuffer(text.translate(_WEIGHTS), np.uint8)
    digits, spaces = weights == _DIGIT, weights == _WEIGHTS[ord(" ")]
    numbers = int(np.count_nonzero(digits[1:] > digits[:-1]))
    words = int(np.count_nonzero(spaces[1:] > spaces[:-1]))  # each is a token, however short
    weighed = int(weights.sum(dtype=np.int64)) // _SCALE + int(numbers * _TOKENS_PER_NUMBER)
    unseen = omitted * _TOKENS_PER_OMITTED_BYTE + sealed * _TOKENS_PER_SEALED_BYTE
    return max(weighed, words) + media * MEDIA_TOKENS + int(unseen)
