"""All text of a request, decoded, for the rules to search.

A restriction depends on it, so it does not go by the shapes of the APIs: it takes every string of
the body, wherever that stands, and leaves out only the APIs' own words.
"""

from __future__ import annotations

import json
import re
from typing import Any

import orjson

from .payloads import text_in
from .shapes import FILES, IMAGES, SEALED, TEXTS
from .text import cut

_DEEPEST = 4  # levels of JSON or base64 within a string
_SEAM = 4096  # characters of each part that are searched again, joined to its neighbours
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_OPENS_AS_JSON = re.compile(r'\s*[{\["]')
_UNICODE_ESCAPE = re.compile(r"\\u")
_DATA_URL = re.compile(r";base64,([A-Za-z0-9+/_-]+)")
_API_WORDS = frozenset(
    """
    model messages input instructions role content type id name user assistant system developer
    tool tools function message tool_calls tool_call_id tool_use tool_use_id tool_result call_id
    function_call function_call_output arguments output description parameters input_schema
    properties required object string stream max_tokens max_completion_tokens max_output_tokens
    """.split()  # noqa: SIM905
).union(TEXTS, IMAGES, FILES, SEALED)


def all_text(body: dict[str, Any], *more: Any) -> bytes:
    """Each string on a line of its own, and again in decoded form if it holds an encoding."""
    texts: list[str] = []
    values: list[Any] = [body, *more]
    for _ in range(_DEEPEST + 1):
        strings = _strings(values)
        texts += strings
        values = [_unescaped(text) for text in strings if "\\" in text]
        values += (
            text_in(encoded)
            for text in strings
            if ";" in text and ";base64," in text
            for encoded in _DATA_URL.findall(text)
        )
        if not values:
            break
    return "\n".join(texts).encode(errors="replace")


def overridden(raw: bytes, rewritten: bytes) -> list[Any]:
    """The values that parsing lost because their key came again. An instance still gets them.

    `rewritten` is the parsed body as JSON. It has fewer quotes only if a key is missing from it.
    """
    if raw.count(b'"') + raw.count(b"\\u0022") <= rewritten.count(b'"'):
        return []
    lost: list[Any] = []

    def keep_last(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        kept = dict(pairs)
        lost.extend(value for key, value in pairs if kept[key] is not value)
        return kept

    json.loads(raw, object_pairs_hook=keep_last)
    return lost


def _strings(values: list[Any]) -> list[str]:
    """The keys, strings and numbers in `values`, which grows as it is walked."""
    keys: set[str] = set()
    strings = []
    for value in values:
        kind = type(value)
        if kind is str:
            if len(value) > 24 or value not in _API_WORDS:  # spare a long string its hash
                strings.append(value)
        elif kind is dict:
            keys.update(value)
            values += value.values()
        elif kind is list:
            values += value
            if len(value) > 1 and (joined := _joined_parts(value)):
                strings.append(joined)
        elif kind is int or kind is float:
            strings.append(str(value))
    return strings + sorted(keys - _API_WORDS)


def _joined_parts(parts: list[Any]) -> str:
    """A model reads the parts of a message as one text, so a word may span two of them."""
    texts = [part["text"] for part in parts if type(part) is dict and type(part.get("text")) is str]
    return "".join(cut(text, _SEAM) for text in texts) if len(texts) > 1 else ""


def _unescaped(text: str) -> Any:
    """What a string says if it is read as JSON, as a tool call's arguments and many results are."""
    if not (_OPENS_AS_JSON.match(text) or _UNICODE_ESCAPE.search(text)):
        return None
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # it was cut short, or stands within prose
        plain = _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)
        return plain if plain != text else None
