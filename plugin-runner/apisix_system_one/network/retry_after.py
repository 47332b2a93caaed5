"""How long a server that answered 429 asks to be left alone."""

from __future__ import annotations

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_SECONDS = 300.0  # one odd header must not take a server out for a day


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `retry-after-ms` or else `Retry-After`, in headers with lower-case names."""
    with suppress(KeyError, ValueError):
        return _bounded(float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return _bounded(float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return _bounded(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _bounded(seconds: float) -> float:
    return min(seconds, MAX_SECONDS) if seconds > 0 else 0.0
