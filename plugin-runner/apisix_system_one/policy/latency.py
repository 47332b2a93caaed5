"""Each instance's recent time to first token. The caller supplies the clock."""

from __future__ import annotations

from collections import deque
from statistics import median

from .step import Draft, Situation, Step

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


class Latency(Step):
    """Moves the instances that are slower than `max_latency` to the end of the list."""

    name = "latency"

    def order(self, draft: Draft, at: Situation) -> None:
        if draft.lead is not None:
            return
        if slow := at.slow and [name for name in draft.listed if name in at.slow]:
            times = ", ".join(f"{name} ({at.slow[name]:.0f} ms)" for name in slow)
            self.record(at, f"moved down {times}")
            draft.listed.sort(key=at.slow.__contains__)
        elif at.explains and at.terms and at.terms.max_latency:
            self.record(at, f"none moved down for max_latency {at.terms.max_latency} ms")
