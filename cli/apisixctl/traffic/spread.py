"""Percentiles of any number of durations, in bounded memory."""

from __future__ import annotations

import math
from collections import Counter

_STEP = math.log(1.02)  # buckets are 2% wide, so a percentile is within 1%
_LEAST = 0.001


class Spread:
    def __init__(self) -> None:
        self._buckets: Counter[int] = Counter()

    def add(self, milliseconds: float | None) -> None:
        if milliseconds is not None:
            self._buckets[round(math.log(max(milliseconds, _LEAST)) / _STEP)] += 1

    def percentile(self, share: float) -> float | None:
        left = share * self._buckets.total()
        for bucket, count in sorted(self._buckets.items()):
            if (left := left - count) <= 0:
                return float(f"{math.exp(bucket * _STEP):.4g}")
        return None

    def summary(self) -> dict[str, float | None]:
        return {"p50": self.percentile(0.5), "p95": self.percentile(0.95)}
