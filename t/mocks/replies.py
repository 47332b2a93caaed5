"""An LLM's answer in each protocol: whole, and as server-sent events."""

import json
from dataclasses import dataclass, field

CREATED = 1_790_000_000


@dataclass
class Answer:
    id: str
    model: str
    pieces: list
    input_tokens: int
    output_tokens: int
    extra: dict = field(default_factory=dict)

    @property
    def text(self):
        return "".join(self.pieces)


def _event(data, name=None):
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(data)}\n\n".encode()


def _named(kind, **fields):
    return _event({"type": kind, **fields}, kind)


def _chat_head(answer, kind):
    return {
        "id": f"chatcmpl-{answer.id}",
        "object": kind,
        "created": CREATED,
        "model": answer.model,
    }


def chat(answer):
    message = {"role": "assistant", "content": answer.text}
    return {
        **_chat_head(answer, "chat.completion"),
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": answer.input_tokens,
            "completion_tokens": answer.output_tokens,
            "total_tokens": answer.input_tokens + answer.output_tokens,
        },
    } | answer.extra


def chat_stream(answer, request):
    """Like its two siblings: the events up to the first token, and the rest."""
    head = _chat_head(answer, "chat.completion.chunk")

    def chunk(delta, finish=None):
        return _event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    first, *others = answer.pieces
    rest = [*(chunk({"content": piece}) for piece in others), chunk({}, "stop")]
    if (request.get("stream_options") or {}).get("include_usage"):
        rest.append(_event({**head, "choices": [], "usage": chat(answer)["usage"]}))
    opening = [chunk({"role": "assistant", "content": ""}), chunk({"content": first})]
    return opening, [*rest, b"data: [DONE]\n\n"]


def responses(answer):
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    item = {"type": "message", "id": f"msg_{answer.id}", "role": "assistant"}
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": CREATED,
        "status": "completed",
        "model": answer.model,
        "output": [{**item, "status": "completed", "content": [part]}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": answer.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": answer.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": answer.input_tokens + answer.output_tokens,
        },
    } | answer.extra


def responses_stream(answer, request):
    whole = responses(answer)
    item = whole["output"][0]
    part = item["content"][0]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    begun = {"status": "in_progress"}
    steps = [
        ("created", {"response": {**whole, **begun, "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": {**item, **begun, "content": []}}),
        ("content_part.added", {**place, "part": {**part, "text": ""}}),
        *(("output_text.delta", {**place, "delta": p, "logprobs": []}) for p in answer.pieces),
        ("output_text.done", {**place, "text": answer.text, "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    events = [
        _named(f"response.{kind}", sequence_number=number, **fields)
        for number, (kind, fields) in enumerate(steps)
    ]
    return events[:4], events[4:]


def messages(answer):
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "text", "text": answer.text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens},
    } | answer.extra


def messages_stream(answer, request):
    usage = messages(answer)["usage"] | {"output_tokens": 1}
    begun = {**messages(answer), "content": [], "stop_reason": None, "usage": usage}
    events = [
        _named("message_start", message=begun),
        _named("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(
            _named("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
            for piece in answer.pieces
        ),
        _named("content_block_stop", index=0),
        _named(
            "message_delta",
            delta={"stop_reason": "end_turn", "stop_sequence": None},
            usage={"output_tokens": answer.output_tokens},
        ),
        _named("message_stop"),
    ]
    return events[:3], events[3:]


BY_PATH_END = {
    "completions": (chat, chat_stream),
    "responses": (responses, responses_stream),
    "messages": (messages, messages_stream),
}
