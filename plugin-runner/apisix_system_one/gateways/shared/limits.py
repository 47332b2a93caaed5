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
        marks = _marks(text, with_commas=len(body) > MAX_VALUES)
        if not marks.size:
            continue
        inside = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        in_string = bool(inside[-1])
        outside = marks.compress(~inside) | _FOLD
        opens, closes = outside == ord("{"), outside == ord("}")
        values += int(np.count_nonzero(opens | (outside == ord(","))))
        depths = (opens.view(np.int8) - closes.view(np.int8)).cumsum(dtype=np.int32)
        if depth + depths.max(initial=0) > MAX_DEPTH:
            return TOO_DEEP
        if values > MAX_VALUES:
            return TOO_MANY
        depth += int(depths[-1]) if depths.size else 0
    return None


def _marks(text: bytes, *, with_commas: bool) -> NDArray[np.uint8]:
    """The text's brackets, and the quotes that begin or end a string, in their order."""
    codes = np.frombuffer(text, np.uint8)
    wanted, backslashes = codes == ord('"'), codes == ord("\\")
    run = wanted  # the quotes that stand after `length` backslashes, or more
    for length in range(1, _LONG_RUN):
        run = run[1:] & backslashes[:-length]
        if not run.any():
            break
        wanted[length:] ^= run  # an odd number escapes the quote
    else:
        return _marks(text.replace(b"\\\\", b""), with_commas=with_commas)
    folded = codes | _FOLD
    wanted |= folded == ord("{")
    wanted |= folded == ord("}")
    if with_commas:
        wanted |= codes == ord(",")
    return codes.compress(wanted)
