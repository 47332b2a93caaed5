"""Recognises a client's own request for a chat's title, tags or suggestions.

Such a request asks for one of these things, says that it is about the chat itself, and is meant
for a program: it quotes the chat, or it dictates the answer's form. A person who wants a title
for an essay does the first, and may do the last, but does not do all three.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .clients import any_of

if TYPE_CHECKING:
    from collections.abc import Sequence

_ENDS = 700  # characters at each end of a text, where its instruction stands
_OPENING = 250  # characters of system text in which it must say that this is its whole job
_LONGEST_SYSTEM = 5000
_KNOWN = re.compile(rf"\s*+{any_of('side_calls')}")

_CHAT = r"(?:chat|conversation|session|thread|dialog(?:ue)?|exchange)"
_HINTS = ("chat", "convers", "session", "thread", "dialog", "exchange", "message", "assistant:")
_LABELS = r"(?:title|tags|keywords|headline|(?:short|concise|brief) (?:[\w-]+ )?(?:name|label))"
_SUGGESTIONS = (
    r"(?:follow[- ]?ups?|(?:search|suggested) (?:quer(?:y|ies)|replies)|suggestions"
    r"|(?:questions|prompts|messages|replies) (?:that )?the user (?:might|may|could|would))"
)
# An order, and not "write code that generates a title".
_ORDER = (
    r"(?:^|[.:,!\n>] ?|\b(?:please|will|must|should|is to|and|you|assistant that|assistant who) )"
    r"(?:generate|create|write|give|provide|suggest|propose|produce|return|reply|respond|output"
    r"|come up|summari[sz]e|assign|extract|predict|list|pick|choose|make"
    r"|categori[sz]e|classify|label|tag)s?\b"
    r"(?:(?!\b(?:function|script|code|program|prompt|class|endpoint|my)\b)[^.\n?]){0,90}?\b"
)
_ASKS_FOR_LABEL = re.compile(rf"{_ORDER}{_LABELS}\b|(?:^|\. |\n)(?:name|title|tag) th\w+ {_CHAT}")
_ASKS_FOR_SUGGESTIONS = re.compile(rf"{_ORDER}{_SUGGESTIONS}\b|the user [^.\n]{{0,30}}ask next")
_ABOUT_THE_CHAT = re.compile(
    rf"\b(?:the|this|our|following|above|a(?= \w+ (?:that|which|based|with|from)))"
    rf" (?:(?:following|above|given|current|coding|user's) )?{_CHAT}\b"
    rf"(?! (?:app|bot|widget|feature|table|component|window|pool|rate))"
    rf"|\b{_CHAT} (?:history|titles?)\b|\b(?:first|user'?s?|opening|this) message\b"
    r"|\b(?:chats|conversations)\b"
)
_QUOTES_THE_CHAT = re.compile(
    rf"<{_CHAT}(?:_history)?>|\n\W{{0,4}}(?:user|human|assistant|ai)\W{{0,2}}:"
    rf"|{_CHAT}(?: history)?:(?:\n|\Z)"
)
_DICTATES_FORM = re.compile(
    r"\bjson\b|\bonly\b|nothing else|\b(?:no|not use|without)\b[^.\n]{0,30}"
    r"(?:punctuation|quot|explanation|additional|preamble)"
    r"|(?:\d|three|four|five|six|ten)[ -](?:words?|characters)"
)
# The same request in any language: a chat in tags, and the JSON that is wanted back.
_WANTED_JSON = re.compile(r'\{\s*"(?:title|tags|follow_ups|suggestions|queries)"\s*:')
_BESIDE_AN_ANSWER = re.compile(r"\b(?:after|before|also|then|answer(?:ing)? the|each|every)\b")


def is_side_call(text: str, system: Sequence[str]) -> bool:
    """`text` is the last user message as the client sent it."""
    if _KNOWN.match(text):
        return True
    ends = (text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}").lower()
    if len(ends) > 30 and any(map(ends.__contains__, _HINTS)) and _is_instruction(ends, text):
        return True
    return any(map(_is_whole_job, system))


def _is_instruction(ends: str, text: str) -> bool:
    if "</chat_history>" in ends and _WANTED_JSON.search(text.partition("<chat_history>")[0]):
        return True
    quoted = _QUOTES_THE_CHAT.search(ends)
    if not (quoted or _ABOUT_THE_CHAT.search(ends)):
        return False
    own = ends
    if quoted:  # what the quoted chat asks for is not what this request asks for
        last = "\n" + ends.rpartition("\n")[2]
        own = ends[: quoted.end()] + ("" if _QUOTES_THE_CHAT.match(last) else last)
    if _ASKS_FOR_LABEL.search(own):
        return bool(quoted or _DICTATES_FORM.search(own))
    return bool(_ASKS_FOR_SUGGESTIONS.search(own) and (quoted or "json" in own))


def _is_whole_job(system: str) -> bool:
    """An assistant that is to answer, and also to suggest a title, is not making a side call."""
    if len(system) > _LONGEST_SYSTEM:
        return False
    if _KNOWN.match(system):
        return True
    opening = system[:_OPENING].lower()
    if not any(map(opening.__contains__, _HINTS)):
        return False
    asked = _ASKS_FOR_LABEL.search(opening) or (
        "json" in system.lower() and _ASKS_FOR_SUGGESTIONS.search(opening)
    )
    if not asked or not _ABOUT_THE_CHAT.search(opening):
        return False
    sentence_end = opening.find(".", asked.end())
    return not _BESIDE_AN_ANSWER.search(opening[:sentence_end])
