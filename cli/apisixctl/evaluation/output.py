"""Files that a command writes. None of them may replace what it read."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..console import Failure

if TYPE_CHECKING:
    from pathlib import Path


def check_target(option: str, target: Path, *inputs: Path | None) -> None:
    """Before the work, so that none is lost."""
    for source in inputs:
        if source and target.exists() and source.exists() and target.samefile(source):
            raise Failure(f"{option}: {target} is an input, and is never overwritten")
    if not target.parent.is_dir():
        raise Failure(f"{option}: there is no folder {target.parent}")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise Failure(f"{option}: no permission to write {target}")


def write_text(target: Path, text: str) -> None:
    try:
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Failure(f"cannot write {target}: {error.strerror}") from None
