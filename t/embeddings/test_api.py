"""Embeddings from a provider: the wire, its limits, what is asked only once, and failures."""

import asyncio
import json

import pytest

from apisix_system_one.plan import Reason
from apisix_system_one.rankers.base import Option, RankerError
from apisix_system_one.rankers.embeddings import ranker as ranker_module
from t.embeddings.options import best, rank
from t.mocks.embeddings import MODEL

pytestmark = pytest.mark.anyio


async def test_openai(ranker, provider):
    provider.key = "sk-1"
    auth = {"header": {"Authorization": "Bearer sk-1"}}
    ranking = await rank(ranker(provider.conf | {"auth": auth}), "a cheap flight and hotel")
    assert ranking.probabilities["travel"] > 0.8
    assert sum(ranking.probabilities.values()) == pytest.approx(1)
    assert (ranking.ranker, ranking.model, ranking.tokens) == ("embeddings", MODEL, 5)
    assert provider.last.json == {"model": "small", "input": ["a cheap flight and hotel"]}


async def test_azure(ranker, provider):
    provider.key = "az-1"
    conf = {"provider": "azure-openai", "endpoint": provider.azure_endpoint}
    azure = ranker(conf | {"auth": {"header": {"api-key": "az-1"}}})
    assert await best(azure, "bake a cake") == "cooking"
    assert provider.last.query == {"api-version": "2024-10-21"}
    assert "model" not in provider.last.json


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/"])
async def test_a_base_url_gets_the_usual_path(ranker, provider, path):
    await ranker(provider.conf | {"endpoint": provider.url + path}).prepare()
    assert provider.last.path == "/v1/embeddings"


async def test_prototypes_and_prompts_are_embedded_once(ranker, provider):
    one = ranker(provider.conf)
    await asyncio.gather(*(rank(one, f"prompt {number}") for number in range(10)))
    again = await rank(one, "prompt 3")
    assert len(provider.texts) == len(set(provider.texts))
    assert "book a flight" in provider.texts
    assert again.tokens == 0


async def test_with_no_cache_no_prompt_is_remembered(ranker, provider):
    one = ranker(provider.conf, keeps_prompts=False)
    assert [(await rank(one, "a prompt")).tokens for _ in range(2)] == [2, 2]


async def test_long_and_many_texts_stay_within_the_limits(ranker, provider):
    examples = tuple(f"{number} " + "漢字" * 5000 for number in range(64))
    one = ranker(provider.conf, [Option("a", "語" * 4096, examples), Option("b", "Other.")])
    await rank(one, "start " + "😀" * 30_000 + " end")
    assert provider.texts[-1].startswith("start ")
    assert provider.texts[-1].endswith(" end")
    assert len(provider.texts) == len(set(provider.texts)), "a refused batch was sent again"


async def test_batches_shrink_for_a_server_with_lower_limits(ranker, provider):
    provider.most_texts = 16
    assert await best(ranker(provider.conf), "bake a cake") == "cooking"


async def test_a_failure_is_not_repeated_on_every_request(ranker, provider):
    provider.status = 500
    one = ranker(provider.conf)
    for _ in range(20):
        with pytest.raises(RankerError, match="answered 500"):
            await rank(one, "anything")
    assert provider.calls == 1


async def test_after_a_pause_it_goes_on_from_where_it_failed(ranker, provider, monkeypatch):
    monkeypatch.setattr(ranker_module, "FIRST_PAUSE_SECONDS", 0)
    provider.status = lambda texts: 503 if provider.calls == 2 else 200
    one = ranker(provider.conf)
    with pytest.raises(RankerError):
        await one.prepare()
    assert await best(one, "bake a cake") == "cooking"
    assert provider.texts.count("Recipes, baking and cooking.") == 1


async def test_a_429_is_left_alone_for_its_retry_after(ranker, provider):
    provider.status, provider.headers = 429, {"Retry-After": "120"}
    with pytest.raises(RankerError) as caught:
        await ranker(provider.conf).prepare()
    assert 100 < caught.value.retry_after <= 120


async def test_refused_prototypes_are_not_the_prompts_fault(ranker, provider):
    provider.status = 400
    with pytest.raises(RankerError) as caught:
        await rank(ranker(provider.conf), "anything")
    assert not caught.value.blames_prompt
    assert "Recipes" not in str(caught.value)


async def test_a_caller_who_leaves_does_not_end_the_fit(ranker, provider):
    provider.delay = 0.1
    one = ranker(provider.conf)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(rank(one, "anything"), 0.01)
    assert await best(one, "bake a cake") == "cooking"
    assert len(provider.texts) == len(set(provider.texts))


async def test_the_providers_timeout(ranker, provider):
    one = ranker(provider.conf | {"timeout": 50})
    await one.prepare()
    provider.delay = 30
    with pytest.raises(RankerError) as caught:
        await rank(one, "anything")
    assert caught.value.reason is Reason.RANKER_TIMEOUT


@pytest.mark.parametrize(
    "reply",
    [
        [],
        {"data": []},
        {"data": [3]},
        {"data": [{"embedding": "AAAA"}]},
        {"data": [{"embedding": []}]},
        {"data": [{"embedding": [None] * 256}]},
        {"data": [{"embedding": [0] * 256}]},
        {"data": [{"embedding": [1e300] * 256}]},
        {"data": [{"embedding": [1, 2, 3]}]},
        {"data": [{"index": 7, "embedding": [1] * 256}]},
    ],
)
async def test_nonsense_is_an_error(ranker, provider, reply):
    one = ranker(provider.conf)
    await one.prepare()
    provider.raw = json.dumps(reply).encode()
    with pytest.raises(RankerError, match="vector"):
        await rank(one, "anything")
