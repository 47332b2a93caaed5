"""A route while it is served: its router, its connections and the health of its instances."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from ...network.http_client import Client
from ...route.files import resolve_env
from ...router import Router
from ...runtime.logs import Throttle
from ..shared import upstream
from ..shared.headers import Inputs
from ..shared.paths import Paths
from ..shared.support import check_supported, wants_usage
from .health import Health

if TYPE_CHECKING:
    from ...route.files import RouteObject
    from ...runtime.services import Services
    from ..shared.walk import State

log = logging.getLogger(__name__)


class LiveRoute:
    def __init__(self, source: RouteObject, services: Services) -> None:
        """Raises Unsupported or RouteFileError. Nothing is served before `start`."""
        assert source.conf is not None
        self.id = source.id
        self.conf = conf = resolve_env(source.conf)
        check_supported(source.value, conf)
        self.paths = Paths(source.value)
        self.methods: list[str] | None = source.value.get("methods")
        self.inputs = Inputs(conf.system_one_opts)
        self.targets = {each.name: upstream.targets(each) for each in conf.instances}
        self.wants_usage = wants_usage(conf, services.settings)
        self._proxy = services.settings.proxy
        self.router = Router(conf.router_conf(self.id, upstream.protocols), services)
        self.health: dict[str, Health] = {}
        self._log = Throttle(log)
        self._probes: list[asyncio.Task[None]] = []

    async def prepare(self) -> None:
        """Wait for a local model, without which the route cannot work. Raises RankerError."""
        await self.router.ready()

    def start(self, previous: LiveRoute | None) -> None:
        """Take over from `previous`, keeping what it knew of the instances that are unchanged."""
        conf = self.conf
        self.client = Client(
            idle_seconds=conf.keepalive_timeout / 1000,
            idle_limit=conf.keepalive_pool if conf.keepalive else 0,
            proxy=self._proxy,
        )
        for instance in conf.instances:
            url = next(iter(self.targets[instance.name].values())).url
            health = previous.health.get(instance.name) if previous else None
            if health is not None and health.instance != instance:
                self.router.forget(instance.name)
                health = None
            health = self.health[instance.name] = health or Health(instance, url)
            health.rests = self.router.health
            if instance.checks:
                watch = health.watch(instance.checks.active, self._proxy)
                self._probes.append(asyncio.create_task(watch))
            if url.path.rstrip("/").endswith("/v1"):
                log.warning(
                    "instance %r: override.endpoint ends in /v1, and requests go to that very"
                    " path. Give the scheme and host alone, or the full path",
                    instance.name,
                )
        if "streaming_flush_interval_ms" in conf.model_fields_set:
            log.warning("streaming_flush_interval_ms has no effect here: tokens are sent at once")

    def state(self, name: str) -> State:
        return self.health[name].state

    def warn(self, name: str, trouble: str) -> None:
        self._log.warning((name, trouble), "instance %r %s", name, trouble)

    def retire(self) -> None:
        """Stop probing, and keep no connections. Requests in flight go on to their end."""
        for probe in self._probes:
            probe.cancel()
        self.client.close()
        self.router.close()
