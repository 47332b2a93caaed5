"""One conversation, written in each of the three protocols that a client can speak."""

import pytest

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


class Chat:
    name = "chat"
    path = "/v1/chat/completions"
    provider = "openai-compatible"
    allowance = "max_tokens"
    last_event = "[DONE]"
    error_event = b'data: {"error":{"message":"no capacity","code":503}}\n\n'
    thought = b'data: {"choices":[{"index":0,"delta":{"reasoning_content":"Hmm"}}]}\n\n'

    def body(self, turns, system=None):
        opening = [{"role": "system", "content": system}] if system else []
        return {"model": "auto", "messages": opening + turns}

    def user(self, *parts):
        """One string is sent as it is; anything else as a list of blocks."""
        if len(parts) == 1 and isinstance(parts[0], str):
            return {"role": "user", "content": parts[0]}
        blocks = [self.text(part) if isinstance(part, str) else part for part in parts]
        return {"role": "user", "content": blocks}

    def assistant(self, text):
        return {"role": "assistant", "content": text}

    def text(self, text):
        return {"type": "text", "text": text}

    def image(self, data):
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}

    def tools(self):
        return [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]

    def tool_round(self, call_id, output):
        """The assistant's call, and its result."""
        call = {"id": call_id, "type": "function", "function": {"name": "read", "arguments": "{}"}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": output},
        ]


class Responses(Chat):
    name = "responses"
    path = "/v1/responses"
    allowance = "max_output_tokens"
    last_event = "response.completed"
    error_event = (
        b'event: response.failed\ndata: {"type":"response.failed","response":{"id":"resp_0",'
        b'"status":"failed","error":{"code":"server_error","message":"no capacity"}}}\n\n'
    )
    thought = (
        b"event: response.reasoning_text.delta\n"
        b'data: {"type":"response.reasoning_text.delta","delta":"Hmm"}\n\n'
    )

    def body(self, turns, system=None):
        return {"model": "auto", "input": turns} | ({"instructions": system} if system else {})

    def text(self, text):
        return {"type": "input_text", "text": text}

    def image(self, data):
        return {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}

    def tools(self):
        return [{"type": "function", "name": "read", "parameters": SCHEMA}]

    def tool_round(self, call_id, output):
        return [
            {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": call_id, "output": output},
        ]


class Messages(Chat):
    name = "messages"
    path = "/v1/messages"
    provider = "anthropic"
    last_event = "message_stop"
    error_event = (
        b'event: error\ndata: {"type":"error",'
        b'"error":{"type":"overloaded_error","message":"no capacity"}}\n\n'
    )
    thought = (
        b'event: content_block_delta\ndata: {"type":"content_block_delta","index":0,'
        b'"delta":{"type":"thinking_delta","thinking":"Hmm"}}\n\n'
    )

    def body(self, turns, system=None):
        body = {"model": "auto", "max_tokens": 100, "messages": turns}
        return body | ({"system": system} if system else {})

    def image(self, data):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": data},
        }

    def tools(self):
        return [{"name": "read", "input_schema": SCHEMA}]

    def tool_round(self, call_id, output):
        call = {"type": "tool_use", "id": call_id, "name": "read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()


def in_dialects(*dialects):
    return pytest.mark.parametrize("dialect", dialects, ids=lambda dialect: dialect.name)


every_dialect = in_dialects(CHAT, RESPONSES, MESSAGES)
