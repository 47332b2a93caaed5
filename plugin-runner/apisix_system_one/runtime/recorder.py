"""What the metrics and the decision log are told about one route. The log's fields are here."""

from __future__ import annotations

import logging
from functools import cache
from typing import TYPE_CHECKING, Any

from ..plan import FAIL_OPEN
from ..policy.cost import charge

if TYPE_CHECKING:
    from ..decision import Decision
    from ..plan import Outcome, Request
    from ..route.router_conf import RouterConf
    from .services import Services

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, conf: RouterConf, services: Services, rules_digest: str = "") -> None:
        metrics = services.metrics
        self._route = conf.route
        self._rules_digest = rules_digest if conf.system_one_opts.rules else None
        self._fallback = conf.fallback
        self._prices = {each.name: each.price for each in conf.instances if each.price}
        self._services = services
        self._log = services.decision_log
        self._seconds = metrics.decision_seconds.labels(conf.route)
        # Looking a series up by its labels costs more than counting in it.
        self._decisions = cache(metrics.decisions.labels)
        self._attempts = cache(metrics.attempts.labels)
        self._cache = cache(metrics.cache.labels)
        self._spend = cache(metrics.spend.labels)

    def decision(self, request: Request, decision: Decision) -> None:
        plan, route = decision.plan, self._route
        first = plan.instances[0] if plan.instances else ""
        self._decisions(route, decision.variant, first, plan.reason.value).inc()
        self._seconds.observe(decision.ms / 1000)
        if decision.ranking is not None:
            self._cache(route, "hit" if decision.ranking.cached else "miss").inc()
        for rule in plan.rules:
            self._services.metrics.rule_matches.labels(route, rule).inc()
        if decision.error is not None:
            self._services.log.warning(
                (route, plan.reason), "route %r falls back: %s", route, decision.error
            )
        if self._log is not None:
            fields = self._fields(decision) | {
                "consumer": request.consumer or None,
                "tier": decision.tier,
                "protocol": request.protocol,
                "dropped": decision.dropped,
                "rules": plan.rules,
                "rules_digest": self._rules_digest,
                "private": plan.is_private,
                "side_call": decision.conversation.is_side_call,
                "fallback": self._fallback,
            }
            if self._services.settings.log_prompts and not plan.is_private:
                fields["prompt"] = decision.conversation.text
            self._log.write("decision", fields)

    def shadow(self, served: Decision, shadow: Decision) -> None:
        first = served.plan.instances[0]
        if shadow.plan.reason in FAIL_OPEN:
            result = "failed"
        else:
            result = "agreed" if shadow.plan.instances[0] == first else "disagreed"
        self._services.metrics.shadow_decisions.labels(self._route, shadow.variant, result).inc()
        if self._log is not None:
            self._log.write("shadow", self._fields(shadow) | {"served": first, "result": result})

    def outcome(self, id: str, variant: str, outcome: Outcome) -> None:
        for instance, status in (*outcome.failed, (outcome.instance, outcome.status)):
            if instance is not None:
                self._attempts(self._route, variant, instance, status).inc()
        costs = self._costs(outcome) if self._prices else {}
        if outcome.instance in costs:
            self._spend(self._route, outcome.instance).inc(costs[outcome.instance])
        if self._log is None:
            return
        self._log.write(
            "outcome",
            {
                "id": id or None,
                "route": self._route,
                "variant": variant,
                "instance": outcome.instance,
                "status": outcome.status,
                "failed": [attempt._asdict() for attempt in outcome.failed],
                "stream": outcome.stream,
                "first_byte_ms": outcome.first_byte_ms,
                "duration_ms": outcome.duration_ms,
                "input_tokens": outcome.input_tokens,
                "output_tokens": outcome.output_tokens,
                "cached_tokens": outcome.cached_tokens,
                "cache_write_tokens": outcome.cache_write_tokens,
                "response_id": outcome.response_id,
                "unplanned": not id,
                "costs": costs,
            },
        )

    def attempt(self, variant: str, instance: str, status: int) -> None:
        self._attempts(self._route, variant, instance, status).inc()

    def cooling(self, instance: str, is_cooling: bool) -> None:
        self._services.metrics.instance_cooling.labels(self._route, instance).set(is_cooling)
        state = "keeps failing, and stands last" if is_cooling else "answers again"
        log.warning("route %r: instance %r %s", self._route, instance, state)

    def _costs(self, outcome: Outcome) -> dict[str, float]:
        """What the same tokens cost on each instance that has a price."""
        if outcome.input_tokens is None and outcome.output_tokens is None:
            return {}
        counts = (
            outcome.input_tokens,
            outcome.output_tokens,
            outcome.cached_tokens,
            outcome.cache_write_tokens,
        )
        used = [max(count or 0, 0) for count in counts]
        return {name: round(charge(price, *used), 12) for name, price in self._prices.items()}

    def _fields(self, decision: Decision) -> dict[str, Any]:
        plan, ranking = decision.plan, decision.ranking
        return {
            "id": plan.id,
            "route": self._route,
            "variant": decision.variant,
            "reason": plan.reason,
            "ranker": ranking and ranking.ranker,
            "model": ranking and ranking.model,
            "cached": ranking is not None and ranking.cached,
            "probabilities": {name: round(p, 6) for name, p in plan.probabilities.items()},
            "plan": plan.instances,
            "reserves": plan.reserves,
            "ms": round(decision.ms, 3),
        }
