"""The plan for a request that the router cannot read, because it is down, late or at fault.

Routing fails open and restrictions fail closed. Gateways have twins of this in Lua, and
`t/cases/offline.json` tests them all.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..plan import Plan, Reason, Reply
from .eligibility import permitted, speaks, terms
from .pinning import UNKNOWN_MODEL, asks_for_a_model, pins
from .rules import unread_verdict
from .unread import MAY_COST_TOO_MUCH, most_cost

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..route.router_conf import RouterConf
    from .unread import Size


def offline_plan(
    conf: RouterConf,
    tier: str | None,
    protocol: str,
    variables: Mapping[str, str] | None = None,
    model: str | None = None,
    size: Size | None = None,
) -> Plan:
    """The fallback, then the rest in the file's order, as far as the request may use them."""
    options = conf.system_one_opts
    verdict = unread_verdict(options.rules, variables or {})
    plan = Plan("", Reason.RUNNER_UNAVAILABLE, spill=True, rules=tuple(verdict.names))
    plan.is_private, plan.is_sealed = verdict.private, len(conf.instances) > 1

    usable = {each.name: each for each in permitted(conf, tier)}
    first = [*(rule.prefer for rule in verdict.rules if rule.prefer), conf.fallback]
    pin = pins(conf).get(model or "")
    if options.pinning == "strict" and asks_for_a_model(model, pin):
        first = [*pin.own, *pin.replicas] if pin else []
        usable = {name: each for name, each in usable.items() if name in first}
        if not usable:
            plan.refusal = UNKNOWN_MODEL
            return plan
    allowed = [name for name in usable if verdict.allows(name)]
    if not allowed:
        plan.refusal = verdict.refusal()
        return plan
    names = [name for name in allowed if speaks(usable[name], protocol)]
    if not names:
        plan.refusal = Reply.error(400, "no_capable_instance", f"No instance speaks {protocol}.")
    elif size and (max_cost := terms(conf, tier).max_cost) is not None:
        names = [name for name in names if most_cost(usable[name], size) <= max_cost]
        plan.refusal = None if names else MAY_COST_TOO_MUCH
    plan.instances = tuple(name for name in dict.fromkeys(first) if name in names)
    plan.reserves = tuple(name for name in names if name not in first)
    return plan
