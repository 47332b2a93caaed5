"""Builds a route's ranker, and keeps its parts for as long as their configuration is unchanged.

So a route that is applied again keeps its fitted model, its cache and its breakers' state.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from hashlib import blake2b
from importlib import import_module
from typing import TYPE_CHECKING, Protocol
from weakref import WeakValueDictionary

import orjson
from cachetools import LRUCache

from .breaker import Breaker
from .cache import Cached, RankingStore
from .hybrid import Hybrid
from .relay import Relay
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

_KEPT = 128  # parts that stay although no router uses them, in case the route comes back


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
        self._parts: WeakValueDictionary[bytes, Ranker] = WeakValueDictionary()
        self._newest: WeakValueDictionary[bytes, Relay] = WeakValueDictionary()
        """Of the parts that rank the same instances, and so can stand in for each other."""
        self._recent: LRUCache[bytes, tuple[str, Ranker]] = LRUCache(_KEPT)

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
        fitted_on = grouping.fallback if kind.is_fitted else None
        key = _digest(
            conf.route, kind.name, inputs, grouping.branches, fitted_on, options.cache_ttl
        )
        if (part := self._parts.get(key)) is None:
            watch = _Watch(self._metrics, conf.route, variant, kind.name)
            part = Breaker(build(kind, conf, grouping, self.client), watch)
            if options.cache_ttl:
                part = Cached(part, self._store, key, options.cache_ttl)
            if kind.is_fitted:
                # Text goes only where this configuration sends it, whichever ranker answers.
                provider = "local" if kind.is_local(options) else inputs
                line = _digest(conf.route, variant, kind.name, provider, grouping.option_of)
                part = self._newest[line] = Relay(part, self._newest.get(line))
            self._parts[key] = part
        self._recent[key] = conf.route, part
        return part

    def forget(self, route: str) -> None:
        """Let the route's rankers go, once its routers have."""
        for key in [key for key, (owner, _) in self._recent.items() if owner == route]:
            del self._recent[key]

    def close(self) -> None:
        self._store.close()


def _digest(*parts: object) -> bytes:
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).digest()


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
