"""A route while the service runs it: its router, and what it needs to know of an answer."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from ...router import Router
from ...runtime.logs import Throttle
from ..shared.support import wants_usage
from .route import EnvoyRoute

if TYPE_CHECKING:
    from ...route.files import RouteObject
    from ...runtime.services import Services
    from ..shared.walk import State
    from .witness import Witness


class LiveRoute(EnvoyRoute):
    def __init__(self, source: RouteObject, services: Services) -> None:
        super().__init__(source)
        options = self.conf.system_one_opts
        self.router = Router(self.router_conf, services)
        self.log = Throttle(logging.getLogger(__name__))
        self.wants_usage = wants_usage(self.conf, services.settings)
        limits = [options.max_latency, *(tier.max_latency for tier in options.tiers.values())]
        self.wants_latency = any(limits)
        self.watched: dict[str, Witness] = {}
        """By ticket, the answers that are being read, and whose outcomes are still to come."""

    async def prepare(self) -> None:
        """Wait for a local model, without which the route cannot work. Raises RankerError."""
        await self.router.ready()

    def rest(self, name: str, seconds: float) -> None:
        self.router.rest(name, seconds)

    def rest_left(self, name: str) -> float:
        return self.router.health.rest_left(name)

    def state(self, name: str) -> State:
        """Health is Envoy's to know."""
        return "limited" if self.rest_left(name) > 0 else "up"

    def succeed(self, previous: LiveRoute) -> None:
        """Take over from `previous`, keeping what is known of the instances that are unchanged."""
        for instance in self.conf.instances:
            if instance not in previous.conf.instances:
                self.router.forget(instance.name)
        self.watched = previous.watched
        previous.router.close()
