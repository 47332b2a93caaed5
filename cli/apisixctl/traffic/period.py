"""The stretch of time that `--since` and `--until` select. Days are those of UTC."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

from ..console import Failure

DAY = 86_400

_AGO = re.compile(r"([0-9]{1,5})([mhdw])")
_UNITS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_UNIX = re.compile(r"[0-9]{9,11}(\.[0-9]+)?")
_WEEK = re.compile(r"\d{4}-?W\d\d")  # Python reads it as that week's Monday


class Period(NamedTuple):
    """From `start` up to but not including `end`, in Unix seconds."""

    start: float | None = None
    end: float | None = None

    def holds(self, when: float | None) -> bool:
        if when is None:
            return self == ALWAYS
        return (self.start is None or self.start <= when) and (self.end is None or when < self.end)


ALWAYS = Period()


def read_period(since: str | None, until: str | None) -> Period:
    """A date stands for its whole day, so `until` includes it."""
    start = None if since is None else _read("--since", since.strip())[0]
    end = None if until is None else sum(_read("--until", until.strip()))
    if start is not None and end is not None and start >= end:
        raise Failure(f"--since {since} is not before --until {until}")
    return Period(start, end)


def _read(option: str, text: str) -> tuple[float, float]:
    """When it begins, and how long it lasts."""
    if ago := _AGO.fullmatch(text):
        return time.time() - int(ago[1]) * _UNITS[ago[2]], 0
    if _UNIX.fullmatch(text):
        return float(text), 0
    with suppress(ValueError):
        day = date.fromisoformat(text)
        start = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
        return start, 7 * DAY if _WEEK.fullmatch(text) else DAY
    with suppress(ValueError):
        given = datetime.fromisoformat(text)
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp(), 0
    raise Failure(
        f"{option}: {text[:60]!r} is no time; write 2026-03-01, 2026-03-01T14:30+01:00, 24h or 7d"
    )


def moment(when: float, timespec: str = "seconds") -> str:
    return datetime.fromtimestamp(when, UTC).isoformat(timespec=timespec)
