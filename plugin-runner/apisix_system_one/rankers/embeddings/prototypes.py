"""The texts that stand for each option, and all else that is embedded once for a route."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from ...conversation.text import cut
from .forms import FORMS

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..base import Option

BACKGROUND = (files(__package__) / "background.txt").read_text("utf-8").splitlines()
"""Model-written prompts on no subject in particular. They show what any prompt looks like."""

MAX_EXAMPLE_CHARS = 2000

# A description is not worded like a prompt. These move each of its phrases towards one.
_FRAMES = ("A question about {}.", "Help me with {}")
_MOST_PHRASES = 12
_PHRASES_WEIGHT = 3.0  # of all phrases together; an example or the whole description weighs 1
_NAME_WEIGHT = 0.5
_PHRASE_END = re.compile(r"[,;:.!?](?:\s|$)|[()\n，。；、]|\b(?:such as|including|and|or)\b")
_EXCLUSION = re.compile(r"\b(?:but not|not for|never|except|excluding)\b[^.;]*|, not [^.;]*", re.I)


class Prototype(NamedTuple):
    option: int
    text: str
    weight: float


class Prototypes:
    def __init__(self, options: Sequence[Option]) -> None:
        self.described = [row for at, each in enumerate(options) for row in _described(at, each)]
        self.examples = [
            Prototype(at, cut(text.strip(), MAX_EXAMPLE_CHARS), 1)
            for at, each in enumerate(options)
            for text in each.examples
            if text.strip()
        ]
        rows = (row.text for row in self.described + self.examples)
        self.texts = list(dict.fromkeys([*rows, *BACKGROUND, *(form.words for form in FORMS)]))
        """What to embed."""


def _described(at: int, option: Option) -> Iterator[Prototype]:
    wanted = _EXCLUSION.sub("", option.description).strip() or option.description
    yield Prototype(at, wanted, 1)
    if name := re.sub(r"[-_/]+", " ", option.name).strip():
        yield Prototype(at, name, _NAME_WEIGHT)
    parts = (part.strip() for part in _PHRASE_END.split(wanted))
    phrases = [part for part in parts if len(part) > 1][:_MOST_PHRASES]
    for phrase in phrases:
        for frame in _FRAMES:
            yield Prototype(at, frame.format(phrase), _PHRASES_WEIGHT / len(phrases) / len(_FRAMES))
