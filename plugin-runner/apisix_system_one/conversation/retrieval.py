"""Finds the question in a retrieval (RAG) template: instructions, passages and a question.

Operators write their own templates, so this goes by the parts that such templates share.
"""

from __future__ import annotations

import re

from .tags import set_apart, tag_pattern, without

_HEAD = 600  # characters in which a template says what it is
_LONG_PREAMBLE = 300  # characters before the passages that no person types each time
_LONGEST_QUESTION = 500  # characters, for a question that is known only by standing last

_PASSAGES = tag_pattern(
    r"contexts?|documents?|sources|passages?|search_results?|knowledge(?:_base)?|retrieved_\w+"
    r"|source(?= id=)|(?<=/)source"
)
_TAGGED = tag_pattern("question|query|user_message|user_input")
_PASSAGE_WORDS = (
    *("context", "passages", "excerpts", "snippets", "search results", "sources", "documents"),
    *("kontext", "contesto", "контекст", "上下文", "参考", "已知信息", "コンテキスト"),
)
_ASKS_TO_ANSWER = re.compile(r"answer|respon[dsz]|antwort|répond|rispond|ответь|отвеч|回答|答え")
_QUESTION = re.compile(
    r"\n[ \t#*]{0,12}(?:(?:user(?:'s)?|my|the|original) )?"
    r"(?:question|query|frage|pregunta|pergunta|domanda|вопрос|(?:用户)?问题|質問|질문)"
    r"(?: is)?[ *]{0,3}(?:[:：]\**|(?=\n))",
    re.IGNORECASE,
)
_AFTER_QUESTION = re.compile(
    r"\n[ \t#*]{0,12}(?:(?:\w{1,12} )?(?:answer|response|context|antwort|respuesta|resposta|réponse"
    r"|risposta|ответ|回答|답변)[ *]{0,3}(?:[:：]|\n|\Z)|={3})",
    re.IGNORECASE,
)


def question_in(text: str) -> str:
    """The whole text, if it is no such template."""
    passages = set_apart(text, _PASSAGES) if "</" in text else []
    if passages:
        before, after = text[: passages[0].start].strip(), text[passages[-1].end :].strip()
        rest = without(text, passages).strip()
        is_boilerplate = len(before) > _LONG_PREAMBLE or _names_passages(before.lower())
        if question := _marked(rest):
            return question
        if after.startswith(("<", "```")):  # the blocks are part of some XML that was pasted
            return text
        return (after if is_boilerplate else "") or rest or text
    head = text[:_HEAD].lower()
    if not _names_passages(head):
        return text
    if _ASKS_TO_ANSWER.search(head):
        return _marked(text) or _last_paragraph(text) or text
    labels = (line.strip("#* \r") for line in head.split("\n"))
    has_label = any(label.partition(":")[0] in _PASSAGE_WORDS for label in labels)
    return (_marked(text) if has_label else "") or text


def _names_passages(text: str) -> bool:
    return any(map(text.__contains__, _PASSAGE_WORDS))


def _marked(text: str) -> str:
    """The question, if a tag or a label such as "Question:" points it out."""
    if tagged := set_apart(text, _TAGGED):
        return text[tagged[-1].inside].strip()
    text = f"\n{text}"
    start = max((label.end() for label in _QUESTION.finditer(text)), default=0)
    if not start:
        return ""
    end = _AFTER_QUESTION.search(text, start)
    return text[start : end.start() if end else None].strip()


def _last_paragraph(text: str) -> str:
    first, _, rest = text.partition("\n\n")
    passages, _, last = rest.rpartition("\n\n")
    is_template = _names_passages(first := first[:_HEAD].lower()) and "?" not in first
    is_question = len(last) <= min(_LONGEST_QUESTION, len(passages)) and last[:1].isalpha()
    return last if is_template and is_question and _ASKS_TO_ANSWER.search(first) else ""
