"""A type that a release exported. The library of kinds has taken over its job."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable


class Form(NamedTuple):
    words: str
    fits: Callable[[str], bool]
