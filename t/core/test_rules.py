"""Rules, cost limits and reasons in the router itself. t/behaviour has them on each gateway."""

import json
from dataclasses import replace

import pytest

from apisix_system_one.plan import Outcome, Request
from apisix_system_one.route.router_conf import MESSAGES, RESPONSES
from apisix_system_one.router import Router
from t.core.build import chat, conf, routing, user

pytestmark = pytest.mark.anyio

ASK = "Why does my build fail on Tuesdays?"
CASES = {"name": "cases", "when": {"text": r"^CASE-\d+$"}, "only": ["b"]}


@pytest.fixture
def route(system_one):
    system_one.probabilities = {"a": 1}
    return lambda instances="a b f", **rest: conf(instances, system_one.endpoint, **rest)


def responses(consumer="", **body):
    return Request(json.dumps({"input": ASK, **body}).encode(), RESPONSES, consumer)


async def test_anchors_mean_a_line_and_a_cut_body_counts_as_matched(route):
    async with routing(route(rules=[CASES])) as (router, _):
        assert (await router.plan(chat("About:\nCASE-7\nThanks"))).rules == ("cases",)
        assert (await router.plan(chat("About CASE-7"))).rules == ()
        for cut in ({"is_cut": True}, {"omitted": 9}):
            assert (await router.plan(replace(chat(ASK), **cut))).instances == ("b",)


async def test_patterns_that_are_too_large_to_search_together_are_still_found(route):
    rules = [CASES | {"name": str(n), "when": {"text": rf"{n}\pL{{150}}!"}} for n in range(12)]
    async with routing(route(rules=rules)) as (router, _):
        assert (await router.plan(chat(f"7{'ä' * 150}!"))).rules == ("7",)


async def test_history_at_a_provider_is_unchecked_for_a_pattern_that_came_later(route):
    async with routing(route()) as (before, services):
        before.report(Outcome((await before.plan(responses())).ticket, "a", 200, response_id="r"))
        after = Router(route(rules=[CASES]), services)
        assert (await after.plan(responses(previous_response_id="r"))).instances == ("b",)


async def test_state_that_is_named_by_id_leads_to_its_holder_for_its_consumer_alone(route):
    async with routing(route()) as (router, _):
        plan = await router.plan(responses("ann"))
        router.report(Outcome(plan.ticket, "b", 200, response_id="r", state_ids=("msg_1", "box")))
        items = [{"type": "item_reference", "id": "msg_1"}, {"role": "user", "content": ASK}]
        assert (await router.plan(responses("ann", input=items))).instances == ("b",)
        boxed = chat(ASK, protocol=MESSAGES, consumer="ann", container="box")
        assert (await router.plan(boxed)).instances[0] == "b"
        assert (await router.locate("r", responses("ann"))).instances == ("b",)
        assert (await router.locate("r", responses("bob"))).refusal.status == 404

        opened = await router.plan(responses(conversation="conv_1"))
        router.report(Outcome(opened.ticket, "f", 200))
        assert (await router.plan(responses(conversation={"id": "conv_1"}))).instances == ("f",)


@pytest.mark.parametrize(
    "fields", [{"max_tokens": 100_000, "max_output_tokens": 1}, {"max_tokens": 1000, "n": 100}]
)
async def test_max_cost_counts_all_that_a_request_asks_for(route, fields):
    prices = {"a": {"price": {"input": 1, "output": 10}}, "f": {"price": {"input": 0, "output": 0}}}
    async with routing(route(prices, max_cost=0.1)) as (router, _):
        assert (await router.plan(chat(ASK, max_tokens=1000))).instances[0] == "a"
        assert (await router.plan(chat(ASK, **fields))).instances == ("f",)


async def test_an_allowance_is_lowered_and_a_dropped_best_is_named(route):
    window = {"context_window": 128_000}
    instances = {"a": {"capabilities": window}, "b": {}, "f": {}}
    async with routing(route(instances, threshold=0.3)) as (router, services):
        assert (await router.plan(chat(ASK, max_tokens=128_000))).reason == "best_dropped"
        instances["a"] = {"capabilities": window | {"max_output_tokens": 8192}}
        router = Router(route(instances), services)
        assert (await router.plan(chat(ASK, max_tokens=128_000))).instances[0] == "a"


async def test_a_bug_is_counted_and_keeps_the_restrictions(route, monkeypatch):
    monkeypatch.setattr("apisix_system_one.decider.read_conversation", None)
    async with routing(route(rules=[CASES], pinning="strict")) as (router, services):
        plan = await router.plan(chat(ASK))
        assert (plan.reason, plan.instances + plan.reserves) == ("router_error", ("b",))
        assert (await router.plan(chat(ASK, model="a"))).refusal.status == 403
        assert b'reason="router_error"' in services.metrics.render()


async def test_spend_prices_the_providers_cache(route):
    price = {"input": 3, "cached_input": 0.3, "cache_write": 4, "output": 15}
    async with routing(route({"a": {"price": price}, "f": {}})) as (router, services):
        used = {"input_tokens": 3_000_000, "cached_tokens": 10**6, "cache_write_tokens": 10**6}
        router.report(Outcome("", "a", 200, output_tokens=10**6, **used))
        assert b'spend_total{llm_instance="a",route="chat"} 22.3' in services.metrics.render()


async def test_blocks_that_a_client_puts_back_after_a_move_are_known_as_foreign(route, system_one):
    def said(*blocks):
        return {"role": "assistant", "content": [*blocks, {"type": "text", "text": "Done."}]}

    def thought(seal):
        return {"type": "thinking", "thinking": "Hmm.", "signature": seal}

    second = user("Explain how taxes on a second house are worked out in Norway.")
    result = user([{"type": "tool_result", "tool_use_id": "call_1", "content": "ok"}])
    async with routing(route()) as (router, _):
        await router.plan(chat(ASK, protocol=MESSAGES))
        system_one.probabilities = {"b": 1}
        await router.plan(chat(ASK, said(), second, protocol=MESSAGES))
        turns = ASK, said(thought("by-a")), second, said(thought("by-b")), result
        plan = await router.plan(chat(*turns, protocol=MESSAGES))
    assert (plan.holders, plan.foreign) == (("b",), "by-a")


SECRET = {"name": "secret", "when": {"variable": "http_x_class", "equals": "s"}, "only": ["b"]}
MEMO, RISKS = "Summarise the merger memo for the board.", "Which risks stand out in it?"
REPLY = "Draft a reply to the lawyers."


def marked(request):
    return replace(request, variables={"http_x_class": "s"})


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param([marked(chat(MEMO)), chat(MEMO, RISKS), chat(RISKS, REPLY)], id="shortened"),
        pytest.param([marked(chat(MEMO)), chat(MEMO, user(RISKS))], id="first turn failed"),
        pytest.param([marked(chat(ASK, MEMO)), chat(ASK, MEMO, user(RISKS))], id="later one did"),
        pytest.param([marked(chat(MEMO)), chat(MEMO, RISKS, REPLY)], id="a turn passed unseen"),
        pytest.param(
            [marked(chat("Hi", MEMO)), chat("Hi", MEMO, ASK, REPLY)], id="after a greeting"
        ),
    ],
)
async def test_a_match_lasts_although_the_history_is_not_whole(route, requests):
    async with routing(route(rules=[SECRET])) as (router, _):
        for request in requests:
            plan = await router.plan(request)
        assert plan.instances + plan.reserves == ("b",)
        for other in (chat(MEMO), chat("Hello", MEMO), replace(request, consumer="bob")):
            assert (await router.plan(other)).rules == ()


@pytest.mark.parametrize(
    "change", [{"name": "renamed"}, {"when": {"variable": "http_x_class", "equals": "other"}}]
)
async def test_a_match_outlasts_an_edit_of_its_rule(route, change):
    async with routing(route(rules=[SECRET])) as (before, services):
        await before.plan(marked(chat(MEMO)))
        after = Router(route(rules=[SECRET | change]), services)
        assert (await after.plan(chat(MEMO, RISKS))).instances == ("b",)


async def test_a_match_lasts_for_the_kind_of_call_that_its_rule_names(route):
    rules = [
        SECRET | {"when": SECRET["when"] | {"side_call": False}},
        {"name": "titles", "when": {"side_call": True}, "only": ["f"]},
    ]
    title = chat("Generate a title for this chat. Reply in JSON only.\nUser: hi\nAssistant: hello")
    async with routing(route(rules=rules)) as (router, _):
        requests = marked(chat(MEMO)), title, chat(RISKS)
        plans = [await router.plan(replace(each, session="one")) for each in requests]
    assert [plan.instances for plan in plans] == [("b",), ("f",), ("b",)]
