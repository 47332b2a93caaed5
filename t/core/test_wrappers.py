"""The breaker, the cache and the hybrid, each around a scripted ranker."""

import asyncio
from dataclasses import replace
from unittest.mock import Mock

import pytest

from apisix_system_one.network.retry_after import retry_after
from apisix_system_one.plan import Reason
from apisix_system_one.rankers.base import RankerError, Ranking
from apisix_system_one.rankers.breaker import COOLDOWN_SECONDS, FAILURES_TO_OPEN, Breaker
from apisix_system_one.rankers.cache import Cached, RankingStore
from apisix_system_one.rankers.hybrid import Hybrid
from t.core.build import until

pytestmark = pytest.mark.anyio


class Scripted:
    def __init__(self, best=0.9, name="system_one"):
        self.ranking = Ranking({"a": best, "b": 1 - best}, name, "m", tokens=7)
        self.error = None
        self.only = None
        """The one text that gets the error, if not all do."""
        self.calls = 0
        self.gate = asyncio.Event()
        self.gate.set()

    async def rank(self, text, deadline):
        self.calls += 1
        await self.gate.wait()
        if self.error and self.only in (None, text):
            raise self.error
        return self.ranking


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


async def attempt(ranker, text="text", seconds=30):
    """The ranking, or the reason why there is none."""
    try:
        return await ranker.rank(text, asyncio.get_running_loop().time() + seconds)
    except RankerError as error:
        return error.reason


async def opened():
    inner, clock = Scripted(), Clock()
    breaker = Breaker(inner, Mock(), clock)
    inner.error = RankerError("down", status=500)
    for _ in range(FAILURES_TO_OPEN):
        assert await attempt(breaker) == Reason.RANKER_ERROR
    return breaker, inner, clock


async def test_an_open_breaker_makes_no_call():
    breaker, inner, _ = await opened()
    assert await attempt(breaker) == Reason.BREAKER_OPEN
    assert inner.calls == FAILURES_TO_OPEN


async def test_one_probe_at_a_time_tests_recovery():
    breaker, inner, clock = await opened()
    clock.now += COOLDOWN_SECONDS
    assert [await attempt(breaker), await attempt(breaker)] == ["ranker_error", "breaker_open"]
    clock.now += COOLDOWN_SECONDS
    inner.error = None
    inner.gate.clear()
    probe = asyncio.create_task(attempt(breaker))
    await until(lambda: inner.calls == FAILURES_TO_OPEN + 2)
    assert await attempt(breaker) == Reason.BREAKER_OPEN
    inner.gate.set()
    assert await probe == await attempt(breaker) == inner.ranking


async def test_a_cancelled_probe_makes_way_for_another():
    breaker, inner, clock = await opened()
    clock.now += COOLDOWN_SECONDS
    inner.error = None
    inner.gate.clear()
    probe = asyncio.create_task(attempt(breaker))
    await until(lambda: inner.calls > FAILURES_TO_OPEN)
    probe.cancel()
    await asyncio.wait([probe])
    inner.gate.set()
    assert await attempt(breaker) == inner.ranking


async def test_retry_after_is_respected():
    inner, clock = Scripted(), Clock()
    breaker = Breaker(inner, Mock(), clock)
    inner.error = RankerError("busy", status=429, retry_after=60)
    await attempt(breaker)
    inner.error, clock.now = None, 59
    assert await attempt(breaker) == Reason.BREAKER_OPEN
    clock.now = 60
    assert await attempt(breaker) == inner.ranking


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Fri, 31 Dec 2999 23:59:59 GMT"}, 300),
        ({"retry-after": "nan"}, 0),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read(headers, seconds):
    assert retry_after(headers) == seconds


@pytest.mark.parametrize("status", [400, 413, 422])
async def test_bad_prompts_do_not_open_the_breaker(status):
    inner = Scripted()
    breaker = Breaker(inner, Mock())
    inner.error, inner.only = RankerError("refused", status=status), "odd"
    reasons = {await attempt(breaker, "odd") for _ in range(3 * FAILURES_TO_OPEN)}
    assert reasons == {Reason.RANKER_ERROR}
    assert await attempt(breaker) == inner.ranking


async def test_a_400_for_every_prompt_opens_the_breaker_until_the_server_is_mended():
    inner, clock, observer = Scripted(), Clock(), Mock()
    breaker = Breaker(inner, observer, clock)
    inner.error = RankerError("host answered 400", status=400)
    for _ in range(FAILURES_TO_OPEN):
        await attempt(breaker)
    assert await attempt(breaker) == Reason.BREAKER_OPEN
    (error,) = observer.opened.call_args.args
    assert (error.refuses_all, error.blames_prompt) == (True, False)
    assert "answered 400" in str(error)
    assert "model's name" in str(error)

    clock.now += COOLDOWN_SECONDS
    assert [await attempt(breaker), await attempt(breaker)] == ["ranker_error", "breaker_open"]
    clock.now += COOLDOWN_SECONDS
    inner.only = "odd"  # an odd prompt that happens to be the probe does not keep it open
    assert await attempt(breaker, "odd") == Reason.RANKER_ERROR
    assert await attempt(breaker) == inner.ranking
    observer.closed.assert_called_once()


async def test_a_request_with_no_time_left_costs_no_call_and_is_no_failure():
    inner = Scripted()
    breaker = Breaker(inner, Mock())
    reasons = {await attempt(breaker, seconds=-1) for _ in range(2 * FAILURES_TO_OPEN)}
    assert (reasons, inner.calls) == ({Reason.RANKER_TIMEOUT}, 0)
    assert await attempt(breaker) == inner.ranking


@pytest.mark.parametrize("is_local", [True, False])
async def test_only_a_remote_rankers_timeouts_open_the_breaker(is_local):
    inner = Scripted()
    inner.is_local = is_local
    inner.gate.clear()
    breaker = Breaker(inner, Mock())
    reasons = {await attempt(breaker, seconds=0.01) for _ in range(2 * FAILURES_TO_OPEN)}
    assert (Reason.BREAKER_OPEN in reasons) != is_local


async def test_the_cache_keeps_all_of_a_ranking_but_no_degraded_one():
    inner = Scripted()
    cached = Cached(inner, RankingStore(10), b"policy", 60)
    inner.ranking = replace(inner.ranking, degraded=True, says_little=True)
    assert (await attempt(cached)).degraded
    inner.ranking = replace(inner.ranking, degraded=False)
    assert await attempt(cached) == inner.ranking
    assert await attempt(cached) == replace(inner.ranking, tokens=0, cached=True)
    assert inner.calls == 2


async def test_the_breaker_keeps_the_deadline():
    inner = Scripted()
    inner.gate.clear()
    assert await attempt(Breaker(inner, Mock()), seconds=0.01) == Reason.RANKER_TIMEOUT


async def test_the_cache_is_keyed_bounded_and_expiring():
    inner, clock = Scripted(), Clock()
    store = RankingStore(2, clock)
    cached, other = Cached(inner, store, b"1", ttl=10), Cached(inner, store, b"2", ttl=10)
    assert [(await attempt(each)).cached for each in (cached, cached, other)] == [0, 1, 0]
    clock.now = 10
    assert not (await attempt(cached)).cached
    for text in "xyz":
        await attempt(cached, text)
    assert len(store.rankings) == 2


async def test_a_failure_is_not_cached():
    inner = Scripted()
    cached = Cached(inner, RankingStore(9), b"", ttl=10)
    inner.error = RankerError("down")
    assert await attempt(cached) == Reason.RANKER_ERROR
    inner.error = None
    assert await attempt(cached) == inner.ranking


async def test_callers_share_a_call_that_outlives_the_first():
    inner = Scripted()
    inner.gate.clear()
    cached = Cached(inner, RankingStore(9), b"", ttl=10)
    first, *others = (asyncio.create_task(attempt(cached)) for _ in range(4))
    await until(lambda: inner.calls)
    first.cancel()
    assert await attempt(cached, seconds=0.01) == Reason.RANKER_TIMEOUT
    inner.gate.set()
    assert [each.probabilities["a"] for each in await asyncio.gather(*others)] == [0.9] * 3
    assert inner.calls == 1


@pytest.mark.parametrize(
    ("best", "down", "expected"),
    [
        (0.9, None, ("embeddings", False, 0)),
        (0.6, None, ("system_one", False, 1)),
        (0.6, "system_one", ("embeddings", True, 1)),
        (0.9, "embeddings", ("system_one", False, 1)),
    ],
)
async def test_the_hybrid_asks_system_one_only_when_it_must(best, down, expected):
    parts = {name: Scripted(best, name) for name in ("embeddings", "system_one")}
    if down:
        parts[down].error = RankerError("down")
    ranking = await attempt(Hybrid(*parts.values(), sure=0.8))
    assert (ranking.ranker, ranking.degraded, parts["system_one"].calls) == expected


async def test_closing_the_cache_ends_the_wait_of_every_caller():
    inner, store = Scripted(), RankingStore(9)
    inner.gate.clear()
    cached = Cached(inner, store, b"", ttl=10)
    callers = [asyncio.create_task(attempt(cached)) for _ in range(2)]
    await until(lambda: inner.calls)
    store.close()
    await asyncio.wait(callers, timeout=5)
    assert [each.cancelled() for each in callers] == [True, True]
