"""The most that a request may cost, for a plan that is made without reading its conversation.

Gateways have twins of this in Lua, and `t/cases/offline.json` tests them all.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from ..conversation.shapes import ALLOWANCES, ANSWER_COUNTS, FILES, IMAGES
from ..conversation.tokens import ASSUMED_OUTPUT_TOKENS, MEDIA_TOKENS
from ..plan import Reply
from .cost import charge

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..route.router_conf import RouterInstance

TABLES: dict[str, Any] = {
    "allowances": [*ALLOWANCES],
    "answer_counts": [*ANSWER_COUNTS],
    "assumed_output": ASSUMED_OUTPUT_TOKENS,
    # Each of these in a body counts as an image. The escapes could spell the others.
    "media_marks": [*(f'"{kind}"' for kind in (*IMAGES, *FILES)), "\\u006", "\\u007", "\\u005f"],
    "media_tokens": MEDIA_TOKENS,
    "most": 2**40,  # what a count is taken for that is no number
}

MAY_COST_TOO_MUCH = Reply.error(
    503,
    "runner_unavailable",
    "The router is unavailable, and without it this request may exceed max_cost on every instance."
    " Try again later.",
)


class Size(NamedTuple):
    input: float
    output: float
    """Tokens of one answer."""
    answers: float


def size_of(raw: bytes, fields: Mapping[str, Any]) -> Size:
    """A token has at least one byte. `fields` is the top level of the body."""

    def largest(names: tuple[str, ...], least: int) -> float:
        given = (fields[name] for name in names if fields.get(name) is not None)
        counts = (each if type(each) in (int, float) else TABLES["most"] for each in given)
        return float(max([least, *counts]))

    media = sum(raw.count(mark.encode()) for mark in TABLES["media_marks"])
    output = largest(ALLOWANCES, ASSUMED_OUTPUT_TOKENS)
    return Size(len(raw) + media * MEDIA_TOKENS, output, largest(ANSWER_COUNTS, 1))


def most_cost(instance: RouterInstance, size: Size) -> float:
    if instance.price is None:
        return 0.0
    output = min(instance.max_tokens or size.output, instance.capabilities.max_output_tokens or inf)
    return charge(instance.price, size.input, output * size.answers)
