"""From what a client sent to the words that a ranker may see."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .tags import without_tags

if TYPE_CHECKING:
    from collections.abc import Sequence

_GAP = "\n…\n"
_DATA = "[data]"
_DATA_URL = re.compile(r"data:[\w.+/=;-]{0,100};base64,[A-Za-z0-9+/=]*")
_SHORTEST_RUN = 120
_SHORTEST_LINE = 60
# One long run, or the lines of 64 to 76 characters that PEM and mail wrap it in.
_BASE64 = re.compile(
    r"(?<![A-Za-z0-9+/])"
    rf"(?:[A-Za-z0-9+/]{{{_SHORTEST_RUN},}}+"
    rf"|[A-Za-z0-9+/]{{{_SHORTEST_LINE},76}}+"
    r"(?:\r?\n[A-Za-z0-9+/]++(?=[=\r\n]|$)){2,}+)=*"
)


def human_text(text: str, ignore_tags: Sequence[str], limit: int) -> str:
    """The user's own words, at most `limit` characters of them."""
    if ignore_tags:
        text = without_tags(text, ignore_tags)
    if ";base64," in text:
        text = _DATA_URL.sub(_DATA, text)
    text = text.strip()
    if len(text) > 4 * limit + 1000:
        # The next search is slow, and only the two ends can survive the cut.
        text = text[: 2 * limit + 500] + text[-2 * limit - 500 :]
    if len(text) >= _SHORTEST_RUN and max(map(len, text.split())) >= _SHORTEST_LINE:  # far quicker
        text = _BASE64.sub(_hide_if_base64, text)
    return cut(text, limit)


def cut(text: str, limit: int) -> str:
    """Keep the start and the end: a question stands before or after what was pasted."""
    if len(text) <= limit:
        return text
    half = max(limit - len(_GAP), 0) // 2
    return text[:half] + _GAP + text[len(text) - half :]


def _hide_if_base64(match: re.Match[str]) -> str:
    """A long number, a DNA sequence or a row of one letter is not base64."""
    run = match[0]
    sample = run[len(run) // 4 : len(run) // 4 + 60]
    has_both_cases = sample not in (sample.lower(), sample.upper())
    return _DATA if has_both_cases or run.endswith("=") else run
