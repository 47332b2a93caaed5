"""The two rules that gateways run themselves: the walk, and the plan without a runner.

The Lua overlay has their twins; `t/cases/walk.json` tests both.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ...plan import Plan, Reason
from ...policy.eligibility import permitted, speaks

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from ...route.plugin import PluginConf
    from ...route.router_conf import RouterConf

State = Literal["up", "unhealthy", "limited"]


def next_instance(plan: Plan, tried: Collection[str], state: Callable[[str], State]) -> str | None:
    """The instance to try now, or None when the walk is over."""
    everyone = plan.instances + plan.reserves
    # As in stock APISIX, checks that fail every instance are not believed.
    usable = "up" if any(state(name) == "up" for name in everyone) else "unhealthy"
    list_was_tried = any(name in tried for name in plan.instances)
    for name in plan.instances if list_was_tried and not plan.spill else everyone:
        if name not in tried and state(name) == usable:
            return name
    return None


def retries_status(conf: PluginConf, status: int) -> bool:
    """Whether the route counts this status as a failure that another instance may mend."""
    strategy = conf.fallback_strategy
    listed = [strategy] if isinstance(strategy, str) else strategy
    return (
        (status == 429 and "http_429" in listed)
        or (500 <= status < 600 and "http_5xx" in listed)
        or status in (conf.fallback_http_statuses or ())
    )


def may_retry(conf: PluginConf, status: int, retries: int, elapsed_ms: float) -> bool:
    """Whether the walk goes on after an attempt that took `elapsed_ms`, and `retries` retries."""
    return (
        retries_status(conf, status)
        and (conf.max_retries is None or retries < conf.max_retries)
        and elapsed_ms <= (conf.retry_on_failure_within_ms or elapsed_ms)
    )


def offline_plan(conf: RouterConf, tier: str | None, protocol: str) -> Plan:
    """The fallback, then the rest in the file's order, as far as the caller may use them."""
    names = [each.name for each in permitted(conf, tier) if speaks(each, protocol)]
    return Plan(
        id="",
        reason=Reason.RUNNER_UNAVAILABLE,
        instances=tuple(name for name in names if name == conf.fallback),
        reserves=tuple(name for name in names if name != conf.fallback),
        spill=True,
    )
