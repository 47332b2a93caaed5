"""What routing needs to know of a request: the text to rank, its needs, and whose turn it is."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import orjson

from .follow_up import changes_subject, is_follow_up
from .messages import Messages, read_messages
from .text import cut, human_text
from .tokens import estimate_tokens

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..plan import Request
    from ..route.options import Options
    from .messages import Event

_BREAK = "\n\n"
_LOOK_BACK = 20  # turns searched for the question that a run of follow-ups is about
_GLIMPSE = 160  # characters of a turn that is only background
_MARK = 200  # characters that identify a turn; its ends survive a gateway's cut


class UnreadableBody(ValueError):
    """The body is not a JSON object. The message does not quote it."""


@dataclass(slots=True)
class Conversation:
    text: str = field(default="", repr=False)
    """What is ranked. Empty when nothing human is left."""
    opening: str = field(default="", repr=False)
    """The same for every request of one conversation."""
    turn: str = field(default="", repr=False)
    """The same for every request from one human turn to the next."""
    tool_call: str | None = None
    """If tools have answered since the last human turn, the id of the first call."""
    previous_response: str | None = None
    model: str | None = None
    has_images: bool = False
    has_tools: bool = False
    max_tokens: int | None = None
    input_tokens: int = 0
    """An estimate that errs high; 0 unless it was asked for."""
    answers: int = 1
    """How many answers the request asks for, as `n` does. Each may use all of `max_tokens`."""
    everything: bytes = field(default=b"", repr=False)
    """All decoded text of the whole request, in UTF-8. Empty unless a rule has `text`."""
    with_context: str = field(default="", repr=False)
    """For a local ranker, what to rank if `text` alone says little. Empty if nothing would help."""
    earlier_turn: str = field(default="", repr=False)
    """What `turn` was during the human turn before this one. Empty in the first turn."""
    earlier_tool_call: str | None = None
    """What `tool_call` was at the end of that turn."""
    subject: str = field(default="", repr=False)
    """Stands for the first human turn that is more than a greeting. Empty until there is one."""
    session: str = field(default="", repr=False)
    """The client's own name for the session, from a header or else from the body."""
    is_agent: bool = False
    """It has tools, or comes from an agent that describes its tools in text."""
    is_side_call: bool = False
    """It is a client's own request for a title, tags or suggestions."""
    seal: str = ""
    """The last 32 characters of the last sealed value whose block can be left out."""
    state_ids: tuple[str, ...] = ()
    """Up to four ids of state that one instance holds or sealed, the most telling first."""
    is_bound: bool = False
    """It names state that cannot be left out, such as a container or a compacted history."""
    has_hidden_history: bool = False
    """Some of its text is at the provider, as with `previous_response_id` or `item_reference`."""


def read_conversation(request: Request, options: Options, *, count_tokens: bool) -> Conversation:
    body = _parse(request.body)
    messages = read_messages(body, request.protocol)
    allowances = ("max_completion_tokens", "max_output_tokens", "max_tokens")
    conversation = Conversation(
        previous_response=_string(body.get("previous_response_id")),
        model=_string(body.get("model")),
        has_images=bool(messages.images),
        has_tools=bool(body.get("tools") or body.get("functions")),
        max_tokens=next(filter(None, (_count(body.get(name)) for name in allowances)), None),
    )
    _read_turns(messages, options, conversation)
    if count_tokens:
        conversation.input_tokens = _count_tokens(request, body, messages)
    return conversation


def _parse(raw: bytes) -> dict[str, Any]:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise UnreadableBody(f"The request body is not valid JSON: {error.msg}.") from None
    if not isinstance(body, dict):
        raise UnreadableBody("The request body must be a JSON object.")
    return body


def _read_turns(messages: Messages, options: Options, conversation: Conversation) -> None:
    backwards = reversed(messages.events)
    latest = ""
    for event in backwards:
        if event.tool_call is not None:
            conversation.tool_call = event.tool_call
        elif latest := human_text(event.text, options.ignore_tags, options.max_prompt_chars):
            break
    if not latest:
        if conversation.previous_response is None:
            conversation.turn = _wordless_turn(messages)
        return
    earlier = _human_turns(backwards, options)
    previous = next(earlier, "")
    first = next(_human_turns(messages.events, options)) if previous else latest
    conversation.opening = cut(first, _MARK)
    conversation.turn = "\0".join((conversation.opening, cut(previous, _MARK), cut(latest, _MARK)))

    context = _context(previous, earlier) if previous and is_follow_up(latest) else []
    if options.include_system:
        system = human_text("\n".join(messages.system), (), options.max_prompt_chars)
        context = [system, *context] if system else context
    conversation.text = _fit([*context, latest], options.max_prompt_chars)


def _wordless_turn(messages: Messages) -> str:
    """An agent may work from system text or an image alone. Its turn must still stay put."""
    opening = messages.system[:1] + [event.text for event in messages.events[:1] if event.text]
    if not opening and not messages.images:
        return ""
    return "\0".join(("", "wordless", *(cut(text, _MARK) for text in opening)))


def _human_turns(events: Iterable[Event], options: Options) -> Iterator[str]:
    for event in events:
        if text := human_text(event.text, options.ignore_tags, options.max_prompt_chars):
            yield text


def _context(previous: str, earlier: Iterator[str]) -> list[str]:
    """Up to two turns for a follow-up to lean on, oldest first."""
    older = next(earlier, "")
    if not older:
        return [previous]
    if not is_follow_up(previous):
        if changes_subject(previous, older):
            return [previous]
        # The older turn may still be on a subject that the user has left; it must not outweigh,
        # nor fill the window of a small model, which reads little more than a text's start.
        return [cut(older, _GLIMPSE), previous]
    if is_follow_up(older):
        questions = (turn for turn in islice(earlier, _LOOK_BACK) if not is_follow_up(turn))
        older = next(questions, older)
    return [older, previous]


def _fit(parts: list[str], limit: int) -> str:
    """Join the parts within `limit`. Short ones stay whole, and long ones share what is left."""
    if len(parts) == 1:
        return cut(parts[0], limit)
    room = limit - len(_BREAK) * (len(parts) - 1)
    shortest_first = sorted(range(len(parts)), key=lambda index: len(parts[index]))
    for done, index in enumerate(shortest_first):
        parts[index] = cut(parts[index], room // (len(parts) - done))
        room -= len(parts[index])
    return _BREAK.join(parts)


def _count_tokens(request: Request, body: dict[str, Any], messages: Messages) -> int:
    """Count all of the request, tools and system text too. This empties `body`'s media blocks."""
    media = messages.images + messages.files
    for block in media:
        block.clear()
    sealed = sum(len(_string(block.pop(name, None)) or "") for block, name in messages.sealed)
    try:
        text = orjson.dumps(body)  # the same however the client escaped or indented it
    except orjson.JSONEncodeError:  # orjson reads deeper nesting than it writes
        text = request.body
    return estimate_tokens(text, len(media), request.omitted, sealed)


def _string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 1 <= value < 2**64 else None
