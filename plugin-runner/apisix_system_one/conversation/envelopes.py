"""Takes a user's words out of what a client put around them, by the table in `clients.py`."""

from __future__ import annotations

import re
from itertools import dropwhile
from typing import TYPE_CHECKING

from .clients import CLIENTS, any_of, of_all
from .retrieval import question_in, stands_alone
from .tags import blocks_in, set_apart, tag_pattern, without, without_tags

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .messages import Event, Messages
    from .tags import Block

_BLOCKS = tag_pattern(any_of("blocks"))
_WORDS = tag_pattern(any_of("words"))
_QUERY = tag_pattern("user_query|user_question|userRequest")
_OWN_BLOCKS = [re.compile("|".join(client.blocks)) for client in CLIENTS if client.words]
_NOTE = re.compile(f"{any_of('notes')}|{any_of('preambles')}")
_PREAMBLE = re.compile(any_of("preambles"))
_FILES_LINE = re.compile(r"[#|>]|[-*+] |\d+[.)] ")  # of Markdown, as a question seldom begins
_RESULT = re.compile(any_of("results"))
_ANSWER = re.compile(rf"{any_of('answers')}(?=<{any_of('words')}>)")
_HEADER = re.compile(
    rf"\s*+(?:{any_of('headers')}|(?P<fence>{any_of('fences')}|(?P<paste>{any_of('pastes')})))"
)
_WORKSPACE = re.compile(
    r"(?i)\b(?:cwd|working dir|workspace|sandbox|platform:|shell[:>]|os(?: version)?:|skill\.md)"
)
_SPEAKER = re.compile(r"\bI\b|\b[Mm]y\b|\?")
_FENCE = re.compile(r"\n```+([^\n`]?)")
_BEFORE, _AFTER = of_all("before"), of_all("after")
_EXAMPLES_END, _AGENT = of_all("examples_end"), of_all("agent")
# How an assistant's message ends that calls a tool in text.
_TEXT_CALL = re.compile(r"(?:</(?:tool_call|tool_use|function_calls?)>|\nAction Input:[^\n]*+)\Z")
# These endings are less sure, so the next message must look like output too.
_XML_CALL = re.compile(r"</(?:read|write|list|search|execute|run|use|apply|replace)_\w++>\Z")
_ACTION = re.compile(r"(?m:^Action\b)|```\Z")
_MOST_EXAMPLES = 8
_MOST_HEADERS = 200
_LONGEST_REMARK = 500  # characters after a pasted block that are looked at


def unwrapped(parts: Sequence[str], reply: str | None, ignore_tags: Sequence[str]) -> str | None:
    """The human's words in a user message, which may be none. None if it is a tool's output.

    `reply` is what the assistant said before it, and None for a conversation's first message.
    """
    text = "\n".join([part for part in map(str.strip, parts) if not _NOTE.match(part)])
    if reply is not None and (_RESULT.match(text) or _answers_a_call(text, reply)):
        return _answer_in(text)
    if "</" in text:
        blocks = _clients_blocks(text)
        text = without_tags(without(text, blocks), ignore_tags).strip()
        if reply is not None and _RESULT.match(text):
            return _answer_in(text)
        text = _tagged_words(text, blocks) or text
    if "\n" in text or text.startswith(("[", "<")):
        text = question_in(_between_marks(_without_headers(text)))
    return text


def after_preamble(parts: Sequence[str], ignore_tags: Sequence[str]) -> str:
    """The last paragraph of a file of instructions, where a client has added the user's words."""
    for part in map(str.strip, reversed(parts)):
        if opening := _PREAMBLE.match(part):
            text = unwrapped([part[opening.end() :]], None, ignore_tags) or ""
            # Pasted code belongs to the words before it.
            end = text.rfind("\n```", 0, -3) if text.endswith("\n```") else len(text)
            head = text[: max(end, 0)].rstrip()
            paragraph = head.rpartition("\n\n")[2]
            words = "\n".join(dropwhile(_FILES_LINE.match, paragraph.split("\n")))
            return words and words + text[len(head) :]
    return ""


def examples_in(events: Sequence[Event]) -> int:
    """How many of the first events are a client's made-up examples."""
    for place, event in enumerate(events[:_MOST_EXAMPLES]):
        if event.text.startswith(_EXAMPLES_END):
            return place
    return 0


def shows_an_agent(messages: Messages) -> bool:
    for text in (*messages.system, messages.events[-1].text if messages.events else ""):
        if "\n" in text and any(map(text.__contains__, _AGENT)):
            return True
    return False


def _answers_a_call(text: str, reply: str) -> bool:
    end = reply[-2000:].rstrip()
    if text.startswith(("Observation:", "OBSERVATION:")) and _ACTION.search(end):
        return True
    if end.endswith(">") and _XML_CALL.search(end) and not _WORDS.search(text):
        return True
    return bool(_TEXT_CALL.search(end))


def _clients_blocks(text: str) -> list[Block]:
    blocks = set_apart(text, _BLOCKS)
    if all(block.name.isalpha() for block in blocks) and not _QUERY.search(text):
        return [block for block in blocks if _describes_a_workspace(text, block)]
    return blocks


def _describes_a_workspace(text: str, block: Block) -> bool:
    inside = text[block.inside]
    return (block.name.startswith("env") and "</" not in inside) or bool(_WORKSPACE.search(inside))


def _answer_in(output: str) -> str | None:
    """Some agents ask their user through a tool, so that the answer comes as its output."""
    asked = _ANSWER.search(output)
    blocks = blocks_in(rest := output[asked.end() :], _WORDS) if asked else []
    return rest[blocks[0].inside] if blocks else None


def _tagged_words(text: str, removed: list[Block]) -> str:
    at_end = [block for block in blocks_in(text, _QUERY) if block.end == len(text)]
    tagged = at_end or set_apart(text, _QUERY) or set_apart(text, _WORDS)
    if not tagged:
        return ""
    last = tagged[-1]
    # People use tags such as <task> too, and then the text around them is theirs as well.
    is_clients = (
        (_QUERY.match(text, last.start) and (removed or not _is_persons(without(text, [last]))))
        or (last.start, last.end) == (0, len(text))
        or any(own.fullmatch(block.name) for own in _OWN_BLOCKS for block in removed)
    )
    return text[last.inside].strip() if is_clients else ""


def _is_persons(around: str) -> bool:
    return "</" not in around and "context" not in around and bool(_SPEAKER.search(around))


def _without_headers(text: str) -> str:
    position = 0
    for _ in range(_MOST_HEADERS):
        header = _HEADER.match(text, position)
        end = header and (_fence_end(text, header.end()) if header["fence"] else header.end())
        if not end:
            break
        # A fenced block with nothing after it is what the user wants to have read.
        if end == len(text) and header and header["fence"] and not position:
            break
        if header and header["paste"] and _leans_on_paste(text[end : end + _LONGEST_REMARK]):
            break
        position = end
    return text[position:]


def _leans_on_paste(after: str) -> bool:
    return not (_HEADER.match(after) or stands_alone(after.strip()))


def _fence_end(text: str, start: int) -> int | None:
    """A fence that names a language opens a block within the block."""
    depth = 1
    for fence in _FENCE.finditer(text, start - 1):
        depth += 1 if fence[1].strip() else -1
        if depth == 0:
            return fence.end()
    return None


def _between_marks(text: str) -> str:
    for mark in _BEFORE:
        text = text.rpartition(mark)[2]
    for mark in _AFTER:
        text = text.partition(mark)[0]
    return text.strip()
