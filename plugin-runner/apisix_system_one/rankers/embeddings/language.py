"""Whether a text is English, by its common words and its letters. It loads no model."""

from __future__ import annotations

import re
import unicodedata
from itertools import filterfalse
from typing import TYPE_CHECKING

from .hub import DEFAULT_MODEL, model_name

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...route.options import Embeddings

SUGGESTION = (
    "The default local model reads English best. For other languages, set "
    "`model: multilingual` under `embeddings`."
)

_FAIR_SHARE = 0.15
_WORD = re.compile(r"[^\W\d_]+")

# Short words that are common in these languages, and are not words of the other set.
_ENGLISH = frozenset(
    """the of and to is are were be been have has had does did not for with from that this
    it you your my we they he she what which who when where why how can could would should
    please at by or if there about""".split()  # noqa: SIM905
)
_OTHER = frozenset(
    """der die das und ist nicht ein eine einen ich wie wer für mit von zu zum zur auf dem den des
    oder alle alles andere bei aus im sind mir mein meine bitte fragen
    le la les un une est et du que qui pour dans pas je vous sur avec ce quel quelle aux mon tout
    el los las una es y en por para con del se qué cómo de lo su sobre preguntas
    il di che è per non della gli um uma não em da os é como
    het een van niet voor wat och att är på det som og er ikke
    nie jest się na że w z jak ve bir bu için ne mi și în cu este ce
    yang dan untuk ini apa của là và có không ya wa kwa ni""".split()  # noqa: SIM905
)


def is_foreign(text: str) -> bool:
    english, other = _signs(text)
    return other >= 2 and other > 3 * english


def needs_multilingual(conf: Embeddings | None, texts: Iterable[str]) -> bool:
    """Whether the route has the English model, and a fair share of `texts` is not English."""
    if conf is None or conf.provider != "local" or model_name(conf.model) != DEFAULT_MODEL:
        return False
    signs = [_signs(text) for text in texts]
    # A description can be too short to be sure of, so weak signs count if several texts show them.
    foreign = [other for english, other in signs if other >= 1 and other > 3 * english]
    return sum(foreign) >= 2 and len(foreign) >= _FAIR_SHARE * len(signs)


def _signs(text: str) -> tuple[int, float]:
    words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    other: float = sum(map(_OTHER.__contains__, words))
    if not text.isascii():  # by bytes, since a "word" of a script without spaces can be a sentence
        accented = filterfalse(str.isascii, words)
        other += sum(min(len(word.encode()) - len(word), 12) for word in accented) / 2
    return sum(map(_ENGLISH.__contains__, words)), other
