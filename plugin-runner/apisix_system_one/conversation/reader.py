"""What routing needs to know of a request: the text to rank, its needs, and whose turn it is."""

from __future__ import annotations

import re
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

import orjson
from msgspec import Struct

from ..plan import MAX_SESSION_CHARS
from ..route.router_conf import CHAT, MESSAGES, RESPONSES
from .envelopes import shows_an_agent
from .everything import all_text, overridden
from .follow_up import context_for, is_follow_up, is_greeting, may_be_follow_up
from .messages import Messages, read_messages
from .payloads import drop_payloads
from .shapes import ALLOWANCES, ANSWER_COUNTS
from .side_calls import is_side_call
from .text import cut, human_text
from .tokens import ASSUMED_OUTPUT_TOKENS, estimate_tokens
from .turns import MARK, Turn, Turns

if TYPE_CHECKING:
    from ..plan import Request
    from ..route.options import Options

NO_NAME = "\0"  # stands for a `model` that is no string, and so names no instance

_BREAK = "\n\n"
_OFFER = 300  # characters at the end of an answer that `include_assistant` ranks
_SEAL = 32  # characters at the end of a sealed value that identify it
_STATE_IDS = 4
_MOST = 2**53  # where a count is capped, so that it stays exact in any JSON

_TOOL_FIELDS = ("tools", "functions", "mcp_servers")
_OWN = {  # each API's own allowances
    CHAT: ("max_tokens", "max_completion_tokens"),
    RESPONSES: ("max_output_tokens",),
    MESSAGES: ("max_tokens",),
}
_RARE_FIELDS = frozenset(
    ("prompt_cache_key", "metadata", "previous_response_id", "conversation", "thread", "container")
).union(ALLOWANCES, ANSWER_COUNTS)
_SESSION = re.compile(r'(?:_session_|"session_id": ?")([\w-]{1,128})')


class UnreadableBody(ValueError):
    """The body is not a JSON object. The message does not quote it."""


class Conversation(Struct):
    text: str = ""
    """What is ranked. Empty when nothing human is left."""
    opening: str = ""
    """The same for every request of one conversation."""
    turn: str = ""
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
    everything: bytes = b""
    """All decoded text of the whole request, in UTF-8. Empty unless a rule has `text`."""
    with_context: str = ""
    """For a local ranker, what to rank if `text` alone says little. Empty if nothing would help."""
    earlier_turn: str = ""
    """What `turn` was during the human turn before this one. Empty in the first turn."""
    earlier_tool_call: str | None = None
    """What `tool_call` was at the end of that turn."""
    subject: str = ""
    """Stands for the first human turn that is more than a greeting. Empty until there is one.

    A first request that no affinity applies to is not checked for a greeting.
    """
    session: str = ""
    """The client's own name for the session, from a header or else from the body."""
    is_agent: bool = False
    """It has tools, or comes from an agent that describes its tools in text."""
    is_side_call: bool = False
    """It is a client's own request for a title, tags or suggestions."""
    seal: str = ""
    """The last 32 characters of the last sealed value whose block can be left out."""
    earlier_seal: str = ""
    """The same for the blocks before this human turn."""
    state_ids: tuple[str, ...] = ()
    """Up to four ids of state that one instance holds or sealed, the most telling first."""
    is_bound: bool = False
    """It names state that cannot be left out, such as a container or a compacted history."""
    has_hidden_history: bool = False
    """Some of its text is at the provider, as with `previous_response_id` or `item_reference`."""

    def __repr__(self) -> str:
        return "Conversation(...)"  # a prompt must reach no log


def read_conversation(request: Request, options: Options, *, count_tokens: bool) -> Conversation:
    body = _parse(request.body)
    messages = read_messages(body, request.protocol)
    has_tools = messages.has_tools or any(map(body.get, _TOOL_FIELDS))
    conversation = Conversation(
        model=model_in(body),
        has_images=bool(messages.images),
        has_tools=has_tools,
        is_agent=has_tools,
        session=request.session,
    )
    if not _RARE_FIELDS.isdisjoint(body):
        _read_fields(body, request.protocol, conversation)
    if messages.seals or messages.state_ids or messages.is_bound or messages.has_hidden_history:
        _read_state(messages, conversation)
    _read_turns(messages, Turns(messages, options, request.inserted), options, conversation)

    searches = bool(options.rules) and any(rule.when.text for rule in options.rules)
    if count_tokens or searches:
        lost = overridden(request.body, _compact(body, b"")) if searches else []
        media = len(messages.images) + len(messages.files)
        sealed = drop_payloads(messages) if media or messages.sealed else 0
        if count_tokens:
            text = _compact(body, request.body)
            conversation.input_tokens = estimate_tokens(text, media, request.omitted, sealed)
        if searches:
            conversation.everything = all_text(body, *lost)
    return conversation


def model_in(body: dict[str, Any]) -> str | None:
    model = body.get("model", "")
    return (model or None) if isinstance(model, str) else NO_NAME


def _parse(raw: bytes) -> dict[str, Any]:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise UnreadableBody(f"The request body is not valid JSON: {error.msg}.") from None
    if not isinstance(body, dict):
        raise UnreadableBody("The request body must be a JSON object.")
    return body


def _read_fields(body: dict[str, Any], protocol: str, conversation: Conversation) -> None:
    conversation.max_tokens = _allowance(body, protocol)
    conversation.answers = _largest(body, ANSWER_COUNTS) or 1
    conversation.session = conversation.session or _session(body)
    conversation.previous_response = _string(body.get("previous_response_id"))
    held = _id(body.get("conversation"), "id") or _id(body.get("thread"), "previous_message_id")
    conversation.state_ids = tuple(filter(None, (held, _id(body.get("container"), "id"))))
    conversation.is_bound = bool(conversation.state_ids)
    conversation.has_hidden_history = bool(held or conversation.previous_response)


def _allowance(body: dict[str, Any], protocol: str) -> int | None:
    """An instance reads whichever of these fields it knows, so the largest counts.

    It may know none of another API's, and may read -1 as no limit. A small number then limits
    nothing, and must not make the request look cheaper than one without an allowance.
    """
    given = {name: _count(body[name]) for name in ALLOWANCES if body.get(name) is not None}
    largest = max(given.values(), default=0)
    binds = all(given.values()) and not given.keys().isdisjoint(_OWN.get(protocol, ALLOWANCES))
    return (largest or None) if binds or largest >= ASSUMED_OUTPUT_TOKENS else None


def _session(body: dict[str, Any]) -> str:
    """Claude Code's `user_id` is JSON with a `session_id`, or ends in `_session_ID`."""
    if key := _string(body.get("prompt_cache_key")):
        return key[:MAX_SESSION_CHARS]
    user = _id(body.get("metadata"), "user_id")
    match = _SESSION.search(user) if user else None
    return match[1] if match else ""


def _read_state(messages: Messages, conversation: Conversation) -> None:
    conversation.seal = _last_seal(messages, len(messages.events))
    newest = reversed(messages.state_ids)
    conversation.state_ids = (*conversation.state_ids, *newest)[:_STATE_IDS]
    conversation.is_bound |= messages.is_bound
    conversation.has_hidden_history |= messages.has_hidden_history


def _last_seal(messages: Messages, end: int) -> str:
    seals = (seal for place, seal in reversed(messages.seals.items()) if place <= end)
    return next(seals, "")[-_SEAL:]


def _read_turns(
    messages: Messages, turns: Turns, options: Options, conversation: Conversation
) -> None:
    turn = turns.at(len(messages.events))
    conversation.tool_call = turn.tool_call
    if turn.text or conversation.previous_response is None:
        conversation.turn = turns.name(turn)
    if not conversation.is_agent:
        conversation.is_agent = turn.tool_call is not None or shows_an_agent(messages)
    if not turn.text:
        return
    if turn.tool_call is None:
        conversation.is_side_call = is_side_call(turns.parts(turn.place)[-1], messages.system)
    conversation.opening = cut(next(turns.forwards()) if turn.place else turn.text, MARK)
    if turn.place or conversation.is_agent or options.affinity == "conversation":
        subjects = filterfalse(is_greeting, turns.forwards())
        conversation.subject = cut(next(subjects, ""), MARK)
    else:
        conversation.subject = conversation.opening
    if turn.place:
        conversation.earlier_seal = _last_seal(messages, turn.place)
        if answered := turns.before(turn):
            conversation.earlier_turn = turns.name(answered)
            conversation.earlier_tool_call = answered.tool_call
    _choose_text(messages, turns, turn, options, conversation)


def _choose_text(
    messages: Messages, turns: Turns, turn: Turn, options: Options, conversation: Conversation
) -> None:
    limit = options.max_prompt_chars
    system = human_text("\n".join(messages.system), (), limit) if options.include_system else ""
    conversation.text = _fit([system, turn.text], limit) if system else turn.text
    offer = _offer(messages, turn, limit) if options.include_assistant else ""
    if not (turn.place or offer) or not may_be_follow_up(turn.text):
        return
    earlier = turns.backwards(turn.place)
    previous = next(earlier, "")
    context = context_for(previous, earlier) if previous else []
    if not (context or offer):
        return
    whole = _fit([*filter(None, (system, *context, offer, turn.text))], limit)
    if is_follow_up(turn.text):
        conversation.text = whole
    else:
        conversation.with_context = whole


def _offer(messages: Messages, turn: Turn, limit: int) -> str:
    """The end of what the assistant said last, where it says what it could do next."""
    replies = (text for place, text in reversed(messages.replies.items()) if place <= turn.place)
    return human_text(next(replies, "").rstrip()[-_OFFER:], (), limit)


def _fit(parts: list[str], limit: int) -> str:
    """Join the parts within `limit`. Short ones stay whole, and long ones share what is left."""
    room = limit - len(_BREAK) * (len(parts) - 1)
    shortest_first = sorted(range(len(parts)), key=lambda index: len(parts[index]))
    for done, index in enumerate(shortest_first):
        parts[index] = cut(parts[index], room // (len(parts) - done))
        room -= len(parts[index])
    return _BREAK.join(parts)


def _compact(body: dict[str, Any], raw: bytes) -> bytes:
    """The same bytes however the client escaped or indented its JSON."""
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:  # orjson reads deeper nesting than it writes
        return raw


def _string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _id(value: Any, name: str) -> str | None:
    """An id that is given bare, or as a field of an object."""
    return _string(value.get(name) if isinstance(value, dict) else value)


def _largest(body: dict[str, Any], names: tuple[str, ...]) -> int | None:
    return max((_count(body[name]) for name in names if name in body), default=0) or None


def _count(value: Any) -> int:
    """Some servers take a number in quotes, so it must not count as none."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return 0
    return int(min(number, _MOST)) if number >= 1 and value is not True else 0
