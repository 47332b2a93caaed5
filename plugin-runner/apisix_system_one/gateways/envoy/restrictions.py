"""A route's rules, strict pinning and `max_cost`, as the bootstrap and the service each hold them.

The two may have read different versions of the route. So each restriction has a digest, and the
bootstrap enforces by itself those whose digests the service does not name.
"""

from __future__ import annotations

import json
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from ...conversation.shapes import ALLOWANCES, ANSWER_COUNTS
from ...plan import header_name
from ...policy import unread
from ...policy.eligibility import permitted, speaks, terms
from ...policy.offline import offline_plan
from ...policy.pinning import UNKNOWN_MODEL, asks_for_a_model, pins
from ...policy.rules import Verdict, unread_verdict
from ...route.router_conf import AUTO
from ..shared.errors import error
from ..shared.upstream import CLIENT_PATHS, header_of
from .chunks import as_json, as_reply, as_set

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from ...plan import Plan
    from ...route.router_conf import RouterConf
    from ...route.rules import Rule

NO_TIER = ""  # the one tier of a route that has none


class Restrictions:
    def __init__(self, conf: RouterConf) -> None:
        self._conf = conf
        options = conf.system_one_opts
        self._rules = [rule for rule in options.rules if rule.only or rule.private]
        self._narrowing = {rule.name for rule in options.rules if rule.only}
        self._pins = pins(conf) if options.pinning == "strict" else {}
        self._pinning = _digest(self._pins) if self._pins else None
        self._max_costs = {
            tier: limit
            for tier in options.tiers or [NO_TIER]
            if (limit := terms(conf, tier).max_cost) is not None
        }
        self.digests = frozenset(filter(None, [*map(_rule_digest, self._rules), self._pinning]))
        self.narrow = bool(self._narrowing or self._pins)
        """Whether a rule or strict pinning keeps a request from an instance."""

    def bind(self, plan: Plan) -> bool:
        """Whether the plan may have been narrowed, so that no other instance may stand in."""
        return bool(self._pins or self._max_costs) or not self._narrowing.isdisjoint(plan.rules)

    def assumed(self, headers: Collection[str]) -> dict[str, str] | None:
        """Values that match every restricting rule on a header that is not among `headers`.

        None if there are no such values, as for two rules whose `equals` hold commas.
        """
        unseen = [rule for rule in self._rules if _header(rule) not in (None, *headers)]
        wanted: dict[str, dict[str, None]] = {}
        for rule in unseen:
            wanted.setdefault(rule.when.variable or "", {})[rule.when.equals or ""] = None
        values = {variable: ",".join(parts) for variable, parts in wanted.items()}
        return values if len(unread_verdict(unseen, values).rules) == len(unseen) else None

    def rule_tables(self) -> list[dict[str, Any]]:
        """The rules that count for a request that nobody has read, if their variables hold."""
        return [
            {
                "name": header_name(rule.name),
                "quoted": _quoted(rule),
                "digest": _rule_digest(rule),
                "header": _header(rule),
                "equals": rule.when.equals,
                "only": rule.only and as_set(_names(rule.only)),
                "prefer": rule.prefer and header_name(rule.prefer),
                "private": rule.private,
            }
            for rule in self._conf.system_one_opts.rules
            if unread_verdict([rule], {rule.when.variable or "": rule.when.equals or ""}).rules
        ]

    def tables(self) -> dict[str, Any]:
        """For offline.lua."""
        conf = self._conf
        pinned = {model: _names(pin.own + pin.replicas) for model, pin in self._pins.items()}
        return {
            "fallback": header_name(conf.fallback),
            "tiers": {
                tier: _names(each.name for each in permitted(conf, tier))
                for tier in conf.system_one_opts.tiers or [NO_TIER]
            },
            "speakers": {
                protocol: as_set(_names(i.name for i in conf.instances if speaks(i, protocol)))
                for protocol in CLIENT_PATHS
            },
            "rules": self.rule_tables(),
            "pinning": self._pinning,
            "pins": {key: {"order": each, "allowed": as_set(each)} for key, each in pinned.items()},
            "routed_models": as_set(m for m in ("", AUTO) if not asks_for_a_model(m, None)),
            "fields": as_set(("model", *ALLOWANCES, *ANSWER_COUNTS)),
            "max_costs": self._max_costs,
            "unread": unread.TABLES if self._max_costs else None,
            "rates": {
                header_name(each.name): {
                    "input": each.price.input,
                    "output": each.price.output,
                    "forced": each.max_tokens,
                    "ceiling": each.capabilities.max_output_tokens,
                }
                for each in conf.instances
                if each.price and self._max_costs
            },
            "is_sealed": offline_plan(conf, None, "").is_sealed,
            "refusals": self._refusals(),
        }

    def _refusals(self) -> dict[str, Any]:
        refusals: dict[str, Any] = {
            "unknown_model": as_reply(UNKNOWN_MODEL),
            "too_dear": as_reply(unread.MAY_COST_TOO_MUCH),
            "unspoken": {
                protocol: as_reply(error("no_capable_instance", f"No instance speaks {protocol}."))
                for protocol in CLIENT_PATHS
            },
        }
        # The router's own words, cut where the rules' names go.
        for rule in [each for each in self._rules if each.only][:1]:
            for key, rules in (("by_rule", (rule,)), ("by_rules", (rule, rule))):
                reply = as_reply(Verdict(rules).refusal())
                before, _, after = reply["body"].partition(", ".join(map(_quoted, rules)))
                refusals[key] = {"status": reply["status"], "before": before, "after": after}
        return refusals


def _header(rule: Rule) -> str | None:
    return rule.when.variable and header_of(rule.when.variable, "rules")


def _quoted(rule: Rule) -> str:
    """Its name as it stands in a refusal's JSON."""
    return as_json(repr(rule.name))[1:-1]


def _names(instances: Iterable[str]) -> list[str]:
    return [header_name(name) for name in instances]


def _rule_digest(rule: Rule) -> str:
    return _digest([rule.when.model_dump(exclude_none=True), sorted(rule.only or ()), rule.private])


def _digest(value: object) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()
