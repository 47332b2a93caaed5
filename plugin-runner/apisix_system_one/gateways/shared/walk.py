"""The walk: which instance of a plan a gateway tries first, and which after a failure.

The Lua overlay has a twin of it, and `t/cases/walk.json` tests both.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ...plan import Plan
from ...policy.offline import offline_plan
from .verdict import HOLDER_STATUSES

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    from ...route.plugin import PluginConf

__all__ = ["Cause", "State", "Walk", "may_retry", "next_instance", "offline_plan", "retries_status"]

State = Literal["up", "unhealthy", "limited"]

Cause = Literal["overflow", "late"]
"""The input was too long for the instance, or `first_token_timeout` ran out."""


def next_instance(plan: Plan, tried: Collection[str], state: Callable[[str], State]) -> str | None:
    """The instance to try now, or None when the walk is over."""
    list_was_tried = any(name in tried for name in plan.instances)
    names = plan.instances if list_was_tried and not plan.spill else plan.instances + plan.reserves
    return _first_usable(plan, (name for name in names if name not in tried), state)


def _first_usable(plan: Plan, names: Iterable[str], state: Callable[[str], State]) -> str | None:
    # As in stock APISIX, checks that fail every instance are not believed.
    is_any_up = any(state(name) == "up" for name in plan.instances + plan.reserves)
    usable = "up" if is_any_up else "unhealthy"
    return next((name for name in names if state(name) == usable), None)


class Walk:
    """The attempts of one request. Call `first`, and then `after` for each that fails."""

    def __init__(self, plan: Plan, conf: PluginConf, state: Callable[[str], State]) -> None:
        self._plan = plan
        self._conf = conf
        self._state = state
        self._tried: list[str] = []
        self._too_small: set[str] = set()

    def first(self) -> str | None:
        return next_instance(self._plan, (), self._state)

    def after(
        self, name: str, status: int, elapsed_ms: float, cause: Cause | None = None
    ) -> str | None:
        """The instance to try now that `name` has failed, or None if its answer is the last."""
        plan, conf, retries = self._plan, self._conf, len(self._tried)
        self._tried.append(name)
        if conf.max_retries is not None and retries >= conf.max_retries:
            return None
        if cause == "overflow":
            self._too_small |= _as_small_as(name, conf)
        passed = {*self._tried, *self._too_small}

        def first_of(names: Iterable[str]) -> str | None:
            return _first_usable(plan, (each for each in names if each not in passed), self._state)

        if status in HOLDER_STATUSES and (holder := first_of(plan.holders)):
            return holder
        if cause is None and not may_retry(conf, status, retries, elapsed_ms):
            return None
        if self._too_small:
            return first_of(plan.instances + plan.reserves)
        return next_instance(plan, passed, self._state)


def _as_small_as(name: str, conf: PluginConf) -> set[str]:
    """The instance itself, and those whose declared context window is no larger than its own."""
    windows = {each.name: each.capabilities.context_window for each in conf.instances}
    own = windows[name] or 0
    return {name} | {other for other, window in windows.items() if window and window <= own}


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
