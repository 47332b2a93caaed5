"""The bounds on what one client can make a gateway do."""

from __future__ import annotations

import numpy as np

CLIENT_TIMEOUT = 60  # seconds for which a client may send nothing, or read nothing

MAX_DEPTH = 128  # of arrays and objects, counting the body itself
MAX_VALUES = 250_000  # counted as the characters `[`, `{` and `,` outside strings

TOO_DEEP = f"The request body is nested more than {MAX_DEPTH} levels deep."
TOO_MANY = f"The request body holds more than {MAX_VALUES} JSON values."

_SMALL_BYTES = 16 * 1024
_SLICE_BYTES = 256 * 1024  # bounds the memory of the check, and lets it stop early


def excess(body: bytes) -> str | None:
    """The message for a body that is past a limit. It is not parsed, and need not be valid."""
    if len(body) <= _SMALL_BYTES and body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return None
    depth = values = 0
    in_string = in_escape = False
    for start in range(0, len(body), _SLICE_BYTES):
        marks = _marks(body[start + in_escape : start + _SLICE_BYTES])
        # What is left of an escape after this is a backslash and a character that means nothing.
        marks = marks.replace(b"\\\\", b"").replace(b'\\"', b"")
        in_escape = marks.endswith(b"\\")
        codes = np.frombuffer(marks, np.uint8)
        inside = np.logical_xor.accumulate(codes == ord('"')) ^ in_string
        in_string = bool(inside[-1]) if marks else in_string
        outside = codes[~inside]
        opens, closes = outside | 0x20 == ord("{"), outside | 0x20 == ord("}")
        values += int(np.count_nonzero(opens | (outside == ord(","))))
        steps = (opens.view(np.int8) - closes.view(np.int8))[opens | closes]
        if depth + steps.cumsum().max(initial=0) > MAX_DEPTH:
            return TOO_DEEP
        if values > MAX_VALUES:
            return TOO_MANY
        depth += int(steps.sum())
    return None


def _marks(text: bytes) -> bytes:
    """The quotes, brackets, commas and backslashes, and the character after each backslash."""
    codes = np.frombuffer(text, np.uint8)
    folded = codes | 0x20  # makes `[` into `{`, and `]` into `}`
    escapes = codes == ord("\\")
    wanted = (folded == ord("{")) | (folded == ord("}")) | (codes == ord(",")) | (codes == ord('"'))
    wanted |= escapes
    wanted[1:] |= escapes[:-1]
    return codes.compress(wanted).tobytes()
