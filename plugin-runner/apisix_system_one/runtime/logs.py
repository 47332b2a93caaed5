"""The process's own log: where it goes, and how an outage is kept to a few lines."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from cachetools import LRUCache

if TYPE_CHECKING:
    from collections.abc import Hashable


def configure(level: int = logging.INFO) -> None:
    """Log to stderr. Libraries stay at warnings, since they log URLs, which may hold keys."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("apisix_system_one").setLevel(level)


class Throttle:
    """Logs a trouble when it starts, then once an interval with the count of those left out."""

    def __init__(self, logger: logging.Logger, interval: float = 30) -> None:
        self._logger = logger
        self._interval = interval
        self._troubles: LRUCache[Hashable, tuple[float, int]] = LRUCache(1024)

    def warning(self, key: Hashable, message: str, *args: object) -> None:
        now = time.monotonic()
        quiet_until, skipped = self._troubles.get(key, (now, 0))
        if now < quiet_until:
            self._troubles[key] = quiet_until, skipped + 1
            return
        self._troubles[key] = now + self._interval, 0
        self._logger.warning(message + (f" (and {skipped} more times)" if skipped else ""), *args)
