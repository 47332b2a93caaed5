"""Finds blocks such as `<name>...</name>` in text that is not XML, in one pass."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

_INDENT = 40  # characters before a tag that begins a line
_LONGEST_MENTION = 100  # characters inside a block that a person mentions in a sentence


class Block(NamedTuple):
    name: str
    start: int
    end: int
    inside: slice


def tag_pattern(names: str) -> re.Pattern[str]:
    """For the tags whose names match the pattern `names`."""
    return re.compile(rf"<(/?)(?=[\w.:-]{{1,64}}+[\s>])({names})(?:\s[^<>]{{0,500}})?>")


def blocks_in(text: str, tags: re.Pattern[str]) -> list[Block]:
    """The outermost closed blocks, in order. A tag that is never closed is just text."""
    opened: dict[str, list[re.Match[str]]] = {}
    blocks: list[Block] = []
    for match in tags.finditer(text):
        openings = opened.setdefault(match[2], [])
        if not match[1]:
            openings.append(match)
        elif openings:
            opening = openings.pop()
            start = opening.start()
            while blocks and blocks[-1].end > start:
                start = min(start, blocks.pop().start)
            blocks.append(Block(match[2], start, match.end(), slice(opening.end(), match.start())))
    return blocks


def set_apart(text: str, tags: re.Pattern[str]) -> list[Block]:
    """The blocks that are not just mentioned within a sentence."""
    return [block for block in blocks_in(text, tags) if _is_apart(text, block)]


def _is_apart(text: str, block: Block) -> bool:
    before = text[max(block.start - _INDENT, 0) : block.start].rpartition("\n")[2].strip()
    return (
        not before
        or text.startswith(("\n", "\r"), block.inside.start)
        or block.inside.stop - block.inside.start > _LONGEST_MENTION
    )


def without(text: str, blocks: Iterable[Block]) -> str:
    kept, position = [], 0
    for block in blocks:
        kept.append(text[position : block.start])
        position = block.end
    kept.append(text[position:])
    return "".join(kept)


def without_tags(text: str, names: Sequence[str]) -> str:
    if not names or "</" not in text:
        return text
    return without(text, blocks_in(text, _named(tuple(names))))


@lru_cache(maxsize=256)
def _named(names: tuple[str, ...]) -> re.Pattern[str]:
    return tag_pattern("|".join(map(re.escape, names)))
