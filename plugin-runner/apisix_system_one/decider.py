"""One decision: request → conversation → ranking → plan. It reads memory, and writes nothing."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from .conversation import UnreadableBody, read_conversation
from .decision import Decision
from .plan import Plan, Reason, Reply
from .policy.eligibility import terms, tier_name
from .policy.health import Health
from .policy.latency import Latencies
from .policy.pinning import pins
from .policy.planner import Planner
from .policy.records import ranking_records, variant_record
from .policy.rules import Rulebook
from .policy.state import name_holders
from .policy.step import Refusal, Situation
from .policy.variants import DEFAULT, serving_variant, variant_conf
from .rankers.base import RankerError
from .rankers.grouping import group_instances
from .runtime.history import NOT_YOURS, History
from .runtime.memory import memory_key

if TYPE_CHECKING:
    from collections.abc import Collection

    from .conversation import Conversation
    from .plan import Request
    from .policy.eligibility import Terms
    from .policy.past import Past
    from .rankers.base import Ranker, Ranking
    from .route.router_conf import RouterConf, RouterInstance
    from .runtime.services import Services

_LARGE_BODY = 1024 * 1024  # bytes; read in a thread, so that other requests go on


@dataclass(frozen=True)
class _Policy:
    """The route's own policy, or a variant's."""

    conf: RouterConf
    instances: dict[str, RouterInstance]
    ranker: Ranker
    local_ranker: Ranker | None
    """The only one that may see private text."""
    planner: Planner
    terms: dict[str | None, Terms]


class Decider:
    def __init__(self, conf: RouterConf, services: Services) -> None:
        options = self._options = conf.system_one_opts
        self._services = services
        self._policies = {DEFAULT: self._policy(DEFAULT, conf)} | {
            variant.name: self._policy(variant.name, variant_conf(conf, variant))
            for variant in options.variants
        }
        self._pins = pins(conf)
        self.rulebook = Rulebook(options)
        self.history = History(conf, services, keeps_rules=self.rulebook.restricts)
        self.scope = lru_cache(1024)(partial(memory_key, conf.route))
        """From a consumer to what stands for it and the route in the memory's keys."""
        self.latencies = services.latencies.setdefault(conf.route, Latencies())
        clock = asyncio.get_running_loop().time
        self.health = services.health.setdefault(conf.route, Health(clock))
        self._counts_tokens = any(
            each.price or each.capabilities.context_window for each in conf.instances
        ) or any(rule.when.min_tokens for rule in options.rules)
        # End before the gateway stops waiting, so that a degraded answer still reaches it.
        self.seconds = (options.timeout - min(options.timeout / 10, 50)) / 1000

    def _policy(self, variant: str, conf: RouterConf) -> _Policy:
        grouping, pool = group_instances(conf), self._services.rankers
        tiers: list[str | None] = [*conf.system_one_opts.tiers] or [None]
        return _Policy(
            conf,
            {each.name: each for each in conf.instances},
            pool.ranker(conf, variant, grouping),
            pool.local_ranker(conf, variant, grouping),
            Planner(conf, grouping),
            {tier: terms(conf, tier) for tier in tiers},
        )

    async def prepare(self, *, only_local: bool = False) -> None:
        for policy in self._policies.values():
            if ranker := policy.local_ranker if only_local else policy.ranker:
                await ranker.prepare()

    async def decide(
        self, request: Request, scope: str, variant: str | None = None, *, explain: bool = True
    ) -> Decision:
        deadline = asyncio.get_running_loop().time() + self.seconds
        decision = Decision(
            Plan(os.urandom(12).hex(), Reason.REFUSED), tier=tier_name(self._options, request.tier)
        )
        plan = decision.plan
        try:
            if len(request.body) < _LARGE_BODY:
                conversation, found = self._read(request)
            else:
                conversation, found = await asyncio.to_thread(self._read, request)
            decision.conversation = conversation
            # The memory gets a third of the time, which leaves the ranker most of it.
            past = await self.history.recall(decision, scope, deadline - self.seconds * 2 / 3)
            decision.verdict = self.rulebook.check(conversation, request, past, found)
            if past.is_anothers:  # after the rules, which say whether its text may be logged
                raise Refusal(NOT_YOURS)

            at = self._situation(decision, request.protocol, scope, past, variant, explain)
            planner = self._policies[decision.variant].planner
            planner.narrow(at)
            if lead := planner.lead(at):
                plan.instances, plan.reserves = planner.led(lead, at)
                plan.reason, plan.spill = lead.reason, lead.spill
            else:
                if request.until:
                    deadline = min(deadline, self._deadline_for(request.until))
                await self._rank(decision, at, deadline)
            name_holders(plan, at)
            decision.situation = at
        except UnreadableBody as error:
            plan.refusal = Reply.error(400, "invalid_json", str(error))
        except Refusal as refusal:
            plan.reason, plan.refusal, plan.headers = Reason.REFUSED, refusal.reply, refusal.headers
        if decision.verdict.rules:
            plan.rules, plan.is_private = (*decision.rules,), decision.verdict.private
        return decision

    async def shadow(self, served: Decision, at: Situation, variant: str) -> Decision:
        """What the variant would have planned in the same situation. Raises Refusal."""
        allowed = self._policies[variant].terms[served.tier]
        at = replace(at, terms=allowed, cost_preference=allowed.cost_preference, steps=[])
        at.dropped = dict(at.dropped)
        decision = Decision(
            Plan(served.plan.id, Reason.REFUSED), served.conversation, variant, situation=at
        )
        decision.records = at.steps
        deadline = asyncio.get_running_loop().time() + self.seconds
        await self._rank(decision, at, deadline, is_shadow=True)
        return decision

    def _deadline_for(self, until: float) -> float:
        margin = self._options.timeout / 1000 - self.seconds
        return asyncio.get_running_loop().time() + until - time.time() - margin

    def _read(self, request: Request) -> tuple[Conversation, Collection[str]]:
        """The conversation, and the rules' patterns that it holds."""
        found = read_conversation(request, self._options, count_tokens=self._counts_tokens)
        return found, self.rulebook.search(found)

    def _situation(
        self,
        decision: Decision,
        protocol: str,
        scope: str,
        past: Past,
        forced: str | None,
        explain: bool,
    ) -> Situation:
        """Choose the variant, and gather all that its steps look at."""
        conversation, variants = decision.conversation, self._options.variants
        seed = scope + (conversation.opening or decision.plan.id)
        if forced is not None:
            decision.variant = forced
        elif (held := past.owner or past.turn) and held.variant in self._policies:
            decision.variant = held.variant
        elif variants:
            decision.variant = serving_variant(variants, seed)
        if explain:
            decision.records += variant_record(variants, decision.variant, forced is not None)

        policy = self._policies[decision.variant]
        allowed = policy.terms[decision.tier]
        limit, now = allowed.max_latency, asyncio.get_running_loop().time
        return Situation(
            conversation,
            policy.instances,
            seed,
            allowed.cost_preference,
            slow=self.latencies.above(limit, now()) if limit else {},
            steps=decision.records,
            explains=explain,
            terms=allowed,
            protocol=protocol,
            verdict=decision.verdict,
            pin=self._pins.get(conversation.model or ""),
            past=past,
            health=self.health,
            scope=scope,
            dropped=decision.dropped,
        )

    async def _rank(
        self, decision: Decision, at: Situation, deadline: float, *, is_shadow: bool = False
    ) -> None:
        plan, policy = decision.plan, self._policies[decision.variant]
        if len(at.candidates) == 1:
            plan.reason = Reason.ONLY_CHOICE
        elif not decision.conversation.text:
            plan.reason = Reason.NO_TEXT
        else:
            services = self._services
            services.in_flight += not is_shadow  # shadows have a limit of their own
            try:
                if services.in_flight > services.settings.max_in_flight and not is_shadow:
                    raise RankerError("too many decisions are in flight", reason=Reason.OVERLOADED)
                decision.ranking = await _ranking(policy, at, deadline)
            except RankerError as error:
                decision.error, plan.reason = error, error.reason
            finally:
                services.in_flight -= not is_shadow

        if (ranking := decision.ranking) is None:
            plan.instances, plan.reserves = policy.planner.unranked(at)
            plan.spill = True
            return
        if at.explains:
            at.steps += ranking_records(policy.conf, ranking, is_private=at.verdict.private)
        plan.probabilities = policy.planner.by_instance(ranking.probabilities)
        order, has_picks = policy.planner.ranked(plan.probabilities, at, ranking)
        plan.instances, plan.reserves = order
        if ranking.degraded:
            plan.reason = Reason.DEGRADED
        elif has_picks:
            plan.reason = Reason.RANKED
        elif at.dropped and policy.planner.lost_its_best(plan.probabilities, at):
            plan.reason = Reason.BEST_DROPPED
        else:
            plan.reason = Reason.BELOW_THRESHOLD


async def _ranking(policy: _Policy, at: Situation, deadline: float) -> Ranking:
    conversation, local = at.conversation, policy.local_ranker
    ranker = local if at.verdict.private else policy.ranker
    assert ranker is not None, "without a local ranker, the step Private leads the plan"
    ranking = await ranker.rank(conversation.text, deadline)
    if ranking.says_little and conversation.with_context and local is not None:
        with suppress(RankerError):  # the first ranking is better than none
            ranking = await local.rank(conversation.with_context, deadline)
            conversation.text, conversation.with_context = conversation.with_context, ""
    return ranking
