"""The forms that a text can have, each with the words in which a description would name it.

An embedding says what a text is about. Nothing in a stack trace is about debugging, and nothing
in a French question is about French, yet descriptions speak of just these things.
"""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable

_CODE_LINE = re.compile(
    r"^```|[;{}][ \t]*$|^[ \t]*(?:def|class|import|from \S+ import|return|func|fn|#include)\b"
    r".{0,200}(?:[:)\]]|\w)$",
    re.MULTILINE,
)
_ERROR = re.compile(
    r"Traceback \(most|\w(?:Error|Exception)\b|\b(?:error|panic|fatal)(?:\[\w+\])?: "
    r"|^[ \t]+at \S+ ?\(",
    re.MULTILINE,
)
_WORD = re.compile(r"[^\W\d_]+")

# Short words that are common in these languages, and are not words of the other set.
_ENGLISH = frozenset(
    """the of and to is are was were be been have has had does did not for with from that this
    it you your my i we they he she what which who when where why how can could would should
    please at by or if there about""".split()  # noqa: SIM905
)
_OTHER = frozenset(
    """der die das und ist nicht ein eine einen ich wie wer für mit von zu zum zur auf dem den des
    le la les un une est et du que qui pour dans pas je vous sur avec ce quel quelle
    el los las una es y en por para con del se qué cómo de lo su
    il di che è per non della gli um uma não em da os é como
    het een van niet voor wat och att är på det som og er ikke
    nie jest się na że w z jak ve bir bu için ne mi și în cu este ce
    yang dan untuk ini apa của là và có không ya wa kwa ni""".split()  # noqa: SIM905
)


def _has_code(text: str) -> bool:
    return "```" in text or len(_CODE_LINE.findall(text)) >= 2


def _is_not_english(text: str) -> bool:
    words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    english = sum(word in _ENGLISH for word in words)
    # By bytes, since one "word" of a script without spaces can be a whole sentence.
    other = sum((word in _OTHER) + min(len(word.encode()) - len(word), 12) / 2 for word in words)
    return other >= 2 and other > 3 * english


def _has_passage(text: str) -> bool:
    """Prose that was pasted before or after a request."""
    return len(text) >= 400 and "\n" in text and text.count(". ") >= 2 and not _has_code(text)


def _is_short_question(text: str) -> bool:
    return len(text) <= 80 and text.endswith("?") and not _is_not_english(text)


class Form(NamedTuple):
    words: str
    fits: Callable[[str], bool]


FORMS = (
    Form("existing source code", _has_code),
    Form("debugging an error message", lambda text: _ERROR.search(text) is not None),
    Form("a foreign language, not English", _is_not_english),
    Form("a supplied text or long document", _has_passage),
    Form("a short factual question", _is_short_question),
)
