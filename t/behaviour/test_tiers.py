"""A caller never reaches an instance outside their tier, by any path."""

import pytest

from t.behaviour.dialects import RESPONSES, in_dialects
from t.behaviour.routes import CHECKS
from t.gateways.base import Feature
from t.polling import eventually

PAID, FREE = {"X-Tier": "paid"}, {"X-Tier": "free"}
TIERS = {
    "tier_variable": "http_x_tier",
    "default_tier": "free",
    "tiers": {"free": {"instances": ["b", "c"]}, "paid": {"instances": ["a", "b", "c", "fb"]}},
}
TASK = "Work out why the quarterly totals differ between the two ledgers."
PAID_FALLBACK = pytest.mark.needs(Feature.FALLBACK_OUTSIDE_TIER)


@pytest.fixture(
    params=[
        pytest.param("c", id="shared fallback"),
        pytest.param("fb", id="paid fallback", marks=PAID_FALLBACK),
    ]
)
def tiers(request):
    return TIERS | {"fallback": request.param}


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.55, "b": 0.35, "c": 0.1}


def test_the_tier_comes_from_the_named_header_or_is_the_default(serve, tiers):
    client = serve(tiers)
    assert client.ask(headers=PAID).instance == "a"
    for headers in (FREE, {}, {"X-Tier": "gold"}, {"X-Tier": ""}, {"Tier": "paid"}):
        assert client.ask(headers=headers).instance == "b", headers


def test_retries_stay_within_the_tier(serve, tiers, llms, calls):
    client = serve(tiers | {"retry_threshold": 0})
    llms["b"].status = llms["c"].status = 503
    assert client.ask(headers=FREE).status == 503
    assert calls() == {"b": 1, "c": 1}


def test_a_cached_ranking_is_filtered_afresh(serve, tiers, system_one):
    client = serve(tiers)
    answers = [client.ask(TASK, headers=tier).instance for tier in (PAID, FREE, PAID)]
    assert (answers, system_one.calls) == (["a", "b", "a"], 1)


def test_a_sticky_turn_does_not_carry_a_caller_out_of_their_tier(serve, tiers, dialect):
    client = serve(tiers)
    assert client.ask(TASK, headers=PAID).instance == "a"
    assert client.ask(TASK, *dialect.tool_round("call_1", "ok"), headers=FREE).instance == "b"


@in_dialects(RESPONSES)
def test_nor_does_a_previous_response(serve, tiers):
    client = serve(tiers)
    paid = client.ask(headers=PAID)
    assert client.ask(previous_response_id=paid.response_id, headers=FREE).instance == "b"


def test_nor_does_pinning(serve, tiers):
    client = serve(tiers | {"pinning": True})
    assert client.ask(model="fb", headers=PAID).instance == "fb"
    assert client.ask(model="fb", headers=FREE).instance == "b"
    assert client.models(FREE) == client.models() == ["auto", "b", "c"]
    assert client.models(PAID) == ["auto", "a", "b", "c", "fb"]


@PAID_FALLBACK
def test_nor_does_the_fallback(serve, system_one):
    client = serve(TIERS)
    system_one.probabilities = {"a": 0.7, "b": 0.1, "c": 0.2}
    assert client.ask(headers=FREE).instance == "c"
    system_one.status = 500
    assert client.ask(headers=FREE).instance == "b"
    assert client.ask(headers=PAID).instance == "fb"


@pytest.mark.needs(Feature.HEALTH_CHECKS)
def test_nor_do_the_reserves(serve, tiers, llms, calls):
    llms["b"].health_status = 503
    client = serve(tiers, each={"b": {"checks": CHECKS}})
    eventually(lambda: client.ask(headers=FREE).instance == "c", "the reserve", interval=0.1)
    assert calls().keys() <= {"b", "c"}


@PAID_FALLBACK
@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_nor_does_a_dead_router(serve, gateway, llms, calls):
    client = serve(TIERS | {"timeout": 400})
    gateway.kill_router()
    assert client.ask(headers=FREE).instance == "b"
    llms["b"].status = llms["c"].status = 503
    assert client.ask().status == 503
    assert calls().keys() == {"b", "c"}
    assert client.ask(headers=PAID).instance == "fb"


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_nor_do_the_reserves_of_a_dead_router(serve, gateway, llms, calls):
    client = serve(TIERS | {"fallback": "c", "timeout": 400})
    gateway.kill_router()
    assert client.ask(headers=FREE).instance == "c"
    llms["b"].status = llms["c"].status = 503
    assert client.ask().status == 503
    assert calls().keys() == {"b", "c"}
    assert client.ask(headers=PAID).instance == "a"


def test_a_refusal_names_no_instance_outside_the_tier(serve, tiers, dialect):
    client = serve(tiers, each={name: {"capabilities": {"tools": False}} for name in "bc"})
    answer = client.ask(tools=dialect.tools(), headers=FREE)
    assert answer.status == 400
    assert "fb" not in answer.json["error"]["message"]
