"""From one entry of LiteLLM's `model_list` to one instance.

Each function pops the fields that it carries over, so whatever is left can be reported.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from apisix_system_one.route.router_conf import CHAT

from ..masking import masked
from .providers import address, variable

if TYPE_CHECKING:
    from .ledger import Ledger

Value = dict[str, Any]

CAPABILITIES = {
    "max_input_tokens": "context_window",
    "context_window": "context_window",
    "max_output_tokens": "max_output_tokens",
    "max_tokens": "max_output_tokens",  # LiteLLM's older name for it
    "supports_vision": "vision",
    "supports_function_calling": "tools",
}
PRICES = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cached_input",
    "cache_creation_input_token_cost": "cache_write",
}
_BODY_FIELDS = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"),
)
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)


def instance(params: Value, info: Value, where: str, ledger: Ledger) -> Value:
    """Without its name and description. Raises NoProvider."""
    built = address(params, f"{where}.litellm_params", ledger)
    if headers := _headers(params, f"{where}.litellm_params", ledger):
        built.setdefault("auth", {}).setdefault("header", {}).update(headers)
    defaults = {name: params.pop(name) for name in _BODY_FIELDS if name in params}
    extra = params.get("extra_body")
    if isinstance(extra, dict) and masked(extra) == extra:  # one with a key in it is reported
        defaults |= params.pop("extra_body")
    if defaults:  # as in LiteLLM, a client's own value wins
        built.setdefault("override", {})["request_body"] = {CHAT: _with_variables(defaults)}
    if isinstance(params.get("additional_drop_params"), list):
        built["parameters"] = {"drop": params.pop("additional_drop_params")}
    if capabilities := _capabilities(info):
        built["capabilities"] = capabilities
    if price := _price(params, info):
        built["price"] = price
    return built


def _headers(params: Value, where: str, ledger: Ledger) -> dict[str, str]:
    headers = {}
    for field in ("headers", "extra_headers"):
        for name, value in params.pop(field).items() if isinstance(params.get(field), dict) else ():
            headers[name] = variable(str(value))
            if _SECRET_HEADER.search(name):
                headers[name] = ledger.secret(headers[name], name, f"{where}.{field}.{name}")
    if isinstance(params.get("organization"), str):
        headers["OpenAI-Organization"] = variable(params.pop("organization"))
    return headers


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(each) for key, each in value.items()}
    return variable(value) if isinstance(value, str) else value


def _capabilities(info: Value) -> Value:
    found = {}
    for theirs, ours in CAPABILITIES.items():
        wanted = bool if theirs.startswith("supports_") else int
        value = info.get(theirs)
        if ours not in found and type(value) is wanted and (wanted is bool or value > 0):
            found[ours] = info.pop(theirs)
    return found


def _price(params: Value, info: Value) -> Value:
    """Per million tokens. A price needs both sides."""
    given = {
        theirs: holder[theirs]
        for theirs in PRICES
        for holder in (info, params)
        if type(holder.get(theirs)) in (int, float)
    }
    if not given.keys() >= {"input_cost_per_token", "output_cost_per_token"}:
        return {}
    for theirs in given:
        params.pop(theirs, None)
        info.pop(theirs, None)
    return {PRICES[theirs]: round(cost * 1e6, 9) for theirs, cost in given.items()}
