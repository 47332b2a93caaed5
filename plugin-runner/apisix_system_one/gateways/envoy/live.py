"""A route while the service runs it: its router, and the instances that rest after a 429."""

from __future__ import annotations

import logging
from time import monotonic
from typing import TYPE_CHECKING

from ...router import Router
from ...runtime.logs import Throttle
from .route import EnvoyRoute

if TYPE_CHECKING:
    from ...route.files import RouteObject
    from ...runtime.services import Services
    from ..shared.walk import State


class LiveRoute(EnvoyRoute):
    def __init__(self, source: RouteObject, services: Services) -> None:
        super().__init__(source)
        options = self.conf.system_one_opts
        self.router = Router(self.router_conf, services)
        self.log = Throttle(logging.getLogger(__name__))
        self.wants_usage = services.settings.decision_log is not None
        limits = [options.max_latency, *(tier.max_latency for tier in options.tiers.values())]
        self.wants_latency = any(limits)
        self._rests_until = dict.fromkeys(self.targets, 0.0)

    async def prepare(self) -> None:
        """Wait for a local model, without which the route cannot work. Raises RankerError."""
        embeddings = self.conf.system_one_opts.embeddings
        if embeddings is not None and embeddings.provider == "local":
            await self.router.prepare()

    def rest(self, name: str, seconds: float) -> None:
        if name in self._rests_until:
            self._rests_until[name] = max(self._rests_until[name], monotonic() + seconds)

    def rest_left(self, name: str) -> float:
        return self._rests_until[name] - monotonic()

    def state(self, name: str) -> State:
        """Health is Envoy's to know."""
        return "limited" if self.rest_left(name) > 0 else "up"
