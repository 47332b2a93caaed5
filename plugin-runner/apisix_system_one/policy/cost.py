"""What a request costs on an instance, and how that bends the ranking."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from ..conversation import ALLOWANCES
from ..conversation.tokens import ASSUMED_OUTPUT_TOKENS as ASSUMED_OUTPUT_TOKENS

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..conversation import Conversation
    from ..route.router_conf import Price, RouterInstance


def charge(
    price: Price, input_tokens: float, output_tokens: float, cached: int = 0, written: int = 0
) -> float:
    """`cached` and `written` are the input tokens read from, and written to, a prompt cache."""
    read_price = price.input if price.cached_input is None else price.cached_input
    write_price = price.input if price.cache_write is None else price.cache_write
    plain = max(input_tokens - cached - written, 0)
    for_input = price.input * plain + read_price * cached + write_price * written
    return (for_input + price.output * output_tokens) / 1_000_000


def text_tokens(text: str) -> int:
    """What a text is likely to be billed as. A conversation's `input_tokens` errs high instead."""
    return round(len(text.encode(errors="replace")) / 4)


def output_allowance(instance: RouterInstance, conversation: Conversation) -> int | None:
    """The most tokens that one answer of the instance may have, if anything sets that."""
    allowance = instance.max_tokens or conversation.max_tokens
    return allowance and min(allowance, instance.capabilities.max_output_tokens or allowance)


def estimated_cost(instance: RouterInstance, conversation: Conversation) -> float:
    if instance.price is None:
        return 0.0
    assumed = min(instance.capabilities.max_output_tokens or inf, ASSUMED_OUTPUT_TOKENS)
    output_tokens = output_allowance(instance, conversation) or assumed
    if not instance.max_tokens and any(map(ALLOWANCES.__contains__, instance.parameters.drop)):
        output_tokens = max(output_tokens, assumed)  # a small allowance may never reach it
    return charge(
        instance.price, conversation.input_tokens, int(output_tokens) * conversation.answers
    )


def discounted(
    probabilities: Mapping[str, float], costs: Mapping[str, float], preference: float
) -> dict[str, float]:
    """Take `preference` off the dearest instance's probability, and less off cheaper ones."""
    dearest = max(costs.values(), default=0.0) or 1.0
    return {name: probabilities[name] - preference * cost / dearest for name, cost in costs.items()}
