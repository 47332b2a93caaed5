"""The router's Prometheus metrics, and the small server that shows them."""

from __future__ import annotations

import asyncio
import os
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

if TYPE_CHECKING:
    from collections.abc import AsyncIterator

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 5, 10)


class Metrics:
    """Labels take their values from the configuration, never from a client.

    An instance's label is `llm_instance`, since Prometheus has its own use for `instance`.
    """

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._by_route: list[Counter | Gauge | Histogram] = []
        self.decisions = self._counter(
            "decisions", "Decisions, by first pick.", "route", "variant", "llm_instance", "reason"
        )
        self.decision_seconds = Histogram(
            "system_one_decision_seconds",
            "Time to decide.",
            ["route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._by_route.append(self.decision_seconds)
        self.cache = self._counter(
            "cache_lookups", "Rankings, by whether they were a hit or a miss.", "route", "result"
        )
        self.breaker_open = self._gauge(
            "breaker_open", "1 while a ranker's breaker is open.", "route", "variant", "ranker"
        )
        self.ranker_tokens = self._counter(
            "ranker_tokens", "Input tokens that rankers billed.", "route", "variant", "ranker"
        )
        self.attempts = self._counter(
            "attempts", "Calls to instances.", "route", "variant", "llm_instance", "status"
        )
        self.shadow_decisions = self._counter(
            "shadow_decisions", "Decisions in shadow.", "route", "variant", "result"
        )
        self.rule_matches = self._counter(
            "rule_matches", "Requests that matched a rule.", "route", "rule"
        )
        self.spend = self._counter(
            "spend", "What answers cost, in the currency of `price`.", "route", "llm_instance"
        )
        self.instance_cooling = self._gauge(
            "instance_cooling", "1 while an instance keeps failing.", "route", "llm_instance"
        )
        self.memory_errors = self._counter("memory_errors", "Failed calls to Redis.")
        self.log_lines_lost = self._counter("log_lines_lost", "Decision log lines not written.")

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        counter = Counter(f"system_one_{name}", text, labels, registry=self._registry)
        if labels:
            self._by_route.append(counter)
        return counter

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        gauge = Gauge(
            f"system_one_{name}", text, labels, multiprocess_mode="livemax", registry=self._registry
        )
        self._by_route.append(gauge)
        return gauge

    def forget(self, route: str) -> None:
        """Remove the route's series. Those that several processes share cannot be removed."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            for metric in self._by_route:
                metric.remove_by_labels({"route": route})

    def render(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        merged = CollectorRegistry()
        MultiProcessCollector(merged)  # type: ignore[no-untyped-call]
        return generate_latest(merged)


@asynccontextmanager
async def serving(metrics: Metrics, host: str, port: int) -> AsyncIterator[None]:
    """Serve /metrics and /healthz. The processes of one runner share the port."""

    async def show(_: web.Request) -> web.Response:
        body = await asyncio.to_thread(metrics.render)
        return web.Response(body=body, content_type="text/plain; version=0.0.4", charset="utf-8")

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", show), web.get("/healthz", alive)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, reuse_port=True).start()
        yield
    finally:
        await runner.cleanup()
