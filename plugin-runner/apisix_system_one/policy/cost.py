"""What a request costs on an instance, and how that bends the ranking."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..conversation import Conversation
    from ..route.router_conf import Price, RouterInstance

ASSUMED_OUTPUT_TOKENS = 1000  # where neither the request nor the instance sets an allowance


def charge(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (price.input * input_tokens + price.output * output_tokens) / 1_000_000


def output_allowance(instance: RouterInstance, conversation: Conversation) -> int | None:
    return instance.max_tokens or conversation.max_tokens


def estimated_cost(instance: RouterInstance, conversation: Conversation) -> float:
    if instance.price is None:
        return 0.0
    output_tokens = output_allowance(instance, conversation) or ASSUMED_OUTPUT_TOKENS
    return charge(instance.price, conversation.input_tokens, output_tokens)


def discounted(
    probabilities: Mapping[str, float], costs: Mapping[str, float], preference: float
) -> dict[str, float]:
    """Take `preference` off the dearest instance's probability, and less off cheaper ones."""
    dearest = max(costs.values(), default=0.0) or 1.0
    return {name: probabilities[name] - preference * cost / dearest for name, cost in costs.items()}
