"""The bounds on what one client can make a gateway do."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

CLIENT_TIMEOUT = 60  # seconds for which a client may send nothing, or read nothing

MAX_DEPTH = 128  # of arrays and objects, counting the body itself
MAX_VALUES = 250_000  # counted as the characters `[`, `{` and `,` outside strings

TOO_DEEP = f"The request body is nested more than {MAX_DEPTH} levels deep."
TOO_MANY = f"The request body holds more than {MAX_VALUES} JSON values."

_FOLD = 0x20  # the bit that makes `[` into `{`, and `]` into `}`
_WORD = 64  # bytes whose yes or no fit in one number, so that they are worked on together
_LONG_RUN = 9  # of backslashes, from which it is quicker to remove their pairs
_SMALL_BYTES = 16 * 1024
_SLICE_BYTES = 120 * 1024  # bounds the memory of the check; from 128 KiB, allocating is slow


def excess(body: bytes) -> str | None:
    """The message for a body that is past a limit. It is not parsed, and need not be valid."""
    if len(body) <= _SMALL_BYTES and body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return None
    depth = values = 0
    in_string = in_escape = False
    for start in range(0, len(body), _SLICE_BYTES):
        text = body[start + in_escape : start + _SLICE_BYTES]
        in_escape = (len(text) - len(text.rstrip(b"\\"))) % 2 == 1
        outside, in_string = _marks(text, in_string, with_commas=len(body) > MAX_VALUES)
        opens, closes = outside == ord("{"), outside == ord("}")
        values += int(np.count_nonzero(opens | (outside == ord(","))))
        depths = (opens.view(np.int8) - closes.view(np.int8)).cumsum(dtype=np.int32)
        if depth + depths.max(initial=0) > MAX_DEPTH:
            return TOO_DEEP
        if values > MAX_VALUES:
            return TOO_MANY
        depth += int(depths[-1]) if depths.size else 0
    return None


def _marks(text: bytes, in_string: bool, *, with_commas: bool) -> tuple[NDArray[np.uint8], bool]:
    """The text's brackets outside strings, folded, and whether it ends in a string."""
    codes = np.frombuffer(text.ljust(-(-len(text) // _WORD) * _WORD or _WORD), np.uint8)
    quotes, backslashes = _bits(codes == ord('"')), _bits(codes == ord("\\"))
    run = quotes  # the quotes that stand after `length` backslashes, or more
    for length in range(1, _LONG_RUN):
        moved = backslashes << length
        moved[1:] |= backslashes[:-1] >> (_WORD - length)
        run = np.bitwise_and(run, moved)
        if not run.any():
            break
        quotes ^= run  # an odd number escapes the quote
    else:
        return _marks(text.replace(b"\\\\", b""), in_string, with_commas=with_commas)

    inside = quotes  # each bit becomes the parity of the quotes up to it
    inside[0] ^= in_string
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> (_WORD - 1))

    words = (~inside).nonzero()[0]  # most of a large body is in strings, and is read no further
    rest = codes.reshape(-1, _WORD).take(words, axis=0).ravel()
    folded = rest | _FOLD
    wanted = (folded == ord("{")) | (folded == ord("}"))
    if with_commas:
        wanted |= rest == ord(",")
    wanted &= np.unpackbits((~inside[words]).view(np.uint8), bitorder="little").view(np.bool_)
    return folded.compress(wanted), bool(inside[-1] >> (_WORD - 1))


def _bits(answers: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(answers, bitorder="little").view("<u8")
