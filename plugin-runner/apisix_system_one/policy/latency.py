"""Each instance's recent time to first token. The caller supplies the clock."""

from __future__ import annotations

from collections import deque
from statistics import median

WINDOW_SECONDS = 30.0
_SAMPLES = 9


class Latencies:
    """A slow instance gets no traffic and so no new samples; it recovers as the old ones expire."""

    def __init__(self) -> None:
        self._samples: dict[str, deque[tuple[float, float]]] = {}

    def add(self, instance: str, milliseconds: float, now: float) -> None:
        self._samples.setdefault(instance, deque(maxlen=_SAMPLES)).append((now, milliseconds))

    def above(self, limit: float, now: float) -> dict[str, float]:
        """The instances whose recent median is above `limit`, with that median."""
        slow = {}
        for instance, samples in self._samples.items():
            recent = [value for time, value in samples if now - time < WINDOW_SECONDS]
            if recent and (typical := median(recent)) > limit:
                slow[instance] = typical
        return slow
