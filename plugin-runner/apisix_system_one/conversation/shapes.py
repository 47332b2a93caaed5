"""The names that the three APIs give to fields, content blocks and items.

The gateways edit bodies by the same tables, and the overlay's copy is generated from them.
"""

from __future__ import annotations

ALLOWANCES = ("max_completion_tokens", "max_output_tokens", "max_tokens")
"""The fields of a body that limit the length of the answer."""

ANSWER_COUNTS = ("n", "best_of")
"""The fields of a body that ask for several answers."""

SEALED = {
    "thinking": "signature",
    "redacted_thinking": "data",
    "reasoning": "encrypted_content",
    "reasoning.encrypted": "data",
    "reasoning.text": "signature",
}
"""By type, the field that only its issuer can read, for blocks and items that can be left out.

A block counts as sealed only if that field is a string and is not empty.
"""

SEALED_LISTS = ("content", "thinking_blocks", "reasoning_details")
"""The lists of a message in which such blocks stand. Responses items stand in `input` itself."""

SIGNED = {
    "extra_content": (("google", "thought_signature"),),
    "provider_specific_fields": (
        *(("thought_signature",), ("thought_signatures",)),
        *(("thinking_blocks", "signature"), ("thinking_blocks", "data")),
        *(("reasoning_details", "signature"), ("reasoning_details", "data")),
    ),
}
"""Gemini's and LiteLLM's fields of a chat message or a tool call, with the paths to a sealed value.

The first path that leads to a string counts. A list on the way stands for its last element.
"""

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes in place of a signature. It refuses a tool call that has neither."""

CALL_STAND_INS = {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
"""What a tool call gets for such a field that is left out. LiteLLM adds its own."""

SIGNED_ID = "__thought__"
"""In the id of a tool call, LiteLLM's mark before a signature. That cannot be left out."""

BOUND = {
    "compaction": ("encrypted_content", "signature"),
    "web_search_result": ("encrypted_content",),
    "advisor_redacted_result": ("encrypted_content",),
    "encrypted_code_execution_result": ("encrypted_stdout",),
}
"""By type, the fields that only their issuer can read, for blocks that cannot be left out."""

TEXTS = ("text", "input_text", "output_text")
IMAGES = ("image_url", "image", "input_image", "computer_screenshot")
FILES = (
    *("file", "input_file", "document", "image_generation_call"),
    *("input_audio", "audio_url", "video_url", "input_video_reference"),
)
PAYLOADS = ("data", "file_data", "url", "image_url", "audio_url", "video_url", "result")
"""The fields in which an image or a file has its bytes, in the block or one level below it."""

TOOL_LISTS = ("additional_tools", "tool_search_output", "configuration_update", "mcp_list_tools")
"""Items that give the model tools, apart from the body's `tools`."""

TOOL_RESULTS = ("_output", "_approval_response")
"""How the type of a Responses item ends that answers a tool call."""
