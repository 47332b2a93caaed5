"""Builds a route's ranker, and keeps its parts for as long as their configuration is unchanged.

So a route that is applied again keeps its fitted model, its cache and its breakers' state.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from hashlib import blake2b
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

import orjson
from cachetools import LRUCache

from .breaker import Breaker
from .cache import Cached, RankingStore
from .hybrid import Hybrid
from .table import kinds_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from prometheus_client import Counter, Gauge

    from ..network.http_client import Client
    from ..route.router_conf import RouterConf
    from .base import Ranker, RankerError, Ranking
    from .grouping import Grouping
    from .table import Kind

log = logging.getLogger(__name__)

_KEPT = 128


class Meters(Protocol):
    """The metrics that the pool writes to."""

    breaker_open: Gauge
    ranker_tokens: Counter


def build(kind: Kind, conf: RouterConf, grouping: Grouping, client: Client) -> Ranker:
    """One kind's bare ranker, with no cache, breaker or deadline."""
    module = import_module(f".{kind.module}", __package__)  # a route loads only what it uses
    ranker: Ranker = module.build(conf.system_one_opts, grouping, client)
    return ranker


def combined(parts: Sequence[Ranker], sure: float) -> Ranker:
    """Each is asked in turn, until one is sure."""
    return Hybrid(parts[0], combined(parts[1:], sure), sure) if parts[1:] else parts[0]


class RankerPool:
    def __init__(self, client: Client, metrics: Meters, cache_size: int) -> None:
        self.client = client
        self._metrics = metrics
        self._store = RankingStore(cache_size)
        self._breakers: LRUCache[bytes, Breaker] = LRUCache(_KEPT)

    def ranker(self, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        options = conf.system_one_opts
        parts = [self.part(kind, conf, variant, grouping) for kind in kinds_of(options)]
        return combined(parts, options.hybrid_threshold)

    def local_ranker(self, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker | None:
        """The part of `ranker` from which no text leaves the process, if there is one."""
        options = conf.system_one_opts
        local = (kind for kind in kinds_of(options) if kind.is_local(options))
        return next((self.part(kind, conf, variant, grouping) for kind in local), None)

    def part(self, kind: Kind, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        """One kind's ranker, behind its breaker and the cache."""
        options = conf.system_one_opts
        inputs = options.model_dump(include={"ssl_verify", *kind.fields, *kind.wording})
        identity = conf.route, kind.name, inputs, grouping.branches
        key = blake2b(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).digest()
        if key not in self._breakers:
            watch = _Watch(self._metrics, conf.route, variant, kind.name)
            self._breakers[key] = Breaker(build(kind, conf, grouping, self.client), watch)
        breaker = self._breakers[key]
        return Cached(breaker, self._store, key, ttl) if (ttl := options.cache_ttl) else breaker

    def close(self) -> None:
        for flight in list(self._store.flights.values()):
            flight.cancel()


@dataclass
class _Watch:
    """Tells the metrics and the log what one breaker sees."""

    metrics: Meters
    route: str
    variant: str
    kind: str

    def __post_init__(self) -> None:
        self._is_open = self.metrics.breaker_open.labels(self.route, self.variant, self.kind)
        self._tokens = self.metrics.ranker_tokens.labels(self.route, self.variant, self.kind)
        self._is_open.set(0)

    def opened(self, error: RankerError) -> None:
        self._is_open.set(1)
        log.warning("route %r: the %s ranker's breaker opened: %s", self.route, self.kind, error)

    def closed(self) -> None:
        self._is_open.set(0)
        log.info("route %r: the %s ranker is back", self.route, self.kind)

    def ranked(self, ranking: Ranking) -> None:
        self._tokens.inc(ranking.tokens)
