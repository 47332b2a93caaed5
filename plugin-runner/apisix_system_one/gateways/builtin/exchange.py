"""One request's walk along its plan: the attempts, and then the outcome."""

from __future__ import annotations

import asyncio
from time import monotonic
from typing import TYPE_CHECKING

from ...plan import Attempt, Outcome
from ...route.router_conf import CHAT
from ..shared.answer import AnswerReader
from ..shared.walk import Walk
from .relay import Relay, respond

if TYPE_CHECKING:
    from aiohttp import web

    from ...plan import Plan
    from ..shared.body import Body
    from .route import LiveRoute

__all__ = ["Exchange", "respond"]


class Exchange:
    def __init__(
        self,
        route: LiveRoute,
        request: web.BaseRequest,
        protocol: str,
        body: Body,
        plan: Plan,
        tail: str = "",
    ) -> None:
        """`tail` is added to the instance's path, as in /v1/responses/compact."""
        self._route = route
        self._request = request
        self._protocol = protocol
        self._body = body
        self._plan = plan
        self._tail = tail
        self._hides_usage = route.wants_usage and protocol == CHAT and body.ask_for_usage()
        self._failed: tuple[Attempt, ...] = ()
        self._began = monotonic()

    async def run(self) -> web.StreamResponse:
        route, plan, body = self._route, self._plan, self._body
        walk = Walk(plan, route.conf, route.state)
        name = walk.first() or plan.instances[0]  # all may have begun to rest during the ranking
        relay = Relay(route, self._request, plan, name)
        try:
            while True:
                target = route.targets[name][self._protocol]
                target = target.below(self._tail) if self._tail else target
                relay.reader = AnswerReader(hide_usage=self._hides_usage)
                sent = body.changed(target.body, plan, name)
                response = await relay.run(target, sent, streams=body.streams)
                if response.prepared or relay.status < 300:
                    return response
                status = 502 if relay.is_no_answer else relay.status
                took = (monotonic() - relay.started) * 1000
                if (following := walk.after(name, status, took, relay.cause)) is None:
                    return response
                name = following
                self._failed += (Attempt(relay.name, relay.status),)
                relay = Relay(route, self._request, plan, name)
        finally:
            # This runs once the answer is written, and before the client's next turn is read.
            asyncio.get_running_loop().call_soon(self._report, relay)

    def _report(self, last: Relay) -> None:
        outcome = Outcome(
            self._plan.ticket,
            last.name,
            last.status,
            self._failed,
            last.is_stream,
            last.first_byte_ms,
            (monotonic() - self._began) * 1000,
        )
        last.reader.fill(outcome)
        self._route.router.report(outcome)
