"""Fitting a request's top-level fields to an instance: their names, and the output allowance.

A field's value may still be the client's unparsed bytes. `t/cases/bodies.json` tests these rules
and their Lua twins.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

from ...conversation.shapes import ALLOWANCES

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...route.plugin import Instance

MIN_THINKING_BUDGET = 1024  # Anthropic refuses a smaller one
THINKING_SHARE = 0.75  # of a lowered allowance, so that there is room for the answer


def ceiling(instance: Instance) -> int | None:
    """The largest output allowance that the instance gets, if there is a limit."""
    limits = instance.capabilities.max_output_tokens, instance.forced_max_tokens
    return min((limit for limit in limits if limit and limit > 0), default=None)


def rename(body: dict[str, Any], names: Mapping[str, str]) -> None:
    """A value that the body already has under the new name stays."""
    moved = {new: body.pop(old) for old, new in names.items() if old in body}
    for new, value in moved.items():
        if _parsed(body.get(new)) is None:
            body[new] = value


def lower(body: dict[str, Any], limit: int) -> None:
    """Some servers read -1 as no limit, and "9000" as a number, so those are lowered too."""
    for name in ALLOWANCES:
        value = _parsed(body.get(name))
        if value is not None and not (_is_number(value) and 0 <= value <= limit):
            body[name] = limit
    if "thinking" in body and _parsed(body.get("max_tokens")) == limit:
        _fit_thinking(body, limit)


def _fit_thinking(body: dict[str, Any], limit: int) -> None:
    """Anthropic refuses a thinking budget that is not below `max_tokens`."""
    thinking = _parsed(body["thinking"])
    budget = _parsed(thinking.get("budget_tokens")) if isinstance(thinking, dict) else None
    if not isinstance(budget, int | float) or budget < limit:
        return
    if limit <= MIN_THINKING_BUDGET:
        del body["thinking"]
    else:
        budget = max(MIN_THINKING_BUDGET, int(limit * THINKING_SHARE))
        body["thinking"] = thinking | {"budget_tokens": budget}


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _parsed(value: Any) -> Any:
    if not isinstance(value, msgspec.Raw):
        return value
    try:
        return msgspec.json.decode(value)
    except ValueError:  # a number such as 1e999, or a string that is not UTF-8
        return value
