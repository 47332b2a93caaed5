"""The bounds on what one client can make a gateway do."""

from __future__ import annotations

CLIENT_TIMEOUT = 60  # seconds for which a client may send nothing, or read nothing

MAX_DEPTH = 128  # of arrays and objects, counting the body itself
MAX_VALUES = 250_000  # counted as the characters `[`, `{` and `,` outside strings
