"""Scoring an answer against a short reference without a judge, where the case is plain."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

MOST_WORDS = 5  # a longer reference can be put in too many ways
MOST_CHARS = 60

_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?(?<![\d.])(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30}|(?=\.\d))"
    r"(?:\.\d{1,30}|/[1-9]\d{0,29})?"
)
_OTHER_NOTATION = re.compile(r"\d(?:,\d(?!\d\d\b)| \d{3}\b|e[-+]?\d|\s?[%^])|\\d?frac|illion")
_NUMBER_WORD = re.compile(
    r"\b(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|half|one(?=[.,]))\b",
    re.I,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\}){1,200})\}")
_MARKED = re.compile(r"(?:\banswer(?: is\b:?|:)|^####(?= *-?\d))\s*(.{1,200})", re.I | re.M)
_CHOICE = re.compile(r"(?:option )?\(?([A-J])(?:[).:]|$)", re.I)
_DOUBT = re.compile(r"\b(?:not|no|never|neither|nor|or|but|rather|instead)\b|n['’]t\b")
_YES_NO = ({"yes", "true"}, {"no", "false"})


def is_short(references: Sequence[str]) -> bool:
    return bool(references) and all(
        len(each) <= MOST_CHARS and len(each.split()) <= MOST_WORDS for each in references
    )


def match(prompt: str, answer: str, references: Sequence[str]) -> float | None:
    """1 or 0, or None if it takes a judge to tell."""
    if any(_bare(answer) == _bare(each) for each in references):
        return 1.0
    if not is_short(references):
        return None
    found = {_match(_plain(prompt), _plain(answer), _plain(each)) for each in references}
    return 1.0 if True in found else None if None in found else 0.0


def _plain(text: str) -> str:
    """Without Markdown's emphasis, and with one form for each character."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    return re.sub(r"\*\*|[`$€£]", "", text).strip()


def _bare(text: str) -> str:
    return " ".join(_plain(text).casefold().split()).strip("\"'“”").rstrip(".!")


def _match(prompt: str, answer: str, reference: str) -> bool | None:
    marked = _BOXED.findall(answer) or _MARKED.findall(answer)
    final = marked[-1].strip() if marked else None
    if _NUMBER.fullmatch(reference):
        return _number(prompt, answer, final, _value(reference))
    if (letter := _CHOICE.fullmatch(reference)) is not None:
        chosen = _CHOICE.match(final or answer)
        is_list = not final and len(re.findall(r"^\(?[A-J][).:]", answer, re.M)) > 1
        return chosen[1].upper() == letter[1].upper() if chosen and not is_list else None
    if side := next((side for side in _YES_NO if _bare(reference) in side), None):
        first = re.match(r"(yes|no|true|false)(?:[,.!:\n]|$)", (final or answer).casefold())
        return first[1] in side if first else None
    return _phrase(prompt, answer, final, _bare(reference))


def _value(number: str) -> Fraction:
    number = number.replace(",", "")
    return Fraction(number) if "/" in number else Fraction(Decimal(number))


def _values(text: str) -> list[Fraction]:
    return [_value(each) for each in _NUMBER.findall(text)]


def _number(prompt: str, answer: str, final: str | None, wanted: Fraction) -> bool | None:
    """The result is the number after "the answer is", or else the last one that is new."""
    if _OTHER_NOTATION.search(final or answer):
        return None
    if final and len(stated := set(_values(final.rpartition("=")[2]))) == 1:
        said = stated.pop()
        return said == wanted or (None if _is_near(said, wanted) else False)
    values, given = _values(answer), set(_values(prompt))
    new = [value for value in values if value not in given]
    is_doubted = _DOUBT.search(answer.casefold().rpartition("\n")[2])
    if (set(values) == {wanted} or new[-1:] == [wanted]) and not is_doubted:
        return True
    may_be_in_words = not new or _NUMBER_WORD.search(answer)
    return None if may_be_in_words or any(_is_near(value, wanted) for value in values) else False


def _is_near(value: Fraction, wanted: Fraction) -> bool:
    """Rounding may explain the difference, unless both are whole numbers."""
    is_whole = value.denominator == wanted.denominator == 1
    return abs(value - wanted) <= (0 if is_whole else abs(wanted) / 20)


def _phrase(prompt: str, answer: str, final: str | None, wanted: str) -> bool | None:
    # Scripts such as Chinese put no space between words.
    pattern = re.compile(rf"(?<![a-zà-ž0-9]){re.escape(wanted)}(?![a-zà-ž0-9+#])")
    if final and _bare(final) == wanted:
        return True
    if not pattern.search(_bare(answer)):
        is_name = len(wanted.split()) <= 2 and not re.search(r"\d", wanted)
        return False if is_name else None  # "5 km" can be "5,000 m", and a clause has other words
    opening = _bare(final or re.split(r"(?<=[.!?])\s|\n", answer, maxsplit=1)[0])
    is_plain = pattern.search(opening) and not _DOUBT.search(pattern.sub("", opening))
    return True if is_plain and not pattern.search(_bare(prompt)) else None
