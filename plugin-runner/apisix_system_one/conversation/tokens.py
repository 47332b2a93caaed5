"""A token count that errs high, without any instance's tokenizer."""

from __future__ import annotations

import numpy as np

MEDIA_TOKENS = 1600  # about the most that providers charge for one image
_TOKENS_PER_OMITTED_BYTE = 0.5  # as if all that a gateway cut out were CJK
_SCALE = 50


def _weight(byte: int) -> float:
    """Tokens for one byte of UTF-8. A character's whole weight is on its first byte."""
    if byte >= 0x80:
        return 3 if byte >= 0xF0 else 1.5 if byte >= 0xE0 else 0.7 if byte >= 0xC0 else 0
    character = chr(byte)
    if character.isalpha():
        return 0.26
    return 0.2 if character == " " else 0.7


_WEIGHTS = bytes(round(_weight(byte) * _SCALE) for byte in range(256))


def estimate_tokens(text: bytes, media: int = 0, omitted: int = 0) -> int:
    weighed = int(np.frombuffer(text.translate(_WEIGHTS), np.uint8).sum(dtype=np.int64)) // _SCALE
    words = text.count(b" ") - 2 * text.count(b"  ")  # each is a token, however short
    return max(weighed, words) + media * MEDIA_TOKENS + int(omitted * _TOKENS_PER_OMITTED_BYTE)
