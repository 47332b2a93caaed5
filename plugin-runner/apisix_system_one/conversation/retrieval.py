"""Finds the question in a retrieval (RAG) template: instructions, passages and a question.

Operators write their own templates, so this goes by the parts that such templates share. People
write "Context:" and "Question:" too, so the less a text shows of a template, the more is asked of
its question.
"""

from __future__ import annotations

import re
from itertools import chain

from .follow_up import is_follow_up
from .tags import set_apart, tag_pattern, without
from .text import cut

_HEAD = 600  # characters in which a template says what it is
_TAIL = 4000  # characters at an end of a text in which its question is looked for
_LONG_PREAMBLE = 300  # characters before the passages that no person types each time
_SHORTEST_PASSAGES = 100  # characters, for passages that are in no tag
_INSTRUCTION = 50  # characters that a short instruction takes
_SHORTEST_QUESTION = 12  # characters, for one that must stand alone
_LONGEST_QUESTION = 500  # characters, for a question that is known only by standing last

_PASSAGES = tag_pattern(
    r"contexts?|documents?|docs|sources|passages?|excerpts?|snippets?|chunks?|references|files"
    r"|search_results?|knowledge(?:_base)?|retrieved_\w+|source(?= \w+=)|(?<=/)source"
)
_TAGGED = tag_pattern("question|query|user_message|user_input")
_ENGLISH = (
    *("context", "passages", "excerpts", "extracts", "snippets", "search results", "sources"),
    *("retrieved text", "document", "notes", "information", "knowledge", "references"),
    "material",
)
_OTHER = (
    *("kontext", "dokument", "contexto", "contexte", "contesto", "documento", "documenti"),
    *("контекст", "документ", "上下文", "参考", "已知信息", "资料", "コンテキスト"),
)
_NAMES = (*_ENGLISH, *_OTHER)
_FROM_PASSAGES = re.compile(
    r"\b(?:use|using|from|based (?:\w+ )?on|given|according to|refer to|rely on|the(?= following)"
    r"|(?:here|below) (?:is|are))"
    rf" (?:[\w-]++ ){{0,5}}?(?:{'|'.join(_ENGLISH)})"
    rf"|\b(?:{'|'.join(_ENGLISH)})s? (?:is |are )?below|(?:{'|'.join(_OTHER)})"
)
_ASKS_TO_ANSWER = re.compile(
    r"\b(?:answer|respond\b|reply|cite\b|question|help (?:you|the user)|(?:your|a) response)"
    r"|respond[ae]|antwort|répond|rispond|ответь|отвеч|回答|答え"
)
_LABEL = re.compile(
    rf"^[#*\[ ]*+(?:\w++ ){{0,2}}?(?:{'|'.join(_NAMES)})s?[*\]]*+(?:[:：]|\r?$)", re.MULTILINE
)
_FIRST_PERSON = re.compile(r"\bi\b(?! don't know| do not know)|\bmy\b(?! que)")
_QUESTION = re.compile(
    r"\n[ \t#*\[]{0,12}(?:(?:(?:user(?:'s)?|my|the|original) )?"
    r"(?:question|query|frage|pregunta|pergunta|domanda|вопрос|(?:用户)?问题|質問|질문)"
    r"|user(?:'s)? (?:request|message|input|prompt)|(?:user|human|q)(?=:))"
    r"(?: is)?[ *\]]{0,3}(?:[:：]\**|(?=\r?\n))",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"\banswer (?:this|the following|the|my)(?: question| query)?:", re.IGNORECASE
)
_AFTER_QUESTION = re.compile(
    r"\n[ \t#*]{0,12}(?:(?:\w{1,12} )?(?:answer|response|context|antwort|respuesta|resposta|réponse"
    r"|risposta|ответ|回答|답변|assistant)[ *]{0,3}(?:[:：]|\r?\n|\Z)|={3}|\[/|a:\s*+\Z)",
    re.IGNORECASE,
)
_CUE = re.compile(r"[#* ]*+(?:\w++ )?(?i:answer|response)[:* ]*+")
_NUMBERED = re.compile(r"\w++ \d++[:.]")
_RULER = re.compile(r"[-=_*\s]*+")


def question_in(text: str) -> str:
    """The whole text, if it is no such template."""
    if "</" in text and (passages := set_apart(text, _PASSAGES)):
        before, after = text[: passages[0].start].strip(), text[passages[-1].end :].strip()
        rest = without(text, passages).strip()
        if question := _marked(rest):
            return question
        if after.startswith("<instructions>"):
            after = after.partition("</instructions>")[2].strip()
            rest = f"{before}\n{after}".strip()
        if after.startswith(("<", "```")):  # the blocks are part of some XML that was pasted
            return text
        return _after_passages(before, after) or rest or text
    head = text[:_HEAD].lower()
    if not _names_passages(head):
        return text
    if instruction := _instruction(head):
        return _marked(text) or _unmarked(text, instruction.start()) or text
    label = _LABEL.search(head)
    if not label or _FIRST_PERSON.search(head, 0, label.end() + _SHORTEST_PASSAGES):
        return text
    question = _marked(text) or ("" if label.start() else _last(text))
    has_passages = len(text) - label.end() - len(question) >= _SHORTEST_PASSAGES
    return question if has_passages and stands_alone(question) else text


def stands_alone(text: str) -> bool:
    """Unlike "Thanks!" or "Why is this wrong?", which need what stood before them."""
    return len(text) >= _SHORTEST_QUESTION and not is_follow_up(text)


def _names_passages(text: str) -> bool:
    return any(map(text.__contains__, _NAMES))


def _instruction(head: str) -> re.Match[str] | None:
    """Where the text says to answer from its passages, unless a person is speaking."""
    found = _FROM_PASSAGES.search(head)
    if not found or _FIRST_PERSON.search(head, 0, found.end()):
        return None
    line = head[: found.start()].rpartition("\n")[2] + head[found.start() :].partition("\n")[0]
    is_order = _ASKS_TO_ANSWER.search(line) or "answer the" in head
    return found if is_order and "?" not in line else None


def _after_passages(before: str, after: str) -> str:
    """What follows tagged passages, if what stands before them is the template's own."""
    more_instructions, _, last = after.rpartition("\n\n")
    if _instruction(more_instructions[:_HEAD].lower()):
        return last
    head = before[:_HEAD].lower()
    if _instruction(head):
        return after
    may_be = len(before) > _LONG_PREAMBLE or _names_passages(head) or _ASKS_TO_ANSWER.search(head)
    return after if may_be and not _FIRST_PERSON.search(head) and stands_alone(after) else ""


def _marked(text: str) -> str:
    """The question, if a tag or a label such as "Question:" points it out."""
    if tagged := set_apart(text, _TAGGED):
        return text[tagged[-1].inside].strip()
    text = f"\n{cut(text, 2 * _TAIL)}"
    labels = chain(_QUESTION.finditer(text), _LEAD_IN.finditer(text))
    start = max((label.end() for label in labels), default=0)
    if not start:
        return ""
    end = _AFTER_QUESTION.search(text, start)
    return text[start : end.start() if end else None].strip()


def _unmarked(text: str, instruction: int) -> str:
    """The question stands last, or else in a paragraph before the instruction."""
    first = text[:instruction].rpartition("\n\n")[0].strip()
    last = _last(text[len(first) :].lstrip())
    if last and len(text) - instruction - len(last) > _SHORTEST_PASSAGES + _INSTRUCTION:
        return last if "answer" in text[:_HEAD].lower() or stands_alone(last) else ""
    is_question = not (last or first.startswith(("#", "You ")) or _LABEL.match(first.lower()))
    return first if is_question else ""


def _last(text: str) -> str:
    """The last paragraph, or else the last line, if it is unlike the passages before it."""
    lines = text.partition("\n")[2][-_TAIL:].splitlines()
    while lines and (_RULER.fullmatch(lines[-1]) or _CUE.fullmatch(lines[-1])):
        lines.pop()
    if len(lines) < 2:
        return ""
    breaks = (at for at in range(len(lines) - 1, 0, -1) if _RULER.fullmatch(lines[at - 1]))
    start = next(breaks, 0)
    if not any(lines[:start]):
        start = len(lines) - 1
    last = "\n".join(lines[start:]).strip()
    if len(last) > _LONGEST_QUESTION or not last[:1].isalpha() or _NUMBERED.match(last):
        return ""
    return last if last.endswith("?") or len(last) < sum(map(len, lines[:start])) else ""
