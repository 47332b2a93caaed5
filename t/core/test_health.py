"""Passive health and rests, through the calls that a gateway makes."""

import asyncio

import pytest

from apisix_system_one.plan import Attempt, Outcome
from apisix_system_one.route.router_conf import MESSAGES
from apisix_system_one.router import Router
from t.core.build import chat, conf, routing, user

pytestmark = pytest.mark.anyio


@pytest.fixture
def route(system_one):
    system_one.probabilities = {"a": 0.9, "b": 0.1}
    return lambda **options: conf(endpoint=system_one.endpoint, threshold=0.3, **options)


async def order(router, consumer=""):
    return (await router.plan(chat("Why is the sky blue?", consumer=consumer))).instances


async def fail(router, times=5, status=504, consumer="", last=200):
    for _ in range(times):
        plan = await router.plan(chat("Why is the sky blue?", consumer=consumer))
        router.report(Outcome(plan.ticket, "f", last, (Attempt("a", status),)))


async def test_five_failures_put_an_instance_last_and_one_request_probes_it(route):
    async with routing(route(cooldown=1)) as (router, services):
        await fail(router, 4)
        assert await order(router) == ("a", "f")
        await fail(router, 1)
        assert await order(router) == ("f", "a")
        assert b'instance_cooling{llm_instance="a",route="chat"} 1' in services.metrics.render()
        await asyncio.sleep(1.05)
        plans = await asyncio.gather(*(router.plan(chat(f"Question {n}?")) for n in range(5)))
        [probe] = [plan for plan in plans if plan.instances[0] == "a"]
        router.report(Outcome(probe.ticket, "a", 200))
        assert await order(router) == ("a", "f")
        assert b'instance_cooling{llm_instance="a",route="chat"} 0' in services.metrics.render()


@pytest.mark.parametrize(("status", "last"), [(400, 200), (404, 200), (429, 200), (500, 500)])
async def test_bad_requests_do_not(route, status, last):
    async with routing(route()) as (router, _):
        await fail(router, 9, status, last=last)
        assert await order(router) == ("a", "f")


async def test_one_consumers_failures_move_it_for_that_consumer_alone(route):
    async with routing(route()) as (router, _):
        await fail(router, 9, 500, "ann")
        assert (await order(router, "ann"), await order(router, "bob")) == (("f", "a"), ("a", "f"))
        await fail(router, 1, 500, "bob")
        assert await order(router, "eve") == ("f", "a")


async def test_cooldown_0_turns_it_off(route):
    async with routing(route(cooldown=0)) as (router, _):
        await fail(router)
        assert await order(router) == ("a", "f")


async def test_reserves_go_before_a_list_that_keeps_failing_but_no_rule_is_widened(route):
    rule = {"name": "r", "when": {"text": "sky"}, "only": ["a", "b"]}
    async with routing(route(fallback="a", rules=[rule])) as (router, _):
        await fail(router)
        assert await order(router) == ("b", "a")


async def test_resting_instances_are_left_out_until_none_is_left(route):
    async with routing(route()) as (router, _):
        router.rest("a", 20)
        assert await order(router) == ("f",)
        router.rest("f", 10)
        assert await order(router) == ("b",)
        router.rest("b", 1e9)
        plan = await router.plan(chat("Why?"))
        assert (plan.refusal.status, plan.headers["Retry-After"]) == (429, "10")
        router.forget("a")
        assert await order(router) == ("a",)


@pytest.mark.parametrize("edit", [{"instances": "b f"}, {"cooldown": 0}])
async def test_an_edit_that_ends_a_cooldown_clears_its_metric(route, edit):
    async with routing(route()) as (router, services):
        await fail(router)
        Router(route(**edit), services)
        assert b'instance_cooling{llm_instance="a",route="chat"} 0' in services.metrics.render()


@pytest.mark.parametrize(("status", "holder"), [(400, "a"), (200, "f")])
async def test_state_that_cannot_be_left_out_moves_only_with_an_answer(route, status, holder):
    found = {"type": "web_search_result", "encrypted_content": "sealed-by-a"}
    search = {"type": "web_search_tool_result", "content": [found]}
    result = user([{"type": "tool_result", "tool_use_id": "call_1", "content": "ok"}])
    question = "Why is the sky blue?"
    request = chat(question, {"role": "assistant", "content": [search]}, result, protocol=MESSAGES)
    async with routing(route()) as (router, _):
        await router.plan(chat(question, protocol=MESSAGES))
        router.rest("a", 60)
        plan = await router.plan(request)
        assert plan.instances[0] == "f"
        router.report(Outcome(plan.ticket, "f", status))
        router.forget("a")
        await asyncio.sleep(0)
        assert (await router.plan(request)).instances[0] == holder
