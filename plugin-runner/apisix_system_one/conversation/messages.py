"""The shapes of chat completions, Responses and Anthropic messages, as one list of events.

This is the only file that knows those shapes. Whatever has an unexpected type is passed over:
judging a request is the instance's job.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..route.router_conf import RESPONSES

_TEXT_BLOCKS = ("text", "input_text")
_IMAGE_BLOCKS = ("image_url", "image", "input_image", "computer_screenshot")
_FILE_BLOCKS = (
    *("file", "input_file", "document", "image_generation_call"),
    *("input_audio", "audio_url", "video_url"),
)
_SEALED_FIELDS = {
    "reasoning": "encrypted_content",
    "compaction": "encrypted_content",
    "thinking": "signature",
    "redacted_thinking": "data",
}


class Event(NamedTuple):
    """Something that came from the client's side: a user's text, or a tool's result."""

    text: str = ""
    tool_call: str | None = None
    """Set for a tool's result, to the call's id if it has one."""


@dataclass(slots=True)
class Messages:
    events: list[Event] = field(default_factory=list)
    system: list[str] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    """Blocks other than images whose bytes are not text."""
    sealed: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """Blocks with a field that holds a model's earlier reasoning, encrypted, and its name."""


def read_messages(body: dict[str, Any], protocol: str) -> Messages:
    found = Messages()
    responses = protocol == RESPONSES
    found.system += _texts(body.get("instructions" if responses else "system"), found)
    items = body.get("input" if responses else "messages")
    if responses and isinstance(items, str):
        found.events.append(Event(items))
    elif isinstance(items, list):
        for item in items:
            if isinstance(item, dict):
                _read_item(item, found)
    return found


def _read_item(item: dict[str, Any], found: Messages) -> None:
    role, kind = item.get("role"), item.get("type")
    if role in ("tool", "function"):
        _tool_result(item.get("tool_call_id"), item.get("content"), found)
    elif isinstance(kind, str) and kind.endswith(("_call_output", "_approval_response")):
        _tool_result(item.get("call_id"), item.get("output"), found)
    elif role is None:
        _note_media(item, found)
    else:
        texts = _texts(item.get("content"), found)
        if role == "user" and texts:
            found.events.append(Event("\n".join(texts)))
        elif role in ("system", "developer"):
            found.system += texts


def _texts(content: Any, found: Messages) -> list[str]:
    """The text of a message's content. Its media and tool results go to `found`."""
    if isinstance(content, str):
        return [content]
    texts = []
    for block in _blocks(content):
        kind, text = block.get("type", "text"), block.get("text")
        if kind in _TEXT_BLOCKS and isinstance(text, str):
            texts.append(text)
        elif kind == "tool_result":
            _tool_result(block.get("tool_use_id"), block.get("content"), found)
        else:
            _note_media(block, found)
    return texts


def _tool_result(call: Any, content: Any, found: Messages) -> None:
    found.events.append(Event(tool_call=call if isinstance(call, str) else ""))
    for block in _blocks(content):
        _note_media(block, found)


def _note_media(block: dict[str, Any], found: Messages) -> None:
    kind, source = block.get("type"), block.get("source")
    is_plain_document = isinstance(source, dict) and source.get("type") in ("text", "content")
    if kind in _IMAGE_BLOCKS:
        found.images.append(block)
    elif kind in _FILE_BLOCKS and not is_plain_document:
        found.files.append(block)
    elif isinstance(kind, str) and kind in _SEALED_FIELDS:
        found.sealed.append((block, _SEALED_FIELDS[kind]))


def _blocks(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [content] if isinstance(content, dict) else []
