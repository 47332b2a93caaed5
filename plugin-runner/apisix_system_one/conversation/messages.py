"""The bodies of chat completions, Responses and Anthropic messages, as one list of events.

Whatever has an unexpected type is passed over: judging a request is the instance's job.
"""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

from ..route.router_conf import RESPONSES
from .shapes import (
    BOUND,
    FILES,
    IMAGES,
    SEALED,
    SEALED_LISTS,
    SIGNED,
    SIGNED_ID,
    TEXTS,
    TOOL_LISTS,
    TOOL_RESULTS,
    UNSIGNED,
)

_BESIDE_CONTENT = tuple(name for name in SEALED_LISTS if name != "content")
_GEMINIS, _LITELLMS = SIGNED  # two lookups cost less than a loop, for each call of a long history
_HELD = ("item_reference", "compaction", "reasoning")  # items whose id may name state
_DEEPEST = 6  # levels of blocks within blocks; the APIs have four


class Event(Struct, frozen=True, gc=False):
    """Something that came from the client's side: a user's text, or a tool's result."""

    text: str = ""
    tool_call: str | None = None
    """Set for a tool's result, to the call's id if it has one."""


class Messages(Struct):
    events: list[Event] = field(default_factory=list)
    system: list[str] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    """Blocks other than images whose bytes are not text."""
    sealed: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """Blocks with a field that only its issuer can read, and that field's name."""
    seals: dict[int, str] = field(default_factory=dict)
    """The last sealed value that can be left out, by the number of events that came before it."""
    replies: dict[int, str] = field(default_factory=dict)
    """The assistant's last words, by the number of events that came before them."""
    parts: dict[int, list[str]] = field(default_factory=dict)
    """The parts of each text that came in several, by its place in `events`."""
    state_ids: list[str] = field(default_factory=list)
    """The ids of items that an instance holds or sealed, oldest first."""
    has_tools: bool = False
    is_bound: bool = False
    has_hidden_history: bool = False


def read_messages(body: dict[str, Any], protocol: str) -> Messages:
    found = Messages()
    responses = protocol == RESPONSES
    if system := body.get("instructions" if responses else "system"):
        found.system += _texts(system, found)
    items = body.get("input" if responses else "messages")
    if responses and isinstance(items, str):
        found.events.append(Event(items))
    elif isinstance(items, list):
        for item in items:
            if not isinstance(item, dict):
                continue
            if item.get("role") is None or item.get("type") in TOOL_LISTS:
                _read_item(item, found)
            else:
                _read_message(item, found)
    if responses and isinstance(prompt := body.get("prompt"), dict):
        variables = prompt.get("variables")
        _note_blocks([*variables.values()] if isinstance(variables, dict) else [], found)
    return found


def _read_message(message: dict[str, Any], found: Messages) -> None:
    role, content = message["role"], message.get("content")
    if role in ("tool", "function"):
        call = message.get("tool_call_id")
        found.is_bound |= isinstance(call, str) and SIGNED_ID in call
        _tool_result(call, content, found)
        return
    if role == "assistant":
        _read_reply(message, found)
        return
    media = len(found.images) + len(found.files)
    texts = _texts(content, found)
    if role == "user" and texts:
        if len(found.images) + len(found.files) > media and _awaits_assistant(found):
            # A tool message cannot hold an image, so clients send it next, with a caption.
            found.events.append(Event(tool_call=""))
            return
        if len(texts) > 1:
            found.parts[len(found.events)] = texts
        found.events.append(Event("\n".join(texts)))
    elif role in ("system", "developer"):
        found.system += texts


def _read_reply(message: dict[str, Any], found: Messages) -> None:
    content = message.get("content") or ""
    _reply(content if isinstance(content, str) else "\n".join(_texts(content, found)), found)
    for name in _BESIDE_CONTENT:
        if name in message:
            _note_blocks(message[name], found)
    if _GEMINIS in message or _LITELLMS in message:
        _note_signed(message, found)
    if isinstance(calls := message.get("tool_calls"), list):
        for call in calls:
            if isinstance(call, dict) and (_GEMINIS in call or _LITELLMS in call):
                _note_signed(call, found)
    if message.get("audio"):  # the id of a spoken answer that the provider keeps
        found.is_bound = found.has_hidden_history = True


def _note_signed(holder: dict[str, Any], found: Messages) -> None:
    for name in SIGNED:
        if seal := signature_in(holder.get(name), name):
            found.seals[len(found.events)] = seal


def signature_in(field: Any, name: str) -> str:
    """The sealed value in one of the fields of SIGNED, if it has one."""
    for path in SIGNED[name]:
        value = field
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
            value = value[-1] if value and isinstance(value, list) else value
        if value and isinstance(value, str) and value != UNSIGNED:
            return value
    return ""


def _awaits_assistant(found: Messages) -> bool:
    """Whether a tool has answered, and the assistant has not spoken since."""
    events = found.events
    return bool(events) and events[-1].tool_call is not None and len(events) not in found.replies


def _read_item(item: dict[str, Any], found: Messages) -> None:
    """An item of the Responses API that is no message."""
    name = item.get("id")
    kind = item.get("type") or ("item_reference" if name else "")
    if not isinstance(kind, str):
        return
    if kind in TOOL_LISTS and item.get("tools"):
        found.has_tools = True
    if kind.endswith(TOOL_RESULTS) and item.get("execution") != "server":
        call = item.get("call_id") or item.get("approval_request_id") or name
        _tool_result(call, item.get("output"), found)
        return
    if kind in _HELD or kind.endswith(("_call", "_approval_request")):
        _reply("", found)
    if kind == "item_reference":
        found.is_bound = found.has_hidden_history = True
    if kind in _HELD and name and isinstance(name, str):
        found.state_ids.append(name)
        if kind == "reasoning" and not (item.get("encrypted_content") or item.get("content")):
            found.is_bound = True  # the provider has stored the reasoning under this id
    _note_block(item, found)


def _reply(text: str, found: Messages) -> None:
    if text or len(found.events) not in found.replies:
        found.replies[len(found.events)] = text


def _texts(content: Any, found: Messages) -> list[str]:
    """The text of a message's content. Its media and tool results go to `found`."""
    if isinstance(content, str):
        return [content]
    texts = []
    for block in _blocks(content):
        kind, text = block.get("type", "text"), block.get("text")
        if kind in TEXTS and isinstance(text, str):
            texts.append(text)
        elif kind == "tool_result":
            _tool_result(block.get("tool_use_id"), block.get("content"), found)
        else:
            _note_block(block, found)
    return texts


def _tool_result(call: Any, content: Any, found: Messages) -> None:
    found.events.append(Event(tool_call=call if isinstance(call, str) else ""))
    if not isinstance(content, str):
        _note_blocks(content, found)


def _note_blocks(content: Any, found: Messages, depth: int = 0) -> None:
    if depth < _DEEPEST:
        for block in _blocks(content):
            _note_block(block, found, depth)


def _note_block(block: dict[str, Any], found: Messages, depth: int = 0) -> None:
    kind, source = block.get("type"), block.get("source")
    if not isinstance(kind, str):
        # The frames and the sound that a client read from a video have no type.
        found.images += _blocks(block.get("frames"))
        found.files += _blocks(block.get("audio"))
    elif kind in IMAGES:
        found.images.append(block)
    elif isinstance(source, dict) and source.get("type") in ("text", "content"):
        _note_blocks(source.get("content"), found, depth + 1)
    elif kind in FILES or block.get("file_type") in ("image", "pdf"):
        found.files.append(block)
    elif kind in SEALED:
        if _note_sealed(block, SEALED[kind], found):
            found.seals[len(found.events)] = block[SEALED[kind]]
    elif kind in BOUND:
        for name in BOUND[kind]:
            found.is_bound |= _note_sealed(block, name, found)
        found.has_hidden_history |= kind == "compaction"
        _note_blocks(block.get("tool_changes"), found, depth + 1)
    elif kind in ("tool_addition", "mcp_tool_listing"):
        found.has_tools = True
    else:
        _note_blocks(block.get("content") or block.get("outputs"), found, depth + 1)


def _note_sealed(block: dict[str, Any], name: str, found: Messages) -> bool:
    value = block.get(name)
    if is_sealed := isinstance(value, str) and value != "":
        found.sealed.append((block, name))
    return is_sealed


def _blocks(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [content] if isinstance(content, dict) else []
