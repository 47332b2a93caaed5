"""One route's router: all that a gateway calls. It decides, remembers and records."""

from __future__ import annotations

import asyncio
import os
import time
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from .conversation.reader import model_in
from .decider import Decider
from .decision import NO_NOTES, Decision, Ticket
from .network.retry_after import MAX_SECONDS
from .plan import (
    DECISION_HEADER,
    PROBABILITIES_HEADER,
    REASON_HEADER,
    RULES_HEADER,
    Attempt,
    Plan,
    Reason,
    Reply,
    header_name,
)
from .policy.eligibility import permitted, tier_name
from .policy.offline import offline_plan
from .policy.step import Refusal
from .policy.unread import size_of
from .policy.variants import DEFAULT, shadow_variants
from .rankers.base import RankerError
from .runtime.endpoints import count_tokens, list_models, take_feedback
from .runtime.history import NOT_YOURS
from .runtime.recorder import Recorder

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .plan import Outcome, Request
    from .policy.step import Situation
    from .route.router_conf import RouterConf
    from .runtime.services import Services

MAX_SHADOWS_IN_FLIGHT = 100


class Router:
    def __init__(self, conf: RouterConf, services: Services) -> None:
        self.conf = conf
        self._options = conf.system_one_opts
        self._services = services
        self._decider = Decider(conf, services)
        self.health = self._decider.health
        """Which instances are failing, and which rest after a 429."""
        self.variables = self._decider.rulebook.variables
        """The gateway variables that the route's rules ask about, for `Request.variables`."""
        self._recorder = Recorder(conf, services, self._decider.rulebook.digest)
        self._places = {each.name: place for place, each in enumerate(conf.instances)}
        self._header_names = {name: header_name(name) for name in self._places}
        self._variants = [DEFAULT, *(variant.name for variant in self._options.variants)]
        self._has_shadows = any(variant.shadow for variant in self._options.variants)
        for name in self.health.failed:  # under an earlier version of the route
            if name not in self._places or not self._options.cooldown:
                self._forget_failures(name)
        self._warming = services.spawn(self._warm_up())

    def close(self) -> None:
        """Stop getting ready. Decisions in flight go on to their end."""
        self._warming.cancel()

    async def prepare(self) -> None:
        """Wait until the rankers are ready. Raises RankerError if one cannot be."""
        await self._decider.prepare()

    async def ready(self) -> None:
        """Wait for the local model, without which the route cannot work. Raises RankerError.

        A ranker on the network may be down now and up in a minute, so it is not waited for.
        """
        await self._decider.prepare(only_local=True)

    async def decide(
        self, request: Request, variant: str | None = None, *, explain: bool = True
    ) -> Decision:
        """Decide without remembering or recording; under `variant`, if one is named."""
        started = time.perf_counter()
        scope = self._decider.scope(request.consumer)
        decision = await self._decider.decide(request, scope, variant, explain=explain)
        decision.ms = (time.perf_counter() - started) * 1000
        return decision

    async def plan(self, request: Request) -> Plan:
        """The plan for a request that will be served. It fails open, and never raises."""
        try:
            return self._commit(request, await self.decide(request, explain=False))
        except Exception as error:
            self._log_bug(error)
            return self._plan_after_a_bug(request)

    def report(self, outcome: Outcome) -> None:
        """Learn what became of a plan. It returns at once, and never raises."""
        try:
            self._report(outcome)
        except Exception as error:
            self._log_bug(error)

    def count_break(self, ticket: str, instance: str) -> None:
        """An answer broke off after its outcome had been reported. Only the metrics learn that."""
        if instance in self._places:
            self._recorder.attempt(self._variant_of(Ticket.parse(ticket)), instance, 502)

    def rest(self, instance: str, seconds: float) -> None:
        """The instance answered 429 with this Retry-After. Plans leave it out for that long."""
        if instance in self._places:
            self.health.rest(instance, min(seconds, MAX_SECONDS))

    def forget(self, instance: str) -> None:
        """Its address or key has changed, so its failures and its rest say nothing any more."""
        self._forget_failures(instance)
        self.health.end_rest(instance)

    def models(
        self, tier: str | None, variables: Mapping[str, str] | None = None, name: str | None = None
    ) -> Reply:
        return list_models(self.conf, tier, variables, name)

    def feedback(self, body: bytes, consumer: str = "") -> Reply:
        return take_feedback(self.conf, self._services.decision_log, body, consumer)

    async def count_tokens(self, request: Request) -> Reply:
        return await asyncio.to_thread(count_tokens, self.conf, request)

    async def locate(self, response_id: str, request: Request) -> Plan:
        """The plan for reading, cancelling or deleting a response that this consumer made."""
        deadline = asyncio.get_running_loop().time() + self._decider.seconds
        scope = self._decider.scope(request.consumer)
        pick = await self._decider.history.holder(scope, response_id, deadline)
        allowed = [each.name for each in permitted(self.conf, request.tier)]
        if pick is None or pick.instances[0] not in allowed:
            plan = Plan("", Reason.REFUSED, refusal=NOT_YOURS)
        else:
            plan = Plan("", Reason.PREVIOUS_RESPONSE, pick.instances[:1])
            plan.is_private = bool(pick.matched)
        self._add_headers(plan)
        return plan

    async def _warm_up(self) -> None:
        try:
            await self.prepare()
        except RankerError as error:
            route = self.conf.route
            self._services.log.warning((route, "prepare"), "route %r: %s", route, error)

    def _commit(self, request: Request, decision: Decision) -> Plan:
        """Record and remember a decision whose plan is about to go out."""
        plan, at, history = decision.plan, decision.situation, self._decider.history
        scope = self._decider.scope(request.consumer)
        self._add_headers(plan)
        is_remembered = history.remember(decision, scope, request.protocol)
        if at is not None:
            made = 0.0
            if self.health.has_failures:
                self.health.probe(plan.instances[0], self._options.cooldown)
                made = time.time()
            first = self._places[plan.instances[0]] if is_remembered else -1
            variant = self._variants.index(decision.variant)
            notes = history.notes(decision, scope, request.protocol, made)
            plan.ticket = str(Ticket(plan.id, scope, decision.turn_key, first, variant, notes))
            if self._has_shadows and decision.ranking is not None and not plan.is_private:
                self._start_shadows(decision, at)
        self._recorder.decision(request, decision)
        return plan

    def _plan_after_a_bug(self, request: Request) -> Plan:
        fields = _fields(request.body)
        size = size_of(request.body, fields)
        size = size._replace(input=size.input + request.omitted)
        plan = offline_plan(
            self.conf, request.tier, request.protocol, request.variables, model_in(fields), size
        )
        plan.id, plan.reason = os.urandom(12).hex(), Reason.ROUTER_ERROR
        plan.ticket = str(Ticket(plan.id, "", "", -1, 0))
        self._add_headers(plan)
        with suppress(Exception):  # the bug may be in the recorder
            tier = tier_name(self._options, request.tier)
            self._recorder.decision(request, Decision(plan, tier=tier))
        return plan

    def _add_headers(self, plan: Plan) -> None:
        headers = plan.headers = {**plan.headers}
        if plan.id and (self._options.debugging or self._services.decision_log is not None):
            headers[DECISION_HEADER] = plan.id
        if self._options.debugging:
            headers[REASON_HEADER] = plan.reason.value
            if plan.rules:
                headers[RULES_HEADER] = ",".join(map(header_name, plan.rules))
            if plan.probabilities:
                headers[PROBABILITIES_HEADER] = ",".join(
                    f"{self._header_names[name]}:{probability:.4f}"
                    for name, probability in plan.probabilities.items()
                )

    def _start_shadows(self, served: Decision, at: Situation) -> None:
        for variant in shadow_variants(self._options.variants, at.seed):
            if self._services.shadows_in_flight < MAX_SHADOWS_IN_FLIGHT:
                self._services.shadows_in_flight += 1
                self._services.spawn(self._shadow(served, at, variant))

    async def _shadow(self, served: Decision, at: Situation, variant: str) -> None:
        started = time.perf_counter()
        try:
            decision = await self._decider.shadow(served, at, variant)
            decision.ms = (time.perf_counter() - started) * 1000
            self._recorder.shadow(served, decision)
        except Refusal:
            pass  # every instance has begun to rest since, so there is nothing to compare
        except Exception as error:
            self._log_bug(error)
        finally:
            self._services.shadows_in_flight -= 1

    def _report(self, outcome: Outcome) -> None:
        ticket, instance = Ticket.parse(outcome.ticket), outcome.instance
        variant = self._variant_of(ticket)
        self._recorder.outcome(ticket.id, variant, outcome)
        if instance not in self._places:
            return
        is_news = outcome.failed or outcome.status >= 400 or self.health.has_failures
        if is_news and ticket.id and self._options.cooldown:  # with no ticket, it may be stale
            self._learn_health(ticket, [*outcome.failed, Attempt(instance, outcome.status)])
        # A client that hangs up on a stream keeps what it got, and may go on from there.
        if outcome.status >= 400 and not (outcome.stream and outcome.first_byte_ms is not None):
            return
        if outcome.stream and outcome.first_byte_ms is not None and outcome.status < 400:
            now = asyncio.get_running_loop().time()
            self._decider.latencies.add(instance, outcome.first_byte_ms, now)
        has_moved = ticket.first != self._places[instance]
        if has_moved or ticket.notes is not NO_NOTES:
            self._decider.history.learn(ticket, variant, outcome, has_moved=has_moved)

    def _variant_of(self, ticket: Ticket) -> str:
        known = ticket.variant < len(self._variants)  # the route may have changed since
        return self._variants[ticket.variant] if known else DEFAULT

    def _learn_health(self, ticket: Ticket, attempts: list[Attempt]) -> None:
        health, made = self.health, ticket.notes.made
        attempts = [each for each in attempts if each.instance in self._places]
        before = {name: health.is_cooling(name) for name, _ in attempts}
        took = max(time.time() - made, 0) if made else 0
        health.learn(attempts, ticket.scope, self._options.cooldown, took)
        for name, was_cooling in before.items():
            if health.is_cooling(name) != was_cooling:
                self._recorder.cooling(name, not was_cooling)

    def _forget_failures(self, instance: str) -> None:
        if self.health.is_cooling(instance):
            self._recorder.cooling(instance, False)
        self.health.forget_failures(instance)

    def _log_bug(self, error: Exception) -> None:
        """Say where, but not the error's own words, which may quote a prompt."""
        kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        self._services.log.warning(
            (self.conf.route, kind), "route %r: unexpected %s in\n%s", self.conf.route, kind, where
        )


def _fields(body: bytes) -> dict[str, Any]:
    """Read apart from the conversation, since the bug may be in reading that."""
    try:
        return {**orjson.loads(body)}
    except (ValueError, TypeError):
        return {}
