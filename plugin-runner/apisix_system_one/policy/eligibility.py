"""Which instances a caller may use, and which of those can take the request."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .cost import estimated_cost, output_allowance

if TYPE_CHECKING:
    from ..conversation import Conversation
    from ..route.options import Options
    from ..route.router_conf import RouterConf, RouterInstance


@dataclass(frozen=True, slots=True)
class Terms:
    """What applies to the callers of one tier, or to all callers of a route without tiers."""

    tier: str | None
    instances: tuple[RouterInstance, ...]
    cost_preference: float
    max_cost: float | None
    max_latency: int | None


def tier_name(options: Options, value: str | None) -> str | None:
    return value if value in options.tiers else options.default_tier


def permitted(conf: RouterConf, tier: str | None) -> tuple[RouterInstance, ...]:
    """The instances that a caller may use, in the file's order."""
    options = conf.system_one_opts
    name = tier_name(options, tier)
    if name is None:
        return tuple(conf.instances)
    return tuple(each for each in conf.instances if each.name in options.tiers[name].instances)


def terms(conf: RouterConf, tier: str | None) -> Terms:
    options = conf.system_one_opts
    name = tier_name(options, tier)
    if name is not None:
        options = options.model_copy(update=options.tiers[name].model_dump(exclude_none=True))
    return Terms(
        name, permitted(conf, tier), options.cost_preference, options.max_cost, options.max_latency
    )


def speaks(instance: RouterInstance, protocol: str) -> bool:
    return instance.protocols is None or protocol in instance.protocols


def takes_anything(instance: RouterInstance, protocol: str, max_cost: float | None) -> bool:
    """Whether `objection` is None for every request in this protocol."""
    can = instance.capabilities
    is_limited = False in (can.vision, can.tools) or can.context_window or max_cost is not None
    return speaks(instance, protocol) and not is_limited


def objection(
    instance: RouterInstance, conversation: Conversation, protocol: str, max_cost: float | None
) -> str | None:
    """Why the instance cannot take the request, in words for the client; None if it can."""
    can = instance.capabilities
    if not speaks(instance, protocol):
        return f"does not speak {protocol}"
    if conversation.has_images and can.vision is False:
        return "does not take images (vision: false)"
    if conversation.has_tools and can.tools is False:
        return "does not take tools (tools: false)"
    if can.context_window is not None:
        needed = conversation.input_tokens + (output_allowance(instance, conversation) or 0)
        if needed > can.context_window:
            return f"about {needed} tokens exceed its context_window of {can.context_window}"
    if max_cost is not None and (cost := estimated_cost(instance, conversation)) > max_cost:
        return f"its estimated cost of {cost:.4g} exceeds max_cost {max_cost:g}"
    return None
