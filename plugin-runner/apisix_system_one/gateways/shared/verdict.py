"""What an instance's answer amounts to: output, a preamble, an error, or an input that is too long.

The three protocols are told apart by their shapes. The Lua overlay gets generated copies of the
tables, and `t/cases/answers.json` tests both languages.
"""

from __future__ import annotations

from typing import Any, Literal

import orjson

Verdict = Literal["output", "preamble", "error"]

# A stream's preamble is kept from the client until output comes, or one of these is passed.
# With `first_token_timeout`, that takes the place of HOLD_SECONDS.
HOLD_SECONDS = 10
HOLD_BYTES = 1024 * 1024  # a Responses preamble repeats the request's instructions and tools

ERROR_TYPES = ("error", "response.error", "response.failed")

# Events that are never output. `message_stop` alone ends a stream that has said nothing.
PREAMBLE_TYPES = (
    "ping",
    "keepalive",
    "content_block_stop",
    "message_stop",
    "response.created",
    "response.queued",
    "response.in_progress",
)

# Events that are output only if the named field holds something. Any other type is output.
CARRIERS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "response.output_item.added": "item",
    "response.content_part.added": "part",
    "response.reasoning_summary_part.added": "part",
    "response.output_text.delta": "delta",
    "response.reasoning_text.delta": "delta",
    "response.reasoning_summary_text.delta": "delta",
}

# The members of such a field, or of a chat choice's `delta`, that only describe it.
LABELS = ("type", "id", "role", "status", "phase", "model", "usage", "index", "container")

# A whole body that has something in one of these is an answer, whatever else it has.
OUTPUT_FIELDS = ("choices", "output", "content")

# Without output, it is an answer only if it has a `stop_reason`, or one of these as its `status`.
REGULAR_STATUSES = ("queued", "in_progress", "completed", "incomplete", "cancelled")
HEAD_FIELDS = ("object", "created", "created_at", "system_fingerprint")  # labels of a whole body

# An error whose `code`, `status` or `type` is one of these is the request's fault.
CLIENT_FAULTS = (400, 413, 422, "400", "invalid_request_error", "invalid_prompt", "BadRequestError")

# After one of these, the instance that held the conversation before is tried.
HOLDER_STATUSES = (400, 422)

OVERFLOW_STATUSES = (400, 413, 422)
OVERFLOW_BYTES = 4096  # of an error's body are searched, in lower case, for one of the wordings
OVERFLOW_WORDINGS = (
    "context_length_exceeded",  # the code at OpenAI, Azure, Groq and Cerebras
    "context length",  # OpenAI, Azure, vLLM, SGLang, Ollama, LM Studio, Mistral, OpenRouter
    "context window",  # OpenAI's Responses, MiniMax
    "context limit",  # Anthropic, when `max_tokens` does not fit beside the input
    "context size",  # llama.cpp
    "exceed_context_size",
    "model's context",
    "context_window_exceeded",
    "contextwindowexceeded",  # LiteLLM
    "input tokens exceed",  # OpenAI
    "prompt is too long",  # Anthropic
    "request_too_large",  # Anthropic's 413
    "prompt too long",  # Ollama
    "input is too long",  # Bedrock
    "input too long",
    "input token count",  # Gemini
    "exceeds the maximum number of tokens",
    "maximum model length",  # vLLM
    "is too long and exceeds limit",
    "exceeds the maximum allowed length",  # SGLang
    "`inputs` tokens + `max_new_tokens`",  # Text Generation Inference
    "`inputs` must have less than",
    "maximum prompt length",  # xAI
    "reduce the length of the messages",  # Groq
    "request too large for model",
    "too many tokens",  # Cohere
    "exceeded model token limit",  # Moonshot
    "range of input length should be",  # Alibaba Model Studio
    "prompt token count of",  # GitHub Copilot
)


def is_overflow(body: bytes) -> bool:
    """Whether an error's body says that the input is too long for the model."""
    text = body[:OVERFLOW_BYTES].decode("latin-1").lower()
    return any(wording in text for wording in OVERFLOW_WORDINGS)


def of_event(event: Any) -> Verdict:
    """For the parsed data of one event. What is not known counts as output, and is not held."""
    if not isinstance(event, dict):
        return "output"
    kind, choices = event.get("type"), event.get("choices")
    if _is_error(event):
        return "error"
    if isinstance(choices, list):
        verdicts = {_of_choice(choice) for choice in choices}
        return "error" if "error" in verdicts else "output" if "output" in verdicts else "preamble"
    if isinstance(kind, str) and kind in CARRIERS:
        return "output" if _holds_something(event.get(CARRIERS[kind])) else "preamble"
    return "preamble" if kind in PREAMBLE_TYPES or not event else "output"


def of_whole(answer: Any) -> Verdict:
    """For the parsed body of a 200 that is no stream; None stands for one that is not JSON.

    A body that is only the frame of an answer, such as `{"choices": []}`, is a preamble.
    """
    if not isinstance(answer, dict):
        return "error"
    choices = answer.get("choices")
    if choices and isinstance(choices, list):
        for choice in choices:
            if not isinstance(choice, dict) or _holds_something(choice.get("message")):
                return "output"
        return of_event(answer)
    if any(map(answer.get, OUTPUT_FIELDS)):
        return "output"
    if _is_error(answer) or answer.get("status") == "failed":
        return "error"
    if answer.get("stop_reason") or answer.get("status") in REGULAR_STATUSES:
        return "output"
    is_unknown = answer.keys().isdisjoint(OUTPUT_FIELDS) and any(
        value for name, value in answer.items() if name not in LABELS + HEAD_FIELDS
    )
    return "output" if is_unknown else "preamble"


def error_of(answer: Any) -> Any:
    """The part of an event or a body that describes its error."""
    if not isinstance(answer, dict):
        return answer
    inner = answer.get("response")
    return (inner if isinstance(inner, dict) else answer).get("error") or answer


def status_of(error: Any) -> int:
    """What an error inside a 200 is reported as. A 400 does not count against the instance."""
    named = [error.get(key) for key in ("code", "status", "type")] if type(error) is dict else []
    is_clients = any(each in CLIENT_FAULTS for each in named) or is_overflow(orjson.dumps(error))
    return 400 if is_clients else 502


def _is_error(answer: dict[str, Any]) -> bool:
    return bool(
        answer.get("error") or answer.get("type") in ERROR_TYPES or answer.get("object") == "error"
    )


def _of_choice(choice: Any) -> Verdict:
    if not isinstance(choice, dict):
        return "output"
    if choice.get("finish_reason") == "error":
        return "error"
    has_output = choice.get("finish_reason") or choice.get("text")
    return "output" if has_output or _holds_something(choice.get("delta")) else "preamble"


def _holds_something(value: Any) -> bool:
    if isinstance(value, dict):
        return any(member for name, member in value.items() if name not in LABELS)
    return bool(value)
