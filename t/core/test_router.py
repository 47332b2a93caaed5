"""Memory, limits and tiers, through the calls that a gateway makes."""

import asyncio
import json
import random

import pytest

from apisix_system_one.gateways.shared.walk import offline_plan
from apisix_system_one.plan import Attempt, Outcome, Request
from apisix_system_one.route.router_conf import CHAT, RESPONSES
from apisix_system_one.router import Router
from t.core.build import chat, conf, routing, tool_result, until, user

pytestmark = pytest.mark.anyio

ASK = "Why does my build fail on Tuesdays?"


@pytest.fixture
def route(system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.35, "f": 0.05}
    return conf(endpoint=system_one.endpoint, threshold=0.3, cache_ttl=0)


def failover(plan, **fields):
    return Outcome(plan.ticket, "b", 200, (Attempt("a", 503),), **fields)


async def leads(router, request, name):
    plan = (await router.decide(request)).plan
    return plan.reason != "ranked" and plan.instances[0] == name


async def test_a_turn_sticks_before_its_outcome_and_is_corrected_by_it(route, system_one):
    step = chat(ASK, tool_result())
    async with routing(route) as (router, _):
        first = await router.plan(chat(ASK))
        assert await leads(router, step, "a")
        router.report(failover(first))
        await until(lambda: leads(router, step, "b"))
        assert (await router.plan(step)).instances == ("b", "f", "a")
    assert len(system_one.requests) == 1


@pytest.mark.parametrize(
    "opening",
    [{"role": "system", "content": "Triage the queue."}, user([{"type": "image_url"}])],
    ids=["system", "image"],
)
async def test_a_turn_without_human_words_stays_where_it_failed_over(route, opening):
    async with routing(route) as (router, _):
        first = await router.plan(chat(opening))
        assert first.reason == "no_text"
        router.report(Outcome(first.ticket, "b", 200, (Attempt("f", 503),)))
        await until(lambda: leads(router, chat(opening, tool_result()), "b"))
        assert await leads(router, chat(tool_result()), "f")


async def test_a_running_turn_is_not_moved_by_another_with_the_same_words(route, system_one):
    async with routing(route) as (router, _):
        await router.plan(chat(ASK))
        await router.plan(chat(ASK, tool_result("mine")))
        system_one.probabilities = {"b": 1}
        await router.plan(chat(ASK))
        assert await leads(router, chat(ASK, tool_result("mine"), tool_result("next")), "a")
        assert await leads(router, chat(ASK, tool_result("theirs")), "b")


async def test_memory_is_kept_apart_by_consumer_and_route(route):
    async with routing(route) as (router, services):
        await router.plan(chat(ASK, consumer="ann"))
        other = Router(route.model_copy(update={"route": "other"}), services)
        for asked, consumer, reason in [
            (router, "bob", "ranked"),
            (other, "ann", "ranked"),
            (router, "ann", "sticky"),
        ]:
            assert (await asked.plan(chat(ASK, tool_result(), consumer=consumer))).reason == reason


async def test_memory_is_bounded(route):
    async with routing(route, memory_size=2) as (router, _):
        for number in range(3):
            await router.plan(chat(f"{ASK} {number}"))
        assert not await leads(router, chat(f"{ASK} 0", tool_result()), "a")
        assert await leads(router, chat(f"{ASK} 2", tool_result()), "a")


async def test_a_response_is_continued_where_it_is_held_even_if_its_outcome_is_late(route):
    def responses(**body):
        return Request(json.dumps({"input": ASK, **body}).encode(), RESPONSES)

    async with routing(route) as (router, _):
        first = await router.plan(responses())
        asyncio.get_running_loop().call_soon(router.report, failover(first, response_id="r1"))
        held = await router.plan(responses(previous_response_id="r1"))
        unknown = await router.plan(responses(previous_response_id="r2"))
    assert (held.reason, held.instances) == ("previous_response", ("b",))
    assert unknown.reason == "ranked"


async def test_only_its_maker_continues_a_response_in_any_process(route, redis_server):
    def asks(consumer, **body):
        return Request(json.dumps({"input": ASK, **body}).encode(), RESPONSES, consumer)

    async def is_refused(consumer, **body):
        return (await two.decide(asks(consumer, **body))).plan.refusal is not None

    async with (
        routing(route, redis=redis_server.url) as (one, _),
        routing(route, redis=redis_server.url) as (two, _),
    ):
        one.report(failover(await one.plan(asks("ann")), response_id="r1", state_ids=("conv_1",)))
        await until(lambda: is_refused("bob", conversation="conv_1"))
        assert await is_refused("bob", previous_response_id="r1")
        assert await is_refused("", previous_response_id="r1")
        assert not await is_refused("bob", previous_response_id="r2")
        two.report(failover(await two.plan(asks("bob")), response_id="r1"))  # some ids are short
        for consumer in ("ann", "bob"):
            assert await leads(two, asks(consumer, previous_response_id="r1"), "b")


async def test_processes_share_memory_through_redis(route, redis_server):
    async with (
        routing(route, redis=redis_server.url) as (one, _),
        routing(route, redis=redis_server.url) as (two, _),
    ):
        first = await one.plan(chat(ASK))
        await until(lambda: leads(two, chat(ASK, tool_result()), "a"))
        two.report(failover(first))
        await until(lambda: leads(one, chat(ASK, tool_result()), "b"))


@pytest.mark.parametrize("fault", ["kill", "freeze"])
async def test_without_redis_a_process_keeps_its_own_memory(route, redis_server, fault):
    async with routing(route, redis=redis_server.url) as (router, services):
        getattr(redis_server.process, fault)()
        assert (await router.plan(chat("Who wrote Hamlet?", tool_result()))).reason == "ranked"
        await router.plan(chat(ASK))
        assert await leads(router, chat(ASK, tool_result()), "a")
        assert b"system_one_memory_errors_total 0.0" not in services.metrics.render()


async def test_decisions_past_the_limit_fall_back_at_once(route, system_one):
    system_one.delay = 0.2
    async with routing(route, max_in_flight=2) as (router, _):
        plans = await asyncio.gather(*(router.plan(chat(f"{ASK} {n}")) for n in range(4)))
        assert [plan.reason for plan in plans] == ["ranked"] * 2 + ["overloaded"] * 2
        assert (await router.plan(chat(ASK))).reason == "ranked"


async def test_a_route_that_is_applied_again_keeps_its_cache(system_one):
    async with routing(conf(endpoint=system_one.endpoint)) as (router, services):
        await router.plan(chat(ASK))
        same_ranker = Router(conf(endpoint=system_one.endpoint, threshold=0.2), services)
        reworded = Router(conf(endpoint=system_one.endpoint, instructions="Which?"), services)
        assert (await same_ranker.decide(chat(ASK))).ranking.cached
        assert not (await reworded.decide(chat(ASK))).ranking.cached


async def test_a_bug_fails_open_and_logs_no_prompt(route, monkeypatch, caplog):
    def broken(request, *_, **__):
        raise KeyError(request.body)

    monkeypatch.setattr("apisix_system_one.decider.read_conversation", broken)
    async with routing(route) as (router, _):
        assert (await router.plan(chat(ASK))).instances == ("f",)
    assert "KeyError" in caplog.text
    assert "Tuesdays" not in caplog.text


async def test_restrictions_outlast_a_bug(monkeypatch):
    prices = {"a": {"price": {"input": 0, "output": 1}}, "f": {"price": {"input": 0, "output": 99}}}
    monkeypatch.setattr("apisix_system_one.decider.read_conversation", None)
    async with routing(conf(prices, max_cost=0.01, pinning="strict")) as (router, _):
        plan = await router.plan(chat(ASK))
        assert (plan.reason, plan.instances + plan.reserves) == ("router_error", ("a",))
        assert (await router.plan(chat(ASK, n=100))).refusal.status == 503
        assert (await router.plan(chat(ASK, model=7))).refusal.status == 404


def random_route(rng, endpoint):
    names = list("abcde")
    instances = {
        name: {
            "description": rng.choice(["One.", "Two.", f"About {name}."]),
            "price": {"input": rng.random(), "output": 1},
            "capabilities": {"tools": rng.random() < 0.7},
        }
        for name in names
    }
    tiers = {tier: {"instances": rng.sample(names, rng.randint(1, 4))} for tier in ("free", "paid")}
    return conf(
        instances,
        endpoint,
        route=str(rng.random()),
        tiers=tiers,
        tier_variable="http_x_tier",
        default_tier="free",
        pinning=True,
        threshold=rng.choice([0, 0.3, 0.9]),
        top_k=rng.randint(1, 3),
        cost_preference=rng.random(),
        max_latency=100,
        variants=[{"name": "v", "share": 0.5, "threshold": 0.1}],
    )


async def test_no_path_leads_out_of_a_tier(system_one):
    """One conversation changes tier at random, so cache and memory know forbidden instances."""
    rng, reasons = random.Random(7), set()
    system_one.probabilities = {"a": 0.4, "b": 0.35, "c": 0.2, "d": 0.05}
    system_one.status = lambda state: 422 if "refused" in state else 200
    async with routing(conf()) as (_, services):
        for _ in range(40):
            router = Router(route := random_route(rng, system_one.endpoint), services)
            tiers = route.system_one_opts.tiers
            for _ in range(25):
                tier = rng.choice(["free", "paid", "gold", None])
                messages = [rng.choice([ASK, "A refused prompt here", ""])]
                messages += [tool_result()] * rng.randint(0, 1)
                request = chat(
                    *messages,
                    tier=tier,
                    protocol=rng.choice([CHAT, CHAT, RESPONSES]),
                    model=rng.choice(["auto", "auto", "auto", "a", "e"]),
                    tools=[{}] * rng.randint(0, 1),
                    previous_response_id="r" if rng.random() < 0.05 else None,
                )
                plan, offline = await router.plan(request), offline_plan(route, tier, CHAT)
                listed = [model["id"] for model in router.models(tier).body["data"][1:]]
                planned = plan.instances + plan.reserves
                allowed = set(tiers.get(tier, tiers["free"]).instances)
                assert set(planned) <= allowed
                assert {*offline.instances, *offline.reserves} == set(listed) == allowed
                assert len(planned) == len(set(planned))
                assert bool(plan.instances) != bool(plan.refusal)
                reasons.add(plan.reason)
                if planned:
                    answer = {"stream": True, "first_byte_ms": 150 * rng.random()}
                    router.report(
                        Outcome(plan.ticket, rng.choice(planned), 200, response_id="r", **answer)
                    )
    paths = "ranked below_threshold sticky previous_response pinned no_text ranker_error refused"
    assert reasons >= set(paths.split())
