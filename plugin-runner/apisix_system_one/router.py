"""One route's router: all that a gateway calls. It decides, remembers and records."""

from __future__ import annotations

import asyncio
import time
import traceback
from functools import partial
from typing import TYPE_CHECKING

from .decider import Decider
from .decision import Ticket
from .gateways.shared.walk import offline_plan
from .plan import DECISION_HEADER, PROBABILITIES_HEADER, REASON_HEADER, Reply, header_name
from .policy.variants import DEFAULT, shadow_variants
from .rankers.base import RankerError
from .route.router_conf import RESPONSES
from .runtime.endpoints import list_models, take_feedback
from .runtime.memory import Pick, memory_key
from .runtime.recorder import Recorder

if TYPE_CHECKING:
    from collections.abc import Callable

    from .decision import Decision
    from .plan import Outcome, Plan, Request
    from .policy.planner import Situation
    from .route.router_conf import RouterConf
    from .runtime.services import Services

MAX_SHADOWS_IN_FLIGHT = 100


class Router:
    def __init__(self, conf: RouterConf, services: Services) -> None:
        self.conf = conf
        self._options = conf.system_one_opts
        self._services = services
        self._decider = Decider(conf, services)
        self._recorder = Recorder(conf, services)
        self._places = {each.name: place for place, each in enumerate(conf.instances)}
        self._header_names = {name: header_name(name) for name in self._places}
        self._variants = [DEFAULT, *(variant.name for variant in self._options.variants)]
        self._has_shadows = any(variant.shadow for variant in self._options.variants)
        services.spawn(self._warm_up())

    async def prepare(self) -> None:
        """Wait until the rankers are ready. Raises RankerError if one cannot be."""
        await self._decider.prepare()

    async def decide(self, request: Request, variant: str | None = None) -> Decision:
        """Decide without remembering or recording; under `variant`, if one is named."""
        return await self._decide(request, self._decider.scope(request.consumer), variant)

    async def plan(self, request: Request) -> Plan:
        """The plan for a request that will be served. It fails open, and never raises."""
        try:
            return await self._plan(request)
        except Exception as error:
            self._log_bug(error)
            plan = offline_plan(self.conf, request.tier, request.protocol)
            if not plan.instances + plan.reserves:
                message = f"No instance speaks {request.protocol}."
                plan.refusal = Reply.error(400, "no_capable_instance", message)
            return plan

    def report(self, outcome: Outcome) -> None:
        """Learn what became of a plan. It returns at once, and never raises."""
        try:
            self._report(outcome)
        except Exception as error:
            self._log_bug(error)

    def models(self, tier: str | None) -> Reply:
        return list_models(self.conf, tier)

    def feedback(self, body: bytes, consumer: str = "") -> Reply:
        return take_feedback(self.conf, self._services.decision_log, body, consumer)

    async def _warm_up(self) -> None:
        try:
            await self.prepare()
        except RankerError as error:
            route = self.conf.route
            self._services.log.warning((route, "prepare"), "route %r: %s", route, error)

    async def _decide(self, request: Request, scope: str, variant: str | None = None) -> Decision:
        started = time.perf_counter()
        decision = await self._decider.decide(request, scope, variant)
        decision.ms = (time.perf_counter() - started) * 1000
        return decision

    async def _plan(self, request: Request) -> Plan:
        scope = self._decider.scope(request.consumer)
        decision = await self._decide(request, scope)
        plan, at = decision.plan, decision.situation
        plan.headers = self._headers(plan)
        self._recorder.decision(request, decision)
        if at is None:
            return plan
        if decision.turn_key:
            pick = Pick(plan.instances, plan.spill, decision.variant)
            self._services.memory.put(decision.turn_key, pick)
        plan.ticket = str(
            Ticket(
                plan.id,
                scope if request.protocol == RESPONSES else "",
                decision.turn_key,
                self._places[plan.instances[0]],
                self._variants.index(decision.variant),
            )
        )
        if self._has_shadows and decision.ranking is not None:
            for variant in shadow_variants(self._options.variants, at.seed):
                if self._services.shadows_in_flight < MAX_SHADOWS_IN_FLIGHT:
                    self._services.shadows_in_flight += 1
                    self._services.spawn(self._shadow(decision, at, variant))
        return plan

    def _headers(self, plan: Plan) -> dict[str, str]:
        headers = {}
        if self._options.debugging or self._services.decision_log is not None:
            headers[DECISION_HEADER] = plan.id
        if self._options.debugging:
            headers[REASON_HEADER] = plan.reason.value
            if plan.probabilities:
                headers[PROBABILITIES_HEADER] = ",".join(
                    f"{self._header_names[name]}:{probability:.4f}"
                    for name, probability in plan.probabilities.items()
                )
        return headers

    async def _shadow(self, served: Decision, at: Situation, variant: str) -> None:
        started = time.perf_counter()
        try:
            decision = await self._decider.shadow(served, at, variant)
            decision.ms = (time.perf_counter() - started) * 1000
            self._recorder.shadow(served, decision)
        except Exception as error:
            self._log_bug(error)
        finally:
            self._services.shadows_in_flight -= 1

    def _report(self, outcome: Outcome) -> None:
        ticket, instance = Ticket.parse(outcome.ticket), outcome.instance
        known = ticket.variant < len(self._variants)  # the route may have changed since
        variant = self._variants[ticket.variant] if known else DEFAULT
        self._recorder.outcome(ticket.id, variant, outcome)
        if instance not in self._places or outcome.status >= 400:
            return
        if outcome.stream and outcome.first_byte_ms is not None:
            now = asyncio.get_running_loop().time()
            self._decider.latencies.add(instance, outcome.first_byte_ms, now)
        if ticket.scope and outcome.response_id:
            key = memory_key(ticket.scope, "response", outcome.response_id)
            self._services.memory.put(key, Pick((instance,), False, variant))
        if ticket.turn_key and ticket.first != self._places[instance]:
            failed = {attempt.instance for attempt in outcome.failed}
            correct = partial(self._correct, ticket.turn_key, instance, failed, variant)
            # At once if that can be: the turn's next request may be right behind the outcome.
            if pick := self._services.memory.at_hand(ticket.turn_key):
                correct(pick)
            else:
                self._services.spawn(self._fetch_pick(ticket.turn_key, correct))

    async def _fetch_pick(self, key: str, then: Callable[[Pick | None], None]) -> None:
        then(await self._services.memory.get(key, asyncio.get_running_loop().time() + 1))

    def _correct(
        self, key: str, answered: str, failed: set[str], variant: str, pick: Pick | None
    ) -> None:
        """Another than the first pick answered: it leads from now on, and the failed come last."""
        pick = pick or Pick((self.conf.fallback,), False, variant)
        names = dict.fromkeys([answered, *sorted(pick.instances, key=failed.__contains__)])
        self._services.memory.put(key, pick._replace(instances=tuple(names)))

    def _log_bug(self, error: Exception) -> None:
        """Say where, but not the error's own words, which may quote a prompt."""
        kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        self._services.log.warning(
            (self.conf.route, kind), "route %r: unexpected %s in\n%s", self.conf.route, kind, where
        )
