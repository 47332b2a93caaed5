"""The texts that stand for each option, and all else that is embedded once for a route."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from ...conversation.text import cut

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..base import Option

BACKGROUND = (files(__package__) / "background.txt").read_text("utf-8").splitlines()
"""Model-written prompts on no subject in particular. They show what any prompt looks like."""

MAX_EXAMPLE_CHARS = 2000

# A description is not worded like a prompt. These move each of its phrases towards one.
_FRAMES = ("A question about {}.", "Help me with {}")
_MOST_FRAMED = 12
_MOST_PHRASES = 32
_PHRASES_WEIGHT = 3.0  # of all phrases together; an example or the whole description weighs 1
_NAME_WEIGHT = 0.5
_PHRASE_END = re.compile(
    r"[,;:.!?](?:\s|$)|[()\n，。；、]|\s[&/+–—-]\s"
    r"|\b(?:such as|including|e\.g\.|and|or|und|oder|et|ou|y)\s"
)
_EXCLUSION = re.compile(
    r"(?:\b(?:but not|but no|not for|never|except(?: for)?|excluding|apart from|do(?:es)? ?n[o']t "
    r"(?:use|send|handle)|(?:is|are) not|unrelated to|nothing to do with"
    r"|aber nicht|aber keine?|außer|sauf|excepto)|(?:^|[,;.(]\s*)not?(?=\s))"
    r"\b(?!\s+(?:written\s+)?(?:in\s+)?English)(?: for)?:?([^.;:)—]*)",
    re.IGNORECASE,
)
# Not any word after "non-": "non-linear equations" and "non-profit law" exclude nothing.
_NEGATED = re.compile(
    r"\bnon-(technical|cod(?:e|ing)|programming|math\w*|medical|legal|financial)\b", re.IGNORECASE
)
_VERB_FORMS = (
    re.compile(r".+ing"),
    re.compile(r".+(?<!s)(?<!ic)s"),
    re.compile(r"write|read|review|fix|debug|explain|draft|edit|create|generate|refactor|test"),
)
# Words that any description could have. The model would find two phrases alike for sharing them.
_FILLER = re.compile(
    r"^(?:(?:use|pick|choose|route|send) (?:this|it|me)(?: one| model)?(?: when(?:ever)?| if| for)?"
    r"|(?:when |if )?(?:the |a )?users? (?:wants?|needs?|asks?|is asking|has)(?: about| for| to)?"
    r"|you are|handles|helps?(?: with)?|(?:best|good|great) (?:for|at)|for|all|any|an?"
    r"|(?:answers )?(?:questions|requests|anything|everything) (?:about|on|to do with|related to)"
    r") | (?:questions|requests|tasks|topics|subjects|matters|prompts|here)$",
    re.IGNORECASE,
)


class Prototype(NamedTuple):
    option: int
    text: str
    weight: float


class Wish(NamedTuple):
    """What an option's description asks for, in the parts that can claim kinds."""

    whole: str
    phrases: list[str]
    name: str
    excluded: list[str]


class Prototypes:
    def __init__(self, options: Sequence[Option], fallback: str | None = None) -> None:
        """`fallback` names the option that gets the kinds which nobody claims."""
        self.fallback = place_of(fallback, options)
        self.wishes = [wish_of(each) for each in options]
        self.described = [row for at, it in enumerate(self.wishes) for row in _described(at, it)]
        self.examples = [
            Prototype(at, cut(text.strip(), MAX_EXAMPLE_CHARS), 1)
            for at, each in enumerate(options)
            for text in each.examples
            if text.strip()
        ]
        rows = (row.text for row in self.described + self.examples)
        parts = (text for wish in self.wishes for text in (*wish.phrases, *wish.excluded))
        self.own_texts = list(dict.fromkeys([*rows, *parts]))
        self.texts = list(dict.fromkeys([*self.own_texts, *BACKGROUND]))
        """What to embed."""


def place_of(name: str | None, options: Sequence[Option]) -> int | None:
    return next((at for at, each in enumerate(options) if each.name == name), None)


def wish_of(option: Option, *, brief: bool = False) -> Wish:
    """`brief` leaves out the phrases, which take the most time."""
    whole = _EXCLUSION.sub("", option.description).lstrip(" ,;.").rstrip(" ,;")
    excluded = [it for clause in _EXCLUSION.findall(option.description) for it in _phrases(clause)]
    excluded += _NEGATED.findall(whole)
    whole = _NEGATED.sub("other", whole)
    name = re.sub(r"[-_/]+", " ", option.name).strip() or option.name
    whole = whole or (name if excluded else option.description)
    return Wish(whole, [] if brief else _phrases(whole), name, excluded[:_MOST_PHRASES])


def _phrases(text: str) -> list[str]:
    parts = [part for each in _PHRASE_END.split(text) if len(part := _core(each.strip())) > 1]
    # In "Writing, reviewing and debugging code", each of the verbs has the last one's object.
    for at in range(len(parts) - 2, -1, -1):
        verb, _, rest = parts[at + 1].partition(" ")
        if rest and " " not in parts[at] and _are_verbs(parts[at].lower(), verb.lower()):
            parts[at] += f" {rest}"
    return list(dict.fromkeys(parts))[:_MOST_PHRASES]


def _are_verbs(*words: str) -> bool:
    return any(all(map(form.fullmatch, words)) for form in _VERB_FORMS)


def _core(phrase: str) -> str:
    for _ in range(4):  # "Use this when" "the user asks about" "a" ...
        phrase = _FILLER.sub("", phrase)
    return phrase


def _described(at: int, wish: Wish) -> Iterator[Prototype]:
    yield Prototype(at, wish.whole, 1)
    yield Prototype(at, wish.name, _NAME_WEIGHT)
    phrases = wish.phrases[:_MOST_FRAMED]
    for phrase in phrases:
        for frame in _FRAMES:
            yield Prototype(at, frame.format(phrase), _PHRASES_WEIGHT / len(phrases) / len(_FRAMES))
