"""Builds a route's ranker, and keeps its parts for as long as their configuration is unchanged.

So a route that is applied again keeps its fitted model, its cache and its breakers' state.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import orjson
from cachetools import LRUCache

from . import system_one
from .breaker import Breaker
from .cache import Cached, RankingStore
from .http import JsonEndpoint
from .hybrid import Hybrid

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..network.http_client import Client
    from ..route.options import Embeddings
    from ..route.router_conf import RouterConf
    from ..runtime.metrics import Metrics
    from .base import Ranker, RankerError, Ranking
    from .grouping import Grouping

log = logging.getLogger(__name__)

_KEPT = 128


class RankerPool:
    def __init__(self, client: Client, metrics: Metrics, cache_size: int) -> None:
        self._client = client
        self._metrics = metrics
        self._store = RankingStore(cache_size)
        self._breakers: LRUCache[bytes, Breaker] = LRUCache(_KEPT)

    def ranker(self, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        options = conf.system_one_opts

        def part(kind: str, inputs: set[str], shown: Any, build: Callable[[], Ranker]) -> Ranker:
            identity = conf.route, kind, options.model_dump(include={"ssl_verify", *inputs}), shown
            key = blake2b(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).digest()
            if key not in self._breakers:
                watch = _Watch(self._metrics, conf.route, variant, kind)
                self._breakers[key] = Breaker(build(), watch)
            breaker = self._breakers[key]
            return Cached(breaker, self._store, key, ttl) if (ttl := options.cache_ttl) else breaker

        parts = []
        if (embeddings := options.embeddings) is not None:
            parts.append(
                part(
                    "embeddings",
                    {"embeddings"},
                    grouping.flat_options(),
                    lambda: self._embeddings(embeddings, grouping, options.ssl_verify),
                )
            )
        if (url := options.endpoint) is not None:
            parts.append(
                part(
                    "system_one",
                    {"endpoint", "model", "auth", "instructions"},
                    grouping.branches,
                    lambda: self._system_one(url, conf, grouping),
                )
            )
        return Hybrid(parts[0], parts[1], options.hybrid_threshold) if parts[1:] else parts[0]

    def close(self) -> None:
        for flight in list(self._store.flights.values()):
            flight.cancel()

    def _embeddings(self, conf: Embeddings, grouping: Grouping, ssl_verify: bool) -> Ranker:
        from .embeddings import EmbeddingRanker  # a System One route need not load it

        verify = ssl_verify if conf.ssl_verify is None else conf.ssl_verify
        return EmbeddingRanker(conf, grouping.flat_options(), self._client, ssl_verify=verify)

    def _system_one(self, url: str, conf: RouterConf, grouping: Grouping) -> Ranker:
        options = conf.system_one_opts
        endpoint = JsonEndpoint(
            self._client,
            url,
            options.auth,
            default_path=system_one.DEFAULT_PATH,
            ssl_verify=options.ssl_verify,
            max_bytes=system_one.MAX_REPLY_BYTES,
        )
        return system_one.SystemOneRanker(
            endpoint, options.model or "", options.instructions, grouping.branches
        )


@dataclass
class _Watch:
    """Tells the metrics and the log what one breaker sees."""

    metrics: Metrics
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
