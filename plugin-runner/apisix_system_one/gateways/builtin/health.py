"""Whether an instance may be tried now: its active health check, and the router's rests."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import TYPE_CHECKING

from yarl import URL

from ...network.http_client import Client
from ...policy.health import Health as RouteHealth

if TYPE_CHECKING:
    from ...route.checks import ActiveCheck
    from ...route.plugin import Instance
    from ..shared.walk import State

log = logging.getLogger(__name__)


class Health:
    def __init__(self, instance: Instance, url: URL) -> None:
        self.instance = instance
        self._url = url
        self._healthy = True
        self._streak: dict[str, int] = {}
        self.rests = RouteHealth(time.monotonic)
        """A route that is served puts its router's here."""

    @property
    def state(self) -> State:
        if self.rest_left > 0:
            return "limited"
        return "up" if self._healthy else "unhealthy"

    @property
    def rest_left(self) -> float:
        return self.rests.rest_left(self.instance.name)

    def rest(self, seconds: float) -> None:
        self.rests.rest(self.instance.name, seconds)

    async def watch(self, check: ActiveCheck, proxy: str | None = None) -> None:
        """Probe until cancelled, each time on a new connection."""
        client = Client(idle_limit=0, proxy=proxy)
        while True:
            if result := await self._probe(check, client):
                self._count(check, result)
            await asyncio.sleep((check.healthy if self._healthy else check.unhealthy).interval)

    def _count(self, check: ActiveCheck, result: str) -> None:
        """`result` is the name of the check's limit that it counts towards."""
        passed = result == "successes"
        if passed == self._healthy:
            self._streak.clear()
            return
        self._streak[result] = self._streak.get(result, 0) + 1
        if self._streak[result] >= getattr(check.healthy if passed else check.unhealthy, result):
            self._healthy = passed
            self._streak.clear()
            state = "healthy again" if passed else f"unhealthy ({result})"
            log.warning("instance %r is %s", self.instance.name, state)

    async def _probe(self, check: ActiveCheck, client: Client) -> str | None:
        origin = self._url.origin().with_port(check.port or self._url.port)
        try:
            async with asyncio.timeout(check.timeout):
                if check.type == "tcp":
                    _, writer = await asyncio.open_connection(origin.host, origin.port)
                    writer.close()
                    return "successes"
                status = await self._status(check, origin, client)
        except TimeoutError:
            return "timeouts"
        except (OSError, ValueError):
            return "tcp_failures"
        if status in check.healthy.http_statuses:
            return "successes"
        return "http_failures" if status in check.unhealthy.http_statuses else None

    async def _status(self, check: ActiveCheck, origin: URL, client: Client) -> int:
        # A probe carries the instance's key, so an https instance is never probed in the clear.
        scheme = "https" if check.type == "https" else origin.scheme
        base = origin.with_scheme(scheme).with_port(origin.port)
        url = URL(f"{base}/{check.http_path.removeprefix('/')}")
        headers = {"host": check.host} if check.host else {}
        for line in check.req_headers:
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        headers |= {name.lower(): value for name, value in self.instance.auth.header.items()}
        url, body = url.extend_query(self.instance.auth.query), check.http_req_body.encode()
        with await client.request(
            check.http_method,
            url,
            headers,
            body,
            check.timeout,
            verify=check.https_verify_certificate,
        ) as response:
            return response.status
