"""Whether a turn leans on the turns before it, judged by its form and not by its subject.

Length alone cannot tell: "Who wrote Hamlet?" is shorter than "that still gives the same error".
The word lists cover English best, then other large languages; any very short turn counts too.
"""

from __future__ import annotations

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LONGEST = 160  # characters; a longer turn carries its own subject
_IN_COMMON = 0.2  # of the shorter turn's subject words, where two turns have one subject

# Said before the request proper, or in place of one.
_OPENERS = _words("""
    yes yeah yep no nope ok okay sure right fine good great cool nice perfect thanks thank thx
    please pls hm hmm oh ah well wait actually sorry and but or so also then now next just
    can could would will you let's
    ja nein danke bitte gut und aber jetzt dann auch
    oui non merci d'accord et mais puis maintenant
    sí si sim não vale gracias obrigado grazie y pero ahora agora e mas ma
    да нет хорошо спасибо пожалуйста а и но теперь
""")
# Carry no subject.
_FILLERS = _OPENERS | _words("""
    a an the i i'm i'd me my we is are was be do does did don't doesn't didn't isn't not to of in on
    for with about as at up what what's why how which where when one some any very much bit little
    go ahead keep going continue proceed finish retry repeat explain elaborate expand tell show
    give say mean understand get got see sounds looks think want need like try work works worked
    working help more less further detail details detailed example examples shorter longer simpler
    step steps by rest part first second third last other another both all else wrong done
    mach weiter mehr warum encore plus pourquoi continuez continúa continua sigue más mais por
    favor qué продолжай продолжи дальше подробнее почему
    das es nicht noch immer geht funktioniert ne pas toujours marche fonctionne sin funciona
    funcionar todavía ainda не всё все ещё еще опять работает
""")
# Name a part of an answer, or a step of the work on it, whatever its subject is.
_ABOUT_THE_WORK = _words("""
    answer solution version option options approach way alternative alternatives ideas suggestion
    code file function line patch change changes fix test tests error errors output result case
    cases edge full whole complete entire specific better best faster easier there here
    run apply commit push fail fails failed failing pass passes broken
""")
_NO_SUBJECT = _FILLERS | _ABOUT_THE_WORK
# In a turn of few words, these take something as known: "show me the diff", "three more".
_TAKES_AS_KNOWN = _words("""
    the that we more less other another else last rest instead though either too now not
    shorter longer simpler better faster easier
""")
_NAME = re.compile(r"\w [A-Z][a-z]")
# Answers what was just said, in one sentence.
_REPLY = re.compile(r"(?:(?:yes|yeah|yep|nope|nein|oui|sí)\b|(?:no|ja|да|нет),)[^.!?:]*[.!?]*$")
_LABEL = re.compile(r"\b(option|step|line|number|point|version) (?:\d+|[a-d])\b")
_POINTS_BACK = re.compile(
    r"\b(?:it|it's|its|them|these|those|that's|same|again|above|previous|earlier|instead|still"
    r"|your (?:answer|code|fix|solution|version|reply)"
    r"|you (?:said|wrote|mean|suggested|used|gave|forgot|missed)"
    r"|why did(?:n't)? you (?:use|choose|pick|add|remove|change|write)"
    r"|i (?:meant|asked|said|tried that)"
    r"|nochmal|dasselbe|ça|cela|eso|esto|isso|это)\b"
    # "Prove that there are ..." points nowhere; "why is that?" and "that fails" do.
    r"|^(?:(?:what|why|how) )?(?:is |was |does |did |will )?that\b"
    r"|\bthat(?: one| work|$| (?:in|into|to|for|with|as|more)\b)|\bthis\b|\btoo$"
)
# The same words where they stand for nothing, or for what follows a colon.
_POINTS_NOWHERE = re.compile(
    r"\b(?:is it|it is|it's) \w+ (?:to|that) \w+ \w|\b(?:time|day|date|year) is it\b"
    r"|\b(?:does|will) it (?:take|cost|rain|snow|mean (?:to|when|if))\b"
    r"|\b(?:this|these)\b[^:]*:\s*(?:\S+\s+\S|\S*[=+*/^])"
    r"|\bthis (?:morning|afternoon|evening|week|weekend|month|year|summer|winter|spring|autumn)\b"
    r"|\b(?:prove|show) that (?:in|for|as|with) \S+ \S+ \S|^[^,]*\b(?:what|how)\b.* instead of\b"
)
# Starts of a fragment ("in Go?"), or of a change to what was just written ("add tests").
_FRAGMENT = re.compile(
    r"(?:in|with|without|for|using|as|on|if|en|auf|mit|avec|con|em|на|в|(?:what|how) about|what if"
    r"|add|remove|drop|change|rename|use|make(?! (?:me )?an? )|fix|try|rewrite|redo|shorten"
    r"|simplify|continue)\b"
)
# Starts of a whole question or task, as against a remark or something pasted.
_REQUEST = re.compile(
    r"(?:what|who|when|where|which|why|how|is|are|write|prove|explain|define|describe|translate"
    r"|tell|plan|recommend|compare|solve|calculate)\b"
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")

# Scripts without spaces between words: Thai, kana and Han.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_UNSPACED_CUE = re.compile(
    r"继续|繼續|接着|然后|然後|呢\W*$|[这這那][个個](?![周週月]|星期)|这样|它|上面|刚才"
    r"|再[试来说详写想]|还是[不报有]|^不[对行]|改成|换成|详细一?[点些]|[举给]个?例"
    r"|^(?:好的|是的|可以|没问题|谢谢)\W*[你了吧]?\W*$"
    r"|続け|続き|それ|これ(?!から)|もう一度|もっと|^はい|^お願い|ありがとう|ではどう|ต่อ"
)


def is_follow_up(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    has_name = _NAME.search(text) is not None
    text = text.lower().replace("’", "'")
    if unspaced := len(_UNSPACED.findall(text)):
        return unspaced <= 3 or (unspaced <= 16 and _UNSPACED_CUE.search(text) is not None)
    words = _WORD.findall(_LABEL.sub(r"\1", text))
    start = _request_start(words)
    request = " ".join(words[start:])
    subject = _subject_words(words)
    return (
        subject == 0
        or (subject == 1 and len(words) - start <= 2 and words[start] != "explain")
        or (subject <= 2 and not has_name and _takes_as_known(words, request))
        or (subject <= 4 and (_REPLY.match(text) is not None or "you also" in text))
        or (len(words) - start <= 2 and (start > 0 or not text.isascii()))
        or (subject <= 4 and _FRAGMENT.match(request) is not None and len(words) - start <= 6)
        or (subject <= 7 and _points_back(request) and not _POINTS_NOWHERE.search(text))
    )


def changes_subject(text: str, before: str) -> bool:
    """Whether `text` stands on its own, and has few words in common with the turn `before`."""
    words = _WORD.findall(text.lower())
    if len(text) <= _LONGEST and not _REQUEST.match(" ".join(words[_request_start(words) :])):
        return False
    new, old = _stems(words), _stems(_WORD.findall(before.lower()))
    return len(new & old) < _IN_COMMON * min(len(new), len(old))


def _request_start(words: list[str]) -> int:
    return next((index for index, word in enumerate(words) if word not in _OPENERS), len(words))


def _stems(words: list[str]) -> set[str]:
    return {word[:5] for word in words if len(word) > 3 and word not in _FILLERS}


def _subject_words(words: list[str]) -> int:
    return sum(word not in _NO_SUBJECT for word in words)


def _takes_as_known(words: list[str], request: str) -> bool:
    """A question can stand on few words: "Why do we dream?", "Why is the sky blue?"."""
    if _REQUEST.match(request) is None:
        return not _TAKES_AS_KNOWN.isdisjoint(words)
    return _subject_words(words) == 1 and ("the" in words or "that" in words)


def _points_back(request: str) -> bool:
    """A pronoun that comes after a subject of the turn's own stands for that subject."""
    match = _POINTS_BACK.search(request)
    if match is None:
        return False
    before = request[: match.start()]
    # "What is inflation and how does it work?" asks twice about its own subject.
    first, joined, _ = before.partition(" and ")
    if joined and _REQUEST.match(first) and _subject_words(first.split()):
        return False
    return _subject_words(before.split()) <= 2


def is_greeting(text: str) -> bool:
    return len(text) <= 20 and is_follow_up(text)
