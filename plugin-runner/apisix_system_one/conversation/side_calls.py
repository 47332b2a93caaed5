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

_CHAT = r"(?:chat|conversation|session|thread|dialog(?:ue)?|exchange|transcript)"
_HINTS = (
    *("chat", "convers", "session", "thread", "dialog", "exchange", "transcript", "message"),
    *("assistant:", "the user", "follow-up", "would ask"),
)
_LABELS = (
    r"(?:titles?|tags|keywords|headline|heading|emoji|a name"
    r"|(?:short|concise|brief) (?:[\w-]+ )?(?:name|label))"
)
_SUGGESTIONS = (
    r"(?:follow[- ]?ups?|(?:search|suggested) (?:quer(?:y|ies)|replies)|suggestions(?! (?:to|on))"
    r"|(?:next|related) (?:questions|prompts|messages)"
    r"|(?:questions|prompts|messages|replies|things) (?:that )?(?:the )?(?:user|human|i)"
    r" (?:might|may|could|would))"
)
# An order whose object comes next, and not "write a component that shows the title".
_ORDER = (
    r"(?:^|[.:,!\n>] ?|\b(?:please|will|must|should|is to|and|you|help me|assistant (?:that|who)) )"
    r"(?:generate|create|write|give|provide|suggest|propose|produce|return|reply|respond|output"
    r"|come up|think|summari[sz]e|sum up|assign|extract|predict|list|pick|choose|make|offer"
    r"|categori[sz]e|classify|label|tag|what (?:is|would be))s?\b"
    rf"(?: (?:(?!for |about )[\w']+ ){{0,4}}?(?:{_CHAT}s?|messages?)\b[^.\n?]{{0,40}}?)?"
    r"(?: (?:only )?(?:with|of|in|as|into|using))?"
    r"(?:,? (?:list of|(?!(?:for|that|which|with|of|from|about|in|on|job)\b)[\w'()-]++))"
    r"{0,9}? [\"'*]{0,2}"
)
_NOT_A_THING = r"\b(?! (?:bar|tag|column|field|case|attribute|e-?mail|letter|call|meeting)\b)"
_ASKS_FOR_LABEL = re.compile(
    rf"{_ORDER}{_LABELS}{_NOT_A_THING}"
    rf"|(?:^|\. |\n)(?:name|title|tag|title for) th\w+ (?:\w+ )?{_CHAT}"
    rf"|\b(?:summari[sz]e|describe) th\w+ (?:\w+ )?{_CHAT}[^.\n]{{0,20}}? in (?:under |at most )?"
    r"(?:(?:\d-)?(?:\d|10|three|four|five|six|a few) words|\d\d characters)"
    r'|\{\s*"(?:title|tags)"\s*:'
)
_ASKS_FOR_SUGGESTIONS = re.compile(
    rf"{_ORDER}{_SUGGESTIONS}{_NOT_A_THING}|the user [^.\n]{{0,30}}ask next"
)
# A person speaks of their own work, or wants a program that deals with titles.
_IS_PERSONS = re.compile(
    r"\b(?:i(?! (?:might|could) ask)|my|function|script|program|component|endpoint|api|regex|css"
    r"|sql|html|xml|java|python)\b"
)
_ABOUT_THE_CHAT = re.compile(
    rf"\b(?:the|this|our|following|above|for a|a(?= \w+ (?:that|which|based|with|from)))"
    rf" (?:(?:following|above|given|current|coding|user's) )?{_CHAT}\b"
    rf"(?! (?:app|bot|widget|feature|table|component|window|pool|rate|at|on)\b)"
    rf"|\b{_CHAT} (?:history|title[sr]?)\b|\b(?:first|user'?s?|opening|this|following) message\b"
    r"|\b(?:chats|conversations)\b|\bthe user's (?:request|prompt|query|question)\b"
    r"|\b(?:user|human|i) (?:might|may|could|would) ask\b"
)
_FOR_THIS_CHAT = re.compile(
    r" (?:for|to) (?:(?:this|the|our)(?: above)? (?:chat|conversation)\s*+(?:[.:?]|\Z)"
    r"|a (?:chat|conversation) that (?:starts|begins))"
)
_QUOTES_THE_CHAT = re.compile(
    rf"<(?:{_CHAT}(?:_history)?|messages)>|\n\W{{0,4}}(?:user|human|assistant|ai)\W{{0,2}}:"
    rf"|{_CHAT}(?: history)?:(?:\n|\Z)"
)
_TITLE_ABROAD = re.compile(
    r"\b(?:titel|überschrift|título|titre|titolo|заголов\w+|название)\b|标题|標題|タイトル|제목"
)
_DICTATES_FORM = re.compile(
    r"\bjson\b|\bonly\b|nothing else|per line|\b(?:no|not use|without)\b[^.\n]{0,30}"
    r"(?:punctuation|quot|explanation|additional|preamble)"
    r"|(?:\d|three|four|five|six|ten)[ -](?:words?|characters)"
)
# The same request in any language: a chat in tags, and the JSON that is wanted back.
_WANTED_JSON = re.compile(r'\{\s*"(?:title|tags|follow_ups|suggestions|queries)"\s*:')
_SENTENCE_END = re.compile(r"[.:?\n]")
_BESIDE_AN_ANSWER = re.compile(
    r"\b(?:after|before|also|then|answer(?:ing)? the|each|every|when|if)\b"
)
_A_WHOLE_JOB = re.compile(r"title|tags|name|label|follow|summar|questions|quer")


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
    if ends.startswith("### task:") and ends.rstrip().endswith("</chat_history>"):
        return "answer the" not in ends.partition("<chat_history>")[0]
    quoted = _QUOTES_THE_CHAT.search(ends)
    if not (quoted or _ABOUT_THE_CHAT.search(ends)):
        return False
    own = ends
    if quoted:  # what the quoted chat asks for is not what this request asks for
        last = "\n" + ends.rpartition("\n")[2]
        start = "" if _QUOTES_THE_CHAT.match(f"\n{ends[:20]}") else ends[: quoted.end()]
        if _TITLE_ABROAD.search(start) and not _IS_PERSONS.search(start):
            return True
        own = start + ("" if _QUOTES_THE_CHAT.match(last) else last)
    if asked := _order(_ASKS_FOR_LABEL, own):
        return bool(quoted or _DICTATES_FORM.search(own) or _FOR_THIS_CHAT.match(own, asked.end()))
    is_for_a_program = quoted or "json" in own or "per line" in own
    return bool(is_for_a_program and _order(_ASKS_FOR_SUGGESTIONS, own))


def _order(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first match, unless its sentence is one that a person would write."""
    found = pattern.search(text)
    if not found:
        return None
    rest = _SENTENCE_END.split(text[found.end() :], maxsplit=1)[0]
    return None if _IS_PERSONS.search(found[0] + rest) else found


def _is_whole_job(system: str) -> bool:
    """An assistant that is to answer, and also to suggest a title, is not making a side call."""
    if len(system) > _LONGEST_SYSTEM:
        return False
    if _KNOWN.match(system):
        return True
    opening = system[:_OPENING].lower()
    if not any(map(opening.__contains__, _HINTS)):
        return False
    job = opening if "json" in system.lower() else opening.partition(". ")[0]
    asked = _order(_ASKS_FOR_LABEL, opening) or _order(_ASKS_FOR_SUGGESTIONS, job)
    if not (asked and _A_WHOLE_JOB.search(asked[0]) and _ABOUT_THE_CHAT.search(opening)):
        return False
    sentence_end = opening.find(".", asked.end())
    return not _BESIDE_AN_ANSWER.search(opening[:sentence_end])
