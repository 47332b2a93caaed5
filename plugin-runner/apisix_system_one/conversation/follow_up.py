"""Whether a turn leans on the turns before it, judged by its form and not by its subject.

Length alone cannot tell: "Who wrote Hamlet?" is shorter than "that still gives the same error".
The word lists cover English best, then other large languages; any very short turn counts too.
"""

from __future__ import annotations

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LONGEST = 160  # characters; a longer turn carries its own subject

# Said before the request proper, or in place of one.
_OPENERS = _words("""
    yes yeah yep no nope ok okay sure right fine good great cool nice perfect thanks thank thx
    please pls hmm oh ah well wait actually sorry and but or so also then now next just
    can could would will you let's
    ja nein danke bitte gut und aber jetzt dann auch
    oui non merci d'accord et mais puis maintenant
    sí si sim não vale gracias obrigado grazie y pero ahora agora e mas ma
    да нет хорошо спасибо пожалуйста а и но теперь
""")
# Carry no subject.
_FILLERS = _OPENERS | _words("""
    a an the i i'm me my we is are was be do does did don't doesn't didn't isn't not to of in on
    for with about as at up what what's why how which where when one some any very much bit little
    go ahead keep going continue proceed finish retry repeat explain elaborate expand tell show
    give say mean understand get got see sounds looks think want need like try work works worked
    working help more less further detail details detailed example examples shorter longer simpler
    step steps by rest part first second third last other another both all else wrong done
    mach weiter mehr warum encore plus pourquoi continuez continúa continua sigue más mais por
    favor qué продолжай продолжи дальше подробнее почему
""")
_POINTS_BACK = re.compile(
    r"\b(?:it|it's|its|them|these|those|that's|same|again|above|previous|earlier|instead|still"
    r"|your (?:answer|code|fix|solution|version|reply)|you (?:said|wrote|mean|suggested)"
    r"|nochmal|dasselbe|ça|cela|eso|esto|isso|это)\b"
    # "Prove that there are ..." points nowhere; "why is that?" and "that fails" do.
    r"|^that\b|\bthat(?: one| work|$| (?:in|into|to|for|with|as|more)\b)|\bthis\b|\btoo$"
)
# An "it" that stands for nothing, or a turn that brings what it points at after a colon.
_POINTS_NOWHERE = re.compile(
    r"\b(?:is it|it is|it's) \w+ (?:to|that) \w+ \w|\b(?:time|day|date|year) is it\b"
    r"|\b(?:does|will) it (?:take|cost|rain|snow)\b|\b(?:this|these)\b[^:]*:\s*\S+\s+\S"
)
# Starts of a fragment ("in Go?"), or of a change to what was just written ("add tests").
_FRAGMENT = re.compile(
    r"(?:in|with|without|for|using|as|on|if|en|auf|mit|avec|con|em|на|в|(?:what|how) about|what if"
    r"|add|remove|drop|change|rename|use|make|fix|try|rewrite|redo|shorten|simplify|continue)\b"
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")

# Scripts without spaces between words: Thai, kana and Han.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_UNSPACED_CUE = re.compile(
    r"继续|繼續|接着|然后|然後|呢\W*$|这个|這個|那个|那個|这样|它|上面|刚才|再[试来说详写]|还是不|改成|换成"
    r"|详细一?[点些]|举个?例|^(?:好的|是的|可以|没问题|谢谢)\W*[你了吧]?\W*$"
    r"|続け|続き|それ|これ|もう一度|もっと|^はい|^お願い|ありがとう|ต่อ"
)


def is_follow_up(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    text = text.lower().replace("’", "'")
    if unspaced := len(_UNSPACED.findall(text)):
        return unspaced <= 3 or (unspaced <= 16 and _UNSPACED_CUE.search(text) is not None)
    words = _WORD.findall(text)
    start = next((index for index, word in enumerate(words) if word not in _OPENERS), len(words))
    request = " ".join(words[start:])
    subject = _subject_words(words)
    return (
        subject == 0
        or (subject == 1 and len(words) - start <= 2)
        or (len(words) - start <= 2 and (start > 0 or not text.isascii()))
        or (subject <= 4 and _FRAGMENT.match(request) is not None and len(words) - start <= 6)
        or (subject <= 7 and _points_back(request) and not _POINTS_NOWHERE.search(text))
    )


def _subject_words(words: list[str]) -> int:
    return sum(word not in _FILLERS for word in words)


def _points_back(request: str) -> bool:
    """A pronoun that comes after a subject of the turn's own stands for that subject."""
    match = _POINTS_BACK.search(request)
    return match is not None and _subject_words(request[: match.start()].split()) <= 2
