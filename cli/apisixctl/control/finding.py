"""The result of one of `doctor`'s checks."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    """For a warning or a failure, its cause."""
    fix: str | None = None
