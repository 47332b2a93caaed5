"""One decision: request → conversation → ranking → plan. It reads memory, and writes nothing."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from .conversation import UnreadableBody, read_conversation
from .decision import Decision
from .plan import Plan, Reason, Reply
from .policy.eligibility import objection, takes_anything, terms, tier_name
from .policy.latency import Latencies
from .policy.planner import Planner, Situation
from .policy.variants import DEFAULT, serving_variant, variant_conf
from .rankers.base import RankerError
from .rankers.grouping import group_instances
from .runtime.memory import memory_key

if TYPE_CHECKING:
    from .conversation import Conversation
    from .plan import Request
    from .policy.eligibility import Terms
    from .rankers.base import Ranker
    from .route.router_conf import RouterConf, RouterInstance
    from .runtime.memory import Pick
    from .runtime.services import Services

_LARGE_BODY = 1024 * 1024  # bytes; read in a thread, so that other requests go on
_OUTCOME_WAITS = (0.005, 0.02, 0.05)  # seconds, for a response's outcome that is on its way


@dataclass(frozen=True)
class _Policy:
    """The route's own policy, or a variant's."""

    ranker: Ranker
    planner: Planner
    terms: dict[str | None, Terms]


class Decider:
    def __init__(self, conf: RouterConf, services: Services) -> None:
        options = conf.system_one_opts
        self._conf = conf
        self._options = options
        self._services = services
        self._policies = {DEFAULT: self._policy(DEFAULT, conf)} | {
            variant.name: self._policy(variant.name, variant_conf(conf, variant))
            for variant in options.variants
        }
        self._sorted_out = lru_cache(256)(self._sort_out)
        self.scope = lru_cache(1024)(partial(memory_key, conf.route))
        """From a consumer to what stands for it and the route in the memory's keys."""
        self.latencies = services.latencies.setdefault(conf.route, Latencies())
        self._counts_tokens = any(
            each.price or each.capabilities.context_window for each in conf.instances
        )
        # End before the gateway stops waiting, so that a degraded answer still reaches it.
        self._seconds = (options.timeout - min(options.timeout / 10, 50)) / 1000

    def _policy(self, variant: str, conf: RouterConf) -> _Policy:
        grouping = group_instances(conf)
        tiers: list[str | None] = [*conf.system_one_opts.tiers] or [None]
        return _Policy(
            self._services.rankers.ranker(conf, variant, grouping),
            Planner(conf, grouping),
            {tier: terms(conf, tier) for tier in tiers},
        )

    async def prepare(self) -> None:
        for policy in self._policies.values():
            await policy.ranker.prepare()

    async def decide(self, request: Request, scope: str, variant: str | None = None) -> Decision:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._seconds
        decision = Decision(
            Plan(os.urandom(12).hex(), Reason.REFUSED), tier=tier_name(self._options, request.tier)
        )
        plan = decision.plan
        try:
            conversation = decision.conversation = await self._read(request)
        except UnreadableBody as error:
            plan.refusal = Reply.error(400, "invalid_json", str(error))
            return decision

        seed = scope + (conversation.opening or plan.id)
        held, reason = await self._recall(decision, scope, deadline)
        if variant is not None:
            decision.variant = variant
        elif held is not None and held.variant in self._policies:
            decision.variant = held.variant
        elif self._options.variants:
            decision.variant = serving_variant(self._options.variants, seed)

        at = self._situation(decision, request.protocol, seed, clock())
        if at is None:
            return decision
        planner = self._policies[decision.variant].planner
        if self._options.pinning and conversation.model and conversation.model in at.candidates:
            plan.reason = Reason.PINNED
            plan.instances, plan.reserves = planner.held([conversation.model], at)
        elif held is not None and held.instances[0] in at.candidates:
            plan.reason, plan.spill = reason, held.spill
            plan.instances, plan.reserves = planner.held(held.instances, at)
        else:
            full = self._services.in_flight >= self._services.settings.max_in_flight
            self._services.in_flight += 1
            try:
                await self._rank(decision, at, deadline, overloaded=full)
            finally:
                self._services.in_flight -= 1
        return decision

    async def shadow(self, served: Decision, at: Situation, variant: str) -> Decision:
        """What the variant would have planned in the same situation."""
        preference = self._policies[variant].terms[served.tier].cost_preference
        at = replace(at, cost_preference=preference, steps=[])
        decision = Decision(
            Plan(served.plan.id, Reason.REFUSED), served.conversation, variant, situation=at
        )
        await self._rank(decision, at, asyncio.get_running_loop().time() + self._seconds)
        return decision

    async def _read(self, request: Request) -> Conversation:
        count = self._counts_tokens
        if len(request.body) < _LARGE_BODY:
            return read_conversation(request, self._options, count_tokens=count)
        return await asyncio.to_thread(
            read_conversation, request, self._options, count_tokens=count
        )

    async def _recall(
        self, decision: Decision, scope: str, deadline: float
    ) -> tuple[Pick | None, Reason]:
        """The earlier pick that this request continues, if any, and the reason to give for it."""
        conversation, memory = decision.conversation, self._services.memory
        deadline -= self._seconds * 2 / 3  # leave the ranker most of the time
        if conversation.turn:
            decision.turn_key = memory_key(scope, conversation.turn)

        if conversation.previous_response is not None:
            key = memory_key(scope, "response", conversation.previous_response)
            held = await memory.get(key, deadline)
            for wait in _OUTCOME_WAITS:
                if held is not None or asyncio.get_running_loop().time() + 2 * wait > deadline:
                    break
                await asyncio.sleep(wait)
                held = await memory.get(key, deadline)
            return held, Reason.PREVIOUS_RESPONSE

        if conversation.tool_call is None or not conversation.turn:
            return None, Reason.STICKY
        # From its first tool call on, a turn is apart from others that began with the same words.
        asked = decision.turn_key
        decision.turn_key = memory_key(scope, conversation.turn, "call", conversation.tool_call)
        held = await memory.get(decision.turn_key, deadline) or await memory.get(asked, deadline)
        return held, Reason.STICKY

    def _sort_out(
        self, variant: str, tier: str | None, protocol: str
    ) -> tuple[dict[str, RouterInstance], list[RouterInstance]]:
        """The instances that a caller may use, and those of them that some request may not fit."""
        allowed = self._policies[variant].terms[tier]
        doubtful = [
            i for i in allowed.instances if not takes_anything(i, protocol, allowed.max_cost)
        ]
        return {each.name: each for each in allowed.instances}, doubtful

    def _situation(
        self, decision: Decision, protocol: str, seed: str, now: float
    ) -> Situation | None:
        """Drop what may not or cannot take the request. If that is everything, refuse it."""
        allowed = self._policies[decision.variant].terms[decision.tier]
        candidates, doubtful = self._sorted_out(decision.variant, decision.tier, protocol)
        objections = {
            each.name: why
            for each in doubtful
            if (why := objection(each, decision.conversation, protocol, allowed.max_cost))
        }
        if objections:
            candidates = {name: each for name, each in candidates.items() if name not in objections}
        decision.dropped = objections
        if allowed.tier is not None:
            outside = f"is not in tier {allowed.tier}"
            decision.dropped = {
                each.name: objections.get(each.name, outside)
                for each in self._conf.instances
                if each.name not in candidates
            }
        if not candidates:
            reasons = "; ".join(f"{name}: {why}" for name, why in objections.items())
            message = f"No instance can take this request. {reasons}."
            decision.plan.refusal = Reply.error(400, "no_capable_instance", message)
            return None
        slow = self.latencies.above(allowed.max_latency, now) if allowed.max_latency else {}
        decision.situation = Situation(
            decision.conversation, candidates, seed, allowed.cost_preference, slow
        )
        return decision.situation

    async def _rank(
        self, decision: Decision, at: Situation, deadline: float, *, overloaded: bool = False
    ) -> None:
        plan, policy = decision.plan, self._policies[decision.variant]
        if len(at.candidates) == 1:
            plan.reason = Reason.ONLY_CHOICE
        elif not decision.conversation.text:
            plan.reason = Reason.NO_TEXT
        else:
            try:
                if overloaded:
                    raise RankerError("too many decisions are in flight", reason=Reason.OVERLOADED)
                decision.ranking = await policy.ranker.rank(decision.conversation.text, deadline)
            except RankerError as error:
                decision.error, plan.reason = error, error.reason
        if decision.ranking is None:
            plan.instances, plan.reserves = policy.planner.unranked(at)
            plan.spill = True
            return
        plan.probabilities = policy.planner.by_instance(decision.ranking.probabilities)
        (plan.instances, plan.reserves), cleared = policy.planner.ranked(plan.probabilities, at)
        if decision.ranking.degraded:
            plan.reason = Reason.DEGRADED
        else:
            plan.reason = Reason.RANKED if cleared else Reason.BELOW_THRESHOLD
