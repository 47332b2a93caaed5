"""One question and its whole answer, in each of the three protocols."""

from __future__ import annotations

from typing import Any

import msgspec

from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES

PROTOCOLS = (CHAT, MESSAGES, RESPONSES)  # in the order of preference


def question(protocol: str, text: str, schema: dict[str, Any] | None) -> dict[str, Any]:
    """`schema` asks for JSON of that shape. Anthropic's messages go without it."""
    body: dict[str, Any] = {"model": "auto"}
    messages = [{"role": "user", "content": text}]
    shape = {"name": "scores", "strict": True, "schema": schema}
    if protocol == RESPONSES:
        body |= {"input": messages, "store": False}
        return body | ({"text": {"format": {"type": "json_schema", **shape}}} if schema else {})
    if protocol == CHAT and schema:
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    return body | {"messages": messages}


class _Part(msgspec.Struct):
    """A message, an output item or a content block."""

    type: str | None = None
    text: str | None = None
    refusal: str | None = None
    content: str | list[_Part] | None = None

    def said(self) -> str:
        if self.type not in (None, "message", "text", "output_text", "refusal"):
            return ""  # reasoning, or a tool's call
        inner = self.content if isinstance(self.content, str) else _said(self.content or [])
        return inner or self.text or self.refusal or ""


class _Choice(msgspec.Struct):
    message: _Part
    finish_reason: str | None = None


class _Body(msgspec.Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    content: list[_Part] | None = None
    stop_reason: str | None = None
    output: list[_Part] | None = None
    status: str | None = None


def _said(parts: list[_Part]) -> str:
    return "".join(part.said() for part in parts)


def read_answer(raw: bytes) -> tuple[str, str | None, bool]:
    """Its text without any thinking, its model, and whether the output allowance cut it short.

    The text is empty if the body is no answer.
    """
    try:
        body = msgspec.json.decode(raw, type=_Body)
    except (ValueError, RecursionError):
        return "", None, False
    choices = (body.choices or [])[:1]
    text = _said([each.message for each in choices] or body.content or body.output or [])
    if text.lstrip().startswith("<think>"):  # as local servers pass a model's thinking on
        text = text.partition("</think>")[2]
    ends = {body.stop_reason, body.status, *(each.finish_reason for each in choices)}
    is_cut = bool(ends & {"length", "max_tokens", "incomplete"})
    return "" if ends & {"error", "failed"} else text.strip(), body.model, is_cut
